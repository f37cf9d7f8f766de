"""The server, as TensorFlow Serving's own gRPC client and messages see it."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    model_management_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_log_pb2,
    prediction_service_pb2_grpc,
    regression_pb2,
)
from tensorflow_serving.config import model_server_config_pb2

from asyncgraph.formats.serving.config import parse_model_config
from tests.ops.cases import sample
from tests.support.serving import echo, from_examples, serving, write_version

pytestmark = pytest.mark.one_loop


def predictions(client):
    return prediction_service_pb2_grpc.PredictionServiceStub(client.channel)


async def test_predict():
    values = {
        name: sample((2, 3), name) for name in ("float32", "float16", "int64", "uint8", "bool")
    }
    values["string"] = np.array([b"a", b"\xff"], object)
    async with serving({name: echo(name) for name in values}) as client:
        for name, value in values.items():
            request = predict_pb2.PredictRequest(model_spec={"name": name, "version": {"value": 1}})
            request.inputs["x"].CopyFrom(tf.make_tensor_proto(value))
            answer = await predictions(client).Predict(request, timeout=30)
            np.testing.assert_array_equal(tf.make_ndarray(answer.outputs["y"]), value, strict=True)
            assert answer.model_spec.signature_name == "serving_default"


async def test_classify_and_regress():
    def example(key, **feature):
        return tf.train.Example(features={"feature": {key: feature}})

    examples = [example("x", float_list={"value": [x]}) for x in (1.5, 0.5)]
    listed = {"examples": examples, "context": example("n", int64_list={"value": [2]})}
    async with serving(from_examples()) as client:
        fields = {"model_spec": {"name": "m"}, "input": {"example_list_with_context": listed}}
        regressed = await predictions(client).Regress(regression_pb2.RegressionRequest(**fields))
        fields["input"] = {"example_list": {"examples": examples}}
        classified = await predictions(client).Classify(
            classification_pb2.ClassificationRequest(**fields)
        )
    assert [each.value for each in regressed.result.regressions] == [3, 1]
    classes = [each for row in classified.result.classifications for each in row.classes]
    assert [(each.label, each.score) for each in classes] == [("none", 1.5), ("none", 0.5)]


async def test_status_and_metadata_are_the_same_messages_on_both_protocols(tmp_path):
    write_version(tmp_path / "7", 2)
    (tmp_path / "8").mkdir()
    spec = {"name": "m"}
    async with serving(tmp_path) as client:
        models = model_service_pb2_grpc.ModelServiceStub(client.channel)
        status = await models.GetModelStatus(
            get_model_status_pb2.GetModelStatusRequest(model_spec=spec)
        )
        assert status == json_format.ParseDict((await client.get("m"))[1], type(status)())
        request = get_model_metadata_pb2.GetModelMetadataRequest(
            model_spec=spec, metadata_field=["signature_def"]
        )
        metadata = await predictions(client).GetModelMetadata(request)
        as_json = (await client.get("m/metadata"))[1]["metadata"]["signature_def"]
    broken, serving_now = status.model_version_status
    assert (broken.state, serving_now.state, serving_now.version) == (
        broken.END,
        broken.AVAILABLE,
        7,
    )
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert metadata.metadata["signature_def"].Unpack(signatures)
    assert signatures == json_format.ParseDict(as_json, type(signatures)())
    assert signatures.signature_def["serving_default"].inputs["x"].dtype == tf.float32


async def test_a_warm_up_file_that_tensorflow_wrote(tmp_path):
    (write_version(tmp_path, 1) / "assets.extra").mkdir()
    request = {"model_spec": {"name": "other", "signature_name": "train"}}
    log = prediction_log_pb2.PredictionLog(predict_log={"request": request})
    with tf.io.TFRecordWriter(str(tmp_path / "assets.extra/tf_serving_warmup_requests")) as writer:
        writer.write(log.SerializeToString())
    async with serving(tmp_path) as client:
        assert await client.post({"inputs": 1}) == (200, {"outputs": 3})


def test_a_config_that_its_own_messages_wrote(tmp_path):
    model = {
        "name": "a",
        "base_path": "/b",
        "model_version_policy": {"latest": {"num_versions": 2}},
    }
    config = model_server_config_pb2.ModelServerConfig(model_config_list={"config": [model]})
    for data in (str(config).encode(), config.SerializeToString()):
        assert parse_model_config(data, tmp_path)["a"].latest == 2


async def test_a_request_to_reload(tmp_path):
    model = {"name": "new", "base_path": str(write_version(tmp_path, 2))}
    request = model_management_pb2.ReloadConfigRequest(
        config={"model_config_list": {"config": [model]}}
    )
    async with serving(echo("float32"), settings={"allows_reload_requests": True}) as client:
        stub = model_service_pb2_grpc.ModelServiceStub(client.channel)
        answer = await stub.HandleReloadConfigRequest(request)
        assert (answer.HasField("status"), answer.status.error_code) == (True, 0)
        assert await client.post({"inputs": 1}, "new:predict") == (200, {"outputs": 3})


async def test_multi_inference_on_two_signatures(tmp_path):
    def parsed(inputs):
        return tf.io.parse_example(inputs, {"x": tf.io.FixedLenFeature([1], tf.float32)})["x"]

    def signature(key, factor):
        function = tf.function(lambda inputs: {key: factor * parsed(inputs)}, autograph=False)
        return function.get_concrete_function(tf.TensorSpec([None], tf.string, "inputs"))

    signatures = {"serving_default": signature("outputs", 2), "other": signature("scores", 3)}
    tf.saved_model.save(tf.Module(), str(tmp_path), signatures)
    example = tf.train.Example(features={"feature": {"x": {"float_list": {"value": [5]}}}})
    tasks = [
        {"model_spec": {"name": "m"}, "method_name": tf.saved_model.REGRESS_METHOD_NAME},
        {
            "model_spec": {"name": "m", "signature_name": "other"},
            "method_name": tf.saved_model.CLASSIFY_METHOD_NAME,
        },
    ]
    request = inference_pb2.MultiInferenceRequest(
        tasks=tasks, input={"example_list": {"examples": [example]}}
    )
    async with serving(tmp_path) as client:
        first, second = (await predictions(client).MultiInference(request)).results
    assert first.regression_result.regressions[0].value == 10
    assert second.classification_result.classifications[0].classes[0].score == 15
    assert second.model_spec.signature_name == "other"
