"""Sets of the elements along the last axis of a dense or sparse tensor. Results are sparse."""

import functools
import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import SIGNED, STRING, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._indices import SORTING_COST, flat_positions, reduce_groups, require_inside
from asyncgraph.ops._rules import shape_from_sizes
from asyncgraph.ops.sparse._ragged import columns
from asyncgraph.ops.sparse._sparse import (
    Sparse,
    SparseShapes,
    checked_shapes,
    distinct_places,
    sizes_of,
)
from asyncgraph.shapes import Dim, Shape
from asyncgraph.values import Value

_Operation: TypeAlias = Literal["a-b", "b-a", "intersection", "union"]

_MEMBER = SIGNED | STRING | only(dtypes.uint8, dtypes.uint16)
_SECOND = "set2_indices: int64, set2_values: T, set2_shape: int64"
_RESULT = "result_indices: int64, result_values: T, result_shape: int64"


class _Sets(NamedTuple):
    owners: Value  # for each member, the coordinates of its set
    members: Value
    shape: list[int]  # of the tensor of sets


def _dense_sets(x: Value) -> _Sets:
    owners = np.argwhere(np.ones(x.shape, bool))[:, :-1]
    return _Sets(owners, x.reshape(-1), list(x.shape[:-1]))


def _sparse_sets(indices: Value, values: Value, shape: list[int], must_be_sorted: bool) -> _Sets:
    require_inside(indices, shape)
    if must_be_sorted and (distinct_places(indices)[1] != np.arange(len(indices))).any():
        raise InvalidArgumentError("has an index twice or out of order; SparseReorder sorts them")
    return _Sets(indices[:, :-1], values, shape[:-1])


def _combined(a: _Sets, b: _Sets, operation: _Operation) -> Sparse:
    if a.shape != b.shape:
        raise InvalidArgumentError(f"needs equally many sets, not {a.shape} and {b.shape}")
    known, codes = np.unique(np.concatenate([a.members, b.members]), return_inverse=True)
    pairs, which = distinct_places(np.column_stack([np.concatenate([a.owners, b.owners]), codes]))
    in_a, in_b = np.zeros((2, len(pairs)), bool)
    in_a[which[: len(a.members)]] = in_b[which[len(a.members) :]] = True
    is_kept = {"a-b": ~in_b, "b-a": ~in_a, "intersection": in_a & in_b, "union": in_a | in_b}
    kept = pairs[is_kept[operation]]
    sizes = np.bincount(distinct_places(kept[:, :-1])[1])
    shape = np.array([*a.shape, sizes.max(initial=0)], np.int64)
    return np.column_stack([kept[:, :-1], columns(sizes)]), known[kept[:, -1]], shape


def _result_shapes(*ranks: Dim) -> list[Shape]:
    known = {rank for rank in ranks if rank is not None}
    if len(known) > 1 or min(known, default=2) < 2:
        raise InvalidArgumentError(f"needs tensors of one rank, 2 or more, not {sorted(known)}")
    return SparseShapes(None, next(iter(known), None)).shapes()


def _rank(x: TensorSpec) -> Dim:
    return None if x.shape is None else len(x.shape)


def _dense_dense_shapes(set1: TensorSpec, set2: TensorSpec) -> list[Shape]:
    return _result_shapes(_rank(set1), _rank(set2))


_set_op = functools.partial(op, T=_MEMBER, cost=SORTING_COST, sized_by_data=True)


@_set_op("DenseToDenseSetOperation", f"set1: T, set2: T -> {_RESULT}", shape=_dense_dense_shapes)
def dense_to_dense_set_operation(
    set1: Value, set2: Value, *, set_operation: _Operation, validate_indices: bool = True
) -> Sparse:
    """The differences, intersections or unions of the sets in two dense tensors, each sorted."""
    return _combined(_dense_sets(set1), _dense_sets(set2), set_operation)


def _dense_sparse_shapes(set1: TensorSpec, *set2: TensorSpec) -> list[Shape]:
    return _result_shapes(_rank(set1), checked_shapes(*set2).rank)


@_set_op(
    "DenseToSparseSetOperation", f"set1: T, {_SECOND} -> {_RESULT}", shape=_dense_sparse_shapes
)
def dense_to_sparse_set_operation(
    set1: Value,
    set2_indices: Value,
    set2_values: Value,
    set2_shape: Value,
    *,
    set_operation: _Operation,
    validate_indices: bool = True,
) -> Sparse:
    """`dense_to_dense_set_operation` for a dense tensor and a sparse one."""
    b = _sparse_sets(set2_indices, set2_values, sizes_of(set2_shape), validate_indices)
    return _combined(_dense_sets(set1), b, set_operation)


def _sparse_sparse_shapes(*parts: TensorSpec) -> list[Shape]:
    return _result_shapes(checked_shapes(*parts[:3]).rank, checked_shapes(*parts[3:]).rank)


@_set_op(
    "SparseToSparseSetOperation",
    f"set1_indices: int64, set1_values: T, set1_shape: int64, {_SECOND} -> {_RESULT}",
    shape=_sparse_sparse_shapes,
)
def sparse_to_sparse_set_operation(
    set1_indices: Value,
    set1_values: Value,
    set1_shape: Value,
    set2_indices: Value,
    set2_values: Value,
    set2_shape: Value,
    *,
    set_operation: _Operation,
    validate_indices: bool = True,
) -> Sparse:
    """`dense_to_dense_set_operation` for two sparse tensors."""
    a = _sparse_sets(set1_indices, set1_values, sizes_of(set1_shape), validate_indices)
    b = _sparse_sets(set2_indices, set2_values, sizes_of(set2_shape), validate_indices)
    return _combined(a, b, set_operation)


def _size_shape(set_indices: TensorSpec, set_values: TensorSpec, set_shape: TensorSpec) -> Shape:
    _result_shapes(checked_shapes(set_indices, set_values, set_shape).rank)
    shape = shape_from_sizes(set_shape, "set_shape")
    return None if shape is None else shape[:-1]


@op(
    "SetSize",
    "set_indices: int64, set_values: T, host set_shape: int64 -> size: int32",
    T=_MEMBER,
    shape=_size_shape,
    cost=SORTING_COST,
)
def set_size(
    set_indices: Value, set_values: Value, set_shape: list[int], *, validate_indices: bool = True
) -> Value:
    """The number of distinct members of each set in a sparse tensor."""
    sets = _sparse_sets(set_indices, set_values, set_shape, validate_indices)
    _, codes = np.unique(sets.members, return_inverse=True)
    pairs, _ = distinct_places(np.column_stack([sets.owners, codes]))
    owners = flat_positions(pairs[:, :-1], sets.shape)
    sizes = reduce_groups(np.add, np.ones(len(owners), np.int32), owners, math.prod(sets.shape))
    return sizes.reshape(sets.shape)
