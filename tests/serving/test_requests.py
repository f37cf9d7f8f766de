"""The life of a request: admission, deadlines, disconnection, batching and measurement."""

import asyncio
from unittest import mock

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph._protos import serving_pb2 as protos
from asyncgraph.formats.serving.messages import ModelSpec
from asyncgraph.serving import Batching, GraphModel
from tests.support.probes import Blocker, call_heavy, until
from tests.support.serving import (
    Gate,
    endpoint_of,
    half_plus_two,
    model_of,
    predict_request,
    serving,
    write_version,
)

BATCHING_OR_NOT = pytest.mark.parametrize(
    "batching", [None, Batching(assume_independent=["m"])], ids=["plain", "batched"]
)
POST = b"POST /v1/models/m:predict HTTP/1.1\r\nhost: h\r\ncontent-length: 15\r\n\r\n"


async def code_of(call):
    with pytest.raises(grpc.aio.AioRpcError) as raised:
        await call
    return raised.value.code()


@BATCHING_OR_NOT
async def test_a_client_that_disconnects_cancels_its_run(batching):
    gate = Gate()
    async with serving(gate.model, batching=batching) as client:
        _, writer = await client.send_raw(POST + b'{"inputs": [1]}')
        await gate.entered.acquire()
        writer.close()
        await gate.cancelled.acquire()
        await until(lambda: client.metric("requests_total", code="CANCELLED"))
        assert client.metric("pending_requests") == 0


@BATCHING_OR_NOT
async def test_the_timeout_stops_the_run(batching):
    gate = Gate()
    async with serving(gate.model, timeout=0.3, batching=batching) as client:
        assert await client.post({"inputs": [1]}) == (504, {"error": "no answer within 0.3 s"})
        await gate.cancelled.acquire()


async def test_the_timeout_covers_a_body_that_never_comes():
    async with serving(half_plus_two(), timeout=0.01) as client:
        reader, writer = await client.send_raw(POST)
        assert (await reader.readline()).startswith(b"HTTP/1.1 504")
        writer.close()


@BATCHING_OR_NOT
async def test_a_grpc_clients_deadline_and_cancellation_reach_the_run(batching):
    gate, request = Gate(), predict_request(x=[1])
    async with serving(gate.model, batching=batching) as client:
        call = client.call("Predict", request, protos.PredictResponse)
        await gate.entered.acquire()
        call.cancel()
        await gate.cancelled.acquire()
        assert (
            await code_of(client.predict(request, timeout=0.5)) == grpc.StatusCode.DEADLINE_EXCEEDED
        )
        await gate.cancelled.acquire()
        await until(lambda: not client.metric("pending_requests"))
        codes = ("CANCELLED", "DEADLINE_EXCEEDED")
        assert [client.metric("requests_total", code=code) for code in codes] == [1, 1]


async def test_past_its_queue_a_model_refuses_and_the_others_answer():
    gate = Gate()
    async with serving({"m": gate.model, "other": half_plus_two()}, max_pending=2) as client:
        accepted = asyncio.gather(client.post({"inputs": 1}), client.predict(predict_request(x=2)))
        for _ in range(2):
            await gate.entered.acquire()
        assert await client.post({"inputs": 1}) == (
            429,
            {"error": "the model 'm' has 2 requests pending"},
        )
        assert (
            await code_of(client.predict(predict_request(x=1)))
            == grpc.StatusCode.RESOURCE_EXHAUSTED
        )
        assert (await client.post({"inputs": 1}, "other:predict"))[0] == 200
        assert client.metric("pending_requests", model="m") == 2
        gate.opened.set()
        assert await accepted == [(200, {"outputs": 1}), {"y": 2}]
        assert (await client.post({"inputs": 1}))[0] == 200
        assert client.metric("requests_total", code="RESOURCE_EXHAUSTED") == 2


async def test_health_answers_while_every_thread_is_busy():
    blocker = Blocker()
    async with serving(
        model_of(lambda x: call_heavy(blocker, x), x="float32"), threads=1
    ) as client:
        request = asyncio.create_task(client.post({"inputs": [1]}))
        await blocker.started.wait()
        for path in ("/healthz", "/readyz", "/metrics", "/v1/models/m"):
            assert (await client.http.get(path)).status_code == 200
        answer = await health_pb2_grpc.HealthStub(client.channel).Check(
            health_pb2.HealthCheckRequest()
        )
        assert answer.status == answer.SERVING
        blocker.release.set()
        assert (await request)[0] == 200


async def test_requests_are_merged_across_protocols_and_a_bad_one_fails_alone():
    gate, table = Gate(), np.float32([10, 20, 30])

    def build(x):
        return ops.call(gate.wait, ops.gather(table, x, 0), dtype="float32")

    batching = Batching(max_concurrent=1, assume_independent=["m"])
    async with serving(model_of(build, x="int32"), batching=batching) as client:
        first = asyncio.create_task(client.post({"instances": [0]}))
        await gate.entered.acquire()
        rest = asyncio.gather(
            client.post({"instances": [1, 2]}),
            client.predict(predict_request(x=np.int32([2]))),
            client.post({"instances": [3]}),
        )
        endpoint = endpoint_of(client)
        await until(lambda: sum(batch.rows for batch in endpoint.batcher._waiting) == 4)
        gate.opened.set()
        rows, tensors, (status, _) = await rest
        assert await first == (200, {"predictions": [10]})
        assert (rows, tensors, status) == ((200, {"predictions": [20, 30]}), {"y": [30]}, 400)
        assert client.metric("batch_rows_bucket", le="4.0") > client.metric(
            "batch_rows_bucket", le="2.0"
        )


@pytest.mark.one_loop
async def test_a_signature_with_no_batch_axis_is_not_merged():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None, 2])
        model = GraphModel(graph, {"x": x}, {"y": ops.reduce_sum(x, 0)})
    async with serving(model, batching=Batching()) as client:
        answers = await asyncio.gather(*(client.post({"inputs": [[n, 0]]}) for n in (1, 2)))
        assert answers == [(200, {"outputs": [n, 0]}) for n in (1, 2)]
        assert client.metric("batch_rows_count") == 0


@pytest.mark.one_loop
async def test_sparse_tensors_are_not_merged(tmp_path):
    async with serving(write_version(tmp_path, 2), batching=Batching()) as client:
        endpoints = client.service.models["m"].versions.servable(ModelSpec("m")).endpoints
        assert endpoints["serving_default"].batcher is not None
        assert endpoints["sparse"].batcher is None


@pytest.mark.one_loop
async def test_metrics_are_per_model_and_signature():
    async with serving(half_plus_two()) as client:
        await client.post({"inputs": 1})
        await client.post({"inputs": "a"})
        lines = (await client.http.get("/metrics")).text.splitlines()
    labels = 'method="predict",model="m",protocol="rest",signature="serving_default"'
    assert {
        f'asyncgraph_requests_total{{code="OK",{labels}}} 1.0',
        f'asyncgraph_requests_total{{code="INVALID_ARGUMENT",{labels}}} 1.0',
        f"asyncgraph_request_seconds_count{{{labels}}} 2.0",
        'asyncgraph_model_version{model="m"} 1.0',
    } <= set(lines)


async def test_a_span_joins_the_clients_trace_and_is_the_parent_of_a_nodes():
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    async def traced(x):
        with provider.get_tracer("test").start_as_current_span("lookup"):
            return x

    parent = {"traceparent": f"00-{7:032x}-{9:016x}-01"}
    model = model_of(lambda x: ops.call(traced, x, dtype="float32"), x="float32")
    with mock.patch.object(trace, "get_tracer_provider", return_value=provider):
        async with serving(model) as client:
            await client.post({"inputs": 1}, headers=parent)
            await client.predict(predict_request(x=1), metadata=list(parent.items()))
    spans = exporter.get_finished_spans()
    assert [span.name for span in spans] == ["lookup", "predict m"] * 2
    for inner, outer in zip(spans[::2], spans[1::2], strict=True):
        assert (outer.context.trace_id, outer.parent.span_id) == (7, 9)
        assert inner.parent.span_id == outer.context.span_id
        assert outer.attributes["asyncgraph.signature"] == "serving_default"
