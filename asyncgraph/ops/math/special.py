"""Special functions of statistics and physics. They need SciPy, from the `special` extra."""

import functools
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph.graph.signature import FLOAT, only
from asyncgraph.ops._batch.axes import elementwise, same_places
from asyncgraph.ops._define import op
from asyncgraph.ops._extras import from_extra
from asyncgraph.ops._rules import broadcast, equal_unless_scalar, same_shape
from asyncgraph.values import Value

_WIDE_FLOAT = only(dtypes.float32, dtypes.float64)
_unary_op = functools.partial(
    op, signature="x: T -> y: T", T=FLOAT, shape=same_shape, cost=20, batch=elementwise
)
_binary_op = functools.partial(
    op, signature="a: T, x: T -> z: T", shape=broadcast, cost=100, batch=elementwise
)


def _scipy() -> Any:
    return from_extra("scipy.special", "special")


def _double(x: Value) -> Value:
    return x.astype(np.float64, copy=False)


def _rounded(result: Value, like: Value) -> Value:
    return result.astype(like.dtype, copy=False)[()]


@_unary_op("Erfinv")
def erfinv(x: Value) -> Value:
    """The inverse of `erf`."""
    return _rounded(_scipy().erfinv(_double(x)), x)


@_unary_op("Ndtri")
def ndtri(x: Value) -> Value:
    """The number below which a standard normal variable falls with probability `x`."""
    return _rounded(_scipy().ndtri(_double(x)), x)


@_unary_op("Lgamma")
def lgamma(x: Value) -> Value:
    """The logarithm of the absolute value of the gamma function."""
    return _rounded(np.where(np.isinf(x), np.inf, _scipy().gammaln(_double(x))), x)


@_unary_op("Digamma")
def digamma(x: Value) -> Value:
    """The derivative of `lgamma`, which is NaN at the negative integers."""
    return _rounded(_scipy().digamma(_double(x)), x)


@_unary_op("BesselI0")
def bessel_i0(x: Value) -> Value:
    """The modified Bessel function of the first kind and of order 0."""
    return _rounded(_scipy().i0(_double(x)), x)


@_unary_op("BesselI1")
def bessel_i1(x: Value) -> Value:
    """The modified Bessel function of the first kind and of order 1."""
    return _rounded(_scipy().i1(_double(x)), x)


@_unary_op("BesselI0e")
def bessel_i0e(x: Value) -> Value:
    """`exp(-abs(x)) * bessel_i0(x)`, without overflow."""
    return _rounded(_scipy().i0e(_double(x)), x)


@_unary_op("BesselI1e")
def bessel_i1e(x: Value) -> Value:
    """`exp(-abs(x)) * bessel_i1(x)`, without overflow."""
    return _rounded(_scipy().i1e(_double(x)), x)


@_binary_op("Igamma", T=FLOAT)
def igamma(a: Value, x: Value) -> Value:
    """The share of the gamma function's integral at `a` that lies below `x`."""
    share = np.where(a > 0, _scipy().gammainc(_double(a), _double(x)), np.nan)
    return _rounded(np.where(x == 0, 0, share), x)


@_binary_op("Igammac", T=FLOAT)
def igammac(a: Value, x: Value) -> Value:
    """`1 - igamma(a, x)`, accurate even where `igamma` rounds to 1."""
    return _rounded(np.where(a > 0, _scipy().gammaincc(_double(a), _double(x)), np.nan), x)


@op(
    "Betainc",
    "a: T, b: T, x: T -> z: T",
    T=_WIDE_FLOAT,
    shape=equal_unless_scalar,
    cost=100,
    batch=same_places,
)
def betainc(a: Value, b: Value, x: Value) -> Value:
    """The share of the beta function's integral that lies below `x`. Only scalars broadcast."""
    share = _scipy().betainc(_double(a), _double(b), _double(x))
    is_at_an_end = (a > 0) & (b > 0) & ((x == 0) | (x == 1))  # even if `a` and `b` are infinite
    return _rounded(np.where(is_at_an_end, x, share), x)


def _zeta(x: Value, q: Value) -> Value:
    series = _scipy().zeta
    is_positive = q > 0
    # At an infinite `x` only the first term counts, and SciPy would make NaN of it.
    is_first_term = (x == np.inf) & (q >= 0)
    result = np.where(is_first_term, q**-x, series(x, np.where(is_positive, q, 1)))
    if is_positive.all():
        return result
    # SciPy would add up the terms below zero one by one, however many billions there are.
    fraction = q - np.floor(q)
    below_zero = (-1.0) ** x * (series(x, 1 - fraction) - series(x, 1 + np.abs(q)))
    at_pole = np.where((x > 1) & (x % 2 == 0), np.inf, np.nan)
    reflected = np.where(fraction == 0, at_pole, below_zero + series(x, fraction))
    return np.where(is_positive | is_first_term | (x == 1), result, reflected)


@_binary_op("Zeta", signature="x: T, q: T -> z: T", T=_WIDE_FLOAT)
def zeta(x: Value, q: Value) -> Value:
    """Hurwitz's zeta function: the sum of `(q + n) ** -x` for `n` from 0 up."""
    return _rounded(_zeta(_double(x), _double(q)), x)


@_binary_op("Polygamma", T=_WIDE_FLOAT)
def polygamma(a: Value, x: Value) -> Value:
    """The `a`th derivative of `digamma`, or NaN unless `a` is a whole number of 0 or more."""
    power, place = _double(a) + 1, _double(x)
    derivative = (-1.0) ** power * _scipy().gamma(power) * _zeta(power, place)
    return _rounded(np.where(a == 0, _scipy().digamma(place), derivative), x)
