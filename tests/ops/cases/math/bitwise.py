import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

BINARY = ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift")

CASES = [
    *(
        case(op, sample(x, dtype, -100, 100), sample(y, dtype, -3, 70))
        for op in BINARY
        for x, y, dtype in (((2, 1), (5,), "int8"), ((), (), "uint64"))
    ),
    case("BitwiseAnd", [12, -1], 10, expect=[8, 10]),
    case("BitwiseAnd", 1.0, 1.0, expect=InvalidArgumentError),
    case("BitwiseOr", [12, -1], 10, expect=[14, -1]),
    case("BitwiseOr", [1, 2], [1, 2, 3], expect=InvalidArgumentError),
    case("BitwiseXor", [12, -1], 10, expect=[6, -11]),
    case("LeftShift", 3, [2, -1, 31, 40], expect=[12, 3, -(2**31), -(2**31)]),
    case("RightShift", [12, -12, 12, -12], [2, 2, -1, 40], expect=[3, -3, 12, -1]),
    case("RightShift", np.uint8(255), np.uint8(200), expect=1),
    case("Invert", [0, -3], expect=[-1, 2]),
    case("Invert", np.uint16(1), expect=65534),
    case("PopulationCount", [0, 7, -1, -(2**31)], expect=[0, 3, 32, 1]),
    case("PopulationCount", np.int8(-2), expect=7),
    case("PopulationCount", sample((0, 2), "uint64")),
]
