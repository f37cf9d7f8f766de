"""Element-wise operations on the bits of integers, and reading bits as another dtype."""

import functools

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.registry import Elements
from asyncgraph.graph.signature import BOOL, INTEGER, NUMBER
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import broadcast, same_shape
from asyncgraph.shapes import Shape, compatible, format_shape
from asyncgraph.values import Value

__all__ = [
    "bitcast",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "invert",
    "left_shift",
    "population_count",
    "right_shift",
]

_binary_op = functools.partial(
    op, signature="x: T, y: T -> z: T", T=INTEGER, shape=broadcast, elements=Elements.MAPPED
)
_unary_op = functools.partial(op, T=INTEGER, shape=same_shape, elements=Elements.MAPPED)


@_binary_op("BitwiseAnd", inline="{x} & {y}")
def bitwise_and(x: Value, y: Value) -> Value:
    """`x & y`."""
    return x & y


@_binary_op("BitwiseOr", inline="{x} | {y}")
def bitwise_or(x: Value, y: Value) -> Value:
    """`x | y`."""
    return x | y


@_binary_op("BitwiseXor", inline="{x} ^ {y}")
def bitwise_xor(x: Value, y: Value) -> Value:
    """`x ^ y`."""
    return x ^ y


def _within_width(places: Value) -> Value:
    return np.minimum(np.maximum(places, 0), 8 * places.itemsize - 1)


@_binary_op("LeftShift")
def left_shift(x: Value, y: Value) -> Value:
    """`x << y`, with `y` clipped to the range from 0 to one less than the number of bits."""
    return x << _within_width(y)


@_binary_op("RightShift")
def right_shift(x: Value, y: Value) -> Value:
    """`x >> y`, which keeps the sign. `y` is clipped as for `left_shift`."""
    return x >> _within_width(y)


@_unary_op("Invert", "x: T -> y: T", inline="~{x}")
def invert(x: Value) -> Value:
    """`x` with every bit flipped."""
    return ~x


@_unary_op("PopulationCount", "x: T -> y: uint8")
def population_count(x: Value) -> Value:
    """The number of bits of `x` that are set."""
    return np.bitwise_count(x.view(f"u{x.itemsize}"))  # NumPy would count those of `abs(x)`.


def _bitcast_shape(input: TensorSpec, *, type: DType) -> Shape:
    if input.shape is None or input.dtype is None:
        return None
    old_size, new_size = input.dtype.dtype.itemsize, type.dtype.itemsize
    if old_size >= new_size:
        return input.shape if old_size == new_size else (*input.shape, old_size // new_size)
    parts = new_size // old_size
    if not compatible(input.shape[-1:], (parts,)):
        raise InvalidArgumentError(
            f"needs a last axis of size {parts} to make {type} of {input.dtype}, "
            f"not the shape {format_shape(input.shape)}"
        )
    return input.shape[:-1]


@op(
    "Bitcast",
    "input: T -> output: type",
    T=NUMBER | BOOL,
    type=NUMBER,
    shape=_bitcast_shape,
    cost=0.5,
)
def bitcast(input: Value, *, type: DType) -> Value:
    """The bytes of `input` as `type`. A narrower one adds a last axis, and a wider one takes it."""
    elements = np.ravel(input).view(type.dtype)
    if input.itemsize > elements.itemsize:
        return elements.reshape(*input.shape, input.itemsize // elements.itemsize)
    shape = input.shape if input.itemsize == elements.itemsize else input.shape[:-1]
    return elements.reshape(shape)[()]
