"""Timeouts, cancellation, failures and closing."""

import asyncio
import contextlib
import gc
import os
import subprocess
import sys
import threading
import weakref

import anyio
import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from tests.support.channels import ALICE, BOB, key, recv, send
from tests.support.probes import (
    PATIENCE,
    Blocker,
    Waiter,
    call_async,
    call_cheap,
    call_heavy,
    other_tasks,
    turns,
)
from tests.support.stopping import by_task_cancel, every_way_to_stop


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
    monkeypatch.setattr("asyncgraph.ops.state.variables.snapshot", blocker)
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
        running = asyncio.create_task(session.run(result, rendezvous=ag.Rendezvous()))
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
from tests.support.probes import call_heavy
with ag.Graph() as graph:
    stuck = call_heavy(lambda x: threading.Event().wait(), 1)
try:
    asyncio.run(ag.Session(graph).run(stuck, timeout=0.5))
except TimeoutError:
    print("timed out")
"""
    assert run_python(request, program).stdout.strip() == "timed out"


async def test_a_run_in_a_scope_that_is_cancelled_already_changes_nothing():
    with ag.Graph() as graph:
        variable = ops.variable("int32", [])
        init, step = ops.assign(variable, 0), ops.assign_add(variable, 1)
    async with ag.Session(graph) as session:
        await session.run(init)
        await session.source(step)
        with anyio.CancelScope() as scope:
            scope.cancel()
            await session.run(step)
        assert scope.cancelled_caught
        assert await session.run(variable) == 0


async def test_plans_that_nobody_waits_for_any_more_are_not_made(monkeypatch):
    blocker, real, planned = Blocker(), ag.session.session.Plan, []

    def slow_plan(*arguments):
        planned.append(arguments[-1])
        return blocker(real(*arguments))

    monkeypatch.setattr(ag.session.session, "Plan", slow_plan)
    with ag.Graph() as graph:
        constants = [ops.constant(number) for number in range(10)]
    async with ag.Session(graph, threads=1) as session:
        runs = [session.run(each, timeout=0.01) for each in constants[1:]]
        await asyncio.gather(*runs, return_exceptions=True)
        blocker.release.set()
        assert await session.run(constants[0]) == 0
    assert len(planned) <= 3  # one for each planner thread, and the last


async def test_a_withdrawn_job_lets_go_of_its_tensors_at_once():
    blocker, fed = Blocker(), np.zeros(3, np.float32)
    with ag.Graph() as graph:
        x = ops.placeholder("float32")
        first, second = call_heavy(blocker, 1), call_heavy(lambda x: x, x)
    async with ag.Session(graph, threads=1) as session:
        await session.source(second, [x])
        running = asyncio.create_task(session.run(first))
        await blocker.started.wait()
        with contextlib.suppress(TimeoutError):
            await session.run(second, {x: fed}, timeout=0.01)
        fed = weakref.ref(fed)
        await turns()
        gc.collect()
        assert fed() is None
        blocker.release.set()
        await running


@pytest.mark.parametrize("timeout", ["1", float("nan")], ids=repr)
async def test_a_timeout_that_is_no_number_is_refused_and_harms_nothing(timeout):
    rendezvous = ag.Rendezvous()
    for call in (
        ag.Session(ag.Graph()).run,
        lambda _, timeout: rendezvous.recv(key("a"), timeout=timeout),
    ):
        with pytest.raises(ag.errors.InvalidArgumentError, match="number of seconds"):
            await call([], timeout=timeout)
    rendezvous.send(key("a"), 1)
    assert (await rendezvous.recv(key("a"), timeout=0)).value == 1


async def test_a_run_that_only_waits_for_its_own_rendezvous_fails_at_once(optimize):
    with ag.Graph() as graph:
        sent = send(call_heavy(lambda x: x, 1.0), "inner", ALICE, BOB)
        answered, never = recv("inner"), recv("never")
    async with ag.Session(graph, optimize=optimize) as session:
        assert await session.run([answered, sent]) == [1, None]
        with pytest.raises(
            ag.errors.FailedPreconditionError, match=r"nothing will send.*\n.*;never;"
        ):
            await session.run([answered, sent, never])
        await session.source(never)
        with pytest.raises(ag.errors.DeadlineExceededError, match=r"waits for the key .*;never;"):
            await session.run(never, rendezvous=ag.Rendezvous(), timeout=0.05)


def run_python(request, program):
    command = [sys.executable, "-c", program]
    done = subprocess.run(
        command, cwd=request.config.rootpath, timeout=PATIENCE, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_a_run_abandoned_with_its_loop_is_collected_quietly(request):
    program = """
import asyncio, gc, asyncgraph as ag
from tests.support.channels import recv
with ag.Graph() as graph:
    recv("never")
loop = asyncio.new_event_loop()
running = ag.Executor(graph).run(ag.Rendezvous())
async def begin():
    running.send(None)
loop.run_until_complete(begin())
running.close()
"""
    assert "Traceback" not in run_python(request, program).stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_session_inherited_over_fork_works_if_unused_and_else_fails_at_once(request):
    program = """
import asyncio, os, tempfile, asyncgraph as ag
with ag.Graph() as graph:
    y = ag.ops.call(lambda: 7)
used, unused = ag.Session(graph), ag.Session(graph)
blocking, unused_blocking = ag.BlockingSession(graph), ag.BlockingSession(graph)
asyncio.run(used.run(y))
blocking.run(y)
saved = ag.Session(graph)
with tempfile.TemporaryDirectory() as folder:
    asyncio.run(saved.save(f"{folder}/checkpoint"))
if os.fork() == 0:
    print(asyncio.run(unused.run(y)), unused_blocking.run(y))
    for attempt in (*(lambda s=s: asyncio.run(s.run(y)) for s in (used, saved)),
                    lambda: blocking.run(y)):
        try:
            attempt()
        except ag.errors.FailedPreconditionError as error:
            print("forked" in str(error))
    asyncio.run(used.close())
else:
    os.wait()
    print(asyncio.run(used.run(y)), blocking.run(y), unused_blocking.run(y))
"""
    assert run_python(request, program).stdout.split() == ["7"] * 2 + ["True"] * 3 + ["7"] * 3
