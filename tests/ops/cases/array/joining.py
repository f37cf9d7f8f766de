import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

MATRIX = [[1, 2, 3], [4, 5, 6]]


def samples(dtype, *shapes):
    return [sample(shape, dtype, seed=seed) for seed, shape in enumerate(shapes)]


CASES = [
    case("ConcatV2", [MATRIX, [[7, 8, 9]]], 0, expect=[[1, 2, 3], [4, 5, 6], [7, 8, 9]]),
    case("ConcatV2", [MATRIX, [[7], [8]]], -1, expect=[[1, 2, 3, 7], [4, 5, 6, 8]]),
    case("ConcatV2", [[b"a\0"], [b"", b"bc"]], [0], expect=[b"a\0", b"", b"bc"]),
    *(
        case("ConcatV2", samples(dtype, (2, 1, 3), (2, 0, 3), (2, 4, 3)), np.int64(1))
        for dtype in ("bfloat16", "complex64", "uint64", "bool")
    ),
    case("ConcatV2", samples("float16", (0, 2), (0, 3)), 1),
    *(
        case("ConcatV2", values, axis, expect=InvalidArgumentError)
        for values, axis in [
            ([MATRIX, MATRIX], 2),
            ([MATRIX, MATRIX], [0, 1]),
            ([MATRIX, [[7, 8]]], 0),
            ([MATRIX, [7, 8, 9]], 0),
            (samples("float32", (0, 3), (2, 2)), 0),
            ([1, 2], 0),
            ([MATRIX], 0),
        ]
    ),
    case("Concat", 0, [[1], [2, 3]], expect=[1, 2, 3]),
    case("Concat", -1, samples("float64", (2, 1), (2, 3), (2, 2))),
    case("Concat", -2, [[1], [2]], expect=InvalidArgumentError),
    case("Pack", [1, 2, 3], expect=[1, 2, 3]),
    case("Pack", [[1, 2], [3, 4], [5, 6]], axis=1, expect=[[1, 3, 5], [2, 4, 6]]),
    case("Pack", [b"a\0", b"bc"], expect=[b"a\0", b"bc"]),
    case("Pack", samples("bfloat16", (), ()), axis=-1),
    case("Pack", samples("uint64", (2, 3))),
    case("Pack", samples("string", (2, 3), (2, 3)), axis=-2),
    case("Pack", samples("complex128", (2, 3), (2, 3)), axis=2),
    *(case("Pack", samples("float16", (0, 3), (0, 3)), axis=axis) for axis in (0, -1)),
    case("Pack", [[1, 2], [3]], expect=InvalidArgumentError),
    case("Pack", [[1], 2], expect=InvalidArgumentError),
    case("Pack", [[1], [2]], axis=2, expect=InvalidArgumentError),
    case("Unpack", MATRIX, num=2, expect=([1, 2, 3], [4, 5, 6])),
    case("Unpack", MATRIX, num=3, axis=-1, expect=([1, 4], [2, 5], [3, 6])),
    case("Unpack", [b"a\0", b""], num=2, expect=(b"a\0", b"")),
    case("Unpack", sample((1,), "bfloat16"), num=1),
    case("Unpack", sample((2, 3, 0), "uint8"), num=3, axis=1),
    case("Unpack", MATRIX, num=3, expect=InvalidArgumentError),
    case("Unpack", MATRIX, num=2, axis=2, expect=InvalidArgumentError),
    case("Unpack", 1, num=1, expect=InvalidArgumentError),
    case("Split", 0, [1, 2, 3, 4], num_split=2, expect=([1, 2], [3, 4])),
    case("Split", -1, MATRIX, num_split=3, expect=([[1], [4]], [[2], [5]], [[3], [6]])),
    case("Split", 1, sample((2, 6, 2), "string"), num_split=3),
    case("Split", 0, sample((3, 2), "bfloat16"), num_split=1),
    case("Split", 0, sample((0, 2), "complex64"), num_split=2),
    case("Split", 1, MATRIX, num_split=2, expect=InvalidArgumentError),
    case("Split", 2, MATRIX, num_split=1, expect=InvalidArgumentError),
    case("Split", [0], MATRIX, num_split=2, expect=InvalidArgumentError),
    case("Split", 0, MATRIX, num_split=0, expect=InvalidArgumentError),
    case("Split", 0, 1, num_split=1, expect=InvalidArgumentError),
    case("SplitV", [1, 2, 3, 4], [1, 3], 0, num_split=2, expect=([1], [2, 3, 4])),
    case("SplitV", [1, 2, 3, 4], [1, -1, 1], -1, num_split=3, expect=([1], [2, 3], [4])),
    case("SplitV", sample((2, 5), "string"), np.int64([0, 5, -1]), 1, num_split=3),
    case("SplitV", sample((3, 2), "float16"), np.int8([2, 1]), [0], num_split=2),
    case("SplitV", sample((3, 0), "uint32"), [3], 0, num_split=1),
    *(
        case("SplitV", [1, 2, 3, 4], sizes, 0, num_split=2, expect=InvalidArgumentError)
        for sizes in ([1, 2], [3, 2], [5, -1], [-1, -1], [-2, 6], [1, 1, 2])
    ),
    case("SplitV", [1, 2], [1, 1], 1, num_split=2, expect=InvalidArgumentError),
    case("ConcatOffset", 1, [[2, 2], [2, 3], [2, 5]], expect=([0, 0], [0, 2], [0, 5])),
    case("ConcatOffset", -2, [np.int64([4, 1]), np.int64([0, 1])]),
    case("ConcatOffset", 0, [[2, 2], [2, 3]], expect=InvalidArgumentError),
    case("ConcatOffset", 2, [[2, 2], [2, 3]], expect=InvalidArgumentError),
    case("ConcatOffset", 0, [[2, 2], [2]], expect=InvalidArgumentError),
    case("ParallelConcat", [[[1, 2]], [[3, 4]]], shape=(2, 2), expect=[[1, 2], [3, 4]]),
    case("ParallelConcat", samples("float16", (1,), (1,), (1,)), shape=(3,)),
]
