import numpy as np
from numpy import e, euler_gamma, inf, log, nan, pi

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

BESSELS = ("BesselI0", "BesselI1", "BesselI0e", "BesselI1e")
ERF_OF_ONE = 0.8427007929497149
I0_OF_ONE, I1_OF_ONE = 1.2660658777520084, 0.565159103992485
APERY = 1.2020569031595942

CASES = [
    *(
        case(op, sample(shape, dtype))
        for op in ("Erf", "Erfc")
        for shape, dtype in (((4, 9), "float32"), ((40,), "float64"), ((), "bfloat16"))
    ),
    case("Erf", [0, -1, inf, -inf, nan], expect=[0, -ERF_OF_ONE, 1, -1, nan]),
    case("Erf", np.float64([1, -30, nan]), expect=[ERF_OF_ONE, -1, nan]),
    case("Erf", sample((0, 2), "float16")),
    case("Erf", 1, expect=InvalidArgumentError),
    case("Erfc", [0, -1, inf, -inf, nan], expect=[1, 1 + ERF_OF_ONE, 0, 2, nan]),
    *(
        case(op, sample(shape, dtype, 0.1, 0.9))
        for op in ("Erfinv", "Ndtri")
        for shape, dtype in (((2, 3), "float64"), ((), "float32"))
    ),
    case("Erfinv", [ERF_OF_ONE, 0, -1, nan], expect=[1, 0, -inf, nan]),
    case("Ndtri", [0.5, 0.975, 0, 1, nan], expect=[0, 1.959964, -inf, inf, nan]),
    *(
        case(op, sample(shape, dtype))
        for op in ("Lgamma", "Digamma", *BESSELS)
        for shape, dtype in (((2, 3), "float64"), ((), "float16"))
    ),
    case("Lgamma", [1, 4, 0.5, 0, -2, -inf], expect=[0, log(6), log(pi) / 2, inf, inf, inf]),
    case("Digamma", [1, 0, -2, inf], expect=[-euler_gamma, -inf, nan, inf]),
    case("BesselI0", [0, -1, nan], expect=[1, I0_OF_ONE, nan]),
    case("BesselI1", [0, -1, nan], expect=[0, -I1_OF_ONE, nan]),
    case("BesselI0e", [0, -1, inf], expect=[1, I0_OF_ONE / e, 0]),
    case("BesselI1e", [0, -1, inf], expect=[0, -I1_OF_ONE / e, 0]),
    *(
        case(op, sample(a, dtype, 1.1, 6), sample(x, dtype, 0.5, 9))
        for op in ("Igamma", "Igammac", "Zeta")
        for a, x, dtype in (((2, 1), (3,), "float64"), ((), (), "float32"))
    ),
    case("Igamma", [1.0, 2, 0, -1, 1], [1.0, 0, 1, 1, -1], expect=[1 - 1 / e, 0, nan, nan, nan]),
    case("Igamma", sample((2,)), sample((3,)), expect=InvalidArgumentError),
    case("Igammac", [1.0, 2, 0, -1, 1], [1.0, 0, 1, 1, -1], expect=[1 / e, 1, nan, nan, nan]),
    case("Zeta", [2, 3, 1, 0.5], 1.0, expect=[pi**2 / 6, APERY, inf, nan]),
    case("Zeta", [2, 3, 2.5, 2], [-1, 0, -0.5, -0.5], expect=[inf, nan, nan, 4 + pi**2 / 2]),
    case("Zeta", np.float64([[2], [3]]), np.float64([-7.25, -0.3])),
    case("Polygamma", [0, 1, 2, 1.5], 1.0, expect=[-euler_gamma, pi**2 / 6, -2 * APERY, nan]),
    case("Polygamma", np.float64([[0], [1], [4]]), np.float64([-2.3, 0.4, 30])),
    case("Polygamma", -1.0, 2.0, expect=nan),
    case("Betainc", 2.0, 1.0, [0, 0.5, 1, 2, nan], expect=[0, 0.25, 1, nan, nan]),
    case("Betainc", [-1.0, 1], [1.0, -1], 0.5, expect=[nan, nan]),
    case("Betainc", *(sample((2, 3), "float64", 0, high) for high in (5, 9, 1))),
    case("Betainc", 1.0, 2.0, 0.5, expect=0.75),
    case("Betainc", [1.0], [1.0, 2], 0.5, expect=InvalidArgumentError),
    case("Zeta", np.inf, [0, 0.5, 1, 2.5], expect=[np.inf, np.inf, 1, 0]),
    case("Betainc", np.inf, np.inf, [0.0, 1.0], expect=[0, 1]),
]
