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

import numpy as np

import asyncgraph as ag
from asyncgraph import ops

CANCELLED = 0.1
MAX_GROWTH = 1.1  # from the second fifth of the runs to the last
SAMPLES = 50


async def echo(x):
    await asyncio.sleep(0)
    return x


def build():
    """Each fetch, with what it should give. There are more combinations than plans are kept."""
    with ag.Graph() as graph:
        x = ops.placeholder("int64", [None, None], name="x")
        looped = ops.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x + 1), [0, x])[1]
        answers = {
            x * 2: lambda x: x * 2,
            ops.reduce_sum(x, 1): lambda x: x.sum(1),
            ops.transpose(x, [1, 0]): lambda x: x.T,
            looped: lambda x: x + 3,
            ops.call(echo, x, dtype="int64") - 1: lambda x: x - 1,
            ops.call(np.negative, x, dtype="int64"): lambda x: -x,
        }
    return graph, x, answers


def megabytes():
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


async def soak(runs, at_once):
    graph, x, answers = build()
    choices = [each for count in (1, 2) for each in itertools.permutations(answers, count)]
    chance, numbers, outcomes, sizes = random.Random(0), iter(range(runs)), Counter(), []

    async def one(number):
        fetches = chance.choice(choices)
        value = np.full(
            (chance.randint(1, 40), chance.randint(1, 8)), number
        )  # this caller's alone
        is_doomed = chance.random() < CANCELLED
        try:
            async with asyncio.timeout(0 if is_doomed else None):
                results = await session.run(fetches, {x: value})
        except TimeoutError:
            return "cancelled"
        pairs = zip(fetches, results, strict=True)
        return (
            "right"
            if all(np.array_equal(answers[it](value), got) for it, got in pairs)
            else "WRONG"
        )

    async def keep_running():
        for number in numbers:
            outcome = await one(number)
            outcomes[outcome] += 1
            if outcomes.total() % max(runs // SAMPLES, 1) == 0:
                sizes.append(megabytes())
                print(f"{outcomes.total():>11,} runs  {sizes[-1]:5.0f} MB", flush=True)

    async with (
        ag.Session(graph, max_plans=len(choices) - 1) as session,
        asyncio.TaskGroup() as group,
    ):
        for _ in range(at_once):
            group.create_task(keep_running())
    fifth = max(len(sizes) // 5, 1)
    early, late = statistics.median(sizes[fifth : 2 * fifth]), statistics.median(sizes[-fifth:])
    print(f"{dict(outcomes)}; memory went from {early:.0f} to {late:.0f} MB")
    return not outcomes["WRONG"] and late < MAX_GROWTH * early


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--at-once", type=int, default=10_000)
    given = parser.parse_args()
    try:
        sys.exit(0 if asyncio.run(soak(given.runs, given.at_once)) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
