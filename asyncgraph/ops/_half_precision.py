"""Kernels that add up many 16-bit floats work in float32, and round only their results.

Partial sums in 16 bits soon stop growing, and BLAS has no code for such types.
"""

import numpy as np

from asyncgraph.values import Value


def widened(x: Value) -> Value:
    """`x` as float32 if it is float16 or bfloat16, else `x` itself. Not for 16-bit integers."""
    return x.astype(np.float32) if x.itemsize == 2 else x


def narrowed(result: Value, like: Value) -> Value:
    """Undo `widened(like)` on a result that was computed from it."""
    return result.astype(like.dtype) if like.itemsize == 2 else result
