import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

UPDATE, GRAD = "TensorStridedSliceUpdate", "StridedSliceGrad"

CASES = [
    case(GRAD, [5], [3], [0], [-2], [7, 8], expect=[0, 8, 0, 7, 0]),
    case(GRAD, [3], [-1], [0], [1], 1.5, shrink_axis_mask=1, expect=[0, 0, 1.5]),
    case(
        GRAD,
        *np.int64([[2, 3, 4], [0, 0, 1], [0, 0, 0], [1, 1, 2]]),
        sample((2, 3, 1, 2), "float16"),
        ellipsis_mask=1,
        new_axis_mask=2,
        end_mask=4,
    ),
    case(GRAD, [2, 2], [1], [1], [1], sample((0, 2))),
    case(GRAD, [5], [0], [3], [1], [7], expect=Invalid),
    case(UPDATE, [1, 2, 3], [0], [0], [2], [8, 9], end_mask=1, expect=[8, 2, 9]),
    case(UPDATE, [b"a", b"b"], [1], [2], [1], b"c", shrink_axis_mask=1, expect=[b"a", b"c"]),
    case(UPDATE, sample((3, 4), "bfloat16"), [0, 1], [2, 4], [1, 1], sample((3,), "bfloat16")),
    case(
        UPDATE,
        sample((2, 3), "bool"),
        [0, 0],
        [0, 0],
        [1, -1],
        sample((2, 3), "bool", seed=1),
        ellipsis_mask=1,
        begin_mask=2,
        end_mask=2,
    ),
    case(UPDATE, [1, 2, 3], [0], [3], [1], [8, 9], expect=Invalid),
    case(UPDATE, [1, 2, 3], [0], [3], [0], [8], expect=Invalid),
]
