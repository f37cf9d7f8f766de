"""Queues with items in them, and runs that have come to wait on one."""

import asyncio

from asyncgraph import ops
from tests.support.probes import until

LARGE = 200_000  # elements, which are copied on a thread


def is_waiting(session, text, count=1):
    return lambda: str(session.runs_in_flight()).count(text) >= count


async def start(session, fetches, waiting="the queue"):
    """A task whose run has come to wait."""
    before = str(session.runs_in_flight()).count(waiting)
    task = asyncio.create_task(session.run(fetches))
    await until(is_waiting(session, waiting, before + 1))
    return task


async def cancel(task):
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


async def new_queue(session, items=(), dtypes="int32", shapes=(), **options):
    """The queue's tensor, and the application's end of it."""
    with session.graph:
        tensor = ops.fifo_queue(dtypes, shapes, **options)
    queue = await session.queue(tensor)
    for item in items:
        await queue.put(item)
    return tensor, queue


def cropped(index):
    """A kernel that raises `OutOfRangeError` unless the index is `[0]`."""
    return ops.crop_and_resize([[[[1.0]]]], [[0.0, 0, 1, 1]], index, [1, 1])


async def contents(queue):
    return [await queue.get() for _ in range(queue.size)]
