"""Dealing the slices of a tensor out to several, and putting them together again."""

import functools

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import moving_op, op
from asyncgraph.ops._handles import zeros
from asyncgraph.ops._indices import (
    SORTING_COST,
    labelled_rows,
    labelled_shape,
    partitioned,
    require_in_range,
)
from asyncgraph.shapes import Shape, merge_shapes
from asyncgraph.values import Value


def _partition_shape(data: TensorSpec, partitions: TensorSpec, *, num_partitions: int) -> Shape:
    if num_partitions < 1:
        raise InvalidArgumentError(f"cannot deal a tensor out to {num_partitions} partitions")
    row = labelled_shape(data, partitions, "partitions")
    return None if row is None else (None, *row)


@op(
    "DynamicPartition",
    "data: T, partitions: int32 -> outputs: num_partitions * T",
    shape=_partition_shape,
    cost=SORTING_COST,
    sized_by_data=True,
)
def dynamic_partition(data: Value, partitions: Value, *, num_partitions: int) -> list[Value]:
    """For each partition, the slices of `data` that have its number in `partitions`."""
    return partitioned(labelled_rows(data, partitions), partitions.reshape(-1), num_partitions)


def _stitch_shape(indices: list[TensorSpec], data: list[TensorSpec]) -> Shape:
    rows = (labelled_shape(part, at, "indices") for part, at in zip(data, indices, strict=True))
    row = functools.reduce(merge_shapes, rows)
    return None if row is None else (None, *row)


def _stitched_length(indices: list[Value]) -> int:
    return max(int(np.max(each, initial=-1)) for each in indices) + 1


def _known_stitch_shape(indices: list[TensorSpec], data: list[TensorSpec]) -> Shape:
    shape = _stitch_shape(indices, data)
    if shape is None or any(each.value is None for each in indices):
        return shape
    return (_stitched_length([each.value for each in indices]), *shape[1:])


@moving_op(
    "DynamicStitch",
    "indices: N * int32, data: N * T -> merged: T",
    shape=_stitch_shape,
    refined=_known_stitch_shape,
    cost=2,
    sized_by_data=True,
    aliases=("ParallelDynamicStitch",),
)
def dynamic_stitch(indices: list[Value], data: list[Value]) -> Value:
    """The slices of each of `data`, as the rows that its `indices` name. Later ones win."""
    length = _stitched_length(indices)
    merged = zeros((length, *data[0].shape[indices[0].ndim :]), data[0].dtype)
    for rows, part in zip(indices, data, strict=True):
        require_in_range(rows, length)
        merged[rows.reshape(-1)] = labelled_rows(part, rows)
    return merged
