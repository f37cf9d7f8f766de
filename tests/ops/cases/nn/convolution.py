from math import inf, nan

import numpy as np

from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from tests.ops.cases import case, sample

CONV, DEPTHWISE, BACKPROP = "Conv2D", "DepthwiseConv2dNative", "Conv2DBackpropInput"
FLOATS = ("float16", "bfloat16", "float32", "float64")


def line(*values):
    """One row of one channel, as an image."""
    return np.float32(values).reshape(1, 1, -1, 1)


def taps(*values):
    """One row of one channel, as a filter."""
    return np.float32(values).reshape(1, -1, 1, 1)


def sliding(padding="VALID", stride=(1, 1), dilation=None, **attrs):
    """Attributes from their entries for the height and width. `padding` may be four numbers."""
    if not isinstance(padding, str):
        padding, attrs["explicit_paddings"] = "EXPLICIT", [0, 0, *padding, 0, 0]
    if dilation:
        attrs["dilations"] = [1, *dilation, 1]
    return {"strides": [1, *stride, 1], "padding": padding, **attrs}


def operand(shape, dtype):
    # TensorFlow adds 16-bit floats up in 16 bits, so large terms would test only its rounding.
    return sample(shape, dtype, *((-9, 9) if dtype == "int32" else (-1, 1)))


def forward(op, images, filter, *args, dtype="float32", **attrs):
    return case(op, operand(images, dtype), operand(filter, dtype), **sliding(*args, **attrs))


def backward(sizes, filter, outputs, *args, dtype="float32", **attrs):
    operands = operand(filter, dtype), operand(outputs, dtype)
    return case(BACKPROP, sizes, *operands, **sliding(*args, **attrs))


CASES = [
    case(CONV, line(1, 2, 3, 4), taps(1, 1, 1), **sliding("SAME", (1, 2)), expect=line(6, 7)),
    case(CONV, line(1, 2, 3, 4), taps(1, 10), **sliding(dilation=(1, 2)), expect=line(31, 42)),
    case(CONV, line(1, 2), taps(1, 10), **sliding((0, 0, 2, 0)), expect=line(0, 10, 21)),
    case(CONV, line(1, nan, 3, 4, 5), taps(1, inf), **sliding("SAME")),
    *(forward(CONV, (2, 5, 6, 3), (3, 2, 3, 4), "SAME", dtype=t) for t in (*FLOATS, "int32")),
    forward(CONV, (2, 7, 9, 4), (2, 3, 4, 5), "VALID", (2, 3)),
    forward(CONV, (1, 8, 7, 1), (4, 3, 1, 2), "SAME", (3, 2), (2, 3)),
    forward(CONV, (1, 5, 4, 2), (3, 3, 2, 2), (1, 4, 0, 2), (2, 1), (1, 2)),
    forward(CONV, (2, 4, 4, 5), (1, 1, 5, 3)),
    forward(CONV, (1, 5, 5, 2), (1, 1, 2, 3), "SAME", (3, 2)),
    forward(CONV, (2, 3, 4, 2), (3, 4, 2, 3)),
    forward(CONV, (1, 2, 2, 1), (5, 6, 1, 2), "SAME"),
    # Groups.
    forward(CONV, (2, 4, 5, 8), (2, 2, 4, 6), "SAME"),
    forward(CONV, (1, 6, 7, 3), (3, 2, 1, 6), "VALID", (2, 1)),
    # Several blocks of images, of rows, and within a row.
    forward(CONV, (5, 20, 20, 16), (4, 4, 16, 2), "SAME", dtype="float64"),
    forward(CONV, (2, 70, 70, 2), (7, 7, 2, 2), "SAME", dtype="float64"),
    forward(CONV, (1, 2, 700, 32), (1, 16, 16, 2), dtype="float64"),
    # Nothing to convolve.
    forward(CONV, (0, 4, 4, 2), (2, 2, 2, 3)),
    forward(CONV, (1, 4, 4, 2), (2, 2, 2, 0)),
    forward(CONV, (1, 2, 2, 1), (3, 5, 1, 1), "VALID", (1, 2)),
    forward(CONV, (1, 0, 2, 1), (1, 1, 1, 1), (1, 1, 0, 0)),
    *(
        forward(CONV, images, filter, expect=InvalidArgumentError)
        for images, filter in [
            ((4, 4, 1), (1, 1, 1, 1)),
            ((1, 2, 2, 1), (4, 1, 1, 1)),
            ((1, 2, 2, 3), (1, 1, 2, 2)),
            ((1, 2, 2, 4), (1, 1, 2, 3)),
            ((1, 2, 2, 0), (1, 1, 0, 1)),
            ((1, 2, 2, 1), (0, 1, 1, 1)),
        ]
    ),
    *(
        forward(CONV, (2, 3, 3, 2), (1, 1, 2, 1), **attrs, expect=error)
        for attrs, error in [
            ({"strides": [1, 1, 1]}, InvalidArgumentError),
            ({"stride": (0, 1)}, InvalidArgumentError),
            ({"dilation": (1, 0)}, InvalidArgumentError),
            ({"padding": "FULL"}, InvalidArgumentError),
            ({"padding": (0, -1, 0, 0)}, InvalidArgumentError),
            ({"explicit_paddings": [0] * 8}, InvalidArgumentError),
            ({"padding": "EXPLICIT", "explicit_paddings": [1] * 8}, InvalidArgumentError),
            ({"strides": [2, 1, 1, 1]}, UnimplementedError),
            ({"dilations": [1, 1, 1, 2]}, UnimplementedError),
        ]
    ),
    case(
        DEPTHWISE,
        [[[[1.0, 2.0], [3.0, 4.0]]]],
        [[[[1.0, 0.0], [10.0, 0.0]], [[1.0, -1.0], [10.0, 100.0]]]],
        **sliding(),
        expect=[[[[4, -3, 60, 400]]]],
    ),
    case(DEPTHWISE, line(1, nan, 3, 4, 5), taps(1, inf), **sliding("SAME")),
    *(forward(DEPTHWISE, (2, 5, 6, 3), (3, 2, 3, 2), "SAME", dtype=t) for t in FLOATS),
    forward(DEPTHWISE, (1, 7, 8, 9), (3, 3, 9, 1), "SAME", (2, 2)),
    forward(DEPTHWISE, (2, 7, 8, 2), (2, 3, 2, 3), "VALID", (3, 3)),
    forward(DEPTHWISE, (1, 4, 4, 2), (2, 3, 2, 1), (1, 0, 2, 1)),
    forward(DEPTHWISE, (0, 4, 4, 2), (2, 2, 2, 2)),
    forward(DEPTHWISE, (1, 4, 4, 0), (2, 2, 0, 2)),
    forward(DEPTHWISE, (1, 4, 4, 2), (2, 2, 1, 2), expect=InvalidArgumentError),
    forward(
        DEPTHWISE, (2, 4, 4, 1), (1, 1, 1, 1), strides=[2, 1, 1, 1], expect=InvalidArgumentError
    ),
    case(
        BACKPROP,
        [1, 1, 5, 1],
        taps(1, 2, 3),
        line(1, 10),
        **sliding("VALID", (1, 2)),
        expect=line(1, 2, 13, 20, 30),
    ),
    case(BACKPROP, [1, 1, 5, 1], taps(1, 2), line(1, nan, 3, inf, 5), **sliding("SAME")),
    *(
        backward([2, 5, 6, 3], (3, 2, 3, 4), (2, 3, 3, 4), "SAME", (2, 2), dtype=t)
        for t in (*FLOATS, "int32")
    ),
    backward([1, 8, 9, 1], (2, 2, 1, 3), (1, 3, 2, 3), "VALID", (3, 4)),
    backward([1, 4, 4, 2], (3, 3, 2, 2), (1, 3, 3, 2), (2, 1, 0, 1), (2, 1)),
    backward([4, 5], (2, 2, 3, 2), (2, 3, 4, 2)),
    backward([2, 70, 70, 2], (7, 7, 2, 2), (2, 70, 70, 2), "SAME", dtype="float64"),
    backward([0, 3, 3, 1], (2, 2, 1, 1), (0, 2, 2, 1)),
    backward([1, 2, 2, 1], (3, 3, 1, 1), (1, 0, 0, 1)),
    backward([1, 2, 2, 1], (1, 1, 1, 0), (1, 2, 2, 0)),
    *(
        backward(sizes, (2, 2, 2, 1), (1, 2, 2, 1), expect=InvalidArgumentError)
        for sizes in ([3, 3, 2], [1, 4, 3, 2], [2, 3, 3, 2], [1, 3, 3, 3], [-1, 3, 3, 2])
    ),
]
