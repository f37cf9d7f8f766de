"""Work along the last axis, in the forms for which NumPy has its quickest loops.

NumPy starts its inner loop afresh for each row, or else copies short rows into a buffer. It has
vector code for `maximum` and `minimum` of two arrays, but not of an array and a number.
"""

import functools
import math
from typing import Any

import numpy as np

from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._numerics import summed, widened
from asyncgraph.values import Value

_LONG_ROW = 8192  # the size of NumPy's buffer
_MIN_ELEMENTS = 4 * _LONG_ROW  # to make up for the steps around the loop
_MAX_ROW_SUMMED_IN_ORDER = 4096  # Longer ones need the precision of NumPy's pairwise sums.


@functools.cache
def constant(number: float, dtype: np.dtype[Any]) -> np.ndarray:
    """A ufunc starts sooner with a 0-d array of the right dtype than with a Python number."""
    return np.array(number, dtype)


def combined(ufunc: np.ufunc, x: Value, y: Value, out: Value) -> Value:
    """`ufunc(x, y, out)`, where `out` has the shape of the result."""
    if out.size >= _MIN_ELEMENTS and out.flags.c_contiguous:
        if out is x and _is_short_row(y, x):
            return _by_long_rows(ufunc, x, _repeated(y), out)
        if out is y and _is_short_row(x, y) and ufunc in (np.add, np.multiply):
            return _by_long_rows(ufunc, y, _repeated(x), out)
    return ufunc(x, y, out=out)


def bounded(ufunc: np.ufunc, x: Value, bound: float, out: Value) -> Value:
    """`maximum` or `minimum` of `x` and a number, in `out` if that is not `None`."""
    if x.size < _LONG_ROW or not x.flags.c_contiguous:
        return ufunc(x, constant(bound, x.dtype), out=out)
    if out is None:
        out = np.empty_like(x)
    return _by_long_rows(ufunc, x, _filled(bound, x.dtype), out)


def row_sums(x: Value) -> Value:
    """The sums along the last axis, which is dropped."""
    is_quicker = x.size >= _LONG_ROW and x.dtype.char in "fd" and x.strides[-1] == x.itemsize
    if is_quicker and x.shape[-1] <= _MAX_ROW_SUMMED_IN_ORDER:
        return np.einsum("...i->...", x)
    return summed(x, (-1,))


def _is_short_row(row: Value, whole: Value) -> bool:
    return bool(1 < row.size == row.shape[-1] == whole.shape[-1] < _LONG_ROW // 2)


def _repeated(row: Value) -> Value:
    copies = np.empty((-(-_LONG_ROW // row.size), row.size), row.dtype)
    copies[...] = row.reshape(-1)
    return copies.reshape(-1)


@functools.cache
def _filled(number: float, dtype: np.dtype[Any]) -> np.ndarray:
    return np.full(_LONG_ROW, number, dtype)


def _by_long_rows(ufunc: np.ufunc, x: Value, row: Value, out: Value) -> Value:
    """For contiguous arrays of one shape, over whose elements `row` repeats."""
    flat, flat_out = x.reshape(-1), out.reshape(-1)
    rest = flat.size % row.size
    end = flat.size - rest
    ufunc(flat[:end].reshape(-1, row.size), row, out=flat_out[:end].reshape(-1, row.size))
    if rest:
        ufunc(flat[end:], row[:rest], out=flat_out[end:])
    return out


_NS_PER_ELEMENT = 5
_NS_PER_ROW = 80  # NumPy starts its inner loop afresh for each row of a reduction
# Between these nothing has overflowed, and only probabilities below 1e-35 may have underflowed.
_SAFE_SUMS = (1e-3, 1e37)


def probabilities(logits: Value) -> Value:
    """A new array, in at least float32."""
    # Finding each row's largest element takes longer than `exp`, and most logits need no shift.
    result = np.exp(widened(logits))
    sums = row_sums(result)
    if not (sums.size and sums.min() > _SAFE_SUMS[0] and sums.max() < _SAFE_SUMS[1]):
        result = np.exp(_below_zero(logits))
        sums = row_sums(result)
    result /= sums[..., None]
    return result


def log_probabilities(logits: Value) -> Value:
    """A new array, in at least float32."""
    result = _below_zero(logits)
    result -= np.log(summed(np.exp(result), (-1,), keep_dims=True))
    return result


def softmax_cost(logits: TensorSpec) -> float:
    assert logits.shape is not None
    *rows, classes = (size or 0 for size in logits.shape)
    return math.prod(rows) * (_NS_PER_ROW + _NS_PER_ELEMENT * classes)


def _below_zero(logits: Value) -> Value:
    """Each row less its largest element, so that `exp` cannot overflow."""
    logits = widened(logits)
    return logits - np.maximum.reduce(logits, -1, keepdims=True, initial=-np.inf)
