import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

CASES = [
    case("Pad", [[1, 2]], [[1, 0], [0, 1]], expect=[[0, 0, 0], [1, 2, 0]]),
    case("Pad", [b"a"], [[1, 1]], expect=[b"", b"a", b""]),
    case("Pad", 1.5, np.zeros((0, 2), "int32"), expect=1.5),
    case("Pad", sample((2, 3, 1), "bfloat16"), np.int64([[0, 0], [2, 1], [0, 3]])),
    case("Pad", sample((2, 3), "bool"), [[0, 0], [0, 0]]),
    case("Pad", sample((0, 2), "complex64"), [[1, 1], [0, 1]]),
    *(
        case("Pad", [1, 2], paddings, expect=InvalidArgumentError)
        for paddings in ([[-1, 2]], [1, 1], [[1, 1, 1]], [[1, 1], [1, 1]])
    ),
    case("PadV2", [1, 2], [[2, 1]], 9, expect=[9, 9, 1, 2, 9]),
    case("PadV2", [b"a"], [[0, 1]], b"-\0", expect=[b"a", b"-\0"]),
    case("PadV2", sample((2, 2)), [[1, 0], [1, 2]], -np.inf),
    case("PadV2", sample((2, 0), "float16"), np.int64([[0, 1], [1, 0]]), np.float16(0.5)),
    case("PadV2", [1, 2], [[1, 1]], [9], expect=InvalidArgumentError),
    case("MirrorPad", [1, 2, 3], [[2, 1]], mode="REFLECT", expect=[3, 2, 1, 2, 3, 2]),
    case("MirrorPad", [1, 2, 3], [[3, 1]], mode="SYMMETRIC", expect=[3, 2, 1, 1, 2, 3, 3]),
    case("MirrorPad", sample((3, 2, 4), "string"), [[1, 2], [0, 0], [3, 0]], mode="REFLECT"),
    case("MirrorPad", sample((2, 3), "complex64"), np.int64([[2, 2], [0, 3]]), mode="SYMMETRIC"),
    case("MirrorPad", sample((0, 2), "float16"), [[0, 0], [1, 1]], mode="SYMMETRIC"),
    case("MirrorPad", [1, 2], [[2, 0]], mode="REFLECT", expect=InvalidArgumentError),
    case("MirrorPad", [1, 2], [[0, 3]], mode="SYMMETRIC", expect=InvalidArgumentError),
    case("MirrorPadGrad", [1, 2, 3, 4, 5, 6], [[2, 1]], mode="REFLECT", expect=[3, 12, 6]),
    case("MirrorPadGrad", sample((6, 2, 7)), [[1, 2], [0, 0], [3, 0]], mode="REFLECT"),
    case("MirrorPadGrad", sample((6, 6), "float64"), [[2, 2], [0, 3]], mode="SYMMETRIC"),
    case("MirrorPadGrad", [1, 2, 3], [[2, 0]], mode="SYMMETRIC", expect=InvalidArgumentError),
]
