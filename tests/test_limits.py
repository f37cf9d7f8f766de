import os

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops


def nested_loops(x, depth):
    if not depth:
        return x + 1
    return ops.while_loop(lambda x: x < 1, lambda x: nested_loops(x, depth - 1), [x])[0]


@pytest.mark.parametrize(
    "name", ["max_file_bytes", "max_nodes", "max_constant_bytes", "max_loop_depth"]
)
async def test_each_limit_is_named_when_it_is_passed(tmp_path, optimize, name):
    with ag.Graph() as graph:
        ops.identity(nested_loops(ops.placeholder("int32", [], name="x"), 3), name="y")
    graph.save(tmp_path / "graph.pb")

    async def run(**limits):
        loaded = ag.load_graph(tmp_path / "graph.pb", limits=ag.Limits(**limits))
        async with ag.Session(loaded, optimize=optimize) as session:
            return await session.run("y:0", {"x:0": 0})

    assert await run() == 1
    with pytest.raises(errors.ResourceExhaustedError, match=name):
        await run(**{name: 2})


@pytest.mark.skipif(not os.path.exists("/dev/zero"), reason="there is no endless file")
def test_a_file_with_no_end_is_refused():
    with pytest.raises(errors.ResourceExhaustedError, match="max_file_bytes"):
        ag.load_graph("/dev/zero", limits=ag.Limits(max_file_bytes=1 << 22))


@pytest.mark.parametrize("limits", [{"max_nodes": -1}, {"max_nodes": "9"}, {"max_loop_depth": 129}])
def test_a_bad_limit_is_named(limits):
    with pytest.raises(errors.InvalidArgumentError, match=next(iter(limits))):
        ag.Limits(**limits)


@pytest.mark.parametrize("element", [b"a", np.float32(2)])
async def test_more_axes_than_numpy_can_iterate_over_are_saved_and_measured(tmp_path, element):
    value = np.full((1,) * 40, element, object if isinstance(element, bytes) else None)
    with ag.Graph() as graph:
        ops.concat([ops.constant(value), ops.constant(value)], 0, name="y")
    graph.save(tmp_path / "graph.pb")
    async with ag.Session(ag.load_graph(tmp_path / "graph.pb")) as session:
        result = await session.run("y:0", metadata=ag.RunMetadata())
    assert result.ravel().tolist() == [element] * 2
