"""Tensor lists: sequences as values. A write gives a new list and leaves the old as it is."""

import functools
from typing import Any

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, holding_sizes, require_shared
from asyncgraph.graph.signature import INDEX, INDEX32
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.items import item_of, items_of, list_of, no_items, with_item
from asyncgraph.ops._batch.sizes import sizes_in
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import scalar, sizes_spec, with_rank
from asyncgraph.ops.state import _elements
from asyncgraph.ops.state._persistent_vector import PersistentVector
from asyncgraph.ops.state._tensor_list import (
    UNSPECIFIED,
    TensorList,
    after_writing,
    check_shape_argument,
    checked_length,
    declared_shape,
    decoded,
    known_element_shape,
    new_list,
    opened,
    same_elements,
)
from asyncgraph.shapes import Shape
from asyncgraph.values import Handle, Value


def _new_list_shape(element_shape: TensorSpec, count: TensorSpec) -> Shape:
    declared_shape(element_shape)
    return with_rank(count, 0, "the number of elements")


def _empty_batch(element_shape: BatchFact, max_num_elements: BatchFact) -> BatchFact:
    require_shared(max_num_elements)
    return list_of(no_items(sizes_in(element_shape), None))


_list_op = functools.partial(op, cost=0)


_making_op = functools.partial(_list_op, shape_type=INDEX, shape=_new_list_shape, refined=new_list)


@_making_op(
    "EmptyTensorList",
    "host element_shape: shape_type, max_num_elements: int32 -> handle: variant",
    batch=_empty_batch,
)
def empty_tensor_list(
    element_shape: Any, max_num_elements: Value, *, element_dtype: DType
) -> TensorList:
    """A list onto which `max_num_elements` can be pushed, or any number if that is -1."""
    return TensorList(
        PersistentVector(), element_dtype, decoded(element_shape), int(max_num_elements)
    )


def _reserve_batch(element_shape: BatchFact, num_elements: BatchFact) -> BatchFact:
    return list_of(no_items(sizes_in(element_shape), *sizes_in(num_elements)))


@_making_op(
    "TensorListReserve",
    "host element_shape: shape_type, num_elements: int32 -> handle: variant",
    batch=_reserve_batch,
)
def tensor_list_reserve(
    element_shape: Any, num_elements: Value, *, element_dtype: DType
) -> TensorList:
    """A list of `num_elements` unwritten elements."""
    elements = PersistentVector().resized(checked_length(num_elements))
    return TensorList(elements, element_dtype, decoded(element_shape))


def _after_push(input_handle: TensorSpec, tensor: TensorSpec) -> TensorSpec:
    return after_writing(input_handle, tensor.shape)


def _push_batch(input_handle: BatchFact, tensor: BatchFact) -> BatchFact:
    return list_of(with_item(items_of(input_handle), tensor)._replace(length=None))


@_list_op(
    "TensorListPushBack",
    "input_handle: variant, tensor: element_dtype -> output_handle: variant",
    shape=scalar,
    refined=_after_push,
    batch=_push_batch,
)
def tensor_list_push_back(
    input_handle: Handle, tensor: Value, *, element_dtype: DType
) -> TensorList:
    """The list with `tensor` added at its end."""
    source = opened(input_handle, element_dtype)
    length = source.elements.length
    if source.max_length != UNSPECIFIED and length >= source.max_length:
        raise InvalidArgumentError(f"pushes onto a list that is full at {length} elements")
    return source.with_element(length, tensor)


def _pop_back_shapes(input_handle: TensorSpec, element_shape: TensorSpec) -> list[Shape]:
    check_shape_argument(element_shape)
    return [(), None]


def _after_pop(input_handle: TensorSpec, element_shape: TensorSpec) -> list[TensorSpec | Shape]:
    return [same_elements(input_handle), known_element_shape(input_handle, element_shape)]


@_list_op(
    "TensorListPopBack",
    "input_handle: variant, element_shape: int32 -> output_handle: variant, tensor: element_dtype",
    shape=_pop_back_shapes,
    sized_by_data=True,
    refined=_after_pop,
)
def tensor_list_pop_back(
    input_handle: Handle, element_shape: Value, *, element_dtype: DType
) -> tuple[TensorList, Value]:
    """The list without its last element, and that element."""
    source = opened(input_handle, element_dtype)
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
    check_shape_argument(element_shape)
    return None


def _item_shape(input_handle: TensorSpec, index: TensorSpec, element_shape: TensorSpec) -> Shape:
    return known_element_shape(input_handle, element_shape)


def _get_item_batch(
    input_handle: BatchFact, index: BatchFact, element_shape: BatchFact
) -> BatchFact:
    require_shared(index)
    return item_of(input_handle, element_shape)


@_list_op(
    "TensorListGetItem",
    "input_handle: variant, index: int32, element_shape: Tshape -> item: element_dtype",
    Tshape=INDEX32,
    shape=_get_item_shape,
    sized_by_data=True,
    refined=_item_shape,
    batch=_get_item_batch,
)
def tensor_list_get_item(
    input_handle: Handle, index: Value, element_shape: Value, *, element_dtype: DType
) -> Value:
    """The element at `index`. `element_shape` matters only if it was never written."""
    source = opened(input_handle, element_dtype)
    element = source.get(int(index))
    if element is not None:
        return element
    written = (each for _, each in source.elements.filled())
    shape = source.shape_given(element_shape.tolist(), written)
    return _elements.blank_element(shape, element_dtype)


def _set_item_shape(input_handle: TensorSpec, index: TensorSpec, item: TensorSpec) -> Shape:
    return with_rank(index, 0, "index")


def _after_setting(input_handle: TensorSpec, index: TensorSpec, item: TensorSpec) -> TensorSpec:
    return after_writing(input_handle, item.shape)


def _set_item_batch(
    input_handle: BatchFact,
    index: BatchFact,
    item: BatchFact,
    *,
    resize_if_index_out_of_bounds: bool,
) -> BatchFact:
    require_shared(index)
    items = with_item(items_of(input_handle), item)
    return list_of(items._replace(length=None) if resize_if_index_out_of_bounds else items)


@_list_op(
    "TensorListSetItem",
    "input_handle: variant, index: int32, item: element_dtype -> output_handle: variant",
    shape=_set_item_shape,
    refined=_after_setting,
    batch=_set_item_batch,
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
    source, position = opened(input_handle, element_dtype), int(index)
    if position >= source.elements.length and not resize_if_index_out_of_bounds:
        raise source.out_of_range(position)
    return source.with_element(position, item)


def _length_batch(input_handle: BatchFact) -> BatchFact:
    return holding_sizes(items_of(input_handle).length)


@_list_op(
    "TensorListLength", "input_handle: variant -> length: int32", shape=scalar, batch=_length_batch
)
def tensor_list_length(input_handle: Handle) -> Value:
    """The number of elements, written or not."""
    return np.int32(opened(input_handle).elements.length)


def _declared_sizes(input_handle: TensorSpec, *, shape_type: DType) -> TensorSpec | Shape:
    # An unknown size stays unknown, as the list may have been given one when it was made.
    shape = input_handle.content.declared[0] if input_handle.content else None
    return None if shape is None else sizes_spec(shape, shape_type)


@_list_op(
    "TensorListElementShape",
    "input_handle: variant -> element_shape: shape_type",
    shape_type=INDEX,
    shape=None,
    refined=_declared_sizes,
)
def tensor_list_element_shape(input_handle: Handle, *, shape_type: DType) -> Value:
    """The `element_shape` that the list was made with."""
    shape = opened(input_handle).element_shape
    if shape is None:
        return shape_type.dtype.type(UNSPECIFIED)
    return np.array([UNSPECIFIED if size is None else size for size in shape], shape_type.dtype)


def _resize_shape(input_handle: TensorSpec, size: TensorSpec) -> Shape:
    return with_rank(size, 0, "size")


@_list_op(
    "TensorListResize",
    "input_handle: variant, size: int32 -> output_handle: variant",
    shape=_resize_shape,
    refined=same_elements,
)
def tensor_list_resize(input_handle: Handle, size: Value) -> TensorList:
    """The list cut short, or extended with unwritten elements."""
    source = opened(input_handle)
    return source.holding(source.elements.resized(checked_length(size)))
