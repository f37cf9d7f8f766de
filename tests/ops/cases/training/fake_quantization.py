import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

ARGS, VARS, PER_CHANNEL = (f"FakeQuantWithMinMax{v}" for v in ("Args", "Vars", "VarsPerChannel"))
V2, V3, V4 = (f"QuantizeAndDequantizeV{v}" for v in (2, 3, 4))

X = sample((4, 3, 9))
HALVES = [-9.0, -1.5, 0.5, 1.5, 2.5, 9.0]
THREE_BITS = {"num_bits": 3, "range_given": True}

CASES = [
    case(ARGS, HALVES, min=-1.2, max=1.8, num_bits=2, expect=[-1, -1, 1, 2, 2, 2]),
    case(ARGS, X),
    case(ARGS, X, min=0.5, max=2.0, num_bits=5, narrow_range=True),
    case(ARGS, X, min=1.0, max=1.0, expect=InvalidArgumentError),
    case(ARGS, X, num_bits=17, expect=InvalidArgumentError),
    case(VARS, HALVES, 0.0, 3.0, num_bits=2, expect=[0, 0, 1, 2, 3, 3]),
    *(case(VARS, X, *bounds) for bounds in ((-1.0, 1.0), (-2.0, -0.5), (0.0, 0.0))),
    case(VARS, 0.3, -1.0, 2.0, num_bits=16),
    case(VARS, X, [0.0, 1.0], 2.0, expect=InvalidArgumentError),
    case(PER_CHANNEL, [[1.2, 1.2]], [0.0, 0.0], [3.0, 6.0], num_bits=2, expect=[[1, 2]]),
    case(PER_CHANNEL, sample((2, 9, 3)), [-1.0, 0.0, 0.3], [2.0, 0.0, 1.0], narrow_range=True),
    case(PER_CHANNEL, X, [0.0], [1.0], expect=InvalidArgumentError),
    case(V2, HALVES, -4.0, 3.0, **THREE_BITS, expect=[-4, -2, 0, 2, 2, 3]),
    case(V4, HALVES, -4.0, 3.0, **THREE_BITS, round_mode="HALF_UP", expect=[-4, -1, 1, 2, 3, 3]),
    case(V3, HALVES, -3.0, 3.0, 3, narrow_range=True, expect=[-3, -2, 0, 2, 2, 3]),
    case(V3, X, 0.0, 0.0, 4, range_given=False),
    case(V3, X, 0.0, 1.0, 0, expect=InvalidArgumentError),
    *(case(V4, X.astype(t), *np.zeros(2, t)) for t in ("float32", "float64")),
    case(V4, X, 0.0, 2.0, signed_input=False, range_given=True),
    case(V4, X, [0.0] * 3, [0.0] * 3, axis=1, num_bits=4),
    case(V3, X, [-1.0, -3.0, 0.0], [2.0, 1.0, 1.0], 3, axis=1),
    case(V4, [0.0, 0.0], 0.0, 0.0),
    case(V4, X, 1.0, 0.0, range_given=True, expect=InvalidArgumentError),
    case(V4, X, 0.0, 1.0, axis=3, expect=InvalidArgumentError),
    case(f"{ARGS}Gradient", [1.0, 2, 4], [-9.0, 0, 9], expect=[0, 2, 0]),
    case(f"{ARGS}Gradient", X + 1, X, min=0.5, max=2.0, num_bits=3, narrow_range=True),
    case(f"{ARGS}Gradient", [1.0], [1.0, 2.0], expect=InvalidArgumentError),
    case(f"{VARS}Gradient", [1.0, 2, 4], [-9.0, 0, 9], -1.0, 1.0, expect=([0, 2, 0], 1, 4)),
    *(case(f"{VARS}Gradient", X / 8, X, *ends, num_bits=4) for ends in ((-1.0, 1.3), (0.0, 0.0))),
    case(f"{VARS}Gradient", 2.0, np.nan, -1.0, 1.0),
    case(f"{VARS}Gradient", X[:0], X[:0], -1.0, 1.0),
    case(f"{VARS}Gradient", X, X, [0.0, 1.0], 2.0, expect=InvalidArgumentError),
    case(
        f"{PER_CHANNEL}Gradient",
        [[1.0, 2]],
        [[5.0, 5]],
        [0.0, 0],
        [3.0, 6],
        expect=([[0, 2]], [0, 0], [1, 0]),
    ),
    case(f"{PER_CHANNEL}Gradient", X.T[..., :3] / 8, X.T[..., :3], [-1.0, 0, 0.3], [2.0, 0, 1]),
    case(f"{PER_CHANNEL}Gradient", X, X, [0.0], [1.0], expect=InvalidArgumentError),
]
