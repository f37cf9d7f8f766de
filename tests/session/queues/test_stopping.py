"""What a stopped run leaves in a queue."""

import asyncio

import anyio
import numpy as np
import pytest

from asyncgraph import errors, ops
from tests.support.channels import send
from tests.support.probes import Blocker, other_tasks, turns, until
from tests.support.queues import LARGE, cancel, contents, is_waiting, new_queue, start


async def by_timeout(session, fetches, waiting="the queue"):
    await session.source(fetches)  # so that planning does not use up the time
    with pytest.raises(errors.DeadlineExceededError, match=waiting):
        await session.run(fetches, timeout=0.1)


async def by_task_cancel(session, fetches, waiting="the queue"):
    await cancel(await start(session, fetches, waiting))


async def by_anyio_scope(session, fetches, waiting="the queue"):
    async with anyio.create_task_group() as group:
        group.start_soon(session.run, fetches)
        await until(is_waiting(session, waiting))
        group.cancel_scope.cancel()


every_way_to_stop = pytest.mark.parametrize("stop", [by_timeout, by_task_cancel, by_anyio_scope])


def stuck_after(*nodes):
    """Waits for ever once `nodes` have run, and is no side effect."""
    with nodes[0].graph as graph, graph.control_dependencies(nodes):
        return ops.dequeue(ops.fifo_queue("int32", shared_name="never"))


@every_way_to_stop
async def test_a_stopped_dequeue_does_not_swallow_the_next_item(session, stop):
    q, _ = await new_queue(session, name="q")
    item = ops.dequeue(q)
    await stop(session, item, "waits on the queue")
    assert not other_tasks()
    await session.run(ops.enqueue(q, 2))
    assert await session.run(item) == 2


@every_way_to_stop
@pytest.mark.parametrize("dequeue", [ops.dequeue_many, ops.dequeue_up_to])
async def test_a_stopped_dequeue_of_three_leaves_both_items(session, stop, dequeue):
    q, queue = await new_queue(session, [1, 2])
    await stop(session, dequeue(q, 3))
    assert await contents(queue) == [1, 2]


@every_way_to_stop
async def test_a_stopped_enqueue_leaves_only_what_had_found_room(session, stop):
    q, queue = await new_queue(session, capacity=2)
    await stop(session, ops.enqueue_many(q, [1, 2, 3]), "waits for room in the queue")
    await stop(session, ops.enqueue(q, 4))
    assert await contents(queue) == [1, 2]
    await turns()
    assert queue.size == 0


async def test_a_timeout_names_the_node_and_the_queue(session):
    q, _ = await new_queue(session, name="jobs")
    await by_timeout(session, ops.dequeue(q, name="next"), "'next' waits on the queue 'jobs'")


async def test_a_cancelled_waiter_makes_way_for_the_next(session):
    q, _ = await new_queue(session, [1])
    many = await start(session, ops.dequeue_many(q, 2))
    one = await start(session, ops.dequeue(q))
    await cancel(many)
    assert await one == 1


@pytest.mark.parametrize("taker", ["run", "get"])
@pytest.mark.parametrize("how", ["task", "scope", "deadline"])
async def test_an_item_that_races_a_cancellation_is_there_exactly_once(session, how, taker):
    q, queue = await new_queue(session)
    item, add = ops.dequeue(q) + 0, ops.enqueue(q, 7)
    await session.source(item)
    await session.source(add)

    async def race(enqueue_turn, cancel_turn):
        got, scope, deadline = [], anyio.CancelScope(), asyncio.timeout(None)

        async def take():
            with scope:
                async with deadline:
                    got.append(await (session.run(item) if taker == "run" else queue.get()))

        async def give():
            await turns(enqueue_turn)
            await session.run(add)

        taking, giving = asyncio.create_task(take()), asyncio.create_task(give())
        await turns(cancel_turn)
        if how == "task":
            taking.cancel()
        elif how == "scope":
            scope.cancel()
        elif not taking.done():
            deadline.reschedule(0)
        await asyncio.gather(taking, return_exceptions=True)
        await giving
        assert got + await contents(queue) == [7]
        return bool(got)

    outcomes = {await race(first, second) for first in range(6) for second in range(1, 16)}
    assert outcomes == {True, False}


async def test_an_item_that_races_the_timeout_is_there_exactly_once(session):
    q, queue = await new_queue(session)
    item = ops.dequeue(q)
    await session.source(item)
    loop = asyncio.get_running_loop()
    for microseconds in range(0, 4000, 100):
        taking = asyncio.create_task(session.run(item, timeout=0.002))
        due = asyncio.Event()
        loop.call_later(microseconds / 1e6, due.set)
        await due.wait()
        await queue.put(7)
        (outcome,) = await asyncio.gather(taking, return_exceptions=True)
        got = [] if isinstance(outcome, errors.DeadlineExceededError) else [outcome]
        assert got + await contents(queue) == [7]


@every_way_to_stop
async def test_a_stopped_run_puts_its_items_back_in_order(session, stop):
    q, queue = await new_queue(session, range(5))
    first = ops.dequeue(q)
    with session.graph.control_dependencies([first]):
        batch = ops.dequeue_many(q, 2)
    await stop(session, stuck_after(batch * first), "never")
    assert await contents(queue) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2), (0, 2, 1)], ids=str)
async def test_several_runs_put_back_in_any_order_past_capacity_and_after_close(session, order):
    q, queue = await new_queue(session, capacity=2)
    holding, holders = stuck_after(ops.dequeue_many(q, 2)), []
    for first in (0, 2, 4):
        await session.run(ops.enqueue_many(q, [first, first + 1]))
        holders.append(await start(session, holding, "never"))
    await session.run(ops.enqueue_many(q, [6, 7]))
    queue.close()
    for position in order:
        await cancel(holders[position])
    assert [item async for item in queue] == list(range(8))


async def test_an_item_that_is_put_back_goes_to_whoever_waits(session):
    q, _ = await new_queue(session, [1])
    holder = await start(session, stuck_after(ops.dequeue(q)), "never")
    waiter = await start(session, ops.dequeue(q))
    await cancel(holder)
    assert await waiter == 1


async def test_items_that_are_being_stacked_on_a_thread_are_put_back(session, monkeypatch):
    blocker = Blocker()
    monkeypatch.setattr("asyncgraph.ops.state.queues._joined", blocker)
    q, queue = await new_queue(session, [np.full(LARGE, i) for i in range(3)], shapes=[LARGE])
    running = asyncio.create_task(session.run(ops.dequeue_many(q, 2)))
    await blocker.started.wait()
    await cancel(running)
    blocker.release.set()
    assert [item[0] for item in await contents(queue)] == [0, 1, 2]


def assigned(item):
    return ops.assign(ops.variable("int32", []), item)


def enqueued(item):
    return ops.enqueue(ops.fifo_queue("int32"), item)


def called(item):
    return ops.call(lambda x: x, item, dtype="int32")


def sent(item):
    return send(item, "out")


every_side_effect = pytest.mark.parametrize("effect", [assigned, enqueued, called, sent])


@every_way_to_stop
@every_side_effect
async def test_a_side_effect_keeps_only_the_item_that_it_depends_on(session, stop, effect):
    q, queue = await new_queue(session, [1, 2, 3])
    with session.graph as graph:
        used = ops.dequeue(q)
        with graph.control_dependencies([used]):
            unused = ops.dequeue(q)
        stuck = stuck_after(unused, effect(used + 1))
    await stop(session, stuck, "never")
    assert await contents(queue) == [2, 3]


@every_way_to_stop
async def test_an_enqueue_that_still_waits_for_room_is_no_side_effect(session, stop):
    source, queue = await new_queue(session, [1, 2])
    full, _ = await new_queue(session, [0], capacity=1)
    await stop(session, ops.enqueue(full, ops.dequeue(source)), "waits for room")
    assert await contents(queue) == [1, 2]


async def test_a_run_that_a_kernel_fails_gives_nothing_back(session):
    q, queue = await new_queue(session, [0, 1, 2])
    with pytest.raises(errors.InvalidArgumentError):
        await session.run(1 // ops.dequeue(q))
    closed, closed_end = await new_queue(session)
    closed_end.close()
    with pytest.raises(errors.CancelledError):
        await session.run(ops.enqueue(closed, ops.dequeue(q)))
    assert await contents(queue) == [2]


@every_way_to_stop
async def test_a_loop_puts_back_only_what_its_unfinished_iteration_took(session, stop):
    q, queue = await new_queue(session, [1, 2, 3, 4])
    gate, _ = await new_queue(session, [0, 0], name="gate")

    def body(total):
        item = ops.dequeue(q)
        with session.graph.control_dependencies([item]):
            return total + item + ops.dequeue(gate)

    with session.graph:
        (total,) = ops.while_loop(lambda total: total >= 0, body, [0])
    await stop(session, total, "gate")
    assert await contents(queue) == [3, 4]
