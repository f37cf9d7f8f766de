"""A seeded node's first draw. Rows differ in seeds, or TensorFlow would go on with one stream."""

import itertools

import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

FLOATS = ("float16", "bfloat16", "float32", "float64")
DRAWS = ("RandomUniform", "RandomStandardNormal", "TruncatedNormal")
SEEDS = itertools.count(100)


def seeded(op, *inputs, **attrs):
    return case(op, *inputs, seed=next(SEEDS), seed2=-3, **attrs)


CASES = [
    case("RandomUniform", [3], dtype="float32", seed=1, expect=[0.812696, 0.078575, 0.891685]),
    case(
        "RandomStandardNormal",
        [3],
        dtype="float32",
        seed2=1,
        expect=[0.680345, 0.877782, -0.647736],
    ),
    case(
        "TruncatedNormal",
        [3],
        dtype="float32",
        seed=1,
        seed2=2,
        expect=[-1.046779, 0.839705, 1.235836],
    ),
    *(seeded(op, np.int64([7, 9]), dtype=dtype) for op in DRAWS for dtype in FLOATS),
    *(seeded(op, np.int32(shape), dtype="float32") for op in DRAWS for shape in ([], [0, 2])),
    *(seeded(op, [2, -1], dtype="float32", expect=Invalid) for op in DRAWS),
    case("RandomUniformInt", [5], -5, 5, seed=1, expect=[-3, 1, -3, 2, 2]),
    seeded("RandomUniformInt", [9], -(2**31), 2**31 - 1),
    seeded("RandomUniformInt", [3, 3], np.int64(-(2**63)), np.int64(2**62)),
    seeded("RandomUniformInt", np.int32([]), 0, 100),
    seeded("RandomUniformInt", [0], 1, 1),
    seeded("RandomUniformInt", [2], 1, 1, expect=Invalid),
    seeded("RandomUniformInt", [2], [0], 1, expect=Invalid),
    case("RandomShuffle", [0, 1, 2, 3, 4], seed=1, expect=[2, 1, 4, 0, 3]),
    seeded("RandomShuffle", np.arange(500)),
    *(seeded("RandomShuffle", sample(shape, "string")) for shape in ((), (6, 2), (1, 3), (3, 0))),
    case("Multinomial", [[0.0, 1.0, 0.5]], 6, seed=1, expect=[[1, 0, 1, 0, 1, 2]]),
    *(seeded("Multinomial", sample((3, 5), dtype), 5, output_dtype="int32") for dtype in FLOATS),
    seeded("Multinomial", [[-np.inf, 0, np.nan, 0], [-np.inf] * 4], 6),
    seeded("Multinomial", sample((0, 2)), 3),
    seeded("Multinomial", sample((2, 2)), 0),
    seeded("Multinomial", sample((2, 0)), 1, expect=Invalid),
    seeded("Multinomial", sample((2, 2)), -1, expect=Invalid),
    seeded("Multinomial", sample((2,)), 1, expect=Invalid),
]
