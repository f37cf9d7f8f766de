import numpy as np
from numpy import inf, nan

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

UNWEIGHTED = np.int32([])
ROWS = [[1, 1, 5], [0, 2, 1]]

CASES = [
    case("Bincount", ROWS, 4, UNWEIGHTED, expect=[1, 3, 1, 0]),
    case("Bincount", [1, 0, 1], 2, [0.5, nan, 2], expect=[nan, 2.5]),
    case("Bincount", [0, 0], 1, np.int64([2**60, 1]), expect=[2**60 + 1]),
    case("Bincount", UNWEIGHTED, 2, np.float64([]), expect=[0, 0]),
    case("Bincount", [1], 0, UNWEIGHTED, expect=[]),
    case("Bincount", [1, -1], 2, UNWEIGHTED, expect=InvalidArgumentError),
    case("Bincount", [1], -1, UNWEIGHTED, expect=InvalidArgumentError),
    case("Bincount", [1, 1], 2, [1, 2, 3], expect=InvalidArgumentError),
    case("DenseBincount", ROWS, 3, UNWEIGHTED, expect=[[0, 2, 0], [1, 1, 1]]),
    case("DenseBincount", ROWS, 3, [[1, 2, 3], [4, 5, 6]], expect=[[0, 3, 0], [4, 6, 5]]),
    case("DenseBincount", ROWS, 2, np.float32([]), binary_output=True, expect=[[0, 1], [1, 1]]),
    case("DenseBincount", sample((20,), "int64", 0, 6), np.int64(5), sample((20,), "float64")),
    case("DenseBincount", sample((0, 2), "int32"), 3, UNWEIGHTED),
    case("DenseBincount", [[1, -1]], 3, UNWEIGHTED, expect=InvalidArgumentError),
    case("DenseBincount", ROWS, [3], UNWEIGHTED, expect=InvalidArgumentError),
    case("HistogramFixedWidth", [-1, 0, 1.5, 2, 5, 15], [0.0, 5], 5, expect=[2, 1, 1, 0, 2]),
    case("HistogramFixedWidth", sample((9, 9), "int32", -9, 9), [-5, 6], 4, dtype="int64"),
    case("HistogramFixedWidth", np.arange(11, dtype="float32") / 10, [0.0, 1], 10),
    case("HistogramFixedWidth", np.float64([]), np.float64([0, 1]), 2, expect=[0, 0]),
    case("HistogramFixedWidth", [nan], [0.0, 1], 2, expect=InvalidArgumentError),
    case("HistogramFixedWidth", [1.0], [1.0, 1], 2, expect=InvalidArgumentError),
    case("HistogramFixedWidth", [1.0], [0.0, 1], 0, expect=InvalidArgumentError),
    case("HistogramFixedWidth", [1.0], [0.0, 1, 2], 2, expect=InvalidArgumentError),
    case(
        "Bucketize",
        [[-inf, 0, 0.1], [5, 10, nan]],
        boundaries=[0, 0.1, 10],
        expect=[[0, 1, 2], [2, 3, 3]],
    ),
    case("Bucketize", np.float64(0.1), boundaries=[0.1], expect=0),
    case("Bucketize", np.int64([2**24 + 3, 2]), boundaries=[2.5, 2.5, 2**24 + 4], expect=[3, 0]),
    case("Bucketize", [1.0], boundaries=[], expect=[0]),
    case("Bucketize", [1.0], boundaries=[2.0, 1.0], expect=InvalidArgumentError),
]
