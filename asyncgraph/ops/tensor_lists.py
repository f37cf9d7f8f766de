"""Tensor lists: sequences as values. An op that writes gives a new list and leaves the old as is.

An `element_shape` argument is a vector with -1 for each unknown size, or the scalar -1 for an
unknown rank. An element that was never written reads as zeros, if its shape can be worked out.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from asyncgraph.dtypes import DType, variant
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import INDEX, INDEX32
from asyncgraph.graph.spec import Content, TensorSpec
from asyncgraph.ops import _elements
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import DATA, scalar, wrong_dtype, wrong_kind
from asyncgraph.ops._rules import (
    held_shapes,
    host_entries,
    sizes_spec,
    with_rank,
    with_rank_at_least,
)
from asyncgraph.ops._sparse_vector import SparseVector
from asyncgraph.shapes import MAX_RANK, Dim, Shape, as_shape, is_known, merge_shapes
from asyncgraph.values import Handle, Value, is_same, read_only

__all__ = [
    "empty_tensor_list",
    "tensor_list_concat",
    "tensor_list_element_shape",
    "tensor_list_from_tensor",
    "tensor_list_gather",
    "tensor_list_get_item",
    "tensor_list_length",
    "tensor_list_pop_back",
    "tensor_list_push_back",
    "tensor_list_reserve",
    "tensor_list_resize",
    "tensor_list_scatter",
    "tensor_list_scatter_into_existing_list",
    "tensor_list_set_item",
    "tensor_list_split",
    "tensor_list_stack",
]

_UNKNOWN = -1


class TensorList(Handle):
    """Never changed once made, so any number of threads may share it."""

    __slots__ = ("element_dtype", "element_shape", "elements", "max_length")

    def __init__(
        self,
        elements: SparseVector,
        element_dtype: DType,
        element_shape: Shape,
        max_length: int = _UNKNOWN,
    ) -> None:
        self.elements = elements
        self.element_dtype = element_dtype
        self.element_shape = element_shape
        self.max_length = max_length  # It holds back only `tensor_list_push_back`.

    def has_content_of(self, other: Any) -> bool:
        def outline(each: TensorList) -> tuple[object, ...]:
            return each.elements.length, each.element_dtype, each.element_shape, each.max_length

        if type(other) is not TensorList or outline(self) != outline(other):
            return False
        pairs = zip_longest(self.elements.filled(), other.elements.filled(), fillvalue=(-1, None))
        return all(i == j and is_same(a, b) for (i, a), (j, b) in pairs)

    def holding(self, elements: SparseVector) -> "TensorList":
        return TensorList(elements, self.element_dtype, self.element_shape, self.max_length)

    def get(self, index: int) -> Value | None:
        if not 0 <= index < self.elements.length:
            raise self.out_of_range(index)
        return self.elements.get(index)

    def with_element(self, index: int, element: Value) -> "TensorList":
        """A list that has `element` at `index`, and is longer than this one if it must be."""
        if index < 0:
            raise self.out_of_range(index)
        if element.shape != self.element_shape:
            _elements.require_fit(element.shape, self.element_shape)
        elements = self.elements
        if index >= elements.length:
            elements = elements.resized(index + 1)
        return self.holding(elements.with_item(index, read_only(element)))

    def with_rows(self, indices: Value, tensor: Value) -> "TensorList":
        result = self
        for index, row in zip(indices.tolist(), _elements.rows(tensor), strict=True):
            result = result.with_element(index, row)
        return result

    def all_elements(self) -> list[Value | None]:
        _elements.require_few_enough(self.elements.length)
        elements: list[Value | None] = [None] * self.elements.length
        for index, element in self.elements.filled():
            elements[index] = element
        return elements

    def shape_given(self, element_shape: Any, witnesses: Iterable[Value | None] = ()) -> Shape:
        """What the list and an op's argument say of an element, or else what `witnesses` show."""
        shape = merge_shapes(self.element_shape, _decoded(element_shape))
        if not is_known(shape):
            for each in {element.shape for element in witnesses if element is not None}:
                shape = merge_shapes(shape, each)
        return shape

    def out_of_range(self, index: int) -> InvalidArgumentError:
        length = self.elements.length
        return InvalidArgumentError(f"has no index {index} in a list of length {length}")


def _opened(handle: Handle, dtype: DType | None = None) -> TensorList:
    if not isinstance(handle, TensorList):
        raise wrong_kind(handle, TensorList)
    if dtype is not handle.element_dtype and dtype is not None:
        raise wrong_dtype("tensor list", handle.element_dtype, dtype)
    return handle


def _decoded(element_shape: Any) -> Shape:
    return None if element_shape == _UNKNOWN else as_shape(element_shape)


def _checked_length(length: Value) -> int:
    if length < 0:
        raise InvalidArgumentError(f"needs a length of 0 or more, not {length}")
    return int(length)


def _check_shape_argument(element_shape: TensorSpec) -> None:
    if element_shape.shape:
        (rank,) = with_rank(element_shape, 1, "element_shape")
        if rank is not None and rank > MAX_RANK:
            raise InvalidArgumentError(f"cannot have elements of rank {rank}")


def _declared_shape(element_shape: TensorSpec) -> Shape:
    """What a `host` argument says of the shape of the elements."""
    _check_shape_argument(element_shape)
    sizes = host_entries(element_shape)
    return None if sizes is None else _decoded(sizes)


def _new_list(element_shape: TensorSpec, *others: TensorSpec) -> TensorSpec:
    return TensorSpec(variant, (), content=Content((_declared_shape(element_shape),)))


def _after_writing(handle: TensorSpec, shape: Shape) -> TensorSpec:
    content = handle.content and handle.content.after_writing((shape,))
    return TensorSpec(variant, (), content=content)


def _same_elements(input_handle: TensorSpec, *others: TensorSpec) -> TensorSpec:
    return TensorSpec(variant, (), content=input_handle.content)


def _element_shape(handle: TensorSpec, element_shape: TensorSpec) -> Shape:
    """What the list and an op's argument together say of an element."""
    if element_shape.value is None and handle.content is not None:
        # Where nothing was written, the element takes whatever shape the argument then gives.
        handle = replace(handle, content=handle.content._replace(written=None))
    return merge_shapes(held_shapes(handle)[0], _declared_shape(element_shape))


def _new_list_shape(element_shape: TensorSpec, count: TensorSpec) -> Shape:
    _declared_shape(element_shape)
    return with_rank(count, 0, "the number of elements")


@op(
    "EmptyTensorList",
    "host element_shape: shape_type, max_num_elements: int32 -> handle: variant",
    shape_type=INDEX,
    shape=_new_list_shape,
    cost=0,
    refined=_new_list,
)
def empty_tensor_list(
    element_shape: Any, max_num_elements: Value, *, element_dtype: DType
) -> TensorList:
    """A list onto which `max_num_elements` can be pushed, or any number if that is -1."""
    return TensorList(SparseVector(), element_dtype, _decoded(element_shape), int(max_num_elements))


@op(
    "TensorListReserve",
    "host element_shape: shape_type, num_elements: int32 -> handle: variant",
    shape_type=INDEX,
    shape=_new_list_shape,
    cost=0,
    refined=_new_list,
)
def tensor_list_reserve(
    element_shape: Any, num_elements: Value, *, element_dtype: DType
) -> TensorList:
    """A list of `num_elements` unwritten elements."""
    elements = SparseVector().resized(_checked_length(num_elements))
    return TensorList(elements, element_dtype, _decoded(element_shape))


def _from_tensor_shape(tensor: TensorSpec, element_shape: TensorSpec) -> Shape:
    shape, declared = with_rank_at_least(tensor, 1, "tensor"), _declared_shape(element_shape)
    if shape is not None:
        _elements.require_few_enough(shape[0])
        _elements.require_fit(shape[1:], declared)
    return ()


def _cost_per_row(tensor: TensorSpec, *others: TensorSpec) -> float:
    return _elements.cutting_cost(tensor)


def _list_of_rows(tensor: TensorSpec, element_shape: TensorSpec) -> TensorSpec:
    return _after_writing(_new_list(element_shape), _elements.row_shape(tensor.shape))


@op(
    "TensorListFromTensor",
    "tensor: element_dtype, host element_shape: shape_type -> output_handle: variant",
    element_dtype=DATA,
    shape_type=INDEX,
    shape=_from_tensor_shape,
    cost=_cost_per_row,
    refined=_list_of_rows,
)
def tensor_list_from_tensor(
    tensor: Value, element_shape: Any, *, element_dtype: DType
) -> TensorList:
    """A list of the rows of `tensor`."""
    elements = SparseVector.of(_elements.rows(tensor))
    return TensorList(elements, element_dtype, _decoded(element_shape))


def _after_push(input_handle: TensorSpec, tensor: TensorSpec) -> TensorSpec:
    return _after_writing(input_handle, tensor.shape)


@op(
    "TensorListPushBack",
    "input_handle: variant, tensor: element_dtype -> output_handle: variant",
    shape=scalar,
    cost=0,
    refined=_after_push,
)
def tensor_list_push_back(
    input_handle: Handle, tensor: Value, *, element_dtype: DType
) -> TensorList:
    """The list with `tensor` added at its end."""
    source = _opened(input_handle, element_dtype)
    length = source.elements.length
    if source.max_length != _UNKNOWN and length >= source.max_length:
        raise InvalidArgumentError(f"pushes onto a list that is full at {length} elements")
    return source.with_element(length, tensor)


def _pop_back_shapes(input_handle: TensorSpec, element_shape: TensorSpec) -> list[Shape]:
    _check_shape_argument(element_shape)
    return [(), None]


def _after_pop(input_handle: TensorSpec, element_shape: TensorSpec) -> list[TensorSpec | Shape]:
    return [_same_elements(input_handle), _element_shape(input_handle, element_shape)]


@op(
    "TensorListPopBack",
    "input_handle: variant, element_shape: int32 -> output_handle: variant, tensor: element_dtype",
    shape=_pop_back_shapes,
    cost=0,
    sized_by_data=True,
    refined=_after_pop,
)
def tensor_list_pop_back(
    input_handle: Handle, element_shape: Value, *, element_dtype: DType
) -> tuple[TensorList, Value]:
    """The list without its last element, and that element."""
    source = _opened(input_handle, element_dtype)
    last = source.elements.length - 1
    if last < 0:
        raise InvalidArgumentError("pops from an empty list")
    element = source.get(last)
    if element is None:
        element = _elements.blank_element(source.shape_given(element_shape.tolist()), element_dtype)
    return source.holding(source.elements.resized(last)), element


def _get_item_shape(
    input_handle: TensorSpec, index: TensorSpec, element_shape: TensorSpec
) -> Shape:
    with_rank(index, 0, "index")
    _check_shape_argument(element_shape)
    return None


def _item_shape(input_handle: TensorSpec, index: TensorSpec, element_shape: TensorSpec) -> Shape:
    return _element_shape(input_handle, element_shape)


@op(
    "TensorListGetItem",
    "input_handle: variant, index: int32, element_shape: Tshape -> item: element_dtype",
    Tshape=INDEX32,
    shape=_get_item_shape,
    cost=0,
    sized_by_data=True,
    refined=_item_shape,
)
def tensor_list_get_item(
    input_handle: Handle, index: Value, element_shape: Value, *, element_dtype: DType
) -> Value:
    """The element at `index`. `element_shape` matters only if it was never written."""
    source = _opened(input_handle, element_dtype)
    element = source.get(int(index))
    if element is not None:
        return element
    written = (each for _, each in source.elements.filled())
    shape = source.shape_given(element_shape.tolist(), written)
    return _elements.blank_element(shape, element_dtype)


def _set_item_shape(input_handle: TensorSpec, index: TensorSpec, item: TensorSpec) -> Shape:
    return with_rank(index, 0, "index")


def _after_setting(input_handle: TensorSpec, index: TensorSpec, item: TensorSpec) -> TensorSpec:
    return _after_writing(input_handle, item.shape)


@op(
    "TensorListSetItem",
    "input_handle: variant, index: int32, item: element_dtype -> output_handle: variant",
    shape=_set_item_shape,
    cost=0,
    refined=_after_setting,
)
def tensor_list_set_item(
    input_handle: Handle,
    index: Value,
    item: Value,
    *,
    element_dtype: DType,
    resize_if_index_out_of_bounds: bool = False,
) -> TensorList:
    """The list with `item` at `index`."""
    source, position = _opened(input_handle, element_dtype), int(index)
    if position >= source.elements.length and not resize_if_index_out_of_bounds:
        raise source.out_of_range(position)
    return source.with_element(position, item)


def _stacked_shape(count: Dim, handle: TensorSpec, element_shape: TensorSpec) -> Shape:
    shape = _element_shape(handle, element_shape)
    return None if shape is None else (count, *shape)


def _stacked(source: TensorList, elements: list[Value | None], element_shape: Any) -> Value:
    shape = _elements.require_known(source.shape_given(element_shape, elements))
    return _elements.stacked(elements, shape, source.element_dtype)


def _stack_shape(
    input_handle: TensorSpec, element_shape: TensorSpec, *, num_elements: int
) -> Shape:
    return _stacked_shape(None if num_elements < 0 else num_elements, input_handle, element_shape)


@op(
    "TensorListStack",
    "input_handle: variant, host element_shape: int32 -> tensor: element_dtype",
    element_dtype=DATA,
    shape=_stack_shape,
    cost=_elements.stacking_cost,
    sized_by_data=True,
)
def tensor_list_stack(
    input_handle: Handle, element_shape: Any, *, element_dtype: DType, num_elements: int = -1
) -> Value:
    """All elements, stacked along a new first axis."""
    source = _opened(input_handle, element_dtype)
    if num_elements not in (_UNKNOWN, source.elements.length):
        raise InvalidArgumentError(f"needs {num_elements} elements, not {source.elements.length}")
    return _stacked(source, source.all_elements(), element_shape)


def _gather_shape(
    input_handle: TensorSpec, indices: TensorSpec, element_shape: TensorSpec
) -> Shape:
    return _stacked_shape(_elements.vector_length(indices, "indices"), input_handle, element_shape)


@op(
    "TensorListGather",
    "input_handle: variant, indices: int32, host element_shape: int32 -> values: element_dtype",
    element_dtype=DATA,
    shape=_gather_shape,
    cost=_elements.stacking_cost,
    sized_by_data=True,
)
def tensor_list_gather(
    input_handle: Handle, indices: Value, element_shape: Any, *, element_dtype: DType
) -> Value:
    """The elements at `indices`, stacked along a new first axis."""
    source = _opened(input_handle, element_dtype)
    return _stacked(source, [source.get(index) for index in indices.tolist()], element_shape)


@op("TensorListLength", "input_handle: variant -> length: int32", shape=scalar, cost=0)
def tensor_list_length(input_handle: Handle) -> Value:
    """The number of elements, written or not."""
    return np.int32(_opened(input_handle).elements.length)


def _declared_sizes(input_handle: TensorSpec, *, shape_type: DType) -> TensorSpec | Shape:
    # An unknown size stays unknown, as the list may have been given one when it was made.
    shape = input_handle.content.declared[0] if input_handle.content else None
    return None if shape is None else sizes_spec(shape, shape_type)


@op(
    "TensorListElementShape",
    "input_handle: variant -> element_shape: shape_type",
    shape_type=INDEX,
    shape=None,
    cost=0,
    refined=_declared_sizes,
)
def tensor_list_element_shape(input_handle: Handle, *, shape_type: DType) -> Value:
    """The `element_shape` that the list was made with."""
    shape = _opened(input_handle).element_shape
    if shape is None:
        return shape_type.dtype.type(_UNKNOWN)
    return np.array([_UNKNOWN if size is None else size for size in shape], shape_type.dtype)


def _resize_shape(input_handle: TensorSpec, size: TensorSpec) -> Shape:
    return with_rank(size, 0, "size")


@op(
    "TensorListResize",
    "input_handle: variant, size: int32 -> output_handle: variant",
    shape=_resize_shape,
    cost=0,
    refined=_same_elements,
)
def tensor_list_resize(input_handle: Handle, size: Value) -> TensorList:
    """The list cut short, or extended with unwritten elements."""
    source = _opened(input_handle)
    return source.holding(source.elements.resized(_checked_length(size)))


def _scatter_shape(
    tensor: TensorSpec, indices: TensorSpec, element_shape: TensorSpec, num_elements: TensorSpec
) -> Shape:
    _elements.check_scatter(tensor, indices, "tensor")
    with_rank(num_elements, 0, "num_elements")
    return _from_tensor_shape(tensor, element_shape)


def _scatter_cost(*inputs: TensorSpec) -> float:
    # In both scatter ops the second input has a row per element, and each copies tree nodes.
    return 4 * _elements.cutting_cost(inputs[1])


def _scattered_list(
    tensor: TensorSpec, indices: TensorSpec, element_shape: TensorSpec, num_elements: TensorSpec
) -> TensorSpec:
    return _list_of_rows(tensor, element_shape)


@op(
    "TensorListScatterV2",
    "tensor: element_dtype, indices: int32, host element_shape: shape_type, num_elements: int32"
    " -> output_handle: variant",
    element_dtype=DATA,
    shape_type=INDEX,
    shape=_scatter_shape,
    cost=_scatter_cost,
    refined=_scattered_list,
)
def tensor_list_scatter(
    tensor: Value, indices: Value, element_shape: Any, num_elements: Value, *, element_dtype: DType
) -> TensorList:
    """A list with the rows of `tensor` at `indices`: of `num_elements`, or just enough if -1."""
    length = 0 if num_elements == _UNKNOWN else _checked_length(num_elements)
    blank = TensorList(SparseVector().resized(length), element_dtype, _decoded(element_shape))
    result = blank.with_rows(indices, tensor)
    if num_elements not in (_UNKNOWN, result.elements.length):
        raise blank.out_of_range(result.elements.length - 1)
    return result


def _scatter_into_shape(input_handle: TensorSpec, tensor: TensorSpec, indices: TensorSpec) -> Shape:
    _elements.check_scatter(tensor, indices, "tensor")
    return ()


def _after_scatter(input_handle: TensorSpec, tensor: TensorSpec, indices: TensorSpec) -> TensorSpec:
    return _after_writing(input_handle, _elements.row_shape(tensor.shape))


@op(
    "TensorListScatterIntoExistingList",
    "input_handle: variant, tensor: element_dtype, indices: int32 -> output_handle: variant",
    element_dtype=DATA,
    shape=_scatter_into_shape,
    cost=_scatter_cost,
    refined=_after_scatter,
)
def tensor_list_scatter_into_existing_list(
    input_handle: Handle, tensor: Value, indices: Value, *, element_dtype: DType
) -> TensorList:
    """The list with the rows of `tensor` at `indices`, extended if it is too short for them."""
    return _opened(input_handle, element_dtype).with_rows(indices, tensor)


def _concat_shapes(
    input_handle: TensorSpec, element_shape: TensorSpec, leading_dims: TensorSpec
) -> list[Shape]:
    return [_elements.any_number_of_rows(_declared_shape(element_shape)), (None,)]


def _joined_elements(
    input_handle: TensorSpec, element_shape: TensorSpec, leading_dims: TensorSpec
) -> list[Shape]:
    return [_elements.any_number_of_rows(_element_shape(input_handle, element_shape)), (None,)]


@op(
    "TensorListConcatV2",
    "input_handle: variant, host element_shape: shape_type, leading_dims: int64"
    " -> tensor: element_dtype, lengths: int64",
    element_dtype=DATA,
    shape_type=INDEX,
    shape=_concat_shapes,
    sized_by_data=True,
    refined=_joined_elements,
)
def tensor_list_concat(
    input_handle: Handle, element_shape: Any, leading_dims: Value, *, element_dtype: DType
) -> tuple[Value, Value]:
    """All elements joined along their first axis, and the length of each."""
    source = _opened(input_handle, element_dtype)
    elements = source.all_elements()
    row, usual_length = _row_and_usual_length(source.shape_given(element_shape), elements)
    for index, element in enumerate(elements):
        if element is not None:
            continue
        length = usual_length
        if length is None and index < leading_dims.size:
            length = _checked_length(leading_dims.flat[index])
        elements[index] = _elements.blank_element((length, *row), element_dtype)
    return _elements.concatenated(elements, row, element_dtype)


def _row_and_usual_length(
    declared: Shape, elements: list[Value | None]
) -> tuple[tuple[int, ...], Dim]:
    """The shape of a row, and how many rows an unwritten element has, if that can be told."""
    row, length = _elements.row_shape(declared), declared[0] if declared else None
    if not is_known(row):
        shapes = {element.shape for element in elements if element is not None}
        for shape in shapes:
            row = merge_shapes(row, _elements.row_shape(shape))
            if length is not None:
                _elements.require_fit(shape, declared)
        if len(shapes) == 1:
            length = shapes.pop()[0]
    return _elements.require_known(row), length


def _split_shape(tensor: TensorSpec, element_shape: TensorSpec, lengths: TensorSpec) -> Shape:
    shape = with_rank_at_least(tensor, 1, "tensor")
    merge_shapes(_elements.row_shape(shape), _elements.row_shape(_declared_shape(element_shape)))
    _elements.vector_length(lengths, "lengths")
    return ()


def _split_cost(tensor: TensorSpec, element_shape: TensorSpec, lengths: TensorSpec) -> float:
    return _elements.cutting_cost(lengths)


def _list_of_pieces(
    tensor: TensorSpec, element_shape: TensorSpec, lengths: TensorSpec
) -> TensorSpec:
    return _after_writing(_new_list(element_shape), _elements.any_number_of_rows(tensor.shape))


@op(
    "TensorListSplit",
    "tensor: element_dtype, host element_shape: shape_type, lengths: int64"
    " -> output_handle: variant",
    element_dtype=DATA,
    shape_type=INDEX,
    shape=_split_shape,
    cost=_split_cost,
    refined=_list_of_pieces,
)
def tensor_list_split(
    tensor: Value, element_shape: Any, lengths: Value, *, element_dtype: DType
) -> TensorList:
    """A list of consecutive runs of `lengths` rows of `tensor`."""
    elements = SparseVector.of(_elements.pieces(tensor, lengths))
    return TensorList(elements, element_dtype, _decoded(element_shape))
