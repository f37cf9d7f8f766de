"""Batch normalisation, in the calls that `ops/cases` cannot compare whole with TensorFlow."""

import numpy as np
import pytest

from tests.ops.cases import assert_same, case, run_case
from tests.ops.cases.nn.normalization import PAIR, PARTLY_DEFINED, V1, V2, V3, batch_norm

pytestmark = pytest.mark.one_loop


@pytest.mark.parametrize("op", [V1, V2, V3])
async def test_inference_uses_the_given_statistics_and_passes_them_on(op, optimize):
    row = case(op, PAIR, [6.0], [1.0], [2.0], [3.0], epsilon=1.0, is_training=False)
    _, (y, *statistics) = await run_case(row, optimize=optimize)
    assert_same(y, [[[[-2.0], [10.0]]]])
    assert [each.tolist() for each in statistics[:4]] == [[2], [3], [2], [3]]


@pytest.mark.parametrize("row", PARTLY_DEFINED, ids=str)
async def test_outputs_have_the_inferred_dtypes_and_shapes(row):
    tensors, values = await run_case(row)
    assert [(t.dtype, t.shape) for t in tensors] == [(v.dtype, v.shape) for v in values]


async def test_statistics_of_a_large_batch_do_not_drift():
    x = np.tile(np.float32([[1000.1] * 2, [1002.1] * 2]), (1, 500, 200, 1))
    _, (_, _, _, mean, variance, _) = await run_case(batch_norm(V3, x, 2))
    assert_same(mean, [1001.1, 1001.1])
    assert_same(variance, [1.0, 1.0])
