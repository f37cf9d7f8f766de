"""HTTP load on a loopback port, from a client that takes far less time than any server."""

import asyncio
import re
from time import perf_counter
from typing import NamedTuple

import numpy as np

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


class Answer(NamedTuple):
    status: int
    seconds: float
    body: bytes


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self._received, self._answer = transport, b"", None

    def data_received(self, data):
        self._received += data
        head, gap, body = self._received.partition(b"\r\n\r\n")
        if gap and len(body) == int(_LENGTH.search(head)[1]):
            self._received = b""
            self._answer.set_result(Answer(int(head[9:12]), perf_counter() - self._sent_at, body))

    def connection_lost(self, error):
        if self._answer is not None and not self._answer.done():
            self._answer.set_result(Answer(0, perf_counter() - self._sent_at, b""))

    def ask(self, request):
        self._answer, self._sent_at = asyncio.get_running_loop().create_future(), perf_counter()
        self.transport.write(request)
        return self._answer


def request_for(path, body=None):
    head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nhost: bench\r\n"
    return f"{head}content-length: {len(body or b'')}\r\n\r\n".encode() + (body or b"")


async def connect(port):
    return (await asyncio.get_running_loop().create_connection(Connection, "127.0.0.1", port))[1]


async def closed_loop(port, request, clients, is_over):
    """Each client asks again as soon as it has its answer."""
    answers = []

    async def keep_asking():
        connection = await connect(port)
        while not is_over():
            answers.append(await connection.ask(request))
            if not answers[-1].status:
                connection = await connect(port)
        connection.transport.close()

    await asyncio.gather(*(keep_asking() for _ in range(clients)))
    return answers


async def open_loop(port, request, rate, seconds):
    """Requests arrive at `rate` a second, however the server keeps up."""
    idle, tasks, start = [], [], perf_counter()

    async def ask():
        while idle and idle[-1].transport.is_closing():
            idle.pop()
        connection = idle.pop() if idle else await connect(port)
        answer = await connection.ask(request)
        idle.append(connection)
        return answer

    while (elapsed := perf_counter() - start) < seconds:
        tasks += [asyncio.create_task(ask()) for _ in range(len(tasks), int(elapsed * rate))]
        await asyncio.sleep(0.002)
    answers = await asyncio.gather(*tasks)
    for connection in idle:
        connection.transport.close()
    return answers


def percentile(answers, rank):
    return float(np.percentile([each.seconds for each in answers] or [np.nan], rank))


def after(seconds):
    end = perf_counter() + seconds
    return lambda: perf_counter() > end
