"""Measuring a work item several times, to get one typical run."""

import contextlib
import statistics
import tracemalloc
from collections.abc import Callable, Mapping, Sequence

from asyncgraph.errors import DeadlineExceededError
from asyncgraph.graph.measurements import CostNode
from asyncgraph.profiling.single_machine import SingleMachine
from asyncgraph.profiling.work_item import WorkItem
from asyncgraph.reports.metadata import RunMetadata


async def typical_run(
    machine: SingleMachine, item: WorkItem, warmup: int, runs: int, after_each: Callable[[], None]
) -> RunMetadata:
    """The steps of a run of about the median duration, and each node's median times.

    Memory comes from one more run, under `tracemalloc`, which would distort the times. That is
    left running, as stopping it beside other threads is not safe. That run is on NumPy, so
    nodes that were timed on another engine get no temporaries. If it times out, none do, and the
    result's `temporaries` is false.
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
    with_memory = typical
    tracemalloc.start()
    with contextlib.suppress(DeadlineExceededError):
        with_memory = await machine.run(temporaries=True)
    after_each()

    typical.peak_memory, typical.temporaries = with_memory.peak_memory, with_memory.temporaries
    typical.cost_graph = {
        name: _typical_cost(node, costs, with_memory.cost_graph.get(name, node))
        for name, node in typical.cost_graph.items()
    }
    return typical


def _typical_cost(
    node: CostNode, costs: Sequence[Mapping[str, CostNode]], with_memory: CostNode
) -> CostNode:
    """A node can change engines between runs, and only figures from its own are used."""
    timed = [each[node.name] for each in costs if node.name in each]
    timed = [each for each in timed if each.engine == node.engine]
    return node._replace(
        compute_time=statistics.median(each.compute_time for each in timed),
        wait_time=statistics.median(each.wait_time for each in timed),
        temporary_memory=with_memory.temporary_memory
        if with_memory.engine == node.engine
        else None,
    )
