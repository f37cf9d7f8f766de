"""Models that share the cores: among many callers, and with other busy processes."""

import asyncio
import contextlib
import subprocess
import sys
from statistics import median
from time import perf_counter

import numpy as np

from benchmarks.cases import CASES
from benchmarks.rounds import PAUSE, call_times, checked_calls, quickest, ratio, take_turns
from benchmarks.runtimes import OURS, tensorflow_ways
from benchmarks.tables import duration, header, row, verdict

MODELS = ("mlp", "encoder", "mobilenet")
LEAST_SPEED = 1
ROUNDS = 5

CALLERS = 32
SECONDS_WITH_CALLERS = 1.0
TICK = 0.001

BUSY_PROCESSES = 2
SECONDS_WHEN_BUSY = 0.5
MAX_BUSY_SECONDS = 60  # so that they end even if the benchmark is killed
SPIN = f"""
from time import monotonic
end = monotonic() + {MAX_BUSY_SECONDS}
print(flush=True)
while monotonic() < end:
    pass
"""


async def callers(cache, names):
    header(
        *(f"{CALLERS} callers", "TensorFlow, calls a second", "asyncgraph", "Speed", "Goal"),
        *("TensorFlow's lag", "Our lag"),
    )
    are_met = True
    for name in (name for name in names if name in MODELS):
        title, peers, times, lags = await _measure_pairs(name, cache, _time_and_lag, CALLERS)
        ways = quickest(times, peers), OURS
        speed = ratio(times[ways[0]], times[OURS])
        rates = (f"{1 / median(times[way]):,.0f}" for way in ways)
        goal = verdict(f"{LEAST_SPEED}x", speed >= LEAST_SPEED)
        row(title, *rates, f"{speed:.2f}x", goal, *(duration(median(lags[way])) for way in ways))
        are_met &= speed >= LEAST_SPEED
    return are_met


async def busy(cache, names):
    header(
        *(f"With {BUSY_PROCESSES} busy processes", "TensorFlow", "asyncgraph", "Speed", "Goal"),
        *("TensorFlow slowed by", "asyncgraph slowed by"),
    )
    are_met = True
    for name in (name for name in names if name in MODELS):
        title, peers, idle, times = await _measure_pairs(name, cache, _idle_and_busy_times)
        theirs, ours = times[quickest(times, peers)], times[OURS]
        speed = ratio(theirs, ours)
        slowdowns = ratio(theirs, idle[quickest(idle, peers)]), ratio(ours, idle[OURS])
        durations = duration(median(theirs)), duration(median(ours))
        goal = verdict(f"{LEAST_SPEED}x", speed >= LEAST_SPEED)
        row(title, *durations, f"{speed:.2f}x", goal, *(f"{each:.2f}x" for each in slowdowns))
        are_met &= speed >= LEAST_SPEED
    return are_met


async def _measure_pairs(name, cache, measure, callers=1):
    """The title, TensorFlow's ways, and each of `measure`'s two figures by way and round."""
    case = CASES[name]
    export = case.export(cache)
    peers = tensorflow_ways(export)
    async with checked_calls(case, export, [*peers, OURS], callers) as calls:
        pairs = await take_turns(calls, measure, ROUNDS)
    firsts, seconds = ({way: [pair[i] for pair in pairs[way]] for way in pairs} for i in (0, 1))
    return case.title, peers, firsts, seconds


async def _time_and_lag(call):
    """The seconds between answers, and the 99th percentile of how late a ticker wakes."""
    lags, answers, start = [], 0, perf_counter()

    async def keep_calling():
        nonlocal answers
        while perf_counter() < start + SECONDS_WITH_CALLERS:
            await call()
            answers += 1

    load = asyncio.gather(*(keep_calling() for _ in range(CALLERS)))
    while not load.done():
        before = perf_counter()
        await asyncio.sleep(TICK)
        lags.append(perf_counter() - before - TICK)
    await load
    return (perf_counter() - start) / answers, np.percentile(lags, 99)


async def _idle_and_busy_times(call):
    """Means, as a median would leave out the short calls that lost their core."""
    idle = np.mean(await call_times(call, SECONDS_WHEN_BUSY))
    with _busy_processes():
        await asyncio.sleep(PAUSE)
        return idle, np.mean(await call_times(call, SECONDS_WHEN_BUSY))


@contextlib.contextmanager
def _busy_processes():
    with contextlib.ExitStack() as stack:
        processes = []
        for _ in range(BUSY_PROCESSES):
            process = subprocess.Popen([sys.executable, "-S", "-c", SPIN], stdout=subprocess.PIPE)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
            process.stdout.readline()
        yield
        if any(process.poll() is not None for process in processes):
            raise RuntimeError("a busy process ended before the turn did")
