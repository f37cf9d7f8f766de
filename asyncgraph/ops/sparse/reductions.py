"""Reducing and normalising the entries of a sparse tensor."""

import math
from typing import TypeAlias

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import FLOAT, NUMBER, REAL, Types
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import Decorator, op
from asyncgraph.ops._indices import (
    COMBINING_COST,
    SORTING_COST,
    flat_positions,
    reduce_groups,
    require_inside,
)
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import host_value, normalized_axis, reduced_dims, shape_from_sizes
from asyncgraph.ops.sparse._sparse import (
    Sparse,
    SparseShapes,
    checked_shapes,
    checked_sizes,
    distinct_places,
    row_major_order,
)
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

_Axes: TypeAlias = int | list[int]

_REDUCED = (
    "input_indices: int64, input_values: T, host input_shape: int64, host reduction_axes: int32"
)


def _axis_set(axes: _Axes, rank: int) -> set[int]:
    return {normalized_axis(axis, rank) for axis in np.unique(axes).tolist()}


def _dense_result_shape(
    indices: TensorSpec, values: TensorSpec, shape: TensorSpec, axes: TensorSpec, *, keep_dims: bool
) -> Shape:
    checked_shapes(indices, values, shape)
    if len(axes.shape or ()) > 1:
        raise InvalidArgumentError(f"needs an axis or a vector of axes, not {axes}")
    sizes, given = shape_from_sizes(shape, "input_shape"), host_value(axes)
    if sizes is None:
        return None
    if given is None:
        return (None,) * len(sizes) if keep_dims else None
    return reduced_dims(sizes, _axis_set(given, len(sizes)), keep_dims)


def _sparse_result_shapes(
    indices: TensorSpec, values: TensorSpec, shape: TensorSpec, axes: TensorSpec, *, keep_dims: bool
) -> list[Shape]:
    dense = _dense_result_shape(indices, values, shape, axes, keep_dims=keep_dims)
    return SparseShapes(None, None if dense is None else len(dense)).shapes()


def _to_dense_op(name: str, types: Types) -> Decorator:
    signature = f"{_REDUCED} -> output: T"
    return op(name, signature, T=types, shape=_dense_result_shape, cost=COMBINING_COST)


def _to_sparse_op(name: str, types: Types) -> Decorator:
    return op(
        name,
        f"{_REDUCED} -> output_indices: int64, output_values: T, output_shape: int64",
        T=types,
        shape=_sparse_result_shapes,
        cost=SORTING_COST,
        sized_by_data=True,
    )


def _targets(
    indices: Value, shape: list[int], axes: _Axes, keep_dims: bool
) -> tuple[Value, tuple[int, ...]]:
    """The place in the result that each entry goes to, and the shape of the result."""
    require_inside(indices, shape)
    reduced = _axis_set(axes, len(shape))
    is_kept = np.array([axis not in reduced for axis in range(len(shape))], bool)
    points = indices * is_kept if keep_dims else indices[:, is_kept]
    return points, reduced_dims(tuple(shape), reduced, keep_dims)


def _to_dense(ufunc: np.ufunc, values: Value, points: Value, shape: tuple[int, ...]) -> Value:
    positions = flat_positions(points, shape)
    return reduce_groups(ufunc, values, positions, math.prod(shape)).reshape(shape)


def _to_sparse(ufunc: np.ufunc, values: Value, points: Value, shape: tuple[int, ...]) -> Sparse:
    places, groups = distinct_places(points)
    return places, reduce_groups(ufunc, values, groups, len(places)), np.array(shape, np.int64)


@_to_dense_op("SparseReduceSum", NUMBER)
def sparse_reduce_sum(
    input_indices: Value,
    input_values: Value,
    input_shape: list[int],
    reduction_axes: _Axes,
    *,
    keep_dims: bool = False,
) -> Value:
    """The dense sum of a sparse tensor along the given axes."""
    targets = _targets(input_indices, input_shape, reduction_axes, keep_dims)
    return _to_dense(np.add, input_values, *targets)


@_to_dense_op("SparseReduceMax", REAL)
def sparse_reduce_max(
    input_indices: Value,
    input_values: Value,
    input_shape: list[int],
    reduction_axes: _Axes,
    *,
    keep_dims: bool = False,
) -> Value:
    """The greatest entry of a sparse tensor along the given axes, or 0 where it has none."""
    targets = _targets(input_indices, input_shape, reduction_axes, keep_dims)
    return _to_dense(np.maximum, input_values, *targets)


@_to_sparse_op("SparseReduceSumSparse", NUMBER)
def sparse_reduce_sum_sparse(
    input_indices: Value,
    input_values: Value,
    input_shape: list[int],
    reduction_axes: _Axes,
    *,
    keep_dims: bool = False,
) -> Sparse:
    """`sparse_reduce_sum` with a sparse result."""
    targets = _targets(input_indices, input_shape, reduction_axes, keep_dims)
    return _to_sparse(np.add, input_values, *targets)


@_to_sparse_op("SparseReduceMaxSparse", REAL)
def sparse_reduce_max_sparse(
    input_indices: Value,
    input_values: Value,
    input_shape: list[int],
    reduction_axes: _Axes,
    *,
    keep_dims: bool = False,
) -> Sparse:
    """`sparse_reduce_max` with a sparse result."""
    targets = _targets(input_indices, input_shape, reduction_axes, keep_dims)
    return _to_sparse(np.maximum, input_values, *targets)


def _softmax_shape(sp_indices: TensorSpec, sp_values: TensorSpec, sp_shape: TensorSpec) -> Shape:
    entries, rank = checked_shapes(sp_indices, sp_values, sp_shape)
    if rank is not None and rank < 2:
        raise InvalidArgumentError(f"needs a sparse tensor of rank 2 or more, not {rank}")
    return (entries,)


@op(
    "SparseSoftmax",
    "sp_indices: int64, sp_values: T, sp_shape: int64 -> output: T",
    T=FLOAT,
    shape=_softmax_shape,
    cost=SORTING_COST,
)
def sparse_softmax(sp_indices: Value, sp_values: Value, sp_shape: Value) -> Value:
    """The softmax of the entries along the last axis, in row-major order."""
    checked_sizes(sp_indices, sp_shape)
    order = row_major_order(sp_indices)
    rows, groups = distinct_places(sp_indices[order, :-1])
    logits = widened(sp_values[order])
    weights = np.exp(logits - reduce_groups(np.maximum, logits, groups, len(rows))[groups])
    return narrowed(weights / reduce_groups(np.add, weights, groups, len(rows))[groups], sp_values)
