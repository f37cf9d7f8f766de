"""Sums of many floats whose error does not grow with their number.

NumPy adds in pairs only along elements that are neighbours in memory. Along any other axis it
keeps one running total, which drifts by a part in 500 over 200,000 float32 terms.
"""

import math

import numpy as np

from asyncgraph.values import Value

MAX_TERMS_IN_ORDER = 1024  # One running total of these is within a part in 100,000.
_PARTS = 128


def summed(x: Value, axes: tuple[int, ...], keep_dims: bool = False) -> Value:
    """The sum along distinct `axes`, in the dtype of `x`."""
    if x.size <= MAX_TERMS_IN_ORDER or not _would_drift(x, axes):
        return np.add.reduce(x, axes, x.dtype, keepdims=keep_dims)  # type: ignore[call-overload]
    # Outer axes first, as they are added whole rows at a time.
    for axis in sorted(axes, key=lambda axis: -abs(x.strides[axis])):
        x = _along(x, axis)
    return x if keep_dims else x.squeeze(axes)[()]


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
