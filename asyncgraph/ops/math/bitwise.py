"""Element-wise operations on the bits of integers."""

import functools

import numpy as np

from asyncgraph.graph.registry import Elements
from asyncgraph.graph.signature import INTEGER
from asyncgraph.ops._batch.axes import elementwise
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import broadcast, same_shape
from asyncgraph.values import Value

_binary_op = functools.partial(
    op,
    signature="x: T, y: T -> z: T",
    T=INTEGER,
    shape=broadcast,
    elements=Elements.MAPPED,
    batch=elementwise,
)
_unary_op = functools.partial(
    op, T=INTEGER, shape=same_shape, elements=Elements.MAPPED, batch=elementwise
)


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
