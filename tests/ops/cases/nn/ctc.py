from math import inf, log

import numpy as np

from asyncgraph.errors import FailedPreconditionError, InvalidArgumentError
from tests.ops.cases import case, sample

BEAM, EDITS = "CTCBeamSearchDecoder", "EditDistance"

# The likeliest single path is two blanks, but three paths spell the label.
TWO_STEPS = np.float32([[[log(0.4), log(0.6)]]] * 2)


def sparse(dense):
    dense = np.asarray(dense)
    return np.argwhere(dense), dense[dense.nonzero()], np.int64(dense.shape)


def words(*texts):
    return sparse(np.array([list(text.ljust(7, "\0").encode()) for text in texts], np.int32))


def strings(*items):
    return np.int64([[0, i] for i in range(len(items))]), list(items), np.int64([1, len(items)])


GUESSES, TRUTHS = words("kitten", "", "ab", "", "x"), words("sitting", "abc", "", "")

CASES = [
    case(
        BEAM,
        TWO_STEPS,
        [2],
        beam_width=2,
        top_paths=1,
        expect=([[0, 0]], [0], [1, 1], [[log(0.64)]]),
    ),
    *(
        case(
            BEAM,
            sample((12, 6, classes), seed=width),
            [12, 3, 7, 12, 12, 12],
            beam_width=width,
            top_paths=min(width, 3),
            merge_repeated=width % 2 == 0,
        )
        for classes in (3, 9)
        for width in (1, 2, 3, 5, 40)
    ),
    # Over more steps, TensorFlow's float64 odds are only as exact as float32.
    case(BEAM, sample((5, 2, 4), "float64"), [0, 1], beam_width=4, top_paths=1),
    case(BEAM, [[[0.0, -inf, 1]], [[-inf, 2, 0]]], [2], beam_width=9, top_paths=2),
    case(
        BEAM,
        sample((5, 0, 4)),
        np.int32([]),
        beam_width=4,
        top_paths=1,
        expect=InvalidArgumentError,
    ),
    case(BEAM, TWO_STEPS, [3], beam_width=2, top_paths=1, expect=FailedPreconditionError),
    case(BEAM, TWO_STEPS, [2], beam_width=1, top_paths=2, expect=InvalidArgumentError),
    case(BEAM, TWO_STEPS, [1], beam_width=5, top_paths=3, expect=InvalidArgumentError),
    case(EDITS, *GUESSES, *TRUTHS, normalize=False, expect=[3, 3, 2, 0, 1]),
    case(EDITS, *GUESSES, *TRUTHS, expect=[3 / 7, 1, inf, 0, inf]),
    case(EDITS, *words(""), *words("ab")),
    case(
        EDITS, *sparse(sample((3, 2, 9), "int64", 0, 3)), *sparse(sample((2, 4, 6), "int64", 0, 4))
    ),
    case(EDITS, *strings("a", "b\0", "c"), *strings("b", "c")),
    case(EDITS, *sparse([1, 2]), *sparse([1, 2]), expect=InvalidArgumentError),
    case(EDITS, *sparse([[1, 2]]), *sparse([[[1, 2]]]), expect=InvalidArgumentError),
]
