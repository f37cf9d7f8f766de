"""Bounds on a server's HTTP connections: their number, and how long each may keep it waiting.

No HTTP server for Python has all of these. They need nothing of HTTP but to be told when a request
begins and ends, so they are a plain asyncio protocol in front of the server's own.
"""

import asyncio
import enum
import math
import ssl
from collections.abc import Callable
from time import monotonic
from typing import Any

HEADER_SECONDS = 30.0


class WaitingFor(enum.Enum):
    REQUEST = enum.auto()  # after an answer, on a connection that is kept alive
    HEADERS = enum.auto()
    TRANSFER = enum.auto()  # of a body or an answer, which the app times


class Connections:
    """The protocol factory. At the `limit`, the client that has been silent longest makes room."""

    def __init__(
        self,
        make_protocol: Callable[[], asyncio.Protocol],
        tls: ssl.SSLContext | None,
        *,
        limit: int,
        keep_alive_seconds: float,
        unread_seconds: float | None,
    ) -> None:
        self.make_protocol = make_protocol
        self.tls = tls
        self.open: set[Connection] = set()
        self.waiting: dict[Connection, float] = {}  # since when, oldest first
        self._limit = limit
        self._seconds = {
            WaitingFor.REQUEST: keep_alive_seconds,
            WaitingFor.HEADERS: HEADER_SECONDS,
            WaitingFor.TRANSFER: math.inf,
        }
        self._unread_seconds = unread_seconds or math.inf

    def __call__(self) -> "Connection":
        return Connection(self)

    def add(self, connection: "Connection") -> bool:
        if len(self.open) >= self._limit:
            if not self.waiting:
                return False
            next(iter(self.waiting)).abort()
        self.open.add(connection)
        return True

    async def close_late_ones(self) -> None:
        """For as long as the server runs. One sweep is cheaper than a timer for each request."""
        interval = min(4, self._unread_seconds, *self._seconds.values()) / 4
        while True:
            await asyncio.sleep(interval)
            now = monotonic()
            for connection, since in list(self.waiting.items()):
                seconds = self._seconds[connection.waits_for]
                if connection.has_unread_bytes and connection.waits_for is not WaitingFor.TRANSFER:
                    seconds = min(seconds, self._unread_seconds)
                if now - since > seconds:
                    connection.abort()


class Connection(asyncio.Protocol):
    _socket: asyncio.Transport
    _handshake: asyncio.Task[None]

    def __init__(self, connections: Connections) -> None:
        self.waits_for = WaitingFor.HEADERS
        self.lost = asyncio.Event()
        self._connections = connections
        self._http: asyncio.Protocol | None = None
        self._early = b""

    @property
    def has_unread_bytes(self) -> bool:
        return self._socket.get_write_buffer_size() > 0

    def wait_for(self, what: WaitingFor) -> None:
        self.waits_for = what
        self._connections.waiting.pop(self, None)
        if not self.lost.is_set():
            self._connections.waiting[self] = monotonic()

    def stop_waiting(self) -> None:
        self.waits_for = WaitingFor.TRANSFER
        self._connections.waiting.pop(self, None)

    def abort(self) -> None:
        """Closing would wait for the client to read what is left."""
        self._socket.abort()
        self._forget()

    def connection_made(self, transport: Any) -> None:
        self._socket = transport
        if not self._connections.add(self):
            transport.abort()
            return
        self.wait_for(WaitingFor.HEADERS)
        if self._connections.tls is None:
            self._start_http(transport)
        else:  # Here rather than by the listener, so that a silent client counts from the start.
            transport.pause_reading()
            self._handshake = asyncio.create_task(self._start_tls(self._connections.tls))

    def data_received(self, data: bytes) -> None:
        if self.waits_for is WaitingFor.REQUEST:
            self.wait_for(WaitingFor.HEADERS)
        if self._http is None:
            self._early += data
        else:
            self._http.data_received(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._forget()
        http, self._http = self._http, None
        if http is not None:
            http.connection_lost(error)

    def pause_writing(self) -> None:
        if self._http is not None:
            self._http.pause_writing()

    def resume_writing(self) -> None:
        if self._http is not None:
            self._http.resume_writing()

    async def _start_tls(self, context: ssl.SSLContext) -> None:
        transport, loop = None, asyncio.get_running_loop()
        try:
            if not self.lost.is_set():
                transport = await loop.start_tls(self._socket, self, context, server_side=True)
        except OSError:  # It speaks no TLS, or has left.
            pass
        if transport is None or self.lost.is_set():
            self.abort()
            return
        self._start_http(transport)
        if self._early:
            self.data_received(self._early)

    def _start_http(self, transport: asyncio.BaseTransport) -> None:
        self._http = self._connections.make_protocol()
        self._http.connection_made(transport)

    def _forget(self) -> None:
        self.lost.set()
        self._connections.open.discard(self)
        self._connections.waiting.pop(self, None)
