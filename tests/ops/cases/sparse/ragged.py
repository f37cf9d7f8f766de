import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

i64 = np.int64

# [[1, 2], [], [3]], and [[[1, 2], []], [], [[3]]] with the outer splits.
SPLITS, VALUES = i64([0, 2, 2, 3]), [1, 2, 3]
NESTED = [i64([0, 2, 2, 3]), SPLITS]
BY_ROW_IDS = ("FIRST_DIM_SIZE", "VALUE_ROWIDS")


def padded(shape, values, default, *partitions, kinds=None, expect=None):
    kinds = kinds or ("ROW_SPLITS",) * len(partitions)
    inputs = (i64(shape), values, default, partitions)
    return case("RaggedTensorToTensor", *inputs, row_partition_types=kinds, expect=expect)


def gathered(splits, values, indices, expect=None):
    rank = len(splits) + np.ndim(indices) - 1
    return case("RaggedGather", splits, values, indices, OUTPUT_RAGGED_RANK=rank, expect=expect)


CASES = [
    case("RaggedRange", [2, 5, 9], [4, 5, 0], 1, expect=([0, 2, 2, 2], [2, 3])),
    case(
        "RaggedRange",
        i64(7),
        i64([0, 12]),
        i64([-3, 5]),
        Tsplits="int32",
        expect=([0, 3, 4], [7, 4, 1, 7]),
    ),
    case("RaggedRange", -(2**31), 2**31 - 1, 2**31 - 1),
    case("RaggedRange", [0.0, 1.0], [1.0, -0.1], [0.3, -0.5]),
    case("RaggedRange", np.int32([]), 1, 1),
    *(
        case("RaggedRange", *bounds, expect=Invalid)
        for bounds in ((0, 1, 0), ([0], [1, 2], 1), ([[0]], 1, 1), (0.0, np.inf, 1.0))
    ),
    gathered([SPLITS], VALUES, [2, 1, 0, 2], expect=([0, 1, 1, 3, 4], [3, 1, 2, 3])),
    gathered(NESTED, sample((3, 2), "string"), i64([[2, 0, 0], [1, 2, 1]])),
    gathered([np.int32(SPLITS)], sample((3,), "float16"), np.zeros((2, 1, 2), "int32")),
    gathered(NESTED, VALUES, np.int32([])),
    *(gathered([SPLITS], VALUES, [index], expect=Invalid) for index in (3, -1)),
    *(gathered([i64(splits)], VALUES, [0], expect=Invalid) for splits in ([0, 4], [0, 3, 2, 3])),
    case(
        "RaggedTensorToSparse", [SPLITS], VALUES, expect=([[0, 0], [0, 1], [2, 0]], VALUES, [3, 2])
    ),
    case("RaggedTensorToSparse", NESTED, sample((3, 2, 2), "string")),
    case("RaggedTensorToSparse", [[0, 0]], sample((0, 2), "bfloat16")),
    *(
        case("RaggedTensorToSparse", [i64(splits)], VALUES, expect=Invalid)
        for splits in ([1, 3], [0, 2], [])
    ),
    padded(-1, VALUES, 9, SPLITS, expect=[[1, 2], [9, 9], [3, 9]]),
    padded([-1, 1], [b"a", b"b", b"c"], b"", SPLITS, expect=[[b"a"], [b""], [b"c"]]),
    padded(
        [2, 3], VALUES, 0, i64(3), i64([0, 0, 2]), kinds=BY_ROW_IDS, expect=[[1, 2, 0], [0, 0, 0]]
    ),
    padded([4, -1, 3, 2], sample((3, 2), "float16"), sample((2,), "float16"), *NESTED),
    padded([-1, 1, -1], VALUES, 0, 3, [0, 0, 2], [0, 1, 1], kinds=(*BY_ROW_IDS, "VALUE_ROWIDS")),
    padded(
        -1,
        sample((3,), "bool"),
        True,
        i64(4),
        i64([0, 0, 2]),
        SPLITS,
        kinds=(*BY_ROW_IDS, "ROW_SPLITS"),
    ),
    padded(-1, sample((0,)), np.nan, i64([0, 0])),
    padded([-1, 2], sample((0,)), np.nan, i64([0])),
    padded([-1], VALUES, 0, SPLITS, expect=Invalid),
    padded(-1, VALUES, [0, 0], SPLITS, expect=Invalid),
    padded(-1, VALUES, 0, i64([0, 3, 2, 3]), expect=Invalid),
    padded(-1, VALUES, 0, i64(2), i64([0, 0, 2]), kinds=BY_ROW_IDS, expect=Invalid),
    case(
        "RaggedFillEmptyRows",
        i64([0, 0, 2]),
        VALUES,
        i64(3),
        9,
        expect=([0, 0, 1, 2], [1, 2, 9, 3], [False, True, False], [0, 1, 3]),
    ),
    case("RaggedFillEmptyRows", i64([]), sample((0,), "string"), i64(2), b"none"),
    case("RaggedFillEmptyRows", i64([2]), [1], i64(2), 0, expect=Invalid),
]
