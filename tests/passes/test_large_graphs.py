"""Graphs far deeper and wider than Python's stack. `make bench` measures how the time grows."""

import pytest

import asyncgraph as ag
from benchmarks import workloads
from tests.support.channels import key, recv
from tests.support.sweeps import scaled

pytestmark = pytest.mark.one_loop


async def test_a_long_chain_needs_no_recursion(tmp_path):
    depth = scaled(3_000, 100_000)  # Either is far deeper than Python's stack.
    chain = workloads.chain(depth)
    chain.graph.save(tmp_path / "chain.pb")
    graph = ag.load_graph(tmp_path / "chain.pb")
    assert graph.tensor(chain.fetches).shape == ()
    for optimize in (True, False):
        async with ag.Session(graph, optimize=optimize) as session:
            assert await session.run(chain.fetches, chain.feeds) == depth + 1


async def test_every_node_of_a_wide_graph_runs_once():
    graph, metadata = workloads.no_ops(1024, 16).graph, ag.RunMetadata()
    await ag.Executor(graph).run(metadata=metadata)
    assert sorted(node.name for node in metadata.step_stats) == sorted(graph.nodes)


async def test_a_sum_of_many_received_values(optimize):
    rendezvous = ag.Rendezvous()
    with ag.Graph() as graph:
        total = sum(recv(str(number)) for number in range(500))
    for number in range(500):
        rendezvous.send(key(str(number)), float(number))
    async with ag.Session(graph, optimize=optimize) as session:
        assert await session.run(total, rendezvous=rendezvous) == sum(range(500))
