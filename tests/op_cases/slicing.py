import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.op_cases import case, sample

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
    case("Gather", VECTOR, [[4, 0], [1, 1]], expect=[[14, 10], [11, 11]]),
    case("Gather", sample((4, 2), "string"), np.int64(3), validate_indices=False),
    case("Gather", VECTOR, [5], validate_indices=False, expect=InvalidArgumentError),
    case("Gather", 1, 0, expect=InvalidArgumentError),
    case("GatherV2", MATRIX, [2, 0], 1, expect=[[3, 1], [6, 4]]),
    case("GatherV2", MATRIX, 1, -2, expect=[4, 5, 6]),
    case("GatherV2", [b"a", b"b\0"], 1, 0, expect=b"b\0"),
    case("GatherV2", MATRIX, [2, 0], 1, batch_dims=1, expect=[3, 4]),
    case("GatherV2", MATRIX, [[2, 0], [1, 1]], -1, batch_dims=-1, expect=[[3, 1], [5, 5]]),
    case("GatherV2", sample((2, 4, 3), "bfloat16"), sample((2, 3), "int16", 0, 4), np.int64(1)),
    case("GatherV2", sample((3, 4), "uint64").T, sample((5,), "int64", 0, 3), 1),
    *(
        case(
            "GatherV2",
            sample((2, 3, 4, 5, 2), dtype),
            sample((2, 3, 2), "int32", 0, 3),
            axis,
            batch_dims=batch_dims,
        )
        for dtype, axis, batch_dims in [("float32", 1, 1), ("string", 3, 1), ("complex64", 3, 2)]
    ),
    case("GatherV2", MATRIX, NONE, 1),
    case("GatherV2", sample((0, 3)), np.zeros((0, 2), "int32"), 1, batch_dims=1),
    case("GatherV2", sample((3, 0)), [7], 0),
    *(
        case("GatherV2", MATRIX, indices, axis, batch_dims=batch_dims, expect=InvalidArgumentError)
        for indices, axis, batch_dims in [
            (-1, 0, 0),
            ([0, 3], 1, 0),
            (np.int64([1, -1]), 1, 0),
            ([3, 0], 1, 1),
            ([0, -1], 1, 1),
            ([0], 2, 0),
            ([0], [0], 0),
            ([0, 1], 0, 1),
            ([0], 1, 1),
            ([0, 1], 1, -2),
        ]
    ),
    case("GatherV2", NONE, [0], 0, expect=InvalidArgumentError),
]
