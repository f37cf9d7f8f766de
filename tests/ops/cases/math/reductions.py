import numpy as np
from numpy import inf, nan

from asyncgraph.dtypes import bfloat16
from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

MATRIX = [[1, 5, 3], [4, 2, 6]]
FLAGS = [[True, False], [True, True], [False, False]]
NO_AXES = np.int32([])

DTYPES = {
    "Sum": ("float16", "complex64", "uint8"),
    "Prod": ("bfloat16", "complex128", "int16"),
    "Mean": ("float64", "complex64", "int8"),
    "EuclideanNorm": ("bfloat16", "complex64", "int16"),
    "Max": ("bfloat16", "uint64"),
    "Min": ("float16", "int8"),
    "All": ("bool",),
    "Any": ("bool",),
}

CASES = [
    *(
        case(op, sample((2, 3, 4), dtype), axes, keep_dims=keep_dims)
        for op, dtypes in DTYPES.items()
        for dtype in dtypes
        for axes, keep_dims in (([0, -1], True), (np.int64(1), False))
    ),
    *(case(op, sample((0, 2), dtypes[-1]), 0) for op, dtypes in DTYPES.items()),
    *(case(op, sample((), dtypes[0]), NO_AXES) for op, dtypes in DTYPES.items()),
    case("Sum", MATRIX, 1, expect=[9, 12]),
    case("Sum", MATRIX, [1, 0], expect=21),
    case("Sum", MATRIX, NO_AXES, expect=MATRIX),
    case("Sum", [2**31 - 1, 1], 0, expect=-(2**31)),
    case("Sum", np.ones((1024, 2), bfloat16), 0, expect=[1024, 1024]),
    case("Sum", MATRIX, 2, expect=InvalidArgumentError),
    case("Sum", MATRIX, [0, -2], expect=InvalidArgumentError),
    case("Sum", MATRIX, [0, 1, 1], expect=InvalidArgumentError),
    case("Sum", 1.0, 0, expect=InvalidArgumentError),
    case("Prod", MATRIX, 0, keep_dims=True, expect=[[4, 10, 18]]),
    case("Mean", [[1.0, 2], [4, 8]], -1, expect=[1.5, 6]),
    case("Mean", [[-1, -2], [1, 2]], 1, expect=[-1, 1]),
    case("Mean", [2**31 - 1] * 3, 0, expect=2**31 - 1),
    case("Mean", np.full(300, 255, "uint8"), 0, expect=255),
    case("Mean", np.full((1024, 2), 3, bfloat16), 0, expect=[3, 3]),
    case("Mean", np.float32([]), 0, expect=nan),
    case("Mean", np.complex64([]), 0, expect=0),
    case("Mean", sample((0, 2)), 1),
    case("Max", MATRIX, 0, expect=[4, 5, 6]),
    case("Max", [[1, nan, 3], [-inf] * 3], 1, expect=[nan, -inf]),
    case("Max", np.float32([]), 0, expect=-inf),
    case("Min", MATRIX, 0, expect=[1, 2, 3]),
    case("Min", np.array([[1, nan], [nan, 1]], bfloat16), 0, expect=[nan, nan]),
    case("Min", np.int32([]), 0, expect=2**31 - 1),
    case("All", FLAGS, 1, expect=[False, True, False]),
    case("Any", FLAGS, 1, expect=[True, True, False]),
    *(
        case(op, sample((3, 4, 2), dtype), axis, output_type=output_type)
        for op in ("ArgMax", "ArgMin")
        for dtype, axis, output_type in (
            ("bfloat16", -1, "int64"),
            ("uint8", np.int64(1), "int32"),
            ("bool", 0, "int64"),
        )
    ),
    case("ArgMax", MATRIX, 1, expect=[1, 2]),
    case("ArgMax", [1, 3, 3], 0, output_type="uint16", expect=1),
    case("ArgMax", [[1, nan, 3], [nan, nan, nan], [nan, 1, inf]], 1, expect=[2, 0, 2]),
    case("ArgMax", np.array([nan, -2, -1], bfloat16), 0, expect=2),
    case("ArgMax", sample((0, 2)), 1, expect=[]),
    case("ArgMax", sample((0, 2)), 0, expect=InvalidArgumentError),
    case("ArgMax", MATRIX, [0], expect=InvalidArgumentError),
    case("ArgMin", MATRIX, 0, expect=[0, 1, 0]),
    case("ArgMin", [[3, nan, 1], [nan, 2, 2], [nan, 1, -inf]], 1, expect=[2, 1, 2]),
    case("ArgMin", MATRIX, -3, expect=InvalidArgumentError),
    case("ArgMin", 1.0, 0, expect=InvalidArgumentError),
    case("EuclideanNorm", [[3.0, -4], [nan, 1]], 1, expect=[5, nan]),
    case("EuclideanNorm", [-2, 2], 0, expect=2),
    case("EuclideanNorm", [-2.0, 3], NO_AXES, expect=[2, 3]),
]
