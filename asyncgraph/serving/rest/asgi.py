"""The little of ASGI that the routes need: reading a header, and sending an answer."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeAlias

from starlette.types import Receive, Scope, Send

from asyncgraph.serving.buffered_bytes import UNCOUNTED_BYTES, Reservation
from asyncgraph.serving.client_errors import message_for_client
from asyncgraph.serving.rest.json_values import encode_error
from asyncgraph.serving.service import Service
from asyncgraph.serving.statuses import RETRY_SECONDS, http_status_of

Headers: TypeAlias = Sequence[tuple[bytes, bytes]]

_JSON = ((b"content-type", b"application/json"),)
_PART_BYTES = 1 << 17
_HEADERS_BY_STATUS = {
    401: [(b"www-authenticate", b"Bearer")],
    413: [(b"connection", b"close")],  # or the rest of the body would be read after all
    429: [(b"retry-after", b"%d" % RETRY_SECONDS)],
}


class Answer(NamedTuple):
    body: bytes
    headers: Headers


# It gives JSON, or another answer, or None if it has sent its own.
Handler: TypeAlias = Callable[[Scope, Receive, Send], Awaitable[bytes | Answer | None]]


def header(scope: Scope, name: bytes) -> bytes:
    return bytes(dict(scope["headers"]).get(name, b""))


class Responder:
    """An ASGI app that sends what its handler gives, or else an error as JSON."""

    def __init__(self, handler: Handler, service: Service, *, needs_token: bool = True) -> None:
        self._handler = handler
        self._service = service
        self._needs_token = needs_token and service.settings.token is not None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        status = 200
        headers: Headers = _JSON
        try:
            if self._needs_token:
                self._service.authorize(header(scope, b"authorization"))
            body = await self._handler(scope, receive, send)
            if not isinstance(body, bytes):
                if body is None:
                    return
                body, headers = body
            if len(body) > UNCOUNTED_BYTES:
                await self._send_large(body, headers, send)
                return
        except Exception as error:
            status, body = http_status_of(error), encode_error(message_for_client(error))
            headers = (*_JSON, *_HEADERS_BY_STATUS.get(status, ()))
        headers = [*headers, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _send_large(self, body: bytes, headers: Headers, send: Send) -> None:
        """If the client is too slow, the answer is left unfinished."""
        headers = [*headers, (b"content-length", b"%d" % len(body))]
        with Reservation(self._service.buffered) as reservation:
            reservation.resize(len(body))
            self._service.answers.enter()
            try:
                with contextlib.suppress(OSError):  # a timeout, or a client that has left
                    async with asyncio.timeout(self._service.settings.timeout) as scope:
                        reservation.begin_transfer(
                            lambda _: None if scope.expired() else scope.reschedule(0)
                        )
                        await send(
                            {"type": "http.response.start", "status": 200, "headers": headers}
                        )
                        await send_in_parts(body, send, reservation, is_last=True)
            finally:
                self._service.answers.leave()


async def send_in_parts(
    body: bytes, send: Send, reservation: Reservation, *, is_last: bool
) -> None:
    """Each waits for the client to read."""
    for start in range(0, len(body), _PART_BYTES):
        part = body[start : start + _PART_BYTES]
        has_more = not is_last or start + len(part) < len(body)
        await send({"type": "http.response.body", "body": part, "more_body": has_more})
        reservation.note_moved(len(part))
