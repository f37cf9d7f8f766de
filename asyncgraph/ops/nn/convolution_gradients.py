"""The gradients of convolutions. That for the input is also known as transposed convolution."""

import functools
from collections.abc import Sequence

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, require_shared
from asyncgraph.graph.signature import FLOAT, INDEX32
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, follow, in_place, rank_of
from asyncgraph.ops._batch.sizes import sizes_in
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import shape_from_sizes, with_rank, with_shape
from asyncgraph.ops.nn._convolution_rules import (
    FLOAT_OR_INT32,
    Convolved,
    depthwise_cost,
    depthwise_shape,
    grouped_cost,
    grouped_shape,
    rule_2d,
    rule_3d,
    sliding_2d,
    sliding_3d,
)
from asyncgraph.ops.nn._im2col import convolve_transposed, filter_gradient
from asyncgraph.ops.nn._windows import ImplicitPadding, Padding, Sliding, tracks
from asyncgraph.ops.nn.data_formats import from_nhwc, in_layout_order, in_nhwc_order, to_nhwc
from asyncgraph.shapes import Dim, Dims, Shape
from asyncgraph.values import Value

_FOR_INPUT = "host input_sizes: int32, filter: T, out_backprop: T -> output: T"
_FOR_FILTER = "input: T, host filter_sizes: int32, out_backprop: T -> output: T"


def _restored_shape(sizes: Shape, batch: Dim, filter_in: Dim, layout: str) -> Dims:
    """The NHWC shape that `input_sizes` asks for. For images it may give only height and width."""
    if sizes is None:
        return (batch, *(None,) * (len(layout) - 1))
    if len(sizes) == 2 and len(layout) == 4:
        return (batch, *sizes, filter_in)
    if len(sizes) != len(layout):
        raise InvalidArgumentError(f"needs {len(layout)} input sizes, not {len(sizes)}")
    return in_nhwc_order(sizes, layout)


def _input_shape(
    input_sizes: TensorSpec,
    filter: TensorSpec,
    out_backprop: TensorSpec,
    sliding: Sliding,
    convolved: Convolved,
) -> Shape:
    weights = with_rank(filter, sliding.rank, "filter")
    batch = with_rank(out_backprop, sliding.rank, "out_backprop")[0]
    sizes = shape_from_sizes(input_sizes, "input_sizes")
    images = _restored_shape(sizes, batch, weights[-2], sliding.layout)
    with_shape(out_backprop, convolved(images, weights, sliding), "out_backprop")
    return in_layout_order(images, sliding.layout)


def _input_cost(
    input_sizes: TensorSpec, filter: TensorSpec, out_backprop: TensorSpec, *, outputs: Outputs
) -> float:
    return grouped_cost(outputs[0], filter, out_backprop)


def _for_input(sizes: Sequence[int], filter: Value, out_backprop: Value, sliding: Sliding) -> Value:
    outputs = to_nhwc(widened(out_backprop), sliding.layout)
    shape = _restored_shape(tuple(sizes), len(outputs), filter.shape[-2], sliding.layout)
    along = tracks(sliding, shape[1:-1], filter.shape[:-2])
    result = convolve_transposed(outputs, widened(filter), along, shape[-1] or 0)
    return from_nhwc(narrowed(result, filter), sliding.layout)


def _transposed_batch(
    input_sizes: BatchFact, filter: BatchFact, out_backprop: BatchFact, *, outputs: Outputs
) -> BatchFact:
    require_shared(filter)
    sizes, rank = sizes_in(input_sizes), rank_of(out_backprop)
    operands = [in_place(out_backprop, range(1, rank))]
    if len(sizes) == rank:
        operands.append(in_place(BatchFact(sizes)))
    else:  # They are only the height and the width.
        require_shared(input_sizes)
    return follow(outputs[0].shape, *operands)


_input_op = functools.partial(
    op, signature=_FOR_INPUT, T=FLOAT, cost=_input_cost, batch=_transposed_batch
)


@_input_op(
    "Conv2DBackpropInput",
    T=FLOAT_OR_INT32,
    shape=rule_2d(_input_shape, grouped_shape),
    temporaries=1,
)
@sliding_2d
def conv2d_backprop_input(
    input_sizes: list[int], filter: Value, out_backprop: Value, sliding: Sliding
) -> Value:
    """Transposed convolution: the gradient of `conv2d` for an input of shape `input_sizes`."""
    return _for_input(input_sizes, filter, out_backprop, sliding)


@_input_op(
    "Conv3DBackpropInputV2",
    signature=_FOR_INPUT.replace("int32", "Tshape"),
    Tshape=INDEX32,
    shape=rule_3d(_input_shape),
)
@sliding_3d
def conv3d_backprop_input(
    input_sizes: list[int], filter: Value, out_backprop: Value, sliding: Sliding
) -> Value:
    """Transposed convolution: the gradient of `conv3d` for an input of shape `input_sizes`."""
    return _for_input(input_sizes, filter, out_backprop, sliding)


def _input_v1_shape(
    input: TensorSpec,
    filter: TensorSpec,
    out_backprop: TensorSpec,
    *,
    strides: tuple[int, ...],
    padding: Padding,
    dilations: tuple[int, ...],
) -> Shape:
    sliding = Sliding(strides, padding, (), "NDHWC", dilations)
    sliding.check_spatial(InvalidArgumentError)
    volumes = with_rank(input, 5, "input")
    convolved = grouped_shape(volumes, with_rank(filter, 5, "filter"), sliding)
    with_shape(out_backprop, convolved, "out_backprop")
    return volumes


@op(
    "Conv3DBackpropInput",
    "input: T, filter: T, out_backprop: T -> output: T",
    T=FLOAT,
    shape=_input_v1_shape,
    cost=_input_cost,
)
def _conv3d_backprop_input_v1(
    input: Value,
    filter: Value,
    out_backprop: Value,
    *,
    strides: tuple[int, ...],
    padding: ImplicitPadding,
    dilations: tuple[int, ...] = (1, 1, 1, 1, 1),
) -> Value:
    sliding = Sliding(strides, padding, (), "NDHWC", dilations)
    return _for_input(input.shape, filter, out_backprop, sliding)


def _depthwise_input_cost(
    input_sizes: TensorSpec, filter: TensorSpec, out_backprop: TensorSpec, *, outputs: Outputs
) -> float:
    return 3 * depthwise_cost(outputs[0], filter, out_backprop)


@_input_op(
    "DepthwiseConv2dNativeBackpropInput",
    shape=rule_2d(_input_shape, depthwise_shape),
    cost=_depthwise_input_cost,
)
@sliding_2d
def _depthwise_conv2d_backprop_input(
    input_sizes: list[int], filter: Value, out_backprop: Value, sliding: Sliding
) -> Value:
    """The gradient of `depthwise_conv2d` for an input of shape `input_sizes`."""
    height, width, channels, multiplier = filter.shape
    if len(input_sizes) == 2:
        nhwc = (len(out_backprop), *input_sizes, channels)
        input_sizes = list(in_layout_order(nhwc, sliding.layout))
    grouped = filter.reshape(height, width, 1, channels * multiplier)
    return _for_input(input_sizes, grouped, out_backprop, sliding)


def _filter_shape(
    input: TensorSpec,
    filter_sizes: TensorSpec,
    out_backprop: TensorSpec,
    sliding: Sliding,
    convolved: Convolved,
) -> Shape:
    with_shape(filter_sizes, (sliding.rank,), "filter_sizes")
    weights = shape_from_sizes(filter_sizes, "filter_sizes") or (None,) * sliding.rank
    images = sliding.nhwc_shape(input, "input")
    with_shape(out_backprop, convolved(images, weights, sliding), "out_backprop")
    return weights


def _filter_cost(
    input: TensorSpec, filter_sizes: TensorSpec, out_backprop: TensorSpec, *, outputs: Outputs
) -> float:
    return grouped_cost(input, outputs[0], out_backprop)


def _for_filter(input: Value, sizes: list[int], out_backprop: Value, sliding: Sliding) -> Value:
    images, outputs = (to_nhwc(widened(each), sliding.layout) for each in (input, out_backprop))
    along = tracks(sliding, images.shape[1:-1], tuple(sizes[:-2]))
    return narrowed(filter_gradient(images, outputs, along, sizes[-2]), input)


_filter_op = functools.partial(op, signature=_FOR_FILTER, T=FLOAT, cost=_filter_cost)


@_filter_op("Conv2DBackpropFilter", shape=rule_2d(_filter_shape, grouped_shape))
@sliding_2d
def _conv2d_backprop_filter(
    input: Value, filter_sizes: list[int], out_backprop: Value, sliding: Sliding
) -> Value:
    """The gradient of `conv2d` for a filter of shape `filter_sizes`."""
    return _for_filter(input, filter_sizes, out_backprop, sliding)


@_filter_op("Conv3DBackpropFilterV2", shape=rule_3d(_filter_shape))
@sliding_3d
def _conv3d_backprop_filter(
    input: Value, filter_sizes: list[int], out_backprop: Value, sliding: Sliding
) -> Value:
    """The gradient of `conv3d` for a filter of shape `filter_sizes`."""
    return _for_filter(input, filter_sizes, out_backprop, sliding)


def _depthwise_filter_cost(
    input: TensorSpec, filter_sizes: TensorSpec, out_backprop: TensorSpec, *, outputs: Outputs
) -> float:
    return 3 * depthwise_cost(input, outputs[0], out_backprop)


@_filter_op(
    "DepthwiseConv2dNativeBackpropFilter",
    shape=rule_2d(_filter_shape, depthwise_shape),
    cost=_depthwise_filter_cost,
)
@sliding_2d
def _depthwise_conv2d_backprop_filter(
    input: Value, filter_sizes: list[int], out_backprop: Value, sliding: Sliding
) -> Value:
    """The gradient of `depthwise_conv2d` for a filter of shape `filter_sizes`."""
    height, width, channels, multiplier = filter_sizes
    grouped = [height, width, 1, channels * multiplier]
    return _for_filter(input, grouped, out_backprop, sliding).reshape(filter_sizes)
