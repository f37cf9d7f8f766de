from math import log, nan

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample
from tests.ops.cases.nn.normalization import PAIR

ACTIVATIONS = ("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign")
V1, V2, V3 = "FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3"


def batch_norm(op, shape, channels, dtype="float32", **attrs):
    vectors = sample((channels,)), sample((channels,), seed=1), sample((channels,), low=0.5)
    workspace = [0.0] if op == V3 else []
    return case(
        op, sample(shape, dtype), sample(shape, dtype, seed=1), *vectors, *workspace, **attrs
    )


CASES = [
    case("ReluGrad", [1, 2, 3], [-1, 0, 1], expect=[0, 0, 3]),
    case("Relu6Grad", [1.0, 2.0, 3.0], [0.0, 3.0, 6.0], expect=[0, 2, 0]),
    case("LeakyReluGrad", [2.0, 2.0], [0.0, 1.0], alpha=0.25, expect=[0.5, 2]),
    case("EluGrad", [2.0, 2.0], [-0.25, 1.0], expect=[1.5, 2]),
    case("SeluGrad", [1.0, 1.0], [-1.0, 1.0], expect=[0.7580993, 1.050701]),
    case("SoftplusGrad", [4.0, 4.0], [log(3), -200.0], expect=[3, 0]),
    case("SoftsignGrad", 8.0, -1.0, expect=2),
    *(
        row
        for name in ACTIVATIONS
        for op in [f"{name}Grad"]
        for row in [
            *(
                case(op, sample((2, 5), t), sample((2, 5), t, -8, 8))
                for t in ("float16", "bfloat16", "float64")
            ),
            case(op, [nan, nan, 1.0], [-1.0, 1.0, nan]),
            case(op, sample((2,)), sample((3,)), expect=InvalidArgumentError),
        ]
    ),
    case("BiasAddGrad", [[1, 2], [3, 4]], expect=[4, 6]),
    *(case("BiasAddGrad", sample((2, 3, 4), t)) for t in ("float16", "float32", "complex64")),
    case("BiasAddGrad", sample((2, 3, 4, 2)), data_format="NCHW"),
    case("BiasAddGrad", sample((0, 3))),
    case("BiasAddGrad", sample((3,)), expect=InvalidArgumentError),
    *(
        case(
            op,
            [[[[1.0], [3.0]]]],
            PAIR,
            [6.0],
            [3.0],
            [4.0],
            *workspace,
            epsilon=5.0,
            is_training=False,
            expect=([[[[2], [6]]]], [4 / 3], [4], [], []),
        )
        for op, workspace in [(V1, []), (V2, []), (V3, [0.0])]
    ),
    *(batch_norm(op, (2, 3, 4, 5), 5) for op in (V1, V2, V3)),
    batch_norm(V2, (2, 3, 4, 5), 5, "float16", is_training=False),
    batch_norm(V3, (2, 3, 4, 5), 3, data_format="NCHW", epsilon=0.1),
    batch_norm(V3, (2, 3, 2, 2, 4), 3, data_format="NCDHW"),
    batch_norm(V3, (2, 3, 4, 5), 4, expect=InvalidArgumentError),
]
