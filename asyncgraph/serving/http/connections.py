"""Bounds on a server's HTTP connections: their number, and how long each may keep it waiting.

No HTTP server for Python has all of these. They need nothing of HTTP but to be told when a request
begins and ends, so they are a plain asyncio protocol in front of the server's own.
"""

import asyncio
import contextlib
import enum
import math
import socket
import ssl
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any

from asyncgraph.serving.http.shedding import LoopDelay, refuse_post
from asyncgraph.serving.workers.group import WorkerGroup

HEADER_SECONDS = 30.0

_ACCEPTS_PER_TURN = 32  # Under overload, more would leave too little of the loop for answers.
_SILENT_SECONDS = 0.1
_PAUSE_SECONDS = 0.01


class WaitingFor(enum.Enum):
    REQUEST = enum.auto()  # after an answer, on a connection that is kept alive
    HEADERS = enum.auto()
    TRANSFER = enum.auto()  # of a body or an answer, which the app times


class Connections:
    def __init__(
        self,
        make_protocol: Callable[[], asyncio.Protocol],
        tls: ssl.SSLContext | None,
        *,
        limit: int,
        keep_alive_seconds: float,
        unread_seconds: float | None,
        count_refusal: Callable[[], None],
        workers: WorkerGroup | None,
    ) -> None:
        self.make_protocol = make_protocol
        self.tls = tls
        self.open: set[Connection] = set()
        self.waiting: dict[Connection, float] = {}  # since when, oldest first
        self.delay = LoopDelay()
        self._count_refusal = count_refusal
        self._workers = workers
        self._limit = limit
        self._seconds = {
            WaitingFor.REQUEST: keep_alive_seconds,
            WaitingFor.HEADERS: HEADER_SECONDS,
            WaitingFor.TRANSFER: math.inf,
        }
        self._unread_seconds = unread_seconds or math.inf

    async def accept(self, listener: socket.socket) -> None:
        """Until it is cancelled. With `create_server`, a TLS client would count too late."""
        listener.setblocking(False)
        accepted: deque[tuple[socket.socket, float]] = deque()  # and not yet opened or refused
        try:
            while True:
                # A burst waits in the system's backlog, where it costs nothing.
                if not self.delay.is_behind or self.delay.is_overloaded:
                    await self._accept_some(listener, accepted)
                for _ in range(len(accepted)):
                    if not self._place(*(waiting := accepted.popleft())):
                        accepted.append(waiting)
                await asyncio.sleep(_PAUSE_SECONDS if accepted or self.delay.is_behind else 0)
        finally:
            for each, _ in accepted:
                each.close()

    async def close_late_ones(self) -> None:
        """Until it is cancelled. One sweep is cheaper than a timer for each request."""
        interval = min(4, self._unread_seconds, *self._seconds.values()) / 4
        while True:
            await asyncio.sleep(interval)
            now = monotonic()
            for connection, since in list(self.waiting.items()):
                seconds = self._seconds[connection.waits_for]
                if connection.waits_for is WaitingFor.REQUEST and connection.has_unread_bytes:
                    seconds = min(seconds, self._unread_seconds)
                if now - since > seconds:
                    connection.abort()

    def note_count(self) -> None:
        if self._workers is not None:
            self._workers.own.connections = len(self.open)

    async def _accept_some(
        self, listener: socket.socket, accepted: deque[tuple[socket.socket, float]]
    ) -> None:
        most = _ACCEPTS_PER_TURN
        try:
            if self._workers is not None:
                if not accepted:
                    await self._workers.until_turn_to_accept(listener)
                most = self._workers.room(most)
            elif not accepted:
                first, _ = await asyncio.get_running_loop().sock_accept(listener)
                accepted.append((first, monotonic()))
            while len(accepted) < most:
                accepted.append((listener.accept()[0], monotonic()))
        except (BlockingIOError, ConnectionError):
            pass
        except OSError:  # Something else has used the descriptors up.
            self._make_room()
            await asyncio.sleep(_PAUSE_SECONDS)

    def _place(self, accepted: socket.socket, since: float) -> bool:
        """Open it or refuse it, unless it must wait for room or for its first bytes."""
        if self.delay.is_overloaded and self.tls is None:
            try:
                if refuse_post(accepted):
                    self._count_refusal()
                    return True
            except BlockingIOError:
                if monotonic() - since < _SILENT_SECONDS:
                    return False
        if len(self.open) >= self._limit and not self._make_room():
            return False
        self.open.add(Connection(self, accepted))
        self.note_count()
        return True

    def _make_room(self) -> bool:
        """The client that has been silent longest goes."""
        connection, since = next(iter(self.waiting.items()), (None, math.inf))
        if connection is None or monotonic() - since < _SILENT_SECONDS:
            return False
        connection.abort()
        return True


class Connection(asyncio.Protocol):
    client: Any  # its address
    _http: asyncio.Protocol

    def __init__(self, connections: Connections, accepted: socket.socket) -> None:
        self.lost = asyncio.Event()
        self._connections = connections
        self._socket = accepted
        self._transport: asyncio.Transport | None = None
        self.wait_for(WaitingFor.HEADERS)
        self.opening = asyncio.create_task(self._open())

    @property
    def has_unread_bytes(self) -> bool:
        transport = self._transport
        return bool(transport and not transport.is_closing() and transport.get_write_buffer_size())

    @property
    def overlaps_others(self) -> bool:
        """Whether the server is working for others too."""
        return len(self._connections.open) - len(self._connections.waiting) > 1

    @property
    def has_answer_to_send(self) -> bool:
        return self.waits_for is WaitingFor.TRANSFER or self.has_unread_bytes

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
        if self._transport is None or self._transport.is_closing():
            with contextlib.suppress(OSError):  # This ends a TLS handshake too, or its goodbye.
                self._socket.shutdown(socket.SHUT_RDWR)
        else:
            self._transport.abort()
        self._forget()

    def connection_made(self, transport: Any) -> None:
        self._transport, self._http = transport, self._connections.make_protocol()
        self.client = transport.get_extra_info("peername")
        self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        if self.waits_for is WaitingFor.REQUEST:
            self.wait_for(WaitingFor.HEADERS)
        self._http.data_received(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._forget()
        if self._transport is not None:
            self._transport = None
            self._http.connection_lost(error)

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    async def _open(self) -> None:
        loop, tls = asyncio.get_running_loop(), self._connections.tls
        try:
            await loop.connect_accepted_socket(lambda: self, self._socket, ssl=tls)
        except OSError:  # It speaks no TLS, or has left.
            self._forget()

    def _forget(self) -> None:
        self.lost.set()
        self._connections.open.discard(self)
        self._connections.note_count()
        self._connections.waiting.pop(self, None)
