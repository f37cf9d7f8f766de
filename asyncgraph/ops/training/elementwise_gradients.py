"""The steps of a saved backward pass through element-wise functions.

Each gets the function's result `y`, from which its slope follows, and the gradient `dy` of `y`.
"""

import functools

from asyncgraph.graph.signature import COMPLEX, FLOAT
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import equal_shapes
from asyncgraph.ops.math.arithmetic import zero_where
from asyncgraph.values import Value

_gradient_op = functools.partial(
    op, signature="y: T, dy: T -> z: T", T=FLOAT | COMPLEX, shape=equal_shapes
)


@_gradient_op("SigmoidGrad")
def _sigmoid_grad(y: Value, dy: Value) -> Value:
    """The gradient of `x`, given `y = sigmoid(x)` and its gradient `dy`."""
    y = widened(y)
    return narrowed(dy * y * (1 - y), dy)


@_gradient_op("TanhGrad")
def _tanh_grad(y: Value, dy: Value) -> Value:
    """The gradient of `x`, given `y = tanh(x)` and its gradient `dy`."""
    y = widened(y)
    return narrowed(dy * (1 - y * y), dy)


def _conjugate(y: Value) -> Value:
    """For these three functions TensorFlow's kernel conjugates, and for the others its caller."""
    return y.conjugate() if y.dtype.kind == "c" else widened(y)


def _unless_zero(dy: Value, gradient: Value) -> Value:
    """A gradient of 0 stays 0 even where the slope is infinite."""
    return zero_where(dy == 0, narrowed(gradient, dy))


@_gradient_op("SqrtGrad")
def _sqrt_grad(y: Value, dy: Value) -> Value:
    """The gradient of `x`, given `y = sqrt(x)` and its gradient `dy`."""
    return _unless_zero(dy, 0.5 * widened(dy) / _conjugate(y))


@_gradient_op("RsqrtGrad")
def _rsqrt_grad(y: Value, dy: Value) -> Value:
    """The gradient of `x`, given `y = rsqrt(x)` and its gradient `dy`."""
    y = _conjugate(y)
    return _unless_zero(dy, -0.5 * (dy * y) * (y * y))


@_gradient_op("ReciprocalGrad", aliases=("InvGrad",))
def _reciprocal_grad(y: Value, dy: Value) -> Value:
    """The gradient of `x`, given `y = reciprocal(x)` and its gradient `dy`."""
    y = _conjugate(y)
    return _unless_zero(dy, -dy * y * y)
