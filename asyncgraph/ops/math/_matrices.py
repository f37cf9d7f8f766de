"""What matrix products and linear algebra share. The axes before the last two are a batch."""

from collections.abc import Sequence

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import with_rank_at_least
from asyncgraph.shapes import Shape, element_count
from asyncgraph.values import Value

_NS_PER_ELIMINATION = 2000  # for each matrix
_NS_PER_COLUMN = 10_000  # where a Python loop goes through them
_NS_PER_ELEMENT = 50
_NS_PER_ELIMINATION_STEP = 0.5


def square_matrices(spec: TensorSpec, name: str) -> Shape:
    shape = with_rank_at_least(spec, 2, name)
    if shape is None:
        return None
    rows, columns = shape[-2:]
    if rows != columns and None not in (rows, columns):
        raise InvalidArgumentError(f"needs square matrices as {name!r}, not {rows} by {columns}")
    size = columns if rows is None else rows
    return (*shape[:-2], size, size)


def elimination_cost(*inputs: TensorSpec, outputs: Sequence[TensorSpec]) -> float:
    """Of work that goes over all the elements once for each column of the first input."""
    shape = inputs[0].shape
    assert shape is not None
    steps = min(size or 0 for size in shape[-2:])
    elements = sum(element_count(spec.shape) or 0 for spec in (*inputs, *outputs))
    return (
        (element_count(shape[:-2]) or 0) * _NS_PER_ELIMINATION
        + steps * _NS_PER_COLUMN
        + elements * (_NS_PER_ELEMENT + steps * _NS_PER_ELIMINATION_STEP)
    )


def finite_matrices(matrices: Value) -> tuple[Value, Value]:
    """`matrices` with zeros for each that has a NaN or an infinity, and which those are.

    LAPACK's iterations fail for the whole batch on such a matrix, or never end.
    """
    is_invalid = ~np.isfinite(matrices).all((-2, -1))
    return np.where(is_invalid[..., None, None], 0, matrices), is_invalid


def nan_where(is_invalid: Value, result: Value) -> Value:
    """`result` with NaN all over each item of the batch that is marked."""
    marks = is_invalid.reshape(is_invalid.shape + (1,) * (result.ndim - is_invalid.ndim))
    return np.where(marks, np.nan, result)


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
