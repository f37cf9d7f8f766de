"""Measuring a work item several times, to get one typical run."""

import contextlib
import statistics
import tracemalloc
from collections.abc import Callable

from asyncgraph.cluster.single_machine import SingleMachine
from asyncgraph.cluster.work_item import WorkItem
from asyncgraph.errors import DeadlineExceededError
from asyncgraph.reports.metadata import RunMetadata


async def typical_run(
    machine: SingleMachine, item: WorkItem, warmup: int, runs: int, after_each: Callable[[], None]
) -> RunMetadata:
    """The steps of a run of about the median duration, and each node's median times.

    Memory comes from one more run, under `tracemalloc`, which would distort the times. That is
    left running, as stopping it beside other threads is not safe. If it makes that run time out,
    temporaries are left unmeasured.
    """
    await machine.initialize(item)
    for _ in range(warmup):
        await machine.run()
        after_each()
    typical = await machine.run()  # Only one run is kept, as its steps can be many.
    durations, costs = [typical.duration], [typical.cost_graph]
    after_each()
    for _ in range(runs - 1):
        latest = await machine.run()
        durations.append(latest.duration)
        costs.append(latest.cost_graph)
        median = statistics.median(durations)
        if abs(latest.duration - median) < abs(typical.duration - median):
            typical = latest
        after_each()
    weighed = typical
    tracemalloc.start()
    with contextlib.suppress(DeadlineExceededError):
        weighed = await machine.run(temporaries=True)
    after_each()

    typical.peak_memory = weighed.peak_memory
    typical.cost_graph = {
        name: node._replace(
            compute_time=statistics.median(each.get(name, node).compute_time for each in costs),
            wait_time=statistics.median(each.get(name, node).wait_time for each in costs),
            temporary_memory=weighed.cost_graph.get(name, node).temporary_memory,
        )
        for name, node in typical.cost_graph.items()
    }
    return typical
