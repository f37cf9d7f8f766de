"""A session for scripts and threads that have no event loop."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import Any, Self, Unpack

from asyncgraph.errors import FailedPreconditionError, OutOfRangeError
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node_errors import is_end_of_queue
from asyncgraph.graph.tensor import Tensor
from asyncgraph.reports.metadata import RunMetadata
from asyncgraph.runtime.rendezvous import Rendezvous
from asyncgraph.session.run_types import Feeds, Fetches, blocking_run
from asyncgraph.session.session import Session, SessionOptions, resources_of

_MAX_CLOSING_SECONDS = 5.0


class BlockingSession:
    """A `Session` for code that has no event loop. It takes the same options.

    It runs a loop, and any async nodes, in a thread of its own. Many threads may call it at once.
    """

    def __init__(self, graph: Graph, **options: Unpack[SessionOptions]) -> None:
        self._session = Session(graph, **options)
        self._resources = resources_of(self._session)
        self._submitting = threading.Lock()  # so that no run is handed to a loop that has ended
        # Started by the first call, so that the process can fork until then.
        self._loop: _LoopThread | None = None

    @blocking_run
    def run(
        self,
        fetches: Fetches,
        feeds: Feeds | None = None,
        *,
        timeout: float | None = None,
        rendezvous: Rendezvous | None = None,
        metadata: RunMetadata | None = None,
    ) -> Any:
        """As `Session.run`. If the wait is interrupted, as by Ctrl-C, the run is cancelled."""
        return self._wait_for(
            lambda: self._session.run(
                fetches, feeds, timeout=timeout, rendezvous=rendezvous, metadata=metadata
            )
        )

    def prepare(self, fetches: Fetches, feeds: Iterable[Tensor | str] | None = None) -> None:
        """As `Session.prepare`."""
        self._wait_for(lambda: self._session.prepare(fetches, feeds))

    def stream(
        self, fetches: Fetches, feeds: Feeds | None = None, *, timeout: float | None = None
    ) -> Iterator[Any]:
        """As `Session.stream`."""
        while True:
            try:
                result = self.run(fetches, feeds, timeout=timeout)
            except OutOfRangeError as error:
                if is_end_of_queue(error):
                    return
                raise
            yield result

    def close(self) -> None:
        """Fail the runs in flight, free everything, and end the loop's thread."""
        if not self._resources.is_inherited:
            with self._submitting:
                if self._loop is None:
                    self._resources.close()
                else:
                    self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _wait_for(self, start: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
        if self._loop is not None and threading.current_thread() is self._loop.thread:
            raise FailedPreconditionError("an async node cannot wait for its own blocking session")
        self._resources.require_open()  # before the lock, which a fork may have left held
        self._resources.is_used = True
        with self._submitting:
            if self._loop is None:
                self._resources.require_open()
                self._loop = _LoopThread(self._session)
                self._finalizer = weakref.finalize(self, self._loop.stop)
            if not self._finalizer.alive:
                raise FailedPreconditionError("the session is closed")
            future = asyncio.run_coroutine_threadsafe(start(), self._loop.loop)
        try:
            return future.result()
        finally:
            future.cancel()
            del future  # It has the error, whose traceback has this frame.


class _LoopThread:
    """Not anyio's blocking portal, whose clean-up hangs a forked child as it exits."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._closing = asyncio.Event()
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self._run, name="asyncgraph-loop", daemon=True)
        self.thread.start()

    def stop(self) -> None:
        if not resources_of(self._session).is_inherited:
            self.loop.call_soon_threadsafe(self._closing.set)
            if self.thread is not threading.current_thread():
                self.thread.join(_MAX_CLOSING_SECONDS)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        async with self._session:
            await self._closing.wait()
