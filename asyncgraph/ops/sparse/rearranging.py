"""Rearranging sparse tensors, which are given as their indices, values and shape."""

import itertools
import math

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import (
    UNKNOWN_FACT,
    BatchFact,
    Positions,
    UnprovedError,
    holding_sizes,
    require_shared,
)
from asyncgraph.graph.node import Node
from asyncgraph.graph.signature import INDEX, NUMBER
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.symbolic_sizes import BATCH, Kind, symbol
from asyncgraph.ops._batch.positions import (
    has_longest,
    require_entries,
    require_positions,
    require_within,
    row_count,
)
from asyncgraph.ops._batch.sizes import require_shared_sizes, sizes_in, with_rest
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import DATA
from asyncgraph.ops._indices import (
    SORTING_COST,
    common_count,
    flat_positions,
    partitioned,
    reduce_groups,
    require_in_range,
)
from asyncgraph.ops._rules import (
    normalized_axis,
    require_possible_rank,
    shape_from_sizes,
    with_rank,
)
from asyncgraph.ops.sparse._sparse import (
    Sparse,
    SparseShapes,
    checked_shapes,
    checked_sizes,
    row_major_order,
    sizes_of,
    with_empty_rows_filled,
)
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

_RESULT = "output_indices: int64, output_values: T, output_shape: int64"
_MAX_PLACES = 2**63 - 1


def _dense_shape(
    sparse_indices: TensorSpec,
    output_shape: TensorSpec,
    sparse_values: TensorSpec,
    default_value: TensorSpec,
) -> Shape:
    with_rank(default_value, 0, "default_value")
    shape, given = shape_from_sizes(output_shape, "output_shape"), sparse_indices.shape
    if given is not None and len(given) > 2:
        raise InvalidArgumentError(f"needs 'sparse_indices' of rank 2 or less, not {len(given)}")
    entries, rank = (None, None) if given is None else (*given, 1, 1)[:2]
    common_count(sparse_indices=rank, output_shape=None if shape is None else len(shape))
    if sparse_values.shape:
        (count,) = with_rank(sparse_values, 1, "sparse_values")
        common_count(sparse_indices=entries, sparse_values=count)
    return shape


def _to_dense_batch(
    sparse_indices: BatchFact,
    output_shape: BatchFact,
    sparse_values: BatchFact,
    default_value: BatchFact,
) -> BatchFact:
    require_shared(default_value)
    sizes = sizes_in(output_shape)
    require_entries(sparse_indices, sparse_values, sizes[0] if sizes else None, is_column=True)
    if has_longest(sizes) and default_value.value is not None:
        require_within(sparse_indices, sizes)
        return BatchFact(sizes, is_unknown=True, padding=default_value.value.item())
    return BatchFact(sizes)


@op(
    "SparseToDense",
    "sparse_indices: Tindices, host output_shape: Tindices, sparse_values: T, default_value: T "
    "-> dense: T",
    T=DATA,
    Tindices=INDEX,
    shape=_dense_shape,
    cost=2,
    batch=_to_dense_batch,
)
def sparse_to_dense(
    sparse_indices: Value,
    output_shape: list[int],
    sparse_values: Value,
    default_value: Value,
    *,
    validate_indices: bool = True,
) -> Value:
    """The dense form of a sparse tensor. `validate_indices` refuses repeats and disorder."""
    dense = np.empty(math.prod(output_shape), sparse_values.dtype)
    dense[...] = default_value
    points = sparse_indices.reshape((*sparse_indices.shape, 1, 1)[:2])
    positions = flat_positions(points, output_shape)
    if validate_indices and (is_late := positions[1:] <= positions[:-1]).any():
        raise InvalidArgumentError(
            f"has the index {points[is_late.argmax() + 1].tolist()} twice or out of order; "
            "SparseReorder sorts them"
        )
    dense[positions] = sparse_values
    return dense.reshape(output_shape)


def _reshaped_shapes(
    input_indices: TensorSpec, input_shape: TensorSpec, new_shape: TensorSpec
) -> list[Shape]:
    (rank,) = with_rank(new_shape, 1, "new_shape")
    require_possible_rank(rank)
    return [(checked_shapes(input_indices, None, input_shape).entries, rank), (rank,)]


def _resolved(old: list[int], new: list[int]) -> list[int]:
    """`new` with a size in place of its -1."""
    count, rest = math.prod(old), math.prod(size for size in new if size != -1)
    sizes = [count // rest if size == -1 and rest else size for size in new]
    if min(sizes, default=0) < 0 or new.count(-1) > 1 or math.prod(sizes) != count:
        raise InvalidArgumentError(f"cannot reshape {old} to {new}")
    if count > _MAX_PLACES:
        raise InvalidArgumentError(f"cannot count the places in a tensor of shape {old}")
    return sizes


def _reshape_batch(
    input_indices: BatchFact, input_shape: BatchFact, new_shape: BatchFact
) -> list[BatchFact]:
    before = sizes_in(input_shape)
    after = with_rest(sizes_in(new_shape), before)
    if not (before and after and before[0] == after[0]):
        raise UnprovedError("may move entries from one row to another", is_final=False)
    positions = require_positions(input_indices, before[0], is_column=True)
    require_within(input_indices, before)
    if [size for size in before if size != 1] != [
        size for size in after if size != 1
    ] or None in after:
        require_shared_sizes(*before[1:], *after[1:])
    indices = BatchFact(
        (row_count(input_indices), len(after)),
        positions=positions._replace(is_column=True, within=after),
    )
    return [indices, holding_sizes(after)]


@op(
    "SparseReshape",
    "input_indices: int64, input_shape: int64, new_shape: int64 "
    "-> output_indices: int64, output_shape: int64",
    shape=_reshaped_shapes,
    cost=5,
    batch=_reshape_batch,
)
def sparse_reshape(
    input_indices: Value, input_shape: Value, new_shape: Value
) -> tuple[Value, Value]:
    """The indices and the shape of a sparse tensor after `reshape`. One size may be -1."""
    old = sizes_of(input_shape)
    new = _resolved(old, new_shape.tolist())
    if new == old:
        return input_indices, input_shape
    positions = flat_positions(input_indices, old)
    indices = np.empty((len(positions), len(new)), np.int64)
    for axis in reversed(range(len(new))):
        positions, indices[:, axis] = np.divmod(positions, new[axis])
    return indices, np.array(new, np.int64)


def _reordered_shapes(indices: TensorSpec, values: TensorSpec, shape: TensorSpec) -> list[Shape]:
    return checked_shapes(indices, values, shape).shapes()[:2]


@op(
    "SparseReorder",
    "input_indices: int64, input_values: T, input_shape: int64 "
    "-> output_indices: int64, output_values: T",
    shape=_reordered_shapes,
    cost=SORTING_COST,
)
def sparse_reorder(
    input_indices: Value, input_values: Value, input_shape: Value
) -> tuple[Value, Value]:
    """The indices and the values of a sparse tensor in row-major order, as most ops expect."""
    order = row_major_order(input_indices)
    return input_indices[order], input_values[order]


def _filled_shapes(
    indices: TensorSpec, values: TensorSpec, dense_shape: TensorSpec, default_value: TensorSpec
) -> list[Shape]:
    with_rank(default_value, 0, "default_value")
    entries, rank = checked_shapes(indices, values, dense_shape)
    if rank == 0:
        raise InvalidArgumentError("cannot fill the rows of a scalar")
    return [(None, rank), (None,), (None,), (entries,)]


def _known_filled_shapes(
    indices: TensorSpec, values: TensorSpec, dense_shape: TensorSpec, default_value: TensorSpec
) -> list[Shape]:
    shapes = _filled_shapes(indices, values, dense_shape, default_value)
    shapes[2] = (shape_from_sizes(dense_shape, "dense_shape") or (None,))[:1]
    return shapes


def _fill_rows_batch(
    indices: BatchFact,
    values: BatchFact,
    dense_shape: BatchFact,
    default_value: BatchFact,
    *,
    node: Node,
) -> list[BatchFact]:
    require_shared(default_value)
    # Ids and their weights are filled in apart, and still have as many entries as each other.
    sizes, count = sizes_in(dense_shape), symbol(Kind.SUMMED, f"{node.inputs[0]} filled")
    require_entries(indices, values, sizes[0] if sizes else None, is_column=True)
    filled = BatchFact((count, len(sizes)), positions=Positions(BATCH, is_column=True, covers=True))
    return [filled, BatchFact((count,)), BatchFact((BATCH,)), UNKNOWN_FACT]


@op(
    "SparseFillEmptyRows",
    "indices: int64, values: T, dense_shape: int64, default_value: T -> output_indices: int64, "
    "output_values: T, empty_row_indicator: bool, reverse_index_map: int64",
    shape=_filled_shapes,
    refined=_known_filled_shapes,
    cost=SORTING_COST,
    sized_by_data=True,
    batch=_fill_rows_batch,
)
def sparse_fill_empty_rows(
    indices: Value, values: Value, dense_shape: Value, default_value: Value
) -> tuple[Value, Value, Value, Value]:
    """Give each empty row an entry. Also gives which those were, and where old entries went."""
    return with_empty_rows_filled(indices, values, int(dense_shape[0]), default_value)


def _fill_gradient_shapes(reverse_index_map: TensorSpec, grad_values: TensorSpec) -> list[Shape]:
    with_rank(grad_values, 1, "grad_values")
    return [with_rank(reverse_index_map, 1, "reverse_index_map"), ()]


@op(
    "SparseFillEmptyRowsGrad",
    "reverse_index_map: int64, grad_values: T -> d_values: T, d_default_value: T",
    T=NUMBER,
    shape=_fill_gradient_shapes,
    cost=3,
    aliases=("RaggedFillEmptyRowsGrad",),
)
def _sparse_fill_empty_rows_grad(
    reverse_index_map: Value, grad_values: Value
) -> tuple[Value, Value]:
    """The gradients of `sparse_fill_empty_rows` for its values and its default value."""
    require_in_range(reverse_index_map, len(grad_values))
    added = np.delete(grad_values, reverse_index_map)
    (total,) = reduce_groups(np.add, added, np.zeros(len(added), np.int64), 1)
    return grad_values[reverse_index_map], total


def _slice_shapes(
    indices: TensorSpec, values: TensorSpec, shape: TensorSpec, start: TensorSpec, size: TensorSpec
) -> list[Shape]:
    rank = common_count(
        shape=checked_shapes(indices, values, shape).rank,
        start=with_rank(start, 1, "start")[0],
        size=with_rank(size, 1, "size")[0],
    )
    return SparseShapes(None, rank).shapes()


@op(
    "SparseSlice",
    f"indices: int64, values: T, shape: int64, start: int64, size: int64 -> {_RESULT}",
    shape=_slice_shapes,
    cost=5,
    sized_by_data=True,
)
def sparse_slice(indices: Value, values: Value, shape: Value, start: Value, size: Value) -> Sparse:
    """The block of a sparse tensor that begins at `start` and has this `size`, or less."""
    bounds = zip(sizes_of(shape), start.tolist(), sizes_of(size), strict=True)
    sizes = [max(min(count, whole - first), 0) for whole, first, count in bounds]
    moved = indices - start
    is_kept = ((moved >= 0) & (moved < size)).all(1)
    return moved[is_kept], values[is_kept], np.array(sizes, np.int64)


def _concat_shapes(
    indices: list[TensorSpec],
    values: list[TensorSpec],
    shapes: list[TensorSpec],
    *,
    concat_dim: int,
) -> list[Shape]:
    parts = list(map(checked_shapes, indices, values, shapes))
    ranks = {part.rank for part in parts if part.rank is not None}
    if len(ranks) > 1:
        raise InvalidArgumentError("cannot join tensors of different ranks")
    for rank in ranks:
        normalized_axis(concat_dim, rank)
    counts = [part.entries for part in parts if part.entries is not None]
    total = sum(counts) if len(counts) == len(parts) else None
    return SparseShapes(total, next(iter(ranks), None)).shapes()


@op(
    "SparseConcat",
    f"indices: N * int64, values: N * T, shapes: N * int64 -> {_RESULT}",
    shape=_concat_shapes,
    cost=SORTING_COST,
)
def sparse_concat(
    indices: list[Value], values: list[Value], shapes: list[Value], *, concat_dim: int
) -> Sparse:
    """Sparse tensors joined along `concat_dim`. Their other sizes must be equal."""
    sizes = np.array(list(map(checked_sizes, indices, shapes)), np.int64)
    if np.delete(sizes != sizes[0], concat_dim, 1).any():
        raise InvalidArgumentError(f"cannot join {sizes.tolist()} along axis {concat_dim}")
    *starts, total = itertools.accumulate(sizes[:, concat_dim].tolist(), initial=0)
    if total > _MAX_PLACES:
        raise InvalidArgumentError(f"cannot make an axis of size {total}")
    shape, joined = sizes[0], np.concatenate(indices)
    shape[concat_dim] = total
    joined[:, concat_dim] += np.repeat(starts, list(map(len, indices)))
    order = row_major_order(joined)
    return joined[order], np.concatenate(values)[order], shape


def _split_shapes(
    split_dim: TensorSpec,
    indices: TensorSpec,
    values: TensorSpec,
    shape: TensorSpec,
    *,
    num_split: int,
) -> list[Shape]:
    with_rank(split_dim, 0, "split_dim")
    if num_split < 1:
        raise InvalidArgumentError(f"cannot cut a tensor into {num_split} parts")
    part = SparseShapes(None, checked_shapes(indices, values, shape).rank)
    return [each for each in part.shapes() for _ in range(num_split)]


@op(
    "SparseSplit",
    "split_dim: int64, indices: int64, values: T, shape: int64 -> output_indices: num_split * "
    "int64, output_values: num_split * T, output_shape: num_split * int64",
    shape=_split_shapes,
    cost=SORTING_COST,
    sized_by_data=True,
)
def sparse_split(
    split_dim: Value, indices: Value, values: Value, shape: Value, *, num_split: int
) -> list[Value]:
    """A sparse tensor cut into near-equal parts: all their indices, then values, then shapes."""
    axis = normalized_axis(int(split_dim), len(shape))
    whole = checked_sizes(indices, shape)[axis]
    if num_split > whole:
        raise InvalidArgumentError(f"cannot cut a size of {whole} into {num_split} parts")
    sizes = whole // num_split + (np.arange(num_split) < whole % num_split)
    ends = sizes.cumsum()
    parts = ends.searchsorted(indices[:, axis], "right")
    moved, shapes = indices.copy(), np.tile(shape, (num_split, 1))
    moved[:, axis] -= (ends - sizes)[parts]
    shapes[:, axis] = sizes
    return [*partitioned(moved, parts, num_split), *partitioned(values, parts, num_split), *shapes]
