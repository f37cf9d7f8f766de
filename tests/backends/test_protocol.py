"""The backend protocol, and the `process` backend."""

import asyncio
import gc
import inspect
import signal
import sys
import threading

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops, passes
from tests.support.probes import PATIENCE, Blocker, Waiter, turns
from tests.support.stopping import every_way_to_stop

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs the process pool")


class Negating(ag.Backend):
    """Takes Neg, and has `compute` do the work."""

    def __init__(self, compute=lambda x: [-x]):
        self.events = []
        backend = self

        class Program(ag.Program):
            if inspect.iscoroutinefunction(compute):

                async def run(self, inputs, context):
                    return await compute(*inputs)

            else:

                def run(self, inputs, context):
                    return compute(*inputs)

            def teardown(self):
                backend.events.append("teardown")

        self._program_class = Program
        ag.register_backend("negating", self)

    def accepts(self, node, inputs):
        return node.op == "Neg"

    def setup(self, region):
        self.events.append(region.graph.tensor(region.inputs[0]).shape)
        return self._program_class()


def negation():
    with ag.Graph() as graph:
        x = ops.placeholder_with_default(ops.call(lambda: [1, 2], dtype="float32"), shape=[None])
        y = ops.square(ops.neg(x, name="neg") + 3, name="y")
        ops.identity(y, name="other")
    return graph


async def test_a_backend_gets_its_nodes_on_a_thread_and_the_default_gets_the_rest():
    threads = []
    backend = Negating(lambda x: (threads.append(threading.current_thread()), [-x])[1])
    async with ag.Session(negation(), backend="negating") as session:
        for _ in range(2):
            assert (await session.run("y:0")).tolist() == [4, 1]
        assert "def piece_0" in await session.source("y:0")
        assert backend.events == [None]
    assert backend.events == [None, "teardown"]
    assert len(threads) == 2
    assert threading.current_thread() not in threads


async def test_plans_share_a_saved_regions_program_until_the_last_is_dropped():
    backend = Negating()
    graph = passes.fuse_nodes(negation(), ["neg"], backend="negating")
    with graph:
        ops.no_op(name="nothing"), ops.no_op(name="nothing_else")
    async with ag.Session(graph, max_plans=2) as session:
        for fetch in ("y:0", "other:0", "nothing"):
            await session.run(fetch)
        assert len(backend.events) == 1
        await session.run("nothing_else")
        gc.collect()
        assert backend.events[1:] == ["teardown"]
    assert backend.events[1:] == ["teardown"]


@pytest.mark.parametrize("offloads", [False, True])
async def test_a_program_is_not_torn_down_under_a_thread_that_still_uses_it(offloads):
    blocker, torn_down = Blocker(), asyncio.Event()
    backend = Negating(lambda x: [blocker(x)])
    loop = asyncio.get_running_loop()

    async def run_by_offloading(_, inputs, context):
        return await context.offload(blocker, inputs)

    if offloads:
        backend._program_class.run = run_by_offloading
    backend._program_class.teardown = lambda _: loop.call_soon_threadsafe(torn_down.set)
    session = ag.Session(negation(), backend="negating")
    run = asyncio.create_task(session.run("y:0"))
    await blocker.started.wait()
    await session.close(timeout=0.01)
    await asyncio.wait([run])
    assert isinstance(run.exception(), errors.CancelledError)
    del run
    gc.collect()
    await turns()
    assert not torn_down.is_set()
    blocker.release.set()
    await asyncio.wait_for(torn_down.wait(), PATIENCE)


@every_way_to_stop
async def test_an_async_program_is_cancelled_with_its_run(stop):
    waiter = Waiter()

    async def compute(x):
        async with asyncio.timeout(None):  # which needs a task of its own
            await waiter(x)

    Negating(compute)
    async with ag.Session(negation(), backend="negating") as session:
        await stop(session, "y:0", waiter.started)
        assert waiter.cleaned_up


@pytest.mark.parametrize(
    ("compute", "kind", "complaint"),
    [
        (lambda x: -x, errors.InternalError, "not a list"),
        (lambda x: [x, x], errors.InternalError, "sequence of 1 outputs"),
        (lambda x: [x.astype(float)], errors.InternalError, "gave float64"),
        (lambda x: [np.negative(x, out=x)], errors.InvalidArgumentError, "read-only"),
        (lambda x: {}["key"], errors.UnknownError, "KeyError"),
    ],
)
async def test_a_faulty_program_fails_its_node(compute, kind, complaint):
    Negating(compute)
    async with ag.Session(negation(), backend="negating") as session:
        with pytest.raises(kind, match=f"'neg/fused'.*{complaint}"):
            await session.run("y:0")


async def test_faulty_setup_and_registration():
    backend = Negating()
    backend.setup = lambda region: 1 / 0
    async with ag.Session(negation(), backend="negating") as session:
        with pytest.raises(errors.GraphError, match="'neg/fused'") as raised:
            await session.run("y:0")
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    for name, candidate in (("mine", Negating), ("python", backend), ("", backend)):
        with pytest.raises(errors.InvalidArgumentError):
            ag.register_backend(name, candidate)


async def test_a_saved_region_with_a_side_effect_uses_a_dequeued_item_up():
    waiter = Waiter()
    with ag.Graph() as graph:
        queue, total = ops.fifo_queue("float32"), ops.var_handle_op(dtype="float32", shape=[])
        ops.enqueue(queue, 1.0, name="put"), ops.queue_size(queue, name="size")
        store = ops.assign_variable_op(total, ops.dequeue(queue), name="store")
        with graph.control_dependencies([store]):
            ops.call(waiter, 0, name="wait")
    fused = passes.fuse_nodes(graph, ["store"])
    async with ag.Session(fused) as session:
        await session.run("put")
        run = asyncio.create_task(session.run("wait"))
        await waiter.started.wait()
        run.cancel()
        await asyncio.wait([run])
        assert await session.run("size:0") == 0


def counting():
    with ag.Graph() as graph:
        limit = ops.placeholder("int64", [], name="limit")
        (count,) = ops.while_loop(lambda i: i < limit, lambda i: i + 1, [np.int64(0)])
    return graph, count


async def until_running(session):
    """Wait until the worker has been told to run."""
    (slot,) = session._resources.processes._slots
    async with asyncio.timeout(PATIENCE):
        while not any(call._running_on for call in list(session._resources.processes._unfinished)):  # noqa: ASYNC110
            await asyncio.sleep(0)
    return slot._worker._process


@posix_only
@pytest.mark.one_loop
async def test_the_process_backend_computes_in_a_worker_and_leaves_state_here():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None, 512], name="x")
        handle = ops.var_handle_op(dtype="float32", shape=[])
        ops.assign_variable_op(handle, 2.0, name="init")
        scaled = ops.tanh(x @ np.eye(512, dtype=np.float32), name="inside")
        y = scaled * ops.read_variable_op(handle, dtype="float32", name="read")
        bad = ops.reshape(x, [7], name="bad")
    data, metadata = np.random.default_rng(0).random((2000, 512), np.float32), ag.RunMetadata()
    async with ag.Session(graph, backend="process") as session:
        await session.run("init")
        result = await session.run(y, {x: data}, metadata=metadata)
        with pytest.raises(errors.InvalidArgumentError, match="Reshape 'bad'") as raised:
            await session.run(bad, {x: data})
    assert raised.value.node == "bad"
    np.testing.assert_allclose(result, np.tanh(data) * 2, rtol=1e-6)
    result += 1
    places = {step.name: {span.thread for span in step.spans} for step in metadata.step_stats}
    assert places["read"] == {"event loop"}
    assert "worker process" in places["inside/fused"]


@posix_only
async def test_cancelling_kills_the_worker_and_a_dead_one_is_replaced():
    graph, count = counting()
    async with ag.Session(graph, backend="process", threads=1) as session:
        assert await session.run(count, {"limit": 5}) == 5
        run = asyncio.create_task(session.run(count, {"limit": 2**62}))
        worker = await until_running(session)
        run.cancel()
        assert await asyncio.to_thread(worker.wait, PATIENCE) == -signal.SIGKILL

        assert await session.run(count, {"limit": 6}) == 6
        run = asyncio.create_task(session.run(count, {"limit": 2**62}))
        worker = await until_running(session)
        worker.kill()
        with pytest.raises(errors.UnavailableError, match="lost its worker process"):
            await run
        assert await session.run(count, {"limit": 7}) == 7


@posix_only
@pytest.mark.one_loop
async def test_loops_in_a_worker_are_still_watched():
    graph, count = counting()
    with graph:
        (endless,) = ops.while_loop(lambda i: i < 5, lambda i: i * 1, [0])
    async with ag.Session(graph, backend="process") as session:
        with pytest.raises(errors.InfiniteLoopError):
            await session.run(endless)
    async with ag.Session(graph, backend="process", max_iterations=10) as session:
        with pytest.raises(errors.ResourceExhaustedError, match="max_iterations"):
            await session.run(count, {"limit": 11})
