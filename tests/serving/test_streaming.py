"""A watched tensor's values, as server-sent events and as gRPC streams."""

import asyncio
import contextlib
import json
import math

import grpc
import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph._protos import inference_pb2, serving_pb2
from asyncgraph.serving import GraphModel, ModelPath, admission, create_app
from asyncgraph.serving.admission import Admission, Deadline
from tests.support.paths import ROOT
from tests.support.probes import until
from tests.support.serving import decoded, half_plus_two, predict_request, serving, under_uvicorn

STREAM = "/v1/models/m:stream"


class Counter:
    """Its loop gives `width` copies of each number up to `x`. It may hang or fail at a number."""

    def __init__(self, width=1, hangs_at=None, fails_at=None):
        self.turns, self._hangs_at, self._fails_at = 0, hangs_at, fails_at
        self.is_cancelled = False
        with ag.Graph() as graph:
            x = ops.placeholder("int32", [])

            def body(n, _):
                n = ops.call(self._next, n, dtype="int32", shape=[])
                return n, ops.fill([width], n, name="row")

            first = [0, np.zeros(width, np.int32)]
            last, row = ops.while_loop(lambda n, _: n < x, body, first, parallel_iterations=2)
        self.model = GraphModel(graph, {"x": x}, {"last": last, "row": row[:1]}, watch="while/row")

    async def _next(self, n):
        self.turns += 1
        if n == self._fails_at:
            raise ValueError("a secret")
        try:
            await (asyncio.Event().wait() if n == self._hangs_at else asyncio.sleep(0))
        except asyncio.CancelledError:
            self.is_cancelled = True
            raise
        return n + 1


def events(answer):
    assert answer.headers["content-type"] == "text/event-stream"
    blocks = answer.text.removesuffix("\n\n").split("\n\n")
    fields = (dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks)
    return [(each.get("event"), json.loads(each["data"])) for each in fields]


def streamed(client, x):
    path = "/tensorflow.serving.PredictionService/PredictStreamed"
    method = client.channel.unary_stream(path, None, serving_pb2.PredictResponse.FromString)
    return method(predict_request(x=np.int32(x)).SerializeToString())


@contextlib.asynccontextmanager
async def unread_stream(client, protocol, x):
    """Its client has the first value, reads no more, and leaves with the block."""
    if protocol == "grpc":
        await (call := streamed(client, x)).read()
        yield
        call.cancel()
    else:
        body = b'{"inputs":%d}' % x
        head = f"POST {STREAM} HTTP/1.1\r\nhost: h\r\ncontent-length: {len(body)}\r\n\r\n"
        reader, writer = await client.send_raw(head.encode() + body)
        await reader.readuntil(b"data: ")
        yield
        writer.transport.abort()


COUNTED = [
    (None, {"value": [1]}),
    (None, {"value": [2]}),
    ("result", {"outputs": {"last": 2, "row": [2]}}),
]


async def test_the_values_come_in_order_and_then_the_result():
    async with serving(Counter().model) as client:
        assert events(await client.http.post(STREAM, json={"inputs": 2})) == COUNTED
        messages = [each.outputs async for each in streamed(client, 2)]
        assert await client.post({"inputs": 2}) == (200, COUNTED[-1][1])
        assert client.metric("requests_total", method="stream", code="OK") == 2
    assert [decoded(each["value"]).item() for each in messages[:-1]] == [1, 2]
    assert decoded(messages[-1]["last"]) == 2


async def test_under_another_asgi_server():
    async with under_uvicorn(create_app({"m": Counter().model})) as (http, _):
        assert events(await http.post(STREAM, json={"inputs": 2})) == COUNTED


@pytest.mark.one_loop
async def test_a_saved_models_text_stays_in_its_event():
    async with serving(ModelPath(ROOT / "examples/words/model", watch="while/word")) as client:
        body = {"inputs": {"prompt": "each\n\nevent: error", "length": 2}}
        found = events(await client.http.post(STREAM, json=body))
    assert [kind for kind, _ in found] == [None, None, "result"]


async def test_an_error_has_a_status_before_the_first_value_and_is_an_event_after_it():
    models = {
        "m": Counter(fails_at=1).model,
        "late": Counter(hangs_at=1).model,
        "n": half_plus_two(),
    }
    async with serving(models) as client:
        assert (await client.post({"inputs": [1, 2]}, "m:stream"))[0] == 400
        assert "--watch" in (await client.post({"inputs": 1}, "n:stream"))[1]["error"]
        answer = await client.http.post(STREAM, json={"inputs": 5})
        first, (kind, error) = events(answer)
        assert (first, kind, error["status"]) == (COUNTED[0], "error", 500)
        assert "secret" not in answer.text
        call = streamed(client, 5)
        await call.read()
        with pytest.raises(grpc.aio.AioRpcError, match="the model failed"):
            await call.read()
        assert client.metric("requests_total", method="stream", code="UNKNOWN") == 2

        late = asyncio.create_task(client.http.post("/v1/models/late:stream", json={"inputs": 5}))
        await until(lambda: client.service.models["late"].requests.count)
        async with client.http.stream("POST", "/v1/models/late:stream", json={"inputs": 5}) as it:
            await client.service.stop(0)
            await it.aread()
        await late
        assert events(it)[-1] == ("error", {"error": "the server is shutting down", "status": 503})


@pytest.mark.parametrize("protocol", ["rest", "grpc"])
async def test_a_client_that_leaves_stops_its_run(protocol):
    counter = Counter(hangs_at=1)
    async with serving(counter.model) as client:
        async with unread_stream(client, protocol, 5):
            await until(lambda: counter.turns == 2)
        await until(lambda: client.metric("requests_total", code="CANCELLED"))
        assert counter.is_cancelled


@pytest.mark.parametrize("protocol", ["rest", "grpc"])
async def test_a_client_that_does_not_read_holds_back_only_its_own_run(protocol):
    counter = Counter(width=1 << 18)
    async with (
        serving({"m": counter.model, "n": Counter().model}) as client,
        unread_stream(client, protocol, 10**6),
    ):
        turns = None
        while turns != counter.turns:  # until it has stood still for all of another's stream
            turns = counter.turns
            answer = await client.http.post("/v1/models/n:stream", json={"inputs": 200})
            assert len(events(answer)) == 201
        assert turns < 200
    assert client.service.buffered.held == 0


async def test_an_inference_stream_goes_on_after_an_error():
    def request(id, model, datatype, **contents):
        tensor = {"name": "x", "datatype": datatype, "contents": contents}
        return inference_pb2.InferRequest(id=id, model_name=model, inputs=[tensor])

    requests = [
        request("a", "m", "INT32", ints=[2]),
        request("b", "m", "FP32", floats=[2]),
        request("c", "n", "FP32", floats=[2]),
    ]
    async with serving({"m": Counter().model, "n": half_plus_two()}) as client:
        method = client.channel.stream_stream(
            "/inference.GRPCInferenceService/ModelStreamInfer",
            inference_pb2.InferRequest.SerializeToString,
            inference_pb2.StreamedInferResponse.FromString,
        )
        answers = [each async for each in method(iter(requests))]
    assert [
        (it.id, [each.name for each in it.outputs], it.parameters["triton_final_response"].flag)
        for it in (answer.response for answer in answers)
    ] == [
        ("a", ["value"], False),
        ("a", ["value"], False),
        ("a", ["last", "row"], True),
        ("b", [], True),
        ("c", ["y"], True),
    ]
    assert "the input 'x'" in answers[3].error_message


@pytest.mark.one_loop
@pytest.mark.parametrize(
    ("watch", "complaint"), [("absent", "absent"), ({"s": "x"}, "no signature")]
)
async def test_a_wrong_name_fails_the_load(watch, complaint):
    with pytest.raises(errors.GraphError, match=complaint):
        await create_app(ModelPath(ROOT / "examples/words/model", watch=watch)).__aenter__()


def test_a_long_stream_does_not_make_the_model_look_slow(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(admission, "perf_counter", lambda: now[0])
    model = Admission("m", max_pending=3)
    for stream in "ab":
        model.admit(stream, Deadline(math.inf, True))
        model.note_stream(stream)
    now[0] = 100
    model.forget("a")
    for request in "cd":
        model.admit(request, Deadline(1, True))
    with pytest.raises(errors.ResourceExhaustedError, match="3 requests pending"):
        model.admit("e", Deadline(1, True))


async def test_a_grpc_stream_that_the_drain_cuts_says_so(caplog):
    async with serving(Counter(hangs_at=1).model) as client:
        await (call := streamed(client, 5)).read()
        await client.service.stop(0)
        with pytest.raises(grpc.aio.AioRpcError, match="the server is shutting down"):
            await call.read()
    assert not caplog.records


async def test_over_http_1_0_the_end_of_the_connection_ends_it():
    async with serving(Counter().model) as client:
        head = f"POST {STREAM} HTTP/1.0\r\nconnection: keep-alive\r\ncontent-length: 12\r\n\r\n"
        reader, writer = await client.send_raw(head.encode() + b'{"inputs":1}')
        assert b"event: result" in await reader.read()
        writer.close()
