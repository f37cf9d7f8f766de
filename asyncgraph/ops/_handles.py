"""What the ops that take a resource or a variant share."""

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import BOOL, NUMBER, STRING
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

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
