"""Batch normalisation and its gradient.

After the `y` of a fused op come the running mean and variance, then the mean and variance that `y`
was normalised with. TensorFlow reserves those two for the gradient, and sets them only in training.
"""

import functools
from typing import Literal

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import UNKNOWN_FACT, BatchFact, UnprovedError, require_shared
from asyncgraph.graph.signature import FLOAT, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, follow, in_place, over_last_axes, rank_of
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import with_rank, with_shape
from asyncgraph.ops.nn.data_formats import DataFormat, channel_axis
from asyncgraph.shapes import Dim, Shape, merge_shapes
from asyncgraph.values import Value

_V2 = (
    "x: T, scale: U, offset: U, mean: U, variance: U"
    " -> y: T, batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U"
)
_FLOAT32 = only(dtypes.float32)
_UP_TO_FLOAT32 = only(dtypes.float16, dtypes.bfloat16, dtypes.float32)


def _channels_of(x: Shape, data_format: str) -> Dim:
    # The rank need not be the one that `data_format` spells: it only places the channels.
    if x is not None and len(x) not in (4, 5):
        raise InvalidArgumentError(f"needs 'x' of rank 4 or 5, not {len(x)}")
    return None if x is None else x[channel_axis(data_format, len(x))]


def _shapes(
    x: TensorSpec,
    scale: TensorSpec,
    offset: TensorSpec,
    mean: TensorSpec,
    variance: TensorSpec,
    *,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
) -> list[Shape]:
    channels = _channels_of(x.shape, data_format)
    reads_running = not is_training or exponential_avg_factor != 1
    for name, vector, is_read in (
        ("scale", scale, True),
        ("offset", offset, True),
        ("mean", mean, reads_running),
        ("variance", variance, reads_running),
    ):
        (length,) = with_rank(vector, 1, name)
        if is_read and length is not None:
            if channels not in (None, length):
                raise InvalidArgumentError(f"has {channels} channels but {length} in {name!r}")
            channels = length
    return [x.shape, *[(channels,)] * 4]


def _v3_shapes(
    *inputs: TensorSpec, exponential_avg_factor: float, data_format: str, is_training: bool
) -> list[Shape]:
    shapes = _shapes(
        *inputs,
        exponential_avg_factor=exponential_avg_factor,
        data_format=data_format,
        is_training=is_training,
    )
    return [*shapes, ()]


def _channel_means(x: Value) -> Value:
    # NumPy sums along outer axes one element after another, which float32 is too coarse for.
    return x.mean(tuple(range(x.ndim - 1)), np.float64).astype(np.float32)


def _moved_towards(running: Value, latest: Value, factor: float) -> Value:
    return latest if factor == 1 else (1 - factor) * running + factor * latest


def _batch_norm(
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    data_format: DataFormat = "NHWC",
    is_training: bool = True,
) -> list[Value]:
    if not x.size:
        return [x, *(np.full_like(scale, np.nan) for _ in range(4))]
    axis = channel_axis(data_format, x.ndim)
    channels_last = widened(x).swapaxes(axis, -1)
    used_mean = _channel_means(channels_last) if is_training else mean
    y = channels_last - used_mean
    used_variance = _channel_means(y * y) if is_training else variance
    y *= scale / np.sqrt(used_variance + epsilon)
    y += offset
    if is_training:
        samples = x.size // len(scale)
        unbiased = used_variance * (samples / max(samples - 1, 1))
        mean = _moved_towards(mean, used_mean, exponential_avg_factor)
        variance = _moved_towards(variance, unbiased, exponential_avg_factor)
    return [narrowed(y, x).swapaxes(axis, -1), mean, variance, used_mean, used_variance]


def _batch_norm_batch(
    x: BatchFact, *parameters: BatchFact, is_training: bool, outputs: Outputs
) -> list[BatchFact]:
    if is_training:
        raise UnprovedError("normalises by the statistics of the batch")
    require_shared(*parameters)
    y = follow(outputs[0].shape, in_place(x), mixed=range(1, rank_of(x)))
    return [y] + [UNKNOWN_FACT] * (len(outputs) - 1)


op("FusedBatchNorm", _V2.replace(": U", ": T"), T=_FLOAT32, shape=_shapes, batch=_batch_norm_batch)(
    _batch_norm
)
op("FusedBatchNormV2", _V2, T=_UP_TO_FLOAT32, U=_FLOAT32, shape=_shapes, batch=_batch_norm_batch)(
    _batch_norm
)


@op(
    "FusedBatchNormV3",
    f"{_V2}, reserve_space_3: U",
    T=_UP_TO_FLOAT32,
    U=_FLOAT32,
    shape=_v3_shapes,
    batch=_batch_norm_batch,
)
def fused_batch_norm(
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    data_format: Literal["NHWC", "NCHW", "NDHWC", "NCDHW"] = "NHWC",
    is_training: bool = True,
) -> list[Value]:
    """Normalise each channel, by `mean` and `variance` or, in training, by the batch's own."""
    outputs = _batch_norm(
        x,
        scale,
        offset,
        mean,
        variance,
        epsilon=epsilon,
        exponential_avg_factor=exponential_avg_factor,
        data_format="NCHW" if data_format.startswith("NC") else "NHWC",
        is_training=is_training,
    )
    return [*outputs, np.float32(0)]  # cuDNN's workspace, which has no use on a CPU


def _gradient_shapes(*inputs: TensorSpec, data_format: str) -> list[Shape]:
    shape = merge_shapes(inputs[0].shape, inputs[1].shape)
    vector: tuple[Dim, ...] = (_channels_of(shape, data_format),)
    names = ("scale", "reserve_space_1", "reserve_space_2")
    for name, each in zip(names, inputs[2:5], strict=True):
        vector = with_shape(each, vector, name)
    return [shape, vector, vector, (0,), (0,)]


def _batch_norm_gradient(
    y_backprop: Value,
    x: Value,
    scale: Value,
    reserve_space_1: Value,
    reserve_space_2: Value,
    *,
    epsilon: float = 1e-4,
    data_format: DataFormat = "NHWC",
    is_training: bool = True,
) -> list[Value]:
    unused = [np.zeros(0, np.float32), np.zeros(0, np.float32)]
    if not x.size:
        return [x, np.zeros_like(scale), np.zeros_like(scale), *unused]
    axis = channel_axis(data_format, x.ndim)
    gradient = widened(y_backprop).swapaxes(axis, -1)
    inverse_deviation = 1 / np.sqrt(reserve_space_2 + epsilon)
    normalised = (widened(x).swapaxes(axis, -1) - reserve_space_1) * inverse_deviation
    for_scale, for_offset = _channel_means(gradient * normalised), _channel_means(gradient)
    if is_training:  # The mean and the variance then depend on `x` too.
        gradient = gradient - for_offset - normalised * for_scale
    for_x = narrowed(gradient * (scale * inverse_deviation), x).swapaxes(axis, -1)
    samples = x.size // len(scale)
    return [for_x, for_scale * samples, for_offset * samples, *unused]


_GRADIENT_V2 = (
    "y_backprop: T, x: T, scale: float32, reserve_space_1: U, reserve_space_2: U -> x_backprop: T,"
    " scale_backprop: U, offset_backprop: U, reserve_space_3: U, reserve_space_4: U"
)
_GRADIENT_V1 = _GRADIENT_V2.replace(": U", ": T").replace("float32", "T")

_gradient_op = functools.partial(op, shape=_gradient_shapes, cost=3)

_gradient_op("FusedBatchNormGrad", _GRADIENT_V1, T=_FLOAT32)(_batch_norm_gradient)
_gradient_op("FusedBatchNormGradV2", _GRADIENT_V2, T=_UP_TO_FLOAT32, U=_FLOAT32)(
    _batch_norm_gradient
)


@_gradient_op(
    "FusedBatchNormGradV3",
    "y_backprop: T, x: T, scale: float32, reserve_space_1: U, reserve_space_2: U,"
    " reserve_space_3: U -> x_backprop: T, scale_backprop: U, offset_backprop: U,"
    " reserve_space_4: U, reserve_space_5: U",
    T=_UP_TO_FLOAT32,
    U=_FLOAT32,
)
def _fused_batch_norm_grad(
    y_backprop: Value,
    x: Value,
    scale: Value,
    reserve_space_1: Value,
    reserve_space_2: Value,
    reserve_space_3: Value,
    *,
    epsilon: float = 1e-4,
    data_format: Literal["NHWC", "NCHW", "NDHWC", "NCDHW"] = "NHWC",
    is_training: bool = True,
) -> list[Value]:
    """The gradients of `fused_batch_norm` for `x`, `scale` and `offset`, and two empty outputs."""
    return _batch_norm_gradient(
        y_backprop,
        x,
        scale,
        reserve_space_1,
        reserve_space_2,
        epsilon=epsilon,
        data_format="NCHW" if data_format.startswith("NC") else "NHWC",
        is_training=is_training,
    )


def _global_shape(t: TensorSpec, *vectors: TensorSpec) -> Shape:
    shape = with_rank(t, 4, "t")
    channels = shape[3:]
    for name, vector in zip(("m", "v", "beta", "gamma"), vectors, strict=True):
        channels = with_shape(vector, channels, name)
    return shape[:3] + channels


@op(
    "BatchNormWithGlobalNormalization",
    "t: T, m: T, v: T, beta: T, gamma: T -> result: T",
    T=FLOAT,
    shape=_global_shape,
    batch=over_last_axes(1, keeps_shape=True),
)
def _batch_norm_with_global_normalization(
    t: Value,
    m: Value,
    v: Value,
    beta: Value,
    gamma: Value,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Value:
    """Normalise the channels by the means `m` and variances `v`, as the oldest graphs do."""
    factor = 1 / np.sqrt(widened(v) + variance_epsilon)
    if scale_after_normalization:
        factor *= widened(gamma)
    return narrowed((widened(t) - widened(m)) * factor + widened(beta), t)
