"""Random graphs give the same results optimised as they do node for node."""

import numpy as np
import pytest

import asyncgraph as ag
from tests.support.random_graphs import RandomGraph
from tests.support.sweeps import sampled

pytestmark = pytest.mark.one_loop


@pytest.mark.parametrize("graph_seed", sampled(range(1, 151), 6))
async def test_fused_and_unfused_runs_agree(graph_seed):
    subject = RandomGraph(graph_seed, size=300 if graph_seed % 25 == 0 else 40)
    fetches = [subject.tensors[-1], *subject.random.sample(subject.tensors, 4)]
    fed_inside = subject.random.sample(subject.tensors[3:], graph_seed % 3)
    async with (
        ag.Session(subject.graph) as fused,
        ag.Session(subject.graph, optimize=False) as plain,
    ):
        for _ in range(3):
            feeds = subject.feeds() | dict.fromkeys(fed_inside, 0.5)
            expected = await plain.run(fetches, feeds)
            for got, want in zip(await fused.run(fetches, feeds), expected, strict=True):
                np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-6, strict=True)
