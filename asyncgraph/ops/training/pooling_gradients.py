"""The gradients of pooling."""

import numpy as np

from asyncgraph.graph.signature import FLOAT, REAL
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import shape_from_sizes, with_rank, with_shape
from asyncgraph.ops.nn._pooling import (
    cells_covered,
    cells_visited,
    padded_pooling_rule,
    places_of_maxima,
    pooled_shape,
    pooling_rule,
    spread,
    window_inputs,
    window_tracks,
)
from asyncgraph.ops.nn._windows import ImplicitPadding, Padding, Sliding
from asyncgraph.ops.nn.data_formats import (
    DataFormat,
    VolumeFormat,
    from_nhwc,
    in_nhwc_order,
    to_nhwc,
)
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

_OF_MEANS = "host orig_input_shape: int32, grad: T -> output: T"
_NS_PER_COMPARED_CELL = 10


def _max_shape(
    orig_input: TensorSpec,
    orig_output: TensorSpec,
    grad: TensorSpec,
    ksize: tuple[int, ...],
    sliding: Sliding,
) -> Shape:
    pooled = pooled_shape(orig_input, ksize, sliding)
    with_shape(grad, with_shape(orig_output, pooled, "orig_output"), "grad")
    return with_rank(orig_input, sliding.rank, "orig_input")


def _max_cost(*inputs: TensorSpec, ksize: tuple[int, ...]) -> float:
    return _NS_PER_COMPARED_CELL * cells_visited(inputs[0], inputs[1], ksize)


def _to_maxima(input: Value, grad: Value, ksize: tuple[int, ...], sliding: Sliding) -> Value:
    images = to_nhwc(input, sliding.layout)
    places = places_of_maxima(images, window_tracks(images.shape, ksize, sliding))
    result = np.zeros(images.size, grad.dtype)
    np.add.at(result, places.ravel(), to_nhwc(grad, sliding.layout).ravel())
    return from_nhwc(result.reshape(images.shape), sliding.layout)


@op(
    "MaxPoolGrad",
    "orig_input: T, orig_output: T, grad: T -> output: T",
    T=REAL,
    shape=padded_pooling_rule(_max_shape),
    cost=_max_cost,
)
def _max_pool_grad(
    orig_input: Value,
    orig_output: Value,
    grad: Value,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...] = (),
    data_format: DataFormat = "NHWC",
) -> Value:
    """The gradient of `max_pool`: that of each window goes to its first largest cell."""
    sliding = Sliding(strides, padding, explicit_paddings, data_format)
    return _to_maxima(orig_input, grad, ksize, sliding)


def _v2_shape(*inputs: TensorSpec, padding: Padding, data_format: DataFormat) -> Shape:
    known = window_inputs(*inputs[3:])
    if known is None:
        return with_rank(inputs[0], 4, "orig_input")
    orig_input, orig_output, grad = inputs[:3]
    sliding = Sliding(known[1], padding, (), data_format)
    return _max_shape(orig_input, orig_output, grad, known[0], sliding)


def _v2_cost(*inputs: TensorSpec) -> float:
    known = window_inputs(*inputs[3:])
    return np.inf if known is None else _max_cost(*inputs, ksize=known[0])


@op(
    "MaxPoolGradV2",
    "orig_input: T, orig_output: T, grad: T, host ksize: int32, host strides: int32 -> output: T",
    T=REAL,
    shape=_v2_shape,
    cost=_v2_cost,
)
def _max_pool_grad_v2(
    orig_input: Value,
    orig_output: Value,
    grad: Value,
    ksize: list[int],
    strides: list[int],
    *,
    padding: ImplicitPadding,
    data_format: DataFormat = "NHWC",
) -> Value:
    sliding = Sliding(tuple(strides), padding, (), data_format)
    return _to_maxima(orig_input, grad, tuple(ksize), sliding)


@op(
    "MaxPool3DGrad",
    "orig_input: TInput, orig_output: TInput, grad: T -> output: T",
    T=FLOAT,
    TInput=FLOAT,
    shape=pooling_rule(_max_shape),
    cost=_max_cost,
)
def _max_pool3d_grad(
    orig_input: Value,
    orig_output: Value,
    grad: Value,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: ImplicitPadding,
    data_format: VolumeFormat = "NDHWC",
) -> Value:
    """The gradient of `max_pool3d`: that of each window goes to its first largest cell."""
    return _to_maxima(orig_input, grad, ksize, Sliding(strides, padding, (), data_format))


def _mean_shape(
    orig_input_shape: TensorSpec, grad: TensorSpec, ksize: tuple[int, ...], sliding: Sliding
) -> Shape:
    input = TensorSpec(grad.dtype, shape_from_sizes(orig_input_shape, "orig_input_shape"))
    with_shape(grad, pooled_shape(input, ksize, sliding), "grad")
    return with_rank(input, sliding.rank, "input")


def _mean_cost(
    orig_input_shape: TensorSpec,
    grad: TensorSpec,
    *,
    ksize: tuple[int, ...],
    outputs: list[TensorSpec],
) -> float:
    return 2 * cells_visited(outputs[0], grad, ksize)


def _shared_out(shape: list[int], grad: Value, ksize: tuple[int, ...], sliding: Sliding) -> Value:
    if not grad.size:
        return np.zeros(shape, grad.dtype)
    along = window_tracks(in_nhwc_order(tuple(shape), sliding.layout), ksize, sliding)
    pooled = to_nhwc(widened(grad), sliding.layout)
    result = spread(pooled / cells_covered(along, pooled.dtype), along)
    return from_nhwc(narrowed(result, grad), sliding.layout)


@op("AvgPoolGrad", _OF_MEANS, T=FLOAT, shape=pooling_rule(_mean_shape), cost=_mean_cost)
def _avg_pool_grad(
    orig_input_shape: list[int],
    grad: Value,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: ImplicitPadding,
    data_format: DataFormat = "NHWC",
) -> Value:
    """The gradient of `avg_pool`: that of each window is shared equally among its cells."""
    return _shared_out(orig_input_shape, grad, ksize, Sliding(strides, padding, (), data_format))


@op("AvgPool3DGrad", _OF_MEANS, T=FLOAT, shape=pooling_rule(_mean_shape), cost=_mean_cost)
def _avg_pool3d_grad(
    orig_input_shape: list[int],
    grad: Value,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: ImplicitPadding,
    data_format: VolumeFormat = "NDHWC",
) -> Value:
    """The gradient of `avg_pool3d`: that of each window is shared equally among its cells."""
    return _shared_out(orig_input_shape, grad, ksize, Sliding(strides, padding, (), data_format))
