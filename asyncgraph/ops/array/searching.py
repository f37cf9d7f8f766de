"""Finding elements: those that are true, distinct, or missing from a list, and sorted places."""

import functools
import itertools
import math

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, Positions, UnprovedError, require_plain
from asyncgraph.graph.node import Node
from asyncgraph.graph.signature import BOOL, INDEX32, INDEX64, NUMBER, REAL, STRING
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, follow, in_place, rank_of
from asyncgraph.ops._batch.positions import entry_count, row_count
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import DATA
from asyncgraph.ops._indices import SORTING_COST, common_count, counts_before, require_in_range
from asyncgraph.ops._numerics import widened
from asyncgraph.ops._rules import (
    host_value,
    normalized_axis,
    with_rank,
    with_rank_at_least,
    with_size,
)
from asyncgraph.shapes import MAX_RANK, Shape, element_count
from asyncgraph.values import Value

_COST_PER_HALVING = 20


def _where_shape(input: TensorSpec) -> Shape:
    shape = with_rank_at_least(input, 1, "input")
    return (None, None if shape is None else len(shape))


def _where_batch(input: BatchFact, *, node: Node) -> BatchFact:
    require_plain(input)
    positions = Positions(row_count(input), is_column=True)
    return BatchFact((entry_count(node), rank_of(input)), positions=positions)


@op(
    "Where",
    "input: T -> index: int64",
    T=NUMBER | BOOL,
    shape=_where_shape,
    cost=5,
    sized_by_data=True,
    batch=_where_batch,
)
def where(input: Value) -> Value:
    """A row of coordinates for each element that is not zero. `select` chooses between values."""
    return np.argwhere(input.astype(bool, copy=False)).astype(np.int64, copy=False)


def _unravel_shape(indices: TensorSpec, dims: TensorSpec) -> Shape:
    (rank,) = with_rank(dims, 1, "dims")
    if rank is not None and not 1 <= rank <= MAX_RANK:
        raise InvalidArgumentError(f"cannot give coordinates in a tensor of rank {rank}")
    if indices.shape is not None and len(indices.shape) > 1:
        raise InvalidArgumentError(f"needs an index or a vector of them, not {indices}")
    return None if indices.shape is None else (rank, *indices.shape)


@op(
    "UnravelIndex",
    "indices: Tidx, dims: Tidx -> output: Tidx",
    Tidx=INDEX32,
    shape=_unravel_shape,
    cost=5,
)
def unravel_index(indices: Value, dims: Value) -> Value:
    """For each flat index into a tensor of shape `dims`, a column of its coordinates."""
    sizes = dims.tolist()
    if min(sizes) < 1:
        raise InvalidArgumentError(f"needs sizes of 1 or more, not {sizes}")
    require_in_range(indices, math.prod(sizes))
    return np.array(np.unravel_index(indices, sizes), dims.dtype)


def _first_equals(vector: Value) -> Value:
    """For each element, the position of the first that equals it. A NaN is its own first."""
    if vector.dtype.hasobject:  # Hashing strings is much quicker than sorting them.
        seen: dict[bytes, int] = {}
        positions = map(seen.setdefault, vector.tolist(), itertools.count())
        return np.fromiter(positions, np.int64, len(vector))
    if vector.dtype.kind not in "iu":
        vector = widened(vector)  # NumPy sorts the NaNs of bfloat16 in among the numbers.
    _, firsts, inverse = np.unique(vector, return_index=True, return_inverse=True, equal_nan=False)
    return firsts[inverse]


def _first_equal_slices(x: Value, axis: int) -> Value:
    if x.ndim == 1:
        return _first_equals(x)
    if not x.size:
        return np.zeros(x.shape[axis], np.int64)
    # Equal elements have equal codes to the bit, so a row of codes compares as one record.
    codes = _first_equals(np.moveaxis(x, axis, 0).reshape(-1))
    return _first_equals(codes.view(f"V{codes.nbytes // x.shape[axis]}"))


def _distinct(x: Value, axis: list[int], out_idx: DType) -> tuple[Value, Value]:
    along = axis[0] if axis else 0
    firsts = _first_equal_slices(x, along)
    is_first = firsts == np.arange(len(firsts))
    return x.compress(is_first, along), (is_first.cumsum() - 1).astype(out_idx.dtype)[firsts]


def _counted(distinct: Value, idx: Value) -> tuple[Value, Value, Value]:
    return distinct, idx, np.bincount(idx).astype(idx.dtype)


def _unique_shapes(x: TensorSpec) -> list[Shape]:
    return [(None,), with_rank(x, 1, "x")]


def _unique_along_shapes(x: TensorSpec, axis: TensorSpec) -> list[Shape]:
    (count,) = with_rank(axis, 1, "axis")
    if count == 0:
        return _unique_shapes(x)
    if count not in (1, None):
        raise InvalidArgumentError(f"needs at most one axis, not {count}")
    if x.shape is None:
        return [None, (None,)]
    axes = host_value(axis)
    if axes is None:
        return [(None,) * len(x.shape), (None,)]
    along = normalized_axis(axes[0], len(x.shape))
    return [with_size(x.shape, along, None), (x.shape[along],)]


def _counted_shapes(x: TensorSpec) -> list[Shape]:
    return [*_unique_shapes(x), (None,)]


def _counted_along_shapes(x: TensorSpec, axis: TensorSpec) -> list[Shape]:
    return [*_unique_along_shapes(x, axis), (None,)]


def _unique_batch(x: BatchFact, *, node: Node, outputs: Outputs) -> list[BatchFact]:
    """As if each call had distinct values of its own.

    That cannot be told from the truth, as rules let such an axis be read through `idx`, but
    never added into nor returned.
    """
    require_plain(x)
    if (dtype := outputs[0].dtype) is None or dtype.kind in ("float", "complex"):
        raise UnprovedError("may give one row the -0.0 of another in place of its own 0.0")
    count = entry_count(node)
    return [BatchFact((count,)), BatchFact((row_count(x),), positions=Positions(count))]


_distinct_op = functools.partial(op, T=DATA, out_idx=INDEX32, cost=SORTING_COST, sized_by_data=True)


@_distinct_op("Unique", "x: T -> y: T, idx: out_idx", shape=_unique_shapes, batch=_unique_batch)
def unique(x: Value, *, out_idx: DType) -> tuple[Value, Value]:
    """The distinct elements of a vector as they first occur, and which of them each element is."""
    return _distinct(x, [], out_idx)


@_distinct_op(
    "UniqueV2",
    "x: T, host axis: Taxis -> y: T, idx: out_idx",
    Taxis=INDEX64,
    shape=_unique_along_shapes,
)
def unique_slices(x: Value, axis: list[int], *, out_idx: DType) -> tuple[Value, Value]:
    """`unique` for the slices along an axis, which is given as a vector of one."""
    return _distinct(x, axis, out_idx)


@_distinct_op(
    "UniqueWithCounts", "x: T -> y: T, idx: out_idx, count: out_idx", shape=_counted_shapes
)
def unique_with_counts(x: Value, *, out_idx: DType) -> tuple[Value, Value, Value]:
    """The results of `unique`, and how often each distinct element occurs."""
    return _counted(*_distinct(x, [], out_idx))


@_distinct_op(
    "UniqueWithCountsV2",
    "x: T, host axis: Taxis -> y: T, idx: out_idx, count: out_idx",
    Taxis=INDEX64,
    shape=_counted_along_shapes,
)
def unique_slices_with_counts(
    x: Value, axis: list[int], *, out_idx: DType
) -> tuple[Value, Value, Value]:
    """The results of `unique_slices`, and how often each distinct slice occurs."""
    return _counted(*_distinct(x, axis, out_idx))


def _list_diff_shape(x: TensorSpec, y: TensorSpec) -> Shape:
    with_rank(x, 1, "x")
    with_rank(y, 1, "y")
    return (None,)


@_distinct_op("ListDiff", "x: T, y: T -> out: T, idx: out_idx", shape=_list_diff_shape)
def list_diff(x: Value, y: Value, *, out_idx: DType) -> tuple[Value, Value]:
    """The elements of the vector `x` that are not in `y`, and their positions."""
    (kept,) = np.nonzero(_first_equals(np.concatenate([y, x]))[len(y) :] >= len(y))
    return x[kept], kept.astype(out_idx.dtype)


def _bound_shape(sorted_inputs: TensorSpec, values: TensorSpec) -> Shape:
    rows, columns = with_rank(values, 2, "values")
    sorted_rows, _ = with_rank(sorted_inputs, 2, "sorted_inputs")
    return (common_count(sorted_inputs=sorted_rows, values=rows), columns)


def _bound_cost(sorted_inputs: TensorSpec, values: TensorSpec) -> float:
    assert sorted_inputs.shape is not None
    halvings = (sorted_inputs.shape[1] or 0).bit_length()
    return _COST_PER_HALVING * halvings * (element_count(values.shape) or 0)


def _bounds_batch(sorted_inputs: BatchFact, values: BatchFact, *, outputs: Outputs) -> BatchFact:
    return follow(outputs[0].shape, in_place(sorted_inputs, {1}), in_place(values))


_bound_op = functools.partial(
    op,
    signature="sorted_inputs: T, values: T -> output: out_type",
    T=REAL | STRING,
    out_type=INDEX32,
    shape=_bound_shape,
    cost=_bound_cost,
    batch=_bounds_batch,
)


@_bound_op("LowerBound")
def lower_bound(sorted_inputs: Value, values: Value, *, out_type: DType) -> Value:
    """For each of a matrix of `values`, the first place where it fits into its sorted row."""
    return counts_before(sorted_inputs, values, lambda met: met < values).astype(out_type.dtype)


@_bound_op("UpperBound")
def upper_bound(sorted_inputs: Value, values: Value, *, out_type: DType) -> Value:
    """For each of a matrix of `values`, the last place where it fits into its sorted row."""
    return counts_before(sorted_inputs, values, lambda met: ~(values < met)).astype(out_type.dtype)
