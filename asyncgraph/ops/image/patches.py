"""Other uses of a sliding window: copying out what it covers, and morphological dilation."""

import functools
import itertools

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import BOOL, NUMBER, REAL
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import along_first_axis
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import lowest_finite
from asyncgraph.ops._rules import with_rank, with_shape
from asyncgraph.ops.nn._im2col import flat_patches
from asyncgraph.ops.nn._pooling import window_tracks
from asyncgraph.ops.nn._windows import (
    ImplicitPadding,
    Sliding,
    check_per_axis,
    check_spatial,
    tracks,
)
from asyncgraph.shapes import Shape, element_count
from asyncgraph.values import Value


def _patches_shape(images: TensorSpec, ksizes: tuple[int, ...], sliding: Sliding) -> Shape:
    sliding.check_spatial()
    check_per_axis(ksizes, sliding.layout, "ksizes")
    check_spatial(ksizes, sliding.layout, "ksizes")
    shape = sliding.nhwc_shape(images, "images")
    sizes = sliding.output_sizes(shape[1:-1], ksizes[1:-1])
    return (shape[0], *sizes, element_count((*ksizes, shape[-1])))


def _image_patches_shape(
    images: TensorSpec,
    *,
    ksizes: tuple[int, ...],
    strides: tuple[int, ...],
    rates: tuple[int, ...],
    padding: ImplicitPadding,
) -> Shape:
    return _patches_shape(images, ksizes, Sliding(strides, padding, (), "NHWC", rates))


_patches_op = functools.partial(op, T=REAL, batch=along_first_axis())


@_patches_op(
    "ExtractImagePatches", "images: T -> patches: T", T=NUMBER | BOOL, shape=_image_patches_shape
)
def extract_image_patches(
    images: Value,
    *,
    ksizes: tuple[int, ...],
    strides: tuple[int, ...],
    rates: tuple[int, ...],
    padding: ImplicitPadding,
) -> Value:
    """At each position of a window, all that it covers, by row, then column, then channel."""
    sliding = Sliding(strides, padding, (), "NHWC", rates)
    return flat_patches(images, window_tracks(images.shape, ksizes, sliding))


def _volume_patches_shape(
    input: TensorSpec,
    *,
    ksizes: tuple[int, ...],
    strides: tuple[int, ...],
    padding: ImplicitPadding,
) -> Shape:
    return _patches_shape(input, ksizes, Sliding(strides, padding, (), "NDHWC"))


@_patches_op("ExtractVolumePatches", "input: T -> patches: T", shape=_volume_patches_shape)
def extract_volume_patches(
    input: Value, *, ksizes: tuple[int, ...], strides: tuple[int, ...], padding: ImplicitPadding
) -> Value:
    """At each position of a window in a volume, all that it covers."""
    sliding = Sliding(strides, padding, (), "NDHWC")
    return flat_patches(input, window_tracks(input.shape, ksizes, sliding))


def _dilation_shape(
    input: TensorSpec,
    filter: TensorSpec,
    *,
    strides: tuple[int, ...],
    rates: tuple[int, ...],
    padding: ImplicitPadding,
) -> Shape:
    sliding = Sliding(strides, padding, (), "NHWC", rates)
    sliding.check_spatial()
    images = with_rank(input, 4, "input")
    window = with_shape(filter, (None, None, images[3]), "filter")
    if 0 in window[:2]:
        raise InvalidArgumentError("needs a filter with at least one row and column")
    return (images[0], *sliding.output_sizes(images[1:3], window[:2]), window[2])


def _dilation_cost(input: TensorSpec, filter: TensorSpec, *, outputs: list[TensorSpec]) -> float:
    taps = element_count(with_rank(filter, 3, "filter")[:2]) or 0
    return taps * (2000 + 2 * (element_count(outputs[0].shape) or 0))


@_patches_op(
    "Dilation2D", "input: T, filter: T -> output: T", shape=_dilation_shape, cost=_dilation_cost
)
def dilation2d(
    input: Value,
    filter: Value,
    *,
    strides: tuple[int, ...],
    rates: tuple[int, ...],
    padding: ImplicitPadding,
) -> Value:
    """Greyscale dilation: for each window and channel, the largest sum of a cell and its tap."""
    sliding = Sliding(strides, padding, (), "NHWC", rates)
    down, across = tracks(sliding, input.shape[1:3], filter.shape[:2])
    shape = (len(input), down.positions, across.positions, input.shape[3])
    result = np.full(shape, lowest_finite(input.dtype), input.dtype)
    if not result.size:
        return result
    for (ys, rows), (xs, columns) in itertools.product(down.overlaps(), across.overlaps()):
        tap = filter[down.tap_at(ys.start, rows.start), across.tap_at(xs.start, columns.start)]
        part = result[:, ys, xs]
        np.fmax(part, input[:, rows, columns] + tap, out=part)
    return result
