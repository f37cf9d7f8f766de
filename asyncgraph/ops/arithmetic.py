"""Element-wise arithmetic on two or more tensors, with broadcasting."""

import functools
import operator

from asyncgraph.graph.signature import NUMBER, STRING
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import broadcast
from asyncgraph.shapes import Shape, merge_shapes
from asyncgraph.values import Value

__all__ = ["add", "add_n", "mul", "sub"]

_BINARY = "x: T, y: T -> z: T"


@op("AddV2", _BINARY, T=NUMBER, shape=broadcast, inline="{x} + {y}")
def add(x: Value, y: Value) -> Value:
    """`x + y`. Integers wrap around."""
    return x + y


@op("Add", _BINARY, T=NUMBER | STRING, shape=broadcast, inline="{x} + {y}")
def _add_or_concatenate(x: Value, y: Value) -> Value:
    return x + y


@op("Sub", _BINARY, T=NUMBER, shape=broadcast, inline="{x} - {y}")
def sub(x: Value, y: Value) -> Value:
    """`x - y`."""
    return x - y


@op("Mul", _BINARY, T=NUMBER, shape=broadcast, inline="{x} * {y}")
def mul(x: Value, y: Value) -> Value:
    """`x * y`."""
    return x * y


def _add_n_shape(inputs: list[TensorSpec]) -> Shape:
    return functools.reduce(merge_shapes, (each.shape for each in inputs))


@op("AddN", "inputs: N * T -> sum: T", T=NUMBER, shape=_add_n_shape)
def add_n(inputs: list[Value]) -> Value:
    """The sum of tensors of one shape."""
    return functools.reduce(operator.add, inputs)
