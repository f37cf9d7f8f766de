"""What the ops that take a resource or a variant share."""

import abc
from collections.abc import Callable

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import BOOL, NUMBER, STRING
from asyncgraph.ops._borders import zeros
from asyncgraph.shapes import merge_shapes
from asyncgraph.values import Handle, Value, read_only

DATA = NUMBER | BOOL | STRING
"""The dtypes that a tensor of any rank can have. A handle is always a scalar."""


def wrong_kind(handle: object, wanted: type) -> InvalidArgumentError:
    return InvalidArgumentError(f"needs a {wanted.__name__}, not a {type(handle).__name__}")


def wrong_dtype(holder: str, held: DType, given: DType) -> InvalidArgumentError:
    return InvalidArgumentError(f"cannot use {given} with a {holder} of {held}")


def unwrapped(array: Value) -> Value:
    """`array` as a kernel must return it: a 0-d one as a scalar, unless it is a string."""
    if isinstance(array, bytes):
        return np.array(array, object)
    return array if array.ndim or array.dtype.hasobject else array[()]


class Summable(Handle, abc.ABC):
    """A variant that holds tensors. Gradients are such, so ZerosLike and AddN take them."""

    __slots__ = ()

    @abc.abstractmethod
    def combined(self, combine: Callable[..., Value], *others: Handle) -> "Summable":
        """The same, holding what `combine` makes of the values in each place, here and there."""

    def __add__(self, other: Handle) -> Value:
        return _tensor_by_tensor(_sum, self, other)


def zeros_like(x: Value) -> Value:
    return _tensor_by_tensor(_zeros, x) if isinstance(x, Handle) else zeros(x.shape, x.dtype)


def _zeros(x: Value) -> Value:
    return unwrapped(zeros(x.shape, x.dtype))


def _sum(a: Value, b: Value) -> Value:
    merge_shapes(a.shape, b.shape)
    if a.dtype.kind in "bO":
        raise InvalidArgumentError("can add only numbers")
    return a + b


def _tensor_by_tensor(function: Callable[..., Value], *variants: Handle) -> Value:
    # Variants may nest and share their parts, so a small one can be a tree of any size.
    done: dict[tuple[int, ...], Value] = {}

    def combine(first: Value, *others: Value) -> Value:
        if not isinstance(first, Handle):
            return read_only(function(first, *others))
        if not isinstance(first, Summable):
            raise InvalidArgumentError(f"cannot compute with a {type(first).__name__}")
        key = tuple(map(id, (first, *others)))
        if key not in done:
            done[key] = first.combined(combine, *others)
        return done[key]

    return combine(*variants)
