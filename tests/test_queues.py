"""Queues: their ops, what a stopped run leaves in them, the application's end, and runners."""

import asyncio
import re
import subprocess
import sys
import threading

import anyio
import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from tests.channels import send
from tests.probes import PATIENCE, Blocker, Waiter, call_async, call_cheap, other_tasks, turns

LARGE = 200_000  # elements, which are copied on a thread


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():  # noqa: ASYNC110 (nothing signals that a run has come to wait)
            await asyncio.sleep(0)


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


@pytest.fixture
async def session(optimize):
    async with ag.Session(ag.Graph(), optimize=optimize) as session:
        yield session


async def new_queue(session, items=(), dtypes="int32", shapes=(), **options):
    """The queue's tensor, and the application's end of it."""
    with session.graph:
        tensor = ops.fifo_queue(dtypes, shapes, **options)
    queue = await session.queue(tensor)
    for item in items:
        await queue.put(item)
    return tensor, queue


async def contents(queue):
    return [await queue.get() for _ in range(queue.size)]


def stuck_after(*nodes):
    """Waits for ever once `nodes` have run, and is no side effect."""
    with nodes[0].graph as graph, graph.control_dependencies(nodes):
        return ops.dequeue(ops.fifo_queue("int32", shared_name="never"))


# The ops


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


# Stopping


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
    monkeypatch.setattr("asyncgraph.ops.queues._joined", blocker)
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


# The application's end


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


# Runners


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


def test_the_manual_prints_what_it_says(request):
    root = request.config.rootpath
    page = (root / "docs/queues.md").read_text("utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.S))
    command = [sys.executable, "-c", code]
    output = subprocess.check_output(command, cwd=root, text=True, timeout=PATIENCE)
    assert output.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
