"""What follows the product in a layer of a neural network: the bias and the activation."""

import functools
import math
from typing import Any

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, require_shared
from asyncgraph.graph.registry import Memory, Trait
from asyncgraph.graph.signature import COMPLEX, FLOAT, NUMBER, REAL
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import (
    Outputs,
    elementwise,
    follow,
    in_place,
    over_last_axes,
    rank_of,
)
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, summed, widened
from asyncgraph.ops._rules import same_shape, with_rank, with_rank_at_least, with_size
from asyncgraph.ops.math.arithmetic import LONG_ROW, apply_in_place, by_long_rows
from asyncgraph.ops.nn.data_formats import DataFormat, channel_axis
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

_BIAS_ADD = "value: T, bias: T -> output: T"

# From Klambauer et al., "Self-Normalizing Neural Networks" (2017).
SELU_SCALE = 1.0507009873554805
SELU_ALPHA = 1.6732632423543772

_SOFTMAX_NS_PER_ELEMENT = 5
_SOFTMAX_NS_PER_ROW = 80  # NumPy starts its inner loop afresh for each row of a reduction.


@functools.cache
def _constant(number: float, dtype: np.dtype[Any], shape: tuple[int, ...] = ()) -> np.ndarray:
    """A ufunc starts sooner with a 0-d array of the right dtype than with a Python number."""
    return np.full(shape, number, dtype)


def _bounded(ufunc: np.ufunc, x: Value, bound: float, out: Value) -> Value:
    """NumPy has vector code for `maximum` and `minimum` of two arrays, but not with a number."""
    if x.size < LONG_ROW or not x.flags.c_contiguous:
        return ufunc(x, _constant(bound, x.dtype), out=out)
    bounds = _constant(bound, x.dtype, (LONG_ROW,))
    return by_long_rows(ufunc, x, bounds, np.empty_like(x) if out is None else out)


def _relu_inline(features: TensorSpec) -> str | None:
    if features.shape != ():
        return None
    return "{zero} if {features} < {zero} else {features}"


_activation_op = functools.partial(
    op, signature="features: T -> activations: T", T=FLOAT, shape=same_shape, batch=elementwise
)


@_activation_op("Relu", T=REAL, cost=0.3, inline=_relu_inline, traits=Trait.NEVER_FAILS)
def relu(features: Value, *, out: Value = None) -> Value:
    """`max(features, 0)`. NaN stays NaN."""
    return _bounded(np.maximum, features, 0, out)


@_activation_op("Relu6", T=REAL, cost=0.3)
def relu6(features: Value, *, out: Value = None) -> Value:
    """`features` clipped to the range from 0 to 6."""
    result = _bounded(np.maximum, features, 0, out)
    return _bounded(np.minimum, result, 6, result if result.ndim else None)


@_activation_op("LeakyRelu")
def leaky_relu(features: Value, *, alpha: float = 0.2, out: Value = None) -> Value:
    """`features` where it is positive, else `alpha * features`."""
    slope = features.dtype.type(np.float32(alpha))  # as saved: files give attributes 32 bits
    leaked = features * slope
    if 0 < slope <= 1:
        return np.maximum(features, leaked, out=out)  # many times quicker than `where`
    return np.where(features > 0, features, leaked)[()]


def _exponential_linear(x: Value, alpha: float) -> Value:
    return np.maximum(x, 0) + alpha * (np.exp(np.minimum(x, 0)) - 1)


@_activation_op("Elu", memory=Memory.NEW, cost=3)
def elu(features: Value) -> Value:
    """`features` where it is positive, else `exp(features) - 1`."""
    return narrowed(_exponential_linear(widened(features), 1), features)


@_activation_op("Selu", memory=Memory.NEW, cost=3)
def selu(features: Value) -> Value:
    """`elu` with both halves scaled so that a mean of 0 and a variance of 1 are kept."""
    return narrowed(SELU_SCALE * _exponential_linear(widened(features), SELU_ALPHA), features)


_saturating_op = functools.partial(
    op,
    signature="x: T -> y: T",
    T=FLOAT | COMPLEX,
    shape=same_shape,
    cost=2,
    batch=elementwise,
    traits=Trait.NEVER_FAILS,
)


@_saturating_op("Sigmoid")
def sigmoid(x: Value, *, out: Value = None) -> Value:
    """`1 / (1 + exp(-x))`."""
    if x.ndim and x.dtype.char in "fd":
        one, result = _constant(1, x.dtype), np.negative(x, out)
        np.exp(result, result)
        np.add(result, one, result)
        return np.divide(one, result, result)
    if x.dtype.kind == "c":
        # Dividing by a complex infinity gives NaN rather than 0, so `exp` must not overflow.
        is_negative = x.real < 0
        small = np.exp(np.where(is_negative, x, -x))
        return np.where(is_negative, small, 1) / (1 + small)
    return narrowed(1 / (1 + np.exp(-widened(x))), x)


@_saturating_op("Tanh")
def tanh(x: Value, *, out: Value = None) -> Value:
    """The hyperbolic tangent."""
    return np.tanh(x, out)


@_activation_op("Softplus", memory=Memory.NEW, cost=12)
def softplus(features: Value) -> Value:
    """`log(1 + exp(features))`, without overflow."""
    return np.logaddexp(features, _constant(0, features.dtype))


@_activation_op("Softsign")
def softsign(features: Value) -> Value:
    """`features / (1 + abs(features))`."""
    return features / (abs(features) + features.dtype.type(1))


def _softmax_shape(logits: TensorSpec) -> Shape:
    return with_rank_at_least(logits, 1, "logits")


def softmax_cost(logits: TensorSpec) -> float:
    assert logits.shape is not None
    *rows, classes = (size or 0 for size in logits.shape)
    return math.prod(rows) * (_SOFTMAX_NS_PER_ROW + _SOFTMAX_NS_PER_ELEMENT * classes)


def _below_zero(logits: Value) -> Value:
    """Each row less its largest element, so that `exp` cannot overflow. At least float32."""
    logits = widened(logits)
    return logits - np.maximum.reduce(logits, -1, keepdims=True, initial=-np.inf)


def log_probabilities(logits: Value) -> Value:
    """A new array, in at least float32."""
    result = _below_zero(logits)
    result -= np.log(summed(np.exp(result), (-1,), keep_dims=True))
    return result


_softmax_op = functools.partial(
    op,
    T=FLOAT,
    shape=_softmax_shape,
    memory=Memory.NEW,
    cost=softmax_cost,
    batch=over_last_axes(1, keeps_shape=True),
    temporaries=1,
)


@_softmax_op("Softmax", "logits: T -> softmax: T", traits=Trait.NEVER_FAILS, temporaries=2)
def softmax(logits: Value) -> Value:
    """`exp(logits)`, scaled to sum to 1 along the last axis."""
    if logits.itemsize > 2 and 0 < logits.size == logits.shape[-1]:
        # One row, a server's usual case: broadcasting a number starts sooner than a column.
        result = np.exp(logits - logits.item(logits.argmax()))
        result /= np.add.reduce(result, None)
        return result
    result = _below_zero(logits)
    np.exp(result, result)
    result /= summed(result, (-1,), keep_dims=True)
    return narrowed(result, logits)


@_softmax_op("LogSoftmax", "logits: T -> logsoftmax: T")
def log_softmax(logits: Value) -> Value:
    """`log(softmax(logits))`, accurate even where the softmax rounds to 0."""
    return narrowed(log_probabilities(logits), logits)


def _bias_add_shape(value: TensorSpec, bias: TensorSpec, *, data_format: DataFormat) -> Shape:
    (biases,) = with_rank(bias, 1, "bias")
    shape = with_rank_at_least(value, 2, "value")
    if shape is None or biases is None:
        return shape
    axis = channel_axis(data_format, len(shape))
    if shape[axis] not in (None, biases):
        raise InvalidArgumentError(f"has {shape[axis]} channels but {biases} biases")
    return with_size(shape, axis, biases)


def _bias_add_inline(value: TensorSpec, bias: TensorSpec, *, data_format: DataFormat) -> str | None:
    if value.shape is not None and len(value.shape) == 2:
        return "{value} + {bias}[None]"  # For one row the shapes are then equal, which is quicker.
    return "{value} + {bias}" if data_format == "NHWC" else None


def _bias_add_batch(
    value: BatchFact, bias: BatchFact, *, data_format: str, outputs: Outputs
) -> BatchFact:
    require_shared(bias)
    channels = 1 if data_format == "NCHW" else rank_of(value) - 1
    return follow(outputs[0].shape, in_place(value), mixed={channels})


@op(
    "BiasAdd",
    _BIAS_ADD,
    T=NUMBER,
    shape=_bias_add_shape,
    cost=0.5,
    inline=_bias_add_inline,
    batch=_bias_add_batch,
    traits=Trait.NEVER_FAILS,
)
def bias_add(
    value: Value, bias: Value, *, data_format: DataFormat = "NHWC", out: Value = None
) -> Value:
    """Add `bias` along the last axis of `value`, or along axis 1 for `"NCHW"`."""
    if data_format == "NCHW":
        bias = bias.reshape(bias.shape + (1,) * (value.ndim - 2))
    return value + bias if out is None else apply_in_place(np.add, value, bias, out)


def _bias_add_v1_shape(value: TensorSpec, bias: TensorSpec) -> Shape:
    return _bias_add_shape(value, bias, data_format="NHWC")


@op(
    "BiasAddV1",
    _BIAS_ADD,
    T=NUMBER,
    shape=_bias_add_v1_shape,
    cost=0.5,
    inline="{value} + {bias}",
    batch=over_last_axes(1, keeps_shape=True),
)
def _bias_add_v1(value: Value, bias: Value) -> Value:
    return value + bias
