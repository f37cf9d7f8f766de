import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

SCORES = [[0.1, 0.5, 0.5, 0.9], [0.1, 0.5, 0.5, 0.9], [0.3, 0.2, 0.1, 0.0]]

CASES = [
    case("TopKV2", [1, 3, 3, 3], 2, expect=([3, 3], [1, 2])),
    case("TopKV2", np.uint8([[0, 255, 7], [2, 2, 0]]), 1, expect=([[255], [2]], [[1], [0]])),
    case("TopKV2", sample((2, 2, 5), "bfloat16"), np.int64(5), index_type="int64"),
    # Long rows are sifted before they are sorted, unless there are ties.
    *(
        case("TopKV2", sample((3, 400), dtype), 7, index_type="int16")
        for dtype in ("float32", "int8")
    ),
    case("TopKV2", sample((2, 3)), 0),
    case("TopKV2", sample((0, 3), "float16"), 2),
    *(case("TopKV2", [1, 2], k, expect=Invalid) for k in (3, -1, [1])),
    case("TopKV2", 1, 1, expect=Invalid),
    case("TopK", [1.0, np.inf, 2.0], k=2, expect=([np.inf, 2], [1, 2])),
    case("TopK", [1, 2], k=3, expect=Invalid),
    case("NthElement", [5, 1, 3, 4], 1, expect=3),
    case("NthElement", [[5, 1, 3, 4]], 1, reverse=True, expect=[4]),
    *(case("NthElement", sample(shape, "float16"), 2) for shape in ((2, 3, 6), (0, 3))),
    *(case("NthElement", [1, 2], n, expect=Invalid) for n in (2, -1)),
    case("InTopKV2", SCORES, [1, 2, 2], 2, expect=[True, True, False]),
    case("InTopKV2", SCORES, np.int64([4, -1, 0]), np.int64(9), expect=[False, False, True]),
    case(
        "InTopKV2", [[np.nan, 1.0], [np.nan, 1.0], [np.inf, 1.0], [-np.inf, 1.0]], [0, 1, 0, 1], 2
    ),
    case("InTopKV2", sample((2, 0)), [0, 0], 1),
    case("InTopKV2", SCORES, [0], 1, expect=Invalid),
    case("InTopK", SCORES, [3, 2, 0], k=1, expect=[True, False, True]),
    case("InTopK", [0.5], [0], k=1, expect=Invalid),
    case("ApproxTopK", [1.0, 3, 2], k=2, expect=([3, 2], [1, 2])),
    case("ApproxTopK", sample((5, 3, 2)), k=2, reduction_dimension=0, is_max_k=False),
    case("ApproxTopK", sample((2, 7), "float16"), k=3),
    case("ApproxTopK", sample((2, 700)), k=4, aggregate_to_topk=False, recall_target=0.5),
    case("ApproxTopK", [1.0, 3, 2], k=4, expect=Invalid),
]
