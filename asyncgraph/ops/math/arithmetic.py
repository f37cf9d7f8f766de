"""Element-wise arithmetic on two or more tensors, with broadcasting."""

import functools
import operator

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.registry import Elements, Rule, Trait
from asyncgraph.graph.signature import COMPLEX, FLOAT, NUMBER, REAL, SIGNED, STRING, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import elementwise, same_places
from asyncgraph.ops._batch.sizes import (
    adding,
    dividing,
    multiplying,
    subtracting,
    taking_greatest,
    taking_least,
)
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import added_variants
from asyncgraph.ops._rules import broadcast
from asyncgraph.ops.math.unary import log_of_one_plus
from asyncgraph.shapes import Shape, merge_shapes
from asyncgraph.values import Value

_binary_op = functools.partial(
    op, signature="x: T, y: T -> z: T", shape=broadcast, elements=Elements.MAPPED, batch=elementwise
)
_WIDE_SIGNED = only(dtypes.int32, dtypes.int64)

LONG_ROW = 8192  # the size of NumPy's buffer
_MAX_SHORT_ROW = 256


def apply_in_place(ufunc: np.ufunc, x: Value, y: Value, out: Value) -> Value:
    """`ufunc(x, y, out)`, where `out` is one of the operands.

    NumPy starts its inner loop afresh for each row, so short ones, such as pixels, are joined.
    """
    if out is y and ufunc in (np.add, np.multiply):
        x, y = y, x
    is_large = out is x and x.size >= 4 * LONG_ROW and x.flags.c_contiguous
    if not (is_large and 1 < y.size == y.shape[-1] <= _MAX_SHORT_ROW):
        return ufunc(x, y, out)
    return by_long_rows(ufunc, x, np.tile(y.reshape(-1), LONG_ROW // y.size + 1), out)


def by_long_rows(ufunc: np.ufunc, x: Value, row: Value, out: Value) -> Value:
    """`ufunc` of `x` and repeats of `row`. Both `x` and `out` are contiguous."""
    flat, results = x.reshape(-1), out.reshape(-1)
    end = flat.size - flat.size % row.size
    ufunc(flat[:end].reshape(-1, row.size), row, out=results[:end].reshape(-1, row.size))
    ufunc(flat[end:], row[: flat.size - end], out=results[end:])
    return out


@_binary_op("AddV2", T=NUMBER, inline="{x} + {y}", batch=adding)
def add(x: Value, y: Value, *, out: Value = None) -> Value:
    """`x + y`. Integers wrap around."""
    return x + y if out is None else apply_in_place(np.add, x, y, out)


@_binary_op("Add", T=NUMBER | STRING, inline="{x} + {y}")
def _add_or_concatenate(x: Value, y: Value, *, out: Value = None) -> Value:
    return x + y if out is None else apply_in_place(np.add, x, y, out)


@_binary_op("Sub", T=NUMBER, inline="{x} - {y}", batch=subtracting)
def sub(x: Value, y: Value, *, out: Value = None) -> Value:
    """`x - y`."""
    return x - y if out is None else apply_in_place(np.subtract, x, y, out)


@_binary_op("Mul", T=NUMBER, inline="{x} * {y}", batch=multiplying)
def mul(x: Value, y: Value, *, out: Value = None) -> Value:
    """`x * y`."""
    return x * y if out is None else apply_in_place(np.multiply, x, y, out)


@_binary_op("MulNoNan", T=FLOAT | COMPLEX, traits=Trait.DISCONTINUOUS, temporaries=1.5)
def mul_no_nan(x: Value, y: Value) -> Value:
    """`x * y`, but 0 wherever `y` is 0, even if `x` is infinite or NaN."""
    return zero_where(y == 0, x * y)


@_binary_op("DivNoNan", T=FLOAT | COMPLEX, traits=Trait.DISCONTINUOUS, temporaries=1.5)
def div_no_nan(x: Value, y: Value) -> Value:
    """`x / y`, but 0 wherever `y` is 0."""
    return zero_where(y == 0, x / y)


@_binary_op("Xdivy", T=FLOAT | COMPLEX, temporaries=1.5)
def xdivy(x: Value, y: Value) -> Value:
    """`x / y`, but 0 wherever `x` is 0."""
    return zero_where(x == 0, x / y)


@_binary_op("Xlogy", T=FLOAT | COMPLEX, cost=2, temporaries=1.5)
def xlogy(x: Value, y: Value) -> Value:
    """`x * log(y)`, but 0 wherever `x` is 0."""
    return zero_where(x == 0, x * np.log(y))


@_binary_op("Xlog1py", T=FLOAT | COMPLEX, cost=4, temporaries=1.5)
def xlog1py(x: Value, y: Value) -> Value:
    """`x * log1p(y)`, but 0 wherever `x` is 0."""
    return zero_where(x == 0, x * log_of_one_plus(y))


def zero_where(condition: Value, value: Value) -> Value:
    if value.ndim:
        return np.where(condition, value.dtype.type(0), value)
    return value.dtype.type(0) if condition else value


@_binary_op("RealDiv", T=FLOAT | COMPLEX, inline="{x} / {y}")
def real_div(x: Value, y: Value, *, out: Value = None) -> Value:
    """`x / y`, for floats and complex numbers."""
    return x / y if out is None else apply_in_place(np.divide, x, y, out)


def _inline_unless_integer(expression: str) -> Rule:
    """Integers go through the kernel, which checks their divisor."""

    def choose(x: TensorSpec, y: TensorSpec) -> str | None:
        return expression if x.dtype and x.dtype.kind != "int" else None

    return choose


@_binary_op("Div", T=NUMBER, cost=2, inline=_inline_unless_integer("{x} / {y}"))
def div(x: Value, y: Value) -> Value:
    """`x / y`. Integers round towards zero."""
    if x.dtype.kind not in "iu":
        return x / y
    _check_integer_divisor(x, y)
    return truncated_quotient(x, y)


@_binary_op("TruncateDiv", T=REAL, cost=2, temporaries=1)
def truncate_div(x: Value, y: Value) -> Value:
    """`x / y`, rounded towards zero."""
    if x.dtype.kind not in "iu":
        return np.trunc(x / y)
    _check_integer_divisor(x, y)
    return truncated_quotient(x, y)


def truncated_quotient(x: Value, y: Value) -> Value:
    """Integer division as in C, with no detour through floats, which would lose digits."""
    return (x - np.fmod(x, y)) // y


@_binary_op(
    "Mod", T=only(dtypes.float32, dtypes.float64) | _WIDE_SIGNED, cost=3, aliases=("TruncateMod",)
)
def mod(x: Value, y: Value) -> Value:
    """The remainder of `x / y` that has the sign of `x`."""
    if x.dtype.kind in "iu":
        _check_integer_divisor(x, y)
    return np.fmod(x, y)


@_binary_op("FloorDiv", T=REAL, batch=dividing, traits=Trait.DISCONTINUOUS, temporaries=1)
def floor_div(x: Value, y: Value) -> Value:
    """`x / y`, rounded down."""
    if x.dtype.kind not in "iu":
        # `//` floors the exact quotient instead of the rounded one, so 1 // 0.1 would be 9.
        return np.floor(x / y)
    _check_integer_divisor(x, y)
    return x // y


@_binary_op("FloorMod", T=REAL, cost=3, inline=_inline_unless_integer("{x} % {y}"))
def floor_mod(x: Value, y: Value) -> Value:
    """The remainder of `x / y` that has the sign of `y`, as in Python."""
    if x.dtype.kind in "iu":
        _check_integer_divisor(x, y)
    return x % y


def _check_integer_divisor(x: Value, y: Value) -> None:
    has_zero = np.count_nonzero(y) < y.size if y.ndim else not y
    if has_zero and x.size:
        raise InvalidArgumentError("divides an integer by zero")


def _is_plain_exponent(y: Value) -> bool:
    """Whether `**` serves. It refuses negative integers, and takes 0.5 for a square root."""
    return not np.count_nonzero(y < 0 if y.dtype.kind == "i" else y == 0.5)


def _pow_inline(x: TensorSpec, y: TensorSpec) -> str | None:
    return "{x} ** {y}" if y.value is not None and _is_plain_exponent(y.value) else None


@_binary_op("Pow", T=FLOAT | COMPLEX | SIGNED, cost=6, inline=_pow_inline)
def pow(x: Value, y: Value) -> Value:
    """`x ** y`. An integer cannot be raised to a negative power."""
    if _is_plain_exponent(y) or x.dtype.kind == "c" or not x.size:
        return x**y
    if x.dtype.kind == "i":
        raise InvalidArgumentError("raises an integer to a negative power")
    # Unlike the square root, the power is positive at -0.0 and at -inf.
    is_mirrored = (x == 0) | (x == -np.inf)
    if np.count_nonzero(is_mirrored):
        x = np.where(is_mirrored & (y == 0.5), abs(x), x)[()]
    return x**y


def _inline_for_scalars(expression: str) -> Rule:
    """Comparing two scalars is many times quicker than calling a ufunc on them."""

    def choose(x: TensorSpec, y: TensorSpec) -> str | None:
        return expression if x.shape == y.shape == () else None

    return choose


@_binary_op(
    "Maximum",
    T=REAL,
    inline=_inline_for_scalars("{x} if {x} >= {y} or {x} != {x} else {y}"),
    batch=taking_greatest,
)
def maximum(x: Value, y: Value, *, out: Value = None) -> Value:
    """The greater of `x` and `y`, or NaN if either is."""
    return np.maximum(x, y, out=out)


@_binary_op(
    "Minimum",
    T=REAL,
    inline=_inline_for_scalars("{x} if {x} <= {y} or {x} != {x} else {y}"),
    batch=taking_least,
)
def minimum(x: Value, y: Value, *, out: Value = None) -> Value:
    """The lesser of `x` and `y`, or NaN if either is."""
    return np.minimum(x, y, out=out)


def _clip_shape(t: TensorSpec, clip_value_min: TensorSpec, clip_value_max: TensorSpec) -> Shape:
    bounds = (bound.shape for bound in (clip_value_min, clip_value_max) if bound.shape != ())
    return functools.reduce(merge_shapes, bounds, t.shape)


@op(
    "ClipByValue",
    "t: T, clip_value_min: T, clip_value_max: T -> output: T",
    T=NUMBER,
    shape=_clip_shape,
    elements=Elements.MAPPED,
    batch=same_places,
)
def clip_by_value(t: Value, clip_value_min: Value, clip_value_max: Value) -> Value:
    """`t` brought between two bounds, each of which is a scalar or has the shape of `t`.

    The real and the imaginary part of a complex number are clipped each by itself.
    """
    if t.dtype.kind != "c":
        return np.maximum(np.minimum(t, clip_value_max), clip_value_min)
    result = np.empty(t.shape, t.dtype)
    result.real = np.maximum(np.minimum(t.real, clip_value_max.real), clip_value_min.real)
    result.imag = np.maximum(np.minimum(t.imag, clip_value_max.imag), clip_value_min.imag)
    return result[()]


@_binary_op(
    "NextAfter",
    signature="x1: T, x2: T -> output: T",
    T=only(dtypes.float32, dtypes.float64),
    cost=4,
)
def nextafter(x1: Value, x2: Value) -> Value:
    """The float next to `x1` in the direction of `x2`."""
    return np.nextafter(x1, x2)


@_binary_op("SquaredDifference", T=FLOAT | COMPLEX | _WIDE_SIGNED)
def squared_difference(x: Value, y: Value, *, out: Value = None) -> Value:
    """`abs(x - y) ** 2`, in the dtype of `x` and `y`."""
    difference = np.subtract(x, y, out)
    difference *= difference.conjugate() if x.dtype.kind == "c" else difference
    return difference


def _add_n_shape(inputs: list[TensorSpec]) -> Shape:
    return functools.reduce(merge_shapes, (each.shape for each in inputs))


_summing_op = functools.partial(
    op, signature="inputs: N * T -> sum: T", elements=Elements.MAPPED, batch=same_places
)


@_summing_op("AddN", T=NUMBER | only(dtypes.variant), shape=_add_n_shape)
def add_n(inputs: list[Value]) -> Value:
    """The sum of tensors of one shape."""
    return functools.reduce(added_variants if inputs[0].dtype.hasobject else operator.add, inputs)


def _accumulate_n_shape(inputs: list[TensorSpec], *, shape: ShapeAttr) -> Shape:
    return merge_shapes(_add_n_shape(inputs), shape.dims)


@_summing_op("AccumulateNV2", T=NUMBER, shape=_accumulate_n_shape)
def _accumulate_n(inputs: list[Value], *, shape: ShapeAttr) -> Value:
    return functools.reduce(operator.add, inputs)
