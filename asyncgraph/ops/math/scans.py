"""Running totals along an axis.

With `exclusive` a total leaves out the element in its own place, and with `reverse` the totals run
from the end of the axis.
"""

import functools
import math

import numpy as np

from asyncgraph.graph.signature import FLOAT, INDEX32, NUMBER
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import along_axes
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import host_value, normalized_axis, with_rank, with_rank_at_least
from asyncgraph.shapes import Shape
from asyncgraph.values import Value


def _scan_shape(x: TensorSpec, axis: TensorSpec) -> Shape:
    with_rank(axis, 0, "axis")
    shape, given = with_rank_at_least(x, 1, "x"), host_value(axis)
    if shape is not None and given is not None:
        normalized_axis(given, len(shape))
    return shape


_scan_op = functools.partial(
    op,
    signature="x: T, host axis: Tidx -> out: T",
    Tidx=INDEX32,
    shape=_scan_shape,
    batch=along_axes,
)


def _scan(
    ufunc: np.ufunc, identity: float, x: Value, axis: int, exclusive: bool, reverse: bool
) -> Value:
    if not x.size:
        return x
    is_integer = x.dtype.kind in "iu"
    terms = x if is_integer else widened(x)
    result = np.empty(x.shape, terms.dtype)
    terms, totals = terms.swapaxes(0, axis), result.swapaxes(0, axis)
    if reverse:
        terms, totals = terms[::-1], totals[::-1]
    if exclusive:
        totals[0] = identity
        terms, totals = terms[:-1], totals[1:]
    ufunc.accumulate(terms, 0, terms.dtype, totals)
    return result if is_integer else narrowed(result, x)


@_scan_op("Cumsum", T=NUMBER, cost=2)
def cumsum(x: Value, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Value:
    """The sum of the elements up to each along an axis, or with `exclusive` of those before it."""
    return _scan(np.add, 0, x, axis, exclusive, reverse)


@_scan_op("Cumprod", T=NUMBER, cost=2)
def cumprod(x: Value, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Value:
    """Like `cumsum`, but with products."""
    return _scan(np.multiply, 1, x, axis, exclusive, reverse)


@_scan_op("CumulativeLogsumexp", T=FLOAT, cost=15)
def cumulative_logsumexp(
    x: Value, axis: int, *, exclusive: bool = False, reverse: bool = False
) -> Value:
    """`log(cumsum(exp(x)))`, without overflow."""
    return _scan(np.logaddexp, -math.inf, x, axis, exclusive, reverse)
