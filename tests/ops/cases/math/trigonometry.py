import numpy as np
from numpy import inf, log, nan, pi

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

ANALYTIC = ("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh")

CASES = [
    *(
        case(op, sample(shape, dtype, -1.4, 1.4))
        for op in ANALYTIC
        for shape, dtype in (((2, 3), "bfloat16"), ((), "float64"), ((5,), "complex64"))
    ),
    case("Tan", [0, pi / 4, inf], expect=[0, 1, nan]),
    case("Tan", 1, expect=InvalidArgumentError),
    case("Asin", [0.5, -1, 2], expect=[pi / 6, -pi / 2, nan]),
    case("Acos", [0.5, -1, 2], expect=[pi / 3, pi, nan]),
    case("Atan", [1, -inf, nan], expect=[pi / 4, -pi / 2, nan]),
    case("Sinh", [log(2), -inf], expect=[0.75, -inf]),
    case("Cosh", [log(2), -inf], expect=[1.25, inf]),
    case("Asinh", [0.75, -inf], expect=[log(2), -inf]),
    case("Acosh", [1.25, 1, 0], expect=[log(2), 0, nan]),
    case("Atanh", [0.6, -1, 2], expect=[log(2), -inf, nan]),
    case("Atan2", [1.0, 0, -0.0, nan], [-1.0, 0, -1, 1], expect=[0.75 * pi, 0, -pi, nan]),
    case("Atan2", sample((2, 1), "bfloat16"), sample((3,), "bfloat16")),
    case("Atan2", np.float16([]), np.float16(1)),
    case("Atan2", sample((2,)), sample((3,)), expect=InvalidArgumentError),
    case("Sin", [0, pi / 6, inf], expect=[0, 0.5, nan]),
    case("Cos", [0, pi / 3, inf], expect=[1, 0.5, nan]),
]
