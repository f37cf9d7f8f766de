"""`asyncgraph serve` in a process of its own, under load from this one."""

import asyncio
import contextlib
import json
import shutil
import statistics
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks import load, workloads
from benchmarks.exports import exported
from benchmarks.servers import ours, predict_request, started
from benchmarks.tables import duration, header, row, verdict

CLIENTS = 32
ROUNDS, SECONDS_PER_TURN = 7, 2.0
LEAST_SPEED = 2.0
RELOADS = 200
MAX_GROWTH = 1.1  # of resident memory after warming up, to count as flat


async def serving(cache):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return all([await _throughput(folder), await _reloads(folder, exported("mlp", cache))])


async def _throughput(folder):
    work, path = workloads.mlp([128, 256, 256, 10], 1), folder / "small.pb"
    work.graph.save(path)
    request = predict_request(work.feeds["x:0"])
    starts = {
        "TensorFlow in a thread": started("benchmarks.peer_server", path, "x:0", work.fetches),
        "asyncgraph": ours(path),
        "asyncgraph, batching": ours(path, "--enable_batching"),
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


async def _reloads(folder, export):
    base, sizes = folder / "versions", []
    shutil.copytree(export.saved_model, base / "0")
    async with ours(base, "--file_system_poll_wait_seconds=0.02") as server:
        request = predict_request(export.inputs["x"][:1])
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
