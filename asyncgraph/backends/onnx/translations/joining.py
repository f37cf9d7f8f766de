"""Joining tensors along an axis, and cutting one into several."""

import numpy as np

from asyncgraph.backends.onnx.emitter import Emitter, Operand, Size, Tensor, integers
from asyncgraph.backends.onnx.table import MOVABLE, translates

CONCATS = ("ConcatV2", "Concat")  # They take empty constants too, which are common among sizes.


def _axis(axis: Operand, x: Operand) -> int:
    return int(np.ravel(axis.known("axes"))[0]) % x.rank


@translates("ConcatV2", dtypes=MOVABLE)
def _concat(values: list[Operand], axis: Operand, *, emit: Emitter) -> Tensor:
    parts = [x for x in values if 0 not in x.shape]
    return emit("Concat", *parts, axis=_axis(axis, values[0]))


@translates("Concat", dtypes=MOVABLE)
def _concat_axis_first(axis: Operand, values: list[Operand], *, emit: Emitter) -> Tensor:
    return _concat(values, axis, emit=emit)


@translates("Pack", dtypes=MOVABLE)
def _pack(values: list[Operand], *, emit: Emitter, axis: int) -> Tensor:
    axis %= values[0].rank + 1
    return emit("Concat", *(emit("Unsqueeze", x, integers([axis])) for x in values), axis=axis)


@translates("Unpack", dtypes=MOVABLE)
def _unpack(x: Operand, *, emit: Emitter, num: int, axis: int) -> list[Tensor]:
    axis %= x.rank
    parts = emit.several(num, "Split", x, integers([1] * num), axis=axis)
    return [emit("Squeeze", part, integers([axis])) for part in parts]


@translates("Split", dtypes=MOVABLE)
def _split(axis: Operand, x: Operand, *, emit: Emitter, num_split: int) -> list[str]:
    return emit.several(num_split, "Split", x, axis=_axis(axis, x), num_outputs=num_split)


@translates("SplitV", dtypes=MOVABLE)
def _split_v(
    x: Operand, sizes: Operand, axis: Operand, *, emit: Emitter, num_split: int
) -> list[str]:
    along, given = _axis(axis, x), sizes.known("sizes")
    total = emit.vector([emit.size(x, along)])
    rest = emit("Sub", total, integers(sum(size for size in given if size > 0)))
    parts: list[Size] = [rest if size == -1 else size for size in given]
    return emit.several(num_split, "Split", x, emit.vector(parts), axis=along)
