import numpy as np

from asyncgraph.errors import FailedPreconditionError, InvalidArgumentError
from tests.ops.cases import case, sample

ORANGE = [[[1.0, 0.5, 0.0]]]
IMAGES = sample((2, 4, 5, 3), low=0, high=1)
GREYS_AND_TIES = np.float32([[[0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 0], [0, 1, 1], [1, 0, 1]]])

CASES = [
    case("RGBToHSV", ORANGE, expect=[[[1 / 12, 1, 1]]]),
    case("HSVToRGB", [1 / 12, 1, 1], expect=[1, 0.5, 0]),
    *(
        row
        for op in ("RGBToHSV", "HSVToRGB")
        for row in [
            *(case(op, IMAGES.astype(t)) for t in ("float16", "float32", "float64")),
            case(op, GREYS_AND_TIES),
            case(op, sample((9, 3))),
            case(op, sample((0, 3))),
            case(op, sample((2, 4)), expect=FailedPreconditionError),
        ]
    ),
    case("AdjustHue", ORANGE, 0.5, expect=[[[0, 0.5, 1]]]),
    case("AdjustSaturation", ORANGE, 0.5, expect=[[[1, 0.75, 0.5]]]),
    case("AdjustContrastv2", [[[1.0], [3.0]]], 2.0, expect=[[[0], [4]]]),
    *(
        row
        for op in ("AdjustHue", "AdjustSaturation", "AdjustContrastv2")
        for row in [
            *(case(op, IMAGES, amount) for amount in (-0.3, 1.7)),
            case(op, GREYS_AND_TIES, 0.25),
            case(op, sample((3, 3, 3)), 0.6),
            case(op, sample((0, 2, 3)), 0.25),
            case(op, sample((2, 3)), 0.25, expect=InvalidArgumentError),
        ]
    ),
    case("AdjustHue", sample((2, 2, 4)), 0.25, expect=InvalidArgumentError),
]
