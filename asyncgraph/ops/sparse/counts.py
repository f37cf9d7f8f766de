"""Counting the numbers in each row, where the input or the result is sparse or ragged."""

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.registry import Rule
from asyncgraph.graph.signature import INDEX, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import Decorator, op
from asyncgraph.ops._indices import (
    COMBINING_COST,
    SORTING_COST,
    common_count,
    reduce_groups,
    require_weight_for_each,
)
from asyncgraph.ops._rules import host_size, shape_from_sizes
from asyncgraph.ops.math.bins import binned, require_countable
from asyncgraph.ops.sparse._ragged import row_count, row_ids, row_lengths
from asyncgraph.ops.sparse._sparse import (
    Sparse,
    SparseShapes,
    checked_shapes,
    checked_sizes,
    distinct_places,
)
from asyncgraph.shapes import Dim, Shape, element_count
from asyncgraph.values import Value

_WEIGHT = INDEX | only(dtypes.float32, dtypes.float64)


def _require_weights_fit(values: TensorSpec, weights: TensorSpec) -> None:
    """With no weights at all, each value counts as 1."""
    common_count(values=element_count(values.shape), weights=element_count(weights.shape) or None)


def _bin_count(values: TensorSpec, size: TensorSpec, weights: TensorSpec) -> Dim:
    _require_weights_fit(values, weights)
    return host_size(size, "size")


def _sparse_bincount_shape(
    indices: TensorSpec,
    values: TensorSpec,
    dense_shape: TensorSpec,
    size: TensorSpec,
    weights: TensorSpec,
) -> Shape:
    rank, bins = (
        checked_shapes(indices, values, dense_shape).rank,
        _bin_count(values, size, weights),
    )
    if rank == 0:
        raise InvalidArgumentError("cannot count the entries of a scalar")
    sizes = shape_from_sizes(dense_shape, "dense_shape")
    if sizes is None:
        return None
    return (bins,) if rank == 1 else (sizes[0], bins)


@op(
    "SparseBincount",
    "indices: int64, values: Tidx, host dense_shape: int64, host size: Tidx, weights: T "
    "-> output: T",
    Tidx=INDEX,
    T=_WEIGHT,
    shape=_sparse_bincount_shape,
    cost=COMBINING_COST,
)
def sparse_bincount(
    indices: Value,
    values: Value,
    dense_shape: list[int],
    size: int,
    weights: Value,
    *,
    binary_output: bool = False,
) -> Value:
    """How often each number below `size` occurs in each row, or the sum of its `weights`."""
    sizes = checked_sizes(indices, dense_shape)
    if len(sizes) == 1:
        return binned(0, values, weights, (1, size), binary_output)[0]
    return binned(indices[:, 0], values, weights, (sizes[0], size), binary_output)


def _ragged_bincount_shape(
    splits: TensorSpec, values: TensorSpec, size: TensorSpec, weights: TensorSpec
) -> Shape:
    return (row_count(splits), _bin_count(values, size, weights))


@op(
    "RaggedBincount",
    "splits: int64, values: Tidx, host size: Tidx, weights: T -> output: T",
    Tidx=INDEX,
    T=_WEIGHT,
    shape=_ragged_bincount_shape,
    cost=COMBINING_COST,
)
def ragged_bincount(
    splits: Value, values: Value, size: int, weights: Value, *, binary_output: bool = False
) -> Value:
    """`sparse_bincount` for the rows of a ragged tensor."""
    lengths = row_lengths(splits, values.size)
    shape = (len(lengths), size)
    return binned(row_ids(lengths), values.reshape(-1), weights, shape, binary_output)


def _sparse_counts(
    rows: Value,
    batch: int | None,
    values: Value,
    weights: Value,
    is_binary: bool,
    minlength: int,
    maxlength: int,
) -> Sparse:
    """`binned` with a sparse result, which is a vector if there is no `batch` size."""
    if min(minlength, maxlength) < -1:
        raise InvalidArgumentError(f"needs lengths of -1 or more, not {minlength} and {maxlength}")
    require_countable(values)
    points = np.column_stack([rows, values.reshape(-1)])
    amounts = weights.reshape(-1) if weights.size else np.ones(len(points), weights.dtype)
    if maxlength != -1:
        is_kept = points[:, 1] < maxlength
        points, amounts = points[is_kept], amounts[is_kept]
    places, groups = distinct_places(points)
    counts = reduce_groups(np.add, amounts, groups, len(places))
    if is_binary:
        counts[...] = 1
    size = max(int(values.max(initial=0)) + 1, minlength) if maxlength == -1 else maxlength
    if batch is None:
        return places[:, 1:], counts, np.array([size], np.int64)
    return places, counts, np.array([batch, size], np.int64)


def _sparse_count_op(name: str, inputs: str, shape: Rule) -> Decorator:
    return op(
        name,
        f"{inputs}, weights: output_type "
        "-> output_indices: int64, output_values: output_type, output_dense_shape: int64",
        T=INDEX,
        output_type=_WEIGHT,
        shape=shape,
        cost=SORTING_COST,
        sized_by_data=True,
    )


def _dense_count_shapes(values: TensorSpec, weights: TensorSpec) -> list[Shape]:
    require_weight_for_each(values, weights)
    rank = None if values.shape is None else len(values.shape)
    if rank not in (1, 2, None):
        raise InvalidArgumentError(f"needs a vector or a matrix, not a tensor of rank {rank}")
    return SparseShapes(None, rank).shapes()


@_sparse_count_op("DenseCountSparseOutput", "values: T", _dense_count_shapes)
def dense_count_sparse_output(
    values: Value,
    weights: Value,
    *,
    binary_output: bool,
    minlength: int = -1,
    maxlength: int = -1,
) -> Sparse:
    """How often each number occurs in each row, or the sum of its `weights`, as a sparse tensor."""
    rows = np.arange(values.size) // max(values.shape[-1], 1)
    count = len(values) if values.ndim == 2 else None
    return _sparse_counts(rows, count, values, weights, binary_output, minlength, maxlength)


def _sparse_count_shapes(
    indices: TensorSpec, values: TensorSpec, dense_shape: TensorSpec, weights: TensorSpec
) -> list[Shape]:
    _require_weights_fit(values, weights)
    rank = checked_shapes(indices, values, dense_shape).rank
    if rank == 0:
        raise InvalidArgumentError("cannot count the entries of a scalar")
    return SparseShapes(None, None if rank is None else min(rank, 2)).shapes()


@_sparse_count_op(
    "SparseCountSparseOutput", "indices: int64, values: T, dense_shape: int64", _sparse_count_shapes
)
def sparse_count_sparse_output(
    indices: Value,
    values: Value,
    dense_shape: Value,
    weights: Value,
    *,
    binary_output: bool,
    minlength: int = -1,
    maxlength: int = -1,
) -> Sparse:
    """`dense_count_sparse_output` for the entries of a sparse tensor."""
    sizes = checked_sizes(indices, dense_shape)
    if len(sizes) > 1:
        rows, count = indices[:, 0], sizes[0]
    else:
        rows, count = np.zeros_like(indices), None
    return _sparse_counts(rows, count, values, weights, binary_output, minlength, maxlength)


def _ragged_count_shapes(
    splits: TensorSpec, values: TensorSpec, weights: TensorSpec
) -> list[Shape]:
    _require_weights_fit(values, weights)
    row_count(splits)
    return SparseShapes(None, 2).shapes()


@_sparse_count_op("RaggedCountSparseOutput", "splits: int64, values: T", _ragged_count_shapes)
def ragged_count_sparse_output(
    splits: Value,
    values: Value,
    weights: Value,
    *,
    binary_output: bool,
    minlength: int = -1,
    maxlength: int = -1,
) -> Sparse:
    """`dense_count_sparse_output` for the rows of a ragged tensor."""
    rows, count = row_ids(row_lengths(splits, values.size)), len(splits) - 1
    return _sparse_counts(rows, count, values, weights, binary_output, minlength, maxlength)
