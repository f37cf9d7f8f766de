from numpy import inf, nan

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

PASSING_ON = (
    "GuaranteeConst",
    "DeepCopy",
    "Copy",
    "CopyHost",
    "DebugGradientIdentity",
    "DebugIdentityV2",
)

CASES = [
    *(
        row
        for op in ("CheckNumerics", "CheckNumericsV2")
        for row in (
            case(op, [1.0, -2], message="m", expect=[1, -2]),
            case(op, sample((), "bfloat16"), message="m"),
            case(op, [1, nan], message="m", expect=InvalidArgumentError),
            case(op, -inf, message="m", expect=InvalidArgumentError),
        )
    ),
    case("EnsureShape", [[1, 2]], shape=[None, 2], expect=[[1, 2]]),
    case("EnsureShape", b"a", shape=None, expect=b"a"),
    case("EnsureShape", [[1, 2]], shape=[2, None], expect=InvalidArgumentError),
    case("EnsureShape", [1], shape=[], expect=InvalidArgumentError),
    *(case(op, [1.5, nan], expect=[1.5, nan]) for op in PASSING_ON),
    *(case(op, 1, tensor_name="x:0", expect=1) for op in ("DebugIdentity", "DebugIdentityV3")),
    case("DeepCopy", b"a", expect=b"a"),
    case("Print", [1, 2], [b"a", 1.5], first_n=0, expect=[1, 2]),
]
