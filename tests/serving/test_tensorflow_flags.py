"""The flags of `tensorflow_model_server`, and what each does here."""

import json
import ssl
import sys

import grpc
import httpx
import numpy as np
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

from asyncgraph import errors
from asyncgraph._protos import serving_pb2 as protos
from asyncgraph.serving import Batching
from tests.support.ports import free_port
from tests.support.serve_command import configured, parsed, started
from tests.support.serving import (
    NO_PROXY,
    Client,
    endpoint_of,
    predict_request,
    write_version,
    write_warm_up,
)

pytestmark = pytest.mark.one_loop

MODEL = "--model_name=m --model_base_path=m"
SOCKET = "" if sys.platform == "win32" else "socket"
HONOURED = f"""
    port=PORT grpc_socket_path={SOCKET} rest_api_port=PORT rest_api_timeout_in_ms=20000
    rest_api_enable_cors_support enable_batching=true allow_version_labels_for_unavailable_models
    batching_parameters_file= enable_per_model_batching_parameters=True model_config_file=config
    model_config_file_poll_wait_seconds=60 model_name=m model_base_path=m num_load_threads=2
    max_num_load_retries=0 load_retry_interval_micros=-1 file_system_poll_wait_seconds=-1
    tensorflow_session_parallelism=1 tensorflow_session_config_file=empty
    tensorflow_intra_op_parallelism=1 tensorflow_inter_op_parallelism=1 use_alts_credentials=false
    ssl_config_file= saved_model_tags=serve grpc_channel_arguments=grpc.max_connection_age_ms=60000
    enable_model_warmup=false num_request_iterations_for_warmup=2 version=false
    monitoring_config_file=empty enable_signature_method_name_check=0
    enable_serialization_as_tensor_content=1
""".split()
IGNORED = [
    "rest_api_num_threads=8",
    "num_unload_threads=1",
    "flush_filesystem_caches=false",
    "platform_config_file=absent",
    "per_process_gpu_memory_fraction=0.5",
    "grpc_max_threads=8",
    "remove_unused_fields_from_bundle_metagraph",
    "prefer_tflite_model=false",
    "num_tflite_pools=1",
    "num_tflite_interpreters_per_pool=1",
    "xla_cpu_compilation_enabled",
    "xla_gpu_compilation_enabled=true",
    "enable_profiler=true",
    "thread_pool_factory_config_file=absent",
    "mixed_precision=bfloat16",
    "skip_initialize_tpu",
    "enable_grpc_healthcheck_service",
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_version(tmp_path / "m/1", 2)
    (tmp_path / "config").write_text("model_config_list { config { name: 'm' base_path: 'm' } }")
    (tmp_path / "empty").write_text("")


def settings_of(arguments):
    return configured(f"{MODEL} {arguments}")[0]._service.settings


@pytest.mark.parametrize(
    "flags",
    [HONOURED + IGNORED, *([each] for each in HONOURED + IGNORED)],
    ids=lambda flags: flags[0].partition("=")[0] if len(flags) == 1 else "all",
)
async def test_the_server_starts_with_each(flags):
    assert len({each.partition("=")[0] for each in HONOURED + IGNORED}) == 48
    words = (f"--{each}".replace("PORT", str(free_port())) for each in flags)
    arguments = " ".join([MODEL, *words])
    noticed = [each.split()[0] for each in parsed(arguments)[1].notices]
    assert noticed == [f"--{each.partition('=')[0]}" for each in flags if each in IGNORED]
    async with started(arguments) as client:
        assert client.server.host == "127.0.0.1"
        assert await client.post({"inputs": 1}) == (200, {"outputs": 3})
        assert await client.predict(predict_request(x=1)) == {"y": 3}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--use_alts_credentials", "ALTS is not supported"),
        ("--use_alts_credentials=TRUE --use_alts_credentials=false", "ALTS is not supported"),
        ("--use_alts_credential", "less protected without it; did you mean --use_alts_credentials"),
        ("--ssl_config=x", "less protected"),
        ("--token_file=x", "did you mean --token-file"),
        ("--max_body_bytes=1", "did you mean --max-body-bytes"),
        ("--api-key=a", "less protected"),
        ("--max-body=1", "less protected"),
        ("--require_auth", "less protected"),
        ("--enable_batching=yes", "true or false, not 'yes'"),
    ],
)
def test_those_that_protect_are_never_ignored(arguments, complaint):
    with pytest.raises(errors.GraphError, match=complaint):
        parsed(f"{MODEL} {arguments}")


def test_an_unknown_one_is_a_notice_and_the_last_value_wins():
    flags, read = parsed(
        "--port=1 --port 2 --enable_batching --enable_batching false --enable_batchin=secret "
        "--model_config_file=a --model_config_file '' --grpc_max_threads 4 --results_dir=x"
    )
    assert (flags.port, flags.is_batching, flags.config, flags.model) == (2, False, None, None)
    assert read.notices[0].endswith("is ignored; did you mean --enable_batching?")
    assert len(read.notices) == 3


def test_numbers_and_files_become_settings(tmp_path):
    (tmp_path / "batching").write_text(
        "max_batch_size { value: 8 } batch_timeout_micros { value: 5000 }\n"
        "max_enqueued_batches { value: 3 } num_batch_threads { value: 4 }\n"
        "allowed_batch_sizes: 8  # which is not known\n"
    )
    settings = settings_of(
        "--saved_model_tags=serve,gpu --enable_batching --batching_parameters_file=batching "
        "--rest_api_timeout_in_ms=250 --file_system_poll_wait_seconds=0 "
        "--max_num_load_retries=3 --load_retry_interval_micros=1500000"
    )
    assert (settings.timeout, settings.poll_seconds, settings.max_pending) == (0.25, None, 24)
    assert settings.batching == Batching(max_size=8, max_delay=0.005, max_concurrent=4)
    assert settings.tags == ["serve", "gpu"]
    assert (settings.load_retries, settings.load_retry_seconds) == (3, 1.5)
    server, _ = configured(f"{MODEL} --port=8501")
    assert (server.grpc_port, server.rest_port) == (8501, None)


@pytest.mark.parametrize(
    ("arguments", "threads"),
    [
        ("--tensorflow_session_parallelism=3", 3),
        ("--tensorflow_intra_op_parallelism=1 --tensorflow_inter_op_parallelism=2", 2),
        ("--tensorflow_intra_op_parallelism=0 --tensorflow_inter_op_parallelism=1", None),
        ("--tensorflow_session_config_file=session", 5),
        ("--tensorflow_session_config_file=session --threads=2", 2),
    ],
)
def test_threads(tmp_path, arguments, threads):
    (tmp_path / "session").write_text("intra_op_parallelism_threads: 5")
    assert settings_of(arguments).session_options.get("threads") == threads


@pytest.mark.parametrize(
    ("arguments", "steps"),
    [("", 1), ("--num_request_iterations_for_warmup=3", 3), ("--enable_model_warmup=false", 0)],
)
async def test_warming_up(tmp_path, arguments, steps):
    write_warm_up(tmp_path / "m/1", predict_request({"signature_name": "train"}))
    async with started(f"{MODEL} {arguments}") as client:
        assert await client.post({"inputs": 1}) == (200, {"outputs": 3 + steps})


async def test_a_version_has_its_own_batching_parameters(tmp_path):
    (tmp_path / "m/1/batching_params.pbtxt").write_text("max_batch_size { value: 5 }")
    for own, size in [("false", 64), ("true", 5)]:
        flags = f"--enable_batching --enable_per_model_batching_parameters={own}"
        async with started(f"{MODEL} {flags} --assume-independent=m:serving_default") as client:
            assert endpoint_of(client).batcher._max_size == size


async def test_tensor_content_and_the_check_of_method_names():
    async with started(f"{MODEL} --enable_serialization_as_tensor_content") as client:
        answer = await client.call("Predict", predict_request(x=[1]), protos.PredictResponse)
        assert answer.outputs["y"].tensor_content == np.float32(3).tobytes()
    async with started(f"{MODEL} --enable_signature_method_name_check") as client:
        status, answer = await client.post({"examples": [{}]}, "m:classify")
        assert (status, "not to classify" in answer["error"]) == (400, True)


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("prometheus_config { enable: true }", {"/metrics", "/monitoring/prometheus/metrics"}),
        ("prometheus_config { enable: true, path: 'mine' }", {"/metrics", "/mine"}),
        ("prometheus_config { enable: false, path: '/mine' }", set()),
    ],
)
async def test_the_monitoring_path(tmp_path, text, paths):
    (tmp_path / "monitoring").write_text(text)
    async with started(f"{MODEL} --monitoring_config_file=monitoring") as client:
        for path in ("/metrics", "/mine", "/monitoring/prometheus/metrics"):
            assert ("asyncgraph_loads" in (await client.http.get(path)).text) == (path in paths)


@pytest.mark.parametrize("is_on", [True, False])
async def test_cors(tmp_path, is_on):
    (tmp_path / "token").write_text("t")
    arguments = f"{MODEL} --token-file=token --rest_api_enable_cors_support={is_on}"
    async with started(arguments) as client:
        url, origin = "/v1/models/m:predict", {"origin": "https://example.org"}
        answers = [await client.http.request(it, url, headers=origin) for it in ("OPTIONS", "POST")]
        assert (await client.http.options(url)).status_code == 400
    assert [each.status_code for each in answers] == [200, 401]
    for each in answers:
        assert each.headers.get("access-control-allow-origin") == ("*" if is_on else None)


@pytest.mark.skipif(not SOCKET, reason="it needs Unix sockets")
async def test_a_unix_socket_with_channel_arguments():
    flags = "--grpc_socket_path=%41 --grpc_channel_arguments=grpc.max_send_message_length=99,a=b"
    async with (
        started(f"{MODEL} {flags}") as client,
        grpc.aio.insecure_channel("unix:%2541", NO_PROXY) as client.channel,
    ):
        assert await client.predict(predict_request(x=1)) == {"y": 3}
        with pytest.raises(grpc.aio.AioRpcError, match="larger than max"):
            await client.predict(predict_request(x=np.arange(99.0)))
        for name in ("PredictionService", "tensorflow.serving.ModelService", "ModelService"):
            request = health_pb2.HealthCheckRequest(service=name)
            answer = await health_pb2_grpc.HealthStub(client.channel).Check(request)
            assert answer.status == answer.SERVING
        with pytest.raises(errors.UnavailableError, match="another server does"):
            await started(f"{MODEL} {flags}").__aenter__()


def ssl_config(authority):
    issued = authority.issue_cert("127.0.0.1")
    pems = issued.private_key_pem, issued.cert_chain_pems[0], authority.cert_pem
    key, certificate, ca = (json.dumps(each.bytes().decode()) for each in pems)
    return f"server_key: {key}\nserver_cert: {certificate}\ncustom_ca: {ca}\nclient_verify: true\n"


@pytest.mark.parametrize("has_certificate", [True, False])
async def test_an_ssl_config_verifies_the_clients_of_both_protocols(tmp_path, has_certificate):
    authority, context, pems = trustme.CA(), ssl.create_default_context(), ()
    authority.configure_trust(context)
    if has_certificate:
        (own := authority.issue_cert("client")).configure_cert(context)
        pems = own.private_key_pem.bytes(), own.cert_chain_pems[0].bytes()
    credentials = grpc.ssl_channel_credentials(authority.cert_pem.bytes(), *pems)
    (tmp_path / "ssl").write_text(ssl_config(authority))
    async with started(f"{MODEL} --ssl_config_file=ssl") as plain:
        server = plain.server
        url, target = f"https://127.0.0.1:{server.rest_port}", server.address(server.grpc_port)
        async with (
            httpx.AsyncClient(base_url=url, verify=context, trust_env=False) as http,
            grpc.aio.secure_channel(target, credentials, NO_PROXY) as channel,
        ):
            client = Client(server, server._app, http, channel)
            if has_certificate:
                assert await client.post({"inputs": 1}) == (200, {"outputs": 3})
                assert await client.predict(predict_request(x=1)) == {"y": 3}
            refused = plain if has_certificate else client
            with pytest.raises((httpx.TransportError, ssl.SSLError)):
                await refused.post({"inputs": 1})
            with pytest.raises(grpc.aio.AioRpcError):
                await refused.predict(predict_request(x=1))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("client_verify", "client_verfy", "not an SSLConfig, at line 4"),
        ("server_key:", "server_key", "not an SSLConfig, at line 1"),
        ("custom_ca", "# custom_ca", "needs a `custom_ca`"),
    ],
)
def test_a_bad_ssl_config_is_refused_without_quoting_its_key(tmp_path, old, new, complaint):
    (tmp_path / "ssl").write_text(ssl_config(trustme.CA()).replace(old, new))
    with pytest.raises(errors.GraphError, match=complaint) as raised:
        configured(f"{MODEL} --ssl_config_file=ssl")
    assert "PRIVATE" not in f"{raised.value} {raised.value.__cause__}"
