"""Readiness, deadness, variables and statistics, fused and unfused."""

import asyncio

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from tests.support.channels import key, recv, reply_key, send
from tests.support.probes import call_async, call_cheap, call_heavy, other_tasks


async def run(graph, optimize, *arguments, **keywords):
    async with ag.Session(graph, optimize=optimize) as session:
        return await session.run(*arguments, **keywords)


@pytest.mark.one_loop
@pytest.mark.parametrize(("taken", "expected"), [(False, [6, 0]), (True, [-3, 1])])
async def test_only_the_taken_branch_runs(optimize, taken, expected):
    ran = []
    with ag.Graph() as graph:
        pred = ops.placeholder("bool", [])
        if_false, if_true = ops.switch(3, pred)
        branches = [
            call_cheap(lambda x: ran.append(False) or x, if_false) * 2,
            -call_cheap(lambda x: ran.append(True) or x, if_true),
        ]
        merged = ops.merge(branches)
    assert list(await run(graph, optimize, merged, {pred: taken})) == expected
    assert ran == [taken]


@pytest.mark.one_loop
@pytest.mark.parametrize("taken", [False, True])
async def test_constants_follow_their_branchs_pivot(optimize, taken):
    with ag.Graph() as graph:
        pred = ops.placeholder("bool", [])
        branches = []
        for number, side in enumerate(ops.switch(pred, pred)):
            with graph.control_dependencies([ops.identity(side)]):
                value = ops.constant(number)
            branches.append(value + 10)
        result, _ = ops.merge(branches)
    assert await run(graph, optimize, result, {pred: taken}) == 10 + taken


@pytest.mark.one_loop
async def test_fetching_a_dead_tensor_says_so(optimize):
    with ag.Graph() as graph:
        dead = ops.switch(1.0, True)[0]
        all_dead, _ = ops.merge([dead + 1, dead * 2], name="all_dead")
    with pytest.raises(ag.errors.InvalidArgumentError, match=r"'all_dead:0' .* not taken"):
        await run(graph, optimize, all_dead)


async def test_control_edges_that_stay_live(optimize):
    with ag.Graph() as graph:
        dead, live = ops.switch(1.0, True)
        with graph.control_dependencies([ops.identity(dead)]):
            trigger = ops.control_trigger()
            merged, _ = ops.merge([live])
        with graph.control_dependencies([trigger, dead.node, recv("dead")]):
            result = merged + 1
    rendezvous = ag.Rendezvous()
    rendezvous.send(key("dead"), is_dead=True)
    assert await run(graph, optimize, result, rendezvous=rendezvous) == 2


async def test_deadness_crosses_the_rendezvous(optimize):
    with ag.Graph() as graph:
        sent = send(recv("in") * 2 + 1, "out")
    rendezvous = ag.Rendezvous()
    rendezvous.send(key("in"), is_dead=True)
    await run(graph, optimize, sent, rendezvous=rendezvous)
    assert (await rendezvous.recv(reply_key("out"))).is_dead


async def test_merge_fires_once_without_waiting_for_its_other_input(optimize):
    with ag.Graph() as graph:
        value, index = ops.merge([recv("late"), recv("early")])
        sent = send(value, "out")
    rendezvous = ag.Rendezvous()
    running = asyncio.create_task(run(graph, optimize, [index, sent], rendezvous=rendezvous))
    rendezvous.send(key("early"), 1.0)
    assert (await rendezvous.recv(reply_key("out"))).value == 1
    rendezvous.send(key("late"), 2.0)
    assert await running == [1, None]
    with pytest.raises(TimeoutError):
        await rendezvous.recv(reply_key("out"), timeout=0)


async def test_no_node_waits_for_a_value_that_it_does_not_need(optimize):
    with ag.Graph() as graph:
        question = recv("first") * 2
        asked = send(question + 1, "question")
        result = question + recv("answer")
    rendezvous = ag.Rendezvous()
    running = asyncio.create_task(run(graph, optimize, [result, asked], rendezvous=rendezvous))
    rendezvous.send(key("first"), 1.0)
    rendezvous.send(key("answer"), (await rendezvous.recv(reply_key("question"), timeout=30)).value)
    assert await running == [5, None]


async def test_a_node_gets_a_task_only_if_it_waits():
    tasks = {}

    async def note(x):
        tasks["before"] = other_tasks()
        await asyncio.sleep(0)
        tasks["after"] = asyncio.current_task()
        return x

    with ag.Graph() as graph:
        call_async(note, recv("ready"))
    rendezvous = ag.Rendezvous()
    rendezvous.send(key("ready"), 1.0)
    await ag.Executor(graph).run(rendezvous)
    assert not tasks["before"]
    assert tasks["after"] is not asyncio.current_task()
    assert tasks["after"].done()


@pytest.mark.one_loop
async def test_variables_belong_to_a_session_and_outlive_its_plans(optimize):
    with ag.Graph() as graph:
        variable = ops.variable("int32", [], name="counter")
        init, step = ops.assign(variable, 5), ops.assign_sub(variable, 2)
        ready, doubled = ops.is_variable_initialized(variable), variable * 2
    async with ag.Session(graph, optimize=optimize, max_plans=1) as session:
        assert not await session.run(ready)
        assert [await session.run(each) for each in (init, step, doubled, ready)] == [5, 3, 6, True]
        assert await session.run(doubled, {variable: 21}) == 42
        with pytest.raises(ag.errors.InvalidArgumentError, match="needs a variable"):
            await session.run(step, {variable: 21})
    with pytest.raises(ag.errors.FailedPreconditionError, match="'counter' is read before"):
        await run(graph, optimize, doubled)


@pytest.mark.one_loop
async def test_a_variable_is_read_when_its_reader_runs(optimize):
    with ag.Graph() as graph:
        variable = ops.variable("float32", [2])
        with graph.control_dependencies([ops.assign(variable, [1, 2])]):
            before = ops.snapshot(variable)
        with graph.control_dependencies([before]):
            update = ops.assign_add(variable, [10, 10])
        with graph.control_dependencies([update]):
            after = ops.identity(variable)
        both = ops.pack([before, after])
    assert (await run(graph, optimize, both)).tolist() == [[1, 2], [11, 12]]


@pytest.mark.one_loop
async def test_assign_checks_the_shape_unless_told_not_to(optimize):
    with ag.Graph() as graph:
        variable, value = ops.variable("int32", [2]), ops.placeholder("int32")
        strict = ops.assign(variable, value)
        loose = ops.assign(variable, value, validate_shape=False)
        shape = ops.shape(variable)
    async with ag.Session(graph, optimize=optimize) as session:
        with pytest.raises(ag.errors.InvalidArgumentError, match=r"shape \[3\] in .* shape \[2\]"):
            await session.run(strict, {value: [1, 2, 3]})
        await session.run(loose, {value: [1, 2, 3]})
        assert (await session.run(shape)).tolist() == [3]


async def test_concurrent_updates_on_threads_lose_nothing():
    ones = np.ones(200_000, np.float32)
    with ag.Graph() as graph:
        variable = ops.variable("float32", ones.shape)
        init, step = ops.assign(variable, ones), ops.assign_add(variable, ones)
    async with ag.Session(graph, threads=4) as session:
        await session.run(init.node)
        await asyncio.gather(*(session.run(step.node) for _ in range(100)))
        assert (await session.run(variable) == 101).all()


@pytest.mark.parametrize("call", [call_cheap, call_heavy])
@pytest.mark.parametrize("wrong", [None, 1.0, np.float64(1)], ids=repr)
async def test_an_output_that_is_not_as_declared_is_an_internal_error(call, wrong):
    with ag.Graph() as graph:
        call(lambda x: wrong, 1.0, name="liar")
    with pytest.raises(ag.errors.InternalError, match="'liar' gave"):
        await ag.Executor(graph).run()


async def test_statistics_list_live_nodes_in_order_of_ending():
    with ag.Graph() as graph:
        dead, live = ops.switch(ops.constant(1.0, name="x"), ops.constant(True, name="p"), name="s")
        ops.neg(dead, name="skipped")
        call_heavy(lambda x: x, live, name="last")
    metadata = ag.RunMetadata()
    await ag.Executor(graph).run(metadata=metadata)
    assert [(each.name, each.op) for each in metadata.step_stats] == [
        ("x", "Const"),
        ("p", "Const"),
        ("s", "Switch"),
        ("last", "TestHeavyCall"),
    ]
    times = [time for each in metadata.step_stats for time in (each.start, each.end)]
    assert times == sorted(times)
    assert times[0] < times[-1]
