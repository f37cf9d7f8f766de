from asyncgraph.errors import InvalidArgumentError
from tests.op_cases import case, sample

CASES = [
    *(
        case(op, value, expect=value)
        for op in ("Identity", "Snapshot", "StopGradient", "PreventGradient")
        for value in (sample((2, 3)), sample((), "int64"), sample((2,), "string"))
    ),
    case("Identity", b"a\0", expect=b"a\0"),
    case("IdentityN", [[1, 2], 3.5, b"c"], expect=([1, 2], 3.5, b"c")),
    case("PlaceholderWithDefault", [1, 2], shape=[None], expect=[1, 2]),
    case("PlaceholderWithDefault", [1, 2], shape=[3], expect=InvalidArgumentError),
]
