"""The models of one server by name, and the change from one configuration to the next.

A change is all or nothing. Whatever it needs is loaded beside what is serving, and only then does
it take over, with no wait in between. So no request fails because of it.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any

from asyncgraph.errors import GraphError, InvalidArgumentError
from asyncgraph.formats.signatures import listed
from asyncgraph.serving.settings import Settings
from asyncgraph.serving.telemetry import Metrics
from asyncgraph.serving.versions.model import Model
from asyncgraph.serving.versions.sources import Sources
from asyncgraph.serving.versions.version_set import VersionSet

_log = logging.getLogger("asyncgraph.serving")


class Catalog:
    def __init__(
        self, settings: Settings, metrics: Metrics, on_change: Callable[[], Awaitable[None]]
    ) -> None:
        """`on_change` is called when a model may have become ready."""
        self.models: dict[str, Model] = {}
        self._settings = settings
        self._metrics = metrics
        self._on_change = on_change
        self._changing = asyncio.Lock()
        self._leaving: list[Model] = []  # which no longer have a name, but still have requests
        self._tasks: set[asyncio.Task[None]] = set()

    def begin_with(self, sources: Sources) -> None:
        """The first configuration, before anything is loaded."""
        settings = self._settings
        independent = settings.batching.assume_independent if settings.batching else ()
        for entries, role in ((independent, "assumed independent"), (settings.watch, "watched")):
            for entry in filter(None, entries):
                if entry.partition(":")[0] not in sources:
                    raise InvalidArgumentError(
                        f"{entry!r} is {role}, but the models are {listed(sources)}"
                    )
        self.models = {
            name: Model(VersionSet(name, source, settings, self._metrics), settings.max_pending)
            for name, source in sources.items()
        }

    async def load(self) -> None:
        await self._load_each([model.versions.load for model in self.models.values()])
        for model in self.models.values():
            self._start(self._poll(model))

    async def change(self, sources: Sources) -> None:
        """It goes on if its caller is cancelled, and ends only with the catalog."""
        await asyncio.shield(self._start(self._change(sources)))

    async def until_idle(self) -> None:
        for model in [*self.models.values(), *self._leaving]:
            await model.requests.until_empty()

    async def close(self) -> None:
        """At once: the requests that are left fail."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        leaving, self._leaving = self._leaving, []
        await asyncio.gather(*(it.versions.close() for it in [*self.models.values(), *leaving]))

    async def _change(self, sources: Sources) -> None:
        async with self._changing, contextlib.AsyncExitStack() as stack:
            old = self.models
            staged: dict[str, VersionSet] = {}
            for name, source in sources.items():
                if name in old and old[name].versions.source == source:
                    continue
                if name in old:
                    await stack.enter_async_context(old[name].updating)
                serving = old[name].versions if name in old else None
                staged[name] = VersionSet(name, source, self._settings, self._metrics, serving)
            for versions in staged.values():
                await versions.require_folders()
            try:
                await self._load_each([versions.stage for versions in staged.values()])
            except BaseException:
                await asyncio.gather(*(versions.close() for versions in staged.values()))
                raise

            self.models = {name: old[name] for name in sources if name in old}
            for name, versions in staged.items():
                versions.take_over()
                if name in old:
                    old[name].versions = versions
                else:
                    self.models[name] = Model(versions, self._settings.max_pending)
                    self._start(self._poll(self.models[name]))
            for name in old.keys() - sources.keys():
                self._leaving.append(old[name])
                self._start(self._remove(old[name]))
        if staged or old.keys() != sources.keys():
            _log.info("the model configuration has changed; serving %s", listed(sources))
            await self._on_change()

    async def _load_each(self, loads: Iterable[Callable[[], Awaitable[None]]]) -> None:
        turns = asyncio.Semaphore(self._settings.concurrent_loads)

        async def in_turn(load: Callable[[], Awaitable[None]]) -> None:
            async with turns:
                await load()

        try:
            async with asyncio.TaskGroup() as group:
                for load in loads:
                    group.create_task(in_turn(load))
        except ExceptionGroup as failures:
            first = failures.exceptions[0]
            raise first from first.__cause__

    async def _poll(self, model: Model) -> None:
        while (seconds := self._settings.poll_seconds) is not None:
            await asyncio.sleep(seconds)
            if self.models.get(model.name) is not model:
                return
            was_ready = model.versions.is_ready
            await model.refresh()
            if model.versions.is_ready != was_ready:
                await self._on_change()

    async def _remove(self, model: Model) -> None:
        await model.requests.until_empty()
        async with model.updating:
            await model.versions.close()
        self._leaving.remove(model)
        _log.info("unloaded %r", model.name)

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._note_end)
        return task

    def _note_end(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        error = None if task.cancelled() else task.exception()
        if error is not None and not isinstance(error, GraphError):
            _log.error("managing the models failed", exc_info=error)
