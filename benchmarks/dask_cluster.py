"""`DistributedSession` on two single-threaded workers, beside Dask's own actors and tasks."""

import asyncio
import itertools
import os
import signal
import statistics
from time import perf_counter

import numpy as np
from distributed import Client, LocalCluster, get_worker

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.distributed import DistributedSession
from benchmarks.tables import duration, header, row, verdict

ROUNDS = 5
HOPS = 100
MAX_EDGE_TIME = 1.5  # over that of a bare call
LEAST_SPEED = 1.5
CALLERS, SECONDS_PER_TURN = 4, 4.0
WIDTH, ROWS, LAYERS = 2048, 128, 4  # in each of the two stages


async def dask_cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
    async with (
        LocalCluster(n_workers=2, threads_per_worker=1, asynchronous=True, **loopback) as cluster,
        Client(cluster, asynchronous=True, direct_to_workers=True) as client,
    ):
        return all([await measure(client) for measure in (_edges, _pipeline, _losses)])


async def _seconds(call):
    start = perf_counter()
    await call()
    return perf_counter() - start


async def _in_turns(calls, measure):
    results = {name: [] for name in calls}
    for _ in range(ROUNDS + 1):
        for name, call in calls.items():
            results[name].append(await measure(call))
    return {name: np.array(each[1:]) for name, each in results.items()}  # The first warms up.


class Bare:
    async def take(self, value):
        return None

    async def call(self, address, key, value, times):
        """As `Actor` does, which would also start a client of its own inside the worker."""
        from distributed.protocol import to_serialize

        rpc = get_worker().rpc(address)
        for _ in range(times):
            await rpc.actor_execute(actor=key, function="take", args=[to_serialize(value)])


def _chain(cuts):
    """The same number of nodes, however many of the edges between them are cut."""
    with ag.Graph() as graph:
        with graph.device("/job:worker/task:0"):
            y = ops.placeholder("float32", [None], name="x")
        for hop in range(HOPS + 2):
            with graph.device(f"/job:worker/task:{min(hop, cuts) % 2}"):
                y = ops.neg(y)
        ops.identity(y[0], name="y")
    return graph


async def _edges(client):
    header("One cut edge", "Bare actor call", "asyncgraph", "Time", "Goal")
    are_met = True
    async with (
        DistributedSession(_chain(1), client) as few,
        DistributedSession(_chain(HOPS + 1), client) as many,
    ):
        futures = [client.submit(Bare, actor=True, workers=[it], pure=False) for it in few.workers]
        caller, callee = await client.gather(futures)
        for name, size in [("4 bytes", 1), ("1 MB", 250_000)]:
            value = np.ones(size, np.float32)
            calls = {
                "bare": lambda value=value: caller.call(few.workers[1], callee.key, value, HOPS),
                "few": lambda value=value: few.run("y:0", {"x:0": value}),
                "many": lambda value=value: many.run("y:0", {"x:0": value}),
            }
            times = await _in_turns(calls, _seconds)
            bare, ours = times["bare"] / HOPS, (times["many"] - times["few"]) / HOPS
            ratio = np.median(ours / bare)
            goal = verdict(f"{MAX_EDGE_TIME}x at most", ratio <= MAX_EDGE_TIME)
            row(name, duration(np.median(bare)), duration(np.median(ours)), f"{ratio:.2f}x", goal)
            are_met &= ratio <= MAX_EDGE_TIME
    return are_met


def _stage(x, weights):
    for _ in range(LAYERS):
        x = np.tanh(x @ weights)
    return x


def _two_stages(weights, tasks):
    with ag.Graph() as graph:
        y = ops.placeholder("float32", [None, WIDTH], name="x")
        for task, matrix in zip(tasks, weights, strict=True):
            with graph.device(f"/job:worker/task:{task}"):
                constant = ops.constant(matrix)
                for _ in range(LAYERS):
                    y = ops.tanh(y @ constant)
        ops.identity(y, name="y")
    return graph


async def _rate(call):
    start, count = perf_counter(), itertools.count()

    async def keep_calling():
        while perf_counter() < start + SECONDS_PER_TURN:
            await call()
            next(count)

    await asyncio.gather(*(keep_calling() for _ in range(CALLERS)))
    return next(count) / (perf_counter() - start)


async def _pipeline(client):
    normal = np.random.default_rng(0).normal
    weights = normal(size=(2, WIDTH, WIDTH), scale=WIDTH**-0.5).astype(np.float32)
    x = normal(size=(ROWS, WIDTH)).astype(np.float32)
    async with (
        DistributedSession(_two_stages(weights, [0, 0]), client) as one,
        DistributedSession(_two_stages(weights, [0, 1]), client) as two,
    ):
        homes = [
            await client.scatter(it, workers=[at])
            for it, at in zip(weights, two.workers, strict=True)
        ]

        async def as_tasks():
            (value,) = await client.scatter([x], workers=two.workers[:1], hash=False)
            for home, worker in zip(homes, two.workers, strict=True):
                value = client.submit(_stage, value, home, workers=[worker], pure=False)
            return await value

        calls = {
            "one worker": lambda: one.run("y:0", {"x:0": x}),
            "two workers": lambda: two.run("y:0", {"x:0": x}),
            "two workers, as Dask tasks": as_tasks,
        }
        expected = _stage(_stage(x, weights[0]), weights[1])
        for call in calls.values():
            np.testing.assert_allclose(await call(), expected, atol=1e-4)
        rates, alone = await _in_turns(calls, _rate), await _in_turns(calls, _seconds)
    header("Two stages on", "Runs a second", "Speed", "One run alone", "Goal")
    speeds = {name: np.median(each / rates["one worker"]) for name, each in rates.items()}
    is_met = speeds["two workers"] >= LEAST_SPEED
    for name, speed in speeds.items():
        goal = verdict(f"{LEAST_SPEED}x", is_met) if name == "two workers" else ""
        row(
            name,
            f"{np.median(rates[name]):.1f}",
            f"{speed:.2f}x",
            duration(np.median(alone[name])),
            goal,
        )
    return is_met


async def _losses(client):
    with ag.Graph() as graph, graph.device("/job:worker/task:1"):
        waiting = ops.dequeue(ops.fifo_queue("int32", []))
    header("A worker is", "Its run fails after", "Goal")
    are_met = True
    for name, fate, goal, repeats in [
        ("frozen", signal.SIGSTOP, 5, 3),
        ("killed", signal.SIGKILL, 2, 1),
    ]:
        times = []
        for _ in range(repeats):
            async with DistributedSession(graph, client) as session:
                pid = (await client.run(os.getpid))[session.workers[1]]
                run = asyncio.create_task(session.run(waiting, timeout=60))
                await asyncio.sleep(1)
                os.kill(pid, fate)
                try:
                    times.append(await _seconds(lambda run=run: asyncio.wait([run])))
                finally:
                    if fate == signal.SIGSTOP:
                        os.kill(pid, signal.SIGCONT)
                assert isinstance(run.exception(), ag.errors.UnavailableError)
        row(name, duration(statistics.median(times)), verdict(f"{goal} s", max(times) <= goal))
        are_met &= max(times) <= goal
    return are_met
