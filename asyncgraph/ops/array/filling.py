"""Tensors filled by a pattern: one value, a sequence, or repeats of a tensor."""

import math
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError, ResourceExhaustedError
from asyncgraph.graph.batch_facts import (
    BatchFact,
    Positions,
    UnprovedError,
    dims_of,
    require_plain,
    require_shared,
)
from asyncgraph.graph.registry import Trait
from asyncgraph.graph.signature import BOOL, FLOAT, INDEX, INDEX32, NUMBER, SIGNED, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.symbolic_sizes import varying_symbols
from asyncgraph.ops import _handles
from asyncgraph.ops._batch.axes import Outputs, around_new_axis, constant_of, elementwise, follow
from asyncgraph.ops._batch.positions import as_numbers
from asyncgraph.ops._batch.sizes import filled_with, sizes_in, times
from asyncgraph.ops._define import moving_op, op
from asyncgraph.ops._handles import DATA, zeros
from asyncgraph.ops._rules import (
    host_size,
    require_scalars,
    require_single,
    same_shape,
    shape_from_sizes,
    single_number,
    single_value,
    with_rank,
)
from asyncgraph.shapes import Dim, Shape
from asyncgraph.values import Value

_COUNTABLE = FLOAT | SIGNED | only(dtypes.uint16, dtypes.uint32, dtypes.uint64)
_MAX_LENGTH = 2**62  # Nearer to the end of int64, NumPy's own sums of sizes wrap around.


def _fill_shape(dims: TensorSpec, value: TensorSpec) -> Shape:
    require_single(value, "value", max_rank=1)
    if dims.shape == ():  # A lone size stands for a vector of one.
        dims = TensorSpec(dims.dtype, (1,), None if dims.value is None else dims.value.reshape(1))
    return shape_from_sizes(dims, "dims")


@op(
    "Fill",
    "host dims: index_type, value: T -> output: T",
    index_type=INDEX32,
    shape=_fill_shape,
    batch=filled_with,
    traits=Trait.FILLS,
)
def fill(dims: list[int] | int, value: Value) -> Value:
    """A tensor of shape `dims` with the scalar `value` everywhere."""
    output = np.empty(dims, value.dtype)
    output[...] = value
    return output


@op("ZerosLike", "x: T -> y: T", shape=same_shape, cost=0.25, batch=elementwise, traits=Trait.FILLS)
def zeros_like(x: Value) -> Value:
    """Zeros, or empty strings, with the shape and dtype of `x`."""
    return _handles.zeros_like(x)


@op(
    "OnesLike",
    "x: T -> y: T",
    T=NUMBER | BOOL,
    shape=same_shape,
    cost=0.25,
    batch=elementwise,
    traits=Trait.FILLS,
)
def ones_like(x: Value) -> Value:
    """Ones with the shape and dtype of `x`."""
    output = np.empty(x.shape, x.dtype)
    output.fill(1)
    return output


def _empty_shape(shape: TensorSpec) -> Shape:
    return shape_from_sizes(shape, "shape")


@op("Empty", "host shape: int32 -> output: dtype", dtype=DATA, shape=_empty_shape, cost=0.25)
def _empty(shape: list[int], *, dtype: DType, init: bool = False) -> Value:
    """Zeros of this `shape`, whatever `init` says, so that no old memory ever shows."""
    return zeros(shape, dtype.dtype)


def _one_hot_shape(
    indices: TensorSpec,
    depth: TensorSpec,
    on_value: TensorSpec,
    off_value: TensorSpec,
    *,
    axis: int,
) -> Shape:
    require_scalars(on_value=on_value, off_value=off_value)
    size, shape = host_size(depth, "depth"), indices.shape
    if axis < -1 or (shape is not None and axis > len(shape)):
        raise InvalidArgumentError(f"needs -1 or an axis of its result as 'axis', not {axis}")
    if shape is None:
        return None
    return (*shape, size) if axis == -1 else (*shape[:axis], size, *shape[axis:])


def _one_hot_batch(
    indices: BatchFact,
    depth: BatchFact,
    on_value: BatchFact,
    off_value: BatchFact,
    *,
    axis: int,
    outputs: Outputs,
) -> BatchFact:
    require_shared(depth, on_value, off_value)
    if indices.padding == -1 and axis == -1:
        dims = (*dims_of(indices), *sizes_in(depth))
        return BatchFact(dims, is_unknown=True, padding=constant_of(off_value))
    return follow(outputs[0].shape, around_new_axis(indices, axis))


@moving_op(
    "OneHot",
    "indices: TI, host depth: int32, on_value: T, off_value: T -> output: T",
    TI=only(dtypes.uint8, dtypes.int8) | INDEX,
    shape=_one_hot_shape,
    batch=_one_hot_batch,
)
def one_hot(
    indices: Value, depth: int, on_value: Value, off_value: Value, *, axis: int = -1
) -> Value:
    """A new axis of size `depth`, with `on_value` at each index, if it has that, or `off_value`."""
    axis %= indices.ndim + 1
    before, after = indices.shape[:axis], indices.shape[axis:]
    output = np.empty((math.prod(before), depth, math.prod(after)), on_value.dtype)
    output[...] = off_value
    indices = indices.reshape(output.shape[::2])
    rows, columns = np.nonzero((indices >= 0) & (indices < depth))
    output[rows, indices[rows, columns], columns] = on_value
    return output.reshape(*before, depth, *after)


def _range_length(start: Any, limit: Any, delta: Any, dtype: DType) -> int:
    if delta == 0 or not (start <= limit if delta > 0 else start >= limit):
        raise InvalidArgumentError(f"cannot get from {start} to {limit} in steps of {delta}")
    if dtype.kind == "int":
        steps = -((start - limit) // delta)
    else:
        # Rounding in the dtype itself decides whether a last step near `limit` counts.
        number = dtype.dtype.type
        with np.errstate(all="ignore"):
            steps = float((number(limit) - number(start)) / number(delta))
    if not steps <= _MAX_LENGTH:
        raise InvalidArgumentError(f"needs too many steps of {delta} from {start} to {limit}")
    length: int = math.ceil(steps)
    return length


def _range_shape(start: TensorSpec, limit: TensorSpec, delta: TensorSpec, *, Tidx: DType) -> Shape:
    first = single_value(start, "start", max_rank=1)
    end = single_value(limit, "limit", max_rank=1)
    step = single_value(delta, "delta", max_rank=1)
    return (None if None in (first, end, step) else _range_length(first, end, step, Tidx),)


def _range_batch(start: BatchFact, limit: BatchFact, delta: BatchFact) -> BatchFact:
    if limit.sizes is None or (constant_of(start), constant_of(delta)) != (0, 1):
        raise UnprovedError("counts up to a number that depends on the rows")
    (count,) = sizes_in(limit)
    is_batch = count is not None and varying_symbols(count)
    return BatchFact(
        (count,), positions=Positions(count, covers=True) if count and is_batch else None
    )


@op(
    "Range",
    "host start: Tidx, host limit: Tidx, host delta: Tidx -> output: Tidx",
    Tidx=_COUNTABLE.defaulting_to(dtypes.int32),
    shape=_range_shape,
    batch=_range_batch,
    traits=Trait.FILLS,
    temporaries=2,
)
def range(start: Any, limit: Any, delta: Any, *, Tidx: DType) -> Value:
    """The numbers from `start` up to but not including `limit`, in steps of `delta`."""
    start, limit, delta = single_number(start), single_number(limit), single_number(delta)
    if Tidx is dtypes.int32:  # `arange` counts in float64, which is exact for these.
        return np.arange(start, limit, delta, dtype=np.int32)
    number = Tidx.dtype.type
    steps = np.arange(_range_length(start, limit, delta, Tidx)).astype(number, copy=False)
    return number(start) + steps * number(delta)


def _lin_space_shape(start: TensorSpec, stop: TensorSpec, num: TensorSpec) -> Shape:
    require_scalars(start=start, stop=stop)
    return (host_size(num, "num", least=1),)


@op(
    "LinSpace",
    "start: T, stop: T, host num: Tidx -> output: T",
    T=FLOAT,
    Tidx=INDEX32,
    shape=_lin_space_shape,
    cost=2,
    temporaries=2,
)
def linspace(start: Value, stop: Value, num: int) -> Value:
    """`num` evenly spaced numbers from `start` to `stop`, or `start` alone if `num` is 1."""
    number = start.dtype.type
    points = start + (stop - start) / number(num - 1) * np.arange(num).astype(number)
    points[-1] = stop
    points[0] = start
    return points


def _times(size: Dim, count: Dim) -> Dim:
    if size is None or count is None:
        return 0 if 0 in (size, count) else None
    return size * count


def _tile_shape(input: TensorSpec, multiples: TensorSpec) -> Shape:
    counts = shape_from_sizes(multiples, "multiples")
    if counts is None:
        return None if input.shape is None else tuple(_times(size, None) for size in input.shape)
    return tuple(map(_times, with_rank(input, len(counts), "input"), counts))


def _tile_batch(input: BatchFact, multiples: BatchFact) -> BatchFact:
    positions = None
    if input.positions and not input.positions.is_column:  # as a bucketized column has
        positions, input = input.positions._replace(covers=False), as_numbers(input)
    require_plain(input)
    counts = sizes_in(multiples)
    outer = input.outer if input.axis is None else times(input.outer, counts[input.axis])
    fact = BatchFact(tuple(map(times, dims_of(input), counts)), outer or 1)
    return fact if fact.axis is None else BatchFact(fact.dims, fact.outer, positions=positions)


@moving_op(
    "Tile",
    "input: T, host multiples: Tmultiples -> output: T",
    Tmultiples=INDEX32,
    shape=_tile_shape,
    batch=_tile_batch,
    temporaries=0.5,
)
def tile(input: Value, multiples: list[int]) -> Value:
    """`input` repeated `multiples[i]` times along each axis `i`."""
    shape = [size * count for size, count in zip(input.shape, multiples, strict=True)]
    if 0 in shape:
        return np.empty(shape, input.dtype)
    if math.prod(shape) > _MAX_LENGTH:
        raise ResourceExhaustedError(f"cannot make a tensor of shape {shape}")
    # From the last axis outwards, so that each repeat copies whole runs of finished elements.
    output, run = input, 1
    for size, count in zip(input.shape[::-1], multiples[::-1], strict=True):
        if count != 1:
            output = output.reshape(-1, run * size).repeat(count, 0)
        run *= size * count
    return output.reshape(shape)
