"""Reducing the rows of a tensor that have the same segment id to one row."""

from typing import Any

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import INDEX, INDEX32, NUMBER, REAL, Types
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.positions import into_counted_rows, into_rows
from asyncgraph.ops._define import Decorator, op
from asyncgraph.ops._indices import (
    ANY_INDEX,
    COMBINING_COST,
    combine_rows,
    common_count,
    labelled_rows,
    labelled_shape,
    reduce_groups,
    require_in_range,
)
from asyncgraph.ops._memory_claims import claim_array
from asyncgraph.ops._numerics import highest_finite, lowest_finite, narrowed, widened
from asyncgraph.ops._rules import host_size, with_rank, with_rank_at_least
from asyncgraph.ops.math.arithmetic import truncated_quotient
from asyncgraph.shapes import Shape
from asyncgraph.values import Value


def segment_count(segment_ids: Value, data: Value) -> int:
    """The number of segments, of ids that must be sorted. Each is to get a row like `data`'s."""
    if not segment_ids.size:
        return 0
    if segment_ids[0] < 0 or (segment_ids[1:] < segment_ids[:-1]).any():
        raise InvalidArgumentError("needs segment ids that are 0 or more and never decrease")
    count = int(segment_ids[-1]) + 1
    claim_array((count, *data.shape[1:]), data.dtype)
    return count


def segment_sizes(segment_ids: Value, count: int, rank: int) -> Value:
    """The rows in each segment, or 1 for none, as a divisor for a tensor of this rank."""
    sizes = np.maximum(np.bincount(segment_ids, minlength=count), 1)
    return sizes.reshape(count, *[1] * (rank - 1))


def _sorted_shape(data: TensorSpec, segment_ids: TensorSpec) -> Shape:
    (count,) = with_rank(segment_ids, 1, "segment_ids")
    shape = with_rank_at_least(data, 1, "data")
    if shape is None:
        return None
    common_count(data=shape[0], segment_ids=count)
    return (None, *shape[1:])


def _sorted_op(name: str, types: Types) -> Decorator:
    return op(
        name,
        "data: T, segment_ids: Tindices -> output: T",
        T=types,
        Tindices=INDEX,
        batch=into_rows,
        shape=_sorted_shape,
        cost=COMBINING_COST,
        sized_by_data=True,
    )


@_sorted_op("SegmentSum", NUMBER)
def segment_sum(data: Value, segment_ids: Value) -> Value:
    """The sum of the rows of each segment. `segment_ids` is sorted, and has an id for each row."""
    return reduce_groups(np.add, data, segment_ids, segment_count(segment_ids, data))


@_sorted_op("SegmentProd", NUMBER)
def segment_prod(data: Value, segment_ids: Value) -> Value:
    """The product of the rows of each segment, by sorted `segment_ids`."""
    return reduce_groups(np.multiply, data, segment_ids, segment_count(segment_ids, data))


@_sorted_op("SegmentMin", REAL)
def segment_min(data: Value, segment_ids: Value) -> Value:
    """The least of the rows of each segment, by sorted `segment_ids`; 0 if it has none."""
    return reduce_groups(np.minimum, data, segment_ids, segment_count(segment_ids, data))


@_sorted_op("SegmentMax", REAL)
def segment_max(data: Value, segment_ids: Value) -> Value:
    """The greatest of the rows of each segment, by sorted `segment_ids`; 0 if it has none."""
    return reduce_groups(np.maximum, data, segment_ids, segment_count(segment_ids, data))


@_sorted_op("SegmentMean", NUMBER)
def segment_mean(data: Value, segment_ids: Value) -> Value:
    """The mean of the rows of each segment, by sorted `segment_ids`; 0 if it has none."""
    count = segment_count(segment_ids, data)
    sizes = segment_sizes(segment_ids, count, data.ndim)
    if data.dtype.kind in "iu":
        wide = f"{data.dtype.kind}8"
        sums = reduce_groups(np.add, data.astype(wide), segment_ids, count)
        return truncated_quotient(sums, sizes.astype(wide)).astype(data.dtype)
    sums = reduce_groups(np.add, widened(data), segment_ids, count)
    return narrowed(sums / sizes.astype(sums.dtype), data)


def _unsorted_shape(data: TensorSpec, segment_ids: TensorSpec, num_segments: TensorSpec) -> Shape:
    count = host_size(num_segments, "num_segments")
    row = labelled_shape(data, segment_ids, "segment_ids")
    return None if row is None else (count, *row)


def _unsorted_op(reduction: str, types: Types) -> Decorator:
    return op(
        f"UnsortedSegment{reduction}",
        "data: T, segment_ids: Tindices, host num_segments: Tnumsegments -> output: T",
        T=types,
        Tindices=ANY_INDEX,
        Tnumsegments=INDEX32,
        batch=into_counted_rows,
        shape=_unsorted_shape,
        cost=COMBINING_COST,
        aliases=(f"Segment{reduction}V2",),  # These only add a promise that the ids are sorted.
    )


def _reduce_unsorted(ufunc: np.ufunc, data: Value, ids: Value, count: int, initial: Any) -> Value:
    rows, ids = labelled_rows(data, ids), ids.reshape(-1)
    is_kept = ids >= 0
    if not is_kept.all():
        rows, ids = rows[is_kept], ids[is_kept]
    require_in_range(ids, count)
    return combine_rows(ufunc, np.full((count, *rows.shape[1:]), initial, data.dtype), ids, rows)


@_unsorted_op("Sum", NUMBER)
def unsorted_segment_sum(data: Value, segment_ids: Value, num_segments: int) -> Value:
    """The sum of the slices of each segment. Those with a negative id are left out."""
    return _reduce_unsorted(np.add, data, segment_ids, num_segments, 0)


@_unsorted_op("Prod", NUMBER)
def unsorted_segment_prod(data: Value, segment_ids: Value, num_segments: int) -> Value:
    """The product of the slices of each segment. Those with a negative id are left out."""
    return _reduce_unsorted(np.multiply, data, segment_ids, num_segments, 1)


@_unsorted_op("Min", REAL)
def unsorted_segment_min(data: Value, segment_ids: Value, num_segments: int) -> Value:
    """The least of the slices of each segment, or the dtype's highest finite value."""
    highest = highest_finite(data.dtype)
    return _reduce_unsorted(np.minimum, data, segment_ids, num_segments, highest)


@_unsorted_op("Max", REAL)
def unsorted_segment_max(data: Value, segment_ids: Value, num_segments: int) -> Value:
    """The greatest of the slices of each segment, or the dtype's lowest finite value."""
    lowest = lowest_finite(data.dtype)
    return _reduce_unsorted(np.maximum, data, segment_ids, num_segments, lowest)
