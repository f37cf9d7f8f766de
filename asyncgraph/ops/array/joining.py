"""Joining tensors along an axis, and cutting one into several."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.batch_facts import BatchFact, dims_of, require_shared
from asyncgraph.graph.signature import INDEX, INDEX32, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import (
    Outputs,
    around_new_axis,
    constant_axes,
    follow,
    in_place,
    rank_of,
    without_axes,
)
from asyncgraph.ops._batch.positions import as_first_column
from asyncgraph.ops._define import moving_op, op
from asyncgraph.ops._rules import (
    host_entries,
    host_value,
    normalized_axis,
    single_number,
    single_value,
    with_rank,
    with_rank_at_least,
    with_size,
)
from asyncgraph.shapes import Dim, Shape, compatible, format_shape, merge_shapes
from asyncgraph.values import Value

_MAX_INLINE_PARTS = 8
_WHOLE_AXIS = (slice(None),)


def _joined_shape(values: list[TensorSpec], axis: int | None) -> Shape:
    if len(values) < 2:
        raise InvalidArgumentError("needs at least two tensors to join")
    shapes = [each.shape for each in values if each.shape is not None]
    if not shapes:
        return None
    rank = len(shapes[0])
    if rank == 0:
        raise InvalidArgumentError("cannot join scalars, which have no axis; use pack")
    if any(len(shape) != rank for shape in shapes):
        raise InvalidArgumentError("cannot join tensors of different ranks")
    if axis is None:
        return (None,) * rank

    axis = normalized_axis(axis, rank)
    across: Shape = None
    for shape in shapes:
        others = with_size(shape, axis, None)
        if not compatible(across, others):
            raise InvalidArgumentError(
                f"cannot join {format_shape(shape)} to {format_shape(across)} along axis {axis}"
            )
        across = merge_shapes(across, others)
    assert across is not None
    sizes = [size for shape in shapes if (size := shape[axis]) is not None]
    return with_size(across, axis, sum(sizes) if len(sizes) == len(values) else None)


def _concat_shape(values: list[TensorSpec], axis: TensorSpec) -> Shape:
    return _joined_shape(values, single_value(axis, "axis", max_rank=1))


def _concat_batch(values: list[BatchFact], axis: BatchFact, *, outputs: Outputs) -> BatchFact:
    rank = rank_of(values[0])
    joined, positions = constant_axes(axis, rank), None
    if joined == {rank - 1} and dims_of(values[0])[-1] == 1:
        values, positions = as_first_column(values)
    fact = follow(outputs[0].shape, *(in_place(each, joined) for each in values))
    return dataclasses.replace(fact, positions=positions)


@moving_op(
    "ConcatV2",
    "values: N * T, host axis: Tidx -> output: T",
    Tidx=INDEX32,
    shape=_concat_shape,
    batch=_concat_batch,
)
def concat(values: list[Value], axis: Any) -> Value:
    """Two or more tensors joined along `axis`. Their other sizes must be equal."""
    return np.concatenate(values, single_number(axis))


def _concat_axis_first_shape(concat_dim: TensorSpec, values: list[TensorSpec]) -> Shape:
    return _joined_shape(values, single_value(concat_dim, "concat_dim", max_rank=1))


@moving_op(
    "Concat", "host concat_dim: int32, values: N * T -> output: T", shape=_concat_axis_first_shape
)
def _concat_axis_first(concat_dim: Any, values: list[Value]) -> Value:
    return np.concatenate(values, single_number(concat_dim))


def _offsets_shape(concat_dim: TensorSpec, shape: list[TensorSpec]) -> Shape:
    with_rank(concat_dim, 0, "concat_dim")
    lengths: list[Shape] = [with_rank(each, 1, "shape") for each in shape]
    return functools.reduce(merge_shapes, lengths)


@op(
    "ConcatOffset",
    "concat_dim: int32, shape: N * shape_type -> offset: N * shape_type",
    shape_type=INDEX32,
    shape=_offsets_shape,
)
def _concat_offset(concat_dim: Value, shape: list[Value]) -> list[Value]:
    """Where tensors of these shapes begin, once they are joined along `concat_dim`."""
    sizes = np.array(shape)
    axis = normalized_axis(int(concat_dim), sizes.shape[1])
    if np.delete(sizes != sizes[0], axis, 1).any():
        raise InvalidArgumentError(f"cannot join the shapes {sizes.tolist()} along axis {axis}")
    offsets = np.zeros_like(sizes)
    offsets[1:, axis] = sizes[:-1, axis].cumsum()
    return list(offsets)


def _parallel_concat_shape(values: list[TensorSpec], *, shape: ShapeAttr) -> Shape:
    each = functools.reduce(merge_shapes, (with_rank_at_least(v, 1, "values") for v in values))
    if each is None:
        return shape.dims
    if each[0] not in (1, None):
        raise InvalidArgumentError(f"needs tensors of one row each, not {each[0]}")
    return merge_shapes(shape.dims, with_size(each, 0, len(values)))


@moving_op("ParallelConcat", "values: N * T -> output: T", shape=_parallel_concat_shape)
def _parallel_concat(values: list[Value], *, shape: ShapeAttr) -> Value:
    """Tensors of one row each, joined into one of this `shape`."""
    return np.concatenate(values)


def _pack_shape(values: list[TensorSpec], *, axis: int) -> Shape:
    shape = functools.reduce(merge_shapes, (each.shape for each in values))
    if shape is None:
        return None
    axis = normalized_axis(axis, len(shape) + 1)
    return (*shape[:axis], len(values), *shape[axis:])


def _pack_batch(values: list[BatchFact], *, axis: int, outputs: Outputs) -> BatchFact:
    positions, first = None, values[0]
    if axis == 0 and first.positions and rank_of(first) == 1:
        # A bucketized column stacks its sparse indices as rows, and then transposes them.
        swapped = [TensorSpec(outputs[0].dtype, (None, len(values)))]
        columns = _pack_batch(values, axis=1, outputs=swapped)
        return BatchFact(dims_of(columns)[::-1], is_unknown=True, transposed=columns)
    if axis in (-1, rank_of(first)) and first.positions and not first.positions.is_column:
        values, positions = as_first_column(values)
    fact = follow(outputs[0].shape, *(around_new_axis(each, axis) for each in values))
    return dataclasses.replace(fact, positions=positions)


@moving_op("Pack", "values: N * T -> output: T", shape=_pack_shape, batch=_pack_batch)
def pack(values: list[Value], *, axis: int = 0) -> Value:
    """Tensors of one shape stacked along a new axis, which is axis `axis` of the result."""
    first = values[0]
    axis %= first.ndim + 1
    if axis == 0 and not first.dtype.hasobject:  # It would keep 0-d object arrays as elements.
        return np.array(values, first.dtype)
    new_axis = (*_WHOLE_AXIS * axis, None)
    return np.concatenate([value[new_axis] for value in values], axis)


def _unpack_shape(value: TensorSpec, *, num: int, axis: int) -> Shape:
    if value.shape is None:
        return None
    axis = normalized_axis(axis, len(value.shape))
    if value.shape[axis] not in (num, None):
        raise InvalidArgumentError(f"expects {num} parts, but axis {axis} has {value.shape[axis]}")
    return (*value.shape[:axis], *value.shape[axis + 1 :])


def _unpack_batch(value: BatchFact, *, axis: int, outputs: Outputs) -> list[BatchFact]:
    return [follow(spec.shape, without_axes(value, {axis % rank_of(value)})) for spec in outputs]


@moving_op(
    "Unpack", "value: T -> output: num * T", shape=_unpack_shape, cost=0, batch=_unpack_batch
)
def unpack(value: Value, *, num: int, axis: int = 0) -> list[Value]:
    """The `num` slices of `value` along `axis`, each without that axis."""
    leading = _WHOLE_AXIS * (axis % value.ndim)
    return [value[(*leading, position)] for position in range(num)]


def _cut(value: Value, axis: int, sizes: Iterable[int]) -> list[Value]:
    leading = _WHOLE_AXIS * (axis % value.ndim)
    parts, start = [], 0
    for size in sizes:
        parts.append(value[(*leading, slice(start, start + size))])
        start += size
    return parts


def _splittable_shape(value: TensorSpec, num_split: int) -> Shape:
    if num_split < 1:
        raise InvalidArgumentError(f"cannot cut a tensor into {num_split} parts")
    return with_rank_at_least(value, 1, "value")


def _split_shape(split_dim: TensorSpec, value: TensorSpec, *, num_split: int) -> Shape:
    with_rank(split_dim, 0, "split_dim")
    shape, axis = _splittable_shape(value, num_split), host_value(split_dim)
    if shape is None:
        return None
    if axis is None:
        return shape if num_split == 1 else (None,) * len(shape)
    axis = normalized_axis(axis, len(shape))
    size = shape[axis]
    if size is None:
        return shape
    if size % num_split:
        raise InvalidArgumentError(f"cannot cut a size of {size} into {num_split} equal parts")
    return with_size(shape, axis, size // num_split)


def _split_inline(split_dim: TensorSpec, value: TensorSpec, *, num_split: int) -> str | None:
    axis = single_value(split_dim, "split_dim")
    part = _split_shape(split_dim, value, num_split=num_split)
    if axis is None or not part or not (size := part[axis]) or num_split > _MAX_INLINE_PARTS:
        return None
    leading = ":, " * (axis % len(part))
    parts = (
        f"{{value}}[{leading}{index * size}:{(index + 1) * size}]" for index in range(num_split)
    )
    return f"[{', '.join(parts)}]"


def _split_batch(split_dim: BatchFact, value: BatchFact, *, outputs: Outputs) -> list[BatchFact]:
    operand = in_place(value, constant_axes(split_dim, rank_of(value)))
    return [follow(spec.shape, operand) for spec in outputs]


@moving_op(
    "Split",
    "host split_dim: int32, value: T -> output: num_split * T",
    shape=_split_shape,
    inline=_split_inline,
    cost=0,
    batch=_split_batch,
)
def split(split_dim: int, value: Value, *, num_split: int) -> list[Value]:
    """`value` cut into `num_split` equal parts along the axis `split_dim`."""
    return _cut(value, split_dim, [value.shape[split_dim] // num_split] * num_split)


def _part_sizes(sizes: list[int], total: Dim) -> list[Dim]:
    """`sizes` with its -1, if it has one, replaced by what the others leave of `total`."""
    if min(sizes) < -1 or sizes.count(-1) > 1:
        raise InvalidArgumentError(f"needs sizes of 0 or more and at most one -1, not {sizes}")
    rest = None if total is None else total - sum(size for size in sizes if size != -1)
    if rest is not None and (rest < 0 or (rest > 0 and -1 not in sizes)):
        raise InvalidArgumentError(f"cannot cut a size of {total} into {sizes}")
    return [rest if size == -1 else size for size in sizes]


def _split_v_shapes(
    value: TensorSpec, size_splits: TensorSpec, split_dim: TensorSpec, *, num_split: int
) -> Shape | list[Shape]:
    shape, axis = _splittable_shape(value, num_split), single_value(split_dim, "split_dim")
    (count,) = with_rank(size_splits, 1, "size_splits")
    if count not in (num_split, None):
        raise InvalidArgumentError(f"has {count} sizes for {num_split} parts")
    if shape is None:
        return None
    if axis is None:
        return (None,) * len(shape)
    axis = normalized_axis(axis, len(shape))
    sizes = host_entries(size_splits)
    if sizes is None:
        return with_size(shape, axis, None)
    if None in sizes:
        return [with_size(shape, axis, None if (size or 0) < 0 else size) for size in sizes]
    return [with_size(shape, axis, size) for size in _part_sizes(sizes, shape[axis])]


def _split_sizes_batch(
    value: BatchFact, size_splits: BatchFact, split_dim: BatchFact, *, outputs: Outputs
) -> list[BatchFact]:
    require_shared(size_splits)
    return _split_batch(split_dim, value, outputs=outputs)


@moving_op(
    "SplitV",
    "value: T, host size_splits: Tlen, host split_dim: int32 -> output: num_split * T",
    Tlen=(only(dtypes.int8) | INDEX).defaulting_to(dtypes.int64),
    shape=_split_v_shapes,
    cost=0,
    batch=_split_sizes_batch,
)
def split_v(value: Value, size_splits: list[int], split_dim: Any) -> list[Value]:
    """`value` cut along `split_dim` into `num_split` parts of given sizes; -1 takes the rest."""
    axis = single_number(split_dim)
    if -1 in size_splits:
        rest = value.shape[axis] - (sum(size_splits) + 1)
        size_splits = [rest if size == -1 else size for size in size_splits]
    return _cut(value, axis, size_splits)
