import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

SLICE, UPDATE = "XlaDynamicSlice", "XlaDynamicUpdateSlice"
GRID = np.arange(12, dtype=np.int32).reshape(3, 4)

CASES = [
    case(SLICE, GRID, [1, 1], [1, 2], expect=[[5, 6]]),
    case(SLICE, GRID, [-5, 9], [2, 2], expect=[[2, 3], [6, 7]]),
    case(SLICE, sample((2, 3, 4)), *np.int64([[1, 2**40, 0], [1, 2, 4]])),
    case(SLICE, sample((3,), "bool"), [3], [0]),
    case(SLICE, GRID, [0, 0], [4, 1], expect=Invalid),
    case(SLICE, GRID, [0], [1, 1], expect=Invalid),
    case(UPDATE, [1, 2, 3], [9], [1], expect=[1, 9, 3]),
    case(UPDATE, [1, 2, 3], [8, 9], [2], expect=[1, 8, 9]),
    case(UPDATE, [1, 2, 3], [8, 9], [-1], expect=[8, 9, 3]),
    case(UPDATE, sample((2, 3, 4)), sample((2, 1, 2)), np.int64([1, 2, 1])),
    case(UPDATE, sample((3, 2), "bfloat16"), sample((0, 2), "bfloat16"), [1, 0]),
    case(UPDATE, [1, 2], [7, 8, 9], [0], expect=Invalid),
    case(UPDATE, GRID, [7], [0, 0], expect=Invalid),
]
