import numpy as np
from numpy import inf, nan, pi

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

NUMBERS = np.complex64([3 + 4j, -1, -2j])

CASES = [
    *(
        case(op, sample(shape, "complex128"), Tout="float64")
        for op in ("Real", "Imag", "Angle", "ComplexAbs")
        for shape in ((), (2, 3))
    ),
    case("Complex", [[1.0], [2.0]], [3.0, 0], expect=[[1 + 3j, 1], [2 + 3j, 2]]),
    case("Complex", np.float64(1), np.float64(inf), Tout="complex128", expect=complex(1, inf)),
    case("Complex", sample((0,)), 1.0),
    case("Complex", sample((2,)), sample((3,)), expect=InvalidArgumentError),
    case("Real", NUMBERS, expect=[3, -1, 0]),
    case("Real", 1.0, expect=InvalidArgumentError),
    case("Imag", NUMBERS, expect=[4, 0, -2]),
    case("Angle", np.complex64([1 + 1j, -1, 0, nan]), expect=[pi / 4, pi, 0, nan]),
    case("ComplexAbs", NUMBERS, expect=[5, 1, 2]),
    case("ComplexAbs", np.complex64(3e30 + 4e30j), expect=5e30),
    case("Conj", NUMBERS, expect=[3 - 4j, -1, 2j]),
    case("Conj", sample((), "complex128")),
]
