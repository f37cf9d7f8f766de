from math import inf, nan

import numpy as np

from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from tests.ops.cases import case, sample
from tests.ops.cases.nn.convolution import FLOATS, line, sliding

EXTREMES = line(nan, 1, 2, nan, -inf, -inf, 3, inf)


def pool(op, images, window, *args, **attrs):
    return case(op, images, **sliding(*args, **{"ksize": [1, *window, 1], **attrs}))


def across_channels(op, images, depth, **attrs):
    both = [1, 1, 1, depth]
    return case(op, images, **{"ksize": both, "strides": both, "padding": "VALID", **attrs})


CASES = [
    pool("MaxPool", line(-1, -3, -2, -5, -4), (1, 2), "SAME", (1, 2), expect=line(-1, -2, -4)),
    pool("AvgPool", line(1, 2, 3, 4), (1, 3), "SAME", expect=line(1.5, 2, 3, 3.5)),
    *(
        row
        for op in ("MaxPool", "AvgPool")
        for row in [
            *(pool(op, sample((2, 5, 6, 3), t), (3, 2), "SAME", (2, 1)) for t in FLOATS),
            pool(op, sample((2, 7, 9, 2)), (2, 3), "VALID", (2, 2)),
            pool(op, sample((1, 8, 8, 2)), (1, 2), "SAME", (3, 5)),
            pool(op, sample((2, 4, 5, 3)), (4, 4), "VALID", (1, 2)),
            pool(op, sample((1, 3, 4, 1)), (10**6, 10**6), "SAME", (3, 1)),
            pool(op, EXTREMES, (1, 2), "SAME"),
            pool(op, sample((0, 4, 4, 2)), (2, 2), "SAME"),
            pool(op, sample((1, 2, 2, 1)), (3, 1)),
            pool(op, sample((1, 2, 2, 1)), (4, 1), expect=InvalidArgumentError),
            pool(op, sample((1, 2, 2, 1)), (0, 1), expect=InvalidArgumentError),
            pool(op, sample((2, 2, 1)), (1, 1), expect=InvalidArgumentError),
            pool(op, sample((2, 2, 2, 1)), (1, 1), strides=[2, 1, 1, 1], expect=UnimplementedError),
        ]
    ),
    *(
        pool("MaxPool", sample((1, 4, 5, 2), t, -99, 99), (4, 2), "SAME", (4, 1))
        for t in ("int8", "uint16", "int64")
    ),
    *(pool("MaxPool", EXTREMES.astype(t), (1, 2)) for t in ("float16", "float64")),
    pool("MaxPool", sample((1, 4, 5, 2)), (3, 2), (2, 1, 0, 1), (2, 1)),
    pool("MaxPool", sample((1, 4, 5, 2)), (3, 2), (0, 0, 2, 0), expect=InvalidArgumentError),
    across_channels("MaxPool", np.int32([[[[1, 4, 3, 2]]]]), 2, expect=[[[[4, 3]]]]),
    across_channels("MaxPool", sample((2, 3, 3, 6)), 3, strides=[1, 2, 2, 3]),
    across_channels("MaxPool", sample((1, 2, 2, 4)), 3, expect=UnimplementedError),
    across_channels("MaxPool", sample((1, 2, 2, 4)), 2, strides=[1] * 4, expect=UnimplementedError),
    across_channels(
        "MaxPool", sample((1, 2, 2, 4)), 2, ksize=[1, 2, 1, 2], expect=UnimplementedError
    ),
    across_channels("AvgPool", sample((1, 2, 2, 4)), 2, expect=UnimplementedError),
]
