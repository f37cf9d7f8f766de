"""Writing matrices as products of triangular, orthogonal and diagonal ones.

The sign of a singular vector or an eigenvector is free, and may differ from TensorFlow's.
"""

import functools

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import COMPLEX, FLOAT, INDEX32
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import over_last_axes
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import with_rank_at_least
from asyncgraph.ops.math._matrices import (
    adjoint_of,
    elimination_cost,
    finite_matrices,
    nan_where,
    square_matrices,
)
from asyncgraph.shapes import Dim, Shape
from asyncgraph.values import Value

_NOT_COMPUTED = (0,)  # the shape of an output that an attribute turns off

_factoring_op = functools.partial(op, T=FLOAT | COMPLEX, cost=elimination_cost)


def _cholesky_shape(input: TensorSpec) -> Shape:
    return square_matrices(input, "input")


def _cholesky_or_nan(matrices: Value) -> Value:
    """Column by column for the whole batch, which NumPy refuses if any of it has no factor."""
    lower = np.zeros_like(matrices)
    for j in range(matrices.shape[-1]):
        known = lower[..., j:, :j] @ adjoint_of(lower[..., j : j + 1, :j])
        column = matrices[..., j:, j] - known[..., 0]
        lower[..., j:, j] = column / np.sqrt(column[..., :1].real)
    is_positive = lower.diagonal(0, -2, -1).real > 0
    return np.tril(nan_where(~is_positive.all(-1), lower))


@_factoring_op(
    "Cholesky",
    "input: T -> output: T",
    shape=_cholesky_shape,
    aliases=("BatchCholesky",),
    batch=over_last_axes(2),
)
def cholesky(input: Value) -> Value:
    """The lower triangle `l` that gives `input` when multiplied by its own conjugate transpose.

    Only the lower triangle of `input` is read. If that is not positive definite, `l` is NaN.
    """
    if not input.size:
        return input
    try:
        return narrowed(np.linalg.cholesky(widened(input)), input)
    except np.linalg.LinAlgError:
        return narrowed(_cholesky_or_nan(widened(input)), input)


def _lu_shapes(input: TensorSpec) -> list[Shape]:
    shape = square_matrices(input, "input")
    return [shape, None if shape is None else shape[:-1]]


@_factoring_op(
    "Lu", "input: T -> lu: T, p: output_idx_type", output_idx_type=INDEX32, shape=_lu_shapes
)
def lu(input: Value, *, output_idx_type: DType) -> tuple[Value, Value]:
    """Two triangles in one matrix, and the order of the rows of `input` that is their product.

    The lower triangle's diagonal is all ones, and is left out.
    """
    if not input.size:
        return input, np.empty(input.shape[:-1], output_idx_type.dtype)
    size = input.shape[-1]
    factors = widened(input).reshape(-1, size, size).copy()
    order = np.tile(np.arange(size, dtype=output_idx_type.dtype), (len(factors), 1))
    batch = np.arange(len(factors))
    for j in range(size):  # Each step finishes one column of the lower factor and one upper row.
        here, later = slice(j, j + 1), slice(j + 1, None)
        factors[:, j:, here] -= factors[:, j:, :j] @ factors[:, :j, here]
        pivots = j + np.abs(factors[:, j:, j]).argmax(1)
        for rows in (factors, order):
            rows[batch, j], rows[batch, pivots] = rows[batch, pivots], rows[batch, j]
        if not factors[:, j, j].all():
            raise InvalidArgumentError("has a matrix that is not invertible")
        factors[:, later, here] /= factors[:, here, here]
        factors[:, here, later] -= factors[:, here, :j] @ factors[:, :j, later]
    return narrowed(factors, input).reshape(input.shape), order.reshape(input.shape[:-1])


def _lesser(rows: Dim, columns: Dim) -> Dim:
    if rows is None or columns is None:
        return 0 if 0 in (rows, columns) else None
    return min(rows, columns)


def _identities(input: Value, size: int, full_matrices: bool) -> Value:
    """The orthogonal factor, of `size` rows, for an `input` that has no elements."""
    count = size if full_matrices else min(input.shape[-2:])
    result = np.zeros((*input.shape[:-2], size, count), input.dtype)
    if result.size:
        result[...] = np.eye(size, count)
    return result


def _qr_shapes(input: TensorSpec, *, full_matrices: bool) -> list[Shape]:
    shape = with_rank_at_least(input, 2, "input")
    if shape is None:
        return [None, None]
    *batch, rows, columns = shape
    inner = rows if full_matrices else _lesser(rows, columns)
    return [(*batch, rows, inner), (*batch, inner, columns)]


@_factoring_op("Qr", "input: T -> q: T, r: T", shape=_qr_shapes)
def qr(input: Value, *, full_matrices: bool = False) -> tuple[Value, Value]:
    """Orthonormal columns `q` and an upper triangle `r`. With `full_matrices`, `q` is square."""
    if not input.size:
        *batch, rows, columns = input.shape
        q = _identities(input, rows, full_matrices)
        return q, np.empty((*batch, q.shape[-1], columns), input.dtype)
    q, r = np.linalg.qr(widened(input), "complete" if full_matrices else "reduced")
    return narrowed(q, input), narrowed(r, input)


def _svd_shapes(input: TensorSpec, *, compute_uv: bool, full_matrices: bool) -> list[Shape]:
    shape = with_rank_at_least(input, 2, "input")
    if shape is None:
        return [None, *[None if compute_uv else _NOT_COMPUTED] * 2]
    count = _lesser(*shape[-2:])
    vectors = [(*shape[:-2], size, size if full_matrices else count) for size in shape[-2:]]
    return [(*shape[:-2], count), *(vectors if compute_uv else [_NOT_COMPUTED] * 2)]


@_factoring_op("Svd", "input: T -> s: T, u: T, v: T", shape=_svd_shapes, aliases=("BatchSvd",))
def svd(input: Value, *, compute_uv: bool = True, full_matrices: bool = False) -> list[Value]:
    """The singular values from the greatest down, and the left and right vectors as columns.

    With `full_matrices` the vectors make square matrices. Without `compute_uv` they are empty.
    """
    if not input.size:
        results = [np.empty((*input.shape[:-2], min(input.shape[-2:])), input.dtype)]
        if compute_uv:
            results += [_identities(input, size, full_matrices) for size in input.shape[-2:]]
    else:
        finite, is_invalid = finite_matrices(widened(input))
        if compute_uv:
            u, s, v_adjoint = np.linalg.svd(finite, full_matrices)
            results = [s, u, adjoint_of(v_adjoint)]
        else:
            results = [np.linalg.svdvals(finite)]
        results = [nan_where(is_invalid, each).astype(input.dtype) for each in results]
    return results + [np.empty(_NOT_COMPUTED, input.dtype)] * (3 - len(results))


def _eig_shapes(input: TensorSpec, *, compute_v: bool) -> list[Shape]:
    shape = square_matrices(input, "input")
    return [None if shape is None else shape[:-1], shape if compute_v else _NOT_COMPUTED]


@_factoring_op(
    "SelfAdjointEigV2",
    "input: T -> e: T, v: T",
    shape=_eig_shapes,
    aliases=("BatchSelfAdjointEigV2",),
)
def self_adjoint_eig(input: Value, *, compute_v: bool = True) -> tuple[Value, Value]:
    """The eigenvalues from the least up, and the eigenvectors as columns, or empty.

    Each matrix is taken to be its own conjugate transpose: only its lower triangle is read.
    """
    not_computed = np.empty(_NOT_COMPUTED, input.dtype)
    if not input.size:
        return np.empty(input.shape[:-1], input.dtype), input if compute_v else not_computed
    lower = np.tril(widened(input))
    if not np.isfinite(lower).all():  # LAPACK's iteration may never end on these.
        raise InvalidArgumentError("cannot find the eigenvalues of a matrix that is not finite")
    if not compute_v:
        return np.linalg.eigvalsh(lower).astype(input.dtype), not_computed
    values, vectors = np.linalg.eigh(lower)
    return values.astype(input.dtype), narrowed(vectors, input)
