"""Keeping arithmetic accurate and in range: 16-bit floats, dtypes' limits and long sums."""

import functools
import math
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph.values import Value


def widened(x: Value) -> Value:
    """`x` as float32 if it is float16 or bfloat16, else `x` itself. Not for 16-bit integers.

    Partial sums in 16 bits soon stop growing, and BLAS has no code for such types.
    """
    return x.astype(np.float32) if x.itemsize == 2 else x


def narrowed(result: Value, like: Value) -> Value:
    """Undo `widened(like)` on a result that was computed from it."""
    return result.astype(like.dtype) if like.itemsize == 2 else result


# For a complex dtype, those of each part.
FRACTION_BITS = {
    dtypes.bfloat16: 7,
    dtypes.float16: 10,
    dtypes.float32: 23,
    dtypes.complex64: 23,
    dtypes.float64: 52,
    dtypes.complex128: 52,
}


@functools.cache
def lowest_finite(dtype: np.dtype[Any]) -> Value:
    return np.iinfo(dtype).min if dtype.kind in "iu" else -highest_finite(dtype)


@functools.cache
def highest_finite(dtype: np.dtype[Any]) -> Value:
    if dtype.kind in "iu":
        return np.iinfo(dtype).max
    return np.nextafter(dtype.type(math.inf), dtype.type(0))


MAX_TERMS_IN_ORDER = 1024  # One running total of these is within a part in 100,000.
_PARTS = 128


def summed(x: Value, axes: tuple[int, ...], keep_dims: bool = False) -> Value:
    """The sum along distinct `axes`, in the dtype of `x`. Its error does not grow with its length.

    NumPy adds in pairs only along elements that are neighbours in memory. Along any other axis it
    keeps one running total, which drifts by a part in 500 over 200,000 float32 terms.
    """
    if x.size > 8 * MAX_TERMS_IN_ORDER and _is_sum_of_short_rows(x, axes):
        sums = np.einsum("...i->...", x)  # `reduce` starts its inner loop afresh for each row.
        return sums[..., None] if keep_dims else sums
    if x.size <= MAX_TERMS_IN_ORDER or not _would_drift(x, axes):
        return np.add.reduce(x, axes, x.dtype, keepdims=keep_dims)  # type: ignore[call-overload]
    # Outer axes first, as they are added whole rows at a time.
    for axis in sorted(axes, key=lambda axis: -abs(x.strides[axis])):
        x = _along(x, axis)
    return x if keep_dims else x.squeeze(axes)[()]


def _is_sum_of_short_rows(x: Value, axes: tuple[int, ...]) -> bool:
    is_last = axes in ((-1,), (x.ndim - 1,)) and x.strides[-1] == x.itemsize
    return bool(is_last and x.shape[-1] <= MAX_TERMS_IN_ORDER and x.dtype.char in "fd")


def _would_drift(x: Value, axes: tuple[int, ...]) -> bool:
    terms = math.prod([x.shape[axis] for axis in axes])
    if terms <= MAX_TERMS_IN_ORDER or x.dtype.kind in "iu":
        return False
    is_last = all(axis % x.ndim >= x.ndim - len(axes) for axis in axes)
    return not (is_last and x.flags.c_contiguous)


def _along(x: Value, axis: int) -> Value:
    """Cuts the axis into equal parts and adds those, until it is short. The axis is kept."""
    x = x.swapaxes(0, axis)
    while len(x) > 2 * _PARTS and x.strides[0] != x.itemsize:
        length, rest = divmod(len(x), _PARTS)
        shorter = np.add.reduce(x[rest:].reshape(_PARTS, length, *x.shape[1:]), 0)
        shorter[0] += np.add.reduce(x[:rest], 0)
        x = shorter
    return np.add.reduce(x, 0, keepdims=True).swapaxes(0, axis)


def rounded_away(x: Value) -> Value:
    """The nearest whole number, with halves going away from zero as in C."""
    whole = np.trunc(x)
    return whole + np.trunc(2 * (x - whole))
