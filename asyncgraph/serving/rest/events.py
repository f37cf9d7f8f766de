"""An answer as server-sent events, each of which is one line of JSON."""

import asyncio
import contextlib

from starlette.types import Send

from asyncgraph.serving.client_errors import message_for_client
from asyncgraph.serving.rest.asgi import send_in_parts
from asyncgraph.serving.rest.http_request import HttpRequest
from asyncgraph.serving.rest.json_values import encode_error
from asyncgraph.serving.statuses import ClientGoneError, http_status_of

_HEADERS = (
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # or nginx would hold the events back
)
_LAST_WORD_SECONDS = 1.0


class EventStream:
    """It begins with its first event, so that an error before that has a status of its own."""

    def __init__(self, send: Send) -> None:
        self.has_begun = False
        self._send = send
        self._is_mid_event = False

    async def send(self, request: HttpRequest, data: bytes, *, is_result: bool = False) -> None:
        """It waits for a client that is behind."""
        event = b"%sdata: %s\n\n" % (b"event: result\n" if is_result else b"", data)
        reservation = request.reservation
        reservation.resize(max(held := reservation.size, len(event)))
        reservation.begin_transfer(request.stop)
        try:
            if not self.has_begun:
                self.has_begun = True
                start = {"type": "http.response.start", "status": 200, "headers": list(_HEADERS)}
                await self._send(start)
            self._is_mid_event = True
            if is_result:
                request.stop_listening()  # Some servers report the end as a disconnection.
            await send_in_parts(event, self._send, reservation, is_last=is_result)
            self._is_mid_event = False
        except OSError:
            raise ClientGoneError("the client disconnected") from None
        reservation.end_transfer()
        reservation.resize(held)

    async def fail(self, error: Exception) -> None:
        """A client that is not reading gets no last event, and its answer stays unfinished."""
        data = encode_error(message_for_client(error), status=http_status_of(error))
        if not self._is_mid_event:
            with contextlib.suppress(OSError):
                async with asyncio.timeout(_LAST_WORD_SECONDS):
                    body = b"event: error\ndata: %s\n\n" % data
                    await self._send({"type": "http.response.body", "body": body})
