"""The attributes, shape rules and cost rules that convolutions and their gradients share."""

from collections.abc import Callable
from typing import Any

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.registry import Rule
from asyncgraph.graph.signature import FLOAT, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops.nn._windows import ImplicitPadding, Padding, Sliding, check_spatial
from asyncgraph.ops.nn.data_formats import DataFormat, VolumeFormat, in_layout_order
from asyncgraph.shapes import Dim, Dims, Shape, element_count

FLOAT_OR_INT32 = FLOAT | only(dtypes.int32)

_NS_PER_BLAS_MULTIPLY_ADD = 0.03  # in float32
_NS_PER_PLAIN_MULTIPLY_ADD = 0.7
_NS_PER_MOVED_ELEMENT = 1

# From the NHWC shape of the images and the shape of the filter, that of the result in its layout.
Convolved = Callable[[Dims, Dims, Sliding], Dims]


def sliding_2d(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a kernel or rule a convolution's attributes, which it gets as a last `Sliding`."""

    def with_attributes(
        *inputs: Any,
        strides: tuple[int, ...],
        padding: Padding,
        explicit_paddings: tuple[int, ...] = (),
        data_format: DataFormat = "NHWC",
        dilations: tuple[int, ...] = (1, 1, 1, 1),
    ) -> Any:
        sliding = Sliding(strides, padding, explicit_paddings, data_format, dilations)
        return function(*inputs, sliding)

    return _named_after(function, with_attributes)


def sliding_3d(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `sliding_2d`, for the ops on volumes, which have no explicit padding."""

    def with_attributes(
        *inputs: Any,
        strides: tuple[int, ...],
        padding: ImplicitPadding,
        data_format: VolumeFormat = "NDHWC",
        dilations: tuple[int, ...] = (1, 1, 1, 1, 1),
    ) -> Any:
        return function(*inputs, Sliding(strides, padding, (), data_format, dilations))

    return _named_after(function, with_attributes)


def _named_after(function: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """`functools.wraps` would also hide the wrapper's signature, which declares the attributes."""
    for key in ("__module__", "__name__", "__doc__"):
        setattr(wrapper, key, getattr(function, key))
    return wrapper


def rule_2d(rule: Callable[..., Shape], convolved: Convolved) -> Rule:
    """A shape rule that calls `rule` with the inputs, a checked `Sliding`, and `convolved`."""

    def checked(*arguments: Any) -> Shape:
        arguments[-1].check()
        return rule(*arguments, convolved)

    return sliding_2d(checked)


def rule_3d(rule: Callable[..., Shape]) -> Rule:
    """Like `rule_2d`, for the ops on volumes."""

    def checked(*arguments: Any) -> Shape:
        arguments[-1].check_spatial(InvalidArgumentError)
        return rule(*arguments, grouped_shape)

    return sliding_3d(checked)


def grouped_shape(images: Dims, filter: Dims, sliding: Sliding) -> Dims:
    sliding.check_spatial()
    _check_groups(images[-1], *filter[-2:])
    if 0 in filter[:-2]:
        raise InvalidArgumentError("needs a filter with at least one row and column")
    sizes = sliding.output_sizes(images[1:-1], filter[:-2])
    return in_layout_order((images[0], *sizes, filter[-1]), sliding.layout)


def depthwise_shape(images: Dims, filter: Dims, sliding: Sliding) -> Dims:
    # TensorFlow's error for these ops' strides has another class than for Conv2D's.
    check_spatial(sliding.strides, sliding.layout, "strides", InvalidArgumentError)
    sliding.check_spatial()
    height, width, channels, multiplier = filter
    if channels is None:
        channels = images[3]
    elif images[3] not in (None, channels):
        raise InvalidArgumentError(f"has {images[3]} channels but filters for {channels}")
    sizes = sliding.output_sizes(images[1:3], (height, width))
    nhwc = (images[0], *sizes, element_count((channels, multiplier)))
    return in_layout_order(nhwc, sliding.layout)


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


def grouped_cost(images: TensorSpec, filter: TensorSpec, convolved: TensorSpec) -> float:
    assert filter.shape is not None
    filter_out = filter.shape[-1] or 1
    multiply_adds = _elements(convolved) // filter_out * _elements(filter)
    moved = multiply_adds // filter_out + sum(map(_elements, (images, filter, convolved)))
    rate = _NS_PER_PLAIN_MULTIPLY_ADD if filter.dtype is dtypes.int32 else _NS_PER_BLAS_MULTIPLY_ADD
    return rate * multiply_adds + _NS_PER_MOVED_ELEMENT * moved


def depthwise_cost(images: TensorSpec, filter: TensorSpec, convolved: TensorSpec) -> float:
    assert filter.shape is not None
    multiply_adds = (element_count(filter.shape[:2]) or 0) * _elements(convolved)
    moved = _elements(images) + _elements(convolved)
    return _NS_PER_PLAIN_MULTIPLY_ADD * multiply_adds + _NS_PER_MOVED_ELEMENT * moved
