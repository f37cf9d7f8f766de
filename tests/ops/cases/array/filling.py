import numpy as np

from asyncgraph.dtypes import as_dtype
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.values import to_value
from tests.ops.cases import case, sample


def range_case(dtype, start, limit, delta, expect=None):
    bounds = (to_value(number, as_dtype(dtype)) for number in (start, limit, delta))
    return case("Range", *bounds, expect=expect)


CASES = [
    case("Fill", [2, 3], 7, expect=[[7, 7, 7], [7, 7, 7]]),
    case("Fill", [2], b"a\0", expect=[b"a\0", b"a\0"]),
    case("Fill", np.int32([]), b"a", expect=b"a"),
    case("Fill", 2, [1.5], expect=[1.5, 1.5]),
    case("Fill", [2], np.uint64(2**64 - 1), expect=[2**64 - 1] * 2),
    case("Fill", np.int64([2, 0]), True),
    *(case("Fill", [1, 2], sample((), dtype)) for dtype in ("bfloat16", "complex64")),
    case("Fill", [2, -1], 0, expect=InvalidArgumentError),
    case("Fill", [[2]], 0, expect=InvalidArgumentError),
    case("Fill", [2], [1, 2], expect=InvalidArgumentError),
    case("ZerosLike", [[1.5, np.nan]], expect=[[0, 0]]),
    case("ZerosLike", [b"a", b"b"], expect=[b"", b""]),
    case("ZerosLike", b"a", expect=b""),
    case("OnesLike", [[0, -4]], expect=[[1, 1]]),
    *(
        case(op, sample(shape, dtype))
        for op in ("ZerosLike", "OnesLike")
        for shape, dtype in [((), "bfloat16"), ((2, 0), "uint8"), (3, "bool"), (2, "complex128")]
    ),
    case("Range", 2, 9, 3, expect=[2, 5, 8]),
    case("Range", 5, 0, -2, expect=[5, 3, 1]),
    case("Range", 3, 3, -1, expect=np.int32([])),
    case("Range", [0], [3], [1], expect=[0, 1, 2]),
    case("Range", -(2**31), 2**31 - 1, 2**30, expect=[-(2**31), -(2**30), 0, 2**30]),
    case("Range", 1.0, 2.0, 0.25, expect=[1, 1.25, 1.5, 1.75]),
    case("Range", 0.0, 1.0, np.inf, expect=np.float32([])),
    range_case("int64", 0, 2**60 + 1, 2**59, expect=[0, 2**59, 2**60]),
    range_case("int64", -(2**63), 2**63 - 1, 2**62, expect=[-(2**63), -(2**62), 0, 2**62]),
    *(
        range_case(dtype, *bounds)
        for dtype in ("float16", "bfloat16", "float32", "float64")
        for bounds in [(0, 0.3, 0.1), (1, 1.3, 0.1), (2.7, -1.5, -0.3)]
    ),
    *(
        case("Range", *bounds, expect=InvalidArgumentError)
        for bounds in [(5, 0, 1), (0, 5, -1), (0, 5, 0), (0, [5, 6], 1)]
    ),
    *(case("Range", 0.0, limit, 1.0, expect=InvalidArgumentError) for limit in (np.inf, np.nan)),
    case("Tile", [[1, 2], [3, 4]], [2, 2], expect=[[1, 2, 1, 2], [3, 4, 3, 4]] * 2),
    case("Tile", b"a", np.int32([]), expect=b"a"),
    case("Tile", sample((2, 3, 2), "string"), [1, 2, 1]),
    case("Tile", sample((2, 1, 3, 2), "bfloat16"), np.int64([3, 2, 1, 2])),
    case("Tile", sample((2, 3), "bool"), [1, 1]),
    case("Tile", sample((2, 3), "complex64"), [0, 2]),
    case("Tile", sample((2, 0), "uint32"), [2, 2]),
    *(case("Tile", [1, 2], counts, expect=InvalidArgumentError) for counts in ([-1], [1, 1], 2)),
    case("Empty", [1, 2], dtype="int32", init=True, expect=[[0, 0]]),
    case("Empty", [2], dtype="string", init=True, expect=[b"", b""]),
    case("Empty", [0, 2], dtype="float16"),
    case("Empty", [-1], dtype="float32", expect=InvalidArgumentError),
    case("OneHot", [1, -1, 3, 0], 3, 5, 0, expect=[[0, 5, 0], [0, 0, 0], [0, 0, 0], [5, 0, 0]]),
    case("OneHot", 1, 2, b"on", b"", expect=[b"", b"on"]),
    case("OneHot", np.uint8([2, 255]), 300, True, False, axis=0),
    case("OneHot", sample((2, 3), "int64"), 2, *sample((2,), "bfloat16"), axis=1),
    case("OneHot", sample((0, 3), "int32"), 2, np.nan, 1.0, axis=2),
    case("OneHot", [0], 0, 1.0, 0.0),
    case("OneHot", [0], -1, 1, 0, expect=InvalidArgumentError),
    case("OneHot", [0], 2, [1], 0, expect=InvalidArgumentError),
    *(case("OneHot", [0], 2, 1, 0, axis=axis, expect=InvalidArgumentError) for axis in (-2, 2)),
    case("LinSpace", 1.0, 0.0, 5, expect=[1, 0.75, 0.5, 0.25, 0]),
    case("LinSpace", 1.0, 2.0, np.int64(1), expect=[1]),
    case("LinSpace", np.float64(-0.3), np.float64(7), 12),
    case("LinSpace", 1.0, 2.0, 0, expect=InvalidArgumentError),
    case("LinSpace", [1.0], 2.0, 2, expect=InvalidArgumentError),
]
