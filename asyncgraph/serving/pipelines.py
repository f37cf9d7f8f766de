"""Models that a user's function opens as the server starts, and closes once it has drained."""

import asyncio
import contextlib
import inspect
import logging
import os
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

from asyncgraph.errors import GraphError, InvalidArgumentError, UnknownError
from asyncgraph.serving.versions.sources import Sources, named_sources

CLOSING_SECONDS = 10.0

_log = logging.getLogger("asyncgraph.serving")


@dataclass(frozen=True)
class Pipeline:
    function: Callable[[], Any]
    name: str | None = None  # for a model that it gives alone

    def __post_init__(self) -> None:
        try:
            inspect.signature(self.function).bind()
        except (TypeError, ValueError):
            raise InvalidArgumentError(
                "a function that opens models takes no arguments; for another ASGI app, "
                "mount `create_app(...)` in it and use its own server"
            ) from None

    @contextlib.asynccontextmanager
    async def __call__(self) -> AsyncIterator[Sources]:
        """Enter and leave this in one task, as the function may hold a task group or a scope."""
        title = repr(getattr(self.function, "__name__", self.name))
        cleanup = contextlib.AsyncExitStack()
        try:
            try:
                given = await self._call(cleanup)
            except GraphError:
                raise
            except Exception as error:
                _log.exception("opening %s failed", title)
                raise UnknownError(f"{title} raised {type(error).__name__}: {error}") from error
            yield named_sources(given, self.name)
        finally:
            try:
                async with asyncio.timeout(CLOSING_SECONDS) as limit:
                    await cleanup.aclose()
            except Exception:
                if limit.expired():
                    _log.error("%s did not close in %g s, and is cancelled", title, CLOSING_SECONDS)
                else:
                    _log.exception("%s failed after it had opened", title)

    async def _call(self, cleanup: contextlib.AsyncExitStack) -> Any:
        given = self.function()
        if inspect.isasyncgen(generator := given):
            given = contextlib.asynccontextmanager(lambda: generator)()
        elif inspect.isgenerator(generator):
            given = contextlib.contextmanager(lambda: generator)()
        is_path = isinstance(given, os.PathLike)  # Before Python 3.13, a `Path` has `__enter__`.
        if isinstance(given, contextlib.AbstractContextManager) and not is_path:
            return cleanup.enter_context(given)
        if isinstance(given, contextlib.AbstractAsyncContextManager):
            return await cleanup.enter_async_context(given)
        return await given if inspect.isawaitable(given) else given
