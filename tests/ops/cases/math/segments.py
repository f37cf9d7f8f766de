import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

NONE = np.int32([])
LOWEST, HIGHEST = -(2**31), 2**31 - 1
# Of the segments [-5, -2], [] and [3].
SORTED = {
    "Sum": [-7, 0, 3],
    "Prod": [10, 1, 3],
    "Min": [-5, 0, 3],
    "Max": [-2, 0, 3],
    "Mean": [-3, 0, 3],
}
UNSORTED = {"Sum": [-7, 0, 3], "Prod": [10, 1, 3], "Min": [-5, HIGHEST, 3], "Max": [-2, LOWEST, 3]}


def sorted_cases(op, answer):
    yield case(op, [-5, -2, 3], [0, 0, 2], expect=answer)
    yield case(op, sample((5, 2, 3), "bfloat16"), np.int64([1, 1, 1, 2, 2]))
    yield case(op, sample((3, 2), "int16"), [0, 0, 1])
    yield case(op, [1.0, np.nan, np.nan, 1.0, -np.inf], [0, 0, 1, 1, 2])
    yield case(op, sample((0, 2)), NONE)
    for ids in ([1, 0], [-1, 0], [0]):
        yield case(op, [1, 2], ids, expect=Invalid)


def unsorted_cases(op, answer):
    yield case(op, [3, -5, 9, -2], [2, 0, -1, 0], 3, expect=answer)
    yield case(op, sample((2, 2, 3), "float16"), np.int64([[3, 0], [0, 1]]), np.int64(4))
    yield case(op, sample((2,), "float64"), 1, 2)
    yield case(op, [1.0, np.nan, np.nan, 1.0, -np.inf, np.inf], [0, 0, 1, 1, 2, 3], 4)
    yield case(op, sample((0, 2), "bfloat16"), NONE, 1)
    for ids, count in (([0, 2], 2), ([0], 2), ([0, 0], -1)):
        yield case(op, [1, 2], ids, count, expect=Invalid)


CASES = [
    *(row for name, answer in SORTED.items() for row in sorted_cases(f"Segment{name}", answer)),
    *(
        row
        for name, answer in UNSORTED.items()
        for row in unsorted_cases(f"UnsortedSegment{name}", answer)
    ),
    *(
        case(f"Segment{name}V2", [-5, -2, 3], [0, 0, 2], 3, expect=answer)
        for name, answer in UNSORTED.items()
    ),
    *(case(f"Segment{name}V2", sample((3, 2)), [1, 1, 2], 3) for name in UNSORTED),
    *(
        case(f"Segment{name}", sample((3, 2), "complex64"), [0, 0, 2])
        for name in ("Sum", "Prod", "Mean")
    ),
    case("UnsortedSegmentSum", sample((3,), "complex128"), [1, 0, 1], 2),
]
