"""The application's end of a queue, and streams."""

import asyncio
import threading

import anyio
import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from tests.support.probes import PATIENCE, Blocker, turns
from tests.support.queues import LARGE, cancel, contents, cropped, new_queue


async def test_the_application_and_the_graph_exchange_items(session):
    q, queue = await new_queue(session, dtypes=["float32", "string"], shapes=None, name="q")
    await (await session.queue("q:0")).put(([1, 2], "é"))
    numbers, word = ops.dequeue(q)
    await session.run(ops.enqueue(q, (numbers * 2, word)))
    numbers, word = await queue.get()
    assert (numbers.dtype, numbers.tolist(), word) == (np.float32, [2, 4], "é".encode())


async def test_a_queue_of_variants_carries_python_objects(session):
    job = {"id": [1, 2]}
    _, queue = await new_queue(session, [job], "variant")
    assert await queue.get() is job


@pytest.mark.parametrize("size", [2, LARGE])
async def test_put_copies_and_get_gives_the_callers_own(session, size):
    given = np.ones(size, np.int32)
    _, queue = await new_queue(session, [given], shapes=[size])
    given[:] = 0
    result = await queue.get()
    result += 1
    assert (result == 2).all()


@pytest.mark.parametrize("item", [[1], 0.5, "a"], ids=repr)
async def test_put_refuses_an_item_that_does_not_fit(session, item):
    _, queue = await new_queue(session)
    with pytest.raises(errors.InvalidArgumentError):
        await queue.put(item)
    assert queue.size == 0


def test_only_a_queues_handle_makes_a_queue():
    with pytest.raises(errors.InvalidArgumentError, match="not a queue"):
        ag.Queue(np.int32(1))


@pytest.mark.parametrize("delay", range(5))
async def test_a_put_either_returns_or_changes_nothing(session, delay):
    _, queue = await new_queue(session, [1], capacity=1)
    putting = asyncio.create_task(queue.put(2))
    await turns()
    assert await queue.get() == 1
    await turns(delay)
    putting.cancel()
    await asyncio.wait([putting])
    assert await contents(queue) == ([] if putting.cancelled() else [2])


async def test_a_get_that_is_cancelled_while_it_copies_takes_nothing(session, monkeypatch):
    _, queue = await new_queue(session, [np.full(LARGE, i) for i in range(2)], shapes=[LARGE])
    blocker = Blocker()
    with monkeypatch.context() as patch:
        patch.setattr("asyncgraph.session.queues._as_result", blocker)
        getting = asyncio.create_task(queue.get())
        await blocker.started.wait()
        await cancel(getting)
        blocker.release.set()
    assert [item[0] for item in await contents(queue)] == [0, 1]


async def test_putting_without_end_leaves_the_event_loop_free(session):
    _, queue = await new_queue(session)
    with anyio.move_on_after(0.01) as scope:
        while True:
            await queue.put(1)
    assert scope.cancelled_caught


async def test_event_loops_on_other_threads_share_a_queue(session):
    q, queue = await new_queue(session, capacity=2)

    async def produce(first):
        for item in range(first, first + 100):
            await queue.put(item)

    threads = [threading.Thread(target=asyncio.run, args=[produce(n)]) for n in (0, 100)]
    for thread in threads:
        thread.start()
    batch = ops.dequeue_many(q, 5)
    got = np.concatenate([await session.run(batch, timeout=PATIENCE) for _ in range(40)])
    for thread in threads:
        thread.join()
    assert [*got[got < 100], *got[got >= 100]] == list(range(200))


async def test_closing_the_session_fails_whoever_waits(session):
    _, empty = await new_queue(session)
    _, full = await new_queue(session, [1], capacity=1)
    waiting = [asyncio.create_task(call) for call in (empty.get(), empty.get(), full.put(2))]
    await turns()
    await session.close()
    for task in waiting:
        with pytest.raises(errors.CancelledError, match="session was closed"):
            await task
    assert full.size == 0
    with pytest.raises(errors.FailedPreconditionError, match="session is closed"):
        await anext(full)


async def test_a_slow_stream_holds_its_producer_back(session):
    q, queue = await new_queue(session, capacity=2)
    produced, results = [], []

    async def produce():
        for item in range(8):
            await queue.put(item)
            produced.append(item)
        queue.close()

    producer = asyncio.create_task(produce())
    async for result in session.stream(ops.dequeue(q) * 10):
        results.append(result)
        await turns()
        assert len(produced) <= len(results) + 2
    await producer
    assert results == list(range(0, 80, 10))


async def test_a_stream_that_times_out_loses_nothing(session):
    q, queue = await new_queue(session, [1, 2, 3])
    batch = ops.dequeue_many(q, 2)
    await session.source(batch)
    stream = session.stream(batch, timeout=0.1)
    assert (await anext(stream)).tolist() == [1, 2]
    with pytest.raises(errors.DeadlineExceededError):
        await anext(stream)
    assert await contents(queue) == [3]


async def test_a_stream_does_not_take_a_kernels_error_for_its_end(session):
    q, _ = await new_queue(session, [[0], [7], [0]], shapes=[1])
    results = session.stream(cropped(ops.dequeue(q)))
    await anext(results)
    with pytest.raises(errors.OutOfRangeError, match="no image 7") as raised:
        await anext(results)
    assert raised.value.op == "CropAndResize"


async def test_the_end_of_one_queue_loses_no_item_of_another(session):
    longer, longer_end = await new_queue(session, [1, 2, 3])
    shorter, shorter_end = await new_queue(session, [10])
    shorter_end.close()
    first = ops.dequeue(longer)
    with session.graph.control_dependencies([first]):
        total = first + ops.dequeue(shorter)
    assert [each async for each in session.stream(total)] == [11]
    assert await contents(longer_end) == [2, 3]
