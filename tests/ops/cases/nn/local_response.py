from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample

CASES = [
    case("LRN", [[[[3.0, 4.0, 0.0]]]], depth_radius=1, bias=0.0, expect=[[[[0.6, 0.8, 0]]]]),
    *(
        case("LRN", sample((2, 2, 3, 9)), depth_radius=radius, alpha=0.1, beta=0.75, bias=2.0)
        for radius in (0, 2, 20)
    ),
    case("LRN", sample((1, 2, 3, 7), "float16")),
    case("LRN", sample((0, 2, 3, 7))),
    case("LRN", sample((2, 3, 7)), expect=InvalidArgumentError),
    case(
        "LRNGrad",
        [[[[1.0, 0.0]]]],
        [[[[3.0, 4.0]]]],
        [[[[0.6, 0.8]]]],
        bias=0.0,
        expect=[[[[0.128, -0.096]]]],
    ),
    *(
        case(
            "LRNGrad",
            *(sample((2, 2, 3, 9), seed=n) for n in range(3)),
            depth_radius=radius,
            alpha=0.1,
            beta=0.75,
            bias=2.0,
        )
        for radius in (0, 2, 20)
    ),
    case("LRNGrad", *[sample((1, 2, 3, 4), "float16", -1, 1)] * 3),
    case("LRNGrad", *[sample((0, 2, 3, 4))] * 3),
    case("LRNGrad", *(sample((1, 2, 3, n)) for n in (4, 4, 5)), expect=InvalidArgumentError),
]
