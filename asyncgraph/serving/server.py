"""An app on real ports: aiohttp for REST, and gRPC beside it."""

import asyncio
import contextlib
import math
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Self
from urllib.parse import quote

from asyncgraph import errors
from asyncgraph.formats.serving.config import TlsConfig
from asyncgraph.graph.file_access import PathLike
from asyncgraph.limits import DRAIN_SECONDS
from asyncgraph.serving import sockets
from asyncgraph.serving.app import App, service_of
from asyncgraph.serving.http.aiohttp_server import serving_http
from asyncgraph.serving.rpc.listening import serving_grpc

_CLOSING_SECONDS = 3  # for sending the last answers, after the drain


class Server:
    """Serves an `App` over REST and gRPC. `async with` loads its models and starts serving.

    Leaving the block refuses new requests, and gives the others `drain_seconds` to finish.

    A port of `None` leaves that protocol out, and for one of 0 the system chooses: `rest_port` and
    `grpc_port` then tell which. gRPC also listens on the Unix socket `grpc_socket`, and takes
    `grpc_options` as its channel arguments.

    `certificate` and `key` turn TLS on for both protocols. With `client_ca`, each client needs a
    certificate that it has signed. All three are PEM, as files or as bytes.

    An idle connection is closed after `keep_alive_seconds`, if that is given. Each protocol may
    have `max_connections`, by default as many as the limit on open files leaves room for.
    """

    def __init__(
        self,
        app: App,
        *,
        host: str = "127.0.0.1",
        rest_port: int | None = 8501,
        grpc_port: int | None = 8500,
        grpc_socket: PathLike | None = None,
        grpc_options: Mapping[str, int | str] | None = None,
        certificate: PathLike | bytes | None = None,
        key: PathLike | bytes | None = None,
        client_ca: PathLike | bytes | None = None,
        drain_seconds: float = DRAIN_SECONDS,
        keep_alive_seconds: float | None = None,
        max_connections: int | None = None,
    ) -> None:
        if not all(each is None or each > 0 for each in (keep_alive_seconds, max_connections)):
            raise errors.InvalidArgumentError(
                "`keep_alive_seconds` and `max_connections` must be more than 0"
            )
        if rest_port is None and grpc_port is None and grpc_socket is None:
            raise errors.InvalidArgumentError("there is no port to serve on")
        if certificate is None and not (key is None and client_ca is None):
            raise errors.InvalidArgumentError("a TLS key or `client_ca` needs a certificate")
        self.host = host.strip("[]")
        self.rest_port = rest_port
        self.grpc_port = grpc_port
        self._app = app
        self._service = service_of(app)
        self._workers = workers = self._service.settings.workers
        has_socket = grpc_socket is not None and (workers is None or workers.is_first)
        self._grpc_socket = Path(grpc_socket) if grpc_socket and has_socket else None
        self._grpc_options = grpc_options or {}
        self._pems = [
            each if isinstance(each, bytes | None) else Path(each)
            for each in (certificate, key or certificate, client_ca)
        ]
        self._drain_seconds = drain_seconds
        self._keep_alive_seconds = keep_alive_seconds
        self._max_connections = max_connections or sockets.connections_that_fit()
        self._cleanup = contextlib.AsyncExitStack()

    async def __aenter__(self) -> Self:
        certificate, key, client_ca = self._pems
        tls = context = None
        if certificate is not None and key is not None:
            tls, context = await asyncio.to_thread(sockets.load_tls, certificate, key, client_ca)
        try:
            self._service.starts_on_demand = self._service.is_draining = False
            # The ports come first, so that health is answered while the models load. But a worker
            # that replaces another would then refuse calls which the rest could answer.
            if self._workers is not None and self._workers.has_served:
                await self._service.start()
                if self._workers.is_another_ready and not self._service.is_ready_here:
                    raise errors.UnavailableError("this worker lacks a model that the others have")
            await self._start_grpc(tls)
            await self._start_rest(context)
            await self._service.start()
        except BaseException:
            await self._stop(0)
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stop(self._drain_seconds)

    def address(self, port: int) -> str:
        """Its host and `port`, as they are written in a URL."""
        return sockets.address_of(self.host, port)

    async def _start_rest(self, tls: ssl.SSLContext | None) -> None:
        if self.rest_port is None:
            return
        listener = self._workers and self._workers.listener
        listener = self._cleanup.enter_context(
            listener or sockets.listen(self.host, self.rest_port)
        )
        self.rest_port = listener.getsockname()[1]
        serving = serving_http(
            self._app,
            listener,
            tls,
            max_connections=self._max_connections,
            keep_alive_seconds=self._keep_alive_seconds or math.inf,
            unread_seconds=self._service.settings.timeout,
            closing_seconds=_CLOSING_SECONDS,
            count_refusal=self._service.metrics.refused_connections.inc,
            workers=self._workers,
        )
        await self._cleanup.enter_async_context(serving)

    async def _start_grpc(self, tls: TlsConfig | None) -> None:
        addresses = []
        if self.grpc_port is not None:
            if self._workers is None:
                sockets.listen(self.host, self.grpc_port).close()  # for an error that says why
            addresses.append(self.address(self.grpc_port))
        if self._grpc_socket is not None:
            sockets.require_unused(self._grpc_socket)
            addresses.append(f"unix:{quote(bytes(self._grpc_socket))}")
        if not addresses:
            return
        serving = serving_grpc(
            self._service,
            addresses,
            tls,
            max_connections=self._max_connections,
            keep_alive_seconds=self._keep_alive_seconds,
            options=self._grpc_options,
            closing_seconds=_CLOSING_SECONDS,
        )
        ports = await self._cleanup.enter_async_context(serving)
        if self.grpc_port is not None:
            self.grpc_port = ports[0]

    async def _stop(self, grace: float) -> None:
        """The ports stay open while requests drain, so that new ones hear why they are refused."""
        async with self._cleanup:
            await self._service.stop(grace)
