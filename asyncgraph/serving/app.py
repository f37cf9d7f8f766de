"""The ASGI application."""

import contextlib
import dataclasses
import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, Self, Unpack

from prometheus_client import CollectorRegistry
from starlette.types import ASGIApp, Receive, Scope, Send

from asyncgraph.batching import Batching
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.limits import DRAIN_SECONDS, MAX_BODY_BYTES, MAX_PENDING, Limits
from asyncgraph.serving.access_log import with_access_log
from asyncgraph.serving.pipelines import Pipeline
from asyncgraph.serving.rest.cors import with_cors
from asyncgraph.serving.rest.routes import RestApi
from asyncgraph.serving.service import Service
from asyncgraph.serving.settings import Settings
from asyncgraph.serving.telemetry import Metrics
from asyncgraph.serving.versions.sources import Source, Sources, named_sources
from asyncgraph.session import Session
from asyncgraph.session.session import SessionOptions


class App:
    """What `create_app` gives. Run it with any ASGI server on asyncio, or mount it in another app.

    Its models are loaded by its lifespan, by `async with`, or else by its first request.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        self._api = RestApi(service, self.lifespan)
        app: ASGIApp = self._api.route
        app = with_cors(app) if service.settings.cors else app
        self._app = with_access_log(app) if service.settings.access_log else app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    async def __aenter__(self) -> Self:
        try:
            await self._service.start()
        except BaseException:
            await self._service.stop(0)
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._service.stop(DRAIN_SECONDS)

    @contextlib.asynccontextmanager
    async def lifespan(self, outer: object = None) -> AsyncIterator[None]:
        """For the app that this one is mounted in: `FastAPI(lifespan=app.lifespan)`."""
        async with self:
            yield


def create_app(
    models: Source | Mapping[str, Source] | Callable[[], Any],
    *,
    timeout: float | None = 30.0,
    max_body_bytes: int = MAX_BODY_BYTES,
    max_buffered_bytes: int | None = None,
    max_pending: int = MAX_PENDING,
    batching: Batching | None = None,
    poll_seconds: float | None = 1.0,
    token: str | None = None,
    cors: bool = False,
    access_log: bool = False,
    registry: CollectorRegistry | None = None,
    limits: Limits | None = None,
    **options: Unpack[SessionOptions],
) -> App:
    """An ASGI app with the REST routes of TensorFlow Serving and the Open Inference Protocol.

    `models` maps names to paths, `ModelPath`s or `GraphModel`s. One path alone is served under the
    name of its file or folder. It may also be an async generator function that yields those once:
    it is started with the app, and resumed when the app has drained, to close what it opened.

    A REST request has `timeout` seconds from its arrival. A model refuses what it could not
    answer in time, and any request beyond `max_pending`. All bodies and answers in flight may take
    `max_buffered_bytes`, by default four times `max_body_bytes`. All runs in flight may take half
    of the memory that the container has left, and `max_run_bytes` bounds each one.

    Folders of versions are looked at every `poll_seconds`.
    With a `token`, all routes but those of health need it. With `cors`, pages of any origin may
    call them. `access_log` logs each request. Metrics go to `registry`, by default one of the app's
    own. The other options are those of `SavedModel`.
    """
    inspect.signature(Session).bind(None, **options)  # A misspelt one is a TypeError here and now.
    settings = Settings(
        timeout=timeout,
        max_body_bytes=max_body_bytes,
        max_buffered_bytes=max_buffered_bytes,
        max_pending=max_pending,
        batching=batching,
        poll_seconds=poll_seconds,
        token=token,
        limits=limits or Limits(),
        cors=cors,
        access_log=access_log,
        session_options=options,
    )
    sources: Sources | Pipeline
    if callable(models):
        sources = models if isinstance(models, Pipeline) else Pipeline(models)
    else:
        sources = named_sources(models)
    try:
        metrics = Metrics(registry)
    except ValueError as error:
        raise InvalidArgumentError("`registry` has another app's metrics already") from error
    return App(Service(sources, settings, metrics))


def service_of(app: App) -> Service:
    return app._service


def with_settings(app: App, session_options: Mapping[str, Any], **changes: Any) -> App:
    """To use in place of an app that has not started."""
    service = app._service
    options = {**service.settings.session_options, **session_options}
    settings = dataclasses.replace(service.settings, session_options=options, **changes)
    return App(Service(service.sources, settings, service.metrics))
