"""What the real dtypes can hold. `np.finfo` would say, but it refuses bfloat16."""

import functools
import math
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph.values import Value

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
