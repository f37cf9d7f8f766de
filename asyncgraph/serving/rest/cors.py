"""Letting pages of any origin call the server, as TensorFlow Serving does when it is asked to."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.serving.rest.asgi import header

_HEADERS = (
    (b"access-control-allow-origin", b"*"),
    (b"access-control-allow-methods", b"POST, GET"),
    (
        b"access-control-allow-headers",
        b"Content-Type, Content-Encoding, Authorization, Request-Timeout, "
        b"Inference-Header-Content-Length",
    ),
    (b"access-control-expose-headers", b"Retry-After, Inference-Header-Content-Length"),
)


async def answer_preflight(scope: Scope, receive: Receive, send: Send) -> bytes:
    """It allows nothing by itself: only the headers of `with_cors` do."""
    if not header(scope, b"origin"):
        raise InvalidArgumentError("an OPTIONS request needs an Origin header")
    return b"{}"


def with_cors(app: ASGIApp) -> ASGIApp:
    async def allowing(scope: Scope, receive: Receive, send: Send) -> None:
        async def add_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        await app(scope, receive, add_headers)

    return allowing
