"""A reference variable's `read` shows each reader the updates that it waits for."""

import asyncio

import pytest

import asyncgraph as ag
from asyncgraph import ops
from tests.support.probes import until
from tests.support.raw_nodes import const, node
from tests.support.reference_variables import CASES, after, built

pytestmark = pytest.mark.one_loop


async def result_of(graph, **options):
    async with ag.Session(graph, **options) as session:
        await session.run("init")
        return (await session.run("result:0")).ravel().tolist()


@pytest.mark.parametrize("name", CASES)
async def test_the_answer_is_tensorflows(name, optimize):
    assert await result_of(built(name), optimize=optimize) == CASES[name][1]


@pytest.mark.parametrize("name", CASES)
async def test_it_is_the_same_with_constant_variables_or_on_two_devices(name):
    graph = built(name)
    assert await result_of(graph, constant_variables=True) == CASES[name][1]
    moved = (
        ag.Node(n.name, n.op, n.inputs, n.control_inputs, n.attrs, f"/cpu:{int(n.op == 'Mul')}")
        for n in graph.nodes.values()
    )
    assert await result_of(graph.with_nodes(moved), devices=2) == CASES[name][1]


@pytest.mark.parametrize("name", CASES)
async def test_it_is_the_same_once_the_graph_is_simplified_and_fused(name):
    ends = {"outputs": ["init", "result"]}
    graph = ag.passes.fuse_for_backend(ag.passes.simplify(built(name), **ends), "python", **ends)
    assert await result_of(graph) == CASES[name][1]


def read_after_an_update():
    """Only a region with a loop or a branch may hold a variable."""
    with ag.Graph() as graph:
        x, variable = ops.placeholder("float32", [], name="x"), ops.variable("float32", [])
        with graph.control_dependencies([ops.assign(variable, 1.0)]):
            read = ops.identity(variable)
        with graph.control_dependencies([read]):
            (update,) = ops.while_loop(
                lambda total: total < 2.0,
                lambda _: (ops.snapshot(ops.assign_add(variable, x)),),
                [0.0],
            )
        with graph.control_dependencies([update]):
            ops.neg(read, name="y")
    return graph


def test_a_border_may_not_hide_an_update_from_an_alias():
    with pytest.raises(ag.errors.InvalidArgumentError, match="alias after an update"):
        ag.passes.fuse_by_border(read_after_an_update(), ["x"], ["y"], outputs=["y"])


async def test_an_alias_inside_a_region_shows_the_regions_updates(optimize):
    region = ag.passes.make_region(read_after_an_update(), ["x"], ["y"])
    with ag.Graph() as graph:
        (y,) = ops.fused(region, [2.0])
    async with ag.Session(graph, optimize=optimize) as session:
        assert await session.run(y) == -3


async def test_a_loop_that_updates_a_variable_is_still_compiled():
    async with ag.Session(built("doubled_in_a_loop")) as session:
        assert "while True:" in await session.source("result:0")


async def test_a_reader_that_no_update_precedes_gets_the_old_value(optimize):
    with ag.Graph() as graph:
        weights = ops.variable("float32", [])
        init, read = ops.assign(weights, 2.0), ops.identity(weights)
        step, penalty = ops.assign_sub(weights, read / 2), read * read
    async with ag.Session(graph, optimize=optimize) as session:
        for fetches in ({"step": step, "penalty": penalty}, {"penalty": penalty, "step": step}):
            await session.run(init)
            assert await session.run(fetches) == {"step": 1, "penalty": 4}


async def test_a_reader_that_waited_sees_what_another_run_assigned(optimize):
    is_waiting, may_go_on = asyncio.Event(), asyncio.Event()

    async def wait(_):
        is_waiting.set()
        await may_go_on.wait()
        return 10

    with ag.Graph() as graph:
        variable = ops.variable("float32", [])
        init, update = ops.assign(variable, 2.0), ops.assign(variable, 3.0)
        read = ops.identity(variable)
        product = read * ops.call(wait, read, dtype="float32", shape=[])
    async with ag.Session(graph, optimize=optimize) as session:
        await session.run(init)
        waiting = asyncio.create_task(session.run(product))
        await is_waiting.wait()
        await session.run(update)
        may_go_on.set()
        assert await waiting == 30


async def test_a_loop_can_poll_a_read(optimize):
    with ag.Graph() as graph:
        flag = ops.variable("bool", [])
        init, raised = ops.assign(flag, False), ops.assign(flag, True)
        read = ops.identity(flag)
        (done,) = ops.while_loop(lambda x: after(x, lambda: ~read), lambda x: (x,), [7])
    async with ag.Session(graph, optimize=optimize) as session:
        await session.run(init)
        await session.prepare(raised)
        polling = asyncio.create_task(session.run(done, timeout=30))
        await until(lambda: polling.done() or "loop" in str(session.runs_in_flight()))
        await session.run(raised)
        assert await polling == 7


async def test_a_variable_can_be_a_loop_variable(optimize):
    loop = {"frame_name": "loop", "parallel_iterations": 1}
    nodes = [
        node("v", "VariableV2", dtype="float32", shape=[]),
        const("two", 2, "float32"),
        node("init", "Assign", "v", "two"),
        node("enter", "RefEnter", "v", **loop),
        node("merge", "RefMerge", "enter", "next"),
        const("limit", 20, "float32", after=["merge"]),
        node("less", "Less", "merge", "limit"),
        node("test", "LoopCond", "less"),
        node("switch", "RefSwitch", "merge", "test"),
        node("doubled", "AssignAdd", "switch:1", "switch:1"),
        node("next", "RefNextIteration", "doubled"),
        node("exit", "RefExit", "switch"),
        node("result", "AssignAdd", "exit", "two"),
    ]
    assert await result_of(ag.Graph(nodes), optimize=optimize) == [34]
