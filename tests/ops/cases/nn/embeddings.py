import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

NONE = np.int32([])
# Segment 0 has four members, segment 1 none, and segment 2 one.
PICKS = ([0, 1, 1, 3, 0], [0, 0, 0, 0, 2])


def pooling_cases(op, divisor):
    table, grad = [1.0, 2.0, 9.0, 3.0], [4.0, 9.0, 1.0]
    share = 4 / divisor
    yield case(op, table, *PICKS, expect=[8 / divisor, 0, 1])
    yield case(op, sample((4, 2, 3), "float16"), *np.int64(PICKS))
    yield case(op, sample((4, 2), "float64"), NONE, NONE)
    for indices, ids in (([4], [0]), ([-1], [0]), ([0, 0], [1, 0]), ([0], [-1]), ([0], [0, 0])):
        yield case(op, table, indices, ids, expect=Invalid)

    counted = f"{op}WithNumSegments"
    yield case(counted, table, *PICKS, 4, expect=[8 / divisor, 0, 1, 0])
    yield case(counted, sample((4, 2), "bfloat16"), *PICKS, np.int64(3))
    yield case(counted, sample((4, 2)), NONE, NONE, 2)
    yield case(counted, table, *PICKS, 2, expect=Invalid)

    yield case(f"{op}Grad", grad, *PICKS, 4, expect=[share + 1, 2 * share, 0, share])
    yield case(f"{op}Grad", sample((3, 2), "float64"), *np.int64(PICKS), 5)
    yield case(f"{op}Grad", grad, *PICKS, 3, expect=Invalid)
    yield case(f"{op}Grad", grad[:2], *PICKS, 4, expect=Invalid)
    yield case(f"{op}GradV2", grad, *PICKS, 4, expect=([share + 1, 2 * share, share], [0, 1, 3]))
    yield case(f"{op}GradV2", sample((3, 2), "float16"), *np.int64(PICKS), 5)


CASES = [
    *pooling_cases("SparseSegmentSum", 1),
    *pooling_cases("SparseSegmentMean", 4),
    *pooling_cases("SparseSegmentSqrtN", 2),
    case("SparseSegmentSum", sample((4, 2), "int16"), *PICKS, sparse_gradient=True),
]
