"""The value that tensor list ops pass on, and the pieces of rules that they share.

An `element_shape` argument is a vector with -1 for each unknown size, or the scalar -1 for an
unknown rank. An element that was never written reads as zeros, if its shape can be worked out.
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from asyncgraph.dtypes import DType, variant
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import Content, TensorSpec
from asyncgraph.ops._handles import Summable, wrong_dtype, wrong_kind
from asyncgraph.ops._rules import held_shape, host_entries, with_rank
from asyncgraph.ops.state import _elements
from asyncgraph.ops.state._persistent_vector import PersistentVector
from asyncgraph.shapes import MAX_RANK, Shape, as_shape, is_known, merge_shapes
from asyncgraph.values import Handle, Value, is_same, read_only

UNSPECIFIED = -1

_require_fit = functools.lru_cache(256)(_elements.require_fit)  # A loop asks the same each turn.


class TensorList(Summable):
    """Never changed once made, so any number of threads may share it."""

    __slots__ = ("element_dtype", "element_shape", "elements", "max_length")

    def __init__(
        self,
        elements: PersistentVector,
        element_dtype: DType,
        element_shape: Shape,
        max_length: int = UNSPECIFIED,
    ) -> None:
        self.elements = elements
        self.element_dtype = element_dtype
        self.element_shape = element_shape
        self.max_length = max_length  # It holds back only `tensor_list_push_back`.

    def has_content_of(self, other: Any) -> bool:
        def header(each: TensorList) -> tuple[object, ...]:
            return each.elements.length, each.element_dtype, each.element_shape, each.max_length

        if type(other) is not TensorList or header(self) != header(other):
            return False
        pairs = zip_longest(self.elements.filled(), other.elements.filled(), fillvalue=(-1, None))
        return all(i == j and is_same(a, b) for (i, a), (j, b) in pairs)

    def combined(self, combine: Callable[..., Value], *others: Handle) -> "TensorList":
        lists = [opened(each, self.element_dtype) for each in (self, *others)]
        shape = functools.reduce(merge_shapes, (each.element_shape for each in lists))
        if len(lengths := {each.elements.length for each in lists}) > 1:
            raise InvalidArgumentError(f"needs lists of one length, not {sorted(lengths)}")
        results = []
        for elements in zip(*(each.all_elements() for each in lists), strict=True):
            written = [element for element in elements if element is not None]
            # One that was never written is zeros, which a sum can leave out.
            is_whole = len(written) == len(elements)
            results.append(combine(*written) if is_whole else next(iter(written), None))
        return TensorList(PersistentVector.of(results), self.element_dtype, shape, self.max_length)

    def holding(self, elements: PersistentVector) -> "TensorList":
        return TensorList(elements, self.element_dtype, self.element_shape, self.max_length)

    def get(self, index: int) -> Value | None:
        if not 0 <= index < self.elements.length:
            raise self.out_of_range(index)
        return self.elements.get(index)

    def with_element(self, index: int, element: Value) -> "TensorList":
        """A list that has `element` at `index`, and is longer than this one if it must be."""
        if index < 0:
            raise self.out_of_range(index)
        _require_fit(element.shape, self.element_shape)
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
        shape = merge_shapes(self.element_shape, decoded(element_shape))
        if not is_known(shape):
            for each in {element.shape for element in witnesses if element is not None}:
                shape = merge_shapes(shape, each)
        return shape

    def out_of_range(self, index: int) -> InvalidArgumentError:
        length = self.elements.length
        return InvalidArgumentError(f"has no index {index} in a list of length {length}")


def opened(handle: Handle, dtype: DType | None = None) -> TensorList:
    if not isinstance(handle, TensorList):
        raise wrong_kind(handle, TensorList)
    if dtype is not handle.element_dtype and dtype is not None:
        raise wrong_dtype("tensor list", handle.element_dtype, dtype)
    return handle


def decoded(element_shape: Any) -> Shape:
    return None if element_shape == UNSPECIFIED else as_shape(element_shape)


def checked_length(length: Value) -> int:
    if length < 0:
        raise InvalidArgumentError(f"needs a length of 0 or more, not {length}")
    return int(length)


def check_shape_argument(element_shape: TensorSpec) -> None:
    if element_shape.shape:
        (rank,) = with_rank(element_shape, 1, "element_shape")
        if rank is not None and rank > MAX_RANK:
            raise InvalidArgumentError(f"cannot have elements of rank {rank}")


def declared_shape(element_shape: TensorSpec) -> Shape:
    """What a `host` argument says of the shape of the elements."""
    check_shape_argument(element_shape)
    sizes = host_entries(element_shape)
    return None if sizes is None else decoded(sizes)


def new_list(element_shape: TensorSpec, *others: TensorSpec) -> TensorSpec:
    return TensorSpec(variant, (), content=Content((declared_shape(element_shape),)))


def after_writing(handle: TensorSpec, shape: Shape) -> TensorSpec:
    content = handle.content and handle.content.after_writing((shape,))
    return TensorSpec(variant, (), content=content)


def same_elements(input_handle: TensorSpec, *others: TensorSpec) -> TensorSpec:
    return TensorSpec(variant, (), content=input_handle.content)


def known_element_shape(handle: TensorSpec, element_shape: TensorSpec) -> Shape:
    """What the list and an op's argument together say of an element."""
    if element_shape.value is None and handle.content is not None:
        # Where nothing was written, the element takes whatever shape the argument then gives.
        handle = replace(handle, content=handle.content._replace(written=None))
    return merge_shapes(held_shape(handle), declared_shape(element_shape))
