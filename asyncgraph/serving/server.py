"""An app on real ports: aiohttp for REST, and gRPC beside it."""

import asyncio
import contextlib
import math
import os
import socket
import ssl
import sys
from pathlib import Path
from typing import Self

import grpc

from asyncgraph import errors
from asyncgraph.formats.files import read_file
from asyncgraph.graph.file_access import PathLike
from asyncgraph.limits import DRAIN_SECONDS, KEEP_ALIVE_SECONDS, MAX_PENDING
from asyncgraph.serving.app import App, service_of
from asyncgraph.serving.grpc_api import GrpcApi
from asyncgraph.serving.http.aiohttp_server import serving_http
from asyncgraph.serving.http.connections import HEADER_SECONDS

_CLOSING_SECONDS = 3  # for sending the last answers, after the drain
_MAX_CONNECTIONS = 8192
_BACKLOG = 4096
_SPARE_DESCRIPTORS = 192  # for models' files, and for users' own connections
_GRPC_HANDSHAKE_SECONDS = 10


class Server:
    """Serves an `App` over REST and gRPC. `async with` loads its models and starts serving.

    Leaving the block refuses new requests, and gives the others `drain_seconds` to finish.

    A port of `None` leaves that protocol out, and for one of 0 the system chooses: `rest_port` and
    `grpc_port` then tell which. `certificate` and `key` are PEM files, and turn TLS on for both.

    An idle connection is closed after `keep_alive_seconds`. Each protocol may have
    `max_connections`, by default as many as the process's limit on open files leaves room for.
    """

    def __init__(
        self,
        app: App,
        *,
        host: str = "127.0.0.1",
        rest_port: int | None = 8501,
        grpc_port: int | None = 8500,
        certificate: PathLike | None = None,
        key: PathLike | None = None,
        drain_seconds: float = DRAIN_SECONDS,
        keep_alive_seconds: float = KEEP_ALIVE_SECONDS,
        max_connections: int | None = None,
    ) -> None:
        if not keep_alive_seconds > 0 or (max_connections is not None and max_connections < 1):
            raise errors.InvalidArgumentError(
                "`keep_alive_seconds` and `max_connections` must be more than 0"
            )
        if rest_port is None and grpc_port is None:
            raise errors.InvalidArgumentError("there is no port to serve on")
        if key is not None and certificate is None:
            raise errors.InvalidArgumentError("a TLS key needs its certificate")
        self.host = host.strip("[]")
        self.rest_port = rest_port
        self.grpc_port = grpc_port
        self._app = app
        self._service = service_of(app)
        self._tls = None if certificate is None else (Path(certificate), Path(key or certificate))
        self._drain_seconds = drain_seconds
        self._keep_alive_seconds = min(keep_alive_seconds, 1e6)  # gRPC's is an int32 of ms.
        self._max_connections = max_connections or _connections_that_fit()
        self._cleanup = contextlib.AsyncExitStack()

    async def __aenter__(self) -> Self:
        try:
            tls = None if self._tls is None else await asyncio.to_thread(_tls_context, *self._tls)
            # The ports come first, so that health is answered while the models load.
            self._service.starts_on_demand = self._service.is_draining = False
            if self.grpc_port is not None:
                self._bind(self.grpc_port).close()  # for an error that says why
                await self._start_grpc(self.grpc_port)
            if self.rest_port is not None:
                await self._start_rest(self._bind(self.rest_port), tls)
            await self._service.start()
        except BaseException:
            await self._stop(0)
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stop(self._drain_seconds)

    def address(self, port: int) -> str:
        """Its host and `port`, as they are written in a URL."""
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    def _bind(self, port: int) -> socket.socket:
        try:
            family, *_, address = socket.getaddrinfo(self.host, port, type=socket.SOCK_STREAM)[0]
            listener = socket.create_server(address[:2], family=family, backlog=_BACKLOG)
        except (OSError, OverflowError, UnicodeError) as error:
            number = getattr(error, "errno", None) or 0  # Those of name look-ups are negative.
            reason = os.strerror(number) if number > 0 else error
            raise errors.UnavailableError(
                f"cannot listen on {self.address(port)}: {reason}"
            ) from None
        return self._cleanup.enter_context(listener)

    async def _start_rest(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        self.rest_port = listener.getsockname()[1]
        # Connections inherit it. asyncio sets it only for sockets that were made with IPPROTO_TCP.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        serving = serving_http(
            self._app,
            listener,
            tls,
            max_connections=self._max_connections,
            keep_alive_seconds=self._keep_alive_seconds,
            unread_seconds=self._service.settings.timeout,
            closing_seconds=_CLOSING_SECONDS,
            count_refusal=self._service.metrics.refused_connections.inc,
        )
        await self._cleanup.enter_async_context(serving)

    async def _start_grpc(self, port: int) -> None:
        max_bytes = min(self._service.settings.max_body_bytes, 2**31 - 1)
        # gRPC holds calls until the event loop takes them, and cancels any beyond these.
        backlog = min(max(self._service.settings.max_pending, MAX_PENDING), 2**31 - 1)
        options = {
            "grpc.max_receive_message_length": max_bytes,
            "grpc.so_reuseport": 0,  # or a second server would quietly take half of the requests
            "grpc.server.max_pending_requests": backlog,
            "grpc.server.max_pending_requests_hard_limit": backlog,
            "grpc.max_allowed_incoming_connections": self._max_connections,
            "grpc.server_handshake_timeout_ms": 1000 * _GRPC_HANDSHAKE_SECONDS,
            "grpc.max_connection_idle_ms": math.ceil(1000 * self._keep_alive_seconds),
            # A client that has stopped reading answers no ping, and is dropped.
            "grpc.keepalive_time_ms": round(1000 * HEADER_SECONDS),
            "grpc.keepalive_timeout_ms": round(1000 * HEADER_SECONDS),
        }
        server = grpc.aio.server(options=list(options.items()))
        api = GrpcApi(self._service, server)
        try:
            if self._tls is None:
                self.grpc_port = server.add_insecure_port(self.address(port))
            else:
                certificate, key = map(read_file, self._tls)
                credentials = grpc.ssl_server_credentials([(key, certificate)])
                self.grpc_port = server.add_secure_port(self.address(port), credentials)
        except RuntimeError:
            raise errors.UnavailableError(f"gRPC cannot listen on {self.address(port)}") from None
        self._service.watchers.append(api.report_health)
        self._cleanup.callback(self._service.watchers.remove, api.report_health)
        self._cleanup.push_async_callback(server.stop, _CLOSING_SECONDS)
        await api.report_health()
        await server.start()

    async def _stop(self, grace: float) -> None:
        """The ports stay open while requests drain, so that new ones hear why they are refused."""
        async with self._cleanup:
            await self._service.stop(grace)


def _connections_that_fit() -> int:
    if sys.platform == "win32":
        return _MAX_CONNECTIONS
    import resource

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    share = _MAX_CONNECTIONS if most == resource.RLIM_INFINITY else (most - _SPARE_DESCRIPTORS) // 2
    return max(min(share, _MAX_CONNECTIONS), 1)


def _tls_context(certificate: Path, key: Path) -> ssl.SSLContext:
    for path in (certificate, key):
        read_file(path)
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key, password=b"")
    except ssl.SSLError as error:
        raise errors.InvalidArgumentError(
            f"{certificate} and {key} are not a PEM certificate and its unencrypted key: {error}"
        ) from None
    return context
