"""Convolutions along one to three axes: plain, grouped, depthwise and transposed."""

from collections.abc import Mapping
from typing import Any, cast

from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor, integers
from asyncgraph.backends.onnx.table import FLOAT32, UntranslatableError, translates
from asyncgraph.backends.onnx.translations.windows import spatial, window_attrs
from asyncgraph.graph.node import Node
from asyncgraph.ops.nn._windows import Padding, Sliding, WindowAxis, tracks
from asyncgraph.ops.nn.convolution import conv_sliding
from asyncgraph.ops.nn.data_formats import channel_axis, in_nhwc_order
from asyncgraph.shapes import is_known


def _sliding(
    node: Node, strides: tuple[int, ...], padding: Padding, layout: str, dilations: tuple[int, ...]
) -> Sliding:
    """The ops on volumes have no explicit paddings."""
    explicit = tuple(node.attrs["explicit_paddings"]) if padding == "EXPLICIT" else ()
    return Sliding(strides, padding, explicit, layout, dilations)


def _filter_shape(filter: Operand) -> tuple[int, ...]:
    if not is_known(filter.shape):
        raise UntranslatableError("has a filter of unknown size")
    return cast(tuple[int, ...], filter.shape)


def _weights(
    emit: Emitter, images: Operand, filter: Operand, sliding: Sliding, is_depthwise: bool
) -> tuple[Tensor, int]:
    """The filter as `[out, in, *spatial axes]`, and the number of groups."""
    *window, channels, outputs = _filter_shape(filter)
    weights: Tensor = filter
    axis = channel_axis(sliding.layout, sliding.rank)
    if is_depthwise:
        weights, groups = emit.reshape(filter, [*window, 1, channels * outputs]), channels
    elif (size := images.shape[axis]) is not None:
        groups = size // channels
    else:
        groups = 1
        emit.assume_size(images, axis, channels)
    return emit.transpose(weights, [filter.rank - 1, filter.rank - 2, *range(len(window))]), groups


def _convolved(
    emit: Emitter, images: Operand, filter: Operand, sliding: Sliding, is_depthwise: bool = False
) -> Tensor:
    weights, groups = _weights(emit, images, filter, sliding, is_depthwise)
    attrs = window_attrs(images, _filter_shape(filter)[:-2], sliding)
    result = emit(
        "Conv", emit.channels_first(images, sliding.layout), weights, group=groups, **attrs
    )
    return emit.in_layout(result, sliding.layout)


@translates("Conv2D", "Conv3D", "DepthwiseConv2dNative", dtypes=FLOAT32)
def _convolve(
    images: Operand,
    filter: Operand,
    *,
    emit: Emitter,
    node: Node,
    strides: tuple[int, ...],
    padding: Padding,
    data_format: str,
    dilations: tuple[int, ...],
) -> Tensor:
    sliding = _sliding(node, strides, padding, data_format, dilations)
    return _convolved(emit, images, filter, sliding, node.op.startswith("Depthwise"))


@translates("Conv", dtypes=FLOAT32)
def _convolve_any_rank(
    images: Operand,
    filter: Operand,
    *,
    emit: Emitter,
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...],
    data_format: Any,
    dilations: tuple[int, ...],
    batch_dims: int,
) -> Tensor:
    if batch_dims != 1:
        raise UntranslatableError(f"has {batch_dims} batch axes")
    sliding = conv_sliding(strides, padding, explicit_paddings, data_format, dilations)
    return _convolved(emit, images, filter, sliding)


@translates(
    "Conv2DBackpropInput",
    "Conv3DBackpropInputV2",
    "DepthwiseConv2dNativeBackpropInput",
    dtypes=FLOAT32,
)
def _convolve_transposed(
    sizes: Operand,
    filter: Operand,
    images: Operand,
    *,
    emit: Emitter,
    node: Node,
    outputs: list[Operand],
    strides: tuple[int, ...],
    padding: Padding,
    data_format: str,
    dilations: tuple[int, ...],
) -> Tensor:
    """Spread each pixel over its window, then crop or extend the result to the wanted size."""
    sliding = _sliding(node, strides, padding, data_format, dilations)
    (output,), window = outputs, _filter_shape(filter)[:-2]
    weights, groups = _weights(emit, output, filter, sliding, node.op.startswith("Depthwise"))
    steps, gaps = spatial(strides, sliding), spatial(dilations, sliding)
    operands = emit.channels_first(images, data_format), weights
    attrs: Mapping[str, Any] = {"group": groups, "strides": steps, "dilations": gaps}

    wanted = in_nhwc_order(output.shape, data_format)[1:-1]
    if is_known(wanted):
        along = tracks(sliding, wanted, window)
        pads = [track.before for track in along] + [track.after for track in along]
        extra = list(map(_unreached, along))
        result = emit("ConvTranspose", *operands, pads=pads, output_padding=extra, **attrs)
    else:
        result = _cropped(emit, emit("ConvTranspose", *operands, **attrs), sizes, sliding)
    return emit.in_layout(result, data_format)


def _unreached(track: WindowAxis) -> int:
    """The cells at the end of the image that no position of the window covers."""
    reach = (track.positions - 1) * track.stride + (track.taps - 1) * track.dilation + 1
    return max(track.before + track.size - reach, 0)


def _cropped(emit: Emitter, whole: str, sizes: Operand, sliding: Sliding) -> str:
    """Where only a run can tell the sizes, and so the padding."""
    places = (0, 1) if sizes.shape == (2,) else spatial(tuple(range(sliding.rank)), sliding)
    if sizes.shape == (None,):
        emit.assume_size(sizes, 0, sliding.rank)
    wanted = emit("Gather", emit.indices(sizes), integers(places))
    excess = emit("Sub", emit("Shape", whole, start=2), wanted)
    before: Tensor = integers(pair[0] for pair in sliding.margins[1:-1])
    if sliding.padding == "SAME":
        before = emit("Div", emit("Max", excess, integers(0)), integers(2))
    lacking = emit("Max", emit("Sub", before, excess), integers(0))
    pads = emit("Concat", integers([0] * len(places)), lacking, axis=0)
    axes = integers(range(2, sliding.rank))
    extended = emit("Pad", whole, pads, "", axes)
    return emit("Slice", extended, before, emit("Add", before, wanted), axes)
