"""Stacks, on which a TensorFlow 1 loop keeps values for the loop that computes its gradient.

A stack belongs to the execution that made it, and is freed with the last reference to it.
"""

import functools
import threading

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.registry import Trait
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import state_op
from asyncgraph.ops._handles import wrong_dtype, wrong_kind
from asyncgraph.ops._rules import scalar, with_rank
from asyncgraph.shapes import Shape
from asyncgraph.values import Handle, Value, read_only

_local_op = functools.partial(state_op, traits=Trait.RUN_LOCAL)


class Stack(Handle):
    def __init__(self, element_dtype: DType, max_size: int) -> None:
        self.element_dtype = element_dtype
        self._max_size = max_size
        self._elements: list[Value] | None = []
        self._lock = threading.Lock()

    def push(self, element: Value) -> None:
        with self._lock:
            elements = self._open_elements()
            if len(elements) == self._max_size:
                raise InvalidArgumentError(f"pushes onto a stack that is full at {len(elements)}")
            elements.append(element)

    def pop(self) -> Value:
        with self._lock:
            elements = self._open_elements()
            if not elements:
                raise InvalidArgumentError("pops from an empty stack")
            return elements.pop()

    def close(self) -> None:
        self._elements = None

    def _open_elements(self) -> list[Value]:
        elements = self._elements
        if elements is None:
            raise InvalidArgumentError("uses a stack that was closed")
        return elements


def _opened(handle: Handle, dtype: DType | None = None) -> Stack:
    if not isinstance(handle, Stack):
        raise wrong_kind(handle, Stack)
    if dtype is not handle.element_dtype and dtype is not None:
        raise wrong_dtype("stack", handle.element_dtype, dtype)
    return handle


def _new_stack_shape(max_size: TensorSpec) -> Shape:
    return with_rank(max_size, 0, "max_size")


@_local_op("StackV2", "max_size: int32 -> handle: resource", shape=_new_stack_shape)
def _stack(max_size: Value, *, elem_type: DType, stack_name: str = "") -> Stack:
    """A new stack for up to `max_size` tensors, or any number if that is negative."""
    return Stack(elem_type, int(max_size))


def _pushed_shape(handle: TensorSpec, elem: TensorSpec) -> Shape:
    return elem.shape


@_local_op("StackPushV2", "handle: resource, elem: T -> output: T", shape=_pushed_shape)
def _stack_push(handle: Handle, elem: Value, *, T: DType, swap_memory: bool = False) -> Value:
    """Put `elem` on top of the stack, and give it."""
    element = read_only(elem)
    _opened(handle, T).push(element)
    return element


@_local_op("StackPopV2", "handle: resource -> elem: elem_type", shape=None)
def _stack_pop(handle: Handle, *, elem_type: DType) -> Value:
    """Take the tensor that is on top of the stack."""
    return _opened(handle, elem_type).pop()


@_local_op("StackCloseV2", "handle: resource ->", shape=scalar)
def _stack_close(handle: Handle) -> None:
    """Free the tensors now. The stack cannot be used afterwards."""
    _opened(handle).close()
