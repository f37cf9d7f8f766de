import numpy as np
from numpy import e, inf, nan

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

ANALYTIC = ("Sqrt", "Rsqrt", "Reciprocal", "Exp", "Expm1", "Log", "Log1p")
FLOAT_ONLY = ("Floor", "Ceil", "IsNan", "IsInf", "IsFinite")
SPECIAL = [1, nan, inf, -inf]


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
    case("Floor", [1.5, -1.5, 2, inf, nan], expect=[1, -2, 2, inf, nan]),
    case("Ceil", [1.5, -1.5, 2, inf, nan], expect=[2, -1, 2, inf, nan]),
    case("Round", [0.5, 1.5, -2.5, 2.6, nan], expect=[0, 2, -2, 3, nan]),
    case("Round", np.int64([2**62 + 1]), expect=[2**62 + 1]),
    case("IsNan", SPECIAL, expect=[False, True, False, False]),
    case("IsInf", SPECIAL, expect=[False, False, True, True]),
    case("IsFinite", SPECIAL, expect=[True, False, False, False]),
    case("Rint", sample((), "float64")),
    case("Rint", [0.5, 1.5, -2.5, 2.6, nan], expect=[0, 2, -2, 3, nan]),
]
