"""Putting the workers' measurements of one run on one clock."""

import time
from collections.abc import Iterable

from asyncgraph.distributed.placement import device_of
from asyncgraph.distributed.plan import RemotePlan
from asyncgraph.graph.measurements import Span
from asyncgraph.reports.metadata import RunMetadata


def begin_measuring(metadata: RunMetadata, plan: RemotePlan) -> None:
    metadata.started_at = time.time()
    metadata.partition_graphs = {device_of(task): it.graph for task, it in plan.shares.items()}


def add_measurements(total: RunMetadata, part: RunMetadata, clock_offset: float) -> None:
    if not part.started_at:  # It was stopped before its first node.
        return
    shift = max(part.started_at - clock_offset - total.started_at, 0.0)
    steps = [
        step._replace(
            start=step.start + shift, end=step.end + shift, spans=_shifted(step.spans, shift)
        )
        for step in part.step_stats
    ]
    steps = sorted([*total.step_stats, *steps], key=lambda step: step.end)
    total.step_stats = steps[: total.max_steps]
    total.dropped_steps += part.dropped_steps + len(steps) - len(total.step_stats)
    total.duration = max(total.duration, part.duration + shift)
    total.peak_memory |= part.peak_memory
    total.cost_graph |= part.cost_graph


def _shifted(spans: Iterable[Span], shift: float) -> tuple[Span, ...]:
    return tuple(Span(start + shift, end + shift, thread) for start, end, thread in spans)
