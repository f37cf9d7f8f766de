"""Numbers as text, and text as numbers."""

import math
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import INDEX, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import elementwise
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import DATA, unwrapped
from asyncgraph.ops._rules import same_shape
from asyncgraph.ops.text._strings import CALL_COST, as_bytes, listed, mapped, parsed, require_room
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

Fill: TypeAlias = Literal["", " ", "+", "-", "0", "#"]

_FLAGS = {"": b"%", " ": b"% ", "+": b"%+", "-": b"%-", "0": b"%0", "#": b"%#"}
_READABLE = INDEX | only(dtypes.float32, dtypes.float64, dtypes.uint32, dtypes.uint64)
_ESCAPES = {byte: f"\\{byte:03o}" for byte in (*range(32), 127)} | {
    ord(character): f"\\{letter}"
    for character, letter in zip("\n\r\t\"'\\", "nrt\"'\\", strict=True)
}


def _as_string_shape(
    input: TensorSpec, *, precision: int, scientific: bool, shortest: bool
) -> Shape:
    if scientific and shortest:
        raise InvalidArgumentError("cannot be both scientific and shortest")
    is_whole = input.dtype is not None and input.dtype.kind in ("int", "bool")
    if is_whole and (scientific or shortest or precision >= 0):
        raise InvalidArgumentError(f"has no precision or notation to choose for {input.dtype}")
    return input.shape


def _float_writer(fill: Fill, width: int, precision: int, style: bytes) -> Callable[[float], bytes]:
    pattern = _FLAGS[fill] + b"*.*" + style

    def write(number: float) -> bytes:
        if math.isfinite(number):
            return pattern % (width, precision, number)
        # Unlike Python, C shows the sign of a NaN, and never pads a word with zeros.
        sign = b"-" if math.copysign(1, number) < 0 else {"+": b"+", " ": b" "}.get(fill, b"")
        return _padded(sign + (b"nan" if math.isnan(number) else b"inf"), width, fill)

    return write


def _padded(text: bytes, width: int, fill: Fill) -> bytes:
    return text.ljust(width) if fill == "-" else text.rjust(width)


@op(
    "AsString",
    "input: T -> output: string",
    T=DATA,
    shape=_as_string_shape,
    cost=3 * CALL_COST,
    batch=elementwise,
)
def as_string(
    input: Value,
    *,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: Fill = "",
    T: DType,
) -> Value:
    """Each element as C's `printf` writes it; `fill` is one of that function's flags."""
    width = max(width, 0)
    precision = 6 if precision < 0 else precision
    require_room(input.size * (width + precision))
    if T.kind == "bool":
        return mapped(lambda truth: b"true" if truth else b"false", input)
    if T.kind == "string":
        return mapped(lambda text: _padded(text, width, fill), input)
    if T.kind == "int":
        has_no_sign = input.dtype.kind == "u" and fill in ("+", " ")
        pattern = _FLAGS["" if has_no_sign else fill] + b"*d"
        return mapped(lambda number: pattern % (width, number), input)
    notation = b"e" if scientific else b"f"
    write = _float_writer(fill, width, precision, b"g" if shortest else notation)
    if T.kind == "complex":
        return mapped(lambda z: b"(%b,%b)" % (write(z.real), write(z.imag)), input)
    return mapped(write, input)


@op(
    "StringToNumber",
    "string_tensor: string -> output: out_type",
    out_type=_READABLE.defaulting_to(dtypes.float32),
    shape=same_shape,
    cost=3 * CALL_COST,
    batch=elementwise,
)
def string_to_number(string_tensor: Value, *, out_type: DType) -> Value:
    """The number that each string spells, with or without white space around it."""
    return unwrapped(parsed(listed(string_tensor), out_type).reshape(string_tensor.shape))


def _around_placeholders(template: str, placeholder: str) -> list[str]:
    if placeholder:
        return template.split(placeholder)
    return list(template) or [""]  # An empty one stands between any two characters.


def _format_shape(inputs: list[TensorSpec], *, template: str, placeholder: str) -> Shape:
    count = len(_around_placeholders(template, placeholder)) - 1
    if count != len(inputs):
        raise InvalidArgumentError(f"has {count} placeholders but {len(inputs)} inputs")
    return ()


@op(
    "StringFormat",
    "inputs: *T -> output: string",
    T=DATA,
    shape=_format_shape,
    cost=20 * CALL_COST,
)
def string_format(
    inputs: list[Value], *, template: str = "%s", placeholder: str = "%s", summarize: int = 3
) -> Value:
    """`template` with a tensor at each placeholder.

    Only `summarize` entries at each end of an axis are shown, or all of them if it is negative.
    """
    first, *rest = map(as_bytes, _around_placeholders(template, placeholder))
    parts = [first]
    for tensor, text in zip(map(np.asarray, inputs), rest, strict=True):
        ends = tensor.size if summarize < 0 else summarize
        require_room(64 * math.prod(min(size, 2 * ends) or 1 for size in tensor.shape))
        parts += [_summary(tensor, ends).encode("latin-1"), text]
    return b"".join(parts)


def _summary(tensor: Value, ends: int, depth: int = 0) -> str:
    if tensor.size and not ends:
        return "..."
    if not tensor.ndim:
        return _element(tensor[()])
    gap = " " if tensor.ndim == 1 else "\n" * (tensor.ndim - 1) + " " * (depth + 1)
    count = len(tensor)
    head, tail = (
        [_summary(tensor[i, ...], ends, depth + 1) for i in part]
        for part in (range(min(ends, count)), range(max(ends, count - ends), count))
    )
    rest = ["...", *tail] if count > 2 * ends else tail
    return "[" + gap.join([gap.join(head), *rest]) + "]"


def _element(element: Any) -> str:
    """One character for each byte."""
    if isinstance(element, bytes):
        return '"' + element.decode("latin-1").translate(_ESCAPES) + '"'
    kind = dtypes.as_dtype(element.dtype).kind
    if kind == "complex":
        return "?"  # as TensorFlow shows it
    if kind != "float":
        return str(int(element))
    exact, few, many = (np.float64, 15, 17) if element.itemsize == 8 else (np.float32, 6, 9)
    brief = f"{float(element):.{few}g}"
    return brief if exact(brief) == exact(element) else f"{float(element):.{many}g}"
