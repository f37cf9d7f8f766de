"""Pieces of shape rules that several families share.

A rule's errors are predicates ("needs a matrix"): the node is put before them as the subject.
"""

import functools
from collections.abc import Container
from typing import Any, TypeVar

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import PartialValue, TensorSpec
from asyncgraph.shapes import (
    MAX_RANK,
    Dim,
    Dims,
    Shape,
    broadcast_shapes,
    compatible,
    element_count,
    format_shape,
    merge_shapes,
)

T = TypeVar("T")

_MAX_HOST_ELEMENTS = 1 << 20


def scalar(*inputs: TensorSpec) -> Shape:
    """The shape rule of an op whose outputs, if it has any, are scalars whatever it is given."""
    return ()


def same_shape(x: TensorSpec, *others: TensorSpec) -> Shape:
    return x.shape


def passed_on(input: TensorSpec) -> TensorSpec:
    return TensorSpec(input.dtype, input.shape, input.value, False, input.partial, input.content)


def broadcast(x: TensorSpec, y: TensorSpec) -> Shape:
    return broadcast_shapes(x.shape, y.shape)


def equal_shapes(x: TensorSpec, y: TensorSpec) -> Shape:
    return merge_shapes(x.shape, y.shape)


def equal_unless_scalar(*inputs: TensorSpec) -> Shape:
    """Only scalars broadcast."""
    shapes = [each.shape for each in inputs if each.shape != ()]
    return functools.reduce(merge_shapes, shapes) if shapes else ()


def require_possible_rank(rank: Dim) -> None:
    if rank is not None and rank > MAX_RANK:
        raise InvalidArgumentError(f"cannot make a tensor of rank {rank}")


def with_rank(spec: TensorSpec, rank: int, name: str) -> Dims:
    """The sizes of the argument `name`, which must have exactly this rank."""
    if spec.shape is None:
        return (None,) * rank
    if len(spec.shape) != rank:
        raise InvalidArgumentError(f"needs {name!r} of rank {rank}, not {len(spec.shape)}")
    return spec.shape


def require_scalars(**arguments: TensorSpec) -> None:
    for name, spec in arguments.items():
        with_rank(spec, 0, name)


def with_shape(spec: TensorSpec, wanted: Dims, name: str) -> Dims:
    """All that is known of the sizes of the argument `name`, which must fit `wanted`."""
    if not compatible(spec.shape, wanted):
        raise InvalidArgumentError(
            f"needs {name!r} of shape {format_shape(wanted)}, not {format_shape(spec.shape)}"
        )
    return merge_shapes(spec.shape, wanted) or ()


def with_rank_at_least(spec: TensorSpec, rank: int, name: str) -> Shape:
    if spec.shape is not None and len(spec.shape) < rank:
        raise InvalidArgumentError(f"needs {name!r} of rank {rank} or more, not {len(spec.shape)}")
    return spec.shape


def host_value(spec: TensorSpec) -> Any:
    """A `host` argument as its kernel will get it, or `None` if that is not known yet."""
    if (element_count(spec.shape) or 0) > _MAX_HOST_ELEMENTS:
        raise InvalidArgumentError("has far too many sizes or axes")
    return None if spec.value is None else spec.value.tolist()


def host_entries(spec: TensorSpec) -> Any:
    """Like `host_value`, but if only some of the entries are known, the others are `None`."""
    return host_value(spec) if spec.partial is None else spec.partial.tolist()


def host_size(spec: TensorSpec, name: str, *, least: int = 0) -> Dim:
    """A scalar `host` argument that may not be below `least`, or `None` if it is not known yet."""
    with_rank(spec, 0, name)
    size: Dim = host_value(spec)
    if size is not None and size < least:
        raise InvalidArgumentError(f"needs {name!r} of {least} or more, not {size}")
    return size


def held_shapes(handle: TensorSpec, count: int = 1) -> list[Shape]:
    """For a `refined` rule: the shapes of the `count` components of an item that `handle` holds."""
    shapes = () if handle.content is None else handle.content.shapes()
    return list(shapes) if len(shapes) == count else [None] * count


def held_shape(handle: TensorSpec, *others: TensorSpec) -> Shape:
    """A `refined` rule: the shape of what `handle` holds, where an item is one tensor."""
    return held_shapes(handle)[0]


def sizes_spec(shape: Shape, dtype: DType) -> TensorSpec:
    """For a `refined` rule: the vector of the sizes in `shape`, with those that are known."""
    if shape is None:
        return TensorSpec(dtype, (None,))
    numbers = np.array([1 if size is None else size for size in shape], dtype.dtype)
    if None not in shape:
        return TensorSpec(dtype, numbers.shape, numbers)
    is_unknown = np.array([size is None for size in shape])
    return TensorSpec(dtype, numbers.shape, partial=PartialValue(numbers, is_unknown))


def shape_from_sizes(spec: TensorSpec, name: str) -> Shape:
    """The shape that a `host` vector of sizes spells out."""
    (rank,) = with_rank(spec, 1, name)
    require_possible_rank(rank)
    sizes = host_entries(spec)
    if sizes is None:
        return None if rank is None else (None,) * rank
    if any(size is not None and size < 0 for size in sizes):
        raise InvalidArgumentError(f"needs sizes of 0 or more, not {sizes}")
    return tuple(sizes)


def normalized_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidArgumentError(f"has no axis {axis} in a tensor of rank {rank}")
    return axis % rank


def with_size(dims: tuple[T, ...], axis: int, size: T) -> tuple[T, ...]:
    """`dims` with another size along `axis`, which is not negative."""
    return (*dims[:axis], size, *dims[axis + 1 :])


def reduced_dims(dims: tuple[T, ...], axes: Container[int], keep_dims: bool) -> tuple[T | int, ...]:
    """What a reduction along `axes` leaves of `dims`."""
    if keep_dims:
        return tuple(1 if axis in axes else size for axis, size in enumerate(dims))
    return tuple(size for axis, size in enumerate(dims) if axis not in axes)


def require_single(spec: TensorSpec, name: str, *, max_rank: int = MAX_RANK) -> None:
    shape = spec.shape
    if shape is not None and (len(shape) > max_rank or not compatible(shape, (1,) * len(shape))):
        raise InvalidArgumentError(
            f"needs a single value as {name!r}, not a tensor of shape {format_shape(shape)}"
        )


def single_value(spec: TensorSpec, name: str, *, max_rank: int = MAX_RANK) -> Any:
    """For a rule: the number in a `host` argument, or `None` if that is not known yet."""
    require_single(spec, name, max_rank=max_rank)
    return None if spec.value is None else spec.value.item()


def single_number(argument: Any) -> Any:
    """For a kernel: the number in a `host` argument."""
    while type(argument) is list:
        (argument,) = argument
    return argument
