"""`asyncgraph serve` with default flags, sent more requests than it can answer."""

import asyncio
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np

import asyncgraph as ag
from asyncgraph._protos.serving_pb2 import PredictRequest
from asyncgraph.formats.tensors import encode_tensor
from benchmarks import load, workloads
from benchmarks.grpc_load import GrpcClient
from benchmarks.servers import ours, predict_request
from benchmarks.tables import duration, header, row, verdict
from tests.support.ports import free_port

SECONDS, DEADLINE, MODEL_SECONDS = 14, 5.0, 0.05
QUICK_REFUSAL, LEAST_REFUSED_QUICKLY = 0.1, 0.95
BURST = 4000


async def overload():
    load.allow_many_connections()
    tiny = workloads.mlp([128, 256, 256, 10], 1)
    cases = [
        ("50 ms", await _taking(MODEL_SECONDS), np.ones((1, 16), np.float32), (3, 10), 0.8),
        ("tiny", tiny.graph, tiny.feeds["x:0"], (2,), 0.5),
    ]
    titles = "Capacity", "Load", "Answered in time", "Their median", "The rest refused in 100 ms"
    header("Model", "Protocol", *titles, "Goal")
    are_met = True
    with tempfile.TemporaryDirectory() as folder:
        for name, graph, x, factors, goal in cases:
            graph.save(path := Path(folder, "model.pb"))
            async with ours(path, grpc_port=(grpc_port := free_port())) as server:
                for protocol in (_Rest(server.port, x), _Grpc(grpc_port, x)):
                    capacity = [await protocol.capacity(seconds) for seconds in (1, 4)][-1]
                    for factor in factors:
                        are_met &= await _under_load(name, protocol, capacity, factor, goal)
                if name == "tiny":
                    are_met &= await _burst(_Grpc(grpc_port, x))
    return are_met


async def _under_load(name, protocol, capacity, factor, goal):
    client = await protocol.client()
    count = await load.open_loop(client, factor * capacity, SECONDS)
    answered = [each for each in client.answers if each.status == 200 and each.seconds < DEADLINE]
    refused = sum(each.status == 429 and each.seconds < QUICK_REFUSAL for each in client.answers)
    share, quick_share = (
        len(answered) / (capacity * SECONDS),
        refused / (count - len(answered) or 1),
    )
    is_met = share >= goal and (name == "tiny" or quick_share >= LEAST_REFUSED_QUICKLY)
    row(
        *(name, protocol.name, f"{capacity:,.0f}/s", f"{factor}x", f"{share:.0%} of capacity"),
        *(duration(load.percentile(answered, 50)), f"{quick_share:.1%}"),
        verdict(
            f"{goal:.0%}" + ("" if name == "tiny" else f"; {LEAST_REFUSED_QUICKLY:.0%}"), is_met
        ),
    )
    await asyncio.sleep(1)
    return is_met


async def _burst(protocol):
    client = await protocol.client()
    for _ in range(BURST):
        client.ask()
    await client.finish()
    count = sum(each.status == 200 for each in client.answers)
    print(verdict(f"\nOf {BURST:,} gRPC calls at once, {count:,} were answered", count == BURST))
    return count == BURST


async def _taking(seconds):
    """A model with a small input, which it tiles to as many rows as take that long here."""
    weights = np.random.default_rng(0).normal(size=(1024, 1024), scale=1 / 32)

    def of_size(rows):
        with ag.Graph() as graph:
            y = ag.ops.tile(ag.ops.placeholder("float32", [1, 16], name="x"), [rows, 64])
            for _ in range(4):
                y = ag.ops.tanh(y @ weights)
            ag.ops.reduce_mean(y[:, :4], [0], keep_dims=True, name="y")
        return graph

    times = []
    async with ag.Session(of_size(500)) as session:
        for _ in range(10):
            start = perf_counter()
            await session.run("y:0", {"x": np.ones((1, 16))})
            times.append(perf_counter() - start)
    return of_size(round(500 * seconds / np.median(times)))


class _Rest:
    """Its callers do not tell the server their deadline."""

    name = "REST"

    def __init__(self, port, x):
        self._port, self._request = port, predict_request(x)

    async def client(self):
        return load.RestClient(self._port, self._request, DEADLINE)

    async def capacity(self, seconds):
        start = perf_counter()
        answers = await load.closed_loop(self._port, self._request, 8, load.after(seconds))
        return sum(each.status == 200 for each in answers) / (perf_counter() - start)


class _Grpc:
    name = "gRPC"

    def __init__(self, port, x):
        request = PredictRequest(model_spec={"name": "m"}, inputs={"x": encode_tensor(x)})
        self._port, self._message = port, request.SerializeToString()

    def client(self):
        return GrpcClient.connected(self._port, self._message, DEADLINE)

    async def capacity(self, seconds):
        client, is_over, start = await self.client(), load.after(seconds), perf_counter()
        client.on_answer = lambda: is_over() or client.ask()
        for _ in range(8):
            client.ask()
        await asyncio.sleep(seconds)
        await client.finish()
        return sum(each.status == 200 for each in client.answers) / (perf_counter() - start)
