"""Measuring a work item several times, to get one typical run."""

import statistics
import tracemalloc
from collections.abc import Callable

from asyncgraph.cluster.single_machine import SingleMachine
from asyncgraph.cluster.work_item import WorkItem
from asyncgraph.reports.metadata import RunMetadata


async def typical_run(
    machine: SingleMachine, item: WorkItem, warmup: int, runs: int, after_each: Callable[[], None]
) -> RunMetadata:
    """The steps of the run with the median duration, and each node's median times.

    Memory comes from one more run, under `tracemalloc`, which would distort the times. That is
    left running, as stopping it beside other threads is not safe.
    """
    await machine.initialize(item)
    timed = []
    for _ in range(warmup + runs):
        timed.append(await machine.run())
        after_each()
    del timed[:warmup]
    tracemalloc.start()
    weighed = await machine.run(temporaries=True)
    after_each()

    typical = sorted(timed, key=lambda run: run.duration)[runs // 2]
    typical.peak_memory = weighed.peak_memory
    typical.cost_graph = {
        name: node._replace(
            compute_time=statistics.median(each.compute_time for each in samples),
            wait_time=statistics.median(each.wait_time for each in samples),
            temporary_memory=weighed.cost_graph.get(name, node).temporary_memory,
        )
        for name, node in typical.cost_graph.items()
        for samples in [[run.cost_graph.get(name, node) for run in timed]]
    }
    return typical
