"""What the ops that take a resource or a variant share."""

import abc
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import BOOL, NUMBER, STRING, only
from asyncgraph.shapes import merge_shapes
from asyncgraph.values import Handle, Value, read_only

H = TypeVar("H", bound=Handle)

DATA = NUMBER | BOOL | STRING
"""The dtypes of plain data, which can be compared, printed and saved."""

QUANTIZED = only(dtypes.qint8, dtypes.quint8, dtypes.qint16, dtypes.quint16, dtypes.qint32)


def wrong_kind(handle: object, wanted: type) -> InvalidArgumentError:
    return InvalidArgumentError(f"needs a {wanted.__name__}, not a {type(handle).__name__}")


def checked_kind(handle: object, wanted: type[H]) -> H:
    if not isinstance(handle, wanted):
        raise wrong_kind(handle, wanted)
    return handle


def wrong_dtype(holder: str, held: DType, given: DType) -> InvalidArgumentError:
    return InvalidArgumentError(f"cannot use {given} with a {holder} of {held}")


def unwrapped(array: Value) -> Value:
    """`array` as a kernel must return it: a 0-d one as its element, unless that is a string."""
    if isinstance(array, np.ndarray) and not array.ndim:
        array = array[()]
    return np.array(array, object) if isinstance(array, bytes) else array


class Summable(Handle, abc.ABC):
    """A variant that holds tensors. Gradients are such, so ZerosLike and AddN take them."""

    __slots__ = ()

    @abc.abstractmethod
    def combined(self, combine: Callable[..., Value], *others: Handle) -> "Summable":
        """The same, holding what `combine` makes of the values in each place, here and there."""


def zeros(shape: Sequence[int], dtype: np.dtype[Any]) -> np.ndarray:
    """Like `np.zeros`, but the zero of strings is the empty one."""
    return np.full(shape, b"", object) if dtype.hasobject else np.zeros(shape, dtype)


def zeros_like(x: Value) -> Value:
    return _tensor_by_tensor(_zeros, x) if _has_handles(x) else zeros(x.shape, x.dtype)


def added_variants(a: Value, b: Value) -> Value:
    return _tensor_by_tensor(_sum, a, b)


def _has_handles(x: Value) -> bool:
    return x.dtype.hasobject and any(isinstance(each, Handle) for each in np.ravel(x))


def _zeros(x: Value) -> Value:
    return unwrapped(zeros(x.shape, x.dtype))


def _sum(a: Value, b: Value) -> Value:
    merge_shapes(a.shape, b.shape)
    if a.dtype.kind in "bO":
        raise InvalidArgumentError("can add only numbers")
    return a + b


def _tensor_by_tensor(function: Callable[..., Value], *variants: Value) -> Value:
    # Variants may nest and share their parts, so a small one can be a tree of any size.
    done: dict[tuple[int, ...], Value] = {}

    def combine(*operands: Value) -> Value:
        first, *others = map(unwrapped, operands)
        if isinstance(first, np.ndarray) and _has_handles(first):
            for other in others:
                merge_shapes(first.shape, other.shape)
            return np.frompyfunc(combine, 1 + len(others), 1)(first, *others)
        if isinstance(first, np.ndarray | np.generic):
            return read_only(function(first, *others))
        if not isinstance(first, Summable):
            raise InvalidArgumentError(f"cannot compute with a {type(first).__name__}")
        key = tuple(map(id, (first, *others)))
        if key not in done:
            done[key] = first.combined(combine, *others)
        return done[key]

    return combine(*variants)
