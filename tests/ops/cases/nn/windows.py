"""The rarer ops that slide a window over images, and the gradients of the common ones."""

import numpy as np

from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from tests.ops.cases import case, sample
from tests.ops.cases.nn.convolution import line, operand, sliding, taps

FOR_FILTER = "Conv2DBackpropFilter"
DEPTHWISE_INPUT = "DepthwiseConv2dNativeBackpropInput"
DEPTHWISE_FILTER = "DepthwiseConv2dNativeBackpropFilter"

IMAGES, HALVED = sample((2, 5, 6, 3)), sample((2, 3, 3, 3))
TIES = sample((2, 5, 6, 3), "int32", 0, 3).astype(np.float32)
HALVING = sliding("SAME", (2, 2))
PAIRS = {"ksize": [1, 1, 2, 1], **sliding()}
WINDOW = [1, 3, 2, 1]


def for_filter(op, images, sizes, outputs, *args, dtype="float32", **attrs):
    return case(
        op, operand(images, dtype), sizes, operand(outputs, dtype), **sliding(*args, **attrs)
    )


def dilated(op, *inputs, rate=(1, 1), **attrs):
    return case(op, *inputs, rates=[1, *rate, 1], **sliding(**attrs))


CASES = [
    case(FOR_FILTER, line(1, 2, 3), [1, 2, 1, 1], line(1, 10), **sliding(), expect=taps(21, 32)),
    *(
        for_filter(FOR_FILTER, (2, 5, 6, 3), [3, 2, 3, 4], (2, 3, 3, 4), "SAME", (2, 2), dtype=t)
        for t in ("float16", "float32")
    ),
    for_filter(FOR_FILTER, (1, 4, 4, 2), [3, 3, 2, 2], (1, 3, 3, 2), (2, 1, 0, 1), (2, 1)),
    for_filter(FOR_FILTER, (2, 70, 70, 2), [7, 7, 2, 2], (2, 70, 70, 2), "SAME", dtype="float64"),
    for_filter(FOR_FILTER, (0, 3, 3, 1), [2, 2, 1, 1], (0, 2, 2, 1)),
    for_filter(FOR_FILTER, (1, 3, 3, 1), [2, 2, 1, 1], (1, 3, 2, 1), expect=InvalidArgumentError),
    case(
        DEPTHWISE_FILTER, line(1, 2, 3), [1, 2, 1, 1], line(1, 10), **sliding(), expect=taps(21, 32)
    ),
    for_filter(DEPTHWISE_FILTER, (2, 5, 6, 3), [3, 2, 3, 2], (2, 3, 3, 6), "SAME", (2, 2)),
    for_filter(
        DEPTHWISE_FILTER, (1, 4, 4, 2), [2, 3, 2, 1], (1, 4, 5, 2), (1, 0, 2, 1), dtype="float64"
    ),
    for_filter(
        DEPTHWISE_FILTER, (1, 3, 3, 2), [2, 2, 1, 2], (1, 2, 2, 2), expect=InvalidArgumentError
    ),
    case(
        DEPTHWISE_INPUT, [1, 1, 3, 1], taps(1, 10), line(1, 2), **sliding(), expect=line(1, 12, 20)
    ),
    case(DEPTHWISE_INPUT, IMAGES.shape, sample((3, 2, 3, 2)), sample((2, 3, 3, 6)), **HALVING),
    case(
        DEPTHWISE_INPUT,
        IMAGES.shape,
        sample((3, 2, 3, 2)),
        HALVED,
        **HALVING,
        expect=InvalidArgumentError,
    ),
    dilated("Dilation2D", line(1, 5, 2), [[[0.0], [1.0]]], padding="SAME", expect=line(6, 5, 2)),
    *(
        dilated(
            "Dilation2D",
            sample((2, 6, 7, 2), t),
            sample((3, 2, 2), t),
            rate=(2, 3),
            padding="SAME",
            stride=(2, 1),
        )
        for t in ("float32", "float16", "int32")
    ),
    dilated("Dilation2D", IMAGES, sample((2, 3, 3)), stride=(1, 2)),
    dilated("Dilation2D", IMAGES, sample((2, 3, 1)), expect=InvalidArgumentError),
    dilated("ExtractImagePatches", line(1, 2, 3), ksizes=[1, 1, 2, 1], expect=[[[[1, 2], [2, 3]]]]),
    *(
        dilated(
            "ExtractImagePatches",
            sample((2, 6, 7, 2), t),
            ksizes=WINDOW,
            rate=(2, 3),
            padding="SAME",
            stride=(2, 1),
        )
        for t in ("float32", "uint8", "complex64")
    ),
    dilated("ExtractImagePatches", sample((0, 4, 4, 2)), ksizes=WINDOW),
    dilated("ExtractImagePatches", IMAGES, ksizes=[1, 1, 1, 3], expect=UnimplementedError),
    case(
        "MaxPoolV2", line(1, 3, 2), [1, 1, 2, 1], [1, 1, 1, 1], padding="SAME", expect=line(3, 3, 2)
    ),
    case("MaxPoolV2", IMAGES, WINDOW, [1, 2, 2, 1], padding="VALID"),
    case("MaxPoolV2", IMAGES, [1, 1, 1, 3], [1, 1, 1, 3], padding="VALID"),
    case(
        "MaxPoolV2", IMAGES, [1, 2, 2], [1, 2, 2, 1], padding="VALID", expect=InvalidArgumentError
    ),
    case(
        "MaxPoolWithArgmax", line(1, 3, 3, 4), **PAIRS, expect=(line(3, 3, 4), [[[[1], [1], [3]]]])
    ),
    *(
        case("MaxPoolWithArgmax", TIES, ksize=WINDOW, **HALVING, include_batch_in_index=each)
        for each in (False, True)
    ),
    case("MaxPoolWithArgmax", sample((1, 4, 4, 2), "int8"), ksize=[1, 3, 3, 1], **sliding("SAME")),
    case("MaxPoolWithArgmax", sample((4, 4, 2)), **PAIRS, expect=InvalidArgumentError),
    case("MaxPoolGrad", line(1, 3, 2), line(3, 3), line(1, 10), **PAIRS, expect=line(0, 11, 0)),
    *(
        case("MaxPoolGrad", images, HALVED, HALVED, ksize=WINDOW, **HALVING)
        for images in (IMAGES, TIES)
    ),
    case(
        "MaxPoolGrad", IMAGES, HALVED, IMAGES, ksize=WINDOW, **HALVING, expect=InvalidArgumentError
    ),
    case(
        "MaxPoolGradV2",
        line(1, 3, 2),
        line(3, 3),
        line(1, 10),
        [1, 1, 2, 1],
        [1] * 4,
        padding="VALID",
        expect=line(0, 11, 0),
    ),
    case("MaxPoolGradV2", IMAGES, HALVED, HALVED, WINDOW, [1, 2, 2, 1], padding="SAME"),
    case("AvgPoolGrad", [1, 1, 3, 1], line(2, 20), **PAIRS, expect=line(1, 11, 10)),
    *(
        case("AvgPoolGrad", IMAGES.shape, HALVED.astype(t), ksize=WINDOW, **HALVING)
        for t in ("float16", "float32", "float64")
    ),
    case("AvgPoolGrad", [1, 3, 1], line(2, 20), **PAIRS, expect=InvalidArgumentError),
    *(
        case(
            "MaxPoolWithArgmax",
            np.float32(cells).reshape(1, 2, 2, 1),
            ksize=[1, 2, 2, 1],
            strides=[1, 1, 1, 1],
            padding="VALID",
            expect=([[[[cells[place]]]]], [[[[place]]]]),
        )
        for cells, place in (([1, 2, np.nan, 3], 3), ([np.nan, 2, 3, 4], 0), ([1, np.nan, 0, 1], 0))
    ),
]
