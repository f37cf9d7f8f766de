"""The gRPC protocol, through our own messages. `oracle/` has TensorFlow Serving's client."""

import grpc
import numpy as np
import pytest
from grpc import StatusCode

from asyncgraph import dtypes, ops
from asyncgraph._protos import serving_pb2 as protos
from asyncgraph._protos.tensor_pb2 import TensorProto
from asyncgraph.dtypes import as_dtype, float32, int64
from asyncgraph.formats.example import encode_example
from tests.ops.cases import assert_same, sample
from tests.support.serving import (
    echo,
    from_examples,
    half_plus_two,
    model_of,
    predict_request,
    serving,
    write_version,
)

pytestmark = pytest.mark.one_loop


async def test_every_dtype_comes_back_in_its_list():
    names = ["bool", "int8", "uint16", "uint64", "float16", "bfloat16", "float64", "complex64"]
    values = {name: sample((2, 3), name) for name in names}
    values |= {"string": np.array([b"\xff\0", b""], object), "float32": sample((300, 300))}
    async with serving({name: echo(name) for name in values}) as client:
        for name, value in values.items():
            for part in (value, value[:0], np.asarray(value.flat[0], as_dtype(name).dtype)):
                request = predict_request({"name": name}, x=part)
                assert_same((await client.predict(request))["y"], part)
        answer = await client.call("Predict", request, protos.PredictResponse)
    assert list(answer.outputs["y"].float_val) == [part]
    spec = {"name": "float32", "version": {"value": 1}, "signature_name": "serving_default"}
    assert answer.model_spec == protos.ModelSpec(**spec)


async def test_an_output_filter():
    async with serving(model_of(lambda x: {"a": -x, "b": x * x}, x="int64")) as client:
        assert await client.predict(predict_request(outputs=["b"], x=3)) == {"b": 9}
        assert await client.predict(predict_request(x=3)) == {"a": -3, "b": 9}


async def test_classify_and_regress():
    listed = {
        "examples": [encode_example([(b"x", float32, [x])]) for x in (1.5, 0.5)],
        "context": encode_example([(b"n", int64, [2])]),
    }
    request = protos.ExamplesRequest(
        model_spec={"name": "m"}, input={"example_list_with_context": listed}
    )
    async with serving(from_examples()) as client:
        regressed = await client.call("Regress", request, protos.RegressionResponse)
        classified = await client.call("Classify", request, protos.ClassificationResponse)
    assert [each.value for each in regressed.result.regressions] == [3, 1]
    rows = classified.result.classifications
    assert [[(c.label, c.score) for c in row.classes] for row in rows] == [
        [(b"none", 3)],
        [(b"none", 1)],
    ]


async def test_status_and_metadata(tmp_path):
    write_version(tmp_path / "7", 2)
    request = protos.ModelRequest(model_spec={"name": "m"}, metadata_field=["signature_def"])
    async with serving(tmp_path) as client:
        status = await client.call("GetModelStatus", request, protos.GetModelStatusResponse)
        answer = await client.call("GetModelMetadata", request, protos.GetModelMetadataResponse)
    assert [(each.version, each.state) for each in status.model_version_status] == [(7, 30)]
    signatures = protos.SignatureDefMap.FromString(answer.metadata["signature_def"].value)
    assert signatures.signature_def["serving_default"].outputs["y"].name == "y:0"


def with_tensor(**fields):
    return protos.PredictRequest(model_spec={"name": "m"}, inputs={"x": TensorProto(**fields)})


async def test_bad_requests_get_their_code_and_cause(caplog):
    invalid, exhausted = StatusCode.INVALID_ARGUMENT, StatusCode.RESOURCE_EXHAUSTED
    long_text = {"tensor_shape": {"dim": [{"size": 1000}]}, "string_val": [b"a" * 1000]}
    async with serving(half_plus_two(), max_body_bytes=100_000) as client:
        for request, code, complaint in [
            (b"\xff\xff", invalid, "not a message"),
            (predict_request({"name": "no\r\n" * 10_000}, x=1), StatusCode.NOT_FOUND, "no model"),
            (predict_request({"version": {"value": 0}}, x=1), StatusCode.NOT_FOUND, "no version 0"),
            (predict_request({"signature_name": "é"}), StatusCode.FAILED_PRECONDITION, "'\\xe9'"),
            (predict_request(), invalid, "needs 'x'"),
            (predict_request(z=1), invalid, "no input 'z'"),
            (predict_request(x=np.array(b"a", object)), invalid, "the input 'x'"),
            (predict_request(outputs=["z" * 50_000], x=1), invalid, "no output 'zz"),
            (predict_request(outputs=["y", "y"], x=1), invalid, "twice"),
            (with_tensor(), invalid, "the input 'x' has no dtype"),
            (with_tensor(dtype=1, tensor_content=b"abc"), invalid, "the input 'x' has 3 bytes"),
            (with_tensor(dtype=1, tensor_shape={"dim": [{"size": 10**9}]}), exhausted, "declares"),
            (with_tensor(dtype=7, **long_text), exhausted, "repeats a string"),
            (
                predict_request(x=np.arange(20_000.0)),
                exhausted,
                "over 100,000 bytes (--max-body-bytes",
            ),
        ]:
            with pytest.raises(grpc.aio.AioRpcError) as raised:
                await client.predict(request)
            assert (raised.value.code(), complaint in raised.value.details()) == (code, True)
    assert [each.levelname for each in caplog.records] == ["WARNING"]  # for the one that was run


async def test_a_batch_of_64_images_fits_by_default():
    async with serving(model_of(lambda x: ops.shape(x), x="float32")) as client:
        answer = await client.predict(predict_request(x=np.zeros((64, 224, 224, 3), np.float32)))
    assert answer["y"].tolist() == [64, 224, 224, 3]


async def test_multi_inference_takes_each_signature_once():
    def ask(*tasks):
        fields = [
            {"model_spec": {"name": name}, "method_name": f"tensorflow/serving/{verb}"}
            for name, verb in tasks
        ]
        listed = {"example_list": {"examples": [encode_example([(b"x", dtypes.float32, [2])])]}}
        request = protos.MultiInferenceRequest(tasks=fields, input=listed)
        return client.call("MultiInference", request, protos.MultiInferenceResponse)

    async with serving(from_examples()) as client:
        (result,) = (await ask(("m", "regress"))).results
        assert result.regression_result.regressions[0].value == 2
        for tasks, complaint in [
            ([], "no tasks"),
            ([("m", "regress"), ("n", "classify")], "the same model"),
            ([("m", "regress"), ("m", "classify")], "two tasks name 'serving_default'"),
            ([("m", "predict")], "UNIMPLEMENTED"),
        ]:
            with pytest.raises(grpc.aio.AioRpcError, match=complaint):
                await ask(*tasks)
