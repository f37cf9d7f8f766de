from math import exp, nan

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

V1, V2, V3, V4, V5 = (f"NonMaxSuppression{v}" for v in ("", "V2", "V3", "V4", "V5"))
COMBINED = "CombinedNonMaxSuppression"

# The first two overlap by a half, and the third is apart.
THREE = np.float32([[0, 0, 1, 1], [1, 2, 0, 0], [5, 5, 6, 6]]), np.float32([0.8, 0.9, 0.1])
MANY = sample((60, 4), low=0), sample((60,))
BATCH_SCORES = sample((2, 20, 3))

CASES = [
    case(V1, *THREE, 5, expect=[1, 0, 2]),
    case(V1, *MANY, 50, iou_threshold=0.1),
    case(V2, *THREE, 5, 0.4, expect=[1, 2]),
    case(V2, *MANY, 7, 0.3),
    case(V2, MANY[0], np.floor(MANY[1]), 50, 0.0),
    case(V2, THREE[0], [0.5, nan, 0.7], 5, 0.4),
    case(V2, *THREE, 5, 1.5, expect=InvalidArgumentError),
    case(V2, THREE[0], [0.5], 5, 0.5, expect=InvalidArgumentError),
    case(V3, *THREE, 5, 0.4, 0.1, expect=[1]),
    case(V3, *MANY, 50, 0.2, -1.0),
    case(V3, *(each.astype(np.float16) for each in THREE), 5, np.float16(0.4), np.float16(0)),
    case(V3, sample((0, 4)), sample((0,)), 5, 0.5, 0.0),
    case(V3, *THREE, 0, 0.5, 0.0),
    case(V4, *THREE, 3, 0.4, 0.0, pad_to_max_output_size=True, expect=([1, 2, 0], 2)),
    case(V4, *MANY, 50, 0.2, 0.0),
    case(V5, *THREE, 2, 0.4, 0.0, 0.5, expect=([1, 0], [0.9, 0.8 * exp(-0.25)], 2)),
    *(case(V5, *MANY, 40, 0.3, 0.5, sigma, pad_to_max_output_size=True) for sigma in (0.0, 0.1)),
    case(V5, *THREE, 2, 0.4, 0.0, -1.0, expect=InvalidArgumentError),
    case(
        "NonMaxSuppressionWithOverlaps", [[1, 0.6], [0.6, 1]], [0.1, 0.2], 2, 0.5, 0.0, expect=[1]
    ),
    case("NonMaxSuppressionWithOverlaps", sample((20, 20)), sample((20,)), 9, 2.0, -2.0),
    case(
        COMBINED,
        THREE[0][None, :, None],
        THREE[1][None, :, None],
        3,
        3,
        0.4,
        0.0,
        expect=([[[1, 1, 0, 0], [1, 1, 1, 1], [0, 0, 0, 0]]], [[0.9, 0.1, 0]], [[0, 0, 0]], [2]),
    ),
    case(COMBINED, sample((2, 20, 1, 4), low=0), BATCH_SCORES, 4, 9, 0.2, 0.0, clip_boxes=False),
    case(COMBINED, sample((2, 20, 3, 4), low=0), BATCH_SCORES, 3, 30, 0.2, 2.0, pad_per_class=True),
    case(
        COMBINED, sample((2, 20, 2, 4)), BATCH_SCORES, 3, 3, 0.2, 0.0, expect=InvalidArgumentError
    ),
]
