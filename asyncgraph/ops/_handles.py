"""What the ops that take a resource or a variant share."""

import abc

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import BOOL, NUMBER, STRING
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._borders import zeros
from asyncgraph.shapes import Shape, merge_shapes
from asyncgraph.values import Handle, Value

DATA = NUMBER | BOOL | STRING
"""The dtypes that a tensor of any rank can have. A handle is always a scalar."""


def scalar(*inputs: TensorSpec) -> Shape:
    """The shape rule of an op whose outputs, if it has any, are scalars whatever it is given."""
    return ()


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
    def zeros(self) -> "Summable":
        """The same, with zeros in each tensor."""

    @abc.abstractmethod
    def __add__(self, other: Handle) -> "Summable":
        """The same, with the tensors of `other` added to those in the same places."""


def zeros_like(x: Value) -> Value:
    if not isinstance(x, Handle):
        return zeros(x.shape, x.dtype)
    if not isinstance(x, Summable):
        raise InvalidArgumentError(f"cannot make zeros like a {type(x).__name__}")
    return x.zeros()


def summed(a: Value, b: Value) -> Value:
    """The sum of two of the tensors that variants hold."""
    merge_shapes(a.shape, b.shape)
    if a.dtype != b.dtype or (a.dtype.kind in "bO" and not isinstance(a, Summable)):
        raise InvalidArgumentError("can add only numbers of one dtype")
    return a + b
