"""Placing nodes, and looking into workers."""

import asyncio
import gc

from tests.support.probes import PATIENCE

# With other settings, Dask binds every interface. Its HTTP port would be fixed, and so be shared.
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "processes": True,
}


def on(graph, task):
    return graph.device(f"/job:worker/task:{task}")


def sessions_of(worker):
    return [actor.session for actor in worker.state.actors.values() if hasattr(actor, "session")]


def holdings(dask_worker):
    """What the worker has of runs. `dask_worker` is filled in by `Client.run`."""
    from asyncgraph.distributed.partition_run import PartitionRun, RoutingTable

    gc.collect()
    count = sum(type(each) in (PartitionRun, RoutingTable) for each in gc.get_objects())
    for session in sessions_of(dask_worker):
        count += sum(map(len, (session.runs, session.run_tasks, session.early, session.outbox)))
    return count


def running(dask_worker):
    return sum(len(session.runs) for session in sessions_of(dask_worker))


def plans(dask_worker):
    return sum(len(session.plans) for session in sessions_of(dask_worker))


def actors(dask_worker):
    return len(dask_worker.state.actors)


async def until_all(client, probe, expected, workers=None):
    """Another process has no event for us to wait on."""
    async with asyncio.timeout(PATIENCE):
        while set((await client.run(probe, workers=workers)).values()) != {expected}:  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def until_replaced(client, address):
    """A nanny starts a new worker for one that was killed."""
    async with asyncio.timeout(2 * PATIENCE):
        while address in (await client.scheduler.identity())["workers"]:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        await client.wait_for_workers(3)
