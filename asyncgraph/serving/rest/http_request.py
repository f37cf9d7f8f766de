"""One HTTP request to run a model: its body, its memory, and the time for which it may go on."""

import asyncio
import contextlib
import itertools
import math
import zlib
from collections.abc import Collection
from time import perf_counter
from typing import Self

from starlette.types import Message, Receive, Scope

from asyncgraph.errors import (
    DeadlineExceededError,
    GraphError,
    InvalidArgumentError,
    UnavailableError,
)
from asyncgraph.runtime.timers import Timer
from asyncgraph.serving.admission import Deadline
from asyncgraph.serving.buffered_bytes import UNCOUNTED_BYTES, Reservation
from asyncgraph.serving.conversion import converted, memory_of, size_of
from asyncgraph.serving.request_scope import RequestScope
from asyncgraph.serving.service import Service
from asyncgraph.serving.statuses import ClientGoneError, too_large
from asyncgraph.serving.versions.servable import Arrays, Endpoint

_WATCH_AFTER_SECONDS = 0.05
_MAX_EXPANSION = 1032  # of gzip
_WINDOW_BITS = {b"gzip": 16 + zlib.MAX_WBITS, b"deflate": zlib.MAX_WBITS}


class Watchdog:
    """One timer for all requests. A quick one is spared a timer and a listening task of its own."""

    def __init__(self, timeout: float | None) -> None:
        self.timeout = timeout
        self.unwatched: dict[HttpRequest, None] = {}  # oldest first
        self.watched: set[HttpRequest] = set()
        self._interval = min(_WATCH_AFTER_SECONDS, (timeout or math.inf) / 2)
        self._loop: asyncio.AbstractEventLoop | None = None  # while the timer is set

    def add(self, request: "HttpRequest", loop: asyncio.AbstractEventLoop) -> None:
        self.unwatched[request] = None
        if self._loop is not loop:
            self._loop = loop
            loop.call_later(self._interval, self._tick, loop)

    def cut_short(self) -> None:
        for each in [*self.unwatched, *self.watched]:
            each.stop(UnavailableError("the server is shutting down"))

    def _tick(self, loop: asyncio.AbstractEventLoop) -> None:
        cutoff = perf_counter() - self._interval
        for each in list(itertools.takewhile(lambda it: it.start < cutoff, self.unwatched)):
            each.watch()
        if self.unwatched:
            loop.call_later(self._interval / 2, self._tick, loop)
        else:
            self._loop = None


class HttpRequest:
    """Cancels its `with` block when the timeout passes or the client goes."""

    _reason: GraphError | None = None
    _timer: Timer | None = None
    _listener: asyncio.Task[None] | None = None
    _is_watched = _may_listen = False

    def __init__(
        self,
        scope: Scope,
        receive: Receive,
        watchdog: Watchdog,
        service: Service,
        request_scope: RequestScope,
    ) -> None:
        self.scope = request_scope
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.reservation = Reservation(service.buffered)
        self._limit = service.settings.max_body_bytes
        self._receive = receive
        self._watchdog = watchdog
        self.start = perf_counter()
        self._timeout = watchdog.timeout or math.inf
        self._callers_timeout = stated = self.headers.get(b"request-timeout")
        if stated:
            self._timeout = min(self._timeout, _seconds_in(stated))

    def __enter__(self) -> Self:
        task = asyncio.current_task()
        assert task is not None
        self._task = task
        self._watchdog.add(self, task.get_loop())
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.reservation.__exit__()
        if not self._is_watched:
            del self._watchdog.unwatched[self]
            return
        self._is_watched = False
        self._watchdog.watched.remove(self)
        for pending in (self._timer, self._listener):
            if pending is not None:
                pending.cancel()
        self._timer = self._listener = None
        if self._reason is not None:
            is_cancelled_by_others = self._task.uncancel() > 0
            if kind is asyncio.CancelledError and not is_cancelled_by_others:
                raise self._reason from None

    def watch(self) -> None:
        del self._watchdog.unwatched[self]
        self._watchdog.watched.add(self)
        self._is_watched = True
        if (timeout := self._timeout) < math.inf:
            late = DeadlineExceededError(f"no answer within {timeout:g} s")
            self._timer = Timer(self.start + timeout, lambda: self.stop(late))
        self._listen()

    async def admitted_body(self) -> bytes:
        declared = self.headers.get(b"content-length", b"")
        if declared.isdigit() and (len(declared) > 18 or int(declared) > self._limit):
            raise too_large(self._limit)
        message = await self._receive()
        body: bytes | None = message.get("body")
        if (
            body is None
            or message.get("more_body")
            or len(body) > min(self._limit, UNCOUNTED_BYTES)
        ):
            body = await self._read_from(message)
        self._may_listen = True
        if self._is_watched:
            self._listen()
        if b"content-encoding" in self.headers:
            body = await self._decoded(body)
        left = self.start + self._timeout - perf_counter()
        self.scope.admit(Deadline(left, bool(self._callers_timeout)))
        return body

    async def _read_from(self, message: Message) -> bytes:
        chunks: list[bytes] = []
        size, reservation = 0, self.reservation
        while message["type"] != "http.disconnect":
            chunks.append(message.get("body", b""))
            if (size := size + len(chunks[-1])) > self._limit:
                raise too_large(self._limit)
            if size > UNCOUNTED_BYTES:  # As it arrives, since declaring a length costs nothing.
                if not reservation.size:
                    reservation.begin_transfer(self.stop)
                reservation.resize(size)
                reservation.note_moved(len(chunks[-1]))
            if not message.get("more_body"):
                reservation.end_transfer()
                return b"".join(chunks)
            message = await self._receive()
        raise ClientGoneError("the client disconnected")

    async def _decoded(self, body: bytes) -> bytes:
        if (encoding := self.headers[b"content-encoding"].lower()) in _WINDOW_BITS:
            most = min(self._limit, _MAX_EXPANSION * len(body))
            body = await converted(most, _unzipped, body, encoding, self._limit)
            self.reservation.resize(len(body))
        return body

    def hold(self, inputs: Arrays) -> None:
        """They may be larger than the body that they came from."""
        if self.reservation.size:
            self.reservation.resize(max(self.reservation.size, memory_of(inputs.values())))

    async def predict(
        self,
        endpoint: Endpoint,
        inputs: Arrays,
        wanted: Collection[str] | None = None,
        is_binary: bool = False,
    ) -> tuple[Arrays, int]:
        """The outputs, and about the size of an answer with them."""
        # Requests that take each stage in turn find its code still in the processor's caches.
        admission, takes_turns = self.scope.model.admission, endpoint.batcher is None
        if takes_turns and admission.has_a_few:
            await asyncio.sleep(0)
        outputs = await endpoint.predict(inputs, wanted)
        if takes_turns and admission.has_a_few:
            await asyncio.sleep(0)
        if (size := size_of(outputs.values())) > UNCOUNTED_BYTES:
            self.reservation.resize(memory_of(outputs.values()) if is_binary else size)
        return outputs, size

    def stop_listening(self) -> None:
        self._may_listen = False
        if self._listener is not None:
            self._listener.cancel()

    def _listen(self) -> None:
        if self._may_listen:
            self._listener = asyncio.create_task(self._stop_when_gone())

    async def _stop_when_gone(self) -> None:
        if (await self._receive())["type"] == "http.disconnect":
            self.stop(ClientGoneError("the client disconnected"))

    def stop(self, reason: GraphError) -> None:
        if self in self._watchdog.unwatched:
            self.watch()
        if self._is_watched and self._reason is None:
            self._reason = reason
            self._task.cancel()


def _seconds_in(text: bytes) -> float:
    with contextlib.suppress(ValueError):
        if (seconds := float(text)) > 0:
            return seconds
    raise InvalidArgumentError("the header Request-Timeout must be a positive number of seconds")


def _unzipped(body: bytes, encoding: bytes, limit: int) -> bytes:
    stream = zlib.decompressobj(_WINDOW_BITS[encoding])
    try:
        data = stream.decompress(body, limit + 1)
    except zlib.error:
        data = b""
    if len(data) > limit:
        raise too_large(limit)
    if not stream.eof or stream.unused_data:
        raise InvalidArgumentError(f"the body is not one whole {encoding.decode()} stream")
    return data
