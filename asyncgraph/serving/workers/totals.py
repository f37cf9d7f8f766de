"""The metrics of all workers together.

Each stores its own, every second and whenever any is scraped. A replacement counts on from what it
finds stored, so no total ever falls. The library's multiprocess mode would miss our collectors.
"""

import asyncio
import contextlib
import math
from collections.abc import Iterable
from time import monotonic

from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from asyncgraph.serving.workers.group import WorkerGroup

_STORING_SECONDS = 1.0
_PATIENCE_SECONDS = 1.0  # for a worker that is busy; its last figures are then used
_CUMULATIVE = ("counter", "histogram", "summary")
_NOT_SUMMED = ("asyncgraph_model_version", "process_start_time_seconds", "process_max_fds")


class _Collected(Collector):
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


class Totals:
    def __init__(self, group: WorkerGroup, own: Collector) -> None:
        self._group = group
        self._own = own
        earlier = group.stored(f"metrics-{group.index}") or ()
        self._inherited = [family for family in earlier if family.type in _CUMULATIVE]
        self._stored_at = -math.inf

    def store_if_due(self) -> None:
        is_asked = self._scrapes() > self._group.own.scrapes_answered
        if is_asked or monotonic() > self._stored_at + _STORING_SECONDS:
            self.store()

    def store(self) -> None:
        group, scrapes = self._group, self._scrapes()
        group.store(f"metrics-{group.index}", _merged([*self._inherited, *self._own.collect()]))
        group.own.scrapes_answered, self._stored_at = scrapes, monotonic()

    async def collect(self) -> Collector:
        group = self._group
        group.own.scrapes_asked += 1
        scrapes = self._scrapes()
        self.store()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while any(slot.scrapes_answered < scrapes for slot in group.slots):  # noqa: ASYNC110
                    await asyncio.sleep(0.005)
        stored = (group.stored(f"metrics-{index}") or () for index in range(len(group.slots)))
        return _Collected(_merged(family for each in stored for family in each))

    def _scrapes(self) -> int:
        return sum(slot.scrapes_asked for slot in self._group.slots)


def _merged(families: Iterable[Metric]) -> list[Metric]:
    """Values are summed. Where that makes no sense, the least stands for all."""
    merged: dict[str, Metric] = {}
    positions: dict[tuple[str, frozenset[tuple[str, str]]], int] = {}
    for family in families:
        if family.name not in merged:
            merged[family.name] = Metric(
                family.name, family.documentation, family.type, family.unit
            )
        samples = merged[family.name].samples
        for sample in family.samples:
            at = positions.setdefault((sample.name, frozenset(sample.labels.items())), len(samples))
            if at == len(samples):
                samples.append(sample)
            else:
                is_summed = family.name not in _NOT_SUMMED and not sample.name.endswith("_created")
                values = samples[at].value, sample.value
                samples[at] = sample._replace(value=sum(values) if is_summed else min(values))
    return list(merged.values())
