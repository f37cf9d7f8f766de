"""One HTTP request: its headers, its body, and the time for which it may go on."""

import asyncio
import zlib
from types import TracebackType
from typing import Self

from starlette.types import Receive, Scope, Send

from asyncgraph.errors import DeadlineExceededError, InvalidArgumentError
from asyncgraph.serving.conversion import converted
from asyncgraph.serving.statuses import ClientGoneError, TooLargeError

# Listening for a disconnection takes a task, which a request that is over by then is spared.
_LISTEN_AFTER_SECONDS = 0.01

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


async def respond(send: Send, status: int, body: bytes, kind: bytes = b"application/json") -> None:
    headers = [(b"content-type", kind), (b"content-length", b"%d" % len(body))]
    headers += _HEADERS_BY_STATUS.get(status, ())
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


class Conversation:
    """Cancels its `async with` block when the timeout passes or the client goes."""

    __slots__ = ("_is_gone", "_limit", "_listener", "_receive", "_scope", "_timeout")

    def __init__(self, scope: Scope, receive: Receive, timeout: float | None) -> None:
        self._scope = scope
        self._receive = receive
        self._timeout = timeout
        self._limit = asyncio.timeout(timeout)
        self._listener: asyncio.TimerHandle | asyncio.Task[None] | None = None
        self._is_gone = False

    async def __aenter__(self) -> Self:
        await self._limit.__aenter__()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._listener is not None:
            self._listener.cancel()
        try:
            await self._limit.__aexit__(kind, error, traceback)
        except TimeoutError:
            if self._is_gone:
                raise ClientGoneError("the client disconnected") from None
            raise DeadlineExceededError(f"no answer within {self._timeout:g} s") from None

    async def read_body(self, limit: int) -> bytes:
        declared = header(self._scope, b"content-length")
        if declared.isdigit() and (len(declared) > 18 or int(declared) > limit):
            raise _too_large(limit)
        chunks, size, has_more = [], 0, True
        while has_more:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientGoneError("the client disconnected")
            chunks.append(message.get("body", b""))
            size, has_more = size + len(chunks[-1]), message.get("more_body", False)
            if size > limit:
                raise _too_large(limit)
        self._listener = asyncio.get_running_loop().call_later(_LISTEN_AFTER_SECONDS, self._listen)
        body = b"".join(chunks)
        if header(self._scope, b"content-encoding").lower() == b"gzip":
            return await converted(limit, _unzipped, body, limit)
        return body

    def _listen(self) -> None:
        self._listener = asyncio.create_task(self._stop_when_gone())

    async def _stop_when_gone(self) -> None:
        if (await self._receive())["type"] == "http.disconnect" and not self._limit.expired():
            self._is_gone = True
            self._limit.reschedule(0)


def _unzipped(body: bytes, limit: int) -> bytes:
    stream = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        data = stream.decompress(body, limit + 1)
    except zlib.error:
        data = b""
    if len(data) > limit:
        raise _too_large(limit)
    if not stream.eof or stream.unused_data:
        raise InvalidArgumentError("the body is not one whole gzip stream")
    return data


def _too_large(limit: int) -> TooLargeError:
    return TooLargeError(f"the body is over {limit:,} bytes (max_body_bytes)")
