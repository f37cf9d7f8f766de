"""Our ASGI app on aiohttp's low-level server. `docs/internals/architecture.md` says why."""

import asyncio
import contextlib
import email.utils
import functools
import http.client
import logging
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable, Iterable

from aiohttp import web
from aiohttp.abc import AbstractStreamWriter
from aiohttp.http import HttpProcessingError
from starlette.types import ASGIApp, Message

from asyncgraph.serving.http.connections import Connection, Connections, WaitingFor
from asyncgraph.serving.workers.group import WorkerGroup

_DISCARDING_SECONDS = 2.0  # for the rest of a refused body: many clients read only after sending
_MAX_HEADER_BYTES = 1 << 15  # Cookies and tokens can pass its default of 8 kB.
_YEAR = 365 * 86_400
_DISCONNECT = {"type": "http.disconnect"}

_log = logging.getLogger("asyncgraph.serving.http")
# A malformed request gets its 400, and is no reason for a traceback.
_log.addFilter(lambda it: not (it.exc_info and isinstance(it.exc_info[1], HttpProcessingError)))


@contextlib.asynccontextmanager
async def serving_http(
    app: ASGIApp,
    listener: socket.socket,
    tls: ssl.SSLContext | None,
    *,
    max_connections: int,
    keep_alive_seconds: float,
    unread_seconds: float | None,
    closing_seconds: float,
    count_refusal: Callable[[], None],
    workers: WorkerGroup | None,
) -> AsyncIterator[None]:
    """Leaving gives the last answers `closing_seconds` to be sent."""
    server = web.Server(
        lambda request: _AsgiCall(request).answer(app),
        logger=_log,
        access_log=None,
        auto_decompress=False,  # The app does that, within its limit.
        keepalive_timeout=min(2 * keep_alive_seconds + 60, _YEAR),  # `Connections` comes first.
        max_field_size=_MAX_HEADER_BYTES,
        lingering_time=_DISCARDING_SECONDS,
    )
    connections = Connections(
        server,
        tls,
        limit=max_connections,
        keep_alive_seconds=keep_alive_seconds,
        unread_seconds=unread_seconds,
        count_refusal=count_refusal,
        workers=workers,
    )
    duties = (
        connections.accept(listener),
        connections.close_late_ones(),
        connections.delay.measure(),
    )
    tasks = list(map(asyncio.create_task, duties))
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        tasks += (connection.opening for connection in connections.open)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(closing_seconds):
                    while any(each.has_answer_to_send for each in connections.open):  # noqa: ASYNC110
                        await asyncio.sleep(0.01)
        finally:
            for connection in list(connections.open):
                connection.abort()
            await asyncio.wait(tasks)
            await server.shutdown(_DISCARDING_SECONDS)


class _AsgiCall:
    """One request. It also tells the connection whenever that waits for the client."""

    __slots__ = ("_body", "_connection", "_has_body", "_is_whole", "_request", "_start", "_stream")

    _body: bytes
    _connection: Connection
    _start: Message

    def __init__(self, request: web.BaseRequest) -> None:
        self._request = request
        self._stream: web.StreamResponse | None = None  # for an answer that comes in parts
        self._has_body: bool | None = None  # `None` until it is asked for
        self._is_whole = False

    async def answer(self, app: ASGIApp) -> web.StreamResponse:
        request = self._request
        if (transport := request.transport) is None:  # The client has left already.
            return web.Response()
        connection = transport.get_protocol()
        assert isinstance(connection, Connection)
        self._connection = connection
        scope = {  # Only what our app reads.
            "type": "http",
            "method": request.method,
            "client": connection.client,
            "path": request.path,
            "headers": [(key.lower(), value) for key, value in request.raw_headers],
        }
        connection.stop_waiting()
        try:
            await app(scope, self._receive, self._send)
            # Answers that are sent in a row find the code in the processor's caches.
            if connection.overlaps_others:
                await asyncio.sleep(0)
        finally:
            connection.wait_for(WaitingFor.REQUEST)
        if not self._is_whole:
            connection.abort()
            return web.Response()
        return _WholeAnswer(self._start, self._body) if self._stream is None else self._stream

    async def _receive(self) -> Message:
        request, content = self._request, self._request.content
        if self._has_body:
            await self._connection.lost.wait()
            return _DISCONNECT
        try:
            if content.is_eof():
                body = content.read_nowait()
            else:
                asks = self._has_body is None and request.headers.get("Expect", "").lower()
                if asks == "100-continue" and request.transport is not None:
                    request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                self._connection.wait_for(WaitingFor.TRANSFER)
                body = await content.readany()
                self._connection.stop_waiting()
        except (OSError, web.RequestPayloadError, HttpProcessingError):
            return _DISCONNECT
        self._has_body = content.at_eof()
        return {"type": "http.request", "body": body, "more_body": not self._has_body}

    async def _send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._start = message
            return
        body, is_last = message.get("body", b""), not message.get("more_body")
        if self._stream is None:
            if is_last:
                self._body, self._is_whole = body, True
                return
            headers = _with_our_headers(self._start["headers"], time.time())
            self._stream = web.StreamResponse(status=self._start["status"], headers=headers)
            if self._request.version < (1, 1):  # It has no chunks, so only closing ends a stream.
                self._stream.force_close()
            await self._stream.prepare(self._request)
        self._connection.wait_for(WaitingFor.TRANSFER)
        if self._request.method != "HEAD":
            await self._stream.write(body)
        self._connection.stop_waiting()
        self._is_whole = is_last


class _WholeAnswer(web.StreamResponse):
    """Sent in one packet. `web.Response` does so too, but takes a tenth of a small request."""

    keep_alive = False

    def __init__(self, start: Message, body: bytes) -> None:
        super().__init__(status=start["status"], reason="")
        self._message, self._content = start, body

    async def prepare(self, request: web.BaseRequest) -> AbstractStreamWriter:
        start, writer = self._message, request.writer
        head, self.keep_alive = _head(
            start["status"], tuple(start["headers"]), request.keep_alive, int(time.time())
        )
        # Unlike `write`, this waits for a client that has left earlier answers unread.
        await writer.write_eof(head if request.method == "HEAD" else head + self._content)
        return writer

    async def write_eof(self, data: bytes = b"") -> None:
        pass


@functools.lru_cache(256)
def _head(
    status: int, headers: tuple[tuple[bytes, bytes], ...], may_keep_alive: bool, second: int
) -> tuple[bytes, bool]:
    """And whether the connection stays open. No header of the app's has any text from a request."""
    fields = _with_our_headers(headers, second)
    keeps_alive = may_keep_alive and fields.get("connection") != "close"
    fields["connection"] = "keep-alive" if keeps_alive else "close"
    lines = [f"HTTP/1.1 {status} {http.client.responses.get(status, '')}"]
    lines += (f"{key}: {value}" for key, value in fields.items())
    return "\r\n".join([*lines, "", ""]).encode(), keeps_alive


def _with_our_headers(headers: Iterable[tuple[bytes, bytes]], second: float) -> dict[str, str]:
    fields = {key.decode(): value.decode() for key, value in headers}
    fields["server"] = "asyncgraph"  # or aiohttp would tell the versions that we run
    fields["date"] = email.utils.formatdate(second, usegmt=True)
    return fields
