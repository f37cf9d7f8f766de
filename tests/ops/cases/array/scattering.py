import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

MATRIX = [[1, 2, 3], [4, 5, 6]]
IGNORE = {"bad_indices_policy": "IGNORE"}
NOWHERE = np.zeros((0, 1), "int32")
# What each makes of [5, 5, 5] and the updates 2 and 7 to its last element.
COMBINED = {
    "TensorScatterUpdate": 7,
    "TensorScatterAdd": 14,
    "ScatterNdNonAliasingAdd": 14,
    "TensorScatterSub": -4,
    "TensorScatterMin": 2,
    "TensorScatterMax": 7,
}

CASES = [
    case("GatherNd", MATRIX, [[1, 0], [0, 2]], expect=[4, 3]),
    case("GatherNd", [[b"a", b"b\0"]], [0, 1], expect=b"b\0"),
    case("GatherNd", sample((3, 2, 4), "bfloat16"), np.int64([[[2], [0]], [[1], [1]]])),
    case("GatherNd", sample((2, 2), "complex64"), np.zeros((3, 0), "int16")),
    case("GatherNd", sample((0, 2)), NOWHERE),
    case("GatherNd", MATRIX, [[2], [1], [-1]], **IGNORE, expect=[[0, 0, 0], [4, 5, 6], [0, 0, 0]]),
    *(case("GatherNd", MATRIX, at, expect=Invalid) for at in ([[0, 3]], [[-1]], [[0, 0, 0]], 0)),
    case("ScatterNd", [[2], [0], [2]], [1, 2, 4], [4], expect=[2, 0, 5, 0]),
    case(
        "ScatterNd",
        np.int64([[[1, 0]], [[0, 2]]]),
        sample((2, 1, 2), "float16"),
        np.int64([2, 3, 2]),
    ),
    case("ScatterNd", [[1], [1]], [True, True], [2], expect=[False, True]),
    case("ScatterNd", [[1]], [b"a"], [2], expect=[b"", b"a"]),
    case("ScatterNd", [[1], [5]], np.int16([3, 4]), [2], **IGNORE, expect=[0, 3]),
    case("ScatterNd", NOWHERE, sample((0, 2), "complex64"), [2, 2]),
    case("ScatterNd", [[4]], [1], [4], expect=Invalid),
    case("ScatterNd", [[0]], [1, 2], [4], expect=Invalid),
    case("ScatterNd", [[0]], [1], [-1], expect=Invalid),
    *(
        row
        for op, last in COMBINED.items()
        for row in (
            case(op, [5, 5, 5], [[2], [2]], [2, 7], expect=[5, 5, last]),
            case(op, sample((3, 2, 2)), np.int64([[2, 1], [0, 0]]), sample((2, 2))),
            case(
                op,
                sample((2, 2), "float16"),
                [[1], [2]],
                sample((2, 2), "float16", seed=1),
                **IGNORE,
            ),
            case(op, MATRIX, [[2, 0]], [1], expect=Invalid),
            case(op, MATRIX, [[0]], [[1, 2]], expect=Invalid),
        )
    ),
    case("TensorScatterUpdate", sample((2, 2), "string"), [[1, 0]], [b"a\0"]),
    case("TensorScatterUpdate", sample((2,), "bool"), NOWHERE, sample((0,), "bool")),
    *(
        case(op, [1.0, np.nan], [[0], [1]], [np.nan, 1.0])
        for op in ("TensorScatterMin", "TensorScatterMax")
    ),
    case("InplaceUpdate", MATRIX, [1], [[7, 8, 9]], expect=[[1, 2, 3], [7, 8, 9]]),
    case("InplaceUpdate", [b"a", b"b"], [-1], [b"c"], expect=[b"a", b"c"]),
    case("InplaceAdd", [1, 2], [1, 3], [10, 20], expect=[1, 32]),
    case("InplaceSub", [1, 2], [0, 0], [10, 20], expect=[-29, 2]),
    *(
        row
        for op in ("InplaceUpdate", "InplaceAdd", "InplaceSub")
        for row in (
            case(op, sample((3, 2), "float16"), [2, 0], sample((2, 2), "float16")),
            case(op, MATRIX, [0], [[1, 2]], expect=Invalid),
            case(op, MATRIX, [0, 1], [[1, 2, 3]], expect=Invalid),
        )
    ),
]
