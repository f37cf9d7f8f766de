"""The variant forms are tested in loops, in `tests/oracle/test_control_flow.py`."""

import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from asyncgraph.formats.tensors import tensor_to_bytes
from tests.ops.cases import case, sample

ONE, MANY = "SerializeSparse", "SerializeManySparse"
INDICES, SHAPE = np.int64([[0, 1], [2, 0], [2, 3]]), np.int64([4, 5])
VALUES = np.float32([1, 2, 3])


def encoded(indices, values, shape):
    parts = np.int64(indices).reshape(len(values), len(shape)), np.float32(values), np.int64(shape)
    return list(map(tensor_to_bytes, parts))


WHOLE = encoded(INDICES, VALUES, SHAPE)
ROWS = [
    encoded([1], [1], [5]),
    encoded([], [], [5]),
    encoded([0, 3], [2, 3], [5]),
    encoded([], [], [5]),
]
WORDS = [WHOLE[0], b'\x08\x07\x12\x04\x12\x02\x08\x03"\x06\x01\x00\x02abc', WHOLE[2]]

CASES = [
    case(ONE, INDICES, VALUES, SHAPE, expect=WHOLE),
    case(ONE, INDICES, ["a", "", "bc"], SHAPE, expect=WORDS),
    case(ONE, INDICES[:0], VALUES[:0], SHAPE),
    case(ONE, INDICES[0], VALUES, SHAPE, expect=Invalid),
    case(MANY, INDICES, VALUES, SHAPE, expect=ROWS),
    *(case(MANY, INDICES, sample((3,), t), SHAPE) for t in ("string", "bool", "float16", "int64")),
    case(MANY, np.int64([[1, 0, 2]]), [7], np.int64([2, 1, 3])),
    case(MANY, INDICES[:0], VALUES[:0], np.int64([0, 5])),
    case(MANY, INDICES[::-1], VALUES, SHAPE, expect=Invalid),
    case(MANY, INDICES, VALUES, np.int64([2, 5]), expect=Invalid),
    case(MANY, np.int64([[1]]), [7], np.int64([2]), expect=Invalid),
    case("DeserializeManySparse", ROWS, dtype="float32", expect=(INDICES, VALUES, SHAPE)),
    case("DeserializeManySparse", [WHOLE, encoded([6, 0], [9], [7, 1])], dtype="float32"),
    case("DeserializeSparse", WHOLE, dtype="float32", expect=(INDICES, VALUES, SHAPE)),
    case("DeserializeSparse", [WORDS], dtype="string"),
    case("DeserializeSparse", [ROWS[:2], ROWS[2:]], dtype="float32"),
    case("DeserializeSparse", [encoded([], [4], [])] * 2, dtype="float32"),
    case("DeserializeSparse", WHOLE, dtype="int32", expect=Invalid),
    *(
        case("DeserializeSparse", bad, dtype="float32", expect=Invalid)
        for bad in (
            WHOLE[:2],
            WHOLE[::-1],
            ["junk"] * 3,
            [WHOLE, ROWS[0]],
            np.empty((0, 3), object),
        )
    ),
]
