"""Trigonometric and hyperbolic functions and their inverses. Angles are in radians.

Tanh is among the activations.
"""

import functools

import numpy as np

from asyncgraph.graph.signature import COMPLEX, FLOAT
from asyncgraph.ops._batch.axes import elementwise
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import broadcast, same_shape
from asyncgraph.values import Value

_analytic_op = functools.partial(
    op, signature="x: T -> y: T", T=FLOAT | COMPLEX, shape=same_shape, cost=6, batch=elementwise
)


@_analytic_op("Sin", cost=3)
def sin(x: Value) -> Value:
    """The sine of `x`, which is in radians."""
    return np.sin(x)


@_analytic_op("Cos", cost=3)
def cos(x: Value) -> Value:
    """The cosine of `x`, which is in radians."""
    return np.cos(x)


@_analytic_op("Tan")
def tan(x: Value) -> Value:
    """The tangent of `x`."""
    return np.tan(x)


@_analytic_op("Asin")
def asin(x: Value) -> Value:
    """The angle whose sine is `x`, which is NaN for a float beyond -1 or 1."""
    return np.arcsin(x)


@_analytic_op("Acos")
def acos(x: Value) -> Value:
    """The angle whose cosine is `x`, which is NaN for a float beyond -1 or 1."""
    return np.arccos(x)


@_analytic_op("Atan")
def atan(x: Value) -> Value:
    """The angle whose tangent is `x`."""
    return np.arctan(x)


@op("Atan2", "y: T, x: T -> z: T", T=FLOAT, shape=broadcast, cost=6, batch=elementwise)
def atan2(y: Value, x: Value) -> Value:
    """The angle of the point `(x, y)`, from -pi to pi."""
    return np.arctan2(y, x)


@_analytic_op("Sinh")
def sinh(x: Value) -> Value:
    """The hyperbolic sine."""
    return np.sinh(x)


@_analytic_op("Cosh")
def cosh(x: Value) -> Value:
    """The hyperbolic cosine."""
    return np.cosh(x)


@_analytic_op("Asinh")
def asinh(x: Value) -> Value:
    """The inverse of `sinh`."""
    return np.arcsinh(x)


@_analytic_op("Acosh")
def acosh(x: Value) -> Value:
    """The inverse of `cosh`, which is NaN for a float below 1."""
    return np.arccosh(x)


@_analytic_op("Atanh")
def atanh(x: Value) -> Value:
    """The inverse of `tanh`, which is NaN for a float beyond -1 or 1."""
    return np.arctanh(x)
