"""The models of one server, whatever the protocol: their lifetime, and the way in to them."""

import asyncio
import contextlib
import hmac
import reprlib
from collections.abc import Awaitable, Callable, Mapping
from contextvars import Context

from asyncgraph import errors
from asyncgraph.serving.admission import RequestCounter
from asyncgraph.serving.buffered_bytes import BufferedBytes
from asyncgraph.serving.settings import Settings
from asyncgraph.serving.telemetry import Metrics
from asyncgraph.serving.versions.manager import Model
from asyncgraph.serving.versions.sources import GraphModel, ModelPath


class Service:
    """One task owns the models. It loads them, polls their folders, and closes them as it ends.

    So they are closed even if nobody calls `stop`, as when an app is mounted with no lifespan.
    """

    def __init__(
        self, sources: Mapping[str, ModelPath | GraphModel], settings: Settings, metrics: Metrics
    ) -> None:
        self.settings = settings
        self.metrics = metrics
        self.buffered = BufferedBytes(settings.max_buffered_bytes)
        metrics.watch_memory(self.buffered, settings.memory_budget)
        self.answers = RequestCounter()  # the large ones that are being sent
        self.models = {name: Model(name, it, settings, metrics) for name, it in sources.items()}
        self.watchers: list[Callable[[], Awaitable[None]]] = []  # of `is_ready`
        self.after_drain: list[Callable[[], None]] = []  # which end the requests that are left
        self.starts_on_demand = True  # as an app that is mounted in another is not told to
        self.is_started = False
        self.is_draining = False
        self._owner: asyncio.Task[None] | None = None
        self._started: asyncio.Future[None] | None = None

    @property
    def is_ready(self) -> bool:
        return not self.is_draining and all(model.is_ready for model in self.models.values())

    async def start(self) -> None:
        """Wait until the models are loaded, and have that begin if it has not."""
        if self._started is None or self._owner is None or self._owner.done():
            self.is_draining = False
            self._started = asyncio.get_running_loop().create_future()
            self._started.add_done_callback(lambda it: it.exception())  # Its caller may be gone.
            # Not in the context of the request that happened to come first.
            self._owner = asyncio.create_task(self._own(self._started), context=Context())
        await asyncio.shield(self._started)

    async def stop(self, grace: float) -> None:
        """Refuse new requests, give those in flight `grace` seconds, and close the models."""
        self.is_draining = True
        try:
            await self._tell_watchers()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(grace):
                    for model in self.models.values():
                        await model.requests.until_empty()
                    await self.answers.until_empty()
        finally:
            for end_requests in self.after_drain:
                end_requests()
            if self._owner is not None:
                if not self._owner.cancelling():
                    self._owner.cancel()
                await asyncio.wait([self._owner])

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
        if name not in self.models:
            raise errors.NotFoundError(f"there is no model {reprlib.repr(name)}")
        return self.models[name]

    async def _own(self, started: asyncio.Future[None]) -> None:
        outcome: Exception = errors.UnavailableError("the server stopped before it had started")
        try:
            for model in self.models.values():
                await model.load()
            self.is_started = True
            started.set_result(None)
            await self._tell_watchers()
            async with asyncio.TaskGroup() as group:
                if self.settings.poll_seconds is not None:
                    for model in self.models.values():
                        group.create_task(self._poll(model, self.settings.poll_seconds))
                await asyncio.Event().wait()
        except errors.GraphError as error:
            outcome = error
        finally:
            self.is_started = False
            await asyncio.gather(*(model.close() for model in self.models.values()))
            if not started.done():
                started.set_exception(outcome)

    async def _poll(self, model: Model, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            was_ready = model.is_ready
            await model.refresh()
            if model.is_ready != was_ready:
                await self._tell_watchers()

    async def _tell_watchers(self) -> None:
        for watcher in self.watchers:
            await watcher()
