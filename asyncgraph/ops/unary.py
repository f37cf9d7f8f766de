"""Element-wise functions of one tensor."""

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType, as_dtype
from asyncgraph.errors import UnimplementedError
from asyncgraph.graph.registry import Elements
from asyncgraph.graph.signature import COMPLEX, FLOAT, NUMBER, SIGNED, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._number_ranges import FRACTION_BITS
from asyncgraph.ops._rules import same_shape
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

__all__ = [
    "abs",
    "cast",
    "ceil",
    "cos",
    "exp",
    "expm1",
    "floor",
    "is_finite",
    "is_inf",
    "is_nan",
    "log",
    "log1p",
    "neg",
    "reciprocal",
    "rint",
    "round",
    "rsqrt",
    "sign",
    "sin",
    "sqrt",
    "square",
]

_UNARY = "x: T -> y: T"
_PREDICATE = "x: T -> y: bool"
_INEXACT = FLOAT | COMPLEX


@op("Neg", _UNARY, T=_INEXACT | SIGNED, shape=same_shape, inline="-{x}", elements=Elements.MAPPED)
def neg(x: Value, *, out: Value = None) -> Value:
    """`-x`."""
    return np.negative(x, out)


@op("Abs", _UNARY, T=FLOAT | SIGNED, shape=same_shape, inline="abs({x})", elements=Elements.MAPPED)
def abs(x: Value) -> Value:
    """`x` without its sign. The lowest integer wraps around to itself."""
    return np.abs(x)


@op("Sign", _UNARY, T=_INEXACT | SIGNED, shape=same_shape)
def sign(x: Value) -> Value:
    """`x / abs(x)`, but 0 for 0, and 1 or -1 for a real infinity."""
    return np.sign(x)


@op("Square", _UNARY, T=NUMBER, shape=same_shape, inline="{x} * {x}", elements=Elements.MAPPED)
def square(x: Value, *, out: Value = None) -> Value:
    """`x * x`."""
    return np.multiply(x, x, out)


@op("Sqrt", _UNARY, T=_INEXACT, shape=same_shape)
def sqrt(x: Value, *, out: Value = None) -> Value:
    """The square root of `x`, which is NaN for a negative float."""
    return np.sqrt(x, out)


@op("Rsqrt", _UNARY, T=_INEXACT, shape=same_shape)
def rsqrt(x: Value) -> Value:
    """`1 / sqrt(x)`."""
    return 1 / np.sqrt(x)


@op("Reciprocal", _UNARY, T=_INEXACT, shape=same_shape, inline="1 / {x}", aliases=("Inv",))
def reciprocal(x: Value) -> Value:
    """`1 / x`."""
    return 1 / x


@op("Exp", _UNARY, T=_INEXACT, shape=same_shape, cost=2)
def exp(x: Value, *, out: Value = None) -> Value:
    """e to the power of `x`."""
    return np.exp(x, out)


@op("Expm1", _UNARY, T=_INEXACT, shape=same_shape, cost=6)
def expm1(x: Value) -> Value:
    """`exp(x) - 1`, accurate near 0."""
    return np.expm1(x)


@op("Log", _UNARY, T=_INEXACT, shape=same_shape, cost=2)
def log(x: Value, *, out: Value = None) -> Value:
    """The natural logarithm of `x`."""
    return np.log(x, out)


@op("Log1p", _UNARY, T=_INEXACT, shape=same_shape, cost=6)
def log1p(x: Value) -> Value:
    """`log(1 + x)`, accurate near 0."""
    return log_of_one_plus(x)


def log_of_one_plus(x: Value) -> Value:
    if x.dtype.kind != "c":
        return np.log1p(x)
    # NumPy's complex version adds the 1 first, which rounds a small `x` away.
    log_modulus = np.log1p(x.real * (2 + x.real) + x.imag * x.imag) / 2
    near_zero = log_modulus + 1j * np.arctan2(x.imag, 1 + x.real)
    return np.where(np.abs(x) < 0.5, near_zero, np.log1p(x))[()]


@op("Sin", _UNARY, T=_INEXACT, shape=same_shape, cost=3)
def sin(x: Value) -> Value:
    """The sine of `x`, which is in radians."""
    return np.sin(x)


@op("Cos", _UNARY, T=_INEXACT, shape=same_shape, cost=3)
def cos(x: Value) -> Value:
    """The cosine of `x`, which is in radians."""
    return np.cos(x)


@op("Floor", _UNARY, T=FLOAT, shape=same_shape, elements=Elements.MAPPED)
def floor(x: Value) -> Value:
    """`x` rounded down to a whole number."""
    return np.floor(x)


@op("Ceil", _UNARY, T=FLOAT, shape=same_shape, elements=Elements.MAPPED)
def ceil(x: Value) -> Value:
    """`x` rounded up to a whole number."""
    return np.ceil(x)


@op(
    "Round",
    _UNARY,
    T=FLOAT | only(dtypes.int32, dtypes.int64),
    shape=same_shape,
    elements=Elements.MAPPED,
)
def round(x: Value) -> Value:
    """The whole number nearest to `x`. Ties go to the even one."""
    return x if x.dtype.kind == "i" else np.rint(x)


@op("Rint", _UNARY, T=FLOAT, shape=same_shape, elements=Elements.MAPPED)
def rint(x: Value) -> Value:
    """`round`, for floats alone."""
    return np.rint(x)


@op("IsNan", _PREDICATE, T=FLOAT, shape=same_shape, inline="{x} != {x}")
def is_nan(x: Value) -> Value:
    """Whether `x` is NaN."""
    return x != x


@op("IsInf", _PREDICATE, T=FLOAT, shape=same_shape)
def is_inf(x: Value) -> Value:
    """Whether `x` is an infinity of either sign."""
    return np.isinf(x)


@op("IsFinite", _PREDICATE, T=FLOAT, shape=same_shape)
def is_finite(x: Value) -> Value:
    """Whether `x` is neither infinite nor NaN."""
    return np.isfinite(x)


def _cast_shape(x: TensorSpec, *, DstT: DType) -> Shape:
    if x.dtype and (x.dtype is dtypes.string) != (DstT is dtypes.string):
        raise UnimplementedError(f"cannot convert {x.dtype} to {DstT}")
    return x.shape


def _cast_inline(x: TensorSpec, *, DstT: DType) -> str | None:
    return "{x}" if x.dtype is DstT else None


@op("Cast", "x: SrcT -> y: DstT", shape=_cast_shape, inline=_cast_inline, elements=Elements.MAPPED)
def cast(x: Value, *, DstT: DType, Truncate: bool = False) -> Value:
    """`x` as `DstT`. With `Truncate`, floats narrow by dropping bits instead of by rounding."""
    if Truncate:
        x = _without_excess_bits(x, DstT)
    if x.dtype.kind == "c" and DstT.kind != "complex":
        x = x.real
    return x.astype(DstT.dtype, copy=False)


def _without_excess_bits(x: Value, target: DType) -> Value:
    """`x` with zeros for the bits of its fraction that `target` has no room for."""
    source = as_dtype(x.dtype)
    if source not in FRACTION_BITS or target not in FRACTION_BITS:
        return x
    excess = FRACTION_BITS[source] - FRACTION_BITS[target]
    # TensorFlow truncates to bfloat16 from float32 alone, and rounds from the others.
    if excess <= 0 or (target is dtypes.bfloat16 and source is not dtypes.float32):
        return x
    parts = np.ravel(x).view(x.real.dtype)
    bits = parts.view(f"u{parts.itemsize}")
    truncated = (bits >> excess << excess).view(parts.dtype)
    # A NaN whose fraction was all dropped would become an infinity.
    return np.where(np.isnan(parts), parts, truncated).view(x.dtype).reshape(x.shape)[()]
