"""Picking rows of a table and pooling them by segment, as an embedding of a bag of ids does."""

import functools
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from asyncgraph.graph.batch_facts import BatchFact
from asyncgraph.graph.signature import FLOAT, INDEX32, REAL
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.positions import into_counted_rows, into_rows, rows_at
from asyncgraph.ops._define import op
from asyncgraph.ops._indices import COMBINING_COST, common_count, reduce_groups, require_in_range
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import host_size, with_rank, with_rank_at_least
from asyncgraph.ops.array.gathering import gathered
from asyncgraph.ops.math.segments import segment_count, segment_sizes
from asyncgraph.shapes import Shape, element_count
from asyncgraph.values import Value

_Pooling: TypeAlias = Literal["Sum", "Mean", "SqrtN"]

_PICKS = "indices: Tidx, segment_ids: Tsegmentids"


def _pooled_shape(data: TensorSpec, indices: TensorSpec, segment_ids: TensorSpec) -> Shape:
    common_count(
        indices=with_rank(indices, 1, "indices")[0],
        segment_ids=with_rank(segment_ids, 1, "segment_ids")[0],
    )
    shape = with_rank_at_least(data, 1, "data")
    return None if shape is None else (None, *shape[1:])


def _counted_shape(
    data: TensorSpec, indices: TensorSpec, segment_ids: TensorSpec, rows: TensorSpec
) -> Shape:
    count = host_size(rows, "num_segments")
    shape = _pooled_shape(data, indices, segment_ids)
    return None if shape is None else (count, *shape[1:])


def _sparse_gradient_shapes(
    grad: TensorSpec, indices: TensorSpec, segment_ids: TensorSpec, dense_output_dim0: TensorSpec
) -> list[Shape]:
    host_size(dense_output_dim0, "dense_output_dim0")
    return [_pooled_shape(grad, indices, segment_ids), (None,)]


def _cost(
    data: TensorSpec, indices: TensorSpec, *others: TensorSpec, outputs: Sequence[TensorSpec]
) -> float:
    """Only what is picked counts, as `data` may be a huge table."""
    assert data.shape is not None
    picked = element_count((element_count(indices.shape), *data.shape[1:])) or 0
    return COMBINING_COST * picked + (element_count(outputs[0].shape) or 0)


def _pooled_batch(data: BatchFact, indices: BatchFact, segment_ids: BatchFact) -> BatchFact:
    return into_rows(rows_at(data, indices), segment_ids)


def _counted_batch(
    data: BatchFact, indices: BatchFact, segment_ids: BatchFact, num_segments: BatchFact
) -> BatchFact:
    return into_counted_rows(rows_at(data, indices), segment_ids, num_segments)


_pooling_op = functools.partial(op, T=FLOAT, Tidx=INDEX32, Tsegmentids=INDEX32, cost=_cost)
_open_op = functools.partial(
    _pooling_op,
    signature=f"data: T, {_PICKS} -> output: T",
    shape=_pooled_shape,
    sized_by_data=True,
    batch=_pooled_batch,
)
_counted_op = functools.partial(
    _pooling_op,
    signature=f"data: T, {_PICKS}, host num_segments: Tnumsegments -> output: T",
    Tnumsegments=INDEX32,
    shape=_counted_shape,
    batch=_counted_batch,
)
_gradient_op = functools.partial(
    _pooling_op,
    signature=f"grad: T, {_PICKS}, host output_dim0: int32 -> output: T",
    shape=_counted_shape,
)
_sparse_gradient_op = functools.partial(
    _pooling_op,
    signature=f"grad: T, {_PICKS}, host dense_output_dim0: int32 "
    "-> output: T, sorted_unique_indices: Tidx",
    shape=_sparse_gradient_shapes,
    sized_by_data=True,
)


def _scaled(pooling: _Pooling, segments: Value, segment_ids: Value) -> Value:
    """A row for each segment, divided as its number of members calls for."""
    if pooling == "Sum":
        return segments
    sizes = segment_sizes(segment_ids, len(segments), segments.ndim).astype(segments.dtype)
    return segments / (sizes if pooling == "Mean" else np.sqrt(sizes))


def _pooled(
    pooling: _Pooling, data: Value, indices: Value, segment_ids: Value, count: int | None = None
) -> Value:
    used = segment_count(segment_ids, data)
    if count is None:
        count = used
    require_in_range(segment_ids[-1:], count)
    rows = gathered(data, indices, axis=0, batch_rank=0)
    if pooling == "Sum":
        return reduce_groups(np.add, rows, segment_ids, count)
    sums = reduce_groups(np.add, widened(rows), segment_ids, count)
    return narrowed(_scaled(pooling, sums, segment_ids), data)


def _gradient(
    pooling: _Pooling, grad: Value, indices: Value, segment_ids: Value, count: int
) -> Value:
    require_in_range(segment_ids, len(grad))
    require_in_range(indices, count)
    shares = _scaled(pooling, widened(grad), segment_ids)[segment_ids]
    return narrowed(reduce_groups(np.add, shares, indices, count), grad)


def _sparse_gradient(
    pooling: _Pooling, grad: Value, indices: Value, segment_ids: Value, count: int
) -> tuple[Value, Value]:
    require_in_range(indices, count)
    rows, places = np.unique(indices, return_inverse=True)
    return _gradient(pooling, grad, places, segment_ids, len(rows)), rows


# `sparse_gradient` only tells TensorFlow which of the gradient ops to derive.


@_open_op("SparseSegmentSum", T=REAL)
def sparse_segment_sum(
    data: Value, indices: Value, segment_ids: Value, *, sparse_gradient: bool = False
) -> Value:
    """The sum of the rows of `data` at `indices`, for each of the sorted `segment_ids`."""
    return _pooled("Sum", data, indices, segment_ids)


@_open_op("SparseSegmentMean")
def sparse_segment_mean(
    data: Value, indices: Value, segment_ids: Value, *, sparse_gradient: bool = False
) -> Value:
    """The mean of the rows of `data` at `indices`, for each of the sorted `segment_ids`."""
    return _pooled("Mean", data, indices, segment_ids)


@_open_op("SparseSegmentSqrtN")
def sparse_segment_sqrt_n(
    data: Value, indices: Value, segment_ids: Value, *, sparse_gradient: bool = False
) -> Value:
    """`sparse_segment_sum`, with each sum divided by the square root of its number of terms."""
    return _pooled("SqrtN", data, indices, segment_ids)


@_counted_op("SparseSegmentSumWithNumSegments", T=REAL)
def sparse_segment_sum_with_num_segments(
    data: Value,
    indices: Value,
    segment_ids: Value,
    num_segments: int,
    *,
    sparse_gradient: bool = False,
) -> Value:
    """`sparse_segment_sum`, filled up with zeros to `num_segments` rows."""
    return _pooled("Sum", data, indices, segment_ids, num_segments)


@_counted_op("SparseSegmentMeanWithNumSegments")
def sparse_segment_mean_with_num_segments(
    data: Value,
    indices: Value,
    segment_ids: Value,
    num_segments: int,
    *,
    sparse_gradient: bool = False,
) -> Value:
    """`sparse_segment_mean`, filled up with zeros to `num_segments` rows."""
    return _pooled("Mean", data, indices, segment_ids, num_segments)


@_counted_op("SparseSegmentSqrtNWithNumSegments")
def sparse_segment_sqrt_n_with_num_segments(
    data: Value,
    indices: Value,
    segment_ids: Value,
    num_segments: int,
    *,
    sparse_gradient: bool = False,
) -> Value:
    """`sparse_segment_sqrt_n`, filled up with zeros to `num_segments` rows."""
    return _pooled("SqrtN", data, indices, segment_ids, num_segments)


@_gradient_op("SparseSegmentSumGrad")
def _sparse_segment_sum_grad(
    grad: Value, indices: Value, segment_ids: Value, output_dim0: int
) -> Value:
    """The gradient of `sparse_segment_sum` for its `data`, which has `output_dim0` rows."""
    return _gradient("Sum", grad, indices, segment_ids, output_dim0)


@_gradient_op("SparseSegmentMeanGrad")
def _sparse_segment_mean_grad(
    grad: Value, indices: Value, segment_ids: Value, output_dim0: int
) -> Value:
    """The gradient of `sparse_segment_mean` for its `data`, which has `output_dim0` rows."""
    return _gradient("Mean", grad, indices, segment_ids, output_dim0)


@_gradient_op("SparseSegmentSqrtNGrad")
def _sparse_segment_sqrt_n_grad(
    grad: Value, indices: Value, segment_ids: Value, output_dim0: int
) -> Value:
    """The gradient of `sparse_segment_sqrt_n` for its `data`, which has `output_dim0` rows."""
    return _gradient("SqrtN", grad, indices, segment_ids, output_dim0)


@_sparse_gradient_op("SparseSegmentSumGradV2")
def _sparse_segment_sum_grad_v2(
    grad: Value, indices: Value, segment_ids: Value, dense_output_dim0: int
) -> tuple[Value, Value]:
    """The rows of `_sparse_segment_sum_grad` that `indices` names, and which those are."""
    return _sparse_gradient("Sum", grad, indices, segment_ids, dense_output_dim0)


@_sparse_gradient_op("SparseSegmentMeanGradV2")
def _sparse_segment_mean_grad_v2(
    grad: Value, indices: Value, segment_ids: Value, dense_output_dim0: int
) -> tuple[Value, Value]:
    """The rows of `_sparse_segment_mean_grad` that `indices` names, and which those are."""
    return _sparse_gradient("Mean", grad, indices, segment_ids, dense_output_dim0)


@_sparse_gradient_op("SparseSegmentSqrtNGradV2")
def _sparse_segment_sqrt_n_grad_v2(
    grad: Value, indices: Value, segment_ids: Value, dense_output_dim0: int
) -> tuple[Value, Value]:
    """The rows of `_sparse_segment_sqrt_n_grad` that `indices` names, and which those are."""
    return _sparse_gradient("SqrtN", grad, indices, segment_ids, dense_output_dim0)
