import numpy as np
from numpy import inf, nan

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

WIDE = [[1, 2, 3], [4, 5, 6]]
SQUARE = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
ALIGNMENTS = ("LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT")

CASES = [
    case("Diag", [inf, 2], expect=[[inf, 0], [0, 2]]),
    case("Diag", sample((2, 3), "complex64")),
    case("Diag", sample((0,))),
    case("Diag", 1, expect=InvalidArgumentError),
    case("DiagPart", SQUARE, expect=[1, 5, 9]),
    case("DiagPart", sample((2, 3, 2, 3), "float16")),
    case("DiagPart", sample((0, 0))),
    case("DiagPart", WIDE, expect=InvalidArgumentError),
    case("DiagPart", sample((2, 2, 2)), expect=InvalidArgumentError),
    *(
        row
        for prefix in ("", "Batch")
        for row in (
            case(f"{prefix}MatrixDiag", [[1, 2]], expect=[[[1, 0], [0, 2]]]),
            case(f"{prefix}MatrixDiagPart", [WIDE], expect=[[1, 5]]),
            case(f"{prefix}MatrixSetDiag", WIDE, [8, 9], expect=[[8, 2, 3], [4, 9, 6]]),
            case(
                f"{prefix}MatrixBandPart",
                WIDE,
                np.int64(0),
                np.int64(1),
                expect=[[1, 2, 0], [0, 5, 6]],
            ),
        )
    ),
    case("MatrixDiag", [True, True], expect=[[True, False], [False, True]]),
    case("MatrixDiag", sample((2, 0))),
    case("MatrixDiag", 1, expect=InvalidArgumentError),
    case("MatrixDiagV2", [[1, 2], [3, 4]], [0, 1], -1, -1, 9, expect=[[3, 1], [9, 4]]),
    case("MatrixDiagV3", [[1, 2], [3, 4]], [0, 1], -1, -1, 9, expect=[[3, 2], [9, 4]]),
    case("MatrixDiagV3", [True], -1, 2, -1, False, expect=[[False], [True]]),
    case("MatrixDiagV3", sample((2, 3), "bfloat16"), [2], -1, -1, sample((), "bfloat16")),
    case("MatrixDiagV3", sample((0,)), 1, -1, -1, 7.0, expect=[[7]]),
    *(case("MatrixDiagV3", sample((2, 5, 3)), [-2, 2], 3, 4, nan, align=a) for a in ALIGNMENTS),
    case("MatrixDiagV3", [1, 2], 0, 3, 3, 0, expect=InvalidArgumentError),
    case("MatrixDiagV3", [1, 2], 0, 1, -1, 0, expect=InvalidArgumentError),
    case("MatrixDiagV3", WIDE, [0, 2], -1, -1, 0, expect=InvalidArgumentError),
    case("MatrixDiagV3", WIDE, [1, 0], -1, -1, 0, expect=InvalidArgumentError),
    case("MatrixDiagPart", sample((2, 0, 3))),
    case("MatrixDiagPart", [1, 2], expect=InvalidArgumentError),
    case("MatrixDiagPartV2", SQUARE, [0, 1], 0, expect=[[2, 6, 0], [1, 5, 9]]),
    case("MatrixDiagPartV3", SQUARE, [-1, 1], 0, expect=[[0, 2, 6], [1, 5, 9], [4, 8, 0]]),
    case("MatrixDiagPartV3", sample((2, 4, 3), "uint8"), [-3, -1], np.uint8(9)),
    case("MatrixDiagPartV3", WIDE, 2, 0, expect=[3]),
    *(case("MatrixDiagPartV3", sample((2, 3, 4)), [-2, 3], nan, align=a) for a in ALIGNMENTS),
    case("MatrixDiagPartV3", WIDE, -2, 0, expect=InvalidArgumentError),
    case("MatrixDiagPartV3", WIDE, [0, 1, 2], 0, expect=InvalidArgumentError),
    case("MatrixSetDiag", sample((2, 0)), sample((0,))),
    case("MatrixSetDiag", WIDE, [1, 2, 3], expect=InvalidArgumentError),
    case("MatrixSetDiagV2", WIDE, [[7, 8], [9, 0]], [1, 2], expect=[[1, 9, 7], [4, 5, 0]]),
    case("MatrixSetDiagV3", WIDE, [[7, 8], [9, 0]], [1, 2], expect=[[1, 9, 8], [4, 5, 0]]),
    case("MatrixSetDiagV3", sample((2, 3, 3), "complex64"), sample((2, 2), "complex64"), -1),
    *(
        case("MatrixSetDiagV3", sample((4, 3)), sample((4, 3), seed=1), [-2, 1], align=a)
        for a in ALIGNMENTS
    ),
    case("MatrixSetDiagV3", WIDE, [1], 3, expect=InvalidArgumentError),
    case("MatrixSetDiagV3", [WIDE], [1, 2], 0, expect=InvalidArgumentError),
    case("MatrixBandPart", [[1, nan], [inf, 2]], -1, 0, expect=[[1, 0], [inf, 2]]),
    case("MatrixBandPart", sample((2, 4, 3), "bool"), 1, -1),
    case("MatrixBandPart", sample((3, 4), "bfloat16"), 3, 2),
    case("MatrixBandPart", sample((2, 2), "complex128"), 0, 0),
    case("MatrixBandPart", sample((0, 2)), 0, 0),
    case("MatrixBandPart", WIDE, 3, 0, expect=InvalidArgumentError),
    case("MatrixBandPart", WIDE, [0], 0, expect=InvalidArgumentError),
]
