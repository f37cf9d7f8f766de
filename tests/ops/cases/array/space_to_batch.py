import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

NO_BLOCKS = (np.int32([]), np.zeros((0, 2), "int32"))

# Two pixels of four channels, and the 2 x 4 image of one channel that they fold from.
DEEP = [[[[1, 2, 5, 6], [3, 4, 7, 8]]]]
WIDE = [[[[1], [2], [3], [4]], [[5], [6], [7], [8]]]]
BATCHES = [[[[1], [3]]], [[[2], [4]]], [[[5], [7]]], [[[6], [8]]]]

CASES = [
    case("SpaceToBatchND", [[1, 2, 3, 4, 5]], [2], [[1, 0]], expect=[[0, 2, 4], [1, 3, 5]]),
    case("SpaceToBatchND", [[1, 2], [3, 4]], [2], [[0, 0]], expect=[[1], [3], [2], [4]]),
    case("SpaceToBatchND", sample((2, 3, 5, 2)), [2, 3], [[1, 0], [2, 2]]),
    case("SpaceToBatchND", sample((2, 4, 2, 3), "bfloat16"), np.int64([2]), np.int64([[0, 2]])),
    case("SpaceToBatchND", sample((1, 2, 3, 4), "uint8"), [2, 1, 2], [[0, 0], [1, 0], [0, 0]]),
    case("SpaceToBatchND", sample((0, 4, 2), "float16"), [2], [[0, 0]]),
    case("SpaceToBatchND", sample((1, 0), "int64"), [2], [[1, 1]]),
    case("SpaceToBatchND", sample((2, 3)), *NO_BLOCKS),
    *(
        case("SpaceToBatchND", [[1, 2, 3, 4]], blocks, paddings, expect=InvalidArgumentError)
        for blocks, paddings in [
            ([3], [[0, 0]]),
            ([0], [[0, 0]]),
            ([2], [[-1, 1]]),
            ([2], [[0, 0], [0, 0]]),
            ([1, 1], [[0, 0], [0, 0]]),
        ]
    ),
    case("BatchToSpaceND", [[0, 2, 4], [1, 3, 5]], [2], [[1, 0]], expect=[[1, 2, 3, 4, 5]]),
    case("BatchToSpaceND", [[1], [3], [2], [4]], [2], [[0, 0]], expect=[[1, 2], [3, 4]]),
    case("BatchToSpaceND", sample((12, 2, 3, 2)), [2, 3], [[1, 0], [2, 2]]),
    case("BatchToSpaceND", sample((4, 3, 2, 3), "bfloat16"), np.int64([2]), np.int64([[0, 2]])),
    case("BatchToSpaceND", sample((4, 1, 4, 2), "uint8"), [2, 1, 2], [[0, 0], [1, 0], [0, 0]]),
    case("BatchToSpaceND", sample((0, 2, 2), "float16"), [2], [[0, 0]]),
    case("BatchToSpaceND", sample((2, 2), "int64"), [2], [[2, 2]]),
    case("BatchToSpaceND", sample((2, 3)), *NO_BLOCKS),
    *(
        case("BatchToSpaceND", [[1, 2], [3, 4]], blocks, crops, expect=InvalidArgumentError)
        for blocks, crops in [([3], [[0, 0]]), ([-2], [[0, 0]]), ([2], [[3, 2]]), ([2], [[-1, 0]])]
    ),
    case("DepthToSpace", DEEP, block_size=2, expect=WIDE),
    case("DepthToSpace", sample((2, 2, 3, 18), "bfloat16"), block_size=3, data_format="NHWC"),
    case("DepthToSpace", sample((1, 2, 1, 8), "string"), block_size=2),
    case("DepthToSpace", sample((1, 2, 3, 0), "complex64"), block_size=2),
    case("DepthToSpace", sample((1, 2, 2, 6)), block_size=2, expect=InvalidArgumentError),
    case("DepthToSpace", sample((2, 2, 4)), block_size=2, expect=InvalidArgumentError),
    case("DepthToSpace", DEEP, block_size=1, expect=InvalidArgumentError),
    case("SpaceToDepth", WIDE, block_size=2, expect=DEEP),
    case("SpaceToDepth", sample((2, 6, 9, 2), "float16"), block_size=3, data_format="NHWC"),
    case("SpaceToDepth", sample((1, 4, 2, 3), "string"), block_size=2),
    case("SpaceToDepth", sample((0, 2, 4, 3), "bool"), block_size=2),
    case("SpaceToDepth", sample((1, 3, 2, 1)), block_size=2, expect=InvalidArgumentError),
    case("SpaceToDepth", sample((1, 2, 3, 1)), block_size=2, expect=InvalidArgumentError),
    case("SpaceToBatch", WIDE, [[0, 0], [0, 0]], block_size=2, expect=BATCHES),
    case("SpaceToBatch", sample((2, 2, 5, 2), "float16"), np.int64([[1, 0], [0, 1]]), block_size=3),
    case("SpaceToBatch", WIDE, [[0, 1], [0, 0]], block_size=2, expect=InvalidArgumentError),
    case(
        "SpaceToBatch",
        sample((1, 2, 2)),
        [[0, 0], [0, 0]],
        block_size=2,
        expect=InvalidArgumentError,
    ),
    case("BatchToSpace", BATCHES, [[0, 0], [0, 0]], block_size=2, expect=WIDE),
    case("BatchToSpace", sample((9, 1, 2, 2), "uint8"), np.int64([[1, 0], [0, 2]]), block_size=3),
    case("BatchToSpace", BATCHES, [[0, 0], [0, 0]], block_size=3, expect=InvalidArgumentError),
]
