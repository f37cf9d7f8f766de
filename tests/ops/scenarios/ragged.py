"""Ragged tensors on their way into variants and out again."""

import numpy as np

from asyncgraph import ops
from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.scenarios import Scenario, call, made_by

OUTER, INNER, VALUES = np.int64([0, 2, 2, 3]), np.int64([0, 1, 1, 3]), np.float32([1, 2, 3])
MATRIX = np.float32([[1, 2], [3, 4]])


def round_trip(splits, values, batched, input_rank, output_rank, between=None, **dtypes):
    def build():
        encoded = made_by("RaggedTensorToVariant", splits, values, batched_input=batched)()
        return call(
            "RaggedTensorFromVariant",
            input_ragged_rank=input_rank,
            output_ragged_rank=output_rank,
            **{"Tvalues": "float32", **dtypes},
        )(between(encoded) if between else encoded)

    return build


SCENARIOS = [
    Scenario(f"ragged variant {behaviour}", build, expect)
    for behaviour, (build, expect) in {
        "holds a whole tensor": (
            round_trip([OUTER, INNER], VALUES, False, 2, 2),
            (OUTER, INNER, VALUES),
        ),
        "holds each row": (round_trip([OUTER, INNER], VALUES, True, -1, 2), (OUTER, INNER, VALUES)),
        "holds no rows": (round_trip([OUTER[:1]], VALUES[:0], True, 0, 1), (OUTER[:1], VALUES[:0])),
        "holds a plain tensor": (round_trip([], MATRIX, False, 0, 0), MATRIX),
        "holds strings": (
            round_trip([INNER], ["a", "b", "c"], True, 0, 1, Tvalues="string"),
            (INNER, ["a", "b", "c"]),
        ),
        "rows can be picked": (
            round_trip(
                [OUTER, INNER], VALUES, True, 1, 2, lambda rows: ops.gather(rows, [2, 0], 0)
            ),
            (np.int64([0, 1, 3]), np.int64([0, 2, 3, 3]), [2.0, 3.0, 1.0]),
        ),
        "rows can be reshaped": (
            round_trip([INNER], VALUES, True, 0, 2, lambda rows: ops.reshape(rows, [1, 3])),
            (np.int64([0, 3]), INNER, VALUES),
        ),
        "keeps its dtype": (round_trip([INNER], VALUES, True, 0, 1, Tvalues="int32"), Invalid),
        "keeps its ragged rank": (round_trip([INNER], VALUES, True, 1, 2), Invalid),
        "needs splits within its values": (round_trip([INNER + 1], VALUES, True, 0, 1), Invalid),
    }.items()
]
