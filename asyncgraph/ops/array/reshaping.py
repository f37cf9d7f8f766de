"""Asking for a tensor's shape, and giving its elements another one."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import (
    BatchFact,
    UnprovedError,
    dims_of,
    holding_sizes,
    require_plain,
    require_shared,
)
from asyncgraph.graph.registry import Memory, Trait
from asyncgraph.graph.signature import INDEX32
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.symbolic_sizes import product, quotient, varying_symbols
from asyncgraph.ops._batch.axes import (
    Outputs,
    around_new_axis,
    constant_axes,
    constant_of,
    follow,
    in_place,
    rank_of,
    right_aligned,
    without_axes,
)
from asyncgraph.ops._batch.positions import as_numbers, regrouped
from asyncgraph.ops._batch.sizes import sizes_in, with_rest
from asyncgraph.ops._define import moving_op, op
from asyncgraph.ops._rules import (
    host_entries,
    normalized_axis,
    require_possible_rank,
    shape_from_sizes,
    single_number,
    single_value,
    sizes_spec,
    with_rank,
)
from asyncgraph.shapes import MAX_RANK, Dim, Shape, element_count, format_shape, is_known
from asyncgraph.values import Value

# A reshape is free unless its input is a strided view, which shapes do not show. It is costed as
# a quick copy, so that a large one stays off the event loop.
_RESHAPE_COST = 0.5

# The host knows the sizes of a tensor, wherever its elements are.
_SIZES_ON_HOST = {"CPU": ("output",), "GPU": ("output",)}


def _known_integers(numbers: Any, dtype: DType) -> TensorSpec:
    try:
        value = np.array(numbers, dtype.dtype)
    except OverflowError:
        raise InvalidArgumentError(f"cannot give {numbers} as {dtype}") from None
    return TensorSpec(dtype, value.shape, value)


def _count_of(shape: Shape) -> Dim:
    return 0 if shape is not None and 0 in shape else element_count(shape)


def _shape_spec(input: TensorSpec, *, out_type: DType) -> TensorSpec:
    _known_integers([size or 0 for size in input.shape or ()], out_type)  # They must fit.
    return sizes_spec(input.shape, out_type)


def _shape_batch(input: BatchFact) -> BatchFact:
    return holding_sizes(dims_of(input))


_measuring_op = functools.partial(
    op, memory=Memory.NEW, cost=0, host_memory=_SIZES_ON_HOST, traits=Trait.READS_SHAPE
)


@_measuring_op(
    "Shape", "input: T -> output: out_type", out_type=INDEX32, shape=_shape_spec, batch=_shape_batch
)
def shape(input: Value, *, out_type: DType) -> Value:
    """The sizes of `input`, as a vector."""
    return np.array(input.shape, out_type.dtype)


def _shape_specs(input: list[TensorSpec], *, out_type: DType) -> list[TensorSpec | Shape]:
    return [_shape_spec(each, out_type=out_type) for each in input]


def _shapes_batch(input: list[BatchFact]) -> list[BatchFact]:
    return list(map(_shape_batch, input))


@_measuring_op(
    "ShapeN",
    "input: N * T -> output: N * out_type",
    out_type=INDEX32,
    shape=_shape_specs,
    batch=_shapes_batch,
)
def shape_n(input: list[Value], *, out_type: DType) -> list[Value]:
    """The sizes of each of `input`."""
    return [np.array(each.shape, out_type.dtype) for each in input]


def _size_spec(input: TensorSpec, *, out_type: DType) -> TensorSpec | Shape:
    count = _count_of(input.shape)
    return () if count is None else _known_integers(count, out_type)


def _size_batch(input: BatchFact) -> BatchFact:
    return holding_sizes(product(dims_of(input)))


@_measuring_op(
    "Size", "input: T -> output: out_type", out_type=INDEX32, shape=_size_spec, batch=_size_batch
)
def size(input: Value, *, out_type: DType) -> Value:
    """The number of elements in `input`."""
    return out_type.dtype.type(input.size)


def _rank_spec(input: TensorSpec) -> TensorSpec | Shape:
    return () if input.shape is None else _known_integers(len(input.shape), dtypes.int32)


def _rank_batch(input: BatchFact) -> BatchFact:
    return holding_sizes(rank_of(input))


@_measuring_op("Rank", "input: T -> output: int32", shape=_rank_spec, batch=_rank_batch)
def rank(input: Value) -> Value:
    """The number of axes of `input`."""
    return np.int32(input.ndim)


def _open_size(old: Sequence[Any], sizes: list[int]) -> int:
    """What the -1 in `sizes` stands for. Beside a 0 any size would do, so zeros are left out."""
    count: int = math.prod(filter(None, old) if 0 in sizes else old)
    return count // math.prod(size for size in sizes if size > 0)


def _reshape_shape(tensor: TensorSpec, shape: TensorSpec) -> Shape:
    if shape.shape is None:
        return None
    (length,) = with_rank(shape, 1, "shape") if shape.shape else (1,)
    require_possible_rank(length)
    if shape.value is None:
        return None if length is None else (None,) * length

    sizes = shape.value.reshape(-1).tolist()
    if min(sizes, default=0) < -1 or sizes.count(-1) > 1:
        raise InvalidArgumentError(f"needs sizes of 0 or more and at most one -1, not {sizes}")
    open_size = _open_size(tensor.shape or (), sizes) if is_known(tensor.shape) else None
    dims = tuple(open_size if size == -1 else size for size in sizes)
    before, after = _count_of(tensor.shape), _count_of(dims)
    if before is not None and after is not None and before != after:
        raise InvalidArgumentError(f"cannot reshape {format_shape(tensor.shape)} to {sizes}")
    return dims


def _partly_reshaped(tensor: TensorSpec, shape: TensorSpec) -> Shape:
    """Where only one of the new sizes is unknown, the number of elements may show it."""
    plain = _reshape_shape(tensor, shape)
    if plain is None or shape.value is not None:
        return plain
    dims = [None if size is None or size < 0 else size for size in host_entries(shape) or plain]
    count, rest = element_count(tensor.shape), math.prod(size for size in dims if size is not None)
    if dims.count(None) == 1 and count is not None and rest and count % rest == 0:
        dims[dims.index(None)] = count // rest
    return tuple(dims)


def _reshape_inline(tensor: TensorSpec, shape: TensorSpec) -> str | None:
    has_no_zero = shape.value is not None and shape.value.all()
    return "{tensor}.reshape({shape})" if has_no_zero else None


def _reshape_batch(tensor: BatchFact, shape: BatchFact) -> BatchFact:
    """The elements keep their order, so what lies before the rows must still do so."""
    result = BatchFact(with_rest(sizes_in(shape), dims_of(tensor)))
    if tensor.axis is None:
        require_shared(tensor, result)
        return result
    require_plain(as_numbers(tensor))
    before, after = dims_of(tensor), dims_of(result)
    if result.axis is not None and None not in after[: result.axis]:
        size = after[result.axis]
        outer = quotient(
            product([*before[: tensor.axis], tensor.outer]), product(after[: result.axis])
        )
        is_same_count = varying_symbols(size) == varying_symbols(before[tensor.axis])
        if is_same_count and outer and quotient(size, outer):
            return regrouped(tensor, BatchFact(after, outer))
    raise UnprovedError("may move elements from one row to another", is_final=False)


_reshaping_op = functools.partial(moving_op, memory=Memory.VIEW, cost=0, traits=Trait.RESHAPE)


@_reshaping_op(
    "Reshape",
    "tensor: T, host shape: Tshape -> output: T",
    Tshape=INDEX32,
    shape=_partly_reshaped,
    cost=_RESHAPE_COST,
    inline=_reshape_inline,
    batch=_reshape_batch,
)
def reshape(tensor: Value, shape: list[int] | int) -> Value:
    """The elements of `tensor` in a new shape, in which one size may be -1 for "the rest"."""
    if not tensor.size and isinstance(shape, list):  # NumPy refuses a -1 beside a 0.
        shape = [_open_size(tensor.shape, shape) if size == -1 else size for size in shape]
    return tensor.reshape(shape)


def _expand_dims_shape(input: TensorSpec, dim: TensorSpec) -> Shape:
    axis = single_value(dim, "dim")
    if input.shape is None:
        return None
    new_rank = len(input.shape) + 1
    if axis is None:
        return (1 if all(size == 1 for size in input.shape) else None,) * new_rank
    axis = normalized_axis(axis, new_rank)
    return (*input.shape[:axis], 1, *input.shape[axis:])


def _expand_dims_batch(input: BatchFact, dim: BatchFact, *, outputs: Outputs) -> BatchFact:
    (axis,) = constant_axes(dim, rank_of(input) + 1)
    return regrouped(input, follow(outputs[0].shape, around_new_axis(as_numbers(input), axis)))


@_reshaping_op(
    "ExpandDims",
    "input: T, host dim: Tdim -> output: T",
    Tdim=INDEX32,
    shape=_expand_dims_shape,
    batch=_expand_dims_batch,
)
def expand_dims(input: Value, dim: Any) -> Value:
    """`input` with a new axis of size 1, which is axis `dim` of the result."""
    old = input.shape
    axis = single_number(dim) % (len(old) + 1)
    return input.reshape((*old[:axis], 1, *old[axis:]))


def _squeeze_shape(input: TensorSpec, *, squeeze_dims: tuple[int, ...]) -> Shape:
    if input.shape is None:
        return None
    if not squeeze_dims:
        return None if None in input.shape else tuple(size for size in input.shape if size != 1)
    axes = {normalized_axis(axis, len(input.shape)) for axis in squeeze_dims}
    for axis in axes:
        if input.shape[axis] not in (1, None):
            raise InvalidArgumentError(f"cannot drop axis {axis}, of size {input.shape[axis]}")
    return tuple(size for axis, size in enumerate(input.shape) if axis not in axes)


def _squeeze_batch(
    input: BatchFact, *, squeeze_dims: tuple[int, ...], outputs: Outputs
) -> BatchFact:
    if input.is_conjunction:
        return BatchFact(outputs[0].shape, is_conjunction=True)
    if not squeeze_dims:
        raise UnprovedError("drops the batch axis of a call that has one row")
    operand = without_axes(as_numbers(input), {axis % rank_of(input) for axis in squeeze_dims})
    return regrouped(input, follow(outputs[0].shape, operand))


@_reshaping_op("Squeeze", "input: T -> output: T", shape=_squeeze_shape, batch=_squeeze_batch)
def squeeze(input: Value, *, squeeze_dims: tuple[int, ...] = ()) -> Value:
    """`input` without its axes of size 1: those in `squeeze_dims`, or by default all of them."""
    if len(squeeze_dims) > 1:  # NumPy refuses an axis that is named twice.
        squeeze_dims = tuple({axis % input.ndim for axis in squeeze_dims})
    return input.squeeze(squeeze_dims or None)


def _transpose_shape(x: TensorSpec, perm: TensorSpec) -> Shape:
    (length,) = with_rank(perm, 1, "perm")
    if length is not None and length > MAX_RANK:
        raise InvalidArgumentError(f"cannot order {length} axes")
    dims = x.shape if length is None else with_rank(x, length, "x")
    if dims is None:
        return None
    order = host_entries(perm)
    if order is None:
        return dims if len(set(dims)) == 1 else (None,) * len(dims)
    if None in order:
        return tuple(None if at is None else dims[normalized_axis(at, len(dims))] for at in order)
    if len({normalized_axis(axis, len(dims)) for axis in order}) != len(dims):
        raise InvalidArgumentError(f"needs each axis once in 'perm', not {order}")
    return tuple(dims[axis] for axis in order)


def _transpose_batch(x: BatchFact, perm: BatchFact, *, outputs: Outputs) -> BatchFact:
    order = [axis % rank_of(x) for axis in constant_of(perm)]
    if x.transposed is not None and order == [1, 0]:
        return x.transposed
    return follow(outputs[0].shape, (x, map(order.index, range(rank_of(x)))))


@moving_op(
    "Transpose",
    "x: T, host perm: Tperm -> y: T",
    Tperm=INDEX32,
    shape=_transpose_shape,
    memory=Memory.VIEW,
    cost=0,
    inline="{x}.transpose({perm})",
    batch=_transpose_batch,
)
def transpose(x: Value, perm: list[int]) -> Value:
    """`x` with its axes reordered: axis `i` of the result is axis `perm[i]` of `x`."""
    return x.transpose(perm)


@op(
    "ConjugateTranspose",
    "x: T, host perm: Tperm -> y: T",
    Tperm=INDEX32,
    shape=_transpose_shape,
    batch=_transpose_batch,
)
def conjugate_transpose(x: Value, perm: list[int]) -> Value:
    """`transpose`, with the imaginary parts of complex numbers negated."""
    return (x.conjugate() if x.dtype.kind == "c" else x).transpose(perm)


def _broadcast_to_shape(input: TensorSpec, shape: TensorSpec) -> Shape:
    target = shape_from_sizes(shape, "shape")
    if input.shape is None or target is None:
        return target
    refusal = f"cannot broadcast {format_shape(input.shape)} to {format_shape(target)}"
    if len(input.shape) > len(target):
        raise InvalidArgumentError(refusal)
    dims = list(target)
    for axis, size in enumerate(input.shape, start=len(target) - len(input.shape)):
        if size not in (1, None):
            if dims[axis] not in (size, None):
                raise InvalidArgumentError(refusal)
            dims[axis] = size
    return tuple(dims)


def _broadcast_to_batch(input: BatchFact, shape: BatchFact, *, outputs: Outputs) -> BatchFact:
    target = BatchFact(sizes_in(shape), input.outer)
    operands = right_aligned(input, rank_of(target)), in_place(target)
    fact = follow(outputs[0].shape, *operands, broadcasts=True)
    if fact.axis != target.axis:
        raise UnprovedError("matches the rows with an axis of another size", is_final=False)
    return target


@moving_op(
    "BroadcastTo",
    "input: T, host shape: Tidx -> output: T",
    Tidx=INDEX32,
    shape=_broadcast_to_shape,
    batch=_broadcast_to_batch,
)
def broadcast_to(input: Value, shape: list[int]) -> Value:
    """`input` repeated along new leading axes and axes of size 1, until it has this `shape`."""
    # A view with strides of 0 takes longer to make than a small copy, and slows down its readers.
    output = np.empty(shape, input.dtype)
    output[...] = input
    return output
