"""A sparse tensor is three: a row of `indices` for each entry, their `values`, and its `shape`."""

from typing import NamedTuple, TypeAlias

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._indices import common_count, require_in_range, require_inside
from asyncgraph.ops._rules import with_rank
from asyncgraph.ops.sparse._ragged import places_in_rows
from asyncgraph.shapes import MAX_RANK, Dim, Shape
from asyncgraph.values import Value

Sparse: TypeAlias = tuple[Value, Value, Value]


class SparseShapes(NamedTuple):
    """What the shapes of its three parts say of a sparse tensor."""

    entries: Dim
    rank: Dim

    def shapes(self) -> list[Shape]:
        return [(self.entries, self.rank), (self.entries,), (self.rank,)]


def checked_shapes(
    indices: TensorSpec, values: TensorSpec | None, shape: TensorSpec
) -> SparseShapes:
    entries, columns = with_rank(indices, 2, "indices")
    if values is not None:
        entries = common_count(indices=entries, values=with_rank(values, 1, "values")[0])
    rank = common_count(indices=columns, shape=with_rank(shape, 1, "shape")[0])
    if rank is not None and rank > MAX_RANK:
        raise InvalidArgumentError(f"cannot use a sparse tensor of rank {rank}")
    return SparseShapes(entries, rank)


def sizes_of(vector: Value) -> list[int]:
    sizes: list[int] = vector.tolist()
    if min(sizes, default=0) < 0:
        raise InvalidArgumentError(f"needs sizes of 0 or more, not {sizes}")
    return sizes


def checked_sizes(indices: Value, shape: Value | list[int]) -> list[int]:
    """The sizes of a sparse tensor, which must have a place for each of its entries."""
    sizes = sizes_of(np.asarray(shape))
    require_inside(indices, sizes)
    return sizes


def sparse_rows(values: Value, lengths: Value) -> Sparse:
    """Rows of these lengths as a sparse matrix."""
    shape = np.array([len(lengths), lengths.max(initial=0)], np.int64)
    return np.stack(places_in_rows(lengths), axis=1), values, shape


def row_major_order(indices: Value) -> Value:
    """The order that sorts the entries. Those in one place keep theirs."""
    return np.lexsort(indices.T[::-1]) if indices.size else np.arange(len(indices))


def distinct_places(indices: Value) -> tuple[Value, Value]:
    """The distinct rows of `indices` in row-major order, and which of them each row is."""
    order = row_major_order(indices)
    ordered = indices[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(1)
    groups = np.empty_like(order)
    groups[order] = is_new.cumsum() - 1
    return ordered[is_new], groups


def with_empty_rows_filled(
    indices: Value, values: Value, row_count: int, default: Value
) -> tuple[Value, Value, Value, Value]:
    """The entries sorted by row, with `default` at the start of each row that had none.

    Also gives which rows those were, and where each of the given entries went.
    """
    if row_count < 0:
        raise InvalidArgumentError(f"cannot have {row_count} rows")
    rows = indices[:, 0]
    require_in_range(rows, row_count)
    is_empty = np.ones(row_count, bool)
    is_empty[rows] = False
    (added,) = is_empty.nonzero()
    total = len(rows) + len(added)
    moves = np.empty(total, np.int64)
    moves[np.concatenate([rows, added]).argsort(kind="stable")] = np.arange(total)
    old, new = moves[: len(rows)], moves[len(rows) :]
    all_indices = np.zeros((total, indices.shape[1]), np.int64)
    all_indices[old], all_indices[new, 0] = indices, added
    all_values = np.empty(total, values.dtype)
    all_values[old], all_values[new] = values, default
    return all_indices, all_values, is_empty, old
