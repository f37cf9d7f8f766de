"""What clients see of the bound on the memory of runs."""

import asyncio

import grpc
import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.formats.serving.messages import ModelSpec
from asyncgraph.runtime import machine
from asyncgraph.serving import Batching, GraphModel
from tests.support.memory_models import MIB, growing, ones, total
from tests.support.probes import until
from tests.support.serving import Gate, model_of, predict_request, serving

pytestmark = pytest.mark.one_loop


@pytest.fixture(autouse=True)
def small_container(monkeypatch):
    """Runs get 32 MiB, and large ones 28 of those."""
    monkeypatch.setattr(machine, "usable_memory", lambda: 164 * MIB)
    monkeypatch.setattr(machine, "resident_memory", lambda: 100 * MIB)


def filling():
    return model_of(lambda n: total(ones(n)), n="int32")


def pausing(gate):
    def pause(x):
        return ops.call(gate.wait, x, dtype="float32")

    return model_of(lambda n, more: growing(pause, n, more), n="int32", more="int32")


@pytest.mark.parametrize(("options", "limit"), [({}, 28), ({"max_run_bytes": 8 * MIB}, 8)])
async def test_a_request_that_can_never_fit_is_too_large(options, limit):
    message = f"needs 1000 MiB of memory in all; the limit is {limit} MiB (--max-run-bytes)"
    async with serving(filling(), **options) as client:
        status, answer = await client.post({"inputs": 1000})
        assert status == 413
        assert message in answer["error"]
        with pytest.raises(grpc.aio.AioRpcError) as raised:
            await client.predict(predict_request(n=np.int32(1000)))
        assert raised.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert message in raised.value.details()
        assert "retry-after" not in raised.value.trailing_metadata()
        assert await client.post({"inputs": 4}) == (200, {"outputs": MIB})


async def test_models_share_the_bound_and_small_requests_do_not_wait():
    gate = Gate()
    async with serving({"held": pausing(gate), "m": filling()}) as client:
        holding = asyncio.create_task(client.post({"inputs": {"n": 20, "more": 0}}, "held:predict"))
        await gate.entered.acquire()
        waiting = asyncio.create_task(client.post({"inputs": 16}))
        await until(lambda: client.metric("runs_waiting_for_memory"))
        assert client.metric("run_bytes") // MIB == 20
        assert client.metric("run_bytes_limit") == 32 * MIB
        assert await client.post({"inputs": 1}) == (200, {"outputs": MIB // 4})
        assert not waiting.done()
        gate.opened.set()
        assert [status for status, _ in await asyncio.gather(holding, waiting)] == [200, 200]
        assert client.metric("run_bytes") == 0


async def test_a_request_that_may_fit_later_is_told_to_retry():
    first, second = Gate(), Gate()
    second.opened.set()
    async with serving({"held": pausing(first), "m": pausing(second)}) as client:
        holding = asyncio.create_task(client.post({"inputs": {"n": 20, "more": 0}}, "held:predict"))
        await first.entered.acquire()
        body = {"inputs": {"n": 4, "more": 8}}
        response = await client.http.post("/v1/models/m:predict", json=body)
        assert (response.status_code, response.headers["retry-after"]) == (429, "1")
        assert "which other runs hold" in response.json()["error"]
        first.opened.set()
        await holding
        assert (await client.post(body))[0] == 200


async def test_a_merged_batch_that_is_too_large_is_halved():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None, 1])
        y = ops.reduce_max(ops.cumsum(ops.tile(x, [1, MIB // 4]), 1), 1)  # 2 MiB for each row
    batching = Batching(max_size=8, max_delay=60, max_concurrent=1)
    model = GraphModel(graph, {"x": x}, {"y": y})
    async with serving(model, batching=batching, max_run_bytes=5 * MIB, backend="python") as client:
        (endpoint,) = client.service.model("m").versions.servable(ModelSpec("m")).endpoints.values()
        # Over sockets, the calls would arrive in any number of turns of the loop.
        calls = (endpoint.predict({"x": np.float32([[row]])}) for row in range(8))
        answers = await asyncio.gather(*calls)
        assert [each["y"].item() for each in answers] == [row * MIB // 4 for row in range(8)]
        assert client.metric("batch_rows_count") == 1 + 2 + 4
        assert (await client.post({"instances": [[1]] * 3}))[0] == 413


async def test_a_session_of_ones_own_is_bounded_only_while_it_is_served():
    model = filling()
    async with ag.Session(model.graph) as session:
        async with serving(GraphModel(session, model.inputs, model.outputs)) as client:
            assert (await client.post({"inputs": 32}))[0] == 413
        assert await session.run(model.outputs["y"], {model.inputs["n"]: 32}) == 8 * MIB
