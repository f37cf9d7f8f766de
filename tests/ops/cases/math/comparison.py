import numpy as np
from numpy import inf, nan

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

T, F = True, False

# How 1, 2, 3 and NaN compare with 2.
ANSWERS = {
    "Less": [T, F, F, F],
    "LessEqual": [T, T, F, F],
    "Greater": [F, F, T, F],
    "GreaterEqual": [F, T, T, F],
    "Equal": [F, T, F, F],
    "NotEqual": [T, F, T, T],
}
A, B = [[1, 2], [3, 4]], [[5, 6], [7, 8]]

CASES = [
    *(case(op, [1, 2, 3, nan], 2.0, expect=answer) for op, answer in ANSWERS.items()),
    *(case(op, sample((3, 1), "bfloat16"), sample((4,), "bfloat16")) for op in ANSWERS),
    *(
        case(op, np.uint64(2**64 - 2), np.uint64(2**64 - 1), expect=ANSWERS[op][0])
        for op in ANSWERS
    ),
    case("Less", sample((0, 2)), sample((2,))),
    case("Less", [1, 2], [1, 2, 3], expect=InvalidArgumentError),
    case("Less", b"a", b"b", expect=InvalidArgumentError),
    case("Equal", [b"a", b"a\0"], b"a\0", expect=[F, T]),
    case("NotEqual", b"a", b"a\0", expect=T),
    case("Equal", np.complex64([1 + 1j, 1]), np.complex64(1), expect=[F, T]),
    case("NotEqual", [T, F], T, expect=[F, T]),
    case("Equal", [1, 2], [1, 2, 3], expect=InvalidArgumentError),
    case("Equal", [1, 2], [1, 2, 3], incompatible_shape_error=False, expect=F),
    case("NotEqual", A, [1, 2, 3], incompatible_shape_error=False, expect=T),
    case("Equal", A, [1, 4], incompatible_shape_error=False, expect=[[T, F], [F, T]]),
    case("NotEqual", [1, 2], 2, incompatible_shape_error=False, expect=[T, F]),
    case("LogicalAnd", [[F], [T]], [F, T], expect=[[F, F], [F, T]]),
    case("LogicalAnd", T, F, expect=F),
    case("LogicalOr", [[F], [T]], [F, T], expect=[[F, T], [T, T]]),
    case("LogicalOr", [T, F], [T, F, T], expect=InvalidArgumentError),
    case("LogicalNot", [T, F], expect=[F, T]),
    case("LogicalNot", F, expect=T),
    case("Select", F, A, B, expect=B),
    case("Select", [T, F], A, B, expect=[[1, 2], [7, 8]]),
    case("Select", [[T, F], [F, T]], A, B, expect=[[1, 6], [7, 4]]),
    case("Select", T, b"a\0", b"b", expect=b"a\0"),
    case("Select", [F, T], [b"a", b"b\0"], [b"c", b"d"], expect=[b"c", b"b\0"]),
    case("Select", [T, F], sample((2, 3, 2), "bfloat16"), sample((2, 3, 2), "bfloat16", seed=1)),
    case("Select", [T, F], sample((2, 0)), sample((2, 0))),
    case("Select", T, A, 0, expect=InvalidArgumentError),
    case("Select", [T], 1, 2, expect=InvalidArgumentError),
    case("Select", [T], A, B, expect=InvalidArgumentError),
    case("Select", [[T], [F]], A, B, expect=InvalidArgumentError),
    case("SelectV2", [T, F], A, B, expect=[[1, 6], [3, 8]]),
    case("SelectV2", T, A, B, expect=A),
    case("SelectV2", F, A, 0, expect=[[0, 0], [0, 0]]),
    case("SelectV2", T, [1], [2, 3], expect=[1, 1]),
    case("SelectV2", F, nan, 2.0, expect=2),
    case("SelectV2", [T, F], b"a\0", b"b", expect=[b"a\0", b"b"]),
    case("SelectV2", sample((4, 1, 1), "bool"), sample((3,), "float16"), sample((2, 1), "float16")),
    case("SelectV2", [T, F, T], A, B, expect=InvalidArgumentError),
    case(
        "ApproximateEqual",
        [1, 1, inf, nan],
        [1.000001, 1.001, inf, nan],
        expect=[True, False, False, False],
    ),
    case("ApproximateEqual", np.float64(1), np.float64(1.5), tolerance=0.5, expect=True),
    case("ApproximateEqual", [1.0, 2], 1.0, expect=InvalidArgumentError),
]
