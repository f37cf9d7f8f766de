"""The Open Inference Protocol. `tests/oracle/test_triton.py` asks with Triton's own clients."""

import asyncio
import json
import random
import struct
import zlib

import grpc
import numpy as np
import pytest

from asyncgraph import ops
from asyncgraph._protos import inference_pb2 as protos
from asyncgraph.formats.serving import inference_tensors
from asyncgraph.serving import Batching
from asyncgraph.serving.rest import large_json
from tests.support.serving import Gate, echo, half_plus_two, model_of, serving, write_version

pytestmark = pytest.mark.one_loop

X = {"name": "x", "datatype": "FP32", "shape": [2]}
TWO_FLOATS = struct.pack("<2f", 2, 4)


async def infer(client, request, binary=None, model="m", **headers):
    """The status, the JSON, and the bytes after that."""
    text = json.dumps(request).encode()
    if binary is not None:
        headers = {"inference-header-content-length": str(len(text)), **headers}
    url = f"/v2/models/{model}/infer"
    answer = await client.http.post(url, content=text + (binary or b""), headers=headers)
    length = int(answer.headers.get("inference-header-content-length", len(answer.content)))
    return answer.status_code, json.loads(answer.content[:length]), answer.content[length:]


def call(client, method, request, kind=protos.InferResponse, **options):
    path = f"/inference.GRPCInferenceService/{method}"
    method = client.channel.unary_unary(path, type(request).SerializeToString, kind.FromString)
    return method(request, **options)


def by_grpc(client, *inputs, model="m", **fields):
    return call(
        client, "ModelInfer", protos.InferRequest(model_name=model, inputs=inputs, **fields)
    )


def binary_x(size=8, **fields):
    return {**X, "parameters": {"binary_data_size": size}, **fields}


async def test_json_flat_or_nested_and_in_parts(monkeypatch):
    expected = {"name": "y", "datatype": "FP32", "shape": [2, 2], "data": [2.5, 3, 3.5, 4]}
    async with serving(half_plus_two()) as client:
        for data, part_bytes in [([1, 2, 3, 4], 999), ([[1, 2], [3, 4]], 999), ([1, 2, 3, 4], 5)]:
            monkeypatch.setattr(large_json, "PART_BYTES", part_bytes * 3)
            request = {"id": "é\ud800", "inputs": [{**X, "shape": [2, 2], "data": data}]}
            head = {"model_name": "m", "model_version": "1", "id": "é\\ud800"}
            assert await infer(client, request) == (200, {**head, "outputs": [expected]}, b"")
        assert client.metric("requests_total", method="infer", protocol="rest", code="OK") == 3


async def test_binary_and_json_tensors_mix():
    model = model_of(
        lambda s, x, b: {"t": ops.identity(s), "y": -x, "c": ~b}, s="string", x="float32", b="bool"
    )
    strings = b"\1\0\0\0\xff\0\0\0\0"
    request = {
        "inputs": [
            binary_x(len(strings), name="s", datatype="BYTES"),
            binary_x(),
            binary_x(2, name="b", datatype="BOOL"),
        ],
        "outputs": [
            {"name": "c", "parameters": {"binary_data": False}},
            {"name": "y"},
            {"name": "t"},
        ],
        "parameters": {"binary_data_output": True},
    }
    async with serving(model) as client:
        _, answer, binary = await infer(client, request, strings + TWO_FLOATS + b"\2\0")
    assert [each.get("data") for each in answer["outputs"]] == [[False, True], None, None]
    assert binary == struct.pack("<2f", -2, -4) + strings


async def test_versions_signatures_and_descriptions(tmp_path):
    write_version(tmp_path / "3", 2)
    async with serving(tmp_path) as client:
        twins = {"inputs": [{**X, "name": "a", "data": [1, 2]}], "outputs": [{"name": "y"}]}
        twins["parameters"] = {"signature_name": "twins"}
        assert (await infer(client, twins, model="m/versions/3"))[1]["outputs"][0]["data"] == [3, 5]
        for path, status in [
            ("", 200),
            ("/health/live", 200),
            ("/health/ready", 200),
            ("/models/m/versions/3/ready", 200),
            ("/models/m/config", 200),
            ("/models/m/versions/4/ready", 404),
            ("/models/m/versions/x", 404),
            ("/models/n/ready", 404),
            ("/models/m/stats", 404),
            ("/models/m/infer", 400),
        ]:
            assert (await client.http.get(f"/v2{path}")).status_code == status, path
        for key in ("live", "ready"):
            assert (await client.http.get(f"/v2/health/{key}")).json() == {key: True}
        described = (await client.http.get("/v2/models/m")).json()
        question = protos.ModelQuestion(name="m")
        message = await call(client, "ModelMetadata", question, protos.ModelDescription)
    assert described["versions"] == ["3"]
    assert described["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 1]}]
    assert message == protos.ModelDescription(**described)


BAD_INPUTS = [
    ([{**X, "datatype": "FP64", "data": [1, 2]}], None, "'x': its datatype is FP32, not 'FP64'"),
    ([{**X, "datatype": ["FP32"], "data": [1, 2]}], None, "'x': its datatype is FP32"),
    ([{**X, "data": [1, 2, 3]}], None, "'x': its shape is [2], but it has 3 elements"),
    ([{**X, "shape": [1, 2], "data": [[1], [2]]}], None, "'x': its shape is [1, 2], but its data"),
    ([{**X, "data": [1, "a"]}], None, "'x': 'a' is not of type float32"),
    ([{**X, "shape": [-1], "data": [1]}], None, "'x': [-1] is not a shape"),
    ([{**X, "shape": [True], "data": [1]}], None, "'x': [True] is not a shape"),
    ([{**X, "shape": [1] * 99, "data": [1]}], None, "is not a shape"),
    ([{**X, "shape": [0, 2**62, 4], "data": []}], None, "'x': the shape [0, 4611686018427387904"),
    ([X], None, "'x': it has neither"),
    ([{**X, "data": [1, 2]}] * 2, None, "'x': it is given twice"),
    ([{**X, "name": "z\n"}], None, "'z\\n': the signature has only 'x'"),
    ([], None, "needs 'x'"),
    ([1], None, "an object with a 'name'"),
    ({}, None, "'inputs' must be a list"),
    ([binary_x(12)], TWO_FLOATS, "'x': its 'binary_data_size' is 12, but 8 bytes"),
    ([binary_x(-1)], TWO_FLOATS, "'x': its 'binary_data_size' is -1"),
    ([binary_x()], None, "'x': its 'binary_data_size' is 8, but 0 bytes"),
    ([binary_x(7)], TWO_FLOATS, "'x': 7 bytes are no whole number of FP32"),
    ([binary_x(4)], TWO_FLOATS, "'x': its shape is [2], but it has 1 elements"),
    ([binary_x()], TWO_FLOATS * 2, "8 more bytes after the input 'x'"),
    ([binary_x(data=[1, 2])], TWO_FLOATS, "'x': it has both"),
    ([{**X, "parameters": {"shared_memory_region": "r"}}], None, "input 'x' is not supported"),
    ([{**X, "parameters": 1}], None, "the input 'x': 'parameters' must be an object"),
]


async def test_bad_inputs_get_400_and_are_named():
    async with serving({"m": half_plus_two(), "s": echo("string")}) as client:
        for inputs, binary, complaint in BAD_INPUTS:
            status, answer, _ = await infer(client, {"inputs": inputs}, binary)
            assert (status, complaint in answer["error"]) == (400, True), answer
        for length in ("999", "0", "-1", "x", "9" * 5000):
            header = {"inference-header-content-length": length}
            status, answer, _ = await infer(client, {"inputs": [binary_x()]}, TWO_FLOATS, **header)
            assert (status, "Inference-Header-Content-Length" in answer["error"]) == (400, True)
        for strings in (b"\5\0\0\0abcd", b"\1\0\0\0a\0\0\0"):
            request = {"inputs": [binary_x(datatype="BYTES")]}
            status, answer, _ = await infer(client, request, strings, "s")
            assert (status, "'x': the length of a string passes" in answer["error"]) == (400, True)


async def test_no_value_in_any_place_gets_500():
    odd = [
        None,
        True,
        -1,
        0,
        1.5,
        2**70,
        float("nan"),
        "",
        "\ud800",
        [],
        [[]],
        [None],
        {},
        {"": {}},
    ]
    generator = random.Random(0)

    def spoilt(value):
        if not (isinstance(value, dict | list) and generator.random() < 0.85):
            return generator.choice(odd)
        key = generator.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy = value.copy()
        copy[key] = spoilt(value[key])
        return copy

    request = {
        "id": "a",
        "parameters": {"signature_name": "serving_default", "binary_data_output": False},
        "inputs": [binary_x(), {"name": "s", "datatype": "BYTES", "shape": [1], "data": ["a"]}],
        "outputs": [{"name": "y", "parameters": {"binary_data": True}}],
    }
    async with serving(model_of(lambda x, s: -x, x="float32", s="string")) as client:
        statuses = {(await infer(client, spoilt(request), TWO_FLOATS))[0] for _ in range(200)}
    assert statuses == {200, 400}


async def test_grpc_takes_raw_or_listed_contents(monkeypatch):
    monkeypatch.setattr(inference_tensors, "_ELEMENTS_AT_ONCE", 1)
    async with serving({"m": half_plus_two(), "small": echo("int8")}) as client:
        listed = {**X, "contents": {"floats": [2, 4]}}
        for answer in [
            await by_grpc(client, listed),
            await by_grpc(client, X, raw_contents=[TWO_FLOATS]),
        ]:
            assert np.frombuffer(answer.raw_contents[0], "<f4").tolist() == [3, 4]
        too_much = {**X, "datatype": "INT8", "contents": {"ints": [1, 128]}}
        for inputs, fields, complaint in [
            ([{**listed, "datatype": "INT32"}], {}, "'x': its datatype is FP32"),
            ([{**listed, "shape": [3]}], {}, "'x': its shape is"),
            ([{**X, "contents": {"ints": [1, 2]}}], {}, "'x': its contents are in a list"),
            ([listed], {"raw_contents": [TWO_FLOATS]}, "'x': if one input has raw"),
            ([X], {"raw_contents": [b"abc"]}, "'x': 3 bytes"),
            ([X], {"raw_contents": [TWO_FLOATS] * 2}, "2 raw contents"),
            ([listed], {"outputs": [{"name": "z"}]}, "no output 'z'"),
            ([{**listed, "shape": [1]}], {}, "'x': its shape is .1., but it has more"),
            ([{**listed, "shape": [1] * 99}], {}, "is not a shape"),
            ([listed], {"outputs": [{}] * 30_000}, "over 20,000 fields"),
            ([listed], {"parameters": {"sequence_id": {"integer": 1}}}, "not supported"),
            ([too_much], {"model": "small"}, "'x': a value does not fit in INT8"),
        ]:
            with pytest.raises(grpc.aio.AioRpcError, match=complaint) as raised:
                await by_grpc(client, *inputs, **fields)
            assert raised.value.code() is grpc.StatusCode.INVALID_ARGUMENT


async def test_it_has_the_same_admission_and_limits():
    gate, request = Gate(), {"inputs": [{**X, "data": [1, 2]}]}
    async with serving(gate.model, max_pending=1, max_body_bytes=200) as client:
        assert (await infer(client, request, **{"request-timeout": "0.01"}))[0] == 504
        await gate.entered.acquire()
        running = asyncio.create_task(client.post({"inputs": 1}))
        await gate.entered.acquire()
        assert (await infer(client, request))[0] == 429
        with pytest.raises(grpc.aio.AioRpcError, match="1 requests pending"):
            await by_grpc(client, X, raw_contents=[TWO_FLOATS])
        gate.opened.set()
        await running
        with pytest.raises(grpc.aio.AioRpcError, match="--max-body-bytes"):
            await by_grpc(client, X, raw_contents=[bytes(999)])
        for padding, status in [(b"", 200), (b" " * 999, 413)]:
            body = zlib.compress(json.dumps(request).encode() + padding)
            headers = {"content-encoding": "deflate"}
            answer = await client.http.post("/v2/models/m/infer", content=body, headers=headers)
            assert answer.status_code == status


async def test_all_but_health_needs_the_token():
    async with serving(half_plus_two(), token="t") as client:
        for path in ("v2", "v2/models/m", "v2/models/m/ready", "openapi.json", "v2/health/ready"):
            status = (await client.http.get(f"/{path}")).status_code
            assert status == (200 if "health" in path else 401)
        assert (await call(client, "ServerReady", protos.YesOrNo(), protos.YesOrNo)).value
        for method in ("ModelInfer", "ModelStreamInfer", "ModelReady", "ServerMetadata"):
            with pytest.raises(grpc.aio.AioRpcError, match="UNAUTHENTICATED"):
                await call(client, method, protos.ModelQuestion(name="m"))


async def test_a_request_that_lists_every_output_joins_a_batch():
    async with serving(half_plus_two(), batching=Batching(assume_independent=["m"])) as client:
        await by_grpc(client, X, raw_contents=[TWO_FLOATS], outputs=[{"name": "y"}])
        assert client.metric("batch_rows_sum") == 2


async def test_a_binary_tensor_is_counted_at_its_own_size():
    gate, count = Gate(), 100_000
    model = model_of(lambda x: ops.call(gate.wait, x, dtype="uint8"), x="uint8")
    request = {"inputs": [binary_x(count, datatype="UINT8", shape=[count])]}
    async with serving(model) as client:
        running = asyncio.create_task(infer(client, request, bytes(count)))
        await gate.entered.acquire()
        assert count <= client.service.buffered.held < 2 * count
        gate.opened.set()
        assert (await running)[0] == 200
