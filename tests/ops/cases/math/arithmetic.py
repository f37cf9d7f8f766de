import numpy as np
from numpy import inf, nan

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

LOWEST = -(2**31)
INTEGER_DIVISIONS = ("Div", "Mod", "FloorDiv", "FloorMod")

DTYPES = {
    "AddV2": ("bfloat16", "uint64"),
    "Add": ("float16", "string"),
    "Sub": ("float64", "uint16"),
    "Mul": ("complex64", "int8"),
    "MulNoNan": ("bfloat16", "complex128"),
    "RealDiv": ("float16", "complex64"),
    "DivNoNan": ("bfloat16", "complex64"),
    "Div": ("bfloat16", "complex128", "uint8"),
    "Mod": ("float64", "int64"),
    "FloorDiv": ("bfloat16", "uint32"),
    "FloorMod": ("float16", "bfloat16", "int16"),
    "TruncateDiv": ("bfloat16", "uint8"),
    "TruncateMod": ("float64",),
    "Xdivy": ("bfloat16", "complex64"),
    "Xlogy": ("float16", "complex128"),
    "Xlog1py": ("bfloat16", "complex64"),
    "Pow": ("bfloat16", "complex128", "int8"),
    "Maximum": ("bfloat16", "uint64"),
    "Minimum": ("float16", "int8"),
    "SquaredDifference": ("bfloat16", "complex64"),
}


def operands(op, dtype, x_shape, y_shape):
    """`y` is a valid divisor and exponent, and `x` a valid base."""
    return sample(x_shape, dtype, 1 if op == "Pow" else -9, 9), sample(y_shape, dtype, 1, 4)


CASES = [
    *(
        case(op, *operands(op, dtype, *shapes))
        for op, dtypes in DTYPES.items()
        for dtype in dtypes
        for shapes in (((2, 1, 3), (4, 1)), ((), ()))
    ),
    case("AddV2", [[1], [2]], [10, 20], expect=[[11, 21], [12, 22]]),
    case("AddV2", 2**31 - 1, 1, expect=LOWEST),
    case("AddV2", sample((0, 3)), sample((3,))),
    case("AddV2", [1, 2], [1, 2, 3], expect=InvalidArgumentError),
    case("AddV2", 1, 1.0, expect=InvalidArgumentError),
    case("Add", [b"a\0", b""], b"b", expect=[b"a\0b", b"b"]),
    case("Sub", np.uint8([3, 0]), np.uint8(1), expect=[2, 255]),
    case("Mul", [1.5, inf], [-2.0, 0.0], expect=[-3, nan]),
    case("AddN", [[1, 2], [10, 20], [100, 200]], expect=[111, 222]),
    case("AddN", [sample((), "bfloat16")]),
    case("AddN", [[1, 2], [1]], expect=InvalidArgumentError),
    case("MulNoNan", [inf, nan, 0, 2], [0, 0, inf, 3], expect=[0, 0, nan, 6]),
    case("MulNoNan", inf, 0.0, expect=0),
    case("DivNoNan", [1, nan, 0, 3], [-0.0, 0, nan, 2], expect=[0, 0, nan, 1.5]),
    case("DivNoNan", np.complex64([1j, 0]), np.complex64(0), expect=[0, 0]),
    case("RealDiv", [3.0, 1, -1, 0], [2.0, 0, 0, 0], expect=[1.5, inf, -inf, nan]),
    case("Div", [7, -7, 7, -7, LOWEST], [2, 2, -2, -2, -1], expect=[3, -3, -3, 3, LOWEST]),
    case("Div", np.int64(-(2**62) - 3), np.int64(2), expect=-(2**61) - 1),
    case("Div", [-7.0, 1], [2.0, 0], expect=[-3.5, inf]),
    case("Mod", [7, -7, 7, -7, LOWEST], [2, 2, -2, -2, -1], expect=[1, -1, 1, -1, 0]),
    case("Mod", [-7.5, 1, -1], [2, 0, inf], expect=[-1.5, nan, -1]),
    case("FloorDiv", [7, -7, 7, -7, LOWEST], [2, 2, -2, -2, -1], expect=[3, -4, -4, 3, LOWEST]),
    case("FloorDiv", [1, -7, 1, inf], [0.1, 2, 0, 2], expect=[10, -4, inf, inf]),
    case("FloorMod", [7, -7, 7, -7, LOWEST], [2, 2, -2, -2, -1], expect=[1, 1, -1, -1, 0]),
    case("FloorMod", [-7.5, 1, -1, inf], [2, 0, inf, 2], expect=[0.5, nan, inf, nan]),
    *(
        case(op, [1, 2], y, expect=InvalidArgumentError)
        for op in INTEGER_DIVISIONS
        for y in (0, [1, 0])
    ),
    *(case(op, np.int32([]), 0, expect=[]) for op in INTEGER_DIVISIONS),
    case("Pow", [2, -2, 0, 2], [10, 3, 0, 31], expect=[1024, -8, 1, LOWEST]),
    case("Pow", [4, -8, 0, nan], [-0.5, 0.5, -1, 0], expect=[0.5, nan, inf, 1]),
    case("Pow", -8.0, 0.5, expect=nan),
    case("Pow", [-inf, -4, 4], 0.5, expect=[inf, nan, 2]),
    case("Pow", [-inf, -inf], [[0.5], [3]], expect=[[inf, inf], [-inf, -inf]]),
    case("Pow", 2, -1, expect=InvalidArgumentError),
    case("Pow", [1, 1], [1, -1], expect=InvalidArgumentError),
    case("Maximum", [1, 5, nan, 0], [2, -inf, 0, nan], expect=[2, 5, nan, nan]),
    case("Minimum", [1, 5, nan, 0], [2, -inf, 0, nan], expect=[1, -inf, nan, nan]),
    *(
        case(op, x, y, expect=nan)
        for op in ("Maximum", "Minimum")
        for x, y in ((nan, 1.0), (1.0, nan))
    ),
    case("SquaredDifference", [1, 5, 2**16], [4, 3, 0], expect=[9, 4, 0]),
    case("SquaredDifference", np.complex64(4 + 4j), np.complex64(1), expect=25),
    case("TruncateDiv", [7, -7, 7, -7], [2, 2, -2, -2], expect=[3, -3, -3, 3]),
    case("TruncateDiv", [-7.0, 1, nan], [2.0, 0, 1], expect=[-3, inf, nan]),
    case("TruncateMod", [7, -7, 7, -7], [2, 2, -2, -2], expect=[1, -1, 1, -1]),
    case("Xdivy", [0, 0, 1, 3.0], [0, nan, 0, 2], expect=[0, 0, inf, 1.5]),
    case("Xlogy", [0, 0, 1, 2.0], [0, nan, -1, np.e], expect=[0, 0, nan, 2]),
    case("Xlog1py", [0, 0, 1, 2.0], [-1, nan, -1, np.e - 1], expect=[0, 0, -inf, 2]),
    case(
        "NextAfter",
        np.float32([np.finfo("float32").max, 1, 1]),
        [inf, 1, nan],
        expect=[inf, 1, nan],
    ),
    case("NextAfter", np.float64(inf), np.float64([0, inf]), expect=[np.finfo("float64").max, inf]),
    case("ClipByValue", [-5, 1, 5], 0, [2, 2, 3], expect=[0, 1, 3]),
    case("ClipByValue", [-inf, 1, nan], 0.0, 2.0, expect=[0, 1, nan]),
    case("ClipByValue", *np.complex64([1 + 5j, 0, 2 + 2j]), expect=1 + 2j),
    case("ClipByValue", [0, 5], 3, 1, expect=[3, 3]),
    case("ClipByValue", *(sample((), "bfloat16", low, low + 1) for low in (5, -1, 1))),
    case("ClipByValue", [1, 2], [0], 3, expect=InvalidArgumentError),
    case("ClipByValue", 1, [0, 0], 3, expect=InvalidArgumentError),
    case("AccumulateNV2", [[1, 2], [10, 20], [100, 200]], shape=[2], expect=[111, 222]),
    case("AccumulateNV2", [sample((2, 2))], shape=None),
]
