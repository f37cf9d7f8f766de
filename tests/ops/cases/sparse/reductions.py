import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case
from tests.ops.cases.sparse.rearranging import AT, MATRIX, NOTHING, SHAPE, i64, shuffled

NEGATIVE = (AT, [-1, -2, 3], SHAPE)

CASES = [
    case("SparseReduceSum", *NEGATIVE, 1, expect=[-3, 0, 3]),
    case("SparseReduceMax", *NEGATIVE, 1, expect=[-1, 0, 3]),
    case("SparseReduceSumSparse", *NEGATIVE, [1], expect=([[0], [2]], [-3, 3], [3])),
    case("SparseReduceMaxSparse", *NEGATIVE, [1], expect=([[0], [2]], [-1, 3], [3])),
    *(
        row
        for op in ("Sum", "Max", "SumSparse", "MaxSparse")
        for row in (
            case(f"SparseReduce{op}", *shuffled("float16"), [-1, 0], keep_dims=True),
            case(f"SparseReduce{op}", *shuffled("float64"), [0, 1, 2]),
            case(f"SparseReduce{op}", *MATRIX, np.int32([])),
            case(f"SparseReduce{op}", *NOTHING, [0]),
            case(f"SparseReduce{op}", *MATRIX, [2], expect=Invalid),
        )
    ),
    case("SparseSoftmax", AT, [500.0, 500.0, -7.0], SHAPE, expect=[0.5, 0.5, 1]),
    *(case("SparseSoftmax", *parts) for parts in (shuffled(), shuffled("float16"), NOTHING)),
    case("SparseSoftmax", i64([[0]]), [1.0], i64([1]), expect=Invalid),
    case("SparseSoftmax", AT, [1.0, 2.0, 3.0], i64([3, -4]), expect=Invalid),
]
