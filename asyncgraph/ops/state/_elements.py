"""Cutting a tensor into the elements of a tensor array or list, and joining them again."""

import itertools
from collections.abc import Sequence

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError, ResourceExhaustedError, UnimplementedError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._handles import unwrapped, zeros
from asyncgraph.ops._memory_claims import claim_array
from asyncgraph.ops._rules import with_rank, with_rank_at_least
from asyncgraph.shapes import Dim, Shape, compatible, element_count, format_shape, is_known
from asyncgraph.values import Value, read_only

# Each element is an object of over a hundred bytes, even if it is a row of a tensor that takes
# no memory. This bounds what one op handles at once, not the length of an array or a list.
MAX_ELEMENTS = 1 << 22

COST_PER_ELEMENT = 500.0


def require_few_enough(count: Dim) -> None:
    if count is not None and count > MAX_ELEMENTS:
        raise ResourceExhaustedError(f"cannot handle {count} elements at once, only {MAX_ELEMENTS}")


def vector_length(vector: TensorSpec, name: str) -> Dim:
    """The length of an argument that has an entry for each element."""
    (count,) = with_rank(vector, 1, name)
    require_few_enough(count)
    return count


def check_scatter(tensor: TensorSpec, indices: TensorSpec, name: str) -> None:
    shape, count = with_rank_at_least(tensor, 1, name), vector_length(indices, "indices")
    if shape is not None and not compatible(shape[:1], (count,)):
        raise InvalidArgumentError(f"has {shape[0]} rows but {count} indices")


def cutting_cost(counted: TensorSpec) -> float:
    """Of making an element, which is only a view, for each row of `counted`."""
    assert counted.shape is not None
    return COST_PER_ELEMENT * (counted.shape[0] or 0)


def stacking_cost(*inputs: TensorSpec, outputs: Sequence[TensorSpec]) -> float:
    return cutting_cost(outputs[0]) + (element_count(outputs[0].shape) or 0)


def require_fit(shape: Shape, element_shape: Shape) -> None:
    if not compatible(shape, element_shape):
        raise InvalidArgumentError(
            f"has an element of shape {format_shape(shape)} "
            f"where {format_shape(element_shape)} is needed"
        )


def require_known(shape: Shape) -> tuple[int, ...]:
    if not is_known(shape):
        raise InvalidArgumentError(
            "needs the full shape of an element that was never written, "
            f"but knows only {format_shape(shape)}"
        )
    return shape  # type: ignore[return-value]


def blank_element(shape: Shape, dtype: DType) -> Value:
    """The zeros that stand for an element that was never written."""
    if dtype.kind == "handle":
        raise UnimplementedError(f"cannot make up a {dtype} for an element that was never written")
    return read_only(unwrapped(zeros(require_known(shape), dtype.dtype)))


def rows(tensor: Value) -> list[Value]:
    tensor = read_only(tensor)
    if tensor.dtype.hasobject:  # Iterating over a vector gives bare `bytes`.
        return list(map(unwrapped, tensor))
    return list(tensor)


def pieces(tensor: Value, lengths: Value) -> list[Value]:
    """Consecutive runs of rows, which must use them all."""
    sizes = lengths.tolist()
    if min(sizes, default=0) < 0 or sum(sizes) != len(tensor):
        raise InvalidArgumentError(f"cannot cut {len(tensor)} rows into the lengths {lengths}")
    tensor = read_only(tensor)
    bounds = itertools.accumulate(sizes, initial=0)
    return [tensor[start:stop] for start, stop in itertools.pairwise(bounds)]


def stacked(elements: Sequence[Value], shape: tuple[int, ...], dtype: DType) -> Value:
    """Elements of this shape along a new first axis, with zeros for each `None`."""
    claim_array((len(elements), *shape), dtype.dtype)
    result = zeros((len(elements), *shape), dtype.dtype)
    for index, element in enumerate(elements):
        if element is not None:
            if element.shape != shape:
                require_fit(element.shape, shape)
            result[index, ...] = element
    return result


def row_shape(shape: Shape) -> Shape:
    """The shape of one row of an element that is to be concatenated or was split off."""
    if shape == ():
        raise InvalidArgumentError("needs elements of rank 1 or more, not scalars")
    return None if shape is None else shape[1:]


def any_number_of_rows(shape: Shape) -> Shape:
    row = row_shape(shape)
    return None if row is None else (None, *row)


def concatenated(
    elements: Sequence[Value], row: tuple[int, ...], dtype: DType
) -> tuple[Value, Value]:
    """Elements whose rows have the shape `row`, joined, and the length of each."""
    for shape in {element.shape for element in elements}:
        require_fit(shape, (None, *row))
    claim_array((sum(map(len, elements)), *row), dtype.dtype)
    joined = np.concatenate(elements) if elements else zeros((0, *row), dtype.dtype)
    return joined, np.array([len(element) for element in elements], np.int64)
