"""Comparing tensors, combining the answers, and choosing elements by them."""

import functools
import operator
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, UnprovedError, dims_of, require_shared
from asyncgraph.graph.registry import Elements, Rule
from asyncgraph.graph.signature import FLOAT, REAL
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, elementwise, same_places, static_shape
from asyncgraph.ops._batch.sizes import comparing
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import DATA, QUANTIZED
from asyncgraph.ops._rules import broadcast, equal_shapes, same_shape
from asyncgraph.shapes import (
    Shape,
    broadcast_shapes,
    compatible,
    format_shape,
    is_known,
    merge_shapes,
)
from asyncgraph.values import Value

_COMPARISON = "x: T, y: T -> z: bool"
_CONNECTIVE = "x: bool, y: bool -> z: bool"

_WHOLE_BRANCH = "{t} if {condition} else {e}"


_ordering_op = functools.partial(op, signature=_COMPARISON, T=REAL, shape=broadcast)


@_ordering_op("Less", inline="{x} < {y}", batch=comparing(operator.lt))
def less(x: Value, y: Value) -> Value:
    """`x < y`."""
    return x < y


@_ordering_op("LessEqual", inline="{x} <= {y}", batch=comparing(operator.le))
def less_equal(x: Value, y: Value) -> Value:
    """`x <= y`."""
    return x <= y


@_ordering_op("Greater", inline="{x} > {y}", batch=comparing(operator.gt))
def greater(x: Value, y: Value) -> Value:
    """`x > y`."""
    return x > y


@_ordering_op("GreaterEqual", inline="{x} >= {y}", batch=comparing(operator.ge))
def greater_equal(x: Value, y: Value) -> Value:
    """`x >= y`."""
    return x >= y


def _can_broadcast(a: Shape, b: Shape) -> bool:
    try:
        broadcast_shapes(a, b)
    except InvalidArgumentError:
        return False
    return True


def _equality_shape(x: TensorSpec, y: TensorSpec, *, incompatible_shape_error: bool) -> Shape:
    if incompatible_shape_error or () in (x.shape, y.shape):
        return broadcast(x, y)
    if not _can_broadcast(x.shape, y.shape):
        return ()
    # An unknown size may yet turn out not to fit, and make the result a scalar.
    return broadcast(x, y) if is_known(x.shape) and is_known(y.shape) else None


def _equality_inline(expression: str) -> Rule:
    def choose(x: TensorSpec, y: TensorSpec, *, incompatible_shape_error: bool) -> str | None:
        return expression if incompatible_shape_error else None

    return choose


def _equality_batch(compare: Callable[[int, int], bool]) -> Rule:
    compared = comparing(compare)

    def rule(
        x: BatchFact, y: BatchFact, *, incompatible_shape_error: bool, outputs: Outputs
    ) -> Any:
        if not incompatible_shape_error:  # It would give one scalar for shapes that do not fit.
            pairs = list(zip_longest(dims_of(x)[::-1], dims_of(y)[::-1], fillvalue=1))
            if any(a != b and 1 not in (a, b) for a, b in pairs):
                raise UnprovedError("compares shapes that may not fit", is_final=False)
            outputs = [TensorSpec(outputs[0].dtype, broadcast_shapes(*map(static_shape, (x, y))))]
        return compared(x, y, outputs=outputs)

    return rule


_equality_op = functools.partial(
    op, signature=_COMPARISON, T=DATA | QUANTIZED, shape=_equality_shape
)


@_equality_op("Equal", inline=_equality_inline("{x} == {y}"), batch=_equality_batch(operator.eq))
def equal(x: Value, y: Value, *, incompatible_shape_error: bool = True) -> Value:
    """`x == y`. Shapes that do not broadcast are an error or, if that is turned off, one false."""
    if incompatible_shape_error or _can_broadcast(x.shape, y.shape):
        return x == y
    return np.False_


@_equality_op("NotEqual", inline=_equality_inline("{x} != {y}"), batch=_equality_batch(operator.ne))
def not_equal(x: Value, y: Value, *, incompatible_shape_error: bool = True) -> Value:
    """`x != y`. Shapes that do not broadcast are an error or, if that is turned off, one true."""
    if incompatible_shape_error or _can_broadcast(x.shape, y.shape):
        return x != y
    return np.True_


@op("ApproximateEqual", _COMPARISON, T=FLOAT, shape=equal_shapes, batch=same_places)
def approximate_equal(x: Value, y: Value, *, tolerance: float = 1e-5) -> Value:
    """`abs(x - y) <= tolerance`, for tensors of one shape."""
    return np.abs(x - y) <= x.dtype.type(np.float32(tolerance))


def _logical_and_batch(x: BatchFact, y: BatchFact, *, outputs: Outputs) -> BatchFact:
    if not (x.is_conjunction or y.is_conjunction):
        return elementwise(x, y, outputs=outputs)
    require_shared(*(each for each in (x, y) if not each.is_conjunction))
    return BatchFact(outputs[0].shape, is_conjunction=True)


@op(
    "LogicalAnd",
    _CONNECTIVE,
    shape=broadcast,
    cost=0.1,
    inline="{x} & {y}",
    batch=_logical_and_batch,
)
def logical_and(x: Value, y: Value) -> Value:
    """Whether both `x` and `y` are true."""
    return x & y


@op("LogicalOr", _CONNECTIVE, shape=broadcast, cost=0.1, inline="{x} | {y}", batch=elementwise)
def logical_or(x: Value, y: Value) -> Value:
    """Whether `x` or `y` is true."""
    return x | y


@op("LogicalNot", "x: bool -> y: bool", shape=same_shape, cost=0.1, batch=elementwise)
def logical_not(x: Value) -> Value:
    """Whether `x` is false."""
    return np.logical_not(x)  # Quicker on a scalar than `~x` is.


def _select_shape(condition: TensorSpec, t: TensorSpec, e: TensorSpec) -> Shape:
    shape = merge_shapes(t.shape, e.shape)
    if condition.shape is None or condition.shape == ():
        return shape
    picks_rows = len(condition.shape) == 1
    if shape is None:
        return None if picks_rows else condition.shape
    covered, rest = (shape[:1], shape[1:]) if picks_rows else (shape, ())
    if not compatible(condition.shape, covered):
        raise InvalidArgumentError(
            f"needs one condition for all of {format_shape(shape)}, for each row or for each "
            f"element, not {format_shape(condition.shape)}"
        )
    return (*(merge_shapes(condition.shape, covered) or ()), *rest)


def _select_inline(condition: TensorSpec, t: TensorSpec, e: TensorSpec) -> str | None:
    return _WHOLE_BRANCH if condition.shape == () else None


_selecting_op = functools.partial(
    op, signature="condition: bool, t: T, e: T -> output: T", elements=Elements.MOVED
)


@_selecting_op("Select", shape=_select_shape, inline=_select_inline, batch=same_places)
def _select_v1(condition: Value, t: Value, e: Value) -> Value:
    """`t` where `condition` holds, else `e`, without broadcasting. A vector picks whole rows."""
    if not condition.ndim:
        return t if condition else e
    return np.where(condition.reshape(condition.shape + (1,) * (t.ndim - condition.ndim)), t, e)


def _select_v2_shape(condition: TensorSpec, t: TensorSpec, e: TensorSpec) -> Shape:
    return broadcast_shapes(condition.shape, broadcast(t, e))


def _select_v2_inline(condition: TensorSpec, t: TensorSpec, e: TensorSpec) -> str | None:
    same_shapes = is_known(t.shape) and t.shape == e.shape
    return _WHOLE_BRANCH if condition.shape == () and same_shapes else None


@_selecting_op("SelectV2", shape=_select_v2_shape, inline=_select_v2_inline, batch=elementwise)
def select(condition: Value, t: Value, e: Value) -> Value:
    """`t` where `condition` holds, else `e`. All three broadcast together."""
    if not condition.ndim and t.shape == e.shape:
        return t if condition else e
    return np.where(condition, t, e)
