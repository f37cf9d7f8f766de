"""The ways in which a caller stops a run, once `started` is set."""

import asyncio

import anyio
import pytest

import asyncgraph as ag


async def by_timeout(session, fetches, started):
    await session.source(fetches)  # so that planning does not use up the time
    for timeout in (0.05, 0.5, 5):  # On a busy machine, the first may pass before anything starts.
        with pytest.raises(ag.errors.DeadlineExceededError) as raised:
            await session.run(fetches, timeout=timeout)
        assert isinstance(raised.value, TimeoutError)
        if started.is_set:
            break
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
