"""Regions that hold the interpreter's lock, in this process and in workers."""

import statistics
from time import perf_counter

import numpy as np

import asyncgraph as ag

ROUNDS = 9


def two_scalar_loops():
    with ag.Graph() as graph:
        turns = ag.ops.placeholder("int64", [], name="turns")
        results = [
            ag.ops.while_loop(
                lambda i, x: i < turns,
                lambda i, x, factor=factor: (i + 1, (x * factor + 1) % 1_000_003),
                [np.int64(0), np.int64(1)],
            )[1]
            for factor in (31, 37)
        ]
    return graph, results


async def on_each_backend(turns):
    """The median times on `python` and on `process`, and the median of each round's ratio."""
    graph, results = two_scalar_loops()

    async def timed(session):
        start = perf_counter()
        values = await session.run(results, {"turns": turns})
        return perf_counter() - start, values

    async with (
        ag.Session(graph, backend="python") as here,
        ag.Session(graph, backend="process") as apart,
    ):
        rounds = []
        for _ in range(1 + ROUNDS):  # The first starts the workers.
            (one, expected), (other, values) = await timed(here), await timed(apart)
            assert values == expected
            rounds.append((one, other, one / other))
    return tuple(map(statistics.median, zip(*rounds[1:], strict=True)))
