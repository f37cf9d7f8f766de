"""`split_graph`, on costs that are made up."""

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.distributed import split_graph
from tests.support.shared_models import load_case, needs_shared_models

pytestmark = pytest.mark.one_loop


async def tasks_of(graph, fetches, feeds, seconds, workers):
    """`seconds` is by the name of a node, and all others take no time."""
    metadata = ag.RunMetadata()
    async with ag.Session(graph) as session:
        await session.run(fetches, feeds, metadata=metadata)
    costs = metadata.cost_graph.items()
    metadata.cost_graph = {n: it._replace(compute_time=seconds.get(n, 0)) for n, it in costs}
    nodes = split_graph(graph, metadata, workers).nodes.items()
    return {
        name: int(node.device.split("/")[3][5:]) if node.device else None for name, node in nodes
    }


def chain(widths):
    with ag.Graph() as graph:
        y = ops.placeholder("float32", [None, 8], name="x")
        for layer, width in enumerate(widths):
            y = ops.tanh(ops.matmul(y, np.ones((y.shape[1], width), "float32"), name=f"m{layer}"))
        ops.neg(y, name="unused")
    return graph, y


@pytest.mark.parametrize(
    ("seconds", "workers", "expected"),
    [
        ([1] * 6, 3, [0, 0, 1, 1, 2, 2]),
        ([5, 1, 1, 1, 1, 1], 2, [0, 1, 1, 1, 1, 1]),
        ([1] * 6, 1, [0] * 6),
    ],
)
async def test_time_is_balanced(seconds, workers, expected):
    graph, y = chain([8] * 6)
    costs = {f"m{layer}": each for layer, each in enumerate(seconds)}
    tasks = await tasks_of(graph, y, {"x:0": np.ones((1, 8))}, costs, workers)
    assert [tasks[name] for name in costs] == expected
    assert tasks["unused"] is None


async def test_the_cut_gives_up_some_balance_to_move_fewer_bytes():
    graph, y = chain([512, 512, 4, 512, 512, 512, 512, 8])
    costs = {f"m{layer}": 0.001 for layer in range(8)}
    tasks = await tasks_of(graph, y, {"x:0": np.ones((2000, 8))}, costs, 2)
    assert [tasks[name] for name in costs] == [0, 0, 0, 1, 1, 1, 1, 1]


async def test_large_tables_are_spread_and_their_users_go_with_them():
    with ag.Graph() as graph:
        ids, rows = ops.placeholder("int32", [None], name="ids"), []
        for shard in range(4):
            table = ops.variable("float32", [100_000, 32], name=f"table{shard}")
            with graph.control_dependencies([ops.assign(table, ops.fill([100_000, 32], 1.0))]):
                rows.append(ops.gather(table, ids, 0, name=f"rows{shard}"))
        y = ops.add_n(rows)
    tasks = await tasks_of(graph, y, {"ids:0": [1, 2]}, {}, 2)
    assert sorted(tasks[f"table{shard}"] for shard in range(4)) == [0, 0, 1, 1]
    assert all(tasks[f"table{shard}"] == tasks[f"rows{shard}"] for shard in range(4))


async def test_a_loop_is_kept_whole():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [], name="x")
        (y,) = ops.while_loop(
            lambda x: x < 9, lambda x: ops.exp(ops.exp(x, name="a"), name="b"), [x]
        )
    metadata = ag.RunMetadata()
    async with ag.Session(graph) as session:
        await session.run(y, {x: 0}, metadata=metadata)
    nodes = split_graph(graph, metadata, 2).nodes.values()
    assert len({node.device for node in nodes if node.op in ("Exp", "Less", "Merge")}) == 1


def test_metadata_of_no_run_is_refused():
    with pytest.raises(errors.InvalidArgumentError, match="no node of this graph"):
        split_graph(chain([8])[0], ag.RunMetadata(), 2)


@needs_shared_models
async def test_the_results_of_a_call_keep_their_names():
    case, metadata = load_case("if_vector_condition"), ag.RunMetadata()
    graph, fetches = ag.load_graph(case.path), {name: name for name in case.expected}
    async with ag.Session(graph) as session:
        await session.run(fetches, case.feeds, metadata=metadata)
    async with ag.Session(split_graph(graph, metadata, 2)) as session:
        case.check(await session.run(fetches, case.feeds))
