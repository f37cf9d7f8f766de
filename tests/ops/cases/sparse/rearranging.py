import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

i64 = np.int64

# [[0, 1, 0, 2], [0, 0, 0, 0], [3, 0, 0, 0]]
AT, VALUES, SHAPE = i64([[0, 1], [0, 3], [2, 0]]), [1, 2, 3], i64([3, 4])
MATRIX = (AT, VALUES, SHAPE)
WORDS = (AT, [b"a", b"b\0", b"c"], SHAPE)
NOTHING = (np.zeros((0, 2), i64), sample((0,)), SHAPE)

# Each has an entry outside its shape, or a shape that cannot be.
MISFITS = [
    (i64([[0, -1]]), [1], SHAPE),
    (i64([[-1, 0]]), [1], SHAPE),
    (i64([[0, 4]]), [1], SHAPE),
    (i64([[0, 0]]), [1], i64([3, -4])),
]


def shuffled(dtype="float32"):
    """A sparse tensor of rank 3 whose entries are not in order."""
    indices = i64([[2, 0, 1], [0, 1, 1], [2, 0, 0], [0, 0, 3], [0, 1, 0]])
    return indices, sample((5,), dtype), i64([4, 2, 5])


CASES = [
    case("SparseToDense", AT, SHAPE, VALUES, 0, expect=[[0, 1, 0, 2], [0, 0, 0, 0], [3, 0, 0, 0]]),
    case("SparseToDense", [0, 2], [3], b"a", b"-", expect=[b"a", b"-", b"a"]),
    case("SparseToDense", 1, [2], True, False, expect=[False, True]),
    case("SparseToDense", [2, 0, 2], [3], [1.0, 2.0, 3.0], np.nan, validate_indices=False),
    case("SparseToDense", NOTHING[0], i64([2, 0]), NOTHING[1], 1.0),
    *(
        case("SparseToDense", at, [3], [1, 2], 0, expect=Invalid)
        for at in ([1, 0], [1, 1], [0, 3], [-1, 0], [0], [[0, 0], [0, 1]])
    ),
    case("SparseReshape", AT, SHAPE, i64([2, -1]), expect=([[0, 1], [0, 3], [1, 2]], [2, 6])),
    *(
        case("SparseReshape", *shuffled()[::2], i64(sizes))
        for sizes in ([-1], [5, 2, 2, 2], [4, -1, 5])
    ),
    case("SparseReshape", NOTHING[0], i64([2, 0]), i64([-1, 2, 1])),
    *(
        case("SparseReshape", AT, SHAPE, i64(sizes), expect=Invalid)
        for sizes in ([5, -1], [-1, -1], [11], [0, -1], [-3, -4])
    ),
    case("SparseReorder", AT[::-1], VALUES, SHAPE, expect=(AT, [3, 2, 1])),
    *(case("SparseReorder", *parts) for parts in (shuffled("string"), NOTHING)),
    case("SparseReorder", AT, [1, 2], SHAPE, expect=Invalid),
    case(
        "SparseFillEmptyRows",
        *MATRIX,
        9,
        expect=([[0, 1], [0, 3], [1, 0], [2, 0]], [1, 2, 9, 3], [False, True, False], [0, 1, 3]),
    ),
    case("SparseFillEmptyRows", *shuffled("string"), b"none"),
    case("SparseFillEmptyRows", *NOTHING, np.nan),
    case("SparseFillEmptyRows", *NOTHING[:2], i64([0, 2]), 0.0),
    case("SparseFillEmptyRows", AT, VALUES, i64([2, 4]), 0, expect=Invalid),
    case("SparseFillEmptyRows", *MATRIX, [0], expect=Invalid),
    *(
        row
        for op in ("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")
        for row in (
            case(op, i64([3, 0]), [1.0, 2.0, 4.0, 8.0], expect=([8, 1], 6)),
            case(op, i64([1]), [1.0], expect=Invalid),
        )
    ),
    case("SparseSlice", *MATRIX, i64([0, 1]), i64([9, 2]), expect=([[0, 0]], [1], [3, 2])),
    case("SparseSlice", *shuffled("string"), i64([0, 1, 0]), i64([2, 1, 9])),
    case("SparseSlice", *MATRIX, i64([5, 0]), i64([1, 1])),
    case("SparseSlice", *MATRIX, i64([0]), i64([1, 1]), expect=Invalid),
    case(
        "SparseConcat",
        [AT, i64([[1, 0]])],
        [VALUES, [7]],
        [SHAPE, i64([3, 1])],
        concat_dim=-1,
        expect=([[0, 1], [0, 3], [1, 4], [2, 0]], [1, 2, 7, 3], [3, 5]),
    ),
    *(
        case("SparseConcat", *zip(*[shuffled("string")] * 3, strict=True), concat_dim=axis)
        for axis in (0, 1)
    ),
    case("SparseConcat", *zip(NOTHING, NOTHING, strict=True), concat_dim=0),
    case("SparseConcat", [AT, AT], [VALUES] * 2, [SHAPE, SHAPE + 1], concat_dim=0, expect=Invalid),
    case("SparseConcat", [AT, AT], [VALUES] * 2, [SHAPE, SHAPE], concat_dim=2, expect=Invalid),
    case(
        "SparseSplit",
        i64(0),
        *MATRIX,
        num_split=2,
        expect=([[0, 1], [0, 3]], [[0, 0]], [1, 2], [3], [2, 4], [1, 4]),
    ),
    case("SparseSplit", i64(-1), *WORDS, num_split=3),
    case("SparseSplit", i64(1), *NOTHING, num_split=1),
    case("SparseSplit", i64(0), *MATRIX, num_split=4, expect=Invalid),
    case("SparseSplit", i64(2), *MATRIX, num_split=1, expect=Invalid),
    *(case("SparseSplit", i64(0), *parts, num_split=2, expect=Invalid) for parts in MISFITS),
    case("SparseSlice", *MATRIX, i64([0, 0]), i64([1, -1]), expect=Invalid),
    case(
        "SparseConcat", [AT, AT], [VALUES] * 2, [SHAPE, i64([3, 0])], concat_dim=1, expect=Invalid
    ),
]
