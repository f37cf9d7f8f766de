import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

VECTOR = [10, 11, 12, 13, 14]
MATRIX = [[1, 2, 3], [4, 5, 6]]
NONE = np.int32([])

CASES = [
    case("Gather", VECTOR, [[4, 0], [1, 1]], expect=[[14, 10], [11, 11]]),
    case("Gather", sample((4, 2), "string"), np.int64(3), validate_indices=False),
    case("Gather", VECTOR, [5], validate_indices=False, expect=InvalidArgumentError),
    case("Gather", 1, 0, expect=InvalidArgumentError),
    case("GatherV2", MATRIX, [2, 0], 1, expect=[[3, 1], [6, 4]]),
    case("GatherV2", MATRIX, 1, -2, expect=[4, 5, 6]),
    case("GatherV2", [b"a", b"b\0"], 1, 0, expect=b"b\0"),
    case("GatherV2", MATRIX, [2, 0], 1, batch_dims=1, expect=[3, 4]),
    case("GatherV2", MATRIX, [[2, 0], [1, 1]], -1, batch_dims=-1, expect=[[3, 1], [5, 5]]),
    case("GatherV2", sample((2, 4, 3), "bfloat16"), sample((2, 3), "int16", 0, 4), np.int64(1)),
    case("GatherV2", sample((3, 4), "uint64").T, sample((5,), "int64", 0, 3), 1),
    *(
        case(
            "GatherV2",
            sample((2, 3, 4, 5, 2), dtype),
            sample((2, 3, 2), "int32", 0, 3),
            axis,
            batch_dims=batch_dims,
        )
        for dtype, axis, batch_dims in [("float32", 1, 1), ("string", 3, 1), ("complex64", 3, 2)]
    ),
    case("GatherV2", MATRIX, NONE, 1),
    case("GatherV2", sample((0, 3)), np.zeros((0, 2), "int32"), 1, batch_dims=1),
    case("GatherV2", sample((3, 0)), [7], 0),
    *(
        case("GatherV2", MATRIX, indices, axis, batch_dims=batch_dims, expect=InvalidArgumentError)
        for indices, axis, batch_dims in [
            (-1, 0, 0),
            ([0, 3], 1, 0),
            (np.int64([1, -1]), 1, 0),
            ([3, 0], 1, 1),
            ([0, -1], 1, 1),
            ([0], 2, 0),
            ([0], [0], 0),
            ([0, 1], 0, 1),
            ([0], 1, 1),
            ([0, 1], 1, -2),
        ]
    ),
    case("GatherV2", NONE, [0], 0, expect=InvalidArgumentError),
]
