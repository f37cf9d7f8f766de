"""The formats of the REST protocol, and what it says to bad input."""

import gzip
import json
import math

import numpy as np
import pytest

from asyncgraph import ops
from tests.support.serving import (
    POST,
    echo,
    from_examples,
    half_plus_two,
    model_of,
    serving,
    write_version,
)
from tests.support.shared_models import FOLDER, needs_shared_models

pytestmark = pytest.mark.one_loop


def two_by_two():
    return model_of(lambda a, b: {"sum": a + 1, "b_bytes": ops.identity(b)}, a="int64", b="string")


async def test_rows_and_columns_of_one_input():
    async with serving(half_plus_two()) as client:
        for body, answer in [
            ({"instances": [1.0, 2, 1111111]}, {"predictions": [2.5, 3.0, 555557.5]}),
            ({"instances": [{"x": [1]}, {"x": [2]}]}, {"predictions": [[2.5], [3.0]]}),
            ({"inputs": [[1, 2]]}, {"outputs": [[2.5, 3.0]]}),
            ({"inputs": {"x": 1}, "signature_name": "serving_default"}, {"outputs": 2.5}),
            ({"inputs": [[], []]}, {"outputs": [[], []]}),
        ]:
            assert await client.post(body) == (200, answer)
        assert await client.post({"inputs": 0}, "m/versions/1:predict") == (200, {"outputs": 2})


async def test_rows_and_columns_of_several_inputs_with_bytes():
    async with serving(two_by_two()) as client:
        rows = [{"a": 2**62, "b": "é"}, {"b": {"b64": "/wA="}, "a": 1}]
        sums, texts = [2**62 + 1, 2], [{"b64": "w6k="}, {"b64": "/wA="}]
        expected = [{"sum": n, "b_bytes": text} for n, text in zip(sums, texts, strict=True)]
        assert await client.post({"instances": rows}) == (200, {"predictions": expected})
        columns = {"a": [2**62, 1], "b": ["é", {"b64": "_wA"}]}
        expected = {"sum": sums, "b_bytes": texts}
        assert await client.post({"inputs": columns}) == (200, {"outputs": expected})


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
async def test_floats_survive_the_round_trip(dtype):
    model = echo(dtype)
    kind = model.inputs["x"].dtype.dtype
    bits = np.random.default_rng(0).bytes(20_000 * kind.itemsize)  # large enough to leave the loop
    with np.errstate(invalid="ignore"):
        values = np.append(np.frombuffer(bits, kind).astype(float), [math.inf, -math.inf, math.nan])
    async with serving(model) as client:
        status, answer = await client.post(json.dumps({"inputs": values.tolist()}).encode())
    assert status == 200
    np.testing.assert_array_equal(np.array(answer["outputs"]).astype(kind).astype(float), values)


async def test_floats_have_their_shortest_form_and_words_for_the_rest():
    async with serving(echo("float32")) as client:
        body = b'{"instances": [[0.1, NaN], [-Infinity, 3], [Infinity, 1e99]]}'
        response = await client.http.post("/v1/models/m:predict", content=body)
    assert response.text == '{"predictions":[[0.1,NaN],[-Infinity,3.0],[Infinity,Infinity]]}'


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("bool", [True, False]),
        ("uint64", [2**64 - 1]),
        ("int8", -128),
        ("qint8", [[1], [-2]]),
        ("string", ["a\0", "", {"b64": "/w=="}]),
        ("string", "one"),
        ("string", np.full([1] * 40, "deep").tolist()),
    ],
)
async def test_other_dtypes_come_back_as_they_went(dtype, value):
    async with serving(echo(dtype)) as client:
        assert await client.post({"inputs": value}) == (200, {"outputs": value})


async def test_classify_and_regress():
    body = {"context": {"n": 2, "tag": "all"}, "examples": [{"x": 1.5}, {"x": [0.5], "tag": "own"}]}
    async with serving(from_examples()) as client:
        assert await client.post(body, "m:regress") == (200, {"results": [3.0, 1.0]})
        classes = [[["all", 3.0]], [["own", 1.0]]]
        assert await client.post(body, "m:classify") == (200, {"results": classes})


@needs_shared_models
async def test_tensorflow_servings_own_model():
    examples = [{"x": 1.0}, {"x": 2.0}]
    async with serving(FOLDER / "half_plus_two_tf1/saved_model") as client:
        assert await client.post({"instances": [1, 2, 5]}) == (200, {"predictions": [2.5, 3, 4.5]})
        body = {"signature_name": "regress_x_to_y", "examples": examples}
        assert await client.post(body, "m:regress") == (200, {"results": [2.5, 3.0]})
        body = {"signature_name": "classify_x_to_y", "examples": examples}
        classes = [[["", 2.5]], [["", 3.0]]]
        assert await client.post(body, "m:classify") == (200, {"results": classes})


async def test_status_and_metadata(tmp_path):
    write_version(tmp_path / "00000123", 2)
    async with serving(tmp_path) as client:
        fine = {"error_code": "OK", "error_message": ""}
        status = {
            "model_version_status": [{"version": "123", "state": "AVAILABLE", "status": fine}]
        }
        assert await client.get("m") == await client.get("m/versions/123") == (200, status)
        _, answer = await client.get("m/versions/123/metadata")
    assert answer["model_spec"] == {"name": "m", "signature_name": "", "version": "123"}
    signatures = answer["metadata"]["signature_def"]["signature_def"]
    dims = [{"size": "-1", "name": ""}, {"size": "1", "name": ""}]
    assert signatures["serving_default"]["inputs"] == {
        "x": {
            "name": "x:0",
            "dtype": "DT_FLOAT",
            "tensor_shape": {"dim": dims, "unknown_rank": False},
        }
    }
    assert set(signatures["sparse"]["inputs"]) == {"in/indices", "in/values", "in/dense_shape"}


async def test_defaults_sparse_parts_and_steps_with_no_value(tmp_path):
    async with serving(write_version(tmp_path, 2)) as client:
        assert await client.post({"signature_name": "lookup", "inputs": {}}) == (
            200,
            {"outputs": [4, 5]},
        )
        parts = {"in/indices": [[0]], "in/values": [1], "in/dense_shape": [3]}
        _, answer = await client.post({"signature_name": "sparse", "inputs": parts})
        assert answer["outputs"]["out/values"] == [-1]
        assert await client.post({"signature_name": "train", "inputs": {}}) == (
            200,
            {"outputs": {}},
        )
        assert await client.post({"instances": [1]}) == (200, {"predictions": [4]})


async def test_a_graph_file_is_served_by_its_ends(tmp_path):
    half_plus_two().graph.save(tmp_path / "half.pb")
    async with serving(tmp_path / "half.pb") as client:
        assert await client.post({"inputs": {"in_x": [2]}}) == (200, {"outputs": [3]})


BAD_PREDICTIONS = [
    (b"", "not JSON"),
    (b'{"instances": [1', "not JSON"),
    (b'{"instances": ["\xff"]}', "not JSON"),
    (b"[" * 100_000, "nested too deeply"),
    (b'{"inputs": {"b": "", "a": ' + b"[" * 200 + b"]" * 200 + b"}}", "'a': its lists are nested"),
    (b'{"inputs": {"b": "", "a": ' + b"9" * 5000 + b"}}", "not JSON"),
    (b'{"inputs": {"a": NaN, "b": ""}}', "'a': nan does not fit in int64"),
    (b'{"inputs": {"a": 1, "b": "\\ud800"}}', "'b': '\\ud800' is not valid Unicode"),
    (b'{"inputs": {"\\ud800": 1}}', "no input '\\ud800'"),
    ([1], "must be a JSON object"),
    ({}, "either 'instances' or 'inputs'"),
    ({"instances": [1], "inputs": [1]}, "either 'instances' or 'inputs'"),
    ({"instances": []}, "must be a list"),
    ({"instances": {"a": 1}}, "must be a list"),
    ({"instances": [1]}, "keys of the inputs: 'a', 'b'"),
    ({"instances": [{"a": 1, "b": ""}, {"a": 1}]}, "0 and 1 differ in the inputs ['b']"),
    ({"instances": [{"a": 1, "b": ""}, 3]}, "0 and 1 differ"),
    ({"instances": [{"a": [1], "b": ""}, {"a": [1, 2], "b": ""}]}, "'a': its lists are ragged"),
    ({"inputs": {"a": [[1], 2], "b": ""}}, "'a': its lists are ragged along axis 1"),
    ({"inputs": {"a": 1}}, "needs 'b'"),
    ({"inputs": {"a": 1, "c": ""}}, "no input 'c'"),
    ({"instances": [{"a": 1, "b": "", "c": 1}]}, "no input 'c'"),
    ({"inputs": {"a": [1, True], "b": ""}}, "'a': true is not of type int64"),
    ({"inputs": {"a": [1, None], "b": ""}}, "'a': null is not of type int64"),
    ({"inputs": {"a": "1", "b": ""}}, "'a': '1' is not of type int64"),
    ({"inputs": {"a": 1.5, "b": ""}}, "'a': 1.5 does not fit in int64"),
    ({"inputs": {"a": 2**63, "b": ""}}, "does not fit in int64"),
    ({"inputs": {"a": -(2**63) - 1, "b": ""}}, "does not fit in int64"),
    ({"inputs": {"a": 1, "b": 1}}, "'b': 1 is not of type string"),
    ({"inputs": {"a": 1, "b": {"b64": "a"}}}, "is not valid base64"),
    ({"inputs": {"a": 1, "b": {"b64": "é"}}}, "is not valid base64"),
    ({"inputs": {"a": 1, "b": {"c": "a"}}}, "is not a string"),
    ({"inputs": {"a": 1, "b": ""}, "signature_name": 1}, "must be a string"),
    ({"inputs": {"a": 1, "b": ""}, "signature_name": "no"}, "no signature 'no'"),
]


async def test_bad_predictions_get_400_and_name_their_cause(caplog):
    async with serving(two_by_two()) as client:
        for body, complaint in BAD_PREDICTIONS:
            status, answer = await client.post(body)
            assert (status, list(answer)) == (400, ["error"]), complaint
            assert complaint in answer["error"]
    assert not caplog.records


async def test_bad_examples_get_400_and_name_their_cause():
    async with serving({"m": from_examples(), "plain": half_plus_two()}) as client:
        for target, body, complaint in [
            ("m", {}, "a list of 'examples'"),
            ("m", {"examples": []}, "no examples"),
            ("m", {"examples": [1]}, "an example is an object"),
            ("m", {"examples": [{"x": 1.0}], "context": []}, "an example is an object"),
            ("m", {"examples": [{"x": 1}]}, "needs float32 in the feature b'x'"),
            ("m", {"examples": [{"x": [[1.0]]}]}, "feature 'x': it is a value or a list"),
            ("m", {"examples": [{"x": [1.0, "a"]}]}, "feature 'x': 'a' is not of type float32"),
            ("m", {"examples": [{"x": None}]}, "feature 'x': null"),
            ("m", {"examples": [{"x": []}]}, "'x'"),
            ("plain", {"examples": [{}]}, "must have one input of strings"),
        ]:
            for method in ("classify", "regress"):
                status, answer = await client.post(body, f"{target}:{method}")
                assert status == 400
                assert complaint in answer["error"]


async def test_what_the_graph_refuses_is_named_without_the_servers_source():
    def build(x):
        return {"y": ops.matmul(x, np.eye(2, dtype="float32")), "total": ops.reduce_sum(x, [0, 1])}

    async with serving(model_of(build, x="float32")) as client:
        status, answer = await client.post({"inputs": [[1, 2, 3]]})
        assert (status, "MatMul" in answer["error"], ".py" in answer["error"]) == (400, True, False)
        status, answer = await client.post({"instances": [[1, 2]]})
        assert (status, "'total' []" in answer["error"]) == (400, True)


async def test_what_does_not_exist_gets_404_and_leaves_no_label():
    async with serving(half_plus_two()) as client:
        for target in ("ghost", "m/versions/2", "m/labels/ghost", "%2e%2e", "ghost%0d%0a"):
            assert (await client.post({"inputs": 1}, f"{target}:predict"))[0] == 404
            assert (await client.get(target))[0] == 404
            assert (await client.get(f"{target}/metadata"))[0] == 404
        for target in ("m:predict", "m/versions/ghost", "m/", ""):
            assert (await client.get(target))[0] == 400
        response = await client.http.get("/healthz/")
        assert (response.status_code, list(response.json())) == (404, ["error"])
        await client.post({"inputs": 1, "signature_name": "ghost"})
        assert "ghost" not in (await client.http.get("/metrics")).text


@pytest.mark.parametrize(
    "start",
    [b"content-length: 101\r\n\r\n", b"transfer-encoding: chunked\r\n\r\n65\r\n" + b" " * 101],
)
async def test_a_large_body_is_refused_before_its_end(start):
    async with serving(half_plus_two(), max_body_bytes=100) as client:
        reader, writer = await client.send_raw(POST + start)
        answer = await reader.read()
        writer.close()
        assert (await client.post(b'{"inputs": 1}'.ljust(100)))[0] == 200
    assert answer.startswith(b"HTTP/1.1 413")
    assert answer.endswith(b'"the request is over 100 bytes (--max-body-bytes, max_body_bytes)"}')


async def test_a_gzipped_body_is_held_to_the_limit_too():
    body, headers = b'{"inputs": 1}', {"content-encoding": "gzip"}
    async with serving(half_plus_two(), max_body_bytes=100) as client:
        bodies = [
            gzip.compress(body),
            gzip.compress(body.ljust(101)),
            gzip.compress(body)[:-1],
            body,
        ]
        statuses = [(await client.post(each, headers=headers))[0] for each in bodies]
    assert statuses == [200, 413, 400, 400]


async def test_a_context_that_expands_past_the_limit_gets_413():
    body = {"context": {"tag": "a" * 100}, "examples": [{}] * 20}
    async with serving(from_examples(), max_body_bytes=1000) as client:
        assert (await client.post(body, "m:REGRESS"))[0] == 413


async def test_a_failure_names_the_input_that_is_not_as_declared(tmp_path):
    async with serving(write_version(tmp_path, 2)) as client:
        status, answer = await client.post({"signature_name": "lookup", "inputs": [9]})
    assert status == 400
    assert answer["error"].startswith("the input 'index' has shape [1], where int32[?, 1] is")


async def test_what_tensorflow_serving_lets_pass(tmp_path):
    async with serving(write_version(tmp_path, 2)) as client:
        for body in ({"inputs": {"x": 1, "other": "ignored"}}, b'{"inputs": 1}\0'):
            assert await client.post(body) == (200, {"outputs": 3})
        signatures = (await client.get("m/metadata"))[1]["metadata"]["signature_def"]
        assert signatures["signature_def"]["__saved_model_init_op"]["outputs"]
        assert (await client.post({"inputs": {}, "signature_name": "__saved_model_init_op"}))[
            0
        ] == 400
        assert (await client.get("m/labels/absent"))[0] == 404
        assert (await client.http.get("/v1/models")).status_code == 404
