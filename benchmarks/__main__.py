"""Run the benchmarks, and print Markdown tables. The exit status is 1 if a goal is missed."""

import argparse
import asyncio
import sys
from functools import partial

from benchmarks import workloads
from benchmarks.compare import compare
from benchmarks.scaling import seconds_per_stage

# The work, whether the optimisers are on, and the least speed against TensorFlow.
GOALS = [
    ("feed two scalars, fetch their sum", workloads.feed_and_fetch, True, 8),
    ("random sum tree, 4,096 leaves", partial(workloads.sum_tree, 4096), True, 1.2),
    ("MLP 128-256-256-10, one row", partial(workloads.mlp, [128, 256, 256, 10], 1), True, 4),
    ("the tree with both optimisers off", partial(workloads.sum_tree, 4096), False, 0.25),
]

REFERENCE = [
    ("BM_FeedInputFetchOutput", workloads.feed_and_fetch),
    *(
        (f"BM_const_identity/{width}/{readers}", partial(workloads.const_identity, width, readers))
        for width, readers in [(1, 1), (1, 100), (100, 1), (100, 100)]
    ),
    *(
        (f"BM_executor/{width}/{depth}", partial(workloads.no_ops, width, depth))
        for width, depth in [(16, 1024), (32, 8192), (1024, 16), (8192, 32), (1024, 1024)]
    ),
]

SCALING = [
    *((f"BM_executor/1024/{n}", partial(workloads.no_ops, 1024, n)) for n in (64, 256, 1024)),
    *((f"chain of {n:,} sums", partial(workloads.chain, n)) for n in (10_000, 100_000)),
]


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def timings(result):
    speed = f"{result.speed:,.0f}x" if result.speed >= 100 else f"{result.speed:.3g}x"
    if result.optimised_away_by:
        speed += f" (optimised away by {' and '.join(result.optimised_away_by)})"
    return duration(result.theirs), duration(result.ours), speed


async def goals():
    header("Work", "TensorFlow", "asyncgraph", "Speed", "Goal")
    all_met = True
    for name, build, optimize, goal in GOALS:
        result = await compare(build(), optimize)
        all_met &= result.speed >= goal
        row(name, *timings(result), f"{goal}x" + ("" if result.speed >= goal else ", MISSED"))
    return all_met


async def reference():
    for optimize in (True, False):
        title = f"Optimisers {'on' if optimize else 'off'}"
        header(title, "Nodes", "TensorFlow", "asyncgraph", "Speed")
        for name, build in REFERENCE:
            workload = build()
            row(name, f"{len(workload.graph.nodes):,}", *timings(await compare(workload, optimize)))
    return True


async def scaling():
    header("µs per node", "Nodes", "Load", "Plan", "Run", "Plan, unoptimised", "Run, unoptimised")
    for name, build in SCALING:
        workload = build()
        count = len(workload.graph.nodes)
        optimised = await seconds_per_stage(workload, optimize=True)
        _, *plain = await seconds_per_stage(workload, optimize=False)
        row(name, f"{count:,}", *(f"{each / count * 1e6:.2f}" for each in (*optimised, *plain)))
    return True


def main():
    suites = {suite.__name__: suite for suite in (goals, reference, scaling)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", choices=suites, action="append", help="run just this suite")
    passed = [asyncio.run(suites[name]()) for name in parser.parse_args().only or suites]
    sys.exit(0 if all(passed) else 1)


main()
