import numpy as np

from asyncgraph.dtypes import as_dtype
from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from asyncgraph.values import to_value
from tests.ops.cases import case, sample

TO, FROM = "QuantizeV2", "Dequantize"
MODES = "MIN_COMBINED", "MIN_FIRST", "SCALED"
TYPES = "quint8", "qint8", "quint16", "qint16"

X, HALVES = sample((4, 3, 9)), [-200.0, -1.5, 0.5, 2.5]
LOWS, HIGHS = [-1.0, 0.5, -3.0], [2.0, 1.0, 0.0]


def levels(dtype, numbers=None):
    return to_value(
        sample((4, 3), dtype[1:], -128, 128) if numbers is None else numbers, as_dtype(dtype)
    )


CASES = [
    case(TO, [-1.0, 2.2, 999], 0.0, 255.0, T="quint8", expect=([0, 2, 255], 0, 255)),
    *(
        case(TO, X, *ends, T=dtype, mode=mode)
        for dtype in TYPES
        for mode in MODES
        for ends in ((-1.0, 2.3), (0.5, 2.0))
    ),
    *(case(TO, X, 0.0, 0.0, T="qint8", mode=mode) for mode in MODES),
    *(case(TO, X / 4, -1.0, 1.0, T="qint32", mode=mode) for mode in MODES),
    *(case(TO, X, LOWS, HIGHS, T="qint8", mode=mode, axis=1) for mode in MODES[::2]),
    case(TO, HALVES, -127.0, 127.0, T="qint8", mode="SCALED", narrow_range=True),
    case(TO, HALVES, -128.0, 127.0, T="qint8", mode="SCALED", round_mode="HALF_TO_EVEN"),
    *(case(TO, [np.inf, -np.inf], -1.0, 1.0, T="quint8", mode=mode) for mode in MODES),
    case(TO, 0.3, -1.0, 1.0, T="quint8"),
    case(TO, X[:0], -1.0, 1.0, T="quint8"),
    case(TO, X, 1.0, -1.0, T="quint8", expect=InvalidArgumentError),
    case(TO, X, 0.0, 1.0, T="quint8", round_mode="HALF_TO_EVEN", expect=InvalidArgumentError),
    case(TO, X, LOWS, HIGHS, T="qint8", axis=0, expect=InvalidArgumentError),
    case(TO, X, LOWS, HIGHS, T="qint8", axis=1, mode="MIN_FIRST", expect=UnimplementedError),
    case(FROM, levels("qint8", [-128, 0, 127]), 0.0, 510.0, expect=[0, 256, 510]),
    *(case(FROM, levels(t), -1.0, 2.3, mode=mode) for t in (*TYPES, "qint32") for mode in MODES),
    *(case(FROM, levels("qint8"), LOWS, HIGHS, mode=mode, axis=1) for mode in MODES[::2]),
    case(FROM, levels("qint8"), -3.0, 1.0, mode="SCALED", narrow_range=True),
    case(FROM, levels("quint8"), 1.0, 1.0, mode="MIN_FIRST"),
    case(FROM, levels("quint8"), -1.0, 1.0, dtype="bfloat16"),
    case(FROM, levels("quint8", 7), -1.0, 1.0),
    case(FROM, levels("quint8"), LOWS, HIGHS, expect=InvalidArgumentError),
    case("Reshape", levels("quint8"), [2, 6]),
]
