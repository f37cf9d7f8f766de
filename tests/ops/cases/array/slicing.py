import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

VECTOR = [10, 11, 12, 13, 14]
MATRIX = [[1, 2, 3], [4, 5, 6]]
NONE = np.int32([])


def strided(input, *entries, dtype="int32", expect=None, **masks):
    """A row of StridedSlice from a (begin, end, stride) per entry, and masks by their stems."""
    vectors = np.array(entries, dtype).reshape(-1, 3).T
    attrs = {f"{stem}_mask": mask for stem, mask in masks.items()}
    return case("StridedSlice", input, *vectors, expect=expect, **attrs)


CASES = [
    case("Slice", MATRIX, [0, 1], [2, 1], expect=[[2], [5]]),
    case("Slice", MATRIX, [1, 1], [-1, -1], expect=[[5, 6]]),
    case("Slice", VECTOR, [5], [-1], expect=NONE),
    case("Slice", b"a", NONE, NONE, expect=b"a"),
    case("Slice", sample((3, 4, 5), "string"), np.int64([1, 0, 2]), np.int64([2, -1, 2])),
    case("Slice", sample((3, 0, 2), "bfloat16"), [1, 0, 2], [1, -1, 0]),
    *(
        case("Slice", VECTOR, begin, size, expect=InvalidArgumentError)
        for begin, size in [([3], [3]), ([6], [-1]), ([-1], [1]), ([0], [-2]), ([0, 0], [1, 1])]
    ),
    case("Slice", MATRIX, [0, 0], [1], expect=InvalidArgumentError),
    strided(VECTOR, (1, 4, 2), expect=[11, 13]),
    strided(VECTOR, (-2, 0, -1), expect=[13, 12, 11]),
    strided(VECTOR, (-99, 99, 3), expect=[10, 13]),
    strided(VECTOR, (99, -99, -3), expect=[14, 11]),
    strided(VECTOR, (3, 1, 1), expect=NONE),
    strided(VECTOR, (-99, -100, -1), expect=NONE),
    strided(VECTOR, (3, 2, 1), begin=1, expect=[10, 11]),
    strided(VECTOR, (1, 4, -1), end=1, expect=[11, 10]),
    strided(VECTOR, (0, 0, -2), begin=1, end=1, expect=[14, 12, 10]),
    strided(VECTOR, (-1, 0, 1), shrink_axis=1, expect=14),
    strided(VECTOR, (1, 0, 2), shrink_axis=1, begin=1, end=1, expect=11),
    strided(VECTOR, (2, 2**63 - 1, 1), dtype="int64", expect=[12, 13, 14]),
    strided(VECTOR, expect=VECTOR),
    strided(MATRIX, (1, 2, 1), expect=[[4, 5, 6]]),
    strided(MATRIX, (0, 0, 0), (1, 2, 1), ellipsis=1, shrink_axis=2, expect=[2, 5]),
    strided(MATRIX, (1, 2, 1), (0, 0, 0), new_axis=2, expect=[[[4, 5, 6]]]),
    # An ellipsis outranks a new axis, which outranks shrinking. Spare bits mean nothing.
    strided(MATRIX, (1, 2, 1), ellipsis=1, new_axis=1, shrink_axis=1, expect=MATRIX),
    strided(MATRIX, (1, 2, 1), new_axis=1, shrink_axis=1, expect=[MATRIX]),
    strided(MATRIX, (1, 2, 1), ellipsis=2, new_axis=4, shrink_axis=-1, expect=[4, 5, 6]),
    strided([b"a", b"b\0"], (1, 2, 1), shrink_axis=1, expect=b"b\0"),
    strided(b"a", (0, 0, 1), new_axis=1, expect=[b"a"]),
    strided(sample((), "bfloat16"), (0, 0, 1), (0, 0, 1), ellipsis=1, new_axis=2),
    strided(sample((0, 3), "bool"), (0, 4, 2), (2, 0, -1)),
    *(
        strided(
            sample((3, 4, 2, 5), dtype),
            *[(2, 0, -1), (0, 0, 1), (0, 0, 1), (-1, 0, 1), (1, 0, 2)],
            dtype=index_dtype,
            end=0b10000,
            new_axis=0b10,
            ellipsis=0b100,
            shrink_axis=0b1000,
        )
        for dtype, index_dtype in [("complex64", "int16"), ("string", "int64")]
    ),
    strided(VECTOR, (0, 5, 0), expect=InvalidArgumentError),
    strided(VECTOR, (5, 6, 1), shrink_axis=1, expect=InvalidArgumentError),
    strided(VECTOR, (-6, -5, 1), shrink_axis=1, expect=InvalidArgumentError),
    strided(VECTOR, (1, 0, -1), shrink_axis=1, expect=InvalidArgumentError),
    strided(VECTOR, (0, 1, 1), (0, 1, 1), expect=InvalidArgumentError),
    strided(MATRIX, (0, 1, 1), (0, 1, 1), ellipsis=3, expect=InvalidArgumentError),
    strided(1, (0, 1, 1), expect=InvalidArgumentError),
    case("StridedSlice", MATRIX, [0, 0], [1], [1, 1], expect=InvalidArgumentError),
    case("StridedSlice", VECTOR, 0, 1, 1, expect=InvalidArgumentError),
]
