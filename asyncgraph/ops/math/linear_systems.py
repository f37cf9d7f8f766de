"""Solving linear systems, and the inverses and determinants of matrices."""

import functools

import numpy as np

from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from asyncgraph.graph.signature import COMPLEX, FLOAT
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import over_last_axes
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import with_rank, with_rank_at_least
from asyncgraph.ops.math._matrices import (
    adjoint_of,
    elimination_cost,
    finite_matrices,
    multiplied,
    nan_where,
    square_matrices,
)
from asyncgraph.shapes import Shape, broadcast_shapes, element_count, merge_shapes
from asyncgraph.values import Value

_SOLVE = "matrix: T, rhs: T -> output: T"
_linear_op = functools.partial(op, T=FLOAT | COMPLEX, cost=elimination_cost)


def _determinant_shape(input: TensorSpec) -> Shape:
    shape = square_matrices(input, "input")
    return None if shape is None else shape[:-2]


@_linear_op(
    "MatrixDeterminant",
    "input: T -> output: T",
    shape=_determinant_shape,
    aliases=("BatchMatrixDeterminant",),
    batch=over_last_axes(2),
)
def matrix_determinant(input: Value) -> Value:
    """The determinant of each square matrix."""
    if not input.size:
        return np.ones(input.shape[:-2], input.dtype)[()]
    return narrowed(np.linalg.det(widened(input)), input)


@_linear_op(
    "LogMatrixDeterminant",
    "input: T -> sign: T, log_abs_determinant: T",
    shape=_determinant_shape,
    batch=over_last_axes(2),
)
def log_matrix_determinant(input: Value) -> tuple[Value, Value]:
    """The sign of each determinant, and the logarithm of its absolute value."""
    if not input.size:
        batch = input.shape[:-2]
        return np.ones(batch, input.dtype)[()], np.zeros(batch, input.dtype)[()]
    sign, logarithm = np.linalg.slogdet(widened(input))
    return narrowed(sign, input), logarithm.astype(input.dtype)


def _solved(matrix: Value, rhs: Value) -> Value:
    try:
        return np.linalg.solve(matrix, rhs)
    except np.linalg.LinAlgError:
        raise InvalidArgumentError("has a matrix that is not invertible") from None


def _inverse_shape(input: TensorSpec) -> Shape:
    return square_matrices(input, "input")


@_linear_op(
    "MatrixInverse",
    "input: T -> output: T",
    shape=_inverse_shape,
    aliases=("BatchMatrixInverse",),
    batch=over_last_axes(2),
)
def matrix_inverse(input: Value, *, adjoint: bool = False) -> Value:
    """The inverse of each square matrix, or with `adjoint` that of its conjugate transpose."""
    if not input.size:
        return input
    matrix = widened(adjoint_of(input) if adjoint else input)
    return narrowed(_solved(matrix, np.eye(input.shape[-1], dtype=matrix.dtype)), input)


def _solution_shape(matrix: Shape, rhs: TensorSpec, *, broadcasts: bool = False) -> Shape:
    sides = with_rank_at_least(rhs, 2, "rhs")
    if matrix is None or sides is None:
        return None
    if matrix[-2] != sides[-2] and None not in (matrix[-2], sides[-2]):
        raise InvalidArgumentError(f"has {matrix[-2]} rows in 'matrix' but {sides[-2]} in 'rhs'")
    batch = (broadcast_shapes if broadcasts else merge_shapes)(matrix[:-2], sides[:-2])
    return (*(batch or ()), matrix[-1], sides[-1])


def _square_solution_shape(matrix: TensorSpec, rhs: TensorSpec, broadcasts: bool) -> Shape:
    shape = _solution_shape(square_matrices(matrix, "matrix"), rhs, broadcasts=broadcasts)
    if shape is None or rhs.shape is None:
        return None
    return merge_shapes(shape, (None,) * (len(shape) - 2) + rhs.shape[-2:])


def _solve_shape(matrix: TensorSpec, rhs: TensorSpec) -> Shape:
    return _square_solution_shape(matrix, rhs, broadcasts=False)


@_linear_op("MatrixSolve", _SOLVE, shape=_solve_shape, aliases=("BatchMatrixSolve",))
def matrix_solve(matrix: Value, rhs: Value, *, adjoint: bool = False) -> Value:
    """The `x` for which `matrix @ x` is `rhs`. `adjoint` takes the conjugate transpose first."""
    if not rhs.size:
        return rhs
    return narrowed(_solved(widened(adjoint_of(matrix) if adjoint else matrix), widened(rhs)), rhs)


def _triangular_solve_shape(matrix: TensorSpec, rhs: TensorSpec) -> Shape:
    return _square_solution_shape(matrix, rhs, broadcasts=True)


def _substitute_forwards(lower: Value, x: Value) -> None:
    """Turn the right-hand sides `x` into the solutions, by halves so that BLAS does the work."""
    half = lower.shape[-1] // 2
    if not half:
        x /= lower
        return
    first, second = x[..., :half, :], x[..., half:, :]
    _substitute_forwards(lower[..., :half, :half], first)
    second -= multiplied(lower[..., half:, :half], first)
    _substitute_forwards(lower[..., half:, half:], second)


@_linear_op(
    "MatrixTriangularSolve",
    _SOLVE,
    shape=_triangular_solve_shape,
    aliases=("BatchMatrixTriangularSolve",),
)
def matrix_triangular_solve(
    matrix: Value, rhs: Value, *, lower: bool = True, adjoint: bool = False
) -> Value:
    """Like `matrix_solve`, but it reads one triangle of `matrix`, and the batches broadcast."""
    shape = np.broadcast_shapes(matrix.shape[:-2], rhs.shape[:-2]) + rhs.shape[-2:]
    if 0 in shape:
        return np.empty(shape, rhs.dtype)
    triangle = widened(adjoint_of(matrix) if adjoint else matrix)
    # With its equations and unknowns in reverse order, an upper triangle is a lower one.
    order = slice(None, None, -1 if lower == adjoint else 1)
    x = np.empty(shape, triangle.dtype)
    x[...] = rhs[..., order, :]
    _substitute_forwards(np.ascontiguousarray(triangle[..., order, order]), x)
    return narrowed(np.ascontiguousarray(x[..., order, :]), rhs)


def _least_squares_shape(matrix: TensorSpec, rhs: TensorSpec, l2_regularizer: TensorSpec) -> Shape:
    with_rank(l2_regularizer, 0, "l2_regularizer")
    return _solution_shape(with_rank_at_least(matrix, 2, "matrix"), rhs)


def _solved_normal_equations(matrix: Value, rhs: Value, l2_regularizer: float) -> Value:
    rows, columns = matrix.shape[-2:]
    adjoint = adjoint_of(matrix)
    gram = adjoint @ matrix if rows >= columns else matrix @ adjoint
    gram += l2_regularizer * np.eye(min(rows, columns), dtype=gram.dtype)
    return _solved(gram, adjoint @ rhs) if rows >= columns else adjoint @ _solved(gram, rhs)


@_linear_op(
    "MatrixSolveLs",
    "matrix: T, rhs: T, l2_regularizer: float64 -> output: T",
    shape=_least_squares_shape,
    aliases=("BatchMatrixSolveLs",),
)
def matrix_solve_ls(
    matrix: Value, rhs: Value, l2_regularizer: Value, *, fast: bool = True
) -> Value:
    """The smallest `x` that brings `matrix @ x` nearest to `rhs`.

    With `fast`, the squares of `x` count too, times `l2_regularizer`, and if that is 0 `matrix`
    must have full rank. Without it, any rank will do and `l2_regularizer` is not used.
    """
    if not l2_regularizer >= 0:
        raise InvalidArgumentError(f"needs 'l2_regularizer' of 0 or more, not {l2_regularizer}")
    if not (matrix.size and rhs.size):
        return np.zeros((*rhs.shape[:-2], matrix.shape[-1], rhs.shape[-1]), rhs.dtype)
    if fast:
        x = _solved_normal_equations(widened(matrix), widened(rhs), float(l2_regularizer))
    else:
        finite, is_invalid = finite_matrices(widened(matrix))
        negligible = np.finfo(finite.dtype).eps * min(matrix.shape[-2:])
        x = nan_where(is_invalid, np.linalg.pinv(finite, negligible) @ widened(rhs))
    return narrowed(x, rhs)


def _tridiagonal_shape(diagonals: TensorSpec, rhs: TensorSpec, *, perturb_singular: bool) -> Shape:
    if perturb_singular:
        raise UnimplementedError("cannot perturb a singular matrix")
    shape = with_rank_at_least(diagonals, 2, "diagonals")
    sides = with_rank_at_least(rhs, 2, "rhs")
    if shape is None:
        return sides
    if shape[-2] not in (None, 3):
        raise InvalidArgumentError(f"needs 3 diagonals, not {shape[-2]}")
    return merge_shapes(sides, (*shape[:-2], shape[-1], None))


def _tridiagonal_cost(diagonals: TensorSpec, rhs: TensorSpec) -> float:
    assert rhs.shape is not None
    return 20_000 * (rhs.shape[-2] or 0) + 10 * (element_count(rhs.shape) or 0)


@_linear_op(
    "TridiagonalSolve",
    "diagonals: T, rhs: T -> output: T",
    shape=_tridiagonal_shape,
    cost=_tridiagonal_cost,
)
def tridiagonal_solve(
    diagonals: Value, rhs: Value, *, partial_pivoting: bool = True, perturb_singular: bool = False
) -> Value:
    """`matrix_solve`, given the diagonals above, on and below the main one. NaN if singular."""
    if not rhs.size:
        return rhs
    # A row is its three coefficients from the column being cleared on, and its right-hand sides.
    rows = widened(np.concatenate([diagonals[..., ::-1, :].swapaxes(-1, -2), rhs], -1))
    rows = np.moveaxis(rows, -2, 0)
    rows[-1, ..., 2] = 0
    pivots, rest = [], rows[0]
    for below in (*rows[1:], None):
        pivot = np.concatenate([rest[..., 1:3], np.zeros_like(rest[..., :1]), rest[..., 3:]], -1)
        if below is not None:
            swaps = (abs(below[..., :1]) > abs(pivot[..., :1])) & partial_pivoting
            pivot, rest = np.where(swaps, below, pivot), np.where(swaps, pivot, below)
            rest = rest - rest[..., :1] / pivot[..., :1] * pivot
        pivots.append(pivot)
    solution = [np.zeros_like(rest[..., 3:])] * 2  # from the last unknown to the first
    for row in reversed(pivots):
        known = row[..., 1:2] * solution[-1] + row[..., 2:3] * solution[-2]
        solution.append((row[..., 3:] - known) / row[..., :1])
    is_singular = (np.stack(pivots)[..., 0] == 0).any(0)[..., None, None]
    return narrowed(np.where(is_singular, np.nan, np.stack(solution[:1:-1], -2)), rhs)
