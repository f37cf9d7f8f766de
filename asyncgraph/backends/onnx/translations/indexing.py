"""Ops whose positions come from a tensor's values: XLA's slices, `GatherNd` and `TopKV2`."""

import math

import numpy as np

from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor, integers
from asyncgraph.backends.onnx.table import FLOATS, INDICES, MOVABLE, UntranslatableError, translates
from asyncgraph.backends.onnx.translations.reductions import require_no_nan
from asyncgraph.backends.onnx.translations.slicing import are_inside
from asyncgraph.shapes import element_count

_MAX_UPDATED = 1 << 16  # elements, each of which takes an index


def _starts(emit: Emitter, x: Operand, starts: Operand, sizes: Tensor) -> str:
    """Moved as far as it takes for the slice to fit."""
    last = emit("Sub", emit.vector(emit.sizes(x)), sizes)
    return emit("Min", emit("Max", emit.indices(starts), integers(0)), last)


@translates("XlaDynamicSlice", dtypes=MOVABLE)
def _dynamic_slice(x: Operand, starts: Operand, size: Operand, *, emit: Emitter) -> Tensor:
    if not x.rank:
        return x
    first = _starts(emit, x, starts, emit.indices(size))
    return emit("Slice", x, first, emit("Add", first, emit.indices(size)))


@translates("XlaDynamicUpdateSlice", dtypes=MOVABLE)
def _dynamic_update(x: Operand, update: Operand, starts: Operand, *, emit: Emitter) -> Tensor:
    if not x.rank or (element_count(update.shape) or math.inf) > _MAX_UPDATED:
        raise UntranslatableError("writes a scalar, or a slice that may be large")
    sizes = [size or 0 for size in update.shape]
    places = np.moveaxis(np.indices(sizes, np.int64), 0, -1)
    first = _starts(emit, x, starts, integers(sizes))
    return emit("ScatterND", x, emit("Add", places, first), update)


@translates("GatherNd", dtypes=MOVABLE)
def _gather_nd(
    params: Operand, indices: Operand, *, emit: Emitter, bad_indices_policy: str
) -> Tensor:
    if bad_indices_policy == "IGNORE":
        raise UntranslatableError("ignores bad indices")
    if (depth := indices.shape[-1]) is None:
        raise UntranslatableError("has indices of unknown depth")
    positions, sizes = emit.indices(indices), emit.vector(emit.sizes(params)[:depth])
    is_inside = are_inside(emit, positions, sizes)
    emit.require(is_inside)
    return emit("GatherND", params, emit("Where", is_inside, positions, integers(0)))


@translates("TopKV2", dtypes=FLOATS | INDICES)
def _top_k(
    x: Operand, k: Operand, *, emit: Emitter, outputs: list[Operand], sorted: bool
) -> list[Tensor]:
    if not sorted:
        raise UntranslatableError("leaves the order of its results open")
    if x.dtype.kind == "float":
        require_no_nan(emit, x, [x.rank - 1])
    values, places = emit.several(2, "TopK", x, emit.vector([emit.size(outputs[0], x.rank - 1)]))
    return [values, emit.cast(places, outputs[1].dtype)]
