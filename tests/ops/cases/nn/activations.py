from math import e, inf, log, nan

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

FLOATS = ("float16", "bfloat16", "float32", "float64")
ELEMENT_WISE = ("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Sigmoid", "Tanh")
ELEMENT_WISE += ("Softplus", "Softsign")
EXTREMES = [nan, inf, -inf, 0.0, 100.0, -100.0, 1e30, -1e30]
EXTREME_ROWS = [[inf, 1.0], [-inf, 1.0], [-inf, -inf], [nan, 1.0], [1000.0, 0.0]]

CASES = [
    case("Relu", [-1.5, 0.0, 2.0], expect=[0, 0, 2]),
    case("Relu6", [-1, 3, 7], expect=[0, 3, 6]),
    case("LeakyRelu", [-5.0, 2.0], expect=[-1, 2]),
    case("Elu", [log(0.25), 2.0], expect=[-0.75, 2]),
    case("Selu", [-inf, 1.0], expect=[-1.758099, 1.050701]),
    case("Sigmoid", [0.0, log(3)], expect=[0.5, 0.75]),
    case("Tanh", [0.0, log(2)], expect=[0, 0.6]),
    case("Softplus", [0.0, log(e - 1), 100.0], expect=[log(2), 1, 100]),
    case("Softsign", [-3.0, 1.0], expect=[-0.75, 0.5]),
    *(case(op, sample((2, 5), dtype, -8, 8)) for op in ELEMENT_WISE for dtype in FLOATS),
    *(case(op, EXTREMES) for op in ELEMENT_WISE),
    *(case(op, sample((), "bfloat16")) for op in ELEMENT_WISE),
    *(case(op, sample((0, 2))) for op in ("Relu", "Relu6", "Selu")),
    *(
        case(op, sample((6,), dtype, -9, 9))
        for op in ("Relu", "Relu6")
        for dtype in ("int8", "uint64")
    ),
    # Relu has other code for scalars and for large arrays.
    *(case("Relu", x, expect=y) for x, y in [(2.5, 2.5), (-inf, 0.0), (nan, nan), (-3, 0)]),
    case("Relu", np.tile(np.float32(EXTREMES), 600)),
    case("Relu", sample((5000,), "int16")),
    *(case("LeakyRelu", EXTREMES, alpha=alpha) for alpha in (0.0, 1.0, 2.0, -0.5)),
    case("LeakyRelu", -2.0, alpha=3.0, expect=-6),
    *(
        case(op, sample(shape, dtype))
        for op in ("Sigmoid", "Tanh")
        for shape, dtype in [((), "complex64"), ((5,), "complex128")]
    ),
    case("Sigmoid", np.complex64([100 + 1j, -100 + 1j, -1000]), expect=[1, 0, 0]),
    case("Sigmoid", [1, 2], expect=InvalidArgumentError),
    case("Softmax", [[0.0, log(3)], [7.0, 7.0]], expect=[[0.25, 0.75], [0.5, 0.5]]),
    case("LogSoftmax", [0.0, log(3), -200.0], expect=[log(0.25), log(0.75), -200 - log(4)]),
    *(
        row
        for op in ("Softmax", "LogSoftmax")
        for row in [
            *(case(op, sample((2, 3, 5), dtype)) for dtype in FLOATS),
            case(op, EXTREME_ROWS),
            case(op, sample((0, 3))),
            case(op, sample((2, 0))),
            case(op, 1.0, expect=InvalidArgumentError),
        ]
    ),
    *(
        row
        for op in ("BiasAdd", "BiasAddV1")
        for row in [
            case(op, [[1, 2], [3, 4]], [10, 20], expect=[[11, 22], [13, 24]]),
            case(op, sample((2, 3)), [1.0], expect=InvalidArgumentError),
            case(op, sample((3,)), sample((3,)), expect=InvalidArgumentError),
        ]
    ),
    *(
        case("BiasAdd", sample((2, 3, 4), dtype), sample((4,), dtype))
        for dtype in ("float16", "bfloat16", "uint8", "complex64")
    ),
    case("BiasAdd", sample((0, 3)), sample((3,))),
    case("BiasAdd", sample((2, 3)), sample((1, 3)), expect=InvalidArgumentError),
    case(
        "BiasAdd", [[[1, 2], [3, 4]]], [10, 20], data_format="NCHW", expect=[[[11, 12], [23, 24]]]
    ),
    *(
        case("BiasAdd", sample(shape), sample(shape[1:2]), data_format="NCHW")
        for shape in [(2, 3), (2, 3, 4, 5), (2, 0, 4), (1, 2, 3, 2, 2)]
    ),
    case(
        "BiasAdd", sample((1, 2, 3)), sample((3,)), data_format="NCHW", expect=InvalidArgumentError
    ),
]
