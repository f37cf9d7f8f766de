"""Servers on loopback ports, their clients, and the models that they serve."""

import asyncio
import contextlib
import socket
import ssl
import struct

import grpc
import httpx
import numpy as np
import trustme
import uvicorn

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph._protos import serving_pb2 as protos
from asyncgraph.formats.binary import crc32c, masked
from asyncgraph.formats.serving.messages import ModelSpec
from asyncgraph.formats.tensors import encode_tensor, tensor_from_bytes
from asyncgraph.serving import GraphModel, Server, create_app
from asyncgraph.serving.app import service_of, with_settings
from tests.support.probes import PATIENCE, until
from tests.support.stored_models import WEIGHTS, write_saved_model

POST = b"POST /v1/models/m:predict HTTP/1.1\r\nhost: h\r\n"
NO_PROXY = [("grpc.enable_http_proxy", 0)]


class Client:
    def __init__(self, server, app, http, channel):
        self.server, self.http, self.channel = server, http, channel
        self.service = service_of(app)

    async def post(self, body, target="m:predict", **options):
        """The status and the JSON of the answer. `bytes` are sent as they are."""
        given = {"content" if isinstance(body, bytes) else "json": body}
        response = await self.http.post(f"/v1/models/{target}", **given, **options)
        return response.status_code, response.json()

    async def get(self, target):
        response = await self.http.get(f"/v1/models/{target}")
        return response.status_code, response.json()

    def call(self, method, request, kind, **options):
        service = "ModelService" if method == "GetModelStatus" else "PredictionService"
        data = request if isinstance(request, bytes) else request.SerializeToString()
        path = f"/tensorflow.serving.{service}/{method}"
        return self.channel.unary_unary(path, None, kind.FromString)(data, **options)

    async def predict(self, request, **options):
        answer = await self.call("Predict", request, protos.PredictResponse, **options)
        return {key: decoded(tensor) for key, tensor in answer.outputs.items()}

    async def send_raw(self, data):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.server.rest_port)
        writer.write(data)
        return reader, writer

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        families = self.service.metrics.registry.collect()
        samples = (each for family in families for each in family.samples)
        wanted = (each for each in samples if each.name == f"asyncgraph_{name}")
        return sum(each.value for each in wanted if labels.items() <= each.labels.items())


@contextlib.asynccontextmanager
async def serving(model, *, drain_seconds=PATIENCE, server=None, settings=None, **options):
    """A lone model is called `m`. `server` has more options for the `Server`.

    `settings` are those that only the command's flags can change.
    """
    more = {"drain_seconds": drain_seconds, **(server or {})}
    is_named = isinstance(model, dict) or callable(model)
    app = with_settings(
        create_app(model if is_named else {"m": model}, **options), {}, **settings or {}
    )
    async with (
        asyncio.timeout(2 * PATIENCE),
        Server(app, rest_port=0, grpc_port=0, **more) as server,
        http_client(server.rest_port) as http,
        grpc.aio.insecure_channel(server.address(server.grpc_port), NO_PROXY) as channel,
    ):
        yield Client(server, app, http, channel)


def endpoint_of(client):
    return client.service.models["m"].versions.servable(ModelSpec("m")).endpoints["serving_default"]


def write_certificate(path):
    """With its key. Gives its authority, and a client's context that trusts that."""
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
    return authority, trusting


def http_client(port):
    url = f"http://127.0.0.1:{port}"
    return httpx.AsyncClient(base_url=url, trust_env=False, verify=False, timeout=PATIENCE)


@contextlib.asynccontextmanager
async def under_uvicorn(app):
    """Serves on a loopback port, and gives a client and the state of the app's lifespan."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        task = asyncio.create_task(server.serve([listener]))
        try:
            await until(lambda: server.started)
            async with http_client(listener.getsockname()[1]) as http:
                yield http, server.lifespan.state
        finally:
            server.should_exit = True
            await task


def predict_request(spec=None, outputs=(), **inputs):
    tensors = {key: encode_tensor(np.asarray(value)) for key, value in inputs.items()}
    spec = {"name": "m", **(spec or {})}
    return protos.PredictRequest(model_spec=spec, inputs=tensors, output_filter=outputs)


def decoded(tensor):
    return tensor_from_bytes(tensor.SerializeToString(), ag.dtypes.from_number(tensor.dtype))


def model_of(build, **inputs):
    """`inputs` are dtypes. `build` takes their placeholders, and gives `y` or a dict."""
    with ag.Graph() as graph:
        fed = {key: ops.placeholder(dtype, name=f"in_{key}") for key, dtype in inputs.items()}
        outputs = build(**fed)
    return GraphModel(graph, fed, outputs if isinstance(outputs, dict) else {"y": outputs})


def half_plus_two():
    return model_of(lambda x: x / 2 + 2, x="float32")


def echo(dtype):
    return model_of(lambda x: ops.identity(x), x=dtype)


def from_examples():
    """It regresses to `x * n`, and classifies as `tag` by that."""

    def build(inputs):
        defaults = [np.float32([]), np.int64([1]), np.array([b"none"], object)]
        x, n, tag = ops.parse_example(
            inputs,
            np.array([], object),
            [],
            ["x", "n", "tag"],
            defaults,
            sparse_types=[],
            dense_shapes=[[1]] * 3,
        )
        y = x * ops.cast(n, DstT="float32")
        return {"outputs": y, "scores": y, "classes": tag}

    return model_of(build, inputs="string")


class Gate:
    """A model whose runs wait until it is opened."""

    def __init__(self):
        self.entered, self.cancelled = asyncio.Semaphore(0), asyncio.Semaphore(0)
        self.opened = asyncio.Event()
        self.model = model_of(lambda x: ops.call(self.wait, x, dtype="float32"), x="float32")

    async def wait(self, x):
        self.entered.release()
        try:
            await self.opened.wait()
        except asyncio.CancelledError:
            self.cancelled.release()
            raise
        return x


def write_version(folder, scale):
    """A SavedModel whose `y` is `x * scale + 1`."""
    write_saved_model(folder)
    ag.save_checkpoint(folder / "variables/variables", {**WEIGHTS, "scale": np.float32(scale)})
    (folder / "assets").mkdir(exist_ok=True)
    (folder / "assets/words.txt").write_text("word")
    return folder


def write_warm_up(folder, *requests):
    records = b""
    for request in requests:
        log = protos.PredictionLog(predict_log={"request": request.SerializeToString()})
        for part in (struct.pack("<Q", log.ByteSize()), log.SerializeToString()):
            records += part + struct.pack("<I", masked(crc32c(part)))
    (folder / "assets.extra").mkdir(exist_ok=True)
    (folder / "assets.extra/tf_serving_warmup_requests").write_bytes(records)
