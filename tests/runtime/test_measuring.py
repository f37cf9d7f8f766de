"""What a run measures of itself."""

import asyncio
import itertools
import json
import threading
import time
import tracemalloc

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.graph.measurements import CostNode
from asyncgraph.graph.node import Port
from asyncgraph.reports.critical_path import critical_path
from tests.support.probes import Blocker, Waiter, call_heavy, turns
from tests.support.random_graphs import RandomGraph

MIB = 2**20
FLOATS_PER_MIB = MIB // 4


async def measure(graph, fetches, feeds=None, optimize=True, **options):
    metadata = ag.RunMetadata(**options)
    # With one thread, each job's tensors are freed before the next begins, so peaks are exact.
    async with ag.Session(graph, optimize=optimize, threads=1) as session:
        await session.run(fetches, feeds, metadata=metadata)
    return metadata


def peak_of(metadata):
    (peak,) = metadata.peak_memory.values()
    return peak


def step_of(metadata, name):
    (step,) = [each for each in metadata.step_stats if each.name == name]
    return step


@pytest.fixture
def tracing():
    tracemalloc.start()
    yield
    tracemalloc.stop()


@pytest.mark.one_loop
async def test_the_cost_graph_has_the_original_nodes_and_their_real_outputs(optimize):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None, 4], name="x")
        product = ops.matmul(x, ops.constant(np.ones((4, 6), np.float32), name="w"), name="product")
        flat = ops.reshape(product, ops.constant([-1], name="sizes"), name="flat")
        ops.neg(x, name="unwanted")
    metadata = await measure(graph, flat, {x: np.ones((5, 4))}, optimize)

    nodes = metadata.cost_graph
    assert set(nodes) == {"_arg_x_0_0", "w", "product", "sizes", "flat", "_retval_0"}
    assert nodes["product"].inputs == (Port("_arg_x_0_0"), Port("w"))
    assert nodes["_retval_0"].inputs == (Port("flat"),)
    assert nodes["_arg_x_0_0"].outputs == (("float32", (5, 4), 80, None),)
    assert nodes["product"].outputs == (("float32", (5, 6), 120, None),)
    assert nodes["flat"].outputs == (("float32", (30,), 120, 0),)
    assert nodes["w"].persistent_memory == 96
    assert nodes["product"].region == ("flat/fused" if optimize else None)
    assert nodes["product"].compute_time == step_of(metadata, "product").compute_time > 0
    assert nodes["product"].temporary_memory is None
    if optimize:
        region, inner = step_of(metadata, "flat/fused"), step_of(metadata, "product")
        assert region.start <= inner.start < inner.end <= region.end <= metadata.duration


@pytest.mark.one_loop
@pytest.mark.parametrize("seed", range(20))
@pytest.mark.sample(4)
async def test_measuring_changes_no_result(seed, optimize):
    subject = RandomGraph(seed, size=40)
    graph, fetches, feeds = subject.graph, subject.tensors[-5:], subject.feeds()
    metadata = ag.RunMetadata()
    async with ag.Session(graph, optimize=optimize) as session:
        plain = await session.run(fetches, feeds)
        np.testing.assert_equal(await session.run(fetches, feeds, metadata=metadata), plain)
    for node in metadata.cost_graph.values():
        assert {*(port.node for port in node.inputs), *node.control_inputs} <= {
            *metadata.cost_graph
        }
    assert metadata.critical_path()


@pytest.mark.one_loop
async def test_a_loop_is_summed_up_and_its_steps_are_bounded(optimize):
    with ag.Graph() as graph:
        _, grown = ops.while_loop(
            lambda i, _: i < 50,
            lambda i, x: (i + 1, ops.concat([x, x[:1]], 0, name="grow")),
            [0, ops.placeholder_with_default([1.0], shape=[None])],
        )
        after = ops.neg(grown, name="after")
    metadata = await measure(graph, after, optimize=optimize, max_steps=20)
    (grow,) = [node for node in metadata.cost_graph.values() if node.op == "ConcatV2"]
    assert (grow.executions, grow.outputs[0].shape, grow.outputs[0].size) == (50, (None,), 51 * 4)
    assert len(metadata.step_stats) == 20
    assert metadata.dropped_steps > 100


@pytest.mark.one_loop
async def test_a_dead_node_has_no_executions(optimize):
    with ag.Graph() as graph:
        untaken, taken = ops.switch(1.0, ops.placeholder("bool", [], name="choice"))
        merged, _ = ops.merge([ops.neg(untaken, name="dead"), ops.neg(taken, name="live")])
    nodes = (await measure(graph, merged, {"choice": True}, optimize)).cost_graph
    assert (nodes["dead"].executions, nodes["live"].executions) == (0, 1)


@pytest.mark.one_loop
async def test_waiting_is_told_from_computing(optimize, tmp_path):
    async def lookup(x):
        await turns(2)
        return x

    with ag.Graph() as graph:
        x = ops.placeholder("float32", [], name="x")
        results = [
            ops.call(lookup, x, dtype="float32", name="awaits"),
            ops.call(lambda x: x, x, dtype="float32", name="blocks"),
            ops.call(lambda x: x, x, dtype="float32", pool="process", name="apart"),
            call_heavy(lambda x: x, x, name="heavy"),
        ]
    metadata = await measure(graph, results, {x: 1}, optimize)

    def places(name):
        return [span.thread.rstrip("-0123456789") for span in step_of(metadata, name).spans]

    assert places("awaits") == ["event loop"] * 3
    assert step_of(metadata, "awaits").wait_time > 0
    assert set(places("blocks")) == {"event loop", "asyncgraph-function"}
    assert set(places("apart")) == {"event loop", "worker process"}
    assert places("heavy") == ["asyncgraph-kernel"]

    metadata.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    own = sorted((e for e in events if e["name"] == "awaits"), key=lambda event: event["ts"])
    assert [event["cat"] for event in own] == ["computing", "waiting"] * 2 + ["computing"]
    assert any(event["ph"] == "C" for event in events)
    for track in {event["tid"] for event in events if event.get("cat") == "waiting"}:
        slices = [e for e in events if e["ph"] == "X" and e["tid"] == track]
        for before, after in itertools.pairwise(slices):
            assert round(before["ts"] + before["dur"], 3) <= after["ts"]


async def test_a_measured_async_node_keeps_its_own_timeouts_and_errors():
    async def impatient():
        async with asyncio.timeout(0):
            await asyncio.Event().wait()

    with ag.Graph() as graph:
        result = ops.call(impatient, name="impatient")
    with pytest.raises(errors.GraphError, match="impatient") as raised:
        await measure(graph, result)
    assert isinstance(raised.value.__cause__, TimeoutError)


async def test_a_stopped_run_reports_what_it_did_and_nothing_after(optimize):
    blocker, metadata = Blocker(), ag.RunMetadata()
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [], name="x")
        late = call_heavy(blocker, ops.neg(x, name="early"), name="late")
        waits = ops.call(Waiter(), 1, name="waits")
    async with ag.Session(graph, optimize=optimize) as session:
        run = asyncio.create_task(session.run([late, waits], {x: 1}, metadata=metadata))
        await blocker.started.wait()
        await turns()
        run.cancel()
        await asyncio.wait([run])
        seen = list(metadata.step_stats)
        blocker.release.set()
    assert metadata.step_stats == seen
    names = {step.name for step in metadata.step_stats}
    assert {"early", "waits"} <= names
    assert step_of(metadata, "late").spans[0].thread.startswith("asyncgraph-kernel")


@pytest.mark.one_loop
async def test_metadata_that_is_used_again_has_only_the_last_run():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [], name="x")
        first, second = ops.neg(x, name="first"), ops.square(x, name="second")
    metadata = ag.RunMetadata()
    async with ag.Session(graph, optimize=False) as session:
        await session.run(first, {x: 1}, metadata=metadata)
        await session.run(second, {x: 1}, metadata=metadata)
        assert [step.name for step in metadata.step_stats] == ["second"]
        with pytest.raises(errors.NotFoundError):
            await session.run("absent:0", metadata=metadata)
        assert (metadata.step_stats, metadata.cost_graph) == ([], {})
        with pytest.raises(errors.InvalidArgumentError, match="must be a RunMetadata"):
            await session.run(first, {x: 1}, metadata=True)
        with pytest.raises(errors.FailedPreconditionError, match="tracemalloc"):
            await session.run(first, {x: 1}, metadata=ag.RunMetadata(temporaries=True))


@pytest.mark.one_loop
async def test_views_count_once_and_spent_values_not_at_all(optimize):
    with ag.Graph() as graph:
        x = y = ops.placeholder("float32", [FLOATS_PER_MIB], name="x")
        for _ in range(10):
            y = ops.reshape(ops.transpose(ops.reshape(-y, [2, -1]), [0, 1]), [-1])
    data = np.ones((8, FLOATS_PER_MIB), np.float32)  # of which the run borrows one row
    arrays = 2 if optimize else 3  # Generated code negates its own array in place.
    assert peak_of(await measure(graph, y, {x: data[3]}, optimize)) // MIB == arrays


@pytest.mark.one_loop
async def test_state_counts_even_if_an_unmeasured_run_stored_it(optimize):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [FLOATS_PER_MIB], name="x")
        variable = ops.var_handle_op(dtype="float32", shape=[FLOATS_PER_MIB])
        queue = ops.fifo_queue("float32", [FLOATS_PER_MIB // 4])
        store = ops.assign_variable_op(variable, x, name="store")
        put = ops.enqueue_many(queue, ops.reshape(x, [4, -1]), name="put")
        reads = [ops.read_variable_op(variable, dtype="float32"), ops.dequeue(queue)]
    feeds, metadata = {x: np.ones(FLOATS_PER_MIB, np.float32)}, ag.RunMetadata()
    async with ag.Session(graph, optimize=optimize) as session:
        for _ in range(20):
            await session.run([store, put], feeds)
        await session.run([each.node for each in reads], metadata=metadata)
        assert peak_of(metadata) // MIB == 1 + 20
        await session.run([store, put], feeds, metadata=metadata)
    assert [metadata.cost_graph[name].persistent_memory for name in ("store", "put")] == [MIB, MIB]


@pytest.mark.one_loop
async def test_the_peak_is_near_that_of_tracemalloc(optimize, tracing):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [1024, 1024], name="x")
        weights = ops.constant(np.ones((1024, 2048), np.float32))
        hidden = ops.relu(x @ weights)
        wide = ops.concat([hidden, ops.tanh(hidden), x], 1)
        result = ops.reduce_sum(wide * wide + wide, [1])
    metadata = ag.RunMetadata()
    async with ag.Session(graph, optimize=optimize, backend="python") as session:
        await session.run(result, {x: np.ones((1024, 1024), np.float32)}, metadata=metadata)
    assert peak_of(metadata) == pytest.approx(tracemalloc.get_traced_memory()[1], rel=0.2)


def added_to_a_variable(x):
    variable = ops.variable("float32", x.shape)
    with x.graph.control_dependencies([ops.assign(variable, x)]):
        return ops.assign_add(variable, -x).node


@pytest.mark.one_loop
@pytest.mark.parametrize(
    "build",
    [
        lambda x: ops.reshape(x, [2, -1]),
        lambda x: ops.call(lambda x: x + 1, x, dtype="float32"),
        lambda x: ops.enqueue_many(ops.fifo_queue("float32", []), -x),
        added_to_a_variable,
    ],
)
async def test_the_peak_has_the_runtimes_own_copies(build, optimize, tracing):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [16 * FLOATS_PER_MIB])
        fetch = build(x)
    metadata = await measure(graph, fetch, {x: np.ones(x.shape, np.float32)}, optimize)
    assert peak_of(metadata) == pytest.approx(tracemalloc.get_traced_memory()[1], rel=0.2)


@pytest.mark.one_loop
async def test_feeds_of_one_array_add_up_and_shared_strings_do_not(optimize):
    with ag.Graph() as graph:
        a, b = (ops.placeholder("float32", [None]) for _ in range(2))
        text = ops.placeholder("string", [None])
        sizes = [ops.size(a), ops.size(b), ops.size(ops.concat([text] * 10, 0))]
    data = np.ones(4 * FLOATS_PER_MIB, np.float32)
    feeds = {a: data[:1], b: data[1:], text: [bytes(MIB), b"x" * MIB]}
    assert peak_of(await measure(graph, sizes, feeds, optimize)) // MIB == 4 + 2


async def test_the_wait_for_a_thread_is_put_down_to_the_node_that_needs_one(optimize):
    blocker, metadata = Blocker(), ag.RunMetadata()
    with ag.Graph() as graph:
        hog = call_heavy(blocker, 0.0)
        late = call_heavy(lambda x: x, 1.0, name="late")
    async with ag.Session(graph, threads=1, optimize=optimize) as session:
        hogging = asyncio.create_task(session.run(hog))
        await blocker.started.wait()
        run = asyncio.create_task(session.run(late, metadata=metadata))
        while len(session._resources.threads._unfinished) < 2:  # noqa: ASYNC110
            await asyncio.sleep(0)
        since = time.perf_counter()
        await turns(1000)
        waited = time.perf_counter() - since
        blocker.release.set()
        await asyncio.gather(hogging, run)
    assert metadata.cost_graph["late"].wait_time >= waited


@pytest.mark.one_loop
async def test_temporaries_are_measured_on_request(optimize, tracing):
    def wasteful(x):
        return x + np.ones(8 * FLOATS_PER_MIB, np.float32)[0]

    with ag.Graph() as graph:
        x = ops.placeholder("float32", [FLOATS_PER_MIB], name="x")
        y = ops.neg(call_heavy(wasteful, x, name="wasteful"), name="thrifty")
    metadata = await measure(graph, y, {x: np.ones(FLOATS_PER_MIB)}, optimize, temporaries=True)
    assert metadata.cost_graph["wasteful"].temporary_memory / MIB == pytest.approx(7, abs=0.1)
    assert metadata.cost_graph["thrifty"].temporary_memory / MIB == pytest.approx(0, abs=0.1)
    assert peak_of(metadata) / MIB == pytest.approx(9, abs=0.1)


async def test_concurrent_runs_are_measured_apart():
    both_running = threading.Barrier(2)
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None], name="x")
        y = call_heavy(lambda x: (both_running.wait(30), -x)[1], x, name="y")
    small, large = ag.RunMetadata(), ag.RunMetadata()
    async with ag.Session(graph, threads=2) as session:
        await asyncio.gather(
            session.run(y, {x: np.ones(10)}, metadata=small),
            session.run(y, {x: np.ones(1000)}, metadata=large),
        )
    assert (peak_of(small), peak_of(large)) == (80, 8000)


def test_the_critical_path_goes_through_a_loops_body_and_counts_waiting():
    def node(name, op, *inputs, compute=0.0, wait=0.0):
        ports = tuple(map(Port.parse, inputs))
        return name, CostNode(name, op, "", None, ports, (), (), 1, compute, wait)

    nodes = [
        node("quick", "Neg", compute=2),
        node("slow", "Recv", wait=3),
        node("sum", "Add", "quick", "slow", compute=1),
        node("enter", "Enter", "sum"),
        node("merge", "Merge", "enter", "next"),
        node("cond", "LoopCond", "merge"),
        node("switch", "Switch", "merge", "cond"),
        node("exit", "Exit", "switch"),
        node("end", "Neg", "exit", compute=1),
        node("body", "Neg", "switch:1", compute=5),
        node("next", "NextIteration", "body"),
        node("aside", "Neg", compute=9),
    ]
    path = [each.name for each in critical_path(dict(nodes)) if each.compute_time + each.wait_time]
    assert path == ["slow", "sum", "body", "end"]
