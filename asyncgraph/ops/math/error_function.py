"""The error function and its complement, which NumPy lacks and every GELU needs.

Each is a polynomial times or inside a function that NumPy has vector code for. The polynomials are
fitted on first use to the standard library's `erf` and `erfc`, which take one number at a time.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from asyncgraph.graph.signature import FLOAT
from asyncgraph.ops._batch.axes import elementwise
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import same_shape
from asyncgraph.values import Value

_BLOCK = 1 << 15  # elements that go through all of a polynomial's steps while they are in the cache
_SAMPLES = 200

_SINGLE_ERF_IS_ONE = 4.5
_TAIL_POLE = 3.0  # the tail is fitted as a function of `t = 1 / (x + _TAIL_POLE)`
# For each item size: the degree of the tail's polynomial, and about where `erfc` underflows.
_TAILS = {4: (8, 10.0), 8: (22, 26.5)}
_ERFC_IS_ZERO = 28.0


@op("Erf", "x: T -> y: T", T=FLOAT, shape=same_shape, cost=3, batch=elementwise)
def erf(x: Value) -> Value:
    """The error function: the integral of `2 * exp(-t * t) / sqrt(pi)` from 0 to `x`."""
    return _in_blocks(_double_erf if x.itemsize == 8 else _single_erf, x)


@op("Erfc", "x: T -> y: T", T=FLOAT, shape=same_shape, cost=4, batch=elementwise)
def erfc(x: Value) -> Value:
    """`1 - erf(x)`, accurate even where `erf` rounds to 1."""
    return _in_blocks(_erfc, x)


def _in_blocks(function: Callable[[Value], Value], x: Value) -> Value:
    flat = np.ravel(widened(x))
    if flat.size <= _BLOCK:
        result = function(flat)
    else:
        result = np.empty_like(flat)
        for start in range(0, flat.size, _BLOCK):
            result[start : start + _BLOCK] = function(flat[start : start + _BLOCK])
    return narrowed(result, x).reshape(x.shape)[()]


def _polynomial(coefficients: tuple[float, ...], x: Value) -> Value:
    """Horner's rule, with one new array in all. The highest power comes first."""
    result = x * coefficients[0]
    for coefficient in coefficients[1:-1]:
        result += coefficient
        result *= x
    result += coefficients[-1]
    return result


def _fitted(x: Any, y: Any, degree: int, weights: Any = None) -> tuple[float, ...]:
    # Powers are too much alike to be fitted directly.
    series = np.polynomial.chebyshev
    fit = series.chebfit(x, y, degree, w=weights)
    # Fitting what is left takes out the solver's rounding, which differs between builds of LAPACK.
    fit += series.chebfit(x, y - series.chebval(x, fit), degree, w=weights)
    return tuple(series.cheb2poly(fit)[::-1].tolist())


def _sample_points(low: float, high: float) -> Any:
    """Denser at the ends, where a fit to evenly spaced points would stray."""
    return low + (high - low) * (1 + np.polynomial.chebyshev.chebpts1(_SAMPLES)) / 2


@functools.cache
def _tanh_argument() -> tuple[float, ...]:
    """`atanh(erf(x)) / x` in powers of `x * x`."""
    x = _sample_points(0, _SINGLE_ERF_IS_ONE)
    exact = np.array([math.erf(each) for each in x])
    effect_on_result = x * (1 - exact * exact) / exact
    return _fitted(x * x, np.arctanh(exact) / x, 6, effect_on_result)


def _single_erf(x: Value) -> Value:
    """One formula for all `x`, as choosing between two would cost more than either."""
    x = x.clip(-_SINGLE_ERF_IS_ONE, _SINGLE_ERF_IS_ONE)
    argument = _polynomial(_tanh_argument(), x * x)
    argument *= x
    return np.tanh(argument, argument)


@functools.cache
def _maclaurin_series() -> tuple[float, ...]:
    """`erf(x) / x` in powers of `x * x`, with enough terms for `x` up to 1."""
    scale = 2 / math.sqrt(math.pi)
    return tuple(scale * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(17, -1, -1))


def _double_erf(x: Value) -> Value:
    near_zero = x * _polynomial(_maclaurin_series(), x * x)
    return np.where(np.abs(x) < 1, near_zero, 1 - _erfc(x))


class _Tail(NamedTuple):
    """`erfc(x) / (t * exp(-x * x))` in powers of `scale * t + shift`."""

    coefficients: tuple[float, ...]
    scale: float
    shift: float


@functools.cache
def _tail(itemsize: int) -> _Tail:
    degree, end = _TAILS[itemsize]
    least, greatest = 1 / (end + _TAIL_POLE), 1 / _TAIL_POLE
    scale = 2 / (greatest - least)
    shift = 1 - scale * greatest
    # With half the digits, their squares are exact.
    x = (1 / _sample_points(least, greatest) - _TAIL_POLE).astype(np.float32).astype(np.float64)
    t = 1 / (x + _TAIL_POLE)
    exact = np.array([math.erfc(each) for each in x]) / (t * np.exp(-x * x))
    return _Tail(_fitted(scale * t + shift, exact, degree, 1 / exact), scale, shift)


def _erfc(x: Value) -> Value:
    coefficients, scale, shift = _tail(x.itemsize)
    distance = np.abs(x).clip(0, _ERFC_IS_ZERO)
    t = 1 / (distance + _TAIL_POLE)
    result = _polynomial(coefficients, scale * t + shift)
    result *= t
    result *= np.exp(-distance * distance)
    result -= (x < 0) * x.dtype.type(2)  # erfc(-x) is 2 - erfc(x)
    return np.abs(result, result)
