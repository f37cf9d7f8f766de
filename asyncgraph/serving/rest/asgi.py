"""The little of ASGI that the routes need: reading a header, and sending an answer."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from starlette.types import Message, Receive, Scope, Send

from asyncgraph.serving.buffered_bytes import UNCOUNTED_BYTES, Reservation
from asyncgraph.serving.client_errors import message_for_client
from asyncgraph.serving.rest.bodies import encode_error
from asyncgraph.serving.service import Service
from asyncgraph.serving.statuses import RETRY_SECONDS, http_status_of

_JSON = "application/json"
_PART_BYTES = 1 << 17
_HEADERS_BY_STATUS = {
    401: [(b"www-authenticate", b"Bearer")],
    413: [(b"connection", b"close")],  # or the rest of the body would be read after all
    429: [(b"retry-after", b"%d" % RETRY_SECONDS)],
}


def header(scope: Scope, name: bytes) -> bytes:
    for key, value in scope["headers"]:
        if key == name:
            return bytes(value)
    return b""


class JsonEndpoint:
    """An ASGI app that sends what its function gives, or else an error as JSON."""

    def __init__(
        self,
        answer: Callable[[Scope, Receive], Awaitable[bytes]],
        service: Service,
        kind: str = _JSON,
    ) -> None:
        self._answer = answer
        self._service = service
        self._kind = kind.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        try:
            body = await self._answer(scope, receive)
            if len(body) > UNCOUNTED_BYTES:
                with Reservation(self._service.buffered) as reservation:
                    reservation.resize(len(body))
                    self._service.answers.enter()
                    try:
                        await self._send_in_parts(body, send, reservation)
                    finally:
                        self._service.answers.leave()
                return
            status, kind = 200, self._kind
        except Exception as error:
            status, kind = http_status_of(error), _JSON.encode()
            body = encode_error(message_for_client(error))
        await send(_start(status, kind, len(body)))
        await send({"type": "http.response.body", "body": body})

    async def _send_in_parts(self, body: bytes, send: Send, reservation: Reservation) -> None:
        """Each waits for the client to read. If it is too slow, the answer is left unfinished."""
        with contextlib.suppress(OSError):  # a timeout, or a client that has left
            async with asyncio.timeout(self._service.settings.timeout) as scope:
                reservation.begin_transfer(
                    lambda _: None if scope.expired() else scope.reschedule(0)
                )
                await send(_start(200, self._kind, len(body)))
                for start in range(0, len(body), _PART_BYTES):
                    part = body[start : start + _PART_BYTES]
                    has_more = start + len(part) < len(body)
                    await send({"type": "http.response.body", "body": part, "more_body": has_more})
                    reservation.note_moved(len(part))


def _start(status: int, kind: bytes, length: int) -> Message:
    headers = [(b"content-type", kind), (b"content-length", b"%d" % length)]
    headers += _HEADERS_BY_STATUS.get(status, ())
    return {"type": "http.response.start", "status": status, "headers": headers}
