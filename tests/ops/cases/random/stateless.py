import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from asyncgraph.errors import UnimplementedError
from tests.ops.cases import case, sample

FLOATS = ("float16", "bfloat16", "float32", "float64")
WORDS = ("int32", "int64", "uint32", "uint64")
DRAWS = ("StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal")
SEED = [1, -2]
KEY, COUNTER = np.uint64([2**63 + 5]), np.uint64([7, 9])
STREAM = (KEY, COUNTER, 1)
WRAPPING = (KEY, np.uint64([2**64 - 2, 2**64 - 1]), 3)

CASES = [
    case("StatelessRandomUniform", [3], SEED, expect=[0.74768, 0.756626, 0.84331]),
    case("StatelessRandomNormal", [3], SEED, expect=[-0.76194, 0.031738, 0.583548]),
    case("StatelessTruncatedNormal", [3], SEED, expect=[-0.76194, 0.031738, 0.583548]),
    case("StatelessRandomUniformV2", [3], *STREAM, expect=[0.560675, 0.6467, 0.603653]),
    case("StatelessRandomNormalV2", [3], *STREAM, expect=[-0.857, -0.650214, -0.248289]),
    case("StatelessTruncatedNormalV2", [3], *STREAM, expect=[-0.857, -0.650214, -0.248289]),
    *(case(op, [2, 3], np.int64([2**40, -1]), dtype="float64") for op in DRAWS),
    *(case(op, [0], SEED) for op in DRAWS),
    *(case(op, [2], [1, 2, 3], expect=Invalid) for op in DRAWS),
    *(case(f"{op}V2", [5, 7], *WRAPPING, dtype=dtype) for op in DRAWS for dtype in FLOATS),
    case("StatelessRandomUniformV2", np.int64([]), *STREAM),
    case("StatelessRandomUniformV2", [2], KEY, COUNTER, 2, expect=UnimplementedError),
    case("StatelessRandomUniformV2", [2], KEY, COUNTER, 7, expect=Invalid),
    case("StatelessRandomUniformV2", [2], KEY, KEY, 1, expect=Invalid),
    case("StatelessRandomUniformV2", [2], COUNTER, COUNTER, 1, expect=Invalid),
    case(
        "StatelessRandomUniformFullInt", [2], SEED, dtype="int32", expect=[341816318, -1704928996]
    ),
    case("StatelessRandomUniformFullInt", [3], SEED),
    case(
        "StatelessRandomUniformFullIntV2",
        [2],
        *STREAM,
        dtype="uint32",
        expect=[2563228724, 2765276946],
    ),
    *(case("StatelessRandomUniformFullIntV2", [5], *STREAM, dtype=dtype) for dtype in WORDS),
    case("StatelessRandomUniformInt", [4], SEED, -5, 5, expect=[3, -5, -1, -3]),
    case("StatelessRandomUniformInt", [4], SEED, np.int64(3), np.int64(2**50)),
    case("StatelessRandomUniformInt", [4], SEED, 5, 5, expect=Invalid),
    case("StatelessRandomUniformIntV2", [4], *STREAM, 0, 100, expect=[24, 46, 2, 32]),
    case("StatelessRandomUniformIntV2", [4], *STREAM, np.int64(-9), np.int64(-2)),
    case("StatelessRandomUniformIntV2", [4], *STREAM, 0, [9], expect=Invalid),
    case("StatelessMultinomial", [[0.0, 1.0, 0.5]], 6, SEED, expect=[[2, 2, 1, 1, 0, 0]]),
    case("StatelessMultinomial", sample((3, 8), "float64"), 3, SEED, output_dtype="int32"),
    case("StatelessMultinomial", sample((3, 8)), 3, [1], expect=Invalid),
    case("StatelessShuffle", [0, 1, 2, 3, 4], *STREAM, expect=[4, 3, 2, 1, 0]),
    *(case("StatelessShuffle", sample(shape), *WRAPPING) for shape in ((), (40, 2), (0,))),
    case(
        "StatelessRandomGetKeyCounter",
        SEED,
        expect=([6403228833514061428], [0, 1432497372691926344]),
    ),
    case("StatelessRandomGetKeyCounter", np.int64([-1, 2**62])),
    case("StatelessRandomGetKeyCounter", 1, expect=Invalid),
    case(
        "StatelessRandomGetKeyCounterAlg",
        SEED,
        expect=([6403228833514061428], [0, 1432497372691926344], 1),
    ),
    case("StatelessRandomGetAlg", expect=1),
]
