"""Making tensors out of a few values: filling, counting, repeating and padding."""

import numpy as np

from asyncgraph import dtypes
from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor, integers
from asyncgraph.backends.onnx.table import INDICES, MOVABLE, UntranslatableError, translates
from asyncgraph.backends.onnx.translations.comparison import select


@translates("Fill", dtypes=MOVABLE)
def _fill(sizes: Operand, value: Operand, *, emit: Emitter, outputs: list[Operand]) -> Tensor:
    return emit("Expand", emit.reshape(value, []), emit.vector(emit.sizes(outputs[0])))


@translates("ZerosLike", dtypes=MOVABLE)
def _zeros_like(x: Operand, *, emit: Emitter) -> Tensor:
    return emit("Expand", x.number(0), emit.vector(emit.sizes(x)))


@translates("OnesLike", dtypes=MOVABLE)
def _ones_like(x: Operand, *, emit: Emitter) -> Tensor:
    return emit("Expand", x.number(1), emit.vector(emit.sizes(x)))


@translates("Range", dtypes=INDICES)
def _range(start: Operand, limit: Operand, delta: Operand, *, emit: Emitter) -> Tensor:
    if start.dtype is dtypes.int64:  # ONNX Runtime counts the steps in float64.
        for end in (start, limit):
            magnitude = emit("Abs", emit.cast(end, dtypes.float64))
            emit.require(emit("Less", magnitude, np.array(2.0**52)))
    return emit("Range", *(emit.reshape(each, []) for each in (start, limit, delta)))


@translates("OneHot", dtypes=MOVABLE)
def _one_hot(
    indices: Operand, depth: Operand, on: Operand, off: Operand, *, emit: Emitter, axis: int
) -> Tensor:
    """ONNX's own counts negative indices from the end."""
    axis %= indices.rank + 1
    classes = emit("Range", integers(0), emit.indices(depth), integers(1))
    spread = emit.reshape(classes, [-1, *[1] * (indices.rank - axis)])
    is_hot = emit("Equal", emit("Unsqueeze", emit.indices(indices), integers([axis])), spread)
    return select(is_hot, on, off, emit=emit)


@translates("Tile", dtypes=MOVABLE)
def _tile(x: Operand, multiples: Operand, *, emit: Emitter) -> Tensor:
    return emit("Tile", x, emit.indices(multiples)) if x.rank else x


@translates("MatrixBandPart", dtypes=MOVABLE)
def _band(x: Operand, lower: Operand, upper: Operand, *, emit: Emitter) -> Tensor:
    height, width = (emit.reshape(emit.vector([size]), []) for size in emit.sizes(x)[-2:])
    rows = emit("Unsqueeze", emit("Range", integers(0), height, integers(1)), integers([1]))
    columns = emit("Range", integers(0), width, integers(1))
    is_inside = []
    for limit, size, pair in ((lower, height, (rows, columns)), (upper, width, (columns, rows))):
        count = emit.indices(limit)
        emit.require(emit("LessOrEqual", count, size))
        reach = emit("Where", emit("Less", count, integers(0)), size, count)
        is_inside.append(emit("LessOrEqual", emit("Sub", *pair), reach))
    return select(emit("And", *is_inside), x, x.number(0), emit=emit)


def pads_of(emit: Emitter, paddings: Operand) -> Tensor:
    """ONNX lists the widths before all axes, and then those after."""
    if paddings.value is not None:
        return integers(paddings.value.T.flat)
    return emit.reshape(emit.transpose(emit.indices(paddings), [1, 0]), [-1])


@translates("Pad", "PadV2", dtypes=MOVABLE)
def _pad(x: Operand, paddings: Operand, *filler: Operand, emit: Emitter) -> Tensor:
    return emit("Pad", x, pads_of(emit, paddings), *filler) if x.rank else x


@translates("MirrorPad", dtypes=MOVABLE)
def _mirror_pad(x: Operand, paddings: Operand, *, emit: Emitter, mode: str) -> Tensor:
    if mode == "REFLECT":
        onnx_mode = "reflect"
    elif np.max(paddings.known("paddings"), initial=0) <= 1:
        onnx_mode = "edge"
    else:
        raise UntranslatableError("mirrors more than the edge itself")
    return emit("Pad", x, pads_of(emit, paddings), mode=onnx_mode) if x.rank else x
