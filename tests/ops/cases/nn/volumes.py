"""Convolution and pooling in three dimensions, and in any number."""

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample
from tests.ops.cases.nn.convolution import line, operand, sliding, taps


def rod(*values):
    """One channel along the depth, as a volume."""
    return np.float32(values).reshape(1, -1, 1, 1, 1)


def through(padding="VALID", stride=(1, 1, 1), dilation=None, **attrs):
    return sliding(padding, stride, dilation, **attrs)


def conv3d(volumes, filter, *args, dtype="float32", op="Conv3D", **attrs):
    return case(op, operand(volumes, dtype), operand(filter, dtype), **through(*args, **attrs))


def pool3d(op, *inputs, window, **attrs):
    return case(op, *inputs, ksize=[1, *window, 1], **through(**attrs))


ROD_TAPS = np.float32([1, 10]).reshape(2, 1, 1, 1, 1)
VOLUMES, FILTER, OUTPUTS = sample((2, 4, 5, 3, 2)), sample((3, 2, 2, 2, 3)), sample((2, 2, 3, 3, 3))
HALVING = {"padding": "SAME", "stride": (2, 2, 1)}
POOLED = sample((2, 2, 3, 3, 2))

CASES = [
    case("Conv3D", rod(1, 2, 3), ROD_TAPS, **through("SAME"), expect=rod(21, 32, 3)),
    *(
        conv3d((2, 4, 5, 3, 2), (3, 2, 2, 2, 3), **HALVING, dtype=t)
        for t in ("float16", "bfloat16", "float32")
    ),
    conv3d((2, 12, 14, 16, 4), (3, 3, 3, 4, 2), "SAME", dtype="float64"),  # several blocks
    conv3d((0, 2, 2, 2, 1), (1, 1, 1, 1, 2)),
    conv3d((1, 2, 2, 2, 3), (1, 1, 1, 2, 2), expect=InvalidArgumentError),
    conv3d((2, 2, 2, 2, 1), (1, 1, 1, 1, 1), strides=[2, 1, 1, 1, 1], expect=InvalidArgumentError),
    case("Conv", line(1, 2, 3), taps(1, 10), **sliding("SAME"), expect=line(21, 32, 3)),
    conv3d((2, 4, 5, 3, 2), (3, 2, 2, 2, 3), **HALVING, op="Conv"),
    case(
        "Conv", sample((2, 3, 4, 5, 2)), sample((2, 2, 2, 3)), **sliding((1, 0, 0, 2)), batch_dims=2
    ),
    case(
        "Conv",
        sample((1, 5, 5, 2), "int32"),
        sample((2, 2, 2, 3), "int32"),
        **sliding(dilation=(2, 1)),
    ),
    case("Conv", line(1, 2), taps(1), **sliding(), batch_dims=-1, expect=InvalidArgumentError),
    case(
        "Conv3DBackpropInputV2",
        [1, 3, 1, 1, 1],
        ROD_TAPS,
        rod(1, 2),
        **through(),
        expect=rod(1, 12, 20),
    ),
    case("Conv3DBackpropInputV2", np.int64(VOLUMES.shape), FILTER, OUTPUTS, **through(**HALVING)),
    case(
        "Conv3DBackpropInputV2",
        VOLUMES.shape,
        FILTER,
        OUTPUTS,
        **through(),
        expect=InvalidArgumentError,
    ),
    case(
        "Conv3DBackpropInput", rod(0, 0, 0), ROD_TAPS, rod(1, 2), **through(), expect=rod(1, 12, 20)
    ),
    case("Conv3DBackpropInput", VOLUMES, FILTER, OUTPUTS, **through(**HALVING)),
    case(
        "Conv3DBackpropFilterV2",
        rod(1, 2, 3),
        ROD_TAPS.shape,
        rod(1, 10),
        **through(),
        expect=rod(21, 32).reshape(ROD_TAPS.shape),
    ),
    case("Conv3DBackpropFilterV2", VOLUMES, FILTER.shape, OUTPUTS, **through(**HALVING)),
    pool3d("MaxPool3D", rod(-1, -3, -2), window=(2, 1, 1), padding="SAME", expect=rod(-1, -2, -2)),
    pool3d("AvgPool3D", rod(1, 3, 7), window=(2, 1, 1), padding="SAME", expect=rod(2, 5, 7)),
    *(
        row
        for op in ("MaxPool3D", "AvgPool3D")
        for row in [
            pool3d(op, VOLUMES, window=(3, 2, 2), **HALVING),
            pool3d(op, sample((1, 4, 4, 5, 2), "bfloat16"), window=(2, 4, 2), stride=(2, 1, 2)),
            pool3d(op, sample((0, 2, 2, 2, 1)), window=(2, 2, 2)),
            pool3d(op, sample((1, 2, 2, 1)), window=(1, 1, 1), expect=InvalidArgumentError),
        ]
    ),
    pool3d(
        "MaxPool3DGrad", rod(1, 3, 2), rod(3, 3), rod(1, 10), window=(2, 1, 1), expect=rod(0, 11, 0)
    ),
    pool3d("AvgPool3DGrad", [1, 3, 1, 1, 1], rod(2, 20), window=(2, 1, 1), expect=rod(1, 11, 10)),
    pool3d("AvgPool3DGrad", VOLUMES.shape, POOLED, window=(3, 2, 2), **HALVING),
    case(
        "ExtractVolumePatches",
        rod(1, 2),
        ksizes=[1, 2, 1, 1, 1],
        **through("SAME"),
        expect=np.float32([1, 2, 2, 0]).reshape(1, 2, 1, 1, 2),
    ),
    case("ExtractVolumePatches", VOLUMES, ksizes=[1, 3, 2, 2, 1], **through(**HALVING)),
    pool3d(
        "MaxPool3D", rod(-np.inf, -np.inf), window=(2, 1, 1), padding="VALID", expect=rod(-np.inf)
    ),
]
