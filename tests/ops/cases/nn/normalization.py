"""For inference and for empty batches, TensorFlow leaves two outputs as uninitialised memory.

Such calls cannot be rows of `CASES`. They are in `PARTLY_DEFINED`, which has tests of its own.
"""

from math import inf, nan

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

V1, V2, V3 = "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"
GLOBAL = "BatchNormWithGlobalNormalization"
PAIR = [[[[1.0], [5.0]]]]  # a mean of 3 and a variance of 4, or 8 without bias


def batch_norm(op, x, channels, running=None, **attrs):
    """`running` is the length of the running statistics, if it is not `channels`."""
    running = channels if running is None else running
    vectors = sample((channels,)), sample((channels,), seed=1), sample((running,), seed=2)
    return case(op, x, *vectors, sample((running,), low=0.5), **attrs)


def variations(**attrs):
    return [
        *(batch_norm(op, sample((2, 3, 4, 5)), 5, **attrs) for op in (V1, V2, V3)),
        batch_norm(V2, sample((2, 3, 4, 5), "float16"), 5, **attrs),
        batch_norm(V3, sample((2, 3, 4, 5), "bfloat16"), 5, **attrs),
        batch_norm(V1, sample((2, 3, 4, 5)), 3, data_format="NCHW", epsilon=0.1, **attrs),
        batch_norm(V3, sample((2, 3, 2, 2, 4)), 4, data_format="NDHWC", **attrs),
        batch_norm(V3, sample((2, 3, 2, 2, 4)), 3, data_format="NCDHW", **attrs),
        batch_norm(V3, sample((2, 3, 4, 5)), 5, exponential_avg_factor=0.25, **attrs),
        batch_norm(V3, sample((1, 1, 1, 2)), 2, **attrs),
        batch_norm(V3, np.float32([[[[nan, inf, 1], [1, 2, 3]]]]), 3, **attrs),
    ]


CASES = [
    *(
        case(op, PAIR, [6.0], [1.0], [], [], epsilon=5.0, expect=outputs)
        for common in [([[[[-3], [5]]]], [3], [8], [3], [4])]
        for op, outputs in [(V1, common), (V2, common), (V3, (*common, 0))]
    ),
    *variations(),
    batch_norm(V3, sample((2, 2, 2, 3)), 3, running=0),
    batch_norm(V3, sample((2, 2, 2, 0)), 0),
    batch_norm(V3, sample((2, 2, 3)), 3, expect=InvalidArgumentError),
    batch_norm(V3, sample((2, 2, 2, 3)), 1, expect=InvalidArgumentError),
    *(
        batch_norm(V3, sample((2, 2, 2, 3)), 3, running=0, **attrs, expect=InvalidArgumentError)
        for attrs in ({"is_training": False}, {"exponential_avg_factor": 0.5})
    ),
    case(
        GLOBAL,
        PAIR,
        [3.0],
        [3.0],
        [1.0],
        [6.0],
        variance_epsilon=1.0,
        scale_after_normalization=True,
        expect=[[[[-5], [7]]]],
    ),
    case(
        GLOBAL,
        sample((2, 2, 2, 3)),
        *sample((4, 3), low=0.5),
        variance_epsilon=0.1,
        scale_after_normalization=False,
    ),
]

PARTLY_DEFINED = [
    *variations(is_training=False),
    *(batch_norm(V3, sample((0, 2, 2, 3)), 3, is_training=mode) for mode in (True, False)),
]
