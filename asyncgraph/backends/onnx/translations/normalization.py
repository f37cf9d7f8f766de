"""Batch normalisation, and local response normalisation."""

import numpy as np

from asyncgraph import dtypes
from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor, integers
from asyncgraph.backends.onnx.table import FLOAT32, translates

_MAX_DEVIATIONS = 64  # A mean that is so many of them from 0 costs a result 6 of its 24 bits.


@translates("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", dtypes=FLOAT32)
def _batch_norm(
    x: Operand,
    scale: Operand,
    offset: Operand,
    mean: Operand,
    variance: Operand,
    *,
    emit: Emitter,
    outputs: list[Operand],
    epsilon: float,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
) -> list[Tensor]:
    axes = "DHW"[5 - x.rank :]  # The rank need not be the one that `data_format` spells.
    layout = f"N{axes}C" if data_format[-1] == "C" else f"NC{axes}"
    planes = emit.channels_first(x, layout)
    running: list[Tensor] = [mean, variance]
    used = running
    if is_training:
        others = [axis for axis, letter in enumerate(layout) if letter != "C"]
        samples = emit.cast(emit.vector([emit.product(emit.size(x, a) for a in others)]), x.dtype)
        used = _moments(emit, planes, x.rank)
        one = x.number(1)
        correction = emit("Div", samples, emit("Max", emit("Sub", samples, one), one))
        latest = [used[0], emit("Mul", used[1], correction)]
        share, rest = x.number(exponential_avg_factor), x.number(1 - exponential_avg_factor)
        running = [
            new if share == 1 else emit("Add", emit("Mul", old, rest), emit("Mul", new, share))
            for old, new in zip(running, latest, strict=True)
        ]
    shift = used[0]
    if is_training or _may_dwarf(mean, variance, epsilon):  # The kernel scales before it subtracts.
        planes = emit("Sub", planes, emit("Unsqueeze", shift, integers(range(1, x.rank - 1))))
        shift = emit("Expand", x.number(0), emit.vector(emit.sizes(scale)))
    y = emit("BatchNormalization", planes, scale, offset, shift, used[1], epsilon=float(epsilon))
    return [emit.in_layout(y, layout), *running, *used, x.number(0)][: len(outputs)]


def _may_dwarf(mean: Operand, variance: Operand, epsilon: float) -> bool:
    if mean.value is None or variance.value is None:
        return True
    squares = np.square(mean.value, dtype=float)
    return bool(np.any(squares > _MAX_DEVIATIONS**2 * (variance.value.astype(float) + epsilon)))


def _moments(emit: Emitter, planes: Tensor, rank: int) -> list[Tensor]:
    """In float64, as float32 is too coarse for sums over a whole batch."""
    axes, wide = integers([0, *range(2, rank)]), emit.cast(planes, dtypes.float64)
    mean = emit("ReduceMean", wide, axes)
    centred = emit("Sub", wide, mean)
    variance = emit("ReduceMean", emit("Mul", centred, centred), axes)
    return [emit.cast(emit.reshape(each, [-1]), dtypes.float32) for each in (mean, variance)]


@translates("LRN", dtypes=FLOAT32)
def _lrn(
    x: Operand, *, emit: Emitter, depth_radius: int, bias: float, alpha: float, beta: float
) -> Tensor:
    """ONNX Runtime's own keeps a running sum, which one large channel spoils for all later ones."""
    taps = 2 * depth_radius + 1
    squares = emit("Mul", x, x)
    window = {"kernel_shape": [1, taps], "pads": [0, depth_radius] * 2}
    means = emit("AveragePool", squares, count_include_pad=1, **window)
    base = emit("Add", emit("Mul", means, x.number(alpha * taps)), x.number(bias))
    return emit("Mul", x, emit("Pow", base, x.number(-beta)))
