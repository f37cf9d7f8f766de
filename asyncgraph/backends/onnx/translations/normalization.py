"""Batch normalisation, and local response normalisation."""

from asyncgraph import dtypes
from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor, integers
from asyncgraph.backends.onnx.table import FLOAT32, translates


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
        # The mean may dwarf the deviation, so it goes before anything is scaled.
        per_channel = integers(range(1, x.rank - 1))
        planes = emit("Sub", planes, emit("Unsqueeze", used[0], per_channel))
    shift = emit("Sub", used[0], used[0]) if is_training else mean
    y = emit("BatchNormalization", planes, scale, offset, shift, used[1], epsilon=float(epsilon))
    return [emit.in_layout(y, layout), *running, *used, x.number(0)][: len(outputs)]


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
