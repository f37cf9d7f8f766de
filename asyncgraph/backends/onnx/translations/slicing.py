"""Picking elements by position: ranges, strides and lists of indices."""

import numpy as np

from asyncgraph.backends.onnx.emitter import Emitter, Operand, Size, Tensor, integers
from asyncgraph.backends.onnx.table import MOVABLE, UntranslatableError, translates
from asyncgraph.ops.array.slicing import one_entry_per_axis, strided_index

_FAR = 2**62  # past either end of any axis


@translates("Slice", dtypes=MOVABLE)
def _slice(x: Operand, begin: Operand, size: Operand, *, emit: Emitter) -> Tensor:
    starts, counts = emit.indices(begin), emit.indices(size)
    reach = emit("Where", emit("Less", counts, integers(0)), integers(_FAR), counts)
    return emit("Slice", x, starts, emit("Add", starts, reach)) if x.rank else x


@translates("StridedSlice", dtypes=MOVABLE)
def _strided_slice(
    x: Operand,
    begin: Operand,
    end: Operand,
    strides: Operand,
    *,
    emit: Emitter,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Tensor:
    def entry(vector: Operand, place: int) -> Size:
        if vector.value is not None:
            return int(vector.value[place])
        return emit("Gather", emit.indices(vector), integers([place]))

    # In place of each bound, this index has its place in `begin` or `end`.
    places = tuple(range(len(steps := strides.known("strides"))))
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    index = one_entry_per_axis(strided_index(places, places, tuple(steps), *masks), x.rank)
    old_axes = list(enumerate(each for each in index if each is not None))

    result: Tensor = x
    spans = {
        axis: span
        for axis, span in old_axes
        if isinstance(span, slice) and (span.start, span.stop, span.step or 1) != (None, None, 1)
    }
    if spans:
        starts, stops = [], []
        for span in spans.values():
            first, last = (0, _FAR) if span.step > 0 else (-1, -_FAR)
            starts.append(first if span.start is None else entry(begin, span.start))
            stops.append(last if span.stop is None else entry(end, span.stop))
        along = integers(spans), integers(span.step for span in spans.values())
        result = emit("Slice", result, emit.vector(starts), emit.vector(stops), *along)
    for axis, place in reversed(old_axes):
        if isinstance(place, int):
            position = emit.reshape(emit.vector([entry(begin, place)]), [])
            result = emit("Gather", result, position, axis=axis)
    kept = [each for each in index if not isinstance(each, int)]
    new_axes = [axis for axis, each in enumerate(kept) if each is None]
    return emit("Unsqueeze", result, integers(new_axes)) if new_axes else result


@translates("ReverseV2", dtypes=MOVABLE)
def _reverse(x: Operand, axes: Operand, *, emit: Emitter) -> Tensor:
    along = [axis % x.rank for axis in axes.known("axes")] if x.rank else []
    back, far = integers([-1] * len(along)), integers([-_FAR] * len(along))
    return emit("Slice", x, back, far, integers(along), back) if along else x


def are_inside(emit: Emitter, positions: Tensor, sizes: Tensor) -> str:
    """ONNX counts negative indices from the end, where TensorFlow refuses them."""
    is_from_start = emit("GreaterOrEqual", positions, integers(0))
    return emit("And", is_from_start, emit("Less", positions, sizes))


def _gathered(
    emit: Emitter, params: Operand, indices: Operand, axis: int, batch_dims: int = 0
) -> Tensor:
    positions = emit.indices(indices)
    size = emit.reshape(emit.vector([emit.size(params, axis)]), [])
    is_inside = are_inside(emit, positions, size)
    if indices.value is not None and (known := params.shape[axis]) is not None:
        if np.any((indices.value < 0) | (indices.value >= known)):
            raise UntranslatableError("has an index out of range")
    else:
        emit.require(is_inside)
    if not batch_dims:
        return emit("Gather", params, positions, axis=axis)
    inside = emit("Unsqueeze", emit("Where", is_inside, positions, integers(0)), integers([-1]))
    return emit("GatherND", params, inside, batch_dims=batch_dims)


@translates("Gather", dtypes=MOVABLE)
def _gather_rows(params: Operand, indices: Operand, *, emit: Emitter) -> Tensor:
    return _gathered(emit, params, indices, 0)


@translates("GatherV2", dtypes=MOVABLE)
def _gather(
    params: Operand, indices: Operand, axis: Operand, *, emit: Emitter, batch_dims: int
) -> Tensor:
    along = axis.known("axes") % params.rank
    batch_dims += indices.rank * (batch_dims < 0)
    if params.half and params.value is not None:
        raise UntranslatableError("reads a table that would take twice the memory in float32")
    if batch_dims not in (0, along):
        raise UntranslatableError("has axes between the batch's and its own")
    return _gathered(emit, params, indices, along, batch_dims)
