"""Convolutions. Filters are `[*spatial axes, in, out]` in either layout."""

import functools
import math
from collections.abc import Callable
from typing import Literal, TypeAlias

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, require_shared
from asyncgraph.graph.registry import Memory, Trait
from asyncgraph.graph.signature import FLOAT
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, along_first_axis, follow, in_place, rank_of
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import with_rank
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
from asyncgraph.ops.nn._im2col import convolve, convolve_depthwise
from asyncgraph.ops.nn._windows import Padding, Sliding, Tracks, tracks
from asyncgraph.ops.nn.data_formats import from_nhwc, in_nhwc_order, to_nhwc
from asyncgraph.shapes import MAX_RANK, Shape
from asyncgraph.values import Value

_ChannelPlace: TypeAlias = Literal["CHANNELS_FIRST", "CHANNELS_LAST"]


def _shape(input: TensorSpec, filter: TensorSpec, sliding: Sliding, convolved: Convolved) -> Shape:
    images = sliding.nhwc_shape(input, "input")
    return convolved(images, with_rank(filter, sliding.rank, "filter"), sliding)


def _cost(input: TensorSpec, filter: TensorSpec, *, outputs: list[TensorSpec]) -> float:
    return grouped_cost(input, filter, outputs[0])


def _slide(
    method: Callable[[Value, Value, Tracks], Value], input: Value, filter: Value, sliding: Sliding
) -> Value:
    images = to_nhwc(widened(input), sliding.layout)
    result = method(images, widened(filter), tracks(sliding, images.shape[1:-1], filter.shape[:-2]))
    return from_nhwc(narrowed(result, input), sliding.layout)


_convolution_op = functools.partial(
    op,
    signature="input: T, filter: T -> output: T",
    memory=Memory.NEW,
    cost=_cost,
    batch=along_first_axis(),
    temporaries=1,
)


@_convolution_op(
    "Conv2D", T=FLOAT_OR_INT32, shape=rule_2d(_shape, grouped_shape), traits=Trait.NEVER_FAILS
)
@sliding_2d
def conv2d(input: Value, filter: Value, sliding: Sliding) -> Value:
    """Slide `filter` over images, in groups if it takes fewer channels than they have."""
    return _slide(convolve, input, filter, sliding)


@_convolution_op("Conv3D", T=FLOAT, shape=rule_3d(_shape))
@sliding_3d
def conv3d(input: Value, filter: Value, sliding: Sliding) -> Value:
    """Slide `filter` through volumes, in groups if it takes fewer channels than they have."""
    return _slide(convolve, input, filter, sliding)


def _depthwise_cost(input: TensorSpec, filter: TensorSpec, *, outputs: list[TensorSpec]) -> float:
    return depthwise_cost(input, filter, outputs[0])


@_convolution_op(
    "DepthwiseConv2dNative", T=FLOAT, shape=rule_2d(_shape, depthwise_shape), cost=_depthwise_cost
)
@sliding_2d
def depthwise_conv2d(input: Value, filter: Value, sliding: Sliding) -> Value:
    """Convolve each channel with its own filters, which gives `in * out` channels."""
    return _slide(convolve_depthwise, input, filter, sliding)


def conv_sliding(
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...],
    channels: _ChannelPlace,
    dilations: tuple[int, ...],
) -> Sliding:
    if not 3 <= len(strides) <= 5:
        raise InvalidArgumentError(f"needs 3, 4 or 5 strides, not {list(strides)}")
    spatial = "DHW"[5 - len(strides) :]
    layout = f"N{spatial}C" if channels == "CHANNELS_LAST" else f"NC{spatial}"
    return Sliding(strides, padding, explicit_paddings, layout, dilations or None)


def _conv_shape(
    input: TensorSpec,
    filter: TensorSpec,
    *,
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...],
    data_format: _ChannelPlace,
    dilations: tuple[int, ...],
    batch_dims: int,
    groups: int,
) -> Shape:
    sliding = conv_sliding(strides, padding, explicit_paddings, data_format, dilations)
    sliding.check()
    if not 0 <= batch_dims <= MAX_RANK - sliding.rank or groups < 1:
        raise InvalidArgumentError(f"cannot have {batch_dims} batch axes and {groups} groups")
    sizes = with_rank(input, batch_dims + sliding.rank - 1, "input")
    images = in_nhwc_order((None, *sizes[batch_dims:]), sliding.layout)
    weights = with_rank(filter, sliding.rank, "filter")
    channels, filter_in = images[-1], weights[-2]
    if groups > 1 and filter_in is not None and channels not in (None, groups * filter_in):
        raise InvalidArgumentError(f"has {channels} channels, not {groups} groups of {filter_in}")
    return (*sizes[:batch_dims], *grouped_shape(images, weights, sliding)[1:])


def _conv_batch(
    input: BatchFact, filter: BatchFact, *, batch_dims: int, outputs: Outputs
) -> BatchFact:
    """With no batch axes, the filter slides along the first axis too."""
    require_shared(filter)
    return follow(outputs[0].shape, in_place(input, range(batch_dims, rank_of(input))))


@_convolution_op("Conv", T=FLOAT_OR_INT32, shape=_conv_shape, batch=_conv_batch)
def conv(
    input: Value,
    filter: Value,
    *,
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...] = (),
    data_format: _ChannelPlace = "CHANNELS_LAST",
    dilations: tuple[int, ...] = (),
    batch_dims: int = 1,
    groups: int = 1,
) -> Value:
    """Convolve along one to three axes. In the attributes, the batch axes count as one."""
    sliding = conv_sliding(strides, padding, explicit_paddings, data_format, dilations)
    batch = input.shape[:batch_dims]
    images = input.reshape(math.prod(batch), *input.shape[batch_dims:])
    result = _slide(convolve, images, filter, sliding)
    return result.reshape(*batch, *result.shape[1:])
