"""Deadlines, cancellation, closing, and workers that are lost."""

import asyncio
import os
import random
import signal

import numpy as np
import pytest
from distributed import Client

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.distributed import DistributedSession
from tests.support.probes import PATIENCE
from tests.support.sweeps import scaled
from tests.support.workers import actors, holdings, on, running, until_all, until_replaced

pytestmark = pytest.mark.one_loop

FOR_EVER = 2**62


def counting():
    """A loop to `limit`, each turn of which visits three workers."""
    with ag.Graph() as graph, on(graph, 0):
        limit = ops.placeholder("int64", [])

        def step(i):
            with on(graph, 1):
                doubled = i * 2
            with on(graph, 2):
                return doubled // 2 + 1

        (count,) = ops.while_loop(lambda i: i < limit, step, [np.int64(0)])
    return graph, limit, count


async def test_a_deadline_and_a_cancellation_stop_an_endless_loop_everywhere(client):
    graph, limit, count = counting()
    async with DistributedSession(graph, client) as session:
        assert await session.run(count, {limit: 2}) == 2
        with pytest.raises(errors.DeadlineExceededError):
            await session.run(count, {limit: FOR_EVER}, timeout=0.2)
        await until_all(client, running, 0)
        run = asyncio.create_task(session.run(count, {limit: FOR_EVER}))
        await until_all(client, running, 1)
        run.cancel()
        await asyncio.wait([run])
        assert run.cancelled()
        await until_all(client, running, 0)
        assert await session.run(count, {limit: 3}) == 3


async def test_after_many_runs_with_a_third_cancelled_no_worker_holds_anything(client):
    graph, limit, count = counting()
    choose = random.Random(0)

    async def one(number):
        if number % 3:
            assert await session.run(count, {limit: number % 2}) == number % 2
            return
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(choose.random() * 0.1):
                await session.run(count, {limit: FOR_EVER})

    async with DistributedSession(graph, client, heartbeat=PATIENCE) as session:
        for start in range(0, scaled(100, 1000), 50):
            await asyncio.gather(*map(one, range(start, start + 50)))
        await until_all(client, holdings, 0)
        assert (session._remote_runs, session._runs) == ({}, {})


async def test_more_runs_wait_at_once_than_dask_has_connections(client):
    with ag.Graph() as graph, on(graph, 0):
        queue = ops.fifo_queue("int32", [])
        fill = ops.enqueue_many(queue, np.arange(600, dtype=np.int32))
        item = ops.dequeue(queue)
        with on(graph, 1):
            y = -item
    async with DistributedSession(graph, client, workers=[0, 1]) as session:
        runs = asyncio.gather(*(session.run(y) for _ in range(600)))
        await until_all(client, running, 600, list(session.workers))
        await session.run(fill)
        assert sorted(await runs) == list(range(-599, 1))


async def test_a_cancelled_run_puts_its_item_back_unless_it_has_gone_toward_an_effect(client):
    async def wait_for_ever(*_):
        await asyncio.Event().wait()

    with ag.Graph() as graph, on(graph, 0):
        queue = ops.fifo_queue("int32", [])
        fill = ops.enqueue_many(queue, np.int32([1, 2, 3]))
        item = ops.dequeue(queue)
        with on(graph, 1):
            harmless = [-item, ops.call(wait_for_ever)]
            effect = ops.call(wait_for_ever, item)
        size = ops.queue_size(queue)
    async with DistributedSession(graph, client, workers=[0, 1]) as session:
        await session.run(fill)
        for fetches, left in [(harmless, 3), (effect, 2)]:
            run = asyncio.create_task(session.run(fetches))
            async with asyncio.timeout(PATIENCE):
                while await session.run(size) != 2:
                    pass
            run.cancel()
            await asyncio.wait([run])
            assert await session.run(size) == left
        assert await session.run(item) == 2
        await until_all(client, running, 0)
        assert await session.run(size) == 1


async def test_closing_fails_the_runs_and_releases_every_actor(client):
    graph, limit, count = counting()
    async with DistributedSession(graph, client) as session:
        run = asyncio.create_task(session.run(count, {limit: FOR_EVER}))
        await until_all(client, running, 1)
    with pytest.raises(errors.CancelledError, match="closed"):
        await run
    with pytest.raises(errors.FailedPreconditionError, match="closed"):
        await session.run(count, {limit: 1})
    await until_all(client, actors, 0)
    await until_all(client, holdings, 0)
    assert not [
        task for task in asyncio.all_tasks() if "asyncgraph" in task.get_coro().cr_code.co_filename
    ]


async def test_the_workers_stop_when_the_client_is_gone(client):
    graph, limit, count = counting()
    other = await Client(client.scheduler.address, asynchronous=True, set_as_default=False)
    session = DistributedSession(graph, other)
    run = asyncio.create_task(session.run(count, {limit: FOR_EVER}))
    await until_all(client, running, 1)
    await other.close()
    with pytest.raises(errors.UnavailableError):
        await run
    await until_all(client, holdings, 0)
    await session.close()


@pytest.mark.parametrize(
    ("fate", "heartbeat", "complaint"),
    [(signal.SIGSTOP, 3, "has been silent for 3 s"), (signal.SIGKILL, 1000, "cannot be reached")],
    ids=["frozen", "killed"],
)
async def test_a_lost_worker_is_named_and_its_state_is_not_made_anew(
    client, fate, heartbeat, complaint
):
    graph, limit, count = counting()
    with graph:
        with on(graph, 1):
            start = ops.assign(ops.variable("int32", []), 1)
        with on(graph, 2):
            elsewhere = limit + 1
    async with DistributedSession(graph, client, heartbeat=heartbeat) as session:
        victim, others = session.workers[1], list(session.workers[::2])
        pid = (await client.run(os.getpid))[victim]
        run = asyncio.create_task(session.run(count, {limit: FOR_EVER}, timeout=PATIENCE))
        await until_all(client, running, 1)
        os.kill(pid, fate)
        try:
            with pytest.raises(errors.UnavailableError, match=f"task:1 at {victim} {complaint}"):
                await run
            await until_all(client, running, 0, others)
            assert await session.run(elsewhere, {limit: 1}) == 2
        finally:
            if fate == signal.SIGSTOP:
                os.kill(pid, signal.SIGCONT)
        if fate == signal.SIGKILL:
            await until_replaced(client, victim)
        with pytest.raises(errors.UnavailableError, match=r"variables, queues and tables are lost"):
            await session.run(start)
    await until_all(client, actors, 0)
    await until_all(client, holdings, 0)
