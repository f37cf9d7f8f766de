"""Timing several runtimes in alternating rounds, so that a change in the machine affects all."""

import asyncio
import contextlib
import statistics
from time import perf_counter

import numpy as np

from benchmarks.cases import check_close
from benchmarks.runtimes import opened

ROUNDS = 9
SECONDS_PER_TURN = 0.25
PAUSE = 0.15  # for the last runtime's threads to stop spinning
WARM_UP_CALLS = 5
WARM_UP_PAUSE = 2.0  # for plans to be specialised in the background


@contextlib.asynccontextmanager
async def checked_calls(case, export, ways, callers=1):
    """A warmed-up call for each way. Each must give what the first does, before and after."""
    async with opened(ways, export, case.inputs(export), callers) as calls:
        expected = await calls[ways[0]]()

        async def check_all():
            for way, call in calls.items():
                for result in await asyncio.gather(*(call() for _ in range(callers))):
                    check_close(result, expected, case.tolerance, f"{case.title}: {way}")

        for _ in range(WARM_UP_CALLS):
            await check_all()
        await asyncio.sleep(WARM_UP_PAUSE)
        yield calls
        await check_all()  # A plan that was specialised meanwhile runs other code.


async def take_turns(calls, measure, rounds):
    """For each way, what `measure` gave for its call in each round."""
    figures = {way: [] for way in calls}
    for _ in range(rounds):
        for way, call in calls.items():
            await asyncio.sleep(PAUSE)
            figures[way].append(await measure(call))
    return figures


async def call_times(call, seconds):
    """The time of each of one caller's calls, but for the first, which wakes the threads."""
    await call()
    marks = [perf_counter()]
    while marks[-1] - marks[0] < seconds:
        await call()
        marks.append(perf_counter())
    return np.diff(marks)


async def median_times(case, export, ways):
    """For each way, the median time of one caller's calls in each round."""

    async def measure(call):
        return np.median(await call_times(call, SECONDS_PER_TURN))

    async with checked_calls(case, export, ways) as calls:
        return await take_turns(calls, measure, ROUNDS)


def quickest(times, ways):
    return min(ways, key=lambda way: statistics.median(times[way]))


def ratio(numerators, denominators):
    """The median of each round's own ratio."""
    return statistics.median(a / b for a, b in zip(numerators, denominators, strict=True))
