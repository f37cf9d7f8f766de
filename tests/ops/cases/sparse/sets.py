from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample
from tests.ops.cases.sparse.rearranging import AT, MATRIX, SHAPE, WORDS

DENSE, MIXED, SPARSE = (
    f"{kinds}SetOperation" for kinds in ("DenseToDense", "DenseToSparse", "SparseToSparse")
)
BACKWARDS = (AT[::-1], [1, 2, 2], SHAPE)

CASES = [
    *(
        case(
            DENSE,
            [[3, 1, 3]],
            [[2, 3]],
            set_operation=operation,
            expect=([[0, at] for at in range(len(members))], members, [1, len(members)]),
        )
        for operation, members in {
            "a-b": [1],
            "b-a": [2],
            "intersection": [3],
            "union": [1, 2, 3],
        }.items()
    ),
    case(DENSE, sample((2, 3, 4), "int8"), sample((2, 3, 2), "int8"), set_operation="intersection"),
    case(DENSE, sample((2, 0), "string"), sample((2, 3), "string"), set_operation="a-b"),
    case(DENSE, [[1], [2]], [[1]], set_operation="union", expect=Invalid),
    case(DENSE, [1], [1], set_operation="union", expect=Invalid),
    case(
        MIXED,
        [[1], [1], [1]],
        *MATRIX,
        set_operation="b-a",
        expect=([[0, 0], [2, 0]], [2, 3], [3, 1]),
    ),
    case(MIXED, [[b"b"], [b"a"], [b"c"]], *WORDS, set_operation="union"),
    case(MIXED, [[1], [1], [1]], *BACKWARDS, set_operation="union", expect=Invalid),
    case(
        SPARSE,
        *MATRIX,
        AT,
        [2, 2, 0],
        SHAPE,
        set_operation="intersection",
        expect=([[0, 0]], [2], [3, 1]),
    ),
    case(SPARSE, *WORDS, *WORDS, set_operation="union", validate_indices=False),
    case("SetSize", AT, [2, 2, 0], SHAPE, expect=[1, 0, 1]),
    case("SetSize", *WORDS),
    case("SetSize", *BACKWARDS, expect=Invalid),
]
