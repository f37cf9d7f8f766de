"""The gradients of the bias and of the activations, from the `gradients` of their results."""

import numpy as np

from asyncgraph.graph.signature import FLOAT, NUMBER, REAL
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, summed, widened
from asyncgraph.ops._rules import equal_shapes, with_rank_at_least
from asyncgraph.ops.nn.activations import SELU_ALPHA, SELU_SCALE
from asyncgraph.ops.nn.data_formats import DataFormat, channel_axis
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

_FROM_FEATURES = "gradients: T, features: T -> backprops: T"
_FROM_OUTPUTS = "gradients: T, outputs: T -> backprops: T"


@op("ReluGrad", _FROM_FEATURES, T=REAL, shape=equal_shapes)
def _relu_grad(gradients: Value, features: Value) -> Value:
    """`gradients` where `features` is positive, else 0."""
    return gradients * (features > 0).astype(gradients.dtype)


@op("Relu6Grad", _FROM_FEATURES, T=REAL, shape=equal_shapes)
def _relu6_grad(gradients: Value, features: Value) -> Value:
    """`gradients` where `features` is strictly between 0 and 6, else 0."""
    return gradients * ((features > 0) & (features < 6)).astype(gradients.dtype)


@op("LeakyReluGrad", _FROM_FEATURES, T=FLOAT, shape=equal_shapes, cost=2)
def _leaky_relu_grad(gradients: Value, features: Value, *, alpha: float = 0.2) -> Value:
    """`gradients` where `features` is positive, else `alpha * gradients`."""
    slope = features.dtype.type(np.float32(alpha))  # as saved: files give attributes 32 bits
    return np.where(features > 0, gradients, gradients * slope)[()]


@op("EluGrad", _FROM_OUTPUTS, T=FLOAT, shape=equal_shapes, cost=2)
def _elu_grad(gradients: Value, outputs: Value) -> Value:
    """The gradient of `elu`, from what it gave."""
    return np.where(outputs < 0, (outputs + outputs.dtype.type(1)) * gradients, gradients)[()]


@op("SeluGrad", _FROM_OUTPUTS, T=FLOAT, shape=equal_shapes, cost=2)
def _selu_grad(gradients: Value, outputs: Value) -> Value:
    """The gradient of `selu`, from what it gave."""
    slopes = np.where(outputs >= 0, SELU_SCALE, widened(outputs) + SELU_SCALE * SELU_ALPHA)
    return narrowed(widened(gradients) * slopes, gradients)


@op("SoftplusGrad", _FROM_FEATURES, T=FLOAT, shape=equal_shapes, cost=2)
def _softplus_grad(gradients: Value, features: Value) -> Value:
    """`gradients * sigmoid(features)`."""
    return narrowed(widened(gradients) / (1 + np.exp(-widened(features))), gradients)


@op("SoftsignGrad", _FROM_FEATURES, T=FLOAT, shape=equal_shapes)
def _softsign_grad(gradients: Value, features: Value) -> Value:
    """`gradients / (1 + abs(features)) ** 2`."""
    return narrowed(widened(gradients) / np.square(1 + abs(widened(features))), gradients)


def _bias_shape(out_backprop: TensorSpec, *, data_format: DataFormat) -> Shape:
    shape = with_rank_at_least(out_backprop, 2, "out_backprop")
    return (None if shape is None else shape[channel_axis(data_format, len(shape))],)


@op("BiasAddGrad", "out_backprop: T -> output: T", T=NUMBER, shape=_bias_shape)
def _bias_add_grad(out_backprop: Value, *, data_format: DataFormat = "NHWC") -> Value:
    """The gradient of `bias_add` for the bias: the sum over all axes but that of the channels."""
    dtype, rank = out_backprop.dtype, out_backprop.ndim
    others = tuple(axis for axis in range(rank) if axis != channel_axis(data_format, rank))
    terms = out_backprop if dtype.kind in "iu" else widened(out_backprop)
    return summed(terms, others).astype(dtype, copy=False)
