"""uvicorn, fitted to be one part of a program and to send each answer whole."""

import asyncio
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_UPGRADE = re.compile(rb"\r\n(?i:upgrade):[^\r]*")
_MAX_JOINED = 1 << 16  # bytes; for more, the copy would cost more than a second write


class HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, tls: tuple[Path, Path] | None, grace: int) -> None:
        certificate, key = tls or (None, None)
        config = uvicorn.Config(
            app,
            http=_Protocol,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ssl_certfile=certificate,
            ssl_keyfile=key,
            timeout_graceful_shutdown=grace,
        )
        super().__init__(config)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals belong to the program."""
        yield


class _Protocol(HttpToolsProtocol):
    _is_in_message = False

    def connection_made(self, transport: Any) -> None:
        joining: Any = _JoiningTransport(transport)
        super().connection_made(joining)

    def data_received(self, data: bytes) -> None:
        """Java and curl offer to upgrade to HTTP/2, and the parser would then drop their bodies."""
        if not self._is_in_message and (offer := _UPGRADE.search(data, 0, data.find(b"\r\n\r\n"))):
            data = data[: offer.start()] + data[offer.end() :]
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._is_in_message = True
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._is_in_message = False
        super().on_message_complete()


class _JoiningTransport:
    """uvicorn writes the head and the body apart, and each write costs a packet and a wake-up."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._loop = asyncio.get_running_loop()
        self._held: list[bytes] = []
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if len(data) > _MAX_JOINED:
            self._flush()
            self._transport.write(data)
            return
        if not self._held:
            self._loop.call_soon(self._flush)
        self._held.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        self._flush()
        return getattr(self._transport, name)

    def _flush(self) -> None:
        if self._held and not self._transport.is_closing():
            self._transport.write(b"".join(self._held))
        self._held.clear()
