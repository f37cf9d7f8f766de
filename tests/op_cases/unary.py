import numpy as np
from numpy import e, inf, nan, pi

from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from tests.op_cases import case, sample

ANALYTIC = ("Sqrt", "Rsqrt", "Reciprocal", "Exp", "Expm1", "Log", "Log1p", "Sin", "Cos")
FLOAT_ONLY = ("Floor", "Ceil", "IsNan", "IsInf", "IsFinite")
SPECIAL = [1, nan, inf, -inf]

CASTS = [
    ("float32", "bfloat16"),
    ("bfloat16", "int64"),
    ("bfloat16", "float16"),
    ("float16", "complex128"),
    ("complex64", "bfloat16"),
    ("uint64", "float64"),
    ("bool", "bfloat16"),
    ("float64", "float64"),
]

CASES = [
    *(case(op, sample((2, 3), "bfloat16")) for op in (*ANALYTIC, *FLOAT_ONLY)),
    *(case(op, sample((2, 3), "complex64")) for op in ANALYTIC),
    *(case(op, sample((), "float16", 1, 3)) for op in ("Rsqrt", "Reciprocal", "Log1p", "IsNan")),
    *(
        case(op, value)
        for op in ("Neg", "Abs", "Sign", "Square", "Round")
        for value in (sample((2, 3), "bfloat16"), sample((), "int64"))
    ),
    case("Neg", [1, -2, -(2**31)], expect=[-1, 2, -(2**31)]),
    case("Abs", np.int8([-3, 4, -128]), expect=[3, 4, -128]),
    case("Abs", np.complex64(1j), expect=InvalidArgumentError),
    case("Sign", [-2.5, 0, inf, nan], expect=[-1, 0, 1, nan]),
    case("Sign", np.complex64([3 - 4j, 0]), expect=[0.6 - 0.8j, 0]),
    case("Square", np.uint8([3, 16]), expect=[9, 0]),
    case("Sqrt", [9, 0, -1, inf], expect=[3, 0, nan, inf]),
    case("Sqrt", 4, expect=InvalidArgumentError),
    case("Rsqrt", [4, 0, -0.0, -1, inf], expect=[0.5, inf, -inf, nan, 0]),
    *(case(op, [4, 0, -0.0, inf], expect=[0.25, inf, -inf, 0]) for op in ("Reciprocal", "Inv")),
    case("Exp", [0, 1, -inf, 100], expect=[1, e, 0, inf]),
    case("Exp", sample((0, 2), "float64")),
    case("Expm1", [0, 1, -inf], expect=[0, e - 1, -1]),
    case("Log", [1, e, 0, -1], expect=[0, 1, -inf, nan]),
    case("Log1p", [0, e - 1, -1, -2], expect=[0, 1, -inf, nan]),
    case("Log1p", sample((6,), "complex128", -0.3, 0.3)),
    case("Log1p", sample((), "complex64", -0.3, 0.3)),
    case("Sin", [0, pi / 6, inf], expect=[0, 0.5, nan]),
    case("Cos", [0, pi / 3, inf], expect=[1, 0.5, nan]),
    case("Floor", [1.5, -1.5, 2, inf, nan], expect=[1, -2, 2, inf, nan]),
    case("Ceil", [1.5, -1.5, 2, inf, nan], expect=[2, -1, 2, inf, nan]),
    case("Round", [0.5, 1.5, -2.5, 2.6, nan], expect=[0, 2, -2, 3, nan]),
    case("Round", np.int64([2**62 + 1]), expect=[2**62 + 1]),
    case("IsNan", SPECIAL, expect=[False, True, False, False]),
    case("IsInf", SPECIAL, expect=[False, False, True, True]),
    case("IsFinite", SPECIAL, expect=[True, False, False, False]),
    *(case("Cast", sample((2, 3), source), DstT=target) for source, target in CASTS),
    case("Cast", sample((), "bfloat16"), DstT="float32"),
    case("Cast", [1.9, -1.9], DstT="int32", expect=[1, -1]),
    case("Cast", [257, -1], DstT="uint8", expect=[1, 255]),
    case("Cast", -1, DstT="uint8", expect=255),
    case("Cast", [0, 0.1, nan], DstT="bool", expect=[False, True, True]),
    case("Cast", np.complex64([1j, 2 + 1j]), DstT="bool", expect=[False, True]),
    case("Cast", b"a", DstT="string", expect=b"a"),
    case("Cast", b"1", DstT="int32", expect=UnimplementedError),
    case("Cast", 1, DstT="string", expect=UnimplementedError),
    # Just under the first value that overflows, where rounding and truncating differ plainly.
    case("Cast", [65535, nan], DstT="float16", expect=[inf, nan]),
    case("Cast", [65535, nan], DstT="float16", Truncate=True, expect=[65504, nan]),
    case("Cast", 3.4e38, DstT="bfloat16", Truncate=True, expect=255 * 2.0**120),
    case("Cast", np.float64(3.4e38), DstT="bfloat16", Truncate=True, expect=inf),
    case(
        "Cast", np.uint32([0x7F800001]).view("float32"), DstT="float16", Truncate=True, expect=[nan]
    ),
    case("Cast", sample((2, 3), "complex128"), DstT="complex64", Truncate=True),
    case("Cast", [1.9], DstT="int32", Truncate=True, expect=[1]),
    case("Rint", sample((), "float64")),
    case("Rint", [0.5, 1.5, -2.5, 2.6, nan], expect=[0, 2, -2, 3, nan]),
]
