"""The models of one server, whatever the protocol: their lifetime, and the way in to them."""

import asyncio
import contextlib
import hmac
import logging
import reprlib
from collections.abc import Awaitable, Callable, Mapping
from contextvars import Context

from asyncgraph import errors
from asyncgraph.serving.admission import RequestCounter
from asyncgraph.serving.buffered_bytes import BufferedBytes
from asyncgraph.serving.catalog import Catalog
from asyncgraph.serving.pipelines import Pipeline
from asyncgraph.serving.settings import Settings
from asyncgraph.serving.telemetry import Levels, Metrics, Tracing
from asyncgraph.serving.versions.model import Model
from asyncgraph.serving.versions.sources import Sources

_BUFFERED_BODIES = 4  # of the largest size, by default

_log = logging.getLogger("asyncgraph.serving")


class Service:
    """One task owns the models. It opens a pipeline, loads them, and closes all as it ends.

    So they are closed even if nobody calls `stop`, as when an app is mounted with no lifespan.
    """

    def __init__(self, sources: Sources | Pipeline, settings: Settings, metrics: Metrics) -> None:
        self.sources = sources  # as they were at first
        self.settings = settings
        self.metrics = metrics
        self.tracing = Tracing()
        limit = settings.max_buffered_bytes or _BUFFERED_BODIES * settings.max_body_bytes
        self.buffered = BufferedBytes(limit)
        self.answers = RequestCounter()  # the large ones that are being sent
        self.catalog = Catalog(settings, metrics, self.tell_watchers)
        if not isinstance(sources, Pipeline):
            self.catalog.begin_with(sources)
        metrics.read_levels = self._levels
        self.watchers: list[Callable[[], Awaitable[None]]] = []  # of `is_ready`
        self.after_drain: list[Callable[[], None]] = []  # which end the requests that are left
        self.starts_on_demand = True  # as an app that is mounted in another is not told to
        self.is_started = False
        self.is_draining = False
        self._owner: asyncio.Task[None] | None = None
        self._started: asyncio.Future[None] | None = None

    @property
    def models(self) -> Mapping[str, Model]:
        return self.catalog.models

    @property
    def is_ready_here(self) -> bool:
        has_versions = all(model.versions.is_ready for model in self.models.values())
        return self.is_started and not self.is_draining and has_versions

    @property
    def is_ready(self) -> bool:
        workers = self.settings.workers
        return self.is_ready_here and (workers is None or workers.are_others_ready)

    async def start(self) -> None:
        """Wait until the models are loaded, and have that begin if it has not."""
        if self._started is None or self._owner is None or self._owner.done():
            self.is_draining = False
            self._started = asyncio.get_running_loop().create_future()
            self._started.add_done_callback(lambda it: it.exception())  # Its caller may be gone.
            # Not in the context of the request that happened to come first.
            self._owner = asyncio.create_task(self._own(self._started), context=Context())
        await asyncio.shield(self._started)

    async def start_on_demand(self) -> None:
        if self.is_started or self.is_draining or not self.starts_on_demand:
            return
        try:
            await self.start()
        except errors.GraphError as error:
            _log.error("cannot load the models: %s", error)
            raise errors.UnavailableError("the models cannot be loaded; the log says why") from None

    async def until_ended(self) -> None:
        """Other than by `stop`, it ends if a task that its pipeline owns has failed."""
        if self._owner is not None:
            await asyncio.wait([self._owner])

    async def stop(self, grace: float) -> None:
        """Refuse new requests, give those in flight `grace` seconds, and close the models."""
        self.is_draining = True
        try:
            await self.tell_watchers()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(grace):
                    await self.catalog.until_idle()
                    await self.answers.until_empty()
        finally:
            for end_requests in self.after_drain:
                end_requests()
            if self._owner is not None and not self._owner.cancelling():
                self._owner.cancel()
            await self.until_ended()

    async def reconfigure(self, sources: Sources) -> None:
        """Serve these models instead. If that raises, nothing has changed."""
        if self.is_draining or not self.is_started:
            raise errors.UnavailableError("the server is starting or shutting down")
        await self.catalog.change(sources)

    def authorize(self, header: str | bytes) -> None:
        """`header` is the value of the request's `authorization`."""
        if self.settings.token is None:
            return
        scheme, _, token = (header.encode() if isinstance(header, str) else header).partition(b" ")
        is_right = hmac.compare_digest(token.strip(), self.settings.token.encode())
        if scheme.lower() != b"bearer" or not is_right:
            raise errors.UnauthenticatedError("the request needs the server's bearer token")

    def model(self, name: str) -> Model:
        if self.is_draining:
            raise errors.UnavailableError("the server is shutting down")
        if (model := self.catalog.models.get(name)) is not None:
            return model
        if not (self.models or self.is_started):
            raise errors.UnavailableError("the server has not opened its models yet")
        raise errors.NotFoundError(f"there is no model {reprlib.repr(name)}")

    async def tell_watchers(self) -> None:
        for watcher in self.watchers:
            await watcher()

    async def _own(self, started: asyncio.Future[None]) -> None:
        outcome: Exception = errors.UnavailableError("the server stopped before it had started")
        cleanup = contextlib.AsyncExitStack()
        try:
            if isinstance(self.sources, Pipeline):
                self.catalog.begin_with(await cleanup.enter_async_context(self.sources()))
            cleanup.push_async_callback(self.catalog.close)
            await self.catalog.load()
            self.is_started = True
            started.set_result(None)
            await self.tell_watchers()
            await asyncio.Event().wait()
        except errors.GraphError as error:
            outcome = error
        finally:
            self.is_started = False
            # As if with no exception, or a pipeline's lines after its `yield` would be skipped.
            await cleanup.aclose()
            if not started.done():
                started.set_exception(outcome)

    def _levels(self) -> Levels:
        budget, models = self.settings.memory_budget, dict(self.models)
        return Levels(
            pending_requests={name: len(it.admission) for name, it in models.items()},
            model_version={
                name: it.versions.newest for name, it in models.items() if it.versions.is_ready
            },
            buffered_bytes=self.buffered.held,
            run_bytes=budget.held,
            run_bytes_limit=budget.total,
            runs_waiting_for_memory=budget.waiting,
        )
