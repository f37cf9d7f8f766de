import numpy as np
from numpy import inf, nan

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

SLOPES_AT_HALF = {
    "SigmoidGrad": 0.25,
    "TanhGrad": 0.75,
    "SqrtGrad": 1,
    "RsqrtGrad": -1 / 16,
    "ReciprocalGrad": -0.25,
    "InvGrad": -0.25,
}
SCALAR = np.int32([])

CASES = [
    *(
        row
        for op, slope in SLOPES_AT_HALF.items()
        for row in (
            case(op, [0.5, nan], [2.0, 1], expect=[2 * slope, nan]),
            case(op, [0, inf, 0], [0.0, 0, 1]),
            case(op, sample((2, 3), "complex64"), sample((2, 3), "complex64", seed=1)),
            case(op, sample((), "bfloat16"), sample((), "bfloat16", seed=1)),
        )
    ),
    case("TanhGrad", [1.0, 2], [1.0], expect=InvalidArgumentError),
    case("BroadcastArgs", [2, 1, 0], [3, 1], expect=[2, 3, 0]),
    case("BroadcastArgs", np.int64([]), np.int64([]), expect=[]),
    case("BroadcastArgs", [2], [3], expect=InvalidArgumentError),
    case("BroadcastArgs", 2, [2], expect=InvalidArgumentError),
    case("BroadcastGradientArgs", [2, 1, 1, 5], [3, 1, 5], expect=([1, 2], [0, 2])),
    case("BroadcastGradientArgs", [2, 1], [2, 1], expect=([], [])),
    case("BroadcastGradientArgs", [1, 1], SCALAR, expect=([0, 1], [0, 1])),
    case("BroadcastGradientArgs", np.int64([0, 3]), np.int64([1])),
    case("BroadcastGradientArgs", [2], [3], expect=InvalidArgumentError),
]
