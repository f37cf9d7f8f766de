"""An app on real ports: uvicorn for REST, and gRPC beside it."""

import asyncio
import contextlib
import os
import socket
import ssl
from pathlib import Path
from typing import NamedTuple, Self

import grpc

from asyncgraph import errors
from asyncgraph.formats.files import read_file
from asyncgraph.graph.file_access import PathLike
from asyncgraph.limits import DRAIN_SECONDS
from asyncgraph.serving.app import App, service_of
from asyncgraph.serving.grpc_api import GrpcApi
from asyncgraph.serving.http_server import HttpServer

_LAST_WORDS_SECONDS = 3  # for sending the last answers, after the drain


class _Rest(NamedTuple):
    server: HttpServer
    task: asyncio.Task[None]


class Server:
    """`async with` loads the app's models and serves them. Leaving it drains the requests.

    A port of `None` leaves that protocol out, and for one of 0 the system chooses: `rest_port` and
    `grpc_port` then tell which. `certificate` and `key` are PEM files, and turn TLS on for both.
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
    ) -> None:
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
        self._rest: _Rest | None = None
        self._grpc: grpc.aio.Server | None = None
        self._cleanup = contextlib.ExitStack()

    async def __aenter__(self) -> Self:
        try:
            if self._tls is not None:
                await asyncio.to_thread(_check_tls, *self._tls)
            # The ports come first, so that health is answered while the models load.
            self._service.starts_on_demand = self._service.is_draining = False
            if self.grpc_port is not None:
                self._bind(self.grpc_port).close()  # for an error that says why
                await self._start_grpc(self.grpc_port)
            if self.rest_port is not None:
                self._start_rest(self._bind(self.rest_port))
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
            listener = socket.create_server(address[:2], family=family, backlog=2048)
        except (OSError, OverflowError, UnicodeError) as error:
            number = getattr(error, "errno", None) or 0  # Those of name look-ups are negative.
            reason = os.strerror(number) if number > 0 else error
            raise errors.UnavailableError(
                f"cannot listen on {self.address(port)}: {reason}"
            ) from None
        return self._cleanup.enter_context(listener)

    def _start_rest(self, listener: socket.socket) -> None:
        self.rest_port = listener.getsockname()[1]
        # Connections inherit it. asyncio sets it only for sockets that were made with IPPROTO_TCP.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = HttpServer(self._app, self._tls, _LAST_WORDS_SECONDS)
        self._rest = _Rest(server, asyncio.create_task(server.serve([listener])))

    async def _start_grpc(self, port: int) -> None:
        max_bytes = min(self._service.settings.max_body_bytes, 2**31 - 1)
        options = {
            "grpc.max_receive_message_length": max_bytes,
            "grpc.so_reuseport": 0,  # or a second server would quietly take half of the requests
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
        self._grpc = server
        await api.report_health()
        await server.start()

    async def _stop(self, grace: float) -> None:
        """The ports stay open while requests drain, so that new ones hear why they are refused."""
        rest, grpc_server, self._rest, self._grpc = self._rest, self._grpc, None, None
        with self._cleanup:
            try:
                await self._service.stop(grace)
            finally:
                if rest is not None:
                    rest.server.should_exit = True
                if grpc_server is not None:
                    await grpc_server.stop(_LAST_WORDS_SECONDS)
                if rest is not None:
                    await rest.task


def _check_tls(certificate: Path, key: Path) -> None:
    for path in (certificate, key):
        read_file(path)
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key, password=b"")
    except ssl.SSLError as error:
        raise errors.InvalidArgumentError(
            f"{certificate} and {key} are not a PEM certificate and its unencrypted key: {error}"
        ) from None
