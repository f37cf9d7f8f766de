"""Sharing the cores with BLAS."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.runtime import blas, host
from tests.probes import Blocker, call_heavy


def pretend(monkeypatch, threads, cores, visible):
    library = SimpleNamespace(num_threads=threads)
    library.set_num_threads = lambda count: setattr(library, "num_threads", count)
    share = blas.BlasShare(cores, visible)
    monkeypatch.setattr(blas, "_libraries", lambda: [library])
    monkeypatch.setattr(host, "blas_share", lambda: share)
    return library, share


def test_a_quota_and_the_users_own_limit_are_both_kept(monkeypatch):
    library, share = pretend(monkeypatch, threads=6, cores=8, visible=64)
    seen = []
    for change in [1] * 9 + [-1] * 9:
        share.count(change)
        seen.append(library.num_threads)
    assert seen == [6, 4, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 4, 6, 6]


async def test_concurrent_runs_divide_the_threads_and_give_them_back(monkeypatch):
    library, _ = pretend(monkeypatch, threads=8, cores=8, visible=8)
    blockers = [Blocker(), Blocker()]
    with ag.Graph() as graph:
        fetches = [call_heavy(each, ops.constant([1.0])) for each in blockers]
    async with ag.Session(graph, threads=2) as session:
        runs = []
        for fetch, blocker, threads in zip(fetches, blockers, (8, 4), strict=True):
            runs.append(asyncio.create_task(session.run(fetch)))
            await blocker.started.wait()
            assert library.num_threads == threads
        for blocker in blockers:
            blocker.release.set()
        await asyncio.gather(*runs)
        assert library.num_threads == 8


def test_the_real_library_obeys_whichever_thread_counts():
    libraries = blas._libraries()
    usual = [library.num_threads for library in libraries]
    if max(usual, default=1) < 2:
        pytest.skip("BLAS has only one thread here")
    share = blas.BlasShare(cores=2, visible=1024)
    with ThreadPoolExecutor(1) as other:
        for _ in range(2):
            share.count(2)
            assert {library.num_threads for library in libraries} == {1}
            other.submit(share.count, -2).result()
            assert [library.num_threads for library in libraries] == usual
