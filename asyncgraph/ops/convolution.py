"""Two-dimensional convolutions. Filters are `[height, width, in, out]` in either layout."""

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import FLOAT, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._half_precision import narrowed, widened
from asyncgraph.ops._layouts import Layout, from_nhwc, in_layout_order, in_nhwc_order, to_nhwc
from asyncgraph.ops._patches import convolve, convolve_depthwise, convolve_transposed
from asyncgraph.ops._rules import shape_from_sizes, with_rank
from asyncgraph.ops._windows import Padding, Sliding, check_spatial, tracks
from asyncgraph.shapes import Dim, Dims, Shape, compatible, element_count, format_shape
from asyncgraph.values import Value

__all__ = ["conv2d", "conv2d_backprop_input", "depthwise_conv2d"]

_CONVOLUTION = "input: T, filter: T -> output: T"
_FLOAT_OR_INT32 = FLOAT | only(dtypes.int32)

_NS_PER_BLAS_MULTIPLY_ADD = 0.03  # in float32
_NS_PER_PLAIN_MULTIPLY_ADD = 0.7
_NS_PER_MOVED_ELEMENT = 1


def _check_sliding(sliding: Sliding) -> None:
    sliding.check()
    check_spatial(sliding.strides, sliding.layout, "strides")
    check_spatial(sliding.dilations, sliding.layout, "dilations")


def _check_groups(channels: Dim, filter_in: Dim, filter_out: Dim) -> None:
    if filter_in == 0:
        raise InvalidArgumentError("needs a filter with at least one input channel")
    if not channels or filter_in is None:
        return
    groups, left_over = divmod(channels, filter_in)
    if left_over:
        raise InvalidArgumentError(f"cannot split {channels} channels into groups of {filter_in}")
    if filter_out is not None and filter_out % groups:
        raise InvalidArgumentError(f"cannot share {filter_out} outputs among {groups} groups")


def _elements(spec: TensorSpec) -> int:
    return element_count(spec.shape) or 0


def _patch_product_cost(images: TensorSpec, filter: TensorSpec, convolved: TensorSpec) -> float:
    _, _, _, filter_out = with_rank(filter, 4, "filter")
    positions = _elements(convolved) // (filter_out or 1)
    multiply_adds = positions * _elements(filter)
    moved = multiply_adds // (filter_out or 1) + sum(map(_elements, (images, filter, convolved)))
    rate = _NS_PER_PLAIN_MULTIPLY_ADD if filter.dtype is dtypes.int32 else _NS_PER_BLAS_MULTIPLY_ADD
    return rate * multiply_adds + _NS_PER_MOVED_ELEMENT * moved


def _conv2d_shape(
    input: TensorSpec,
    filter: TensorSpec,
    *,
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...],
    data_format: Layout,
    dilations: tuple[int, ...],
) -> Shape:
    sliding = Sliding(strides, padding, explicit_paddings, data_format, dilations)
    _check_sliding(sliding)
    images = in_nhwc_order(with_rank(input, 4, "input"), data_format)
    weights = with_rank(filter, 4, "filter")
    _check_groups(images[3], *weights[2:])
    if 0 in weights[:2]:
        raise InvalidArgumentError("needs a filter with at least one row and column")
    sizes = sliding.output_sizes(images[1:3], weights[:2])
    return in_layout_order((images[0], *sizes, weights[3]), data_format)


def _conv2d_cost(input: TensorSpec, filter: TensorSpec, *, outputs: list[TensorSpec]) -> float:
    return _patch_product_cost(input, filter, outputs[0])


@op("Conv2D", _CONVOLUTION, T=_FLOAT_OR_INT32, shape=_conv2d_shape, cost=_conv2d_cost)
def conv2d(
    input: Value,
    filter: Value,
    *,
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...] = (),
    data_format: Layout = "NHWC",
    dilations: tuple[int, ...] = (1, 1, 1, 1),
) -> Value:
    """Slide `filter` over images, in groups if it takes fewer channels than they have."""
    images = to_nhwc(widened(input), data_format)
    sliding = Sliding(strides, padding, explicit_paddings, data_format, dilations)
    down, across = tracks(sliding, images.shape[1:3], filter.shape[:2])
    result = convolve(images, widened(filter), down, across)
    return from_nhwc(narrowed(result, input), data_format)


def _depthwise_shape(
    input: TensorSpec,
    filter: TensorSpec,
    *,
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...],
    data_format: Layout,
    dilations: tuple[int, ...],
) -> Shape:
    sliding = Sliding(strides, padding, explicit_paddings, data_format, dilations)
    sliding.check()
    # TensorFlow's error for this op's strides has another class than for Conv2D's.
    check_spatial(strides, data_format, "strides", InvalidArgumentError)
    check_spatial(dilations, data_format, "dilations")
    images = in_nhwc_order(with_rank(input, 4, "input"), data_format)
    height, width, channels, multiplier = with_rank(filter, 4, "filter")
    if channels is None:
        channels = images[3]
    elif images[3] not in (None, channels):
        raise InvalidArgumentError(f"has {images[3]} channels but filters for {channels}")
    sizes = sliding.output_sizes(images[1:3], (height, width))
    return in_layout_order((images[0], *sizes, element_count((channels, multiplier))), data_format)


def _depthwise_cost(input: TensorSpec, filter: TensorSpec, *, outputs: list[TensorSpec]) -> float:
    taps = element_count(with_rank(filter, 4, "filter")[:2]) or 0
    moved = _elements(input) + _elements(outputs[0])
    return _NS_PER_PLAIN_MULTIPLY_ADD * taps * _elements(outputs[0]) + _NS_PER_MOVED_ELEMENT * moved


@op("DepthwiseConv2dNative", _CONVOLUTION, T=FLOAT, shape=_depthwise_shape, cost=_depthwise_cost)
def depthwise_conv2d(
    input: Value,
    filter: Value,
    *,
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...] = (),
    data_format: Layout = "NHWC",
    dilations: tuple[int, ...] = (1, 1, 1, 1),
) -> Value:
    """Convolve each channel with its own filters, which gives `in * out` channels."""
    images = to_nhwc(widened(input), data_format)
    sliding = Sliding(strides, padding, explicit_paddings, data_format, dilations)
    down, across = tracks(sliding, images.shape[1:3], filter.shape[:2])
    result = convolve_depthwise(images, widened(filter), down, across)
    return from_nhwc(narrowed(result, input), data_format)


def _restored_shape(sizes: Shape, batch: Dim, filter_in: Dim, layout: Layout) -> Dims:
    """The NHWC shape that `input_sizes` asks for. It may give only the height and width."""
    if sizes is None:
        return (batch, None, None, None)
    if len(sizes) == 2:
        return (batch, *sizes, filter_in)
    if len(sizes) != 4:
        raise InvalidArgumentError(f"needs 2 or 4 input sizes, not {len(sizes)}")
    return in_nhwc_order(sizes, layout)


def _backprop_shape(
    input_sizes: TensorSpec,
    filter: TensorSpec,
    out_backprop: TensorSpec,
    *,
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...],
    data_format: Layout,
    dilations: tuple[int, ...],
) -> Shape:
    sliding = Sliding(strides, padding, explicit_paddings, data_format, dilations)
    _check_sliding(sliding)
    weights = with_rank(filter, 4, "filter")
    given = with_rank(out_backprop, 4, "out_backprop")
    sizes = shape_from_sizes(input_sizes, "input_sizes")
    images = _restored_shape(sizes, given[0], weights[2], data_format)
    _check_groups(images[3], *weights[2:])
    convolved = (images[0], *sliding.output_sizes(images[1:3], weights[:2]), weights[3])
    wanted = in_layout_order(convolved, data_format)
    if not compatible(given, wanted):
        raise InvalidArgumentError(
            f"needs 'out_backprop' of shape {format_shape(wanted)}, not {format_shape(given)}"
        )
    return in_layout_order(images, data_format)


def _backprop_cost(
    input_sizes: TensorSpec,
    filter: TensorSpec,
    out_backprop: TensorSpec,
    *,
    outputs: list[TensorSpec],
) -> float:
    return _patch_product_cost(outputs[0], filter, out_backprop)


@op(
    "Conv2DBackpropInput",
    "host input_sizes: int32, filter: T, out_backprop: T -> output: T",
    T=_FLOAT_OR_INT32,
    shape=_backprop_shape,
    cost=_backprop_cost,
)
def conv2d_backprop_input(
    input_sizes: list[int],
    filter: Value,
    out_backprop: Value,
    *,
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...] = (),
    data_format: Layout = "NHWC",
    dilations: tuple[int, ...] = (1, 1, 1, 1),
) -> Value:
    """Transposed convolution: the gradient of `conv2d` for an input of shape `input_sizes`."""
    outputs = to_nhwc(widened(out_backprop), data_format)
    shape = _restored_shape(tuple(input_sizes), len(outputs), filter.shape[2], data_format)
    sliding = Sliding(strides, padding, explicit_paddings, data_format, dilations)
    down, across = tracks(sliding, shape[1:3], filter.shape[:2])
    result = convolve_transposed(outputs, widened(filter), down, across, shape[3] or 0)
    return from_nhwc(narrowed(result, filter), data_format)
