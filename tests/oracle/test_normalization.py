"""Batch normalisation, where only TensorFlow's first three outputs are defined."""

import pytest

from tests.ops.cases import assert_same, run_case
from tests.ops.cases.nn.normalization import PARTLY_DEFINED
from tests.oracle.test_ops import tensorflows_answer

pytestmark = pytest.mark.one_loop


@pytest.mark.parametrize("row", PARTLY_DEFINED, ids=str)
async def test_defined_outputs_match_tensorflow(row):
    _, values = await run_case(row)
    for got, want in zip(values[:3], tensorflows_answer(row)[:3], strict=True):
        assert_same(got, want)
