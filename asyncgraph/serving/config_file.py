"""A file that lists the models to serve, and may change while they are served."""

import asyncio
import contextlib
import logging
import math
from pathlib import Path
from time import monotonic

from asyncgraph.errors import GraphError, NotFoundError, prefixed
from asyncgraph.formats.files import read_file
from asyncgraph.formats.serving.config import parse_model_config
from asyncgraph.serving.service import Service
from asyncgraph.serving.versions.sources import Sources, configured_sources
from asyncgraph.serving.workers.group import WorkerGroup

_APPLIED = "applied-config"

_log = logging.getLogger("asyncgraph.serving")


class ConfigFile:
    def __init__(self, path: Path, poll_seconds: float | None) -> None:
        self._path = path
        self._poll_seconds = poll_seconds
        self._data = read_file(path)  # as it was last tried
        self._first = self._parse()
        self._retry_at = math.inf
        self._complaint = ""  # the last, which a poll does not log again
        self._is_asked = asyncio.Event()

    def current(self, workers: WorkerGroup | None) -> Sources:
        """A worker that replaces another starts as the rest are, even if the file is now broken."""
        if workers is not None and (applied := workers.stored(_APPLIED)) is not None:
            self._data, self._first = applied
        return self._first

    def ask_to_reload(self) -> None:
        self._is_asked.set()

    async def follow(self, service: Service) -> None:
        """Until it is cancelled. Whatever is wrong with the file, the old models go on serving."""
        workers = service.settings.workers
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._poll_seconds):
                    await self._is_asked.wait()
            asked = workers.common.reloads_asked if workers else 0
            if self._is_asked.is_set():
                self._is_asked.clear()
                self._retry_at, self._complaint = -math.inf, ""
            try:
                await self._reload(service)
            except GraphError as error:
                if str(error) != self._complaint:
                    self._complaint = str(error)
                    _log.error("the model configuration stays as it was: %s", error)
            if workers is not None:  # So that its replacement reads no draft that is there by then.
                workers.own.reloads_done = asked

    async def _reload(self, service: Service) -> None:
        data = await asyncio.to_thread(read_file, self._path)
        if data == self._data and monotonic() < self._retry_at:
            return
        self._data, self._retry_at = data, math.inf
        sources = await asyncio.to_thread(self._parse)
        try:
            await service.reconfigure(sources)
        except GraphError as error:
            # A folder may be about to appear, and looking again costs less than loading again.
            wait = 0 if type(error) is NotFoundError else service.settings.load_retry_seconds
            self._retry_at = monotonic() + wait
            raise
        self._complaint = ""
        if (workers := service.settings.workers) is not None:
            workers.store(_APPLIED, (data, sources))

    def _parse(self) -> Sources:
        entries = parse_model_config(self._data, self._path)
        with prefixed(f"{self._path}: "):
            return configured_sources(entries)
