"""`asyncgraph serve`."""

import asyncio
import signal
import sys
from unittest import mock

import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.cli import main
from asyncgraph.serving import Batching, ModelPath
from tests.support.ports import free_port
from tests.support.probes import PATIENCE
from tests.support.serving import http_client, write_version

pytestmark = pytest.mark.one_loop

command = sys.modules["asyncgraph.cli.serve"]  # In its package, the function has that name.


@pytest.fixture
def configured(tmp_path, monkeypatch):
    """Gives the server that the arguments ask for, without starting it; or else the error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(command.TOKEN_VARIABLE, raising=False)
    monkeypatch.setattr(command, "_start_logging", lambda: None)
    write_version(tmp_path / "scaler/7", 2)

    def configure(arguments):
        started = mock.AsyncMock()
        monkeypatch.setattr(command, "_serve_until_signalled", started)
        monkeypatch.setattr(sys, "argv", ["asyncgraph", "serve", *arguments.split()])
        with pytest.raises(SystemExit) as raised:
            main()
        return raised.value.code or started.call_args.args[0]

    return configure


def test_it_needs_no_flags(configured):
    server = configured("scaler")
    assert (server.host, server.rest_port, server.grpc_port) == ("127.0.0.1", 8501, 8500)
    assert server._service.settings.batching is None
    for path in ("scaler", "scaler/7", "scaler/7/saved_model.pb"):
        assert list(configured(path)._service.models) == ["scaler"]


def test_tensorflow_servings_flags(configured, tmp_path):
    (tmp_path / "batching").write_text(
        "max_batch_size { value: 8 } batch_timeout_micros { value: 5000 }\n"
        "max_enqueued_batches { value: 3 } num_batch_threads { value: 4 }\n"
        "allowed_batch_sizes: 8  # which is not known\n"
    )
    (tmp_path / "token").write_text("abc\r\n")
    server = configured(
        "--port=0 --rest_api_port 81 --model_base_path=scaler --saved_model_tags=serve,gpu "
        "--enable_batching=true --batching_parameters_file=batching --rest_api_timeout_in_ms=250 "
        "--file_system_poll_wait_seconds=0 --token-file token"
    )
    settings = server._service.settings
    assert (server.grpc_port, server.rest_port, settings.token) == (None, 81, "abc")
    assert (settings.timeout, settings.poll_seconds, settings.max_pending) == (0.25, None, 24)
    assert settings.batching == Batching(max_size=8, max_delay=0.005, max_concurrent=4)
    assert server._service.models["default"]._source.tags == ["serve", "gpu"]
    assert configured("scaler --enable_batching=false")._service.settings.batching is None
    assert list(configured("scaler --model_name=other")._service.models) == ["other"]


def test_an_owner_vouches_for_models_and_signatures(configured):
    server = configured(
        "scaler --enable_batching --assume-independent scaler --assume-independent scaler:c"
    )
    assert server._service.settings.batching.assume_independent == ("scaler", "scaler:c")


def test_a_config_file(configured, tmp_path):
    (tmp_path / "config").write_text("""
        model_config_list {
          config { name: 'a' base_path: 'x' model_platform: 'tensorflow' }
          config { name: 'b' base_path: 'y' model_version_policy { all {} } }
          config: {
            name: "c", base_path: "z"
            model_version_policy { specific { versions: 1 versions: 2 } }
            version_labels { key: 'stable' value: 1 }
          }
        }""")
    models = configured("--model_config_file config --model_base_path ignored")._service.models
    x, y, z = (tmp_path.joinpath(name).relative_to(tmp_path) for name in "xyz")
    assert {name: model._source for name, model in models.items()} == {
        "a": ModelPath(x),
        "b": ModelPath(y, latest=None),
        "c": ModelPath(z, versions=[1, 2], labels={"stable": 1}),
    }


@pytest.mark.parametrize(
    ("arguments", "text", "complaint"),
    [
        ("", "", "give one of MODEL"),
        ("scaler --model_base_path scaler", "", "give one of MODEL"),
        ("scaler --batching_parameters_file file", "", "needs --enable_batching"),
        ("scaler --assume-independent scaler", "", "needs --enable_batching"),
        ("scaler --port 0 --rest_api_port 0", "", "no port"),
        ("scaler --token-file file", "\n", "one word"),
        ("--model_config_file file", "", "lists no model"),
        ("--model_config_file file", "model_config_list {", "file: truncated"),
        ("--model_config_file file", "model_config_list { config { name: 'a' } }", "`base_path`"),
    ],
)
def test_bad_arguments_are_one_message(configured, tmp_path, arguments, text, complaint):
    (tmp_path / "file").write_text(text)
    assert complaint in configured(arguments)


# The tests may run under `nohup`. A `preexec_fn` would run gRPC's fork handlers, which can abort
# the child if an earlier test has left gRPC's threads running.
HEEDING_SIGHUP = """
import runpy, signal
signal.signal(signal.SIGHUP, signal.SIG_DFL)
runpy.run_module("asyncgraph", run_name="__main__")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
@pytest.mark.sample(1)
async def test_a_signal_lets_a_request_finish_and_exits_cleanly(tmp_path, name):
    with ag.Graph() as graph:
        ops.neg(ops.placeholder("float32", name="x"))
    graph.save(tmp_path / "negate.pb")
    port = free_port()
    arguments = "serve", tmp_path / "negate.pb", "--port=0", f"--rest_api_port={port}"
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", HEEDING_SIGHUP, *arguments, stderr=asyncio.subprocess.PIPE
    )
    try:
        async with asyncio.timeout(2 * PATIENCE), http_client(port) as http:
            await process.stderr.readuntil(b"REST at")
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(b"POST /v1/models/negate:predict HTTP/1.1\r\nhost: h\r\n")
            writer.write(b"content-length: 12\r\nexpect: 100-continue\r\n\r\n")
            assert b"100 Continue" in await reader.readuntil(b"\r\n\r\n")  # It is in flight.
            process.send_signal(signal.Signals[name])
            await process.stderr.readuntil(b"draining")
            assert (await http.get("/readyz")).status_code == 503
            writer.write(b'{"inputs":2}')
            assert (await reader.read()).endswith(b'{"outputs":-2.0}')
            writer.close()
            assert b"Traceback" not in await process.stderr.read()
            assert await process.wait() == 0
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
