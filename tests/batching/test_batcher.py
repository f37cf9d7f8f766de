import asyncio
import contextvars

import anyio
import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from tests.support.probes import PATIENCE, other_tasks

NEVER = 10 * PATIENCE


class Doubler:
    """Refuses negative numbers. While `gate` is closed, its calls wait."""

    def __init__(self, is_open=True):
        self.calls = []
        self.cancelled = 0
        self.entered = asyncio.Semaphore(0)
        self.gate = asyncio.Event()
        if is_open:
            self.gate.set()

    async def __call__(self, inputs):
        self.calls.append(inputs["x"].tolist())
        self.entered.release()
        try:
            await self.gate.wait()
        except asyncio.CancelledError:
            await asyncio.sleep(0)
            self.cancelled += 1
            raise
        if (inputs["x"] < 0).any():
            raise errors.InvalidArgumentError(f"negative: {inputs['x'].tolist()}")
        return {"y": inputs["x"] * 2}


def start(batcher, *values, **options):
    return [asyncio.create_task(batcher.run({"x": x}, **options)) for x in values]


async def outcomes(tasks):
    async with asyncio.timeout(PATIENCE):
        results = await asyncio.gather(*tasks, return_exceptions=True)
    return [each["y"].tolist() if isinstance(each, dict) else each for each in results]


async def test_a_lone_call_does_not_wait_for_the_delay():
    assert await outcomes(start(ag.Batcher(Doubler(), max_delay=NEVER), [1])) == [[2]]


async def test_concurrent_calls_merge_up_to_the_size():
    function = Doubler()
    tasks = start(ag.Batcher(function, max_size=4), [1], [2, 3], [4, 5], [6, 7], [8] * 5)
    assert await outcomes(tasks) == [[2], [4, 6], [8, 10], [12, 14], [16] * 5]
    assert function.calls == [[1, 2, 3], [4, 5, 6, 7], [8] * 5]


async def test_calls_are_grouped_by_shape_and_dtype():
    function = Doubler()
    tasks = start(ag.Batcher(function), [[1]], [[2, 3]], [[4]], [[0.5]])
    assert await outcomes(tasks) == [[[2]], [[4, 6]], [[8]], [[1.0]]]
    assert function.calls == [[[1], [4]], [[2, 3]], [[0.5]]]


async def test_calls_gather_while_another_runs_and_start_when_it_ends():
    function = Doubler(is_open=False)
    batcher = ag.Batcher(function, max_delay=NEVER)
    tasks = start(batcher, [1])
    await function.entered.acquire()
    for value in (2, 3):
        tasks += start(batcher, [value])
        for _ in range(5):
            await asyncio.sleep(0)
    function.gate.set()
    assert await outcomes(tasks) == [[2], [4], [6]]
    assert function.calls == [[1], [2, 3]]


@pytest.mark.parametrize("options", [{"max_delay": 0.001}, {"max_delay": NEVER, "max_size": 2}])
async def test_a_batch_that_is_due_starts_beside_a_running_one(options):
    function = Doubler(is_open=False)
    batcher, tasks = ag.Batcher(function, **options), []
    async with asyncio.timeout(PATIENCE):
        for value in ([1], [2, 3]):
            tasks += start(batcher, value)
            await function.entered.acquire()
    function.gate.set()
    assert await outcomes(tasks) == [[2], [4, 6]]


async def test_max_concurrent_holds_for_retries_too():
    running = peak = 0

    async def function(inputs):
        nonlocal running, peak
        running += 1
        peak = max(peak, running)
        await asyncio.sleep(0)
        running -= 1
        return await Doubler()(inputs)

    batcher = ag.Batcher(function, max_size=4, max_delay=0, max_concurrent=1)
    results = await outcomes(start(batcher, *([n] for n in range(-1, 11))))
    assert (results[1:], peak) == ([[2 * n] for n in range(11)], 1)


async def test_a_bad_input_fails_its_own_caller_alone():
    function = Doubler()
    results = await outcomes(start(ag.Batcher(function), *([n] for n in range(-1, 15))))
    assert str(results[0]) == "negative: [-1]"
    assert results[1:] == [[2 * n] for n in range(15)]
    assert len(function.calls) == 9  # two for each halving


async def test_a_retry_that_nobody_waits_for_gives_its_place_up():
    async def function(inputs):
        if len(inputs["x"]) > 1:
            raise ValueError("too many")
        if inputs["x"] == 1:
            await asyncio.Event().wait()
        return {"y": inputs["x"]}

    batcher = ag.Batcher(function, max_concurrent=1)
    late, answer = await outcomes(start(batcher, [1], timeout=0.05) + start(batcher, [2]))
    assert (type(late), answer) == (errors.DeadlineExceededError, [2])


async def test_a_deadline_and_a_cancellation_leave_the_others_running():
    function = Doubler(is_open=False)
    batcher = ag.Batcher(function)
    tasks = start(batcher, [1], timeout=0.05) + start(batcher, [2], [3])
    await function.entered.acquire()
    tasks[1].cancel()
    late, cancelled = await outcomes(tasks[:2])
    assert isinstance(late, errors.DeadlineExceededError)
    assert isinstance(cancelled, asyncio.CancelledError)
    function.gate.set()
    assert await outcomes(tasks[2:]) == [[6]]
    assert (len(function.calls), function.cancelled) == (1, 0)


async def test_the_last_caller_to_leave_cancels_the_call_and_awaits_its_clean_up():
    function = Doubler(is_open=False)
    batcher = ag.Batcher(function)
    async with anyio.create_task_group() as group:
        for value in (1, 2):
            group.start_soon(batcher.run, {"x": [value]})
        await function.entered.acquire()
        group.cancel_scope.cancel()
    assert function.cancelled == 1
    assert not other_tasks()


async def test_a_call_that_leaves_before_its_turn_is_not_computed():
    function = Doubler(is_open=False)
    batcher = ag.Batcher(function, max_concurrent=1)
    tasks = start(batcher, [1])
    await function.entered.acquire()
    tasks += start(batcher, [2])
    (late,) = await outcomes(start(batcher, [3], timeout=0.001))
    function.gate.set()
    assert await outcomes(tasks) == [[2], [4]]
    assert isinstance(late, TimeoutError)
    assert function.calls == [[1], [2]]


async def test_a_function_that_is_cancelled_from_within_fails_its_callers():
    async def function(inputs):
        raise asyncio.CancelledError

    results = await outcomes(start(ag.Batcher(function), [1], [2]))
    assert [type(each) for each in results] == [errors.CancelledError] * 2


async def test_what_has_no_rows_goes_unmerged():
    async def total(inputs):
        return {"y": np.sum(inputs["x"])}

    assert await outcomes(start(ag.Batcher(total), [1, 2], [3], 4, 5, [])) == [3, 3, 4, 5, 0]


async def test_only_a_lone_call_runs_in_its_callers_context():
    user = contextvars.ContextVar("user", default=0)

    async def function(inputs):
        return {"y": np.full(len(inputs["x"]), user.get())}

    batcher = ag.Batcher(function)
    user.set(7)
    assert await outcomes(start(batcher, [1])) == [[7]]
    assert await outcomes(start(batcher, [1], [2])) == [[0], [0]]


async def test_it_fronts_a_session_and_loses_nothing_of_its_inputs():
    with ag.Graph() as graph:
        text, number = ops.placeholder("string", [None]), ops.placeholder("int64", [None])
    async with ag.Session(graph) as session:
        batcher = ag.Batcher(lambda feeds: session.run((text, [number]), feeds))
        given = [(["a\0"], [2**62 + 1]), (["é"], [3]), (["b", "c"], [2**62 + 1, 1.0])]
        calls = [batcher.run({text: words, number: numbers}) for words, numbers in given]
        *results, ragged = await asyncio.gather(
            *calls, batcher.run({text: ["a"], number: [[1], []]}), return_exceptions=True
        )
    for (words, numbers), (got_words, [got_numbers]) in zip(given, results, strict=True):
        assert got_words.tolist() == [each.encode() for each in words]
        assert got_numbers.tolist() == numbers
    assert results[0][0].base is None
    assert "not a rectangular array" in str(ragged)


@pytest.mark.parametrize("options", [{"max_size": 0}, {"max_delay": -1}, {"max_concurrent": 0}])
def test_bad_options_are_named(options):
    with pytest.raises(errors.InvalidArgumentError, match=next(iter(options))):
        ag.Batcher(Doubler(), **options)
