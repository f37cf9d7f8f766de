import itertools

import numpy as np
from numpy import inf, nan

from asyncgraph.dtypes import bfloat16
from asyncgraph.errors import FailedPreconditionError, InvalidArgumentError
from tests.ops.cases import case, sample

A, B, PRODUCT = [[1, 2], [3, 4]], [[5, 6], [7, 8]], [[19, 22], [43, 50]]
FLIPS = list(itertools.product((False, True), repeat=2))


def factors(dtype, flip_a=False, flip_b=False, batch_a=(), batch_b=()):
    return (
        sample((*batch_a, *((3, 2) if flip_a else (2, 3))), dtype),
        sample((*batch_b, *((4, 3) if flip_b else (3, 4))), dtype),
    )


CASES = [
    case("MatMul", A, B, expect=PRODUCT),
    *(case("MatMul", *factors("complex64", a, b), transpose_a=a, transpose_b=b) for a, b in FLIPS),
    *(case("MatMul", *factors(dtype)) for dtype in ("float16", "bfloat16", "float64", "int64")),
    case("MatMul", sample((1, 16)), sample((16, 5))),
    case("MatMul", [[1.0], [2.0]], [[3.0, 4.0]], expect=[[3, 4], [6, 8]]),
    case("MatMul", [[0.0]], [[inf, 1]], expect=[[nan, 0]]),
    case("MatMul", [[0.0, 0.0]], [[inf, 1], [1, 1]], expect=[[nan, 0]]),
    case("MatMul", [[2**30, 2**30]], [[1], [1]], expect=[[-(2**31)]]),
    case("MatMul", np.ones((1, 1024), bfloat16), np.ones((1024, 1), bfloat16), expect=[[1024]]),
    case("MatMul", sample((2, 0)), sample((0, 1)), expect=[[0], [0]]),
    case("MatMul", sample((0, 3)), sample((3, 2))),
    case("MatMul", sample((2, 3)), sample((2, 3)), expect=InvalidArgumentError),
    case("MatMul", sample((2, 1)), sample((2, 2)), expect=InvalidArgumentError),
    case("MatMul", sample((3,)), sample((3, 2)), expect=InvalidArgumentError),
    case("MatMul", sample((1, 2, 2)), sample((1, 2, 2)), expect=InvalidArgumentError),
    case("BatchMatMulV2", [A, [[1, 0], [0, 1]]], B, expect=[PRODUCT, B]),
    *(
        case("BatchMatMulV2", *factors("complex128", x, y, (2, 1), (3,)), adj_x=x, adj_y=y)
        for x, y in FLIPS
    ),
    *(
        case("BatchMatMulV2", *factors(dtype, batch_b=(2,)))
        for dtype in ("float32", "bfloat16", "int16")
    ),
    case("BatchMatMulV2", sample((2, 3, 1)), sample((1, 4))),
    case("BatchMatMulV2", *factors("float32", batch_a=(0,), batch_b=(1,))),
    case("BatchMatMulV2", sample((2, 2, 2)), sample((3, 2, 2)), expect=InvalidArgumentError),
    case("BatchMatMulV2", sample((2, 2, 3)), sample((2, 2, 3)), expect=InvalidArgumentError),
    case("BatchMatMulV2", sample((2, 2)), sample((2,)), expect=InvalidArgumentError),
    case("BatchMatMul", [A], [B], expect=[PRODUCT]),
    case("BatchMatMul", *factors("float32")),
    case("BatchMatMul", *factors("float16", True, True, (2,), (2,)), adj_x=True, adj_y=True),
    case("BatchMatMul", [A], [A, B], expect=InvalidArgumentError),
    case("BatchMatMul", A, [B], expect=InvalidArgumentError),
    case("BatchMatMulV3", [A], B, Tout="int32", expect=[PRODUCT]),
    case(
        "BatchMatMulV3",
        np.int8([[-128] * 3]),
        np.int8([[127]] * 3),
        Tout="int32",
        expect=[[-48768]],
    ),
    case(
        "BatchMatMulV3",
        *factors("complex64", True, True, (2,)),
        Tout="complex64",
        adj_x=True,
        adj_y=True,
    ),
    case("BatchMatMulV3", *factors("bfloat16"), Tout="bfloat16"),
    case("BatchMatMulV3", *factors("float32", True), Tout="float32", expect=InvalidArgumentError),
    case("SparseMatMul", np.float32(A), np.array(B, bfloat16), a_is_sparse=True, expect=PRODUCT),
    case("SparseMatMul", *factors("float32", True, True), transpose_a=True, transpose_b=True),
    case("SparseMatMul", *factors("float32", True), expect=InvalidArgumentError),
    case("Cross", [1, 0, 0], [0, 2, 0], expect=[0, 0, 2]),
    *(
        case("Cross", sample((2, 3), dtype), sample((2, 3), dtype, seed=1))
        for dtype in ("bfloat16", "uint8")
    ),
    case("Cross", sample((0, 3)), sample((0, 3))),
    case("Cross", [1, 2], [3, 4], expect=FailedPreconditionError),
    case("Cross", sample((2, 3)), sample((3,)), expect=InvalidArgumentError),
]
