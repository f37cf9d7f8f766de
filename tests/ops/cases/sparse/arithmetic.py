import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample
from tests.ops.cases.sparse.rearranging import (
    AT,
    MATRIX,
    MISFITS,
    NOTHING,
    SHAPE,
    VALUES,
    i64,
    shuffled,
)

OTHER = (i64([[0, 1], [1, 1], [2, 0]]), [-1, -5, 4], SHAPE)
UNION = [[0, 1], [0, 3], [1, 1], [2, 0]]
MATMUL = "SparseTensorDenseMatMul"


def matrix(dtype):
    return AT, sample((3,), dtype), SHAPE


CASES = [
    case("SparseAdd", *MATRIX, *OTHER, 0, expect=(UNION, [0, 2, -5, 7], SHAPE)),
    case("SparseAdd", *MATRIX, *OTHER, 6, expect=(UNION[1:], [2, -5, 7], SHAPE)),
    case("SparseAdd", *matrix("complex64"), *matrix("complex64"), 4.0),
    case("SparseAdd", *NOTHING, *matrix("float32"), 0.0),
    case("SparseAdd", *MATRIX, AT, VALUES, SHAPE + 1, 0, expect=Invalid),
    case("SparseSparseMaximum", *MATRIX, *OTHER, expect=(UNION, [1, 2, 0, 4])),
    case("SparseSparseMinimum", *MATRIX, *OTHER, expect=(UNION, [-1, 0, -5, 3])),
    *(
        row
        for op in ("SparseSparseMaximum", "SparseSparseMinimum")
        for row in (
            case(op, *NOTHING, *matrix("float32")),
            *(case(op, *MATRIX, *parts, expect=Invalid) for parts in MISFITS),
            case(op, *MATRIX, AT, VALUES, SHAPE + 1, expect=Invalid),
        )
    ),
    case("SparseTensorDenseAdd", [[1], [1]], [1, 2], [2], [10, 20], expect=[10, 23]),
    case("SparseTensorDenseAdd", *shuffled("complex64"), sample((4, 2, 5), "complex64")),
    case("SparseTensorDenseAdd", *NOTHING, sample((3, 4))),
    case("SparseTensorDenseAdd", [[2]], [1], [2], [10, 20], expect=Invalid),
    case("SparseTensorDenseAdd", [[0]], [1], [3], [10, 20], expect=Invalid),
    case(MATMUL, *MATRIX, [[1], [10], [100], [1000]], expect=[[2010], [0], [3]]),
    case(MATMUL, *matrix("complex64"), sample((2, 3), "complex64"), adjoint_a=True, adjoint_b=True),
    case(MATMUL, *matrix("bfloat16"), sample((2, 4), "bfloat16"), adjoint_b=True),
    case(MATMUL, np.int32(AT), *matrix("float16")[1:], sample((3, 5), "float16"), adjoint_a=True),
    case(MATMUL, *NOTHING, sample((4, 2))),
    case(MATMUL, *matrix("float32"), sample((3, 2)), expect=Invalid),
    case(MATMUL, AT, VALUES, i64([2, 4]), sample((4, 1), "int32"), expect=Invalid),
    case("SparseDenseCwiseAdd", *MATRIX, [10, 20, 30, 40], expect=[21, 42, 13]),
    case("SparseDenseCwiseMul", *MATRIX, [[10], [20], [30]], expect=[10, 20, 90]),
    case("SparseDenseCwiseDiv", *MATRIX, [-2], expect=[0, -1, -1]),
    case("SparseDenseCwiseDiv", *matrix("float32"), 0.0, expect=Invalid),
    *(
        row
        for op in ("SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv")
        for row in (
            case(op, *shuffled("float16"), sample((4, 1, 5), "float16")),
            case(op, *matrix("float32"), np.nan),
            case(op, *NOTHING, sample((4,))),
            case(op, *MATRIX, [1, 2], expect=Invalid),
            case(op, *MATRIX, [[[1]]], expect=Invalid),
        )
    ),
]
