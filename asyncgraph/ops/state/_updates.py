"""Ops that change variables, each written once as a function from old values to new ones.

TensorFlow has two forms of such an op: `ScatterAdd` takes a reference variable and gives it back,
and `ResourceScatterAdd` takes a handle and gives nothing. Both change all their variables at once,
and lose no concurrent update.
"""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.graph.context import KernelContext
from asyncgraph.graph.registry import Rule
from asyncgraph.graph.signature import parse_signature
from asyncgraph.graph.spec import UNKNOWN, TensorSpec
from asyncgraph.ops._define import Builder, op
from asyncgraph.ops._handles import unwrapped
from asyncgraph.ops.state.resource_variables import assigned_cell_of
from asyncgraph.ops.state.variables import Variable, update_together
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

Change: TypeAlias = Callable[..., Sequence[Value]]
"""Takes the variables' values, the operands and the attributes, and gives the new values."""


def define_update(
    name: str,
    variables: Sequence[str],
    operands: str,
    change: Change,
    *,
    check: Rule,
    cost: float | None,
    ref_output: str | None,
    handle_names: Sequence[str] = (),
    handle_type_attr: str = "T",
    **types: Any,
) -> Builder:
    """Define `Resource{name}`, and `name` itself if its output is named. Gives the first's builder.

    `operands` is the rest of the signature. `check` is a shape rule for the variables' values and
    the operands. A `cost` of `None` is for work that the sizes of the operands do not reveal.
    """
    count, work = len(variables), _unknown_cost if cost is None else cost

    def apply(
        cells: Sequence[Variable], given: Sequence[Value], context: KernelContext, **attrs: Any
    ) -> None:
        def new_values(*old: Value) -> list[Value]:
            check(*(TensorSpec(None, each.shape) for each in (*old, *given)))
            pairs = zip(change(*old, *given, **attrs), old, strict=True)
            return [unwrapped(np.asarray(new, like.dtype)) for new, like in pairs]

        update_together(cells, new_values, context)

    def by_reference(*inputs: Any, **attrs: Any) -> Any:
        apply(inputs[:count], inputs[count:], **attrs)
        return inputs[0]

    def by_handle(*inputs: Any, **attrs: Any) -> None:
        dtype = attrs.pop(handle_type_attr)
        apply([assigned_cell_of(each, dtype) for each in inputs[:count]], inputs[count:], **attrs)

    def check_operands(*inputs: TensorSpec) -> Shape:
        check(*[UNKNOWN] * count, *inputs[count:])
        return ()

    if ref_output is not None:
        references = "".join(f"ref {each}: T, " for each in variables)
        signature = f"{references}{operands} -> ref {ref_output}: T"
        op(name, signature, shape=check, cost=work, **types)(_like(change, by_reference))

    types[handle_type_attr] = types.pop("T")
    arguments = [f"{each}: resource" for each in handle_names or variables]
    for arg in parse_signature(f"{operands} ->")[0]:
        type_attr = handle_type_attr if arg.type_attr == "T" else arg.type_attr
        arguments.append(f"{arg.name}: {type_attr}")
    return op(
        f"Resource{name}",
        f"{', '.join(arguments)} ->",
        shape=check_operands,
        cost=work,
        stateful=True,
        **types,
    )(_like(change, by_handle, **{handle_type_attr: DType}))


def _unknown_cost(*inputs: TensorSpec) -> float:
    return math.inf


def _like(change: Change, kernel: Callable[..., Any], **extra_attrs: type) -> Callable[..., Any]:
    """Give `kernel` the name, the docstring and the attributes of `change`."""
    signature = inspect.signature(change)
    extras = [
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, annotation=kind)
        for key, kind in {**extra_attrs, "context": KernelContext}.items()
    ]
    functools.update_wrapper(kernel, change)
    parameters = [*signature.parameters.values(), *extras]
    kernel.__dict__["__signature__"] = signature.replace(parameters=parameters)
    return kernel
