"""Queue runners."""

import asyncio

import anyio
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from tests.support.probes import Waiter, call_async, call_cheap, other_tasks, until
from tests.support.queues import contents, cropped, is_waiting, new_queue


def endless_runner(q):
    cancel_op = ops.queue_close(q, cancel_pending_enqueues=True)
    return ag.QueueRunner([ops.enqueue(q, 1)], cancel_op=cancel_op)


async def test_the_last_enqueue_op_to_run_dry_closes_the_queue(session):
    quick, quick_end = await new_queue(session, [1, 2])
    slow, slow_end = await new_queue(session)
    q, queue = await new_queue(session, capacity=1)
    quick_end.close()
    moves = [ops.enqueue(q, ops.dequeue(source)) for source in (quick, slow)]
    async with session.queue_runners([ag.QueueRunner(moves, ops.queue_close(q))]):
        assert [await queue.get(), await queue.get()] == [1, 2]
        await until(lambda: len(session.runs_in_flight()) == 1)
        await slow_end.put(3)
        slow_end.close()
        assert [item async for item in queue] == [3]
    assert not other_tasks()


async def test_a_runner_can_take_a_closed_queue_as_its_end(session):
    q, queue = await new_queue(session)
    queue.close()
    runner = ag.QueueRunner(ops.enqueue(q, 1), ops.queue_close(q), None, [errors.CancelledError])
    async with session.queue_runners([runner]):
        await until(lambda: not other_tasks())
    assert queue.size == 0


@pytest.mark.parametrize("capacity", [None, 3])
async def test_leaving_the_block_stops_the_runners_and_runs_their_cancel_ops(session, capacity):
    q, queue = await new_queue(session, capacity=capacity)
    async with session.queue_runners([endless_runner(q)]):
        await until(lambda: queue.size >= 3)
    assert not other_tasks()
    assert await session.run(ops.queue_is_closed(q))


@pytest.mark.parametrize("how", ["task", "scope"])
async def test_a_cancelled_block_still_cleans_up(session, how):
    q, _ = await new_queue(session, capacity=1)
    waiter, scope = Waiter(), anyio.CancelScope()
    with session.graph:
        runners = [endless_runner(q), ag.QueueRunner(call_async(waiter, 1))]

    async def block():
        with scope:
            async with session.queue_runners(runners):
                await anyio.sleep_forever()

    task = asyncio.create_task(block())
    await waiter.started.wait()
    (task if how == "task" else scope).cancel()
    await asyncio.wait([task])
    assert task.cancelled() if how == "task" else scope.cancelled_caught
    assert waiter.cleaned_up
    assert not other_tasks()
    assert await session.run(ops.queue_is_closed(q))


async def test_a_stopped_runner_puts_back_the_item_that_it_held(session):
    source, source_end = await new_queue(session, [1, 2, 3])
    q, queue = await new_queue(session, capacity=1)
    async with session.queue_runners([ag.QueueRunner(ops.enqueue(q, ops.dequeue(source)))]):
        await until(is_waiting(session, "waits for room"))
    assert (await contents(queue), await contents(source_end)) == ([1], [2, 3])


async def test_a_runners_error_stops_the_block_and_is_raised_alone(session):
    q, _ = await new_queue(session, capacity=1)
    with session.graph:
        failing = call_cheap(lambda x: {}[x], 1, name="culprit")
    runners = [endless_runner(q), ag.QueueRunner([failing, failing])]
    with pytest.raises(errors.UnknownError, match="culprit"):
        async with session.queue_runners(runners):
            await anyio.sleep_forever()
    assert not asyncio.current_task().cancelling()
    assert not other_tasks()
    assert await session.run(ops.queue_is_closed(q))


async def test_a_kernels_bad_index_is_no_end_of_the_input(session):
    source, _ = await new_queue(session, [[0], [7], [0]], shapes=[1])
    q, queue = await new_queue(session, dtypes="float32", shapes=None)
    runner = ag.QueueRunner([ops.enqueue(q, cropped(ops.dequeue(source)))], ops.queue_close(q))
    with pytest.raises(errors.OutOfRangeError, match="no image 7"):
        async with session.queue_runners([runner]):
            await contents_until_closed(queue)


async def contents_until_closed(queue):
    return [item async for item in queue]


async def test_a_counter_or_a_function_can_say_that_the_input_has_ended(session):
    def no_more():
        raise errors.OutOfRangeError("has no more")

    q, queue = await new_queue(session)
    with session.graph:
        counter = ops.variable("int32", [])
        sources = [ops.count_up_to(counter, limit=2), ops.call(no_more, dtype="int32", shape=[])]
    await session.run(ops.assign(counter, 0))
    runner = ag.QueueRunner([ops.enqueue(q, each) for each in sources], ops.queue_close(q))
    async with session.queue_runners([runner]):
        assert await contents_until_closed(queue) == [0, 1]


async def test_the_blocks_own_error_passes_through(session):
    q, _ = await new_queue(session)
    with pytest.raises(KeyError, match="mine"):
        async with session.queue_runners([endless_runner(q)]):
            raise KeyError("mine")
    assert not other_tasks()
    assert await session.run(ops.queue_is_closed(q))


async def test_a_failing_cancel_op_does_not_keep_the_others_from_running(session):
    q, _ = await new_queue(session)
    runners = [ag.QueueRunner(ops.enqueue(q, 1), cancel_op="missing"), endless_runner(q)]
    with pytest.raises(errors.NotFoundError, match="missing"):
        async with session.queue_runners(runners):
            pass
    assert await session.run(ops.queue_is_closed(q))


def test_a_runner_needs_an_enqueue_op():
    with pytest.raises(errors.InvalidArgumentError, match="at least one"):
        ag.QueueRunner([])
