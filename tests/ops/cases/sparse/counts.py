import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample
from tests.ops.cases.sparse.rearranging import AT, MISFITS, NOTHING, SHAPE, i64

UNWEIGHTED = np.int32([])
DENSE, SPARSE, RAGGED = (f"{kind}CountSparseOutput" for kind in ("Dense", "Sparse", "Ragged"))
COUNT, FLAG = {"binary_output": False}, {"binary_output": True}

CASES = [
    case("SparseBincount", AT, [1, 1, 2], SHAPE, 2, UNWEIGHTED, expect=[[0, 2], [0, 0], [0, 0]]),
    case("SparseBincount", AT, i64([1, 1, 0]), SHAPE, i64(3), sample((3,), "float64")),
    case("SparseBincount", AT, [1, 1, 0], SHAPE, 2, sample((0,)), binary_output=True),
    case("SparseBincount", i64([[0], [4]]), [2, 2], i64([5]), 3, [0.5, 1.0], expect=[0, 0, 1.5]),
    case("SparseBincount", AT, [1, 1, 0], i64([2, 4]), 2, UNWEIGHTED, expect=Invalid),
    case("SparseBincount", AT, [1, 1, 0], SHAPE, -1, UNWEIGHTED, expect=Invalid),
    case(
        "RaggedBincount",
        i64([0, 2, 2, 3]),
        [1, 1, 2],
        2,
        UNWEIGHTED,
        expect=[[0, 2], [0, 0], [0, 0]],
    ),
    case("RaggedBincount", i64([0, 1, 3]), i64([1, 0, 0]), i64(3), sample((3,))),
    case("RaggedBincount", i64([0, 3]), [1, 0, 0], 3, i64([]), binary_output=True),
    case("RaggedBincount", i64([0, 2]), [1, -1], 2, UNWEIGHTED, expect=Invalid),
    case("RaggedBincount", i64([0, 3]), [1, 1], 2, UNWEIGHTED, expect=Invalid),
    case(DENSE, [3, 1, 3], UNWEIGHTED, **COUNT, expect=([[1], [3]], [1, 2], [4])),
    case(DENSE, i64([[3, 1, 1], [0, 5, 0]]), sample((2, 3)), **COUNT, maxlength=4),
    case(DENSE, [[3, 3], [0, 1]], sample((0,), "float64"), **FLAG, minlength=9),
    case(DENSE, [1, -1], UNWEIGHTED, **COUNT, expect=Invalid),
    case(DENSE, [[[1]]], UNWEIGHTED, **COUNT, expect=Invalid),
    case(
        SPARSE, AT, [1, 1, 0], SHAPE, UNWEIGHTED, **COUNT, expect=([[0, 1], [2, 0]], [2, 1], [3, 2])
    ),
    case(SPARSE, i64([[0], [4]]), [2, 2], i64([5]), [0.5, 1.0], **COUNT, minlength=2),
    case(SPARSE, NOTHING[0], i64([]), SHAPE, UNWEIGHTED, **FLAG),
    case(SPARSE, AT, [1, 1, 0], SHAPE, [1], **COUNT, expect=Invalid),
    case(
        RAGGED,
        i64([0, 2, 3]),
        [1, 1, 0],
        UNWEIGHTED,
        **FLAG,
        expect=([[0, 1], [1, 0]], [1, 1], [2, 2]),
    ),
    case(RAGGED, i64([0, 0, 3]), i64([7, 1, 1]), sample((3,)), **COUNT, maxlength=5),
    case(RAGGED, i64([0, 2]), [1, 1, 0], UNWEIGHTED, **COUNT, expect=Invalid),
    *(case("SparseBincount", *parts, 2, UNWEIGHTED, expect=Invalid) for parts in MISFITS),
    case("SparseBincount", i64([[-1]]), [1], i64([3]), 2, UNWEIGHTED, expect=Invalid),
    case(DENSE, [3, 0], UNWEIGHTED, **COUNT, maxlength=0, expect=(np.zeros((0, 1), i64), [], [0])),
    case(DENSE, [[0, 1]], [[1], [2]], **COUNT, expect=Invalid),
    case("DenseBincount", [[0, 1]], 2, [[1], [2]], expect=Invalid),
]
