import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

CASES = [
    case("DynamicPartition", [5, 6, 7], [2, 0, 2], num_partitions=3, expect=([6], [], [5, 7])),
    case("DynamicPartition", sample((2, 2, 3), "string"), [[1, 0], [0, 0]], num_partitions=2),
    case("DynamicPartition", sample((2,), "bfloat16"), 1, num_partitions=2),
    case("DynamicPartition", sample((0, 2)), np.int32([]), num_partitions=1),
    *(
        case("DynamicPartition", [5, 6], parts, num_partitions=2, expect=Invalid)
        for parts in ([0, 2], [-1, 0], [0])
    ),
    case("DynamicStitch", [[0, 1, 2], 1], [[5, 6, 7], 9], expect=[5, 9, 7]),
    case("DynamicStitch", [1, [[0], [2]]], [sample((2,), "string"), sample((2, 1, 2), "string")]),
    case("DynamicStitch", [np.int32([])], [sample((0, 2), "float16")]),
    case("DynamicStitch", [[-1, 0]], [[5, 6]], expect=Invalid),
    case("DynamicStitch", [[0, 1]], [[5]], expect=Invalid),
    case("DynamicStitch", [[0], [1]], [[[5]], [[6, 7]]], expect=Invalid),
    case("ParallelDynamicStitch", [[2, 0], [1]], [[5, 6], [7]], expect=[6, 7, 5]),
]
