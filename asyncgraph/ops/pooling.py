"""The maximum or the mean of each window of an image. Padding takes no part in either.

Both can be taken one axis at a time, so a window costs its height plus its width, not its area.
"""

from typing import Literal

import numpy as np

from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from asyncgraph.graph.signature import FLOAT, REAL
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._half_precision import narrowed, widened
from asyncgraph.ops._layouts import Layout, from_nhwc, in_layout_order, in_nhwc_order, to_nhwc
from asyncgraph.ops._rules import with_rank
from asyncgraph.ops._windows import Padding, Sliding, Track, check_per_axis, check_spatial, tracks
from asyncgraph.shapes import Dims, Shape, element_count
from asyncgraph.values import Value

__all__ = ["avg_pool", "max_pool"]

_NS_PER_VISIT = 1


def _pool_axis(images: Value, axis: int, track: Track, combine: np.ufunc, initial: Value) -> Value:
    leading = (slice(None),) * axis
    if track.positions == 1:
        cells = images[(*leading, slice(track.taps - track.before))]
        return combine.reduce(cells, axis, images.dtype, keepdims=True, initial=initial)
    shape = (*images.shape[:axis], track.positions, *images.shape[axis + 1 :])
    result = np.full(shape, initial, images.dtype)
    for positions, cells in track.overlaps() if result.size else ():
        part = result[(*leading, positions)]
        combine(part, images[(*leading, cells)], out=part)
    return result


def _pool(images: Value, down: Track, across: Track, combine: np.ufunc, initial: Value) -> Value:
    # Down first: it works on whole rows at once, and leaves fewer of them for the slower pass.
    return _pool_axis(_pool_axis(images, 1, down, combine, initial), 2, across, combine, initial)


def _checked_window(ksize: tuple[int, ...], sliding: Sliding) -> tuple[int, ...]:
    """The size of the window, in NHWC order."""
    check_per_axis(ksize, "ksize")
    sliding.check()
    if ksize[0] != 1 or sliding.strides[0] != 1:
        raise UnimplementedError("cannot pool across the batch")
    return in_nhwc_order(ksize, sliding.layout)


def _pooled_shape(images: Dims, window: tuple[int, ...], sliding: Sliding) -> Dims:
    return (images[0], *sliding.output_sizes(images[1:3], window[1:3]), images[3])


def _pool_cost(
    images: TensorSpec, *, ksize: tuple[int, ...], data_format: Layout, outputs: list[TensorSpec]
) -> float:
    _, height, width, _ = in_nhwc_order(with_rank(images, 4, "input"), data_format)
    _, rows, _, _ = in_nhwc_order(with_rank(outputs[0], 4, "output"), data_format)
    if not (height and width and rows):
        return 0
    _, taps_down, taps_across, _ = in_nhwc_order(ksize, data_format)
    halfway = (element_count(images.shape) or 0) // height * rows
    pooled = element_count(outputs[0].shape) or 0
    return _NS_PER_VISIT * (halfway * min(taps_down, height) + pooled * min(taps_across, width))


def _channels_pooled_shape(images: Dims, window: tuple[int, ...], sliding: Sliding) -> Dims:
    channels, depth = images[3], window[3]
    if window[1:3] != (1, 1):
        raise UnimplementedError("can pool across channels or across pixels, but not both")
    if in_nhwc_order(sliding.strides, sliding.layout)[3] != depth or (channels or 0) % depth:
        raise UnimplementedError("needs windows across channels to cover each exactly once")
    if sliding.padding == "EXPLICIT":
        raise UnimplementedError("cannot use explicit padding when it pools across channels")
    return (*images[:3], None if channels is None else channels // depth)


def _max_pool_shape(
    input: TensorSpec,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...],
    data_format: Layout,
) -> Shape:
    sliding = Sliding(strides, padding, explicit_paddings, data_format)
    window = _checked_window(ksize, sliding)
    images = in_nhwc_order(with_rank(input, 4, "input"), data_format)
    if window[3] > 1:
        return in_layout_order(_channels_pooled_shape(images, window, sliding), data_format)
    if any(max(margins) >= taps for margins, taps in zip(sliding.margins, window, strict=True)):
        raise InvalidArgumentError("needs each padding to be smaller than the window")
    return in_layout_order(_pooled_shape(images, window, sliding), data_format)


def _lowest_finite(dtype: np.dtype[np.generic]) -> Value:
    if dtype.kind in "iu":
        return np.iinfo(dtype.name).min
    return np.nextafter(np.array(-np.inf, dtype), np.array(0, dtype))  # `finfo` lacks bfloat16


@op("MaxPool", "input: T -> output: T", T=REAL, shape=_max_pool_shape, cost=_pool_cost)
def max_pool(
    input: Value,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...] = (),
    data_format: Layout = "NHWC",
) -> Value:
    """The largest value in each window, which spans either pixels or channels."""
    images, window = to_nhwc(input, data_format), in_nhwc_order(ksize, data_format)
    if window[3] > 1:
        runs = images.reshape(*images.shape[:3], images.shape[3] // window[3], window[3])
        return from_nhwc(runs.max(axis=4), data_format)
    sliding = Sliding(strides, padding, explicit_paddings, data_format)
    down, across = tracks(sliding, images.shape[1:3], window[1:3])
    # As in TensorFlow, neither NaN nor -inf ever wins against the lowest finite number.
    result = _pool(images, down, across, np.fmax, _lowest_finite(images.dtype))
    return from_nhwc(result, data_format)


def _avg_pool_shape(
    value: TensorSpec,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: Padding,
    data_format: Layout,
) -> Shape:
    sliding = Sliding(strides, padding, (), data_format)
    window = _checked_window(ksize, sliding)
    check_spatial(ksize, data_format, "ksize")
    images = in_nhwc_order(with_rank(value, 4, "value"), data_format)
    return in_layout_order(_pooled_shape(images, window, sliding), data_format)


def _cells_covered(track: Track) -> Value:
    """At each position, how many of the window's cells are not padding."""
    starts = np.arange(track.positions) * track.stride - track.before
    return np.minimum(starts + track.taps, track.size) - np.maximum(starts, 0)


@op("AvgPool", "value: T -> output: T", T=FLOAT, shape=_avg_pool_shape, cost=_pool_cost)
def avg_pool(
    value: Value,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: Literal["SAME", "VALID"],
    data_format: Layout = "NHWC",
) -> Value:
    """The mean of each window, not counting padding."""
    images, window = to_nhwc(widened(value), data_format), in_nhwc_order(ksize, data_format)
    sliding = Sliding(strides, padding, (), data_format)
    down, across = tracks(sliding, images.shape[1:3], window[1:3])
    result = _pool(images, down, across, np.add, 0)
    if padding == "VALID":
        result /= down.taps * across.taps
    elif result.size:
        counts = np.outer(_cells_covered(down), _cells_covered(across))
        result /= counts.astype(result.dtype)[:, :, None]
    return from_nhwc(narrowed(result, value), data_format)
