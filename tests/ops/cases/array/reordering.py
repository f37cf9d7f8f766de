import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

MATRIX = [[1, 2, 3], [4, 5, 6]]
NONE = np.int32([])

CASES = [
    case("ReverseV2", MATRIX, [1], expect=[[3, 2, 1], [6, 5, 4]]),
    case("ReverseV2", MATRIX, NONE, expect=MATRIX),
    case("ReverseV2", b"a", NONE, expect=b"a"),
    case("ReverseV2", sample((2, 3, 4), "string"), np.int64([-1, 0])),
    case("ReverseV2", sample((2, 0), "bfloat16"), [0, 1]),
    *(case("ReverseV2", MATRIX, axis, expect=Invalid) for axis in ([2], [1, -1], 0)),
    case("Reverse", MATRIX, [True, False], expect=[[4, 5, 6], [1, 2, 3]]),
    case("Reverse", sample((2, 3, 2), "string"), [False, True, True]),
    case("Reverse", MATRIX, [True], expect=Invalid),
    case("ReverseSequence", MATRIX, [2, 3], seq_dim=1, expect=[[2, 1, 3], [6, 5, 4]]),
    case("ReverseSequence", sample((4, 2, 3)), np.int64([0, 4, 3]), seq_dim=0, batch_dim=2),
    case("ReverseSequence", sample((2, 2, 3), "string"), [3, 1], seq_dim=2),
    case("ReverseSequence", sample((2, 0), "float16"), [0, 0], seq_dim=1),
    *(
        case("ReverseSequence", MATRIX, lengths, seq_dim=1, expect=Invalid)
        for lengths in ([4, 1], [-1, 1], [1])
    ),
    *(case("ReverseSequence", MATRIX, [1, 1], seq_dim=axis, expect=Invalid) for axis in (0, 2)),
    case("Roll", [1, 2, 3, 4], 1, 0, expect=[4, 1, 2, 3]),
    case("Roll", sample((3, 4), "string"), np.int64([-7, 2, 1]), [1, 0, -1]),
    case("Roll", sample((0, 4), "bfloat16"), [1, 1], np.int64([0, 1])),
    case("Roll", MATRIX, 1, 2, expect=Invalid),
    case("Roll", MATRIX, [1, 1], [0], expect=Invalid),
    case("Roll", 1, 1, 0, expect=Invalid),
    case("InvertPermutation", [2, 0, 1], expect=[1, 2, 0]),
    case("InvertPermutation", np.int64([])),
    *(case("InvertPermutation", x, expect=Invalid) for x in ([0, 0], [0, 2], [-1, 0], [[0]])),
]
