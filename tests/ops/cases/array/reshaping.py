import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

MATRIX = [[1, 2, 3], [4, 5, 6]]

CASES = [
    case("Shape", MATRIX, expect=np.int32([2, 3])),
    case("Shape", sample((4, 0, 2), "string"), out_type="int64", expect=np.int64([4, 0, 2])),
    case("Shape", 1.5, expect=np.int32([])),
    case("Size", MATRIX, expect=np.int32(6)),
    case("Size", sample((4, 0)), out_type="int64", expect=np.int64(0)),
    case("Size", b"abc", expect=np.int32(1)),
    case("Rank", MATRIX, expect=np.int32(2)),
    case("Rank", sample((), "bfloat16"), expect=np.int32(0)),
    case("Reshape", MATRIX, [3, 2], expect=[[1, 2], [3, 4], [5, 6]]),
    case("Reshape", MATRIX, -1, expect=[1, 2, 3, 4, 5, 6]),
    case("Reshape", [b"a\0"], np.int32([]), expect=b"a\0"),
    case("Reshape", sample((), "bfloat16"), [1, -1]),
    case("Reshape", sample((2, 3, 4), "complex64"), np.int64([4, -1, 2])),
    case("Reshape", sample((0, 3)), [-1, 5], expect=np.zeros((0, 5), "float32")),
    case("Reshape", sample((0, 6)), [0, -1, 2], expect=np.zeros((0, 3, 2), "float32")),
    case("Reshape", sample((0, 6)), [0, -1, 4]),
    *(
        case("Reshape", MATRIX, sizes, expect=InvalidArgumentError)
        for sizes in ([5], [4, -1], [-1, -1], [-2, 3], [0, -1], [[6]])
    ),
    case("ExpandDims", [1, 2], 0, expect=[[1, 2]]),
    case("ExpandDims", [1, 2], -1, expect=[[1], [2]]),
    case("ExpandDims", b"a", 0, expect=[b"a"]),
    case("ExpandDims", sample((), "float16"), -1),
    case("ExpandDims", sample((2, 0, 3), "uint64"), np.int64([-2])),
    case("ExpandDims", sample((2, 3), "bool"), [[2]]),
    *(case("ExpandDims", [1, 2], dim, expect=InvalidArgumentError) for dim in (2, -3, [0, 1])),
    case("Squeeze", [[[1], [2]]], expect=[1, 2]),
    case("Squeeze", [[[1], [2]]], squeeze_dims=[-1], expect=[[1, 2]]),
    case("Squeeze", [[b"a"]], expect=b"a"),
    case("Squeeze", sample((), "bfloat16")),
    case("Squeeze", sample((1, 0, 1, 1), "uint8"), squeeze_dims=[0, 2, -4]),
    case("Squeeze", MATRIX, squeeze_dims=[0], expect=InvalidArgumentError),
    case("Squeeze", [[1]], squeeze_dims=[2], expect=InvalidArgumentError),
    case("ShapeN", [MATRIX, 7], expect=([2, 3], np.int32([]))),
    case("ShapeN", [sample((2, 0), "string")], out_type="int64", expect=(np.int64([2, 0]),)),
    case("Transpose", MATRIX, [1, 0], expect=[[1, 4], [2, 5], [3, 6]]),
    case("Transpose", sample((2, 3, 4), "complex128"), np.int64([2, 0, 1])),
    case("Transpose", sample((2, 1, 3, 2), "string"), [-1, 0, -2, 1]),
    case("Transpose", sample((2, 0, 3), "float16"), [1, 2, 0]),
    case("Transpose", 1.5, np.int32([]), expect=1.5),
    *(
        case("Transpose", MATRIX, perm, expect=InvalidArgumentError)
        for perm in ([0, 0], [1, -1], [0, 2], [0], [[1, 0]])
    ),
    case("BroadcastTo", [[1], [2]], [2, 2, 2], expect=[[[1, 1], [2, 2]], [[1, 1], [2, 2]]]),
    case("BroadcastTo", b"ab", [2], expect=[b"ab", b"ab"]),
    case("BroadcastTo", b"ab", np.int32([]), expect=b"ab"),
    case("BroadcastTo", sample((3, 1), "bfloat16"), np.int64([2, 3, 4])),
    case("BroadcastTo", sample((1, 3), "uint16"), [0, 3]),
    *(
        case("BroadcastTo", MATRIX, sizes, expect=InvalidArgumentError)
        for sizes in ([3], [1, 3], [2, 6], [-1, 2, 3], 3)
    ),
    case("ConjugateTranspose", np.complex64([[1j, 2]]), [1, 0], expect=[[-1j], [2]]),
    case("ConjugateTranspose", sample((2, 3, 4), "complex128"), np.int64([2, 0, 1])),
    *(case("ConjugateTranspose", sample((2, 3), dtype), [1, 0]) for dtype in ("bool", "string")),
    case("ConjugateTranspose", MATRIX, [0, 0], expect=InvalidArgumentError),
]
