"""`asyncgraph serve`: what it serves, its own flags, its log and its signals."""

import asyncio
import json
import logging
import signal
import sys

import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.cli.serve.flags import TOKEN_VARIABLE
from asyncgraph.cli.serve.logs import JsonFormatter, TextFormatter
from asyncgraph.serving import ModelPath
from tests.support.serve_command import configured, in_a_process, started
from tests.support.serving import (
    half_plus_two,
    http_client,
    predict_request,
    serving,
    write_version,
)

pytestmark = pytest.mark.one_loop

sends_signals = pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")


@pytest.fixture(autouse=True)
def scaler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (TOKEN_VARIABLE, "MODEL_NAME", "MODEL_BASE_PATH"):
        monkeypatch.delenv(name, raising=False)
    write_version(tmp_path / "scaler/7", 2)


def sources(arguments):
    return configured(arguments)[0]._service.sources


def test_it_needs_no_flags():
    server, _ = configured("scaler")
    assert (server.host, server.rest_port, server.grpc_port) == ("127.0.0.1", 8501, 8500)
    assert server._service.settings.batching is None
    for path in ("scaler", "scaler/7", "scaler/7/saved_model.pb"):
        assert list(sources(path)) == ["scaler"]
    assert list(sources("scaler --model_name=other")) == ["other"]


def test_its_own_flags(tmp_path):
    (tmp_path / "token").write_text("abc\r\n")
    server, _ = configured(
        "scaler --enable_batching --assume-independent scaler --assume-independent scaler:c "
        "--token-file token --threads 3 --watch while/a:0 --watch=scaler:twins=b"
    )
    settings = server._service.settings
    assert settings.batching.assume_independent == ("scaler", "scaler:c")
    assert (settings.token, settings.session_options) == ("abc", {"threads": 3})
    assert settings.watch == {"": "while/a:0", "scaler:twins": "b"}


@pytest.mark.parametrize(
    ("variables", "arguments", "name", "path"),
    [
        ({"MODEL_NAME": "a", "MODEL_BASE_PATH": "root"}, "", "a", "root/a"),
        ({"MODEL_NAME": "a"}, "", "a", "/models/a"),
        ({"MODEL_BASE_PATH": "root"}, "", "model", "root/model"),
        ({"MODEL_NAME": "a", "MODEL_BASE_PATH": "root"}, "--model_name=b", "b", "root/a"),
        ({"MODEL_NAME": "a", "MODEL_BASE_PATH": "root"}, "--model_base_path=x", "a", "x"),
        ({"MODEL_NAME": "a", "MODEL_BASE_PATH": "root"}, "scaler", "scaler", "scaler"),
        ({}, "--model_base_path=x --model_config_file= --model_name=", "default", "x"),
    ],
)
def test_the_environment_names_a_model(monkeypatch, variables, arguments, name, path):
    for key, value in variables.items():
        monkeypatch.setenv(key, value)
    assert sources(arguments) == {name: ModelPath(path)}


def test_a_config_file(tmp_path):
    (tmp_path / "config").write_text("""
        model_config_list {
          config { name: 'a' base_path: 'x' model_platform: 'tensorflow' }
          config { name: 'b' base_path: 'y' model_version_policy { all {} }
                   logging_config { sampling_config { sampling_rate: 0.1 } } }
          config: {
            name: "c", base_path: "z"
            model_version_policy { specific { versions: 1 versions: 2 } }
            version_labels { key: 'stable' value: 1 }
          }
        }""")
    assert sources("--model_config_file config --model_base_path ignored") == {
        "a": ModelPath("x"),
        "b": ModelPath("y", latest=None),
        "c": ModelPath("z", versions=[1, 2], labels={"stable": 1}),
    }


METRICS_AT = "prometheus_config { enable: true path: '%s' }"
IN_A_BUCKET = "model_config_list { config { name: 'a' base_path: 'gs://bucket/a' } }"


@pytest.mark.parametrize(
    ("arguments", "text", "complaint"),
    [
        ("", "", "give one of MODEL"),
        ("scaler --model_base_path scaler", "", "give one of MODEL"),
        ("scaler --batching_parameters_file file", "", "needs --enable_batching"),
        ("scaler --assume-independent scaler", "", "needs --enable_batching"),
        ("scaler --port 0 --rest_api_port 0", "", "no port"),
        ("scaler --token-file file", "\n", "one word"),
        ("scaler --token-file --port=1", "", "--token-file needs a value"),
        ("scaler --watch other=x", "", "'other' is watched, but the models are 'scaler'"),
        ("scaler --workers 2 --allow-reload-requests", "", "only one of the --workers"),
        ("--model_config_file file", "", "lists no model"),
        ("--model_config_file file", "model_config_list { confg {} }", 'no field named "confg"'),
        ("scaler --monitoring_config_file file", METRICS_AT % "/readyz", "path of the metrics"),
        ("scaler --monitoring_config_file file", METRICS_AT % "/{x}", "path of the metrics"),
        ("--model_config_file file", "model_config_list {", "file: truncated"),
        ("--model_config_file file", "model_config_list { config { name: 'a' } }", "`base_path`"),
        ("--model_config_file file", IN_A_BUCKET, "file: gs://bucket/a is a URL"),
        ("--model_config_file s3://bucket/config", "", "s3://bucket/config is a URL"),
        ("--model_base_path s3://bucket/a", "", "s3://bucket/a is a URL"),
        ("hdfs://host:1/a", "", "hdfs://host:1/a is a URL"),
    ],
)
def test_bad_arguments_are_one_message(tmp_path, arguments, text, complaint):
    (tmp_path / "file").write_text(text)
    with pytest.raises(errors.GraphError, match=complaint):
        configured(arguments)


async def test_the_access_log_has_a_line_for_each_request_and_escapes_it(caplog):
    caplog.set_level(logging.INFO, "asyncgraph.serving.access")
    async with serving(half_plus_two()) as client:
        await client.post({"inputs": 1})
    assert not caplog.records
    async with started("scaler --model_name=m --access-log") as client:
        await client.post({"inputs": 1}, "m:predict?secret=1")
        await client.get("m%0Aforged%22%20200%1B")
        await client.predict(predict_request(x=1))
    assert [(each.fields["path"], each.fields["status"]) for each in caplog.records] == [
        ("/v1/models/m:predict", 200),
        (r"/v1/models/m\nforged\x22\x20200\x1b", 404),
        ("/tensorflow.serving.PredictionService/Predict", "OK"),
    ]
    assert caplog.messages[0].startswith('127.0.0.1 "POST /v1/models/m:predict" 200 ')


def test_no_text_in_a_record_passes_for_another():
    error = ValueError("a\nERROR forged\r\x1b[2J")
    record = logging.makeLogRecord({"msg": str(error), "exc_info": (ValueError, error, None)})
    first, *rest = TextFormatter().format(record).splitlines()
    assert (first, rest[0]) == ("a", r"  ERROR forged\r\x1b[2J")
    assert all(line.startswith("  ") and line.isprintable() for line in rest)
    assert (line := JsonFormatter().format(record)).isprintable()
    assert json.loads(line)["message"] == str(error)


@sends_signals
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
@pytest.mark.sample(1)
async def test_a_signal_lets_a_request_finish_and_exits_cleanly(tmp_path, name):
    with ag.Graph() as graph:
        ops.neg(ops.placeholder("float32", name="x"))
    graph.save(tmp_path / "negate.pb")
    arguments = "negate.pb --log-format json --access-log --grpc_max_threads=1 --no_such=1"
    async with in_a_process(arguments, tmp_path) as command, http_client(command.rest_port) as http:
        await command.until_logged("REST at")
        reader, writer = await asyncio.open_connection("127.0.0.1", command.rest_port)
        writer.write(b"POST /v1/models/negate:predict HTTP/1.1\r\nhost: h\r\n")
        writer.write(b"content-length: 12\r\nexpect: 100-continue\r\n\r\n")
        assert b"100 Continue" in await reader.readuntil(b"\r\n\r\n")  # It is in flight.
        command.process.send_signal(signal.Signals[name])
        await command.until_logged("draining")
        assert (await http.get("/readyz")).status_code == 503
        writer.write(b'{"inputs":2}')
        assert (await reader.read()).endswith(b'{"outputs":-2.0}')
        writer.close()
        assert await command.exit_status() == 0
    records = list(map(json.loads, command.log.splitlines()))
    warnings = [each["message"].split()[0] for each in records if each["level"] != "INFO"]
    assert warnings == ["--grpc_max_threads", "--no_such"]
    assert [each["status"] for each in records if "status" in each] == [503, 200]


@sends_signals
async def test_sighup_reloads_a_config_file(tmp_path):
    config = "model_config_list { config { name: '%s' base_path: 'scaler' } }"
    (tmp_path / "config").write_text(config % "a")
    arguments = "--model_config_file=config"
    async with in_a_process(arguments, tmp_path) as command, http_client(command.rest_port) as http:
        await command.until_logged("REST at")
        (tmp_path / "config").write_text(config % "b")
        command.process.send_signal(signal.SIGHUP)
        await command.until_logged("unloaded 'a'")
        assert [(await http.get(f"/v1/models/{it}")).status_code for it in "ab"] == [404, 200]
