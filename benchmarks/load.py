"""HTTP load on a loopback port, from a client that takes far less time than any server."""

import asyncio
import re
import resource
from time import perf_counter
from typing import NamedTuple

import numpy as np

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
_MAX_CONNECTIONS = 10_000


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
        if gap and len(body) == int(_LENGTH.search(head)[1]) and not self._answer.done():
            self._received = b""
            self._answer.set_result(Answer(int(head[9:12]), perf_counter() - self._sent_at, body))

    def connection_lost(self, error):
        if self._answer is not None and not self._answer.done():
            self._answer.set_result(Answer(0, perf_counter() - self._sent_at, b""))

    def ask(self, request):
        self._answer, self._sent_at = asyncio.get_running_loop().create_future(), perf_counter()
        self.transport.write(request)
        return self._answer


def allow_many_connections():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 20_000), most))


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


class RestClient:
    """Opens a connection whenever none is idle, and closes one whose answer is `deadline` late."""

    def __init__(self, port, request, deadline):
        self.answers = []
        self._port, self._request, self._deadline = port, request, deadline
        self._idle, self._tasks = [], set()

    def ask(self):
        if len(self._tasks) < _MAX_CONNECTIONS:  # Any other counts as unanswered.
            task = asyncio.create_task(self._ask(perf_counter()))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.remove)

    async def finish(self):
        await asyncio.gather(*self._tasks)
        for connection in self._idle:
            connection.transport.close()

    async def _ask(self, start):
        while self._idle and self._idle[-1].transport.is_closing():
            self._idle.pop()
        connection = self._idle.pop() if self._idle else None
        try:
            async with asyncio.timeout(self._deadline):
                connection = connection or await connect(self._port)
                status = (await connection.ask(self._request)).status
        except OSError:
            if connection is not None:
                connection.transport.abort()
            return
        self.answers.append(Answer(status, perf_counter() - start, b""))
        self._idle.append(connection)


async def open_loop(client, rate, seconds):
    """Requests arrive at `rate` a second, however the server keeps up. Gives how many did."""
    count, start = 0, perf_counter()
    while (elapsed := perf_counter() - start) < seconds:
        for _ in range(count, count := int(elapsed * rate)):
            client.ask()
        await asyncio.sleep(0.002)
    await client.finish()
    return count


def percentile(answers, rank):
    return float(np.percentile([each.seconds for each in answers] or [np.nan], rank))


def after(seconds):
    end = perf_counter() + seconds
    return lambda: perf_counter() > end
