"""Random graphs, each stopped in every way at every point where it waits."""

import asyncio
import contextlib
import gc
import itertools
import os
import threading
from pathlib import Path

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.runtime.executor.run import Run
from tests.support.probes import PATIENCE, other_tasks
from tests.support.random_graphs import RandomGraph
from tests.support.sweeps import sampled, scaled

ITEMS = [10, 11, 12, 13, 14]
RAISED = {
    "cancel": asyncio.CancelledError,
    "deadline": errors.DeadlineExceededError,
    "close": errors.CancelledError,
    "failure": errors.UnknownError,
}


class Subject(RandomGraph):
    """Beside its tensors, a run takes three items: for its result, a function and another queue."""

    def __init__(self, seed, with_process):
        self.at_point = lambda can_fail: None
        self.used = []  # the items that the function was called with
        super().__init__(seed, size=12, with_probes=False)
        with self.graph:
            self.source, self.sink = (ops.fifo_queue("int32", []) for _ in range(2))
            taken = []
            for _ in range(3):
                with self.graph.control_dependencies([self.random.choice(self.tensors)]):
                    taken.append(ops.dequeue(self.source))
            self.random.shuffle(taken)
            with self.graph.control_dependencies([self.random.choice(self.tensors)]):
                effects = [ops.call(self.use, taken[1]).node, ops.enqueue(self.sink, taken[2])]
            last = self.loop(self.tensors, self.tensors[-1], self.tensors[0], depth=0)
            if with_process:
                last = ops.call(np.negative, last, dtype="float32", pool="process")
            self.fetches = [taken[0], ops.call(self.pause, last, dtype="float32"), effects]

    def plain_node(self, a, b):
        kind = self.random.random()
        if kind < 0.35:
            return ops.call(self.pause if kind < 0.2 else np.tanh, a, dtype="float32")
        return super().plain_node(a, b)

    async def pause(self, x):
        for _ in range(2):
            self.at_point(can_fail=True)
            await asyncio.sleep(0)
        return x

    async def use(self, item):
        self.used.append(item)
        await self.pause(item)


async def run_with_fault(subject, feeds, optimize, fault, point):
    """Gives the results, or `None` if the fault stopped the run; and whether it was injected."""
    points, injected, closing = itertools.count(), [], []
    session = ag.Session(subject.graph, optimize=optimize)

    def at_point(can_fail):
        if (fault == "failure" and not can_fail) or next(points) != point:
            return
        injected.append(fault)
        if fault == "failure":
            raise RuntimeError("injected")
        if fault == "close":
            closing.append(asyncio.create_task(session.close(timeout=PATIENCE)))
        else:
            (run,) = session._runs
            asyncio.get_running_loop().call_soon(task.cancel if fault == "cancel" else run._expire)

    async with session, asyncio.timeout(2 * PATIENCE):
        source, sink = await session.queue(subject.source), await session.queue(subject.sink)
        for item in ITEMS:
            await source.put(item)
        subject.used, subject.at_point = [], at_point
        task = asyncio.create_task(session.run(subject.fetches, feeds))
        await asyncio.wait([task])
        subject.at_point = lambda can_fail: None
        assert other_tasks() <= set(closing)
        try:
            results = task.result()
        except RAISED[fault]:
            assert injected
            results = None
        if closing:
            await closing[0]
        else:
            left, passed = await drained(source), await drained(sink)
            accounted = [*left, *passed, *subject.used, *(results or ())[:1]]
            assert left == sorted(left)
            assert len(set(accounted)) == len(accounted)
            assert sorted(accounted) == ITEMS or (fault == "failure" and results is None)
        await session.close(timeout=PATIENCE)
    return results, bool(injected)


async def drained(queue):
    queue.close()
    return [item async for item in queue]


def leftovers():
    """Threads, and on Linux child processes and blocks of shared memory."""
    found = [each.name for each in threading.enumerate() if each.name.startswith("asyncgraph")]
    for thread in Path("/proc/self/task").glob("*"):
        with contextlib.suppress(OSError):  # It has just ended.
            found += (thread / "children").read_text().split()
    for descriptor in Path("/proc/self/fd").glob("*"):
        with contextlib.suppress(OSError):
            found += [descriptor.name] * ("memfd:asyncgraph" in os.readlink(descriptor))
    return set(found)


async def try_every_point(subject, optimize, fault, monkeypatch, step=1):
    sleep, complaints = Run._sleep, []

    def noted_sleep(run, wakeup):
        subject.at_point(can_fail=False)
        return sleep(run, wakeup)

    monkeypatch.setattr(Run, "_sleep", noted_sleep)
    asyncio.get_running_loop().set_exception_handler(lambda _, it: complaints.append(it["message"]))
    feeds, before = subject.feeds(), leftovers()
    expected, _ = await run_with_fault(subject, feeds, optimize, fault, -1)
    for point in itertools.count(0, step):
        results, was_injected = await run_with_fault(subject, feeds, optimize, fault, point)
        if results is not None:
            np.testing.assert_allclose(results[1], expected[1], 1e-6, 1e-6)
        assert leftovers() <= before
        if not was_injected:
            break
    gc.collect()  # which is when an exception is found never to have been retrieved
    assert point > 0
    assert not complaints


@pytest.mark.parametrize("fault", RAISED)
@pytest.mark.parametrize("seed", sampled(range(100), 2))
@pytest.mark.sample(4)
async def test_faults_at_every_point(seed, fault, monkeypatch):
    await try_every_point(Subject(seed, False), bool(seed % 2), fault, monkeypatch)


@pytest.mark.one_loop
@pytest.mark.parametrize("seed", sampled(range(100), 2))
@pytest.mark.sample(1)
async def test_faults_beside_a_worker_process(seed, monkeypatch):
    """Each point starts a process, so a plain run tries only some."""
    fault = list(RAISED)[2 * seed % 4 + seed // 2 % 2]
    step = scaled(7, 1)
    await try_every_point(Subject(seed, True), True, fault, monkeypatch, step)
