"""One budget of threads for the pool, BLAS and ONNX Runtime."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.runtime.pools import thread_budget
from asyncgraph.runtime.pools.thread_budget import BlasShare, ThreadBudget
from tests.support.probes import Blocker, call_heavy


def pretend(monkeypatch, threads, cores):
    library = SimpleNamespace(num_threads=threads, history=[])

    def set_num_threads(count):
        library.num_threads = count
        library.history.append(count)

    library.set_num_threads = set_num_threads
    share = BlasShare(cores)
    monkeypatch.setattr(thread_budget, "_libraries", lambda: [library])
    monkeypatch.setattr(thread_budget, "blas_share", lambda: share)
    monkeypatch.setattr(thread_budget, "visible_cores", lambda: cores)
    monkeypatch.setattr(thread_budget, "usable_cores", lambda: cores)
    return library, share


def test_a_budget_and_the_users_own_limit_are_both_kept(monkeypatch):
    library, share = pretend(monkeypatch, threads=6, cores=64)
    seen = []
    for change in [share.add] * 9 + [share.remove] * 9:
        change(8)
        seen.append(library.num_threads)
    assert seen == [6, 4, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 4, 6, 6]


async def test_concurrent_runs_divide_the_sessions_threads_and_give_them_back(monkeypatch):
    library, _ = pretend(monkeypatch, threads=8, cores=8)
    blockers = [Blocker(), Blocker()]
    with ag.Graph() as graph:
        fetches = [call_heavy(each, ops.constant([1.0])) for each in blockers]
    async with ag.Session(graph, threads=4) as session:
        runs = []
        for fetch, blocker, threads in zip(fetches, blockers, (4, 2), strict=True):
            runs.append(asyncio.create_task(session.run(fetch)))
            await blocker.started.wait()
            assert library.num_threads == threads
        for blocker in blockers:
            blocker.release.set()
        await asyncio.gather(*runs)
        assert library.num_threads == 8


async def test_functions_that_only_wait_leave_blas_its_threads(monkeypatch):
    library, _ = pretend(monkeypatch, threads=8, cores=8)
    everyone = threading.Barrier(4, timeout=60)
    with ag.Graph() as graph:
        waiting = ops.call(lambda: everyone.wait(), dtype="int32")
    async with ag.Session(graph, threads=8) as session:
        places = await asyncio.gather(*(session.run(waiting) for _ in range(4)))
    assert sorted(places) == [0, 1, 2, 3]
    assert not library.history


@pytest.mark.parametrize(("rows", "history"), [(1, []), (16, [1, 8]), (256, [2, 8])])
@pytest.mark.parametrize("is_static", [True, False])
async def test_on_the_event_loop_a_light_product_gets_one_thread_and_a_brief_one_the_budget(
    rows, history, is_static, monkeypatch
):
    library, _ = pretend(monkeypatch, threads=8, cores=8)
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [rows if is_static else None, 256])
        y = x @ np.ones((256, 256), np.float32)
    async with ag.Session(graph, threads=2, backend="python") as session:
        await session.run(y, {x: np.ones((rows, 256), np.float32)})
        assert not session._resources.threads._threads
    assert library.history == history


@pytest.mark.parametrize(("width", "at_once"), [(4, 1), (3, 2), (1, 4)])
def test_calls_take_turns_where_the_budget_is_part_of_the_machine(width, at_once, monkeypatch):
    pretend(monkeypatch, threads=8, cores=8)
    turn = ThreadBudget(4).turn(width)
    assert sum(turn.acquire(blocking=False) for _ in range(8)) == at_once


def test_a_pool_for_many_blocking_functions_does_not_widen_arithmetic(monkeypatch):
    pretend(monkeypatch, threads=64, cores=64)
    monkeypatch.setattr(thread_budget, "usable_cores", lambda: 2)  # as under a quota
    budget = ThreadBudget(100)
    assert (budget.threads, budget.is_part_of_machine) == (2, True)


def test_the_real_library_obeys_whichever_thread_counts():
    libraries = thread_budget._libraries()
    usual = [library.num_threads for library in libraries]
    if max(usual, default=1) < 2:
        pytest.skip("BLAS has only one thread here")
    share = BlasShare(cores=1024)
    with ThreadPoolExecutor(1) as other:
        for _ in range(2):
            share.add(1)
            assert {library.num_threads for library in libraries} == {1}
            other.submit(share.remove, 1).result()
            assert [library.num_threads for library in libraries] == usual
