"""Making, picking from and converting ragged tensors, whose rows differ in length."""

import math
from typing import Any, Literal, TypeAlias

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, UnprovedError, dims_of, require_shared
from asyncgraph.graph.node import Node
from asyncgraph.graph.signature import FLOAT, INDEX, INDEX64
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.symbolic_sizes import Kind, symbol
from asyncgraph.ops._batch.positions import require_entries
from asyncgraph.ops._batch.sizes import sizes_in
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import DATA
from asyncgraph.ops._indices import SORTING_COST, common_count, require_in_range
from asyncgraph.ops._memory_claims import claim_array
from asyncgraph.ops._rules import (
    host_entries,
    host_size,
    require_possible_rank,
    with_rank,
    with_rank_at_least,
)
from asyncgraph.ops.sparse._ragged import (
    checked_splits_of,
    columns,
    nested_row_lengths,
    places_in_rows,
    row_count,
    row_lengths,
)
from asyncgraph.ops.sparse._sparse import SparseShapes, with_empty_rows_filled
from asyncgraph.shapes import (
    MAX_RANK,
    Dim,
    Shape,
    as_shape,
    broadcast_shapes,
    compatible,
    element_count,
    format_shape,
    merge_shapes,
)
from asyncgraph.values import Value

_Partitions: TypeAlias = tuple[Literal["FIRST_DIM_SIZE", "ROW_SPLITS", "VALUE_ROWIDS"], ...]

_COST = 10


def _range_shapes(starts: TensorSpec, limits: TensorSpec, deltas: TensorSpec) -> list[Shape]:
    bounds = {"starts": starts, "limits": limits, "deltas": deltas}
    counts = {
        name: with_rank(each, 1, name)[0] for name, each in bounds.items() if each.shape != ()
    }
    rows = common_count(**counts) if counts else 1
    return [(None if rows is None else rows + 1,), (None,)]


def _range_lengths(starts: Value, limits: Value, deltas: Value) -> Value:
    if not deltas.all():
        raise InvalidArgumentError("cannot count in steps of 0")
    is_empty = np.where(deltas > 0, limits <= starts, limits >= starts)
    if starts.dtype.kind == "i":
        # Without a sign, the distance between any two numbers fits.
        low, high = np.minimum(starts, limits), np.maximum(starts, limits)
        spans = high.astype(np.uint64) - low.astype(np.uint64)
        strides = abs(deltas.astype(np.int64)).astype(np.uint64)
        lengths = (spans - 1) // strides + 1
    else:
        lengths = np.ceil((limits - starts) / deltas)
    return np.where(is_empty, 0, lengths)


@op(
    "RaggedRange",
    "starts: T, limits: T, deltas: T -> rt_nested_splits: Tsplits, rt_dense_values: T",
    T=(FLOAT | INDEX).defaulting_to(dtypes.int32),
    Tsplits=INDEX64,
    shape=_range_shapes,
    cost=_COST,
    sized_by_data=True,
)
def ragged_range(
    starts: Value, limits: Value, deltas: Value, *, Tsplits: DType
) -> tuple[Value, Value]:
    """The splits and values of a row for each `range`. A scalar argument serves for all rows."""
    starts, limits, deltas = np.broadcast_arrays(*np.atleast_1d(starts, limits, deltas))
    splits = checked_splits_of(_range_lengths(starts, limits, deltas), Tsplits.dtype)
    lengths = np.diff(splits)
    steps = columns(lengths).astype(starts.dtype)
    return splits, starts.repeat(lengths) + steps * deltas.repeat(lengths)


def _gather_shapes(
    params_nested_splits: list[TensorSpec],
    params_dense_values: TensorSpec,
    indices: TensorSpec,
    *,
    OUTPUT_RAGGED_RANK: int,
) -> list[Shape]:
    for splits in params_nested_splits:
        row_count(splits)
    shape = with_rank_at_least(params_dense_values, 1, "params_dense_values")
    index_rank = OUTPUT_RAGGED_RANK + 1 - len(params_nested_splits)
    if not 0 <= index_rank <= MAX_RANK:
        raise InvalidArgumentError(f"cannot give {OUTPUT_RAGGED_RANK} ragged axes")
    with_rank(indices, index_rank, "indices")
    vectors: list[Shape] = [(None,)] * OUTPUT_RAGGED_RANK
    return [*vectors, None if shape is None else (None, *shape[1:])]


@op(
    "RaggedGather",
    "params_nested_splits: PARAMS_RAGGED_RANK * Tsplits, params_dense_values: Tvalues, "
    "indices: Tindices "
    "-> output_nested_splits: OUTPUT_RAGGED_RANK * Tsplits, output_dense_values: Tvalues",
    Tsplits=INDEX64,
    Tindices=INDEX,
    shape=_gather_shapes,
    cost=_COST,
    sized_by_data=True,
)
def ragged_gather(
    params_nested_splits: list[Value], params_dense_values: Value, indices: Value
) -> list[Value]:
    """The rows of a ragged tensor at `indices`: the splits of each ragged axis, then the values."""
    dtype, picked = params_nested_splits[0].dtype, indices.reshape(-1)
    require_in_range(picked, len(params_nested_splits[0]) - 1)
    results = [
        checked_splits_of(np.full(math.prod(indices.shape[:axis]), indices.shape[axis]), dtype)
        for axis in range(1, indices.ndim)
    ]
    nested_lengths = nested_row_lengths(params_nested_splits, params_dense_values)
    for splits, all_lengths in zip(params_nested_splits, nested_lengths, strict=True):
        lengths = all_lengths[picked]
        results.append(checked_splits_of(lengths, dtype))
        picked = splits[picked].repeat(lengths) + columns(lengths)
    # A scalar index takes the outermost axis away.
    return [*(results if indices.ndim else results[1:]), params_dense_values[picked]]


def _sparse_shapes(rt_nested_splits: list[TensorSpec], rt_dense_values: TensorSpec) -> list[Shape]:
    for splits in rt_nested_splits:
        row_count(splits)
    shape = with_rank_at_least(rt_dense_values, 1, "rt_dense_values")
    rank = len(rt_nested_splits) + len(shape or ())
    require_possible_rank(rank)
    return SparseShapes(element_count(shape), None if shape is None else rank).shapes()


@op(
    "RaggedTensorToSparse",
    "rt_nested_splits: RAGGED_RANK * Tsplits, rt_dense_values: T "
    "-> sparse_indices: int64, sparse_values: T, sparse_dense_shape: int64",
    Tsplits=INDEX64,
    shape=_sparse_shapes,
    cost=_COST,
)
def ragged_tensor_to_sparse(
    rt_nested_splits: list[Value], rt_dense_values: Value
) -> tuple[Value, Value, Value]:
    """The indices, values and shape of a sparse tensor with the elements of a ragged one."""
    nested_lengths = nested_row_lengths(rt_nested_splits, rt_dense_values)
    rows, inner = len(nested_lengths[0]), rt_dense_values.shape[1:]
    shape = np.array([rows, *(each.max(initial=0) for each in nested_lengths), *inner], np.int64)
    if not rt_dense_values.size:
        return np.empty((0, len(shape)), np.int64), rt_dense_values.reshape(-1), shape
    coordinates = [np.arange(rows, dtype=np.int64)]
    for lengths in nested_lengths:
        coordinates = [*(each.repeat(lengths) for each in coordinates), columns(lengths)]
    items, *within = np.indices(rt_dense_values.shape).reshape(rt_dense_values.ndim, -1)
    indices = np.stack([*(each[items] for each in coordinates), *within], 1)
    return indices, rt_dense_values.reshape(-1), shape


def _wanted_shape(shape: TensorSpec) -> Shape:
    """A vector with -1 for each size that is left to the data, or just -1 for them all."""
    if not shape.shape:
        if shape.value is not None and shape.value != -1:
            raise InvalidArgumentError(f"needs -1 or a vector as 'shape', not {shape.value}")
        return None
    (rank,) = with_rank(shape, 1, "shape")
    require_possible_rank(rank)
    return as_shape(host_entries(shape) or (None if rank is None else [None] * rank))


def _outer_sizes(tensors: list[TensorSpec], kinds: _Partitions) -> list[Dim]:
    """As many sizes as the partitions give axes. Only the first can be known."""
    common_count(row_partition_tensors=len(tensors), row_partition_types=len(kinds))
    if "FIRST_DIM_SIZE" in kinds[1:] or kinds[0] == "VALUE_ROWIDS" or kinds == ("FIRST_DIM_SIZE",):
        raise InvalidArgumentError(f"cannot make rows from the partitions {list(kinds)}")
    for tensor, kind in zip(tensors, kinds, strict=True):
        with_rank(tensor, int(kind != "FIRST_DIM_SIZE"), kind)
        if kind == "ROW_SPLITS":
            row_count(tensor)
    if kinds[0] == "FIRST_DIM_SIZE":
        return [None] * len(kinds)
    return [row_count(tensors[0]), *[None] * len(kinds)]


def _padded_shape(
    shape: TensorSpec,
    values: TensorSpec,
    default_value: TensorSpec,
    row_partition_tensors: list[TensorSpec],
    *,
    row_partition_types: _Partitions,
) -> Shape:
    wanted, given = _wanted_shape(shape), with_rank_at_least(values, 1, "values")
    rows, *ragged = _outer_sizes(row_partition_tensors, row_partition_types)
    if given is None:
        return wanted
    item = given[1:]
    if not compatible(broadcast_shapes(item, default_value.shape), item):
        raise InvalidArgumentError(f"cannot pad items of {format_shape(item)} with {default_value}")
    first, *others = merge_shapes(wanted, (None, *ragged, *item)) or ()
    return (rows if first is None and shape.value is not None else first, *others)


def _rows_and_columns(kind: str, partition: Value, rows: int) -> tuple[Value, Value]:
    """Where each item is that `partition` shares out among the rows."""
    if kind == "ROW_SPLITS":
        if len(partition) != rows + 1:
            raise InvalidArgumentError(f"has {len(partition)} row splits for {rows} rows")
        return places_in_rows(row_lengths(partition, partition[-1]))
    if (partition[1:] < partition[:-1]).any():
        raise InvalidArgumentError(f"needs row ids that never decrease, not {partition}")
    require_in_range(partition, rows)
    return partition, np.arange(len(partition)) - partition.searchsorted(partition)


def _padded_batch(
    shape: BatchFact,
    values: BatchFact,
    default_value: BatchFact,
    row_partition_tensors: list[BatchFact],
    *,
    row_partition_types: _Partitions,
    node: Node,
) -> BatchFact:
    require_shared(default_value)
    if row_partition_types != ("FIRST_DIM_SIZE", "VALUE_ROWIDS") or default_value.dims != ():
        raise UnprovedError("is not known to keep the rows apart")
    count, row_ids = row_partition_tensors
    (rows,), inner = sizes_in(count), dims_of(values)[1:]
    require_entries(row_ids, values, rows, is_column=False)
    first, width, *others = sizes_in(shape) if shape.dims else (-1, -1)
    if first not in (-1, rows) or width is None or any(size != -1 for size in others):
        raise UnprovedError("may cut or pad the batch", is_final=False)
    return BatchFact((rows, symbol(Kind.LONGEST, node.name) if width == -1 else width, *inner))


@op(
    "RaggedTensorToTensor",
    "host shape: Tshape, values: T, default_value: T, "
    "row_partition_tensors: num_row_partition_tensors * Tindex -> result: T",
    T=DATA,
    Tshape=INDEX,
    Tindex=INDEX,
    shape=_padded_shape,
    batch=_padded_batch,
    cost=_COST,
    sized_by_data=True,
)
def ragged_tensor_to_tensor(
    shape: Any,
    values: Value,
    default_value: Value,
    row_partition_tensors: list[Value],
    *,
    row_partition_types: _Partitions,
) -> Value:
    """A ragged tensor padded or cut to `shape`, where -1 stands for the longest row."""
    levels = list(zip(row_partition_types, row_partition_tensors, strict=True))
    first = row_partition_tensors[0]
    if row_partition_types[0] == "ROW_SPLITS":
        rows = len(first) - 1
    else:
        rows, levels = int(first), levels[1:]
    wanted = [-1] * (len(levels) + 1) if shape == -1 else shape
    sizes = [rows if wanted[0] == -1 else wanted[0]]
    coordinates: list[Value] = []
    for (kind, partition), size in zip(levels, wanted[1:], strict=False):
        parents, places = _rows_and_columns(kind, partition, rows)
        outer = [each[parents] for each in coordinates] if coordinates else [parents]
        coordinates = [*outer, places]
        sizes.append(places.max(initial=-1) + 1 if size == -1 else size)
        rows = len(places)
    if rows != len(values):
        raise InvalidArgumentError(f"has rows of {rows} items in all, but {len(values)} values")

    claim_array((*sizes, *values.shape[1:]), values.dtype)
    result = np.empty((*sizes, *values.shape[1:]), values.dtype)
    result[...] = default_value
    is_kept = np.all([each < size for each, size in zip(coordinates, sizes, strict=True)], 0)
    if not is_kept.all():
        coordinates, values = [each[is_kept] for each in coordinates], values[is_kept]
    result[tuple(coordinates)] = values
    return result


def _filled_shapes(
    value_rowids: TensorSpec, values: TensorSpec, nrows: TensorSpec, default_value: TensorSpec
) -> list[Shape]:
    with_rank(default_value, 0, "default_value")
    entries = common_count(
        value_rowids=with_rank(value_rowids, 1, "value_rowids")[0],
        values=with_rank(values, 1, "values")[0],
    )
    return [(None,), (None,), (host_size(nrows, "nrows"),), (entries,)]


@op(
    "RaggedFillEmptyRows",
    "value_rowids: int64, values: T, host nrows: int64, default_value: T -> output_value_rowids: "
    "int64, output_values: T, empty_row_indicator: bool, reverse_index_map: int64",
    shape=_filled_shapes,
    cost=SORTING_COST,
    sized_by_data=True,
)
def ragged_fill_empty_rows(
    value_rowids: Value, values: Value, nrows: int, default_value: Value
) -> tuple[Value, ...]:
    """`sparse_fill_empty_rows` for a ragged matrix that is given by the row of each value."""
    indices, *others = with_empty_rows_filled(value_rowids[:, None], values, nrows, default_value)
    return indices[:, 0], *others
