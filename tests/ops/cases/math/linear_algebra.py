"""Vectors whose signs are free are tested in `tests/ops/test_factorizations.py`."""

import itertools

import numpy as np
from numpy import inf, log, nan

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample, without_answer

A, INVERSE = [[1.0, 2], [3, 4]], [[-2, 1], [1.5, -0.5]]
SINGULAR = [[1.0, 2], [2, 4]]
IDENTITY = [[1, 0], [0, 1]]
COLUMN = [[5.0], [11]]
NO_PENALTY = np.float64(0)
FLAGS = list(itertools.product((False, True), repeat=2))


def invertible(shape, dtype):
    return (sample(shape, dtype, -1, 1) + 4 * np.eye(*shape[-2:])).astype(dtype)


CASES = [
    *(
        row
        for prefix in ("", "Batch")
        for row in (
            case(f"{prefix}MatrixDeterminant", [A, SINGULAR], expect=[-2, 0]),
            case(f"{prefix}MatrixInverse", A, expect=INVERSE),
            case(f"{prefix}MatrixSolve", A, COLUMN, expect=[[1], [2]]),
            case(f"{prefix}MatrixTriangularSolve", A, COLUMN, expect=[[5], [-1]]),
            case(f"{prefix}MatrixSolveLs", [[1.0], [1]], COLUMN, np.float64(2), expect=[[4]]),
            case(f"{prefix}Cholesky", [[4, nan], [2, 10]], expect=[[2, 0], [1, 3]]),
            case(f"{prefix}Svd", [[3.0, 0], [0, 2]], expect=([3, 2], IDENTITY, IDENTITY)),
            case(f"{prefix}SelfAdjointEigV2", [[-3.0, 7], [0, 2]], expect=([-3, 2], IDENTITY)),
        )
    ),
    *(
        row
        for op in ("MatrixDeterminant", "LogMatrixDeterminant", "MatrixInverse", "Cholesky", "Lu")
        for row in (
            case(op, invertible((2, 5, 5), "float64")),
            case(op, invertible((3, 3), "complex64")),
            case(op, sample((2, 0, 0))),
            case(op, sample((2, 3)), expect=InvalidArgumentError),
        )
    ),
    case("MatrixDeterminant", [1.0], expect=InvalidArgumentError),
    case("LogMatrixDeterminant", [A, SINGULAR], expect=([-1, 0], [log(2), -inf])),
    case("MatrixInverse", invertible((3, 3), "complex128"), adjoint=True),
    case("MatrixInverse", [A, SINGULAR], expect=InvalidArgumentError),
    case(
        "MatrixSolve",
        invertible((2, 3, 3), "complex64"),
        sample((2, 3, 2), "complex64"),
        adjoint=True,
    ),
    case("MatrixSolve", A, sample((2, 0))),
    case("MatrixSolve", SINGULAR, COLUMN, expect=InvalidArgumentError),
    case("MatrixSolve", [A], [COLUMN, COLUMN], expect=InvalidArgumentError),
    case("MatrixSolve", A, sample((3, 1)), expect=InvalidArgumentError),
    *(
        case(
            "MatrixTriangularSolve",
            invertible((2, 1, 5, 5), "complex128"),
            sample((3, 5, 2), "complex128"),
            lower=lower,
            adjoint=adjoint,
        )
        for lower, adjoint in FLAGS
    ),
    case("MatrixTriangularSolve", sample((0, 0)), sample((0, 2))),
    case("MatrixTriangularSolve", [[1.0, 0], [1, 0]], COLUMN, expect=[[5], [inf]]),
    case("MatrixTriangularSolve", A, sample((3, 1)), expect=InvalidArgumentError),
    *(
        case(
            "MatrixSolveLs",
            invertible((2, rows, 3), dtype),
            sample((2, rows, 2), dtype),
            np.float64(0.5),
            fast=fast,
        )
        for rows, dtype in ((2, "complex128"), (5, "float32"))
        for fast in (False, True)
    ),
    case("MatrixSolveLs", SINGULAR, [[5.0], [10]], NO_PENALTY, fast=False, expect=[[1], [2]]),
    case("MatrixSolveLs", sample((2, 0)), COLUMN, NO_PENALTY),
    case("MatrixSolveLs", [[1.0, 0], [1, 0]], COLUMN, NO_PENALTY, expect=InvalidArgumentError),
    case("MatrixSolveLs", A, COLUMN, np.float64(-1), expect=InvalidArgumentError),
    # TensorFlow leaves the upper triangle uninitialised where it cannot factorise a matrix.
    without_answer(
        case("Cholesky", [A, [[4, 2], [2, 10]]], expect=[[[nan, 0], [nan, nan]], [[2, 0], [1, 3]]])
    ),
    case("Lu", A, output_idx_type="int64", expect=([[3, 4], [1 / 3, 2 / 3]], [1, 0])),
    case("Lu", sample((3, 6, 6), "float64")),
    case("Lu", SINGULAR, expect=InvalidArgumentError),
    case("Qr", [[3.0], [4]], expect=([[-0.6], [-0.8]], [[-5]])),
    case("Qr", sample((2, 4, 3), "float64"), full_matrices=True),
    case("Qr", sample((2, 3), "float32")),
    case("Qr", sample((0, 3, 2))),
    case("Qr", [1.0], expect=InvalidArgumentError),
    case("Svd", sample((0, 3, 2)), full_matrices=True),
    case("Svd", [1.0], expect=InvalidArgumentError),
    case("SelfAdjointEigV2", sample((2, 0, 0))),
    case("SelfAdjointEigV2", sample((2, 3)), expect=InvalidArgumentError),
    case("SelfAdjointEigV2", [[1, 0], [nan, 1]], expect=InvalidArgumentError),
    case("TridiagonalSolve", [[1.0, nan], [0, 1], [nan, 2]], [[3.0], [7]], expect=[[2], [3]]),
    *(
        case(
            "TridiagonalSolve",
            sample((2, 3, size), dtype),
            sample((2, size, 2), dtype),
            partial_pivoting=pivots,
        )
        for size, dtype in ((1, "float32"), (3, "float32"), (7, "float64"), (4, "complex128"))
        for pivots in (True, False)
    ),
    case("TridiagonalSolve", [[1.0, 0], [1, 1], [0, 1]], [[3.0], [7]]),
    case("TridiagonalSolve", sample((0, 3, 4)), sample((0, 4, 2))),
    case("TridiagonalSolve", sample((2, 4)), sample((4, 2)), expect=InvalidArgumentError),
    case("TridiagonalSolve", sample((3, 4)), sample((5, 2)), expect=InvalidArgumentError),
]
