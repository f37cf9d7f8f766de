"""`asyncgraph serve` in a process of its own, under load from this one."""

import asyncio
import contextlib
import json
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks import load, workloads
from benchmarks.exports import exported
from benchmarks.processes import ROOT, resident_megabytes
from benchmarks.tables import duration, header, row, verdict

PREDICT = "/v1/models/m:predict"
CLIENTS = 32
ROUNDS, SECONDS_PER_TURN = 7, 2.0
LEAST_SPEED = 2.0
OVERLOAD_SECONDS, DEADLINE, MAX_PENDING = 30, 1.0, 32
RELOADS = 200
MAX_GROWTH = 1.1  # of resident memory after warming up, to count as flat


async def serving(cache):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        results = [await _throughput(folder), await _overload(folder)]
        return await _reloads(folder, exported("mlp", cache)) and all(results)


class Process:
    def __init__(self, process, port):
        self.port, self._pid = port, process.pid

    def megabytes(self):
        return resident_megabytes(self._pid)


@contextlib.asynccontextmanager
async def _started(*arguments):
    """The last argument takes the port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", *map(str, arguments), str(port)]
    process = await asyncio.create_subprocess_exec(*command, cwd=ROOT, stderr=subprocess.DEVNULL)
    try:
        async with asyncio.timeout(120):
            while True:
                with contextlib.suppress(ConnectionError):
                    probe = load.closed_loop(port, load.request_for("/readyz"), 1, load.after(0.1))
                    if any(each.status in (200, 404) for each in await probe):  # The peer has none.
                        break
                await asyncio.sleep(0.1)
        yield Process(process, port)
    finally:
        process.terminate()
        await process.wait()


def _ours(model, *flags):
    return _started(
        "asyncgraph", "serve", model, "--model_name=m", "--port=0", *flags, "--rest_api_port"
    )


def _request(rows):
    return load.request_for(PREDICT, json.dumps({"instances": rows.tolist()}).encode())


async def _throughput(folder):
    work, path = workloads.mlp([128, 256, 256, 10], 1), folder / "small.pb"
    work.graph.save(path)
    request = _request(work.feeds["x:0"])
    starts = {
        "TensorFlow in a thread": _started("benchmarks.peer_server", path, "x:0", work.fetches),
        "asyncgraph": _ours(path),
        "asyncgraph, batching": _ours(path, "--enable_batching"),
    }
    async with contextlib.AsyncExitStack() as stack:
        ports = {name: (await stack.enter_async_context(it)).port for name, it in starts.items()}
        crowds, lone = ({name: [] for name in ports} for _ in range(2))
        expected = None
        for turn in range(ROUNDS + 1):  # The first warms up.
            for name, port in ports.items():
                answers = await load.closed_loop(
                    port, request, CLIENTS, load.after(SECONDS_PER_TURN)
                )
                for body in {each.body for each in answers}:
                    values = json.loads(body)["predictions"]
                    expected = expected or values
                    np.testing.assert_allclose(values, expected, 1e-4)
                if turn:
                    crowds[name].append((len(answers), load.percentile(answers, 99)))
                    lone[name] += await load.closed_loop(port, request, 1, load.after(0.3))

    header("Server", "Requests a second", "Speed", "99th percentile", "Alone, median", "Goal")
    theirs, are_met = np.array(crowds["TensorFlow in a thread"]), True
    for name, turns in crowds.items():
        (count, tail), (speed, lateness) = np.median(turns, 0), np.median(turns / theirs, 0)
        is_met = name.startswith("TensorFlow") or (speed >= LEAST_SPEED and lateness < 1)
        goal = "" if name.startswith("TensorFlow") else verdict("2x, and a lower tail", is_met)
        times = duration(tail), duration(load.percentile(lone[name], 50))
        row(name, f"{count / SECONDS_PER_TURN:,.0f}", f"{speed:.2f}x", *times, goal)
        are_met &= is_met
    return are_met


async def _overload(folder):
    """The model is heavy, so that it sets the capacity rather than the parsing of requests."""
    work, path = workloads.mlp([16, 2048, 2048, 2048, 10], 16), folder / "heavy.pb"
    work.graph.save(path)
    request = _request(work.feeds["x:0"])
    flags = f"--rest_api_timeout_in_ms={DEADLINE * 1000:.0f}", f"--max-pending={MAX_PENDING}"
    async with _ours(path, *flags) as server:
        for seconds in (2, 5):
            capacity = (
                len(await load.closed_loop(server.port, request, 8, load.after(seconds))) / seconds
            )
        await load.open_loop(server.port, request, 3 * capacity, 5)
        before = server.megabytes()
        answers, health = await asyncio.gather(
            load.open_loop(server.port, request, 3 * capacity, OVERLOAD_SECONDS),
            load.open_loop(server.port, load.request_for("/readyz"), 20, OVERLOAD_SECONDS),
        )
        growth = before, server.megabytes()
    accepted, refused = ([a for a in answers if (a.status == 429) is it] for it in (False, True))
    failed = sum(each.status != 200 for each in (*accepted, *health))
    is_met = (
        not failed and load.percentile(accepted, 100) < DEADLINE and growth[1] < MAX_GROWTH * before
    )
    header(
        f"At three times a capacity of {capacity:.0f} a second",
        "Count",
        "99th percentile",
        "Slowest",
    )
    for name, part in [("answered", accepted), ("refused with 429", refused), ("/readyz", health)]:
        row(name, f"{len(part):,}", *(duration(load.percentile(part, rank)) for rank in (99, 100)))
    print(
        verdict(
            f"\n{failed} failed; memory went from {growth[0]:.0f} to {growth[1]:.0f} MB", is_met
        )
    )
    return is_met


async def _reloads(folder, export):
    base, sizes = folder / "versions", []
    shutil.copytree(export.saved_model, base / "0")
    async with _ours(base, "--file_system_poll_wait_seconds=0.02") as server:
        request = _request(export.inputs["x"][:1])
        asking = asyncio.create_task(
            load.closed_loop(server.port, request, 8, lambda: len(sizes) == RELOADS)
        )
        async with asyncio.timeout(900):
            watcher = await load.connect(server.port)
            for version in range(1, RELOADS + 1):
                await asyncio.to_thread(shutil.copytree, export.saved_model, base / str(version))
                status = load.request_for(f"/v1/models/m/versions/{version}")
                while b"AVAILABLE" not in (await watcher.ask(status)).body:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
                await asyncio.to_thread(shutil.rmtree, base / str(version - 1))
                sizes.append(server.megabytes())
            watcher.transport.close()
        statuses = Counter(each.status for each in await asking)
    early, late = statistics.median(sizes[40:60]), statistics.median(sizes[-20:])
    is_met = set(statuses) == {200} and late < MAX_GROWTH * early
    header("Reloads", "Requests", "Failed", "Memory after 50", "At the end", "Goal")
    counts = (
        f"{count:,}" for count in (RELOADS, statuses.total(), statuses.total() - statuses[200])
    )
    row(*counts, f"{early:.0f} MB", f"{late:.0f} MB", verdict("none fails; flat", is_met))
    return is_met
