"""What slow clients and huge bodies cost other callers, with the server's default flags."""

import asyncio
import contextlib
import resource
import socket
import tempfile
from pathlib import Path

import asyncgraph as ag
from benchmarks import load
from benchmarks.servers import PREDICT, ours
from benchmarks.tables import duration, header, row, verdict

LONGEST_WAIT = 0.25
OPEN_FILES = 1024  # for the server, which cannot raise that
SMALL = load.request_for(PREDICT, b'{"inputs": {"x": [1], "copies": [1]}}')


def _request(x, copies):
    return load.request_for(PREDICT, b'{"inputs": {"copies": [%d], "x": [%s]}}' % (copies, x))


async def slow_clients():
    load.allow_many_connections()
    cases = {
        "1,100 connections that send nothing": lambda port: _stalled(port, b"", 1100),
        "1,100 that send half a header": lambda port: _stalled(port, SMALL[:30], 1100),
        "256 stalled uploads": lambda port: _stalled(port, SMALL[:-1], 256),
        "30 unread answers of 20 MB": lambda port: _stalled(port, _request(b"1", 5_000_000), 30),
        "one body of 30 MB of floats": lambda port: _huge(port, b"0.1234567," * 3_000_000, 1),
        "one of 30 MB of single digits": lambda port: _huge(port, b"1," * 15_000_000, 1),
        "six of those floats at once": lambda port: _huge(port, b"0.1234567," * 3_000_000, 6),
    }
    header(
        "Beside", "Others failed", "Their longest wait", "Peak memory", "Held after 35 s", "Goal"
    )
    are_met = True
    with tempfile.TemporaryDirectory() as folder:
        _model().save(path := Path(folder, "model.pb"))
        for name, disturb in cases.items():
            async with ours(path, preexec_fn=_limit_open_files) as server:
                before, disturbing = server.megabytes(), asyncio.create_task(disturb(server.port))
                answers = []
                while not disturbing.done():
                    client = load.RestClient(server.port, SMALL, 5)
                    client.ask()
                    await client.finish()
                    answers += client.answers or [load.Answer(0, 5, b"")]
                    await asyncio.sleep(0.02)
                left, growth = await disturbing, server.peak_megabytes() - before
            failed, longest = sum(it.status != 200 for it in answers), load.percentile(answers, 100)
            is_met = not (failed or left) and longest <= LONGEST_WAIT
            are_met &= is_met
            cells = f"{failed} of {len(answers):,}", duration(longest), f"+{growth:.0f} MB"
            row(name, *cells, "" if left is None else str(left), verdict("250 ms", is_met))
    return are_met


def _model():
    with ag.Graph() as graph:
        x = ag.ops.placeholder("float32", [None], name="x")
        ag.ops.fill(ag.ops.placeholder("int32", [1], name="copies"), ag.ops.reduce_max(x, 0))
    return graph


def _limit_open_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))


async def _stalled(port, sent, count):
    """Gives how many of the connections the server still holds bytes or a descriptor for."""
    loop, ends = asyncio.get_running_loop(), []
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            ends.append(stack.enter_context(socket.socket()))
            ends[-1].setblocking(False)
            await loop.sock_connect(ends[-1], ("127.0.0.1", port))
            await loop.sock_sendall(ends[-1], sent)
        await asyncio.sleep(35)
        return sum(await asyncio.gather(*map(_is_still_open, ends)))


async def _is_still_open(end):
    """One that was refused is kept alive like any other, which is no fault."""
    loop, start = asyncio.get_running_loop(), b""
    try:
        async with asyncio.timeout(1):
            while data := await loop.sock_recv(end, 1 << 20):
                start = start or data
    except TimeoutError:
        return b" 429 " not in start[:13]
    except ConnectionError:
        pass
    return False


async def _huge(port, numbers, count):
    request = _request(numbers[:-1], 1)

    def ask():  # on a thread, as sending this much would hold up our own measuring
        with socket.create_connection(("127.0.0.1", port)) as end:
            end.sendall(request)
            assert b" 200 " in end.recv(1000)

    await asyncio.gather(*(asyncio.to_thread(ask) for _ in range(count)))
