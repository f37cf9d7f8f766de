"""The maximum or the mean of each window of an image. Padding takes no part in either."""

import functools
import math

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import UnimplementedError
from asyncgraph.graph.registry import Memory
from asyncgraph.graph.signature import FLOAT, INDEX64, REAL
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import along_first_axis
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import lowest_finite, narrowed, widened
from asyncgraph.ops._rules import host_value, with_rank
from asyncgraph.ops.nn._pooling import (
    cells_covered,
    cells_visited,
    checked_window,
    padded_pooling_rule,
    places_of_maxima,
    pool,
    pooled_shape,
    pooling_rule,
    window_inputs,
    window_tracks,
)
from asyncgraph.ops.nn._windows import ImplicitPadding, Padding, Sliding, WindowAxis
from asyncgraph.ops.nn.data_formats import (
    DataFormat,
    VolumeFormat,
    from_nhwc,
    in_layout_order,
    in_nhwc_order,
    to_nhwc,
)
from asyncgraph.shapes import Dims, Shape
from asyncgraph.values import Value

_POOL = "input: T -> output: T"


def _cost(images: TensorSpec, *, ksize: tuple[int, ...], outputs: list[TensorSpec]) -> float:
    return cells_visited(images, outputs[0], ksize)


def _channels_pooled_shape(images: Dims, window: tuple[int, ...], sliding: Sliding) -> Dims:
    channels, depth = images[3], window[3]
    if window[1:3] != (1, 1):
        raise UnimplementedError("can pool across channels or across pixels, but not both")
    if in_nhwc_order(sliding.strides, sliding.layout)[3] != depth or (channels or 0) % depth:
        raise UnimplementedError("needs windows across channels to cover each exactly once")
    if sliding.padding == "EXPLICIT":
        raise UnimplementedError("cannot use explicit padding when it pools across channels")
    return (*images[:3], None if channels is None else channels // depth)


def _max_pooled_shape(input: TensorSpec, ksize: tuple[int, ...], sliding: Sliding) -> Shape:
    window = checked_window(ksize, sliding)
    if window[3] == 1:
        return pooled_shape(input, ksize, sliding)
    images = sliding.nhwc_shape(input, "input")
    return in_layout_order(_channels_pooled_shape(images, window, sliding), sliding.layout)


def _maxima(input: Value, ksize: tuple[int, ...], sliding: Sliding) -> Value:
    images, depth = to_nhwc(input, sliding.layout), in_nhwc_order(ksize, sliding.layout)[-1]
    if depth > 1:
        runs = images.reshape(*images.shape[:-1], images.shape[-1] // depth, depth)
        return from_nhwc(runs.max(axis=-1), sliding.layout)
    along = window_tracks(images.shape, ksize, sliding)
    # As in TensorFlow, NaN never wins, and in 2-D -inf loses to the lowest finite number.
    start = lowest_finite(images.dtype) if images.ndim == 4 else -np.inf
    return from_nhwc(pool(images, along, np.fmax, start), sliding.layout)


_pooling_op = functools.partial(op, cost=_cost, batch=along_first_axis(), temporaries=1)


@_pooling_op(
    "MaxPool", _POOL, T=REAL, shape=padded_pooling_rule(_max_pooled_shape), memory=Memory.NEW
)
def max_pool(
    input: Value,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...] = (),
    data_format: DataFormat = "NHWC",
) -> Value:
    """The largest value in each window, which spans either pixels or channels."""
    return _maxima(input, ksize, Sliding(strides, padding, explicit_paddings, data_format))


def _v2_shape(
    input: TensorSpec,
    ksize: TensorSpec,
    strides: TensorSpec,
    *,
    padding: Padding,
    data_format: DataFormat,
) -> Shape:
    known = window_inputs(ksize, strides)
    if known is None:
        return (with_rank(input, 4, "input")[0], None, None, None)
    return _max_pooled_shape(input, known[0], Sliding(known[1], padding, (), data_format))


def _v2_cost(
    input: TensorSpec, ksize: TensorSpec, strides: TensorSpec, *, outputs: list[TensorSpec]
) -> float:
    return cells_visited(input, outputs[0], host_value(ksize))


@_pooling_op(
    "MaxPoolV2",
    "input: T, host ksize: int32, host strides: int32 -> output: T",
    T=REAL,
    shape=_v2_shape,
    cost=_v2_cost,
)
def _max_pool_v2(
    input: Value,
    ksize: list[int],
    strides: list[int],
    *,
    padding: ImplicitPadding,
    data_format: DataFormat = "NHWC",
) -> Value:
    """`max_pool` with a window and strides that the graph computes."""
    return _maxima(input, tuple(ksize), Sliding(tuple(strides), padding, (), data_format))


@_pooling_op("MaxPool3D", _POOL, T=FLOAT, shape=pooling_rule(pooled_shape))
def max_pool3d(
    input: Value,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: ImplicitPadding,
    data_format: VolumeFormat = "NDHWC",
) -> Value:
    """The largest value in each window of a volume."""
    return _maxima(input, ksize, Sliding(strides, padding, (), data_format))


def _argmax_shape(
    input: TensorSpec, *, ksize: tuple[int, ...], strides: tuple[int, ...], padding: Padding
) -> Shape:
    return _max_pooled_shape(input, ksize, Sliding(strides, padding, (), "NHWC"))


def _argmax_cost(input: TensorSpec, *, ksize: tuple[int, ...], outputs: list[TensorSpec]) -> float:
    return 10 * cells_visited(input, outputs[0], ksize)


@op(
    "MaxPoolWithArgmax",
    "input: T -> output: T, argmax: Targmax",
    T=REAL,
    Targmax=INDEX64,
    shape=_argmax_shape,
    cost=_argmax_cost,
)
def max_pool_with_argmax(
    input: Value,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: ImplicitPadding,
    Targmax: DType = dtypes.int64,
    include_batch_in_index: bool = False,
) -> tuple[Value, Value]:
    """The largest value in each window, and its index in the flattened image or batch."""
    if (depth := ksize[3]) == 1:
        along = window_tracks(input.shape, ksize, Sliding(strides, padding, (), "NHWC"))
        places = places_of_maxima(input, along)
    else:  # Each run of channels is an image of one axis, and its own window.
        run = WindowAxis(size=depth, taps=depth, stride=depth, dilation=1, before=0, positions=1)
        places = places_of_maxima(input.reshape(-1, depth, 1), (run,))
        places = places.reshape(*input.shape[:3], input.shape[3] // depth)
    maxima = input.take(places)
    if not include_batch_in_index:
        places %= math.prod(input.shape[1:])
    return maxima, places.astype(Targmax.dtype, copy=False)


def _means(input: Value, ksize: tuple[int, ...], sliding: Sliding) -> Value:
    images = to_nhwc(widened(input), sliding.layout)
    along = window_tracks(images.shape, ksize, sliding)
    result = pool(images, along, np.add, 0)
    if result.size:
        result /= cells_covered(along, result.dtype)
    return from_nhwc(narrowed(result, input), sliding.layout)


@_pooling_op(
    "AvgPool", "value: T -> output: T", T=FLOAT, shape=pooling_rule(pooled_shape), memory=Memory.NEW
)
def avg_pool(
    value: Value,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: ImplicitPadding,
    data_format: DataFormat = "NHWC",
) -> Value:
    """The mean of each window, not counting padding."""
    return _means(value, ksize, Sliding(strides, padding, (), data_format))


@_pooling_op("AvgPool3D", _POOL, T=FLOAT, shape=pooling_rule(pooled_shape))
def avg_pool3d(
    input: Value,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: ImplicitPadding,
    data_format: VolumeFormat = "NDHWC",
) -> Value:
    """The mean of each window of a volume, not counting padding."""
    return _means(input, ksize, Sliding(strides, padding, (), data_format))
