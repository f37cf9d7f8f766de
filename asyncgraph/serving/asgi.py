"""The little of ASGI that the routes need: reading a header, and sending an answer."""

from collections.abc import Awaitable, Callable

from starlette.types import Receive, Scope, Send

from asyncgraph.serving.rest_bodies import encode_error
from asyncgraph.serving.statuses import explained, http_status_of

_JSON = "application/json"
_HEADERS_BY_STATUS = {
    401: [(b"www-authenticate", b"Bearer")],
    413: [(b"connection", b"close")],  # or the rest of the body would be read after all
    429: [(b"retry-after", b"1")],
}


def header(scope: Scope, name: bytes) -> bytes:
    for key, value in scope["headers"]:
        if key == name:
            return bytes(value)
    return b""


class Answering:
    """An ASGI app that sends what its function gives, or else an error as JSON."""

    def __init__(
        self, answer: Callable[[Scope, Receive], Awaitable[bytes]], kind: str = _JSON
    ) -> None:
        self._answer = answer
        self._kind = kind.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        try:
            status, body, kind = 200, await self._answer(scope, receive), self._kind
        except Exception as error:
            status, kind = http_status_of(error), _JSON.encode()
            body = encode_error(explained(error))
        headers = [(b"content-type", kind), (b"content-length", b"%d" % len(body))]
        headers += _HEADERS_BY_STATUS.get(status, ())
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})
