from math import inf, log, nan

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

DENSE, SPARSE = "SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"
FLOATS = ("float16", "bfloat16", "float32", "float64")
ODDS = [[0.0, log(3)], [5.0, 5.0]]  # probabilities of 1/4 and 3/4, then 1/2 each
EXTREMES = [[-inf, 1.0], [inf, 1.0], [nan, 1.0], [1000.0, 0.0], [1.0, -inf]]

CASES = [
    case(
        DENSE,
        ODDS,
        [[1.0, 0.0], [0.5, 0.5]],
        expect=([log(4), log(2)], [[-0.75, 0.75], [0, 0]]),
    ),
    *(case(DENSE, sample((3, 5), dtype), sample((3, 5), dtype, 0, 0.4)) for dtype in FLOATS),
    *(
        case(DENSE, sample(features), sample(labels, low=0, high=1))
        for features, labels in [
            ((2, 3), (3,)),
            ((2, 1), (1, 3)),
            ((), (2, 3)),
            ((0, 3), (0, 3)),
            ((2, 0), (2, 0)),
        ]
    ),
    case(DENSE, EXTREMES, [[0.0, 1.0]] * 5),
    *(
        case(DENSE, sample(features), sample(labels), expect=InvalidArgumentError)
        for features, labels in [((3,), (3,)), ((2, 3), (2, 4)), ((1, 2, 3), (2, 3))]
    ),
    case(SPARSE, ODDS, [0, 1], expect=([log(4), log(2)], [[-0.75, 0.75], [0.5, -0.5]])),
    *(case(SPARSE, sample((3, 5), dtype), np.int64([4, 0, 4])) for dtype in FLOATS),
    case(SPARSE, EXTREMES, [1] * 5),
    case(SPARSE, sample((0, 3)), np.int32([])),
    *(
        case(SPARSE, ODDS, labels, expect=InvalidArgumentError)
        for labels in ([0, 2], [-1, 0], [0], [[0, 1]])
    ),
    case(SPARSE, sample((0, 0)), np.int32([]), expect=InvalidArgumentError),
    case("L2Loss", [[1.0, -2.0], [3.0, 4.0]], expect=15),
    *(case("L2Loss", sample((3, 4), t)) for t in ("float16", "bfloat16", "float64")),
    case("L2Loss", sample((0, 2))),
]
