"""The order in which queue ops give and take, closing, and their builders."""

import asyncio

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from tests.support.probes import turns
from tests.support.queues import LARGE, cancel, new_queue, start


async def test_items_come_out_in_order_however_they_were_batched(session):
    q, _ = await new_queue(session, dtypes=["int64", "string"], shapes=[[2], []])
    await session.run(ops.enqueue(q, ([0, 1], "a")))
    await session.run(ops.enqueue_many(q, ([[2, 3], [4, 5], [6, 7]], ["b", "c", "d\0"])))
    numbers, words = await session.run(ops.dequeue_many(q, 3))
    assert (numbers.dtype, numbers.tolist()) == (np.int64, [[0, 1], [2, 3], [4, 5]])
    assert words.tolist() == [b"a", b"b", b"c"]
    assert await session.run(ops.queue_size(q)) == 1
    numbers, word = await session.run(ops.dequeue(q))
    assert (numbers.tolist(), word) == ([6, 7], b"d\0")


@pytest.mark.parametrize("size", [2, LARGE])
@pytest.mark.parametrize("enqueue", [ops.enqueue, ops.enqueue_many])
async def test_neither_feeds_nor_results_share_memory_with_the_queue(session, enqueue, size):
    q, queue = await new_queue(session, shapes=[size])
    fed = np.ones(size if enqueue is ops.enqueue else (1, size), np.int32)
    with session.graph:
        x = ops.placeholder("int32")
    for _ in range(3):
        await session.run(enqueue(q, x), {x: fed})
    fed[...] = 0
    for result in (await session.run(ops.dequeue(q)), await session.run(ops.dequeue_many(q, 2))):
        assert result.all()
        result[...] = 0
    assert queue.size == 0


async def test_waiting_dequeues_are_served_first_come_first_served(session):
    q, queue = await new_queue(session)
    many = await start(session, ops.dequeue_many(q, 2))
    singles = [await start(session, ops.dequeue(q)) for _ in range(3)]
    await queue.put(0)
    await turns()
    assert queue.size == 1
    await session.run(ops.enqueue_many(q, [1, 2, 3, 4]))
    assert (await many).tolist() == [0, 1]
    assert await asyncio.gather(*singles) == [2, 3, 4]


async def test_waiting_enqueues_keep_their_order_and_are_not_interleaved(session):
    q, queue = await new_queue(session, capacity=1)
    adding = [await start(session, ops.enqueue_many(q, rows)) for rows in ([0, 1, 2], [3, 4])]
    assert queue.size == 1
    assert [await queue.get() for _ in range(5)] == [0, 1, 2, 3, 4]
    await asyncio.gather(*adding)


@pytest.mark.parametrize("capacity", [0, 2])
async def test_a_batch_may_be_larger_than_the_capacity(session, capacity):
    q, queue = await new_queue(session, capacity=capacity)
    adding = await start(session, ops.enqueue_many(q, list(range(10))))
    assert (await session.run(ops.dequeue_many(q, 5))).tolist() == [0, 1, 2, 3, 4]
    await turns()
    assert queue.size == capacity
    await cancel(adding)


async def test_closing_ends_waiting_dequeues(session):
    q, _ = await new_queue(session, [1, 2])
    waiting = [ops.dequeue_many(q, 3), ops.dequeue_up_to(q, 3), ops.dequeue(q)]
    many, up_to, one = [await start(session, fetch) for fetch in waiting]
    assert not await session.run(ops.queue_is_closed(q))
    await session.run(ops.queue_close(q))
    assert await session.run(ops.queue_is_closed(q))
    assert (await up_to).tolist() == [1, 2]
    for task in (many, one):
        with pytest.raises(errors.OutOfRangeError, match="is closed"):
            await task


async def test_enqueues_that_wait_at_closing_still_get_in(session):
    q, queue = await new_queue(session, [0], capacity=1)
    adding = await start(session, ops.enqueue_many(q, [1, 2]))
    await session.run(ops.queue_close(q))
    with pytest.raises(errors.CancelledError, match="it is closed"):
        await session.run(ops.enqueue(q, 3))
    assert [item async for item in queue] == [0, 1, 2]
    await adding


async def test_closing_can_cancel_the_enqueues_that_wait(session):
    q, queue = await new_queue(session, [0], capacity=1)
    adding = [await start(session, ops.enqueue(q, item)) for item in (1, 2)]
    await session.run(ops.queue_close(q, cancel_pending_enqueues=True))
    for task in adding:
        with pytest.raises(errors.CancelledError, match="it is closed"):
            await task
    assert [item async for item in queue] == [0]


async def test_a_queue_belongs_to_its_session(session):
    q, _ = await new_queue(session, [1])
    async with ag.Session(session.graph) as other:
        assert await other.run(ops.queue_size(q)) == 0


async def test_builders_find_the_queue_through_loops_and_branches(session):
    q, queue = await new_queue(session, [1, 2, 3], "float64")

    def body(i, total, carried):
        item = ops.cond(i < 1, lambda: ops.dequeue(q), lambda: ops.dequeue(carried))
        return i + 1, total + item, carried

    _, total, _ = ops.while_loop(lambda i, *_: i < 3, body, [0, np.float64(0), q])
    assert await session.run(total) == 6
    assert queue.size == 0


async def test_a_fed_queue_needs_its_dtypes_spelled_out(session):
    q, _ = await new_queue(session)
    with session.graph:
        fed = ops.placeholder("resource", [])
    with pytest.raises(errors.InvalidArgumentError, match="give `dtypes`"):
        ops.dequeue(fed)
    feeds = {fed: await session.run(q)}
    await session.run(ops.enqueue(fed, 4), feeds)
    with pytest.raises(errors.InvalidArgumentError, match=r"\(float32\) with a queue of \(int32"):
        await session.run(ops.dequeue(fed, dtypes="float32"), feeds)
    assert await session.run(ops.dequeue(fed, dtypes="int32"), feeds) == 4


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda q: ops.enqueue(q, 1), "tuple of 2 components"),
        (lambda q: ops.enqueue(q, (0.5, [1, 2])), "does not fit in int32"),
        (lambda q: ops.enqueue(q, (ops.constant(1.0), [1, 2])), r"cannot use \(float32, float32\)"),
        (lambda q: ops.enqueue(q, (1, [1, 2, 3])), r"float32\[3\]"),
        (lambda q: ops.enqueue_many(q, ([1, 2], [[1, 2]])), "as many rows"),
        (lambda q: ops.dequeue_many(q, [1]), "of rank 0"),
        (lambda q: ops.dequeue("q"), "not a tensor"),
        (lambda q: ops.fifo_queue([]), "at least one component"),
        (lambda q: ops.fifo_queue("int32", [None]), "fully known"),
        (lambda q: ops.fifo_queue(["int32"], [[], []]), "1 dtypes but 2 shapes"),
    ],
)
def test_mistakes_are_refused_while_building(build, complaint):
    with ag.Graph(), pytest.raises(errors.InvalidArgumentError, match=complaint):
        build(ops.fifo_queue(["int32", "float32"], [[], [2]]))


async def test_a_reader_gives_each_work_item_as_key_and_value(session):
    q, queue = await new_queue(session, ["a", ["b"]], "string", None)
    with session.graph:
        record = ops.reader_read(ops.identity_reader(), q)
    queue.close()
    assert [each async for each in session.stream(record)] == [(b"a", b"a"), (b"b", b"b")]
