"""Element-wise functions of one tensor."""

import functools

import numpy as np

from asyncgraph import dtypes
from asyncgraph.graph.registry import Elements, Trait
from asyncgraph.graph.signature import COMPLEX, FLOAT, NUMBER, SIGNED, only
from asyncgraph.ops._batch.axes import elementwise
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import same_shape
from asyncgraph.values import Value

_UNARY = "x: T -> y: T"
_PREDICATE = "x: T -> y: bool"
_INEXACT = FLOAT | COMPLEX


_unary_op = functools.partial(op, signature=_UNARY, T=_INEXACT, shape=same_shape, batch=elementwise)


@_unary_op("Neg", T=_INEXACT | SIGNED, inline="-{x}", elements=Elements.MAPPED)
def neg(x: Value, *, out: Value = None) -> Value:
    """`-x`."""
    return np.negative(x, out)


@_unary_op("Abs", T=FLOAT | SIGNED, inline="abs({x})", elements=Elements.MAPPED)
def abs(x: Value) -> Value:
    """`x` without its sign. The lowest integer wraps around to itself."""
    return np.abs(x)


@_unary_op("Sign", T=_INEXACT | SIGNED, traits=Trait.DISCONTINUOUS)
def sign(x: Value) -> Value:
    """`x / abs(x)`, but 0 for 0, and 1 or -1 for a real infinity."""
    return np.sign(x)


@_unary_op("Square", T=NUMBER, inline="{x} * {x}", elements=Elements.MAPPED)
def square(x: Value, *, out: Value = None) -> Value:
    """`x * x`."""
    return np.multiply(x, x, out)


@_unary_op("Sqrt", traits=Trait.NEVER_FAILS)
def sqrt(x: Value, *, out: Value = None) -> Value:
    """The square root of `x`, which is NaN for a negative float."""
    return np.sqrt(x, out)


@_unary_op("Rsqrt", traits=Trait.NEVER_FAILS)
def rsqrt(x: Value) -> Value:
    """`1 / sqrt(x)`."""
    return 1 / np.sqrt(x)


@_unary_op("Reciprocal", inline="1 / {x}", aliases=("Inv",))
def reciprocal(x: Value) -> Value:
    """`1 / x`."""
    return 1 / x


@_unary_op("Exp", cost=2, traits=Trait.NEVER_FAILS)
def exp(x: Value, *, out: Value = None) -> Value:
    """e to the power of `x`."""
    return np.exp(x, out)


@_unary_op("Expm1", cost=6)
def expm1(x: Value) -> Value:
    """`exp(x) - 1`, accurate near 0."""
    return np.expm1(x)


@_unary_op("Log", cost=2, traits=Trait.NEVER_FAILS)
def log(x: Value, *, out: Value = None) -> Value:
    """The natural logarithm of `x`."""
    return np.log(x, out)


@_unary_op("Log1p", cost=6)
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


@_unary_op("Floor", T=FLOAT, elements=Elements.MAPPED, traits=Trait.DISCONTINUOUS)
def floor(x: Value) -> Value:
    """`x` rounded down to a whole number."""
    return np.floor(x)


@_unary_op("Ceil", T=FLOAT, elements=Elements.MAPPED, traits=Trait.DISCONTINUOUS)
def ceil(x: Value) -> Value:
    """`x` rounded up to a whole number."""
    return np.ceil(x)


@_unary_op(
    "Round",
    T=FLOAT | only(dtypes.int32, dtypes.int64),
    elements=Elements.MAPPED,
    traits=Trait.DISCONTINUOUS,
)
def round(x: Value) -> Value:
    """The whole number nearest to `x`. Ties go to the even one."""
    return x if x.dtype.kind == "i" else np.rint(x)


@op("Rint", _UNARY, T=FLOAT, shape=same_shape, elements=Elements.MAPPED, traits=Trait.DISCONTINUOUS)
def _rint(x: Value) -> Value:
    """`round`, for floats alone."""
    return np.rint(x)


@op("IsNan", _PREDICATE, T=FLOAT, shape=same_shape, inline="{x} != {x}", batch=elementwise)
def is_nan(x: Value) -> Value:
    """Whether `x` is NaN."""
    return x != x


@op("IsInf", _PREDICATE, T=FLOAT, shape=same_shape, batch=elementwise)
def is_inf(x: Value) -> Value:
    """Whether `x` is an infinity of either sign."""
    return np.isinf(x)


@op("IsFinite", _PREDICATE, T=FLOAT, shape=same_shape, batch=elementwise)
def is_finite(x: Value) -> Value:
    """Whether `x` is neither infinite nor NaN."""
    return np.isfinite(x)
