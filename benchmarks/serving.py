"""`asyncgraph serve` in a process of its own, under load."""

import asyncio
import contextlib
import functools
import json
import shutil
import statistics
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import asyncgraph as ag
from benchmarks import load, workloads, wrk
from benchmarks.exports import exported
from benchmarks.servers import PREDICT, ours, predict_request, started
from benchmarks.tables import duration, header, row, verdict

CLIENTS = 32
ROUNDS, SECONDS_PER_TURN = 7, 2
LEAST_SPEEDS = 2.5, 0.75  # over TensorFlow in a thread, and over a bare handler
LEAST_SCALING = 1.5
RELOADS = 200
MAX_GROWTH = 1.1  # of resident memory after warming up, to count as flat


async def serving(cache):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        verdicts = [await _throughput(folder), await _workers(folder)]
        return all([*verdicts, await _reloads(folder, exported("mlp", cache))])


async def _throughput(folder):
    work, path = workloads.mlp([128, 256, 256, 10], 1), folder / "small.pb"
    work.graph.save(path)
    constants = [f"{node.name}:0" for node in work.graph.nodes.values() if node.op == "Const"]
    async with ag.Session(work.graph) as session:
        np.savez(folder / "weights.npz", *await session.run(constants))
    peer = functools.partial(started, "benchmarks.peer_server")
    starts = {
        "TensorFlow in a thread": peer("tensorflow", path, "x:0", work.fetches),
        "A bare ASGI handler": peer("bare", folder / "weights.npz"),
        "asyncgraph": ours(path),
        "asyncgraph, batching": ours(path, "--enable_batching"),
    }
    body = json.dumps({"instances": work.feeds["x:0"].tolist()}).encode()
    crowds, lone = await _rounds(starts, body, folder)
    tensorflow, bare = (each[:, 0] for each in list(crowds.values())[:2])

    titles = "Over TensorFlow", "Over the bare handler", "99th percentile", "Alone, median"
    header("Server", "Requests a second", *titles, "Goal")
    is_met = True
    for name, turns in crowds.items():
        speeds = [np.median(turns[:, 0] / each) for each in (tensorflow, bare)]
        goals = []
        if name == "asyncgraph":
            pairs = list(zip(speeds, LEAST_SPEEDS, strict=True))
            goals = [verdict(f"{least}x", speed >= least) for speed, least in pairs]
            is_met = all(speed >= least for speed, least in pairs)
        count, _, tail = np.median(turns, 0)
        times = duration(tail), duration(np.median(lone[name][:, 1]))
        row(name, f"{count:,.0f}", *(f"{each:.2f}x" for each in speeds), *times, "; ".join(goals))
    return is_met


async def _workers(folder):
    starts = {n: ours("benchmarks.python_pipeline:model", f"--workers={n}") for n in (1, 2)}
    body = json.dumps({"inputs": "a pipeline that is bound by Python " * 150}).encode()
    crowds, _ = await _rounds(starts, body, folder)
    speed = np.median(crowds[2][:, 0] / crowds[1][:, 0])
    header("Requests a second, one worker", "Two workers", "Speed", "Goal")
    counts = (f"{np.median(turns[:, 0]):,.0f}" for turns in crowds.values())
    row(*counts, f"{speed:.2f}x", verdict(f"{LEAST_SCALING}x", speed >= LEAST_SCALING))
    return speed >= LEAST_SCALING


async def _rounds(starts, body, folder):
    """For each server, a row of figures for each round: with many clients, and with one."""
    async with contextlib.AsyncExitStack() as stack:
        ports = {name: (await stack.enter_async_context(it)).port for name, it in starts.items()}
        await _require_same_answers(ports.values(), load.request_for(PREDICT, body))
        crowds, lone = ({name: [] for name in ports} for _ in range(2))
        for _ in range(ROUNDS + 1):
            for name, port in ports.items():
                url = f"http://127.0.0.1:{port}{PREDICT}"
                crowds[name].append(await wrk.measure(url, body, CLIENTS, SECONDS_PER_TURN, folder))
                lone[name].append(await wrk.measure(url, body, 1, 1, folder))
    # The first round warms up.
    return [{name: np.array(turns[1:]) for name, turns in each.items()} for each in (crowds, lone)]


async def _require_same_answers(ports, request):
    expected = None
    for port in ports:
        answers = await load.closed_loop(port, request, CLIENTS, load.after(0.5))
        for body in {each.body for each in answers}:
            (values,) = json.loads(body).values()
            expected = expected or values
            np.testing.assert_allclose(values, expected, 1e-4)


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
