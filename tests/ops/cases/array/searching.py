import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

NONE = np.int32([])
ROWS = [[1, 0, 1], [2, 0, 2], [1, 0, 1]]
ZEROS_AND_NANS = [np.nan, 0.0, 1.0, -0.0, np.nan]

CASES = [
    case("Where", [[False, True], [True, True]], expect=[[0, 1], [1, 0], [1, 1]]),
    case("Where", ZEROS_AND_NANS, expect=[[0], [2], [4]]),
    *(case("Where", sample((2, 3, 2), dtype)) for dtype in ("int8", "bfloat16", "complex64")),
    case("Where", sample((0, 2), "bool")),
    case("Where", True, expect=Invalid),
    case("UnravelIndex", [1, 5], [2, 3], expect=[[0, 1], [1, 2]]),
    case("UnravelIndex", np.int64(17), np.int64([2, 3, 4]), expect=[1, 1, 1]),
    *(
        case("UnravelIndex", *inputs, expect=Invalid)
        for inputs in (([6], [2, 3]), ([0], [2, 0]), ([[0]], [2]))
    ),
    case("Unique", [3, 1, 3], expect=([3, 1], [0, 1, 0])),
    case("Unique", [b"b", b"a\0", b"a", b"b"], expect=([b"b", b"a\0", b"a"], [0, 1, 2, 0])),
    case("Unique", ZEROS_AND_NANS, out_idx="int64"),
    *(case("Unique", sample((9,), dtype)) for dtype in ("bool", "int16", "bfloat16")),
    case("Unique", NONE),
    case("Unique", ROWS, expect=Invalid),
    case("UniqueV2", ROWS, [0], expect=(ROWS[:2], [0, 1, 0])),
    case("UniqueV2", ROWS, np.int64([-1]), out_idx="int64"),
    case("UniqueV2", [[b"a", b"b"], [b"b", b"a"], [b"a", b"b"]], [0]),
    case("UniqueV2", [[np.nan, 1.0], [0.0, 1.0], [np.nan, 1.0], [-0.0, 1.0]], [0]),
    case("UniqueV2", [2, 2], NONE),
    case("UniqueV2", sample((2, 0)), [0]),
    *(case("UniqueV2", ROWS, axis, expect=Invalid) for axis in ([2], [0, 1], NONE)),
    case("UniqueWithCounts", [3, 1, 3], expect=([3, 1], [0, 1, 0], [2, 1])),
    case("UniqueWithCounts", sample((0,), "string"), out_idx="int64"),
    case("UniqueWithCountsV2", ROWS, [0], expect=(ROWS[:2], [0, 1, 0], [2, 1])),
    case("UniqueWithCountsV2", sample((2, 9, 1), "bool"), [1]),
    case("ListDiff", [4, 1, 4, 2], [2, 7], expect=([4, 1, 4], [0, 1, 2])),
    case("ListDiff", [b"a", b"a\0"], [b"a"], out_idx="int64"),
    case("ListDiff", ZEROS_AND_NANS, [np.nan, 0.0]),
    case("ListDiff", [1], NONE),
    case("ListDiff", ROWS, [1], expect=Invalid),
    case("LowerBound", [[1, 3, 3, 5]], [[3, 0, 9, 4]], expect=[[1, 0, 4, 3]]),
    case("UpperBound", [[1, 3, 3, 5]], [[3, 0, 9, 4]], expect=[[3, 0, 4, 3]]),
    *(
        row
        for op in ("LowerBound", "UpperBound")
        for row in (
            case(op, np.sort(sample((3, 11), "int64")), sample((3, 5), "int64"), out_type="int64"),
            case(op, np.float16([[0, 1, np.inf]]), np.float16([[np.nan, np.inf, -0.0]])),
            case(op, sample((2, 0)), sample((2, 2))),
            case(op, [[1], [2]], [[1]], expect=Invalid),
            case(op, [1], [1], expect=Invalid),
        )
    ),
]
