"""gRPC load from just enough of HTTP/2, as gRPC's own client takes as long as our server."""

import asyncio
import struct
from collections import deque
from time import perf_counter

from benchmarks.load import Answer

_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _WINDOW = 0, 1, 3, 4, 6, 8
_END_STREAM = _ACK = 1
_END_HEADERS = 4
_FIRST_WINDOW, _LARGE_WINDOW = 65_535, 2**30


def _frame(kind, flags, stream, payload=b""):
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


class GrpcClient(asyncio.Protocol):
    """Statuses are given as HTTP's: 200 for an answer, and 429 for a refusal with `retry-after`."""

    def __init__(self, message, deadline):
        fields = {
            ":method": "POST",
            ":scheme": "http",
            ":path": "/tensorflow.serving.PredictionService/Predict",
            ":authority": "bench",
            "content-type": "application/grpc",
            "te": "trailers",
            "grpc-timeout": f"{deadline * 1000:.0f}m",
        }
        self._head = b"".join(
            b"\0%c%s%c%s" % (len(key), key.encode(), len(value), value.encode())
            for key, value in fields.items()
        )
        self._body = struct.pack(">BI", 0, len(message)) + message
        self._deadline = deadline
        self.answers, self.on_answer = [], lambda: None
        self._asked, self._unsent = {}, deque()
        self._stream, self._window, self._received = -1, _FIRST_WINDOW, b""

    @classmethod
    async def connected(cls, port, *arguments):
        loop = asyncio.get_running_loop()
        return (await loop.create_connection(lambda: cls(*arguments), "127.0.0.1", port))[1]

    def connection_made(self, transport):
        self._transport = transport
        no_header_table = struct.pack(">HI", 1, 0)  # so that each trailer is spelt out
        transport.write(
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
            + _frame(_SETTINGS, 0, 0, no_header_table)
            + _frame(_WINDOW, 0, 0, struct.pack(">I", _LARGE_WINDOW))
        )

    def ask(self):
        self._stream += 2
        self._asked[self._stream] = perf_counter()
        self._unsent.append(self._stream)
        if len(self._unsent) == 1:
            asyncio.get_running_loop().call_soon(self._send)

    async def finish(self):
        end = perf_counter() + self._deadline
        while self._asked and perf_counter() < end:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        self._transport.abort()

    def data_received(self, data):
        data, at = self._received + data, 0
        while at + 9 <= len(data):
            size_and_kind, flags, stream = struct.unpack_from(">IBI", data, at)
            if (end := at + 9 + (size_and_kind >> 8)) > len(data):
                break
            self._on_frame(size_and_kind & 255, flags, stream, data[at + 9 : end])
            at = end
        self._received = data[at:]

    def _send(self):
        frames = bytearray()
        while self._unsent and self._window >= len(self._body):
            stream, self._window = self._unsent.popleft(), self._window - len(self._body)
            frames += _frame(_HEADERS, _END_HEADERS, stream, self._head)
            frames += _frame(_DATA, _END_STREAM, stream, self._body)
        if not self._transport.is_closing():
            self._transport.write(bytes(frames))

    def _on_frame(self, kind, flags, stream, payload):
        if kind in (_SETTINGS, _PING) and not flags & _ACK:
            self._transport.write(_frame(kind, _ACK, 0, payload if kind == _PING else b""))
        elif kind == _WINDOW and not stream:
            self._window += struct.unpack(">I", payload)[0]
            self._send()
        elif stream in self._asked and (
            kind == _RESET or (kind == _HEADERS and flags & _END_STREAM)
        ):
            status = 429 if b"retry-after" in payload else 200 if b"status\x010" in payload else 0
            self.answers.append(Answer(status, perf_counter() - self._asked.pop(stream), b""))
            self.on_answer()
