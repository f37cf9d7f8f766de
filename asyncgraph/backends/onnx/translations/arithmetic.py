"""Element-wise arithmetic on two or more tensors."""

import functools

import numpy as np

from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor, integers
from asyncgraph.backends.onnx.half_precision import rounded
from asyncgraph.backends.onnx.table import (
    FLOATS,
    INDICES,
    NUMBERS,
    UntranslatableError,
    translate_directly,
    translates,
)
from asyncgraph.graph.node import Node

_ONNX_OPS = {"AddV2": "Add", "RealDiv": "Div"}
_SHORT_ROW = 8

translate_directly("Pow", "Pow", FLOATS)
translate_directly("Maximum", "Max", NUMBERS)
translate_directly("Minimum", "Min", NUMBERS)


@translates("AddV2", "Add", "Sub", "Mul", dtypes=NUMBERS)
@translates("RealDiv", dtypes=FLOATS)
def _binary(x: Operand, y: Operand, *, emit: Emitter, node: Node) -> Tensor:
    for one, other in ((x, y), (y, x)):  # Keras spells `swish` with such a factor.
        if node.op == "Mul" and one.value is not None and not one.rank and one.value == 1:
            return other
    return emit(_ONNX_OPS.get(node.op, node.op), _widened(emit, x, y), _widened(emit, y, x))


def _widened(emit: Emitter, x: Operand, other: Operand) -> Tensor:
    """A constant for each colour, repeated along a row of pixels: the inner loop is then long."""
    if x.value is None or other.rank < 3 or not 1 < x.value.size < _SHORT_ROW:
        return x
    width, channels = other.shape[-2:]
    if width is None or not x.value.size == x.shape[-1] == channels:
        return x
    return emit("Expand", x, integers([width, x.value.size]))


@translates("AddN", dtypes=NUMBERS)
def _add_n(inputs: list[Tensor], *, emit: Emitter) -> Tensor:
    return functools.reduce(functools.partial(emit, "Add"), inputs)


@translates("SquaredDifference", dtypes=NUMBERS)
def _squared_difference(x: Operand, y: Operand, *, emit: Emitter) -> Tensor:
    difference = emit("Sub", x, y)
    return emit("Mul", difference, difference)


@translates("ClipByValue", dtypes=NUMBERS)
def _clip(x: Operand, low: Operand, high: Operand, *, emit: Emitter) -> Tensor:
    return emit("Max", emit("Min", x, high), low)


@translates("DivNoNan", dtypes=FLOATS)
def _div_no_nan(x: Operand, y: Operand, *, emit: Emitter) -> Tensor:
    return emit("Where", emit("Equal", y, y.number(0)), y.number(0), emit("Div", x, y))


@translates("MulNoNan", dtypes=FLOATS)
def _mul_no_nan(x: Operand, y: Operand, *, emit: Emitter) -> Tensor:
    return emit("Where", emit("Equal", y, y.number(0)), y.number(0), emit("Mul", x, y))


def _positive(emit: Emitter, divisor: Operand) -> Tensor:
    """Dividing an integer by 0, or the lowest one by -1, could end the process."""
    if divisor.value is None:
        emit.require(emit("Greater", divisor, divisor.number(0)))
        return emit("Max", divisor, divisor.number(1))
    if np.any(divisor.value <= 0):
        raise UntranslatableError("divides integers by a number below 1")
    return divisor


@translates("Div", dtypes=NUMBERS)
@translates("TruncateDiv", dtypes=INDICES)
def _divide(x: Operand, y: Operand, *, emit: Emitter) -> Tensor:
    return emit("Div", x, y if x.dtype.kind == "float" else _positive(emit, y))


@translates("FloorDiv", dtypes=NUMBERS)
def _floor_divide(x: Operand, y: Operand, *, emit: Emitter) -> Tensor:
    if x.dtype.kind == "float":
        quotient = emit("Div", x, y)
        return emit("Floor", rounded(emit, quotient, x.half) if x.half else quotient)
    divisor = _positive(emit, y)
    truncated = emit("Div", x, divisor)
    was_rounded_up = emit("Greater", emit("Mul", truncated, divisor), x)
    return emit("Sub", truncated, emit.cast(was_rounded_up, x.dtype))


@translates("FloorMod", dtypes=INDICES)
def _floor_mod(x: Operand, y: Operand, *, emit: Emitter) -> Tensor:
    return emit("Mod", x, _positive(emit, y))


@translates("Mod", "TruncateMod", dtypes=INDICES)
def _truncate_mod(x: Operand, y: Operand, *, emit: Emitter) -> Tensor:
    divisor = _positive(emit, y)
    return emit("Sub", x, emit("Mul", emit("Div", x, divisor), divisor))
