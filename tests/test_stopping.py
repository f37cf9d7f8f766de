"""Timeouts, cancellation, failures and closing."""

import asyncio
import gc
import subprocess
import sys
import threading

import anyio
import pytest

import asyncgraph as ag
from asyncgraph import ops
from tests.channels import key, recv
from tests.probes import (
    PATIENCE,
    Blocker,
    Waiter,
    call_async,
    call_cheap,
    call_heavy,
    other_tasks,
    turns,
)


async def by_timeout(session, fetches, started):
    await session.source(fetches)  # so that planning does not use up the time
    with pytest.raises(ag.errors.DeadlineExceededError) as raised:
        await session.run(fetches, timeout=0.05)
    assert isinstance(raised.value, TimeoutError)
    await started.wait()


async def by_task_cancel(session, fetches, started):
    running = asyncio.create_task(session.run(fetches))
    await started.wait()
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled()


async def by_asyncio_timeout(session, fetches, started):
    async def expire(limit):
        await started.wait()
        limit.reschedule(0)

    limit = asyncio.timeout(None)
    expiry = asyncio.create_task(expire(limit))
    with pytest.raises(TimeoutError):
        async with limit:
            await session.run(fetches)
    await expiry
    assert not asyncio.current_task().cancelling()


async def by_anyio_scope(session, fetches, started):
    async with anyio.create_task_group() as group:
        group.start_soon(session.run, fetches)
        await started.wait()
        group.cancel_scope.cancel()


every_way_to_stop = pytest.mark.parametrize(
    "stop", [by_timeout, by_task_cancel, by_asyncio_timeout, by_anyio_scope]
)


def our_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("asyncgraph")}


@every_way_to_stop
async def test_a_stopped_run_has_awaited_its_nodes_clean_up(optimize, stop):
    waiter = Waiter()
    with ag.Graph() as graph:
        stuck, quick = call_async(waiter, 1.0) + recv("never"), ops.constant(2) * 3
    async with ag.Session(graph, optimize=optimize) as session:
        await stop(session, stuck, waiter.started)
        assert waiter.cleaned_up
        assert not other_tasks()
        assert await session.run(quick) == 6


@every_way_to_stop
async def test_a_thread_holds_its_slot_but_not_the_caller_and_nothing_runs_after_it(optimize, stop):
    blocker, later = Blocker(), []
    with ag.Graph() as graph:
        variable = ops.variable("int32", [])
        init = ops.assign(variable, 0)
        update = ops.assign(
            variable, call_heavy(lambda x: later.append(x) or x, call_heavy(blocker, 1))
        )
        heavy = call_heavy(lambda x: x, 5)
    async with ag.Session(graph, optimize=optimize, threads=1) as session:
        await session.run(init)
        await stop(session, update, blocker.started)
        await session.source(heavy)
        queued = asyncio.create_task(session.run(heavy))
        assert await session.run(variable) == 0
        assert not queued.done()
        blocker.release.set()
        assert await queued == 5
        assert await session.run(variable) == 0
    assert not later


async def test_an_assignment_on_a_thread_does_not_land_after_the_run_has_raised(monkeypatch):
    blocker = Blocker()
    monkeypatch.setattr("asyncgraph.ops.variables.snapshot", blocker)
    with ag.Graph() as graph:
        variable = ops.variable("float32", None)
        update = ops.assign(variable, ops.fill([1_000_000], 1.0))
        has_value = call_heavy(lambda x: x, 0), ops.is_variable_initialized(variable)
    async with ag.Session(graph, threads=1) as session:
        await by_task_cancel(session, update, blocker.started)
        blocker.release.set()
        await session.run(has_value[0])  # queues behind the assignment
        assert not await session.run(has_value[1])


async def test_work_that_is_still_queued_for_a_thread_is_withdrawn(optimize):
    blocker, ran = Blocker(), []
    with ag.Graph() as graph:
        first, second = call_heavy(blocker, 1), call_heavy(lambda x: ran.append(x) or x, 2)
    async with ag.Session(graph, optimize=optimize, threads=1) as session:
        await session.source(second)
        running = asyncio.create_task(session.run(first))
        await blocker.started.wait()
        with pytest.raises(TimeoutError):
            await session.run(second, timeout=0.01)
        blocker.release.set()
        await running
    assert not ran


@pytest.mark.parametrize("delay", range(12))
async def test_cancelling_at_any_turn_leaves_nothing_behind(optimize, delay):
    with ag.Graph() as graph:
        result = call_heavy(lambda x: x, 1.0) + recv("never")
    async with ag.Session(graph, optimize=optimize) as session:
        await session.source(result)
        running = asyncio.create_task(session.run(result))
        await turns(delay)
        running.cancel()
        await asyncio.wait([running])
        assert running.cancelled()
        assert not other_tasks()


@pytest.mark.parametrize("timeout", [0, -1])
async def test_a_deadline_that_has_passed_runs_nothing(timeout):
    ran = []
    with ag.Graph() as graph:
        y = call_cheap(lambda x: ran.append(x) or x, 1)
    async with ag.Session(graph) as session:
        await session.source(y)
        with pytest.raises(ag.errors.DeadlineExceededError):
            await session.run(y, timeout=timeout)
    assert not ran


async def test_the_deadline_stops_work_that_never_waits(optimize):
    with ag.Graph() as graph:
        y = ops.constant(1)
        for _ in range(3000):
            y = call_cheap(lambda x: sum(range(20_000)) and x, y)
        end = call_cheap(lambda x: pytest.fail("the run went on"), y)
    async with ag.Session(graph, optimize=optimize) as session:
        await session.source(end)
        with pytest.raises(ag.errors.DeadlineExceededError):
            await session.run(end, timeout=0.005)


async def test_one_callers_timeout_while_planning_does_not_affect_another(monkeypatch):
    blocker, real = Blocker(), ag.session.session.Plan
    monkeypatch.setattr(ag.session.session, "Plan", lambda *a, **k: blocker(real(*a, **k)))
    with ag.Graph() as graph:
        y = ops.constant(1)
    async with ag.Session(graph) as session:
        patient = asyncio.create_task(session.run(y))
        with pytest.raises(ag.errors.DeadlineExceededError):
            await session.run(y, timeout=0.01)
        blocker.release.set()
        assert await patient == 1


@pytest.mark.parametrize("call", [call_cheap, call_heavy, call_async])
@pytest.mark.parametrize(
    "error", [KeyError("boom"), StopIteration(), asyncio.CancelledError()], ids=repr
)
async def test_a_failing_node_stops_its_siblings_and_aborts_the_rendezvous(optimize, call, error):
    waiter, rendezvous = Waiter(), ag.Rendezvous()

    def fail(x):
        raise error

    async def fail_later(x):
        await turns()
        raise error

    with ag.Graph() as graph:
        failing = call(fail_later if call is call_async else fail, recv("go"), name="culprit")
        fetches = [call_async(waiter, 1), failing + 1]
    async with ag.Session(graph, optimize=optimize) as session:
        running = asyncio.create_task(session.run(fetches, rendezvous=rendezvous))
        await waiter.started.wait()
        rendezvous.send(key("go"), 1.0)
        with pytest.raises(ag.errors.UnknownError, match="'culprit' failed") as raised:
            await running
    assert raised.value.node == "culprit"
    if isinstance(error, KeyError):
        assert raised.value.__cause__ is error
    assert waiter.cleaned_up
    with pytest.raises(ag.errors.UnknownError, match="culprit"):
        await rendezvous.recv(key("anything"))


async def test_cancelling_again_interrupts_a_clean_up_that_hangs():
    waiter = Waiter()
    waiter.may_finish.clear()
    with ag.Graph() as graph:
        stuck = call_async(waiter, 1)
    async with ag.Session(graph) as session:
        running = asyncio.create_task(session.run(stuck))
        await waiter.started.wait()
        running.cancel()
        await waiter.cleaning_up.wait()
        await turns()
        assert not running.done()
        running.cancel()
        await asyncio.wait([running])
        assert running.cancelled()
        assert not other_tasks()


async def test_closing_fails_runs_in_flight_and_refuses_new_ones(optimize):
    before, waiter = our_threads(), Waiter()
    with ag.Graph() as graph:
        stuck = call_async(waiter, call_heavy(lambda x: x, 1))
    session = ag.Session(graph, optimize=optimize)
    running = asyncio.create_task(session.run(stuck))
    await waiter.started.wait()
    await asyncio.gather(session.close(timeout=PATIENCE), session.close(timeout=PATIENCE))
    assert waiter.cleaned_up
    assert our_threads() <= before
    with pytest.raises(ag.errors.CancelledError, match="closed"):
        await running
    with pytest.raises(ag.errors.FailedPreconditionError, match="closed"):
        await session.run(stuck)


async def test_closing_completes_inside_a_cancelled_anyio_scope():
    waiter = Waiter()
    with ag.Graph() as graph:
        stuck = call_async(waiter, 1)
    with anyio.CancelScope() as scope:
        async with ag.Session(graph) as session:
            running = asyncio.create_task(session.run(stuck))
            await waiter.started.wait()
            scope.cancel()
            await anyio.sleep_forever()
    assert scope.cancelled_caught
    assert waiter.cleaned_up
    with pytest.raises(ag.errors.CancelledError):
        await running


async def test_closing_does_not_wait_for_ever_for_a_stuck_thread():
    blocker = Blocker()
    with ag.Graph() as graph:
        stuck = call_heavy(blocker, 1)
    session = ag.Session(graph)
    running = asyncio.create_task(session.run(stuck))
    await blocker.started.wait()
    await session.close(timeout=0.01)
    with pytest.raises(ag.errors.CancelledError):
        await running
    blocker.release.set()


async def test_a_forgotten_sessions_threads_end():
    before = our_threads()
    with ag.Graph() as graph:
        heavy = call_heavy(lambda x: x, 1)
    await ag.Session(graph).run(heavy)
    gc.collect()
    for thread in our_threads() - before:
        await asyncio.to_thread(thread.join, PATIENCE)
    assert our_threads() <= before


def test_a_stuck_thread_does_not_keep_the_process_alive(request):
    program = """
import asyncio, threading, asyncgraph as ag
from tests.probes import call_heavy
with ag.Graph() as graph:
    stuck = call_heavy(lambda x: threading.Event().wait(), 1)
try:
    asyncio.run(ag.Session(graph).run(stuck, timeout=0.5))
except TimeoutError:
    print("timed out")
"""
    command = [sys.executable, "-c", program]
    output = subprocess.check_output(command, cwd=request.config.rootpath, timeout=PATIENCE)
    assert output.strip() == b"timed out"
