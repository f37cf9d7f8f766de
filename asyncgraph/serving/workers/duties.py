"""What a worker does beside serving. It polls, as shared memory has no events."""

import asyncio
import os
from collections.abc import Callable

from asyncgraph.serving.service import Service
from asyncgraph.serving.workers.group import WorkerGroup
from asyncgraph.serving.workers.totals import Totals

_POLL_SECONDS = 0.05


class Duties:
    def __init__(self, service: Service, group: WorkerGroup) -> None:
        self._service = service
        self._group = group
        self._totals = Totals(group, service.metrics.registry)
        service.metrics.totals = self._totals.collect
        service.watchers.insert(0, self._report)

    async def run(self, show_life: Callable[[], None], reload: Callable[[], None]) -> None:
        """Until it is cancelled, or the supervisor is gone."""
        group, service = self._group, self._service
        reloads, was_ready = group.own.reloads_done, False
        try:
            while os.getppid() == group.supervisor:
                show_life()
                self._totals.store_if_due()
                if group.common.reloads_asked != reloads:
                    reloads = group.common.reloads_asked
                    reload()
                await self._report()
                if service.is_ready != was_ready:
                    was_ready = service.is_ready
                    await service.tell_watchers()
                await asyncio.sleep(_POLL_SECONDS)
            group.remove_folder()
        finally:
            self._totals.store()

    async def _report(self) -> None:
        group = self._group
        group.own.is_started = self._service.is_started
        group.own.is_ready = self._service.is_ready_here
        if all(slot.is_started for slot in group.slots):
            group.common.has_served = True
