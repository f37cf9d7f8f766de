"""Write the files that follow from the code: the builders' stub, two pages and the surface."""

import inspect
import typing
from collections import defaultdict
from pathlib import Path

import asyncgraph as ag
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.backend import FUSED_OP
from asyncgraph.graph.registry import OPS, REQUIRED, Role
from scripts.reference import reference
from scripts.surface import surface

ROOT = Path(__file__).resolve().parents[1]

STUB_HEADER = """\
# Written by `make generate` from the op registry.
from collections.abc import Sequence
from typing import Literal

from asyncgraph.dtypes import DTypeLike
from asyncgraph.graph.node import Node
from asyncgraph.graph.tensor import Tensor, TensorLike
"""

LIST_HEADER = """\
# Supported ops

<!-- Written by `make generate` from the op registry. -->

A file may hold any op; a run is refused only if it needs one that is not among these {count}.
Builders are in `asyncgraph.ops`. An op with none is an older, internal or gradient form.
"""


def annotation(kind):
    if kind is ag.DType:
        return "DTypeLike"
    if kind is ShapeAttr:
        return "Sequence[int | None] | None"
    if typing.get_origin(kind) is tuple:
        return f"Sequence[{annotation(typing.get_args(kind)[0])}]"
    if typing.get_origin(kind) is typing.Literal:
        return str(kind).removeprefix("typing.")
    return kind.__name__


def parameter(key, attr):
    text = f"{key}: {annotation(attr.kind)}"
    if attr.default is REQUIRED:
        return text
    default = attr.default.name if isinstance(attr.default, ag.DType) else attr.default
    return f"{text} = {default.dims if isinstance(default, ShapeAttr) else default!r}"


def return_type(op):
    if any(arg.is_list for arg in op.outputs):
        return "tuple[Tensor, ...]"
    if len(op.outputs) > 1:
        return f"tuple[{', '.join(['Tensor'] * len(op.outputs))}]"
    return "Tensor" if op.outputs else "Node"


def declaration(name, builder):
    op = builder.definition
    attrs = {key: parameter(key, attr) for key, attr in op.attrs.items()}
    by_position = builder.__signature__.parameters.values()
    first = [
        attrs.pop(it.name) for it in by_position if it.kind < it.KEYWORD_ONLY and it.name in attrs
    ]
    parameters = [
        *(f"{a.name}: {'Sequence[TensorLike]' if a.is_list else 'TensorLike'}" for a in op.inputs),
        *first,
        "*",
        *attrs.values(),
        "name: str | None = None",
    ]
    doc = inspect.getdoc(builder).replace("\n", "\n    ").replace("    \n", "\n")
    return f'def {name}({", ".join(parameters)}) -> {return_type(op)}:\n    """{doc}"""\n'


def builders():
    return {name: getattr(ag.ops, name) for name in sorted(ag.ops.__all__)}


def stub():
    imports, declarations = [], []
    for name, builder in builders().items():
        if hasattr(builder, "definition"):
            declarations.append(declaration(name, builder))
        else:  # written by hand, with annotations of its own
            imports.append(f"from {builder.__module__} import {name} as {name}\n")
    return "\n".join([STUB_HEADER + "".join(imports), *declarations])


def op_list():
    by_op = {b.definition.name: name for name, b in builders().items() if hasattr(b, "definition")}
    by_op |= {"Const": "constant", "Placeholder": "placeholder", "VariableV2": "variable"}
    families = defaultdict(list)
    for name, op in sorted(OPS.items()):
        family = op.kernel.__module__.removeprefix("asyncgraph.ops.")
        is_for_files = name != FUSED_OP and op.role is not Role.USER and not op.is_internal
        if family != op.kernel.__module__ and is_for_files:
            families[family.replace(".", ": ").replace("_", " ")].append(name)
    lines = [LIST_HEADER.format(count=sum(map(len, families.values())))]
    lines += ["| Family | Op (builder) |", "|---|---|"]
    for family, names in sorted(families.items()):
        entries = (f"{name} (`{by_op[name]}`)" if name in by_op else name for name in names)
        lines.append(f"| {family} | {', '.join(entries)} |")
    return "\n".join(lines) + "\n"


def generated_files():
    return {
        ROOT / "asyncgraph/ops/__init__.pyi": stub(),
        ROOT / "docs/reference/api.md": reference(),
        ROOT / "docs/reference/op-list.md": op_list(),
        ROOT / "tests/surface.txt": surface(),
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
