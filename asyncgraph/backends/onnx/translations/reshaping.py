"""Passing a tensor on, asking for its shape, and giving it another."""

import numpy as np

from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor, integers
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
