"""The hash that platforms with no compiled one use. The op tables test whichever is in use."""

import pytest

from asyncgraph.ops.text._farmhash import portable_fingerprints
from tests.ops.cases.text.hashing import FINGERPRINTS, text_of


@pytest.mark.parametrize("copies", [1, 20, 500], ids=["one by one", "as arrays", "in batches"])
def test_it_gives_tensorflows_fingerprints(copies):
    sizes = [size for size in FINGERPRINTS if copies < 100 or size < 200] * copies
    got = portable_fingerprints(list(map(text_of, sizes)))
    assert got.tolist() == [FINGERPRINTS[size] for size in sizes]
