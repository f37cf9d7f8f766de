"""Pooling with channels last, one axis at a time: a window costs the sum of its sides."""

import functools
import math
from collections.abc import Callable

import numpy as np

from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from asyncgraph.graph.registry import Rule
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._numerics import summed
from asyncgraph.ops._rules import host_value, with_shape, with_size
from asyncgraph.ops.nn._windows import (
    Padding,
    Sliding,
    Tracks,
    WindowAxis,
    check_per_axis,
    check_spatial,
    tracks,
)
from asyncgraph.ops.nn.data_formats import in_layout_order, in_nhwc_order
from asyncgraph.shapes import Dims, Shape, element_count
from asyncgraph.values import Value


def pooling_rule(rule: Callable[..., Shape]) -> Rule:
    """Give a shape rule the attributes of pooling, which it gets as a `ksize` and a `Sliding`."""

    def with_attributes(
        *inputs: TensorSpec,
        ksize: tuple[int, ...],
        strides: tuple[int, ...],
        padding: Padding,
        data_format: str,
    ) -> Shape:
        return rule(*inputs, ksize, Sliding(strides, padding, (), data_format))

    return with_attributes


def padded_pooling_rule(rule: Callable[..., Shape]) -> Rule:
    """Like `pooling_rule`, for the ops that have explicit padding."""

    def with_attributes(
        *inputs: TensorSpec,
        ksize: tuple[int, ...],
        strides: tuple[int, ...],
        padding: Padding,
        explicit_paddings: tuple[int, ...],
        data_format: str,
    ) -> Shape:
        return rule(*inputs, ksize, Sliding(strides, padding, explicit_paddings, data_format))

    return with_attributes


def checked_window(ksize: tuple[int, ...], sliding: Sliding) -> tuple[int, ...]:
    """The size of the window, in NHWC order."""
    check_per_axis(ksize, sliding.layout, "ksize")
    sliding.check()
    if ksize[0] != 1 or sliding.strides[0] != 1:
        raise UnimplementedError("cannot pool across the batch")
    return in_nhwc_order(ksize, sliding.layout)


def pooled_shape(input: TensorSpec, ksize: tuple[int, ...], sliding: Sliding) -> Dims:
    """The shape of the result, for a window that may not span channels."""
    window = checked_window(ksize, sliding)
    check_spatial(ksize, sliding.layout, "ksize")
    images = sliding.nhwc_shape(input, "input")
    if any(max(margins) >= taps for margins, taps in zip(sliding.margins, window, strict=True)):
        raise InvalidArgumentError("needs each padding to be smaller than the window")
    sizes = sliding.output_sizes(images[1:-1], window[1:-1])
    return in_layout_order((images[0], *sizes, images[-1]), sliding.layout)


def window_inputs(ksize: TensorSpec, strides: TensorSpec) -> list[tuple[int, ...]] | None:
    """For the ops that take the window and the strides as inputs: both, once they are known."""
    with_shape(ksize, (4,), "ksize")
    with_shape(strides, (4,), "strides")
    values = host_value(ksize), host_value(strides)
    return None if None in values else [tuple(each) for each in values]


def cells_visited(images: TensorSpec, pooled: TensorSpec, ksize: tuple[int, ...]) -> int:
    """About how many nanoseconds pooling takes, too."""
    elements, visits = element_count(images.shape) or 0, 0
    for size, positions, taps in zip(images.shape or (), pooled.shape or (), ksize, strict=True):
        if size and (taps > 1 or positions != size):
            elements = elements // size * (positions or 0)
            visits += elements * min(taps, size)
    return visits or elements


def window_tracks(shape: tuple[int, ...], ksize: tuple[int, ...], sliding: Sliding) -> Tracks:
    """`shape` is in NHWC order, and `ksize` in that of the layout."""
    return tracks(sliding, shape[1:-1], in_nhwc_order(ksize, sliding.layout)[1:-1])


def pool(images: Value, along: Tracks, combine: np.ufunc, initial: Value) -> Value:
    # Outer axes first: they work on whole rows at once, and leave fewer for the slower passes.
    for axis, track in enumerate(along, 1):
        images = _pool_axis(images, axis, track, combine, initial)
    return images


def _pool_axis(
    images: Value, axis: int, track: WindowAxis, combine: np.ufunc, initial: Value
) -> Value:
    leading = (slice(None),) * axis
    if track.positions == 1:
        cells = images[(*leading, slice(track.taps - track.before))]
        if combine is np.add:
            return summed(cells, (axis,), keep_dims=True)
        return combine.reduce(cells, axis, images.dtype, keepdims=True, initial=initial)
    result = np.full(with_size(images.shape, axis, track.positions), initial, images.dtype)
    for positions, cells in track.overlaps() if result.size else ():
        part = result[(*leading, positions)]
        combine(part, images[(*leading, cells)], out=part)
    return result


def spread(pooled: Value, along: Tracks) -> Value:
    """The transpose of a pooled sum: each cell gets the values of the windows that cover it."""
    for axis, track in enumerate(along, 1):
        leading = (slice(None),) * axis
        result = np.zeros(with_size(pooled.shape, axis, track.size), pooled.dtype)
        for positions, cells in track.overlaps() if pooled.size else ():
            result[(*leading, cells)] += pooled[(*leading, positions)]
        pooled = result
    return pooled


def places_of_maxima(images: Value, along: Tracks) -> Value:
    """For each window, the index into `images.ravel()` of its first largest cell.

    NaN neither wins nor loses a comparison, so it is chosen only as a window's first cell.
    """
    shape = (len(images), *(track.positions for track in along), images.shape[-1])
    if not (images.size and all(shape)):
        if all(shape):
            raise InvalidArgumentError("cannot find a maximum in nothing but padding")
        return np.zeros(shape, np.int64)
    values, places = images, np.arange(images.size).reshape(images.shape)
    if images.dtype.kind not in "iu" and (is_nan := np.isnan(images)).any():
        corners = places_of_maxima(np.zeros(images.shape, np.int8), along)
        others = places_of_maxima(np.fmax(images, images.dtype.type(-np.inf)), along)
        return np.where(is_nan.take(corners), corners, others)
    # Inner axes first, so that of equal cells the one in the earliest row wins.
    for axis, track in reversed(list(enumerate(along, 1))):
        leading = (slice(None),) * axis
        firsts = _starts(track).clip(0)
        best, best_places = values.take(firsts, axis), places.take(firsts, axis)
        for positions, cells in track.overlaps():
            to, source = (*leading, positions), (*leading, cells)
            wins = values[source] > best[to]
            np.copyto(best[to], values[source], where=wins)
            np.copyto(best_places[to], places[source], where=wins)
        values, places = best, best_places
    return places


def cells_covered(along: Tracks, dtype: np.dtype[np.generic]) -> Value:
    """How many cells of each window are not padding, to divide pooled images by."""
    if not any(track.before or track.after for track in along):
        return float(math.prod(track.taps for track in along))
    starts = zip(along, map(_starts, along), strict=True)
    sides = [np.minimum(at + track.taps, track.size) - np.maximum(at, 0) for track, at in starts]
    return functools.reduce(np.multiply.outer, sides).astype(dtype)[..., None]


def _starts(track: WindowAxis) -> Value:
    return np.arange(track.positions) * track.stride - track.before
