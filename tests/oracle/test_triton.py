"""The server, as Triton's own clients see it."""

import asyncio
import contextlib
import queue

import ml_dtypes
import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from asyncgraph.formats.serving.inference_tensors import DATATYPES
from asyncgraph.serving import ModelPath
from tests.ops.cases import sample
from tests.support.paths import ROOT
from tests.support.probes import PATIENCE
from tests.support.serving import NO_PROXY, echo, serving, write_version

pytestmark = pytest.mark.one_loop

each_protocol = pytest.mark.parametrize(
    "library", [tritonclient.http, tritonclient.grpc], ids=["http", "grpc"]
)


async def with_client(library, models, use):
    """The clients block, so `use` is called on a thread."""
    async with serving(models) as ours:
        is_grpc = library is tritonclient.grpc
        address = ours.server.address(ours.server.grpc_port if is_grpc else ours.server.rest_port)
        options = {"channel_args": NO_PROXY} if is_grpc else {}

        def connect_and_use():
            with contextlib.closing(library.InferenceServerClient(address, **options)) as client:
                use(client)

        await asyncio.to_thread(connect_and_use)


def tensor(library, name, value, **options):
    given = library.InferInput(name, list(value.shape), np_to_triton_dtype(value.dtype))
    return given.set_data_from_numpy(value, **options)


@each_protocol
async def test_every_datatype_comes_back_as_it_went(library):
    values = {str(it): sample((2, 3), str(it)) for it in DATATYPES if it.kind != "string"}
    values["string"] = np.array([[b"a", b"", "é".encode()]], object)
    assert values["bfloat16"].dtype == ml_dtypes.bfloat16

    def use(client):
        for name, value in values.items():
            result = client.infer(name, [tensor(library, "x", value)])
            np.testing.assert_array_equal(result.as_numpy("y"), value, strict=True)
            if library is tritonclient.http and name != "bfloat16":  # It has no JSON for that.
                inputs = [tensor(library, "x", value, binary_data=False)]
                outputs = [library.InferRequestedOutput("y", binary_data=False)]
                found = client.infer(name, inputs, outputs=outputs).as_numpy("y")
                expected = [["a", "", "é"]] if name == "string" else value
                np.testing.assert_array_equal(found, expected)

    await with_client(library, {name: echo(name) for name in values}, use)


@each_protocol
async def test_health_metadata_versions_and_errors(library, tmp_path):
    for number in (1, 2):
        write_version(tmp_path / str(number), number)
    as_json = {"as_json": True} if library is tritonclient.grpc else {}
    x = tensor(library, "x", np.float32([[3]]))

    def use(client):
        assert (client.is_server_live(), client.is_server_ready()) == (True, True)
        asked = [("m",), ("m", "1"), ("m", "3"), ("n",)]
        assert [client.is_model_ready(*each) for each in asked] == [True, True, False, False]
        assert "binary_tensor_data" in client.get_server_metadata(**as_json)["extensions"]
        metadata = client.get_model_metadata("m", **as_json)
        assert (metadata["versions"], metadata["inputs"][0]["datatype"]) == (["1", "2"], "FP32")
        config = client.get_model_config("m", **as_json)
        (output,) = config.get("config", config)["output"]
        assert (output["data_type"], list(map(int, output["dims"]))) == ("TYPE_FP32", [-1, 1])

        outputs = [library.InferRequestedOutput("y")]
        result = client.infer("m", [x], model_version="1", outputs=outputs, request_id="r")
        assert (result.as_numpy("y"), result.get_response(**as_json)["id"]) == (4, "r")
        key = "compression_algorithm" if as_json else "request_compression_algorithm"
        for algorithm in ("gzip", "deflate"):
            assert client.infer("m", [x], **{key: algorithm}).as_numpy("y") == 7
        with pytest.raises(InferenceServerException, match="'x': its datatype is FP32, not 'FP64'"):
            client.infer("m", [tensor(library, "x", np.float64([[3]]))])

    await with_client(library, ModelPath(tmp_path, latest=None), use)


async def test_a_stream():
    library, answers = tritonclient.grpc, queue.Queue()
    values = {"prompt": np.array(b"each", object), "length": np.array(3, np.int32)}

    def use(client):
        client.start_stream(lambda result, error: answers.put(result or error))
        client.async_stream_infer("m", [tensor(library, *each) for each in values.items()])
        *words, last = (answers.get(timeout=PATIENCE) for _ in range(4))
        client.stop_stream()
        assert [each.as_numpy("value")[0] for each in words] == [b"node", b"starts", b"when"]
        assert last.as_numpy("text") == b"node starts when"
        assert last.get_response().parameters["triton_final_response"].bool_param

    await with_client(library, ModelPath(ROOT / "examples/words/model", watch="while/word"), use)
