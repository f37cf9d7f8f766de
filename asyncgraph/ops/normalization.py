"""Batch normalisation.

After `y` come the running mean and variance, then the mean and variance that `y` was normalised
with. TensorFlow reserves those last two for its gradient op, and sets them only in training.
"""

from typing import Literal

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._half_precision import narrowed, widened
from asyncgraph.ops._layouts import Layout, channel_axis
from asyncgraph.ops._rules import with_rank
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

__all__ = ["fused_batch_norm"]

_V2 = (
    "x: T, scale: U, offset: U, mean: U, variance: U"
    " -> y: T, batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U"
)
_FLOAT32 = only(dtypes.float32)
_UP_TO_FLOAT32 = only(dtypes.float16, dtypes.bfloat16, dtypes.float32)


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
    # The rank need not be the one that `data_format` spells: it only places the channels.
    if x.shape is not None and len(x.shape) not in (4, 5):
        raise InvalidArgumentError(f"needs 'x' of rank 4 or 5, not {len(x.shape)}")
    channels = None if x.shape is None else x.shape[channel_axis(data_format, len(x.shape))]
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
    data_format: Layout = "NHWC",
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


op("FusedBatchNorm", _V2.replace(": U", ": T"), T=_FLOAT32, shape=_shapes)(_batch_norm)
op("FusedBatchNormV2", _V2, T=_UP_TO_FLOAT32, U=_FLOAT32, shape=_shapes)(_batch_norm)


@op(
    "FusedBatchNormV3", f"{_V2}, reserve_space_3: U", T=_UP_TO_FLOAT32, U=_FLOAT32, shape=_v3_shapes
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
