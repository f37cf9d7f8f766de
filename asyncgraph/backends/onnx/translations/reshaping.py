"""Passing a tensor on, asking for its shape, reshaping, joining and splitting it."""

import numpy as np

from asyncgraph.backends.onnx.emitter import Emitter, Operand, Size, Tensor, integers
from asyncgraph.backends.onnx.table import MOVABLE, translates
from asyncgraph.dtypes import DType


@translates("Identity", "StopGradient", "EnsureShape", dtypes=MOVABLE)
def _pass_on(x: Operand) -> Tensor:
    return x


@translates("IdentityN", dtypes=MOVABLE)
def _pass_all_on(inputs: list[Tensor]) -> list[Tensor]:
    return inputs


@translates("NoOp", dtypes=MOVABLE)
def _nothing() -> list[Tensor]:
    return []


@translates("Shape", dtypes=MOVABLE)
def _shape(x: Operand, *, emit: Emitter, out_type: DType) -> Tensor:
    return emit.cast(emit.vector(emit.sizes(x)), out_type)


@translates("ShapeN", dtypes=MOVABLE)
def _shapes(inputs: list[Operand], *, emit: Emitter, out_type: DType) -> list[Tensor]:
    return [_shape(x, emit=emit, out_type=out_type) for x in inputs]


@translates("Size", dtypes=MOVABLE)
def _size(x: Operand, *, emit: Emitter, out_type: DType) -> Tensor:
    return emit.cast(emit("Size", x), out_type)


@translates("Rank", dtypes=MOVABLE)
def _rank(x: Operand) -> Tensor:
    return np.array(x.rank, np.int32)


@translates("Reshape", dtypes=MOVABLE)
def _reshape(x: Operand, shape: Operand, *, emit: Emitter, outputs: list[Operand]) -> Tensor:
    return emit.reshape(x, emit.sizes(outputs[0]))


@translates("ExpandDims", dtypes=MOVABLE)
def _expand_dims(x: Operand, axis: Operand, *, emit: Emitter) -> Tensor:
    return emit("Unsqueeze", x, np.ravel(axis.known("axes")).astype(np.int64) % (x.rank + 1))


@translates("Squeeze", dtypes=MOVABLE)
def _squeeze(x: Operand, *, emit: Emitter, squeeze_dims: tuple[int, ...]) -> Tensor:
    named = {axis % x.rank for axis in squeeze_dims}
    axes = sorted(named) or [axis for axis, size in enumerate(x.shape) if size == 1]
    return emit("Squeeze", x, integers(axes)) if axes else x


@translates("Transpose", "ConjugateTranspose", dtypes=MOVABLE)
def _transpose(x: Operand, order: Operand, *, emit: Emitter) -> Tensor:
    return emit.transpose(x, [axis % x.rank for axis in order.known("axes")])


@translates("BroadcastTo", dtypes=MOVABLE)
def _broadcast_to(x: Operand, shape: Operand, *, emit: Emitter, outputs: list[Operand]) -> Tensor:
    return emit("Expand", x, emit.vector(emit.sizes(outputs[0])))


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
