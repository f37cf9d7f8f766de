import itertools

import numpy as np
from numpy import inf, log, nan

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

DTYPES = {
    "Cumsum": ("uint8", "float16", "complex64", "int16"),
    "Cumprod": ("int8", "bfloat16", "complex128", "float32"),
    "CumulativeLogsumexp": ("float32", "float16", "float64", "bfloat16"),
}
FLAGS = list(itertools.product((False, True), repeat=2))

CASES = [
    *(
        case(op, sample((2, 4, 3), dtype), axis, exclusive=exclusive, reverse=reverse)
        for op, dtypes in DTYPES.items()
        for dtype, axis, (exclusive, reverse) in zip(
            dtypes, (0, -1, np.int64(1), -2), FLAGS, strict=True
        )
    ),
    case("Cumsum", [1, 2, 3], 0, expect=[1, 3, 6]),
    case("Cumsum", [1, 2, 3], 0, exclusive=True, reverse=True, expect=[5, 3, 0]),
    case("Cumsum", [2**31 - 1, 1], 0, expect=[2**31 - 1, -(2**31)]),
    case("Cumsum", [inf, 1, nan], 0, exclusive=True, expect=[0, inf, inf]),
    case("Cumsum", [[5.0, 6]], 0, exclusive=True, expect=[[0, 0]]),
    case("Cumsum", sample((0, 2)), 0, exclusive=True),
    case("Cumsum", [1, 2], 1, expect=InvalidArgumentError),
    case("Cumsum", [1, 2], [0], expect=InvalidArgumentError),
    case("Cumsum", 1, 0, expect=InvalidArgumentError),
    case("Cumprod", [2, 3, 4], 0, exclusive=True, expect=[1, 2, 6]),
    case("CumulativeLogsumexp", [-inf, 0, 0, 1000], 0, expect=[-inf, 0, log(2), 1000]),
]
