"""Keep one session busy for long, check every answer, and watch the memory. It needs Linux."""

import argparse
import asyncio
import itertools
import random
import re
import statistics
import sys
from collections import Counter
from pathlib import Path
from time import perf_counter

import numpy as np

import asyncgraph as ag
from asyncgraph import ops

CANCELLED = 0.1  # of the runs
UNUSUAL = 0.001  # of the runs: their fetches are drawn from more combinations than plans are kept
MAX_GROWTH = 1.1  # from the second fifth of the runs to the last
SAMPLES = 50


async def echo(x):
    await asyncio.sleep(0)
    return x


async def wait_for_ever(x):
    await asyncio.Event().wait()


def megabytes():
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


class Callers:
    def __init__(self, runs):
        with ag.Graph() as self.graph:
            x = self.x = ops.placeholder("int64", [None, None])
            looped = ops.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x + 1), [0, x])[1]
            self.answers = {
                x * 2: lambda x: x * 2,
                ops.reduce_sum(x, 1): lambda x: x.sum(1),
                ops.transpose(x, [1, 0]): lambda x: x.T,
                looped: lambda x: x + 3,
                ops.call(echo, x, dtype="int64") - 1: lambda x: x - 1,
                ops.call(np.negative, x, dtype="int64"): lambda x: -x,
            }
            self.endless = ops.call(wait_for_ever, x)
        self.usual = [each for n in (1, 2) for each in itertools.combinations(self.answers, n)]
        self.unusual = list(itertools.permutations(self.answers, 4))
        self.chance = random.Random(0)
        self.numbers = iter(range(runs))
        self.sample_every = max(runs // SAMPLES, 1)
        self.latency = 0.01  # of the last run that was answered
        self.outcomes, self.sizes = Counter(), []

    async def keep_calling(self, session):
        chance = self.chance
        for number in self.numbers:
            fetches = chance.choice(self.unusual if chance.random() < UNUSUAL else self.usual)
            # No other caller has this value.
            value = np.full((chance.randint(1, 40), chance.randint(1, 8)), number)
            call = self.cancel if chance.random() < CANCELLED else self.check
            self.note(await call(session, fetches, value))

    async def check(self, session, fetches, value):
        start = perf_counter()
        results = await session.run(fetches, {self.x: value})
        self.latency = perf_counter() - start
        pairs = zip(fetches, results, strict=True)
        is_right = all(np.array_equal(self.answers[it](value), got) for it, got in pairs)
        return "right" if is_right else "WRONG"

    async def cancel(self, session, fetches, value):
        """At any stage of the run, by its own deadline or by the caller's."""
        seconds = self.chance.uniform(0, 2 * self.latency)
        own, callers = self.chance.sample([seconds, None], 2)
        try:
            async with asyncio.timeout(callers):
                await session.run([*fetches, self.endless], {self.x: value}, timeout=own)
        except TimeoutError:
            return "cancelled"
        return "WRONG"

    def note(self, outcome):
        self.outcomes[outcome] += 1
        if self.outcomes.total() % self.sample_every == 0:
            self.sizes.append(megabytes())
            print(f"{self.outcomes.total():>11,} runs  {self.sizes[-1]:5.0f} MB", flush=True)


async def soak(runs, at_once):
    callers = Callers(runs)
    async with ag.Session(callers.graph) as session, asyncio.TaskGroup() as group:
        for _ in range(at_once):
            group.create_task(callers.keep_calling(session))
    sizes = callers.sizes
    fifth = max(len(sizes) // 5, 1)
    early = statistics.median(sizes[fifth : 2 * fifth] or sizes)
    late = statistics.median(sizes[-fifth:])
    print(f"{dict(callers.outcomes)}; memory went from {early:.0f} to {late:.0f} MB")
    return not callers.outcomes["WRONG"] and late < MAX_GROWTH * early


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--at-once", type=int, default=10_000)
    given = parser.parse_args()
    if min(given.runs, given.at_once) < 1:
        parser.error("--runs and --at-once must be at least 1")
    try:
        sys.exit(0 if asyncio.run(soak(given.runs, given.at_once)) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
