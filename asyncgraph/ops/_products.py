"""Multiplying matrices, and what that costs."""

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.ops._half_precision import narrowed, widened
from asyncgraph.values import Value

_NS_PER_MULTIPLY_ADD: dict[DType | None, float] = {
    dtypes.float32: 0.03,
    dtypes.float64: 0.06,
    dtypes.complex64: 0.12,
    dtypes.complex128: 0.24,
    # These run as float32. Only converting them deserves the factor of 20 that their costs get.
    dtypes.float16: 0.03 / 20,
    dtypes.bfloat16: 0.03 / 20,
}
_NS_PER_INTEGER_MULTIPLY_ADD = 1.0  # BLAS has no integer routines
_NS_PER_ELEMENT_MOVED = 0.2
_NS_PER_MATRIX = 50  # each of a batch is a call of its own


def product_cost(dtype: DType | None, multiply_adds: int, elements: int, matrices: int) -> float:
    return (
        multiply_adds * _NS_PER_MULTIPLY_ADD.get(dtype, _NS_PER_INTEGER_MULTIPLY_ADD)
        + elements * _NS_PER_ELEMENT_MOVED
        + matrices * _NS_PER_MATRIX
    )


def multiplied(a: Value, b: Value) -> Value:
    if a.shape[-1] == 1:  # An outer product, for which `@` falls back on a slow loop.
        return a * b
    if not (a.size and b.size):  # `@` would visit each of a batch of empty matrices.
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        return np.zeros((*batch, a.shape[-2], b.shape[-1]), a.dtype)
    if a.dtype.kind in "iu":
        return a @ b
    if a.ndim > 2 and b.ndim == 2 and a.flags.c_contiguous:  # One product, rather than a batch.
        return multiplied(a.reshape(-1, len(b)), b).reshape(*a.shape[:-1], -1)
    return narrowed(widened(a) @ widened(b), a)


def adjoint_of(matrices: Value) -> Value:
    return matrices.mT.conj() if matrices.dtype.kind == "c" else matrices.mT
