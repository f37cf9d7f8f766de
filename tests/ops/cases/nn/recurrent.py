from math import tanh

import numpy as np

from asyncgraph.errors import FailedPreconditionError, InvalidArgumentError
from tests.ops.cases import case, sample

CELL, V1, V2, GRU, CTC = (
    "LSTMBlockCell",
    "BlockLSTM",
    "BlockLSTMV2",
    "GRUBlockCell",
    "CTCGreedyDecoder",
)


def lstm_inputs(x_shape, dtype="float32", units=4):
    *_, batch, inputs = x_shape
    state, vector = (batch, units), (units,)
    shapes = x_shape, state, state, (inputs + units, 4 * units), *[vector] * 3, (4 * units,)
    return [sample(shape, dtype, -1, 1, seed) for seed, shape in enumerate(shapes)]


# With no weights each gate is half open, so the state of 2 is halved.
UNWEIGHTED = [[2.0]], [[0.0]], np.zeros((2, 4), np.float32), [0.0], [0.0], [0.0], [0.0] * 4
HALVED = 0.5, 1, 0.5, 0.5, 0, tanh(1), tanh(1) / 2
GRU_INPUTS = [sample(shape, seed=1) for shape in ((2, 3), (2, 4), (7, 8), (7, 4), (8,), (4,))]
LOGITS = np.eye(3, dtype=np.float32)[[0, 0, 2, 0, 1]][:, None]

CASES = [
    case(CELL, [[1.0]], *UNWEIGHTED, forget_bias=0.0, expect=tuple([[v]] for v in HALVED)),
    *(case(CELL, *lstm_inputs((2, 3), t)) for t in ("float16", "float32")),
    case(CELL, *lstm_inputs((2, 3)), use_peephole=True, cell_clip=0.3, forget_bias=2.0),
    case(CELL, sample((2, 5)), *lstm_inputs((2, 3))[1:], expect=InvalidArgumentError),
    case(
        V1,
        np.int64(1),
        [[[1.0]]],
        *UNWEIGHTED,
        forget_bias=0.0,
        expect=tuple([[[v]]] for v in HALVED),
    ),
    case(V2, np.int64(1), [[[1.0]]], *UNWEIGHTED, expect=tuple([[[v]]] for v in HALVED)),
    *(
        row
        for op in (V1, V2)
        for row in [
            case(op, np.int64(5), *lstm_inputs((5, 2, 3))),
            case(op, np.int64(3), *lstm_inputs((3, 1, 2)), use_peephole=True, cell_clip=0.3),
            case(op, np.int64(3), *lstm_inputs((2, 3)), expect=InvalidArgumentError),
        ]
    ),
    case(
        GRU,
        [[1.0]],
        [[4.0]],
        [[0.0, 0.0]] * 2,
        [[0.0], [1.0]],
        [0.0, 0.0],
        [0.0],
        expect=([[0.5]], [[0.5]], [[tanh(2)]], [[2 + tanh(2) / 2]]),
    ),
    case(GRU, *GRU_INPUTS),
    case(GRU, *GRU_INPUTS[:5], sample((3,)), expect=InvalidArgumentError),
    case(
        CTC,
        LOGITS,
        [5],
        merge_repeated=True,
        expect=([[0, 0], [0, 1], [0, 2]], [0, 0, 1], [1, 3], [[-5]]),
    ),
    case(CTC, sample((9, 4, 3)), [9, 0, 4, 7]),
    case(CTC, sample((9, 2, 3), "float64"), [9, 5], merge_repeated=True, blank_index=0),
    case(CTC, LOGITS, [6], expect=FailedPreconditionError),
    case(CTC, LOGITS, [5], blank_index=3, expect=InvalidArgumentError),
]
