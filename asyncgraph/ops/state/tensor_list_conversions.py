"""Cutting a tensor into the elements of a list, and joining those into a tensor again."""

import functools
from typing import Any

import numpy as np

from asyncgraph.dtypes import DType, variant
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.batch_facts import BatchFact, dims_of
from asyncgraph.graph.signature import INDEX, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.items import (
    item_of,
    items_of,
    length_of,
    list_of,
    no_items,
    stack_of,
    with_slices,
)
from asyncgraph.ops._batch.sizes import sizes_in
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import DATA
from asyncgraph.ops._rules import held_shape, with_rank, with_rank_at_least
from asyncgraph.ops.state import _elements
from asyncgraph.ops.state._persistent_vector import PersistentVector
from asyncgraph.ops.state._tensor_list import (
    UNSPECIFIED,
    TensorList,
    after_writing,
    checked_length,
    declared_shape,
    decoded,
    known_element_shape,
    new_list,
    opened,
)
from asyncgraph.shapes import Dim, Shape, is_known, merge_shapes
from asyncgraph.values import Handle, Value

_ELEMENT = DATA | only(variant)  # Mapping over a ragged tensor makes a list of its encoded rows.


_ANY_SHAPE = ShapeAttr(None)


def _from_tensor_shape(tensor: TensorSpec, element_shape: TensorSpec) -> Shape:
    shape, declared = with_rank_at_least(tensor, 1, "tensor"), declared_shape(element_shape)
    if shape is not None:
        _elements.require_few_enough(shape[0])
        _elements.require_fit(shape[1:], declared)
    return ()


def _cost_per_row(tensor: TensorSpec, *others: TensorSpec) -> float:
    return _elements.cutting_cost(tensor)


def _list_of_rows(tensor: TensorSpec, element_shape: TensorSpec) -> TensorSpec:
    return after_writing(new_list(element_shape), _elements.row_shape(tensor.shape))


def _from_tensor_batch(tensor: BatchFact, element_shape: BatchFact) -> BatchFact:
    length = None if tensor.axis == 0 else dims_of(tensor)[0]
    return list_of(with_slices(no_items(sizes_in(element_shape), length), tensor))


_list_op = functools.partial(op, element_dtype=_ELEMENT)


@_list_op(
    "TensorListFromTensor",
    "tensor: element_dtype, host element_shape: shape_type -> output_handle: variant",
    shape_type=INDEX,
    shape=_from_tensor_shape,
    cost=_cost_per_row,
    refined=_list_of_rows,
    batch=_from_tensor_batch,
)
def tensor_list_from_tensor(
    tensor: Value, element_shape: Any, *, element_dtype: DType
) -> TensorList:
    """A list of the rows of `tensor`."""
    elements = PersistentVector.of(_elements.rows(tensor))
    return TensorList(elements, element_dtype, decoded(element_shape))


def _stacked_shape(count: Dim, handle: TensorSpec, element_shape: TensorSpec) -> Shape:
    shape = known_element_shape(handle, element_shape)
    return None if shape is None else (count, *shape)


def _stacked(source: TensorList, elements: list[Value | None], element_shape: Any) -> Value:
    shape = _elements.require_known(source.shape_given(element_shape, elements))
    return _elements.stacked(elements, shape, source.element_dtype)


def _stack_shape(
    input_handle: TensorSpec, element_shape: TensorSpec, *, num_elements: int
) -> Shape:
    return _stacked_shape(None if num_elements < 0 else num_elements, input_handle, element_shape)


def _stack_batch(
    input_handle: BatchFact, element_shape: BatchFact, *, num_elements: int
) -> BatchFact:
    length = items_of(input_handle).length if num_elements < 0 else num_elements
    return stack_of(item_of(input_handle, element_shape), length)


_stacking_op = functools.partial(_list_op, cost=_elements.stacking_cost, sized_by_data=True)


@_stacking_op(
    "TensorListStack",
    "input_handle: variant, host element_shape: int32 -> tensor: element_dtype",
    shape=_stack_shape,
    batch=_stack_batch,
)
def tensor_list_stack(
    input_handle: Handle, element_shape: Any, *, element_dtype: DType, num_elements: int = -1
) -> Value:
    """All elements, stacked along a new first axis."""
    source = opened(input_handle, element_dtype)
    if num_elements not in (UNSPECIFIED, source.elements.length):
        raise InvalidArgumentError(f"needs {num_elements} elements, not {source.elements.length}")
    return _stacked(source, source.all_elements(), element_shape)


def _gather_shape(
    input_handle: TensorSpec, indices: TensorSpec, element_shape: TensorSpec
) -> Shape:
    return _stacked_shape(_elements.vector_length(indices, "indices"), input_handle, element_shape)


def _gather_batch(
    input_handle: BatchFact, indices: BatchFact, element_shape: BatchFact
) -> BatchFact:
    return stack_of(item_of(input_handle, element_shape), length_of(indices))


@_stacking_op(
    "TensorListGather",
    "input_handle: variant, indices: int32, host element_shape: int32 -> values: element_dtype",
    shape=_gather_shape,
    batch=_gather_batch,
)
def tensor_list_gather(
    input_handle: Handle, indices: Value, element_shape: Any, *, element_dtype: DType
) -> Value:
    """The elements at `indices`, stacked along a new first axis."""
    source = opened(input_handle, element_dtype)
    return _stacked(source, [source.get(index) for index in indices.tolist()], element_shape)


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
    tensor: TensorSpec, indices: TensorSpec, element_shape: TensorSpec, *others: TensorSpec
) -> TensorSpec:
    return _list_of_rows(tensor, element_shape)


_scattering_op = functools.partial(
    _list_op, shape_type=INDEX, cost=_scatter_cost, refined=_scattered_list
)


@_scattering_op(
    "TensorListScatterV2",
    "tensor: element_dtype, indices: int32, host element_shape: shape_type, num_elements: int32"
    " -> output_handle: variant",
    shape=_scatter_shape,
)
def tensor_list_scatter(
    tensor: Value, indices: Value, element_shape: Any, num_elements: Value, *, element_dtype: DType
) -> TensorList:
    """A list with the rows of `tensor` at `indices`: of `num_elements`, or just enough if -1."""
    length = 0 if num_elements == UNSPECIFIED else checked_length(num_elements)
    blank = TensorList(PersistentVector().resized(length), element_dtype, decoded(element_shape))
    result = blank.with_rows(indices, tensor)
    if num_elements not in (UNSPECIFIED, result.elements.length):
        raise blank.out_of_range(result.elements.length - 1)
    return result


def _first_scatter_shape(
    tensor: TensorSpec, indices: TensorSpec, element_shape: TensorSpec
) -> Shape:
    _elements.check_scatter(tensor, indices, "tensor")
    return _from_tensor_shape(tensor, element_shape)


@_scattering_op(
    "TensorListScatter",
    "tensor: element_dtype, indices: int32, host element_shape: shape_type"
    " -> output_handle: variant",
    shape=_first_scatter_shape,
)
def _first_scatter(
    tensor: Value, indices: Value, element_shape: Any, *, element_dtype: DType
) -> TensorList:
    empty = TensorList(PersistentVector(), element_dtype, decoded(element_shape))
    return empty.with_rows(indices, tensor)


def _scatter_into_shape(input_handle: TensorSpec, tensor: TensorSpec, indices: TensorSpec) -> Shape:
    _elements.check_scatter(tensor, indices, "tensor")
    return ()


def _after_scatter(input_handle: TensorSpec, tensor: TensorSpec, indices: TensorSpec) -> TensorSpec:
    return after_writing(input_handle, _elements.row_shape(tensor.shape))


@_list_op(
    "TensorListScatterIntoExistingList",
    "input_handle: variant, tensor: element_dtype, indices: int32 -> output_handle: variant",
    shape=_scatter_into_shape,
    cost=_scatter_cost,
    refined=_after_scatter,
)
def tensor_list_scatter_into_existing_list(
    input_handle: Handle, tensor: Value, indices: Value, *, element_dtype: DType
) -> TensorList:
    """The list with the rows of `tensor` at `indices`, extended if it is too short for them."""
    return opened(input_handle, element_dtype).with_rows(indices, tensor)


def _concat_shapes(
    input_handle: TensorSpec, element_shape: TensorSpec, leading_dims: TensorSpec
) -> list[Shape]:
    return [_elements.any_number_of_rows(declared_shape(element_shape)), (None,)]


def _joined_elements(
    input_handle: TensorSpec, element_shape: TensorSpec, leading_dims: TensorSpec
) -> list[Shape]:
    return [_elements.any_number_of_rows(known_element_shape(input_handle, element_shape)), (None,)]


@_list_op(
    "TensorListConcatV2",
    "input_handle: variant, host element_shape: shape_type, leading_dims: int64"
    " -> tensor: element_dtype, lengths: int64",
    shape_type=INDEX,
    shape=_concat_shapes,
    sized_by_data=True,
    refined=_joined_elements,
)
def tensor_list_concat(
    input_handle: Handle, element_shape: Any, leading_dims: Value, *, element_dtype: DType
) -> tuple[Value, Value]:
    """All elements joined along their first axis, and the length of each."""
    return _concatenated(opened(input_handle, element_dtype), element_shape, leading_dims)


def _first_concat_shapes(input_handle: TensorSpec, *, element_shape: ShapeAttr) -> list[Shape]:
    return [_elements.any_number_of_rows(element_shape.dims), (None,)]


def _first_joined_elements(input_handle: TensorSpec, *, element_shape: ShapeAttr) -> list[Shape]:
    known = ShapeAttr(merge_shapes(held_shape(input_handle), element_shape.dims))
    return _first_concat_shapes(input_handle, element_shape=known)


@_list_op(
    "TensorListConcat",
    "input_handle: variant -> tensor: element_dtype, lengths: int64",
    shape=_first_concat_shapes,
    sized_by_data=True,
    refined=_first_joined_elements,
)
def _first_concat(
    input_handle: Handle, *, element_dtype: DType, element_shape: ShapeAttr = _ANY_SHAPE
) -> tuple[Value, Value]:
    source = opened(input_handle, element_dtype)
    return _concatenated(source, element_shape.dims, np.empty(0, np.int64))


def _concatenated(
    source: TensorList, element_shape: Any, leading_dims: Value
) -> tuple[Value, Value]:
    elements, element_dtype = source.all_elements(), source.element_dtype
    row, usual_length = _row_and_usual_length(source.shape_given(element_shape), elements)
    for index, element in enumerate(elements):
        if element is not None:
            continue
        length = usual_length
        if length is None and index < leading_dims.size:
            length = checked_length(leading_dims.flat[index])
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
    merge_shapes(_elements.row_shape(shape), _elements.row_shape(declared_shape(element_shape)))
    _elements.vector_length(lengths, "lengths")
    return ()


def _split_cost(tensor: TensorSpec, element_shape: TensorSpec, lengths: TensorSpec) -> float:
    return _elements.cutting_cost(lengths)


def _list_of_pieces(
    tensor: TensorSpec, element_shape: TensorSpec, lengths: TensorSpec
) -> TensorSpec:
    return after_writing(new_list(element_shape), _elements.any_number_of_rows(tensor.shape))


@_list_op(
    "TensorListSplit",
    "tensor: element_dtype, host element_shape: shape_type, lengths: int64"
    " -> output_handle: variant",
    shape_type=INDEX,
    shape=_split_shape,
    cost=_split_cost,
    refined=_list_of_pieces,
)
def tensor_list_split(
    tensor: Value, element_shape: Any, lengths: Value, *, element_dtype: DType
) -> TensorList:
    """A list of consecutive runs of `lengths` rows of `tensor`."""
    elements = PersistentVector.of(_elements.pieces(tensor, lengths))
    return TensorList(elements, element_dtype, decoded(element_shape))
