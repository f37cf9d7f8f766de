"""One server as several processes."""

import asyncio
import contextlib
import os
import signal
import sys

import grpc
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.runtime import machine
from asyncgraph.serving import sockets
from asyncgraph.serving.workers.group import WorkerGroup
from tests.support.ports import free_port
from tests.support.serve_command import in_a_process
from tests.support.serving import (
    NO_PROXY,
    http_client,
    model_of,
    predict_request,
    serving,
    write_version,
)

pytestmark = [
    pytest.mark.one_loop,
    pytest.mark.skipif(sys.platform == "win32", reason="workers are forked"),
]

# It answers with its process's id, once the file `x` is gone. It opens once `held` is gone.
PIPELINE = """
import asyncio, os, sys
import asyncgraph as ag
from asyncgraph.serving import GraphModel

async def until_gone(name):
    if os.path.exists(name):
        print("waiting for", name, file=sys.stderr, flush=True)
    while os.path.exists(name):
        await asyncio.sleep(0.005)
    return os.getpid()

async def m():
    await until_gone("held")
    with ag.Graph() as graph:
        x = ag.ops.placeholder("string", [])
        pid = ag.ops.call(until_gone, x, dtype="int64", shape=[])
    yield GraphModel(graph, {"x": x}, {"pid": pid})
    print("closed", file=sys.stderr, flush=True)
"""


async def ask(http, x="nothing"):
    return (await http.post("/v1/models/m:predict", json={"inputs": x})).json()["outputs"]


async def total(http, name):
    families = text_string_to_metric_families((await http.get("/metrics")).text)
    return sum(it.value for family in families for it in family.samples if it.name == name)


async def until_status(http, path, status):
    while (await http.get(path)).status_code != status:  # noqa: ASYNC110
        await asyncio.sleep(0.01)


async def one_client_for_each_worker(command, stack):
    clients = {}
    while len(clients) < 2:
        http = await stack.enter_async_context(http_client(command.rest_port))
        clients[await ask(http)] = http
    return clients


async def test_workers_count_together_are_replaced_and_drain(tmp_path):
    (tmp_path / "pipeline.py").write_text(PIPELINE)
    (temporary := tmp_path / "temporary").mkdir()
    async with (
        in_a_process("pipeline:m --workers 2", tmp_path, TMPDIR=str(temporary)) as command,
        contextlib.AsyncExitStack() as stack,
    ):
        await command.until_logged("REST at")
        (doomed, first), (_, http) = (await one_client_for_each_worker(command, stack)).items()
        before = await total(http, "asyncgraph_requests_total")
        await asyncio.gather(ask(first), ask(http))
        async with grpc.aio.insecure_channel(f"127.0.0.1:{command.grpc_port}", NO_PROXY) as channel:
            predict = channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
            await predict(predict_request(x=np.array(b"none", object)).SerializeToString())
        assert await total(http, "asyncgraph_requests_total") == before + 3
        assert await total(http, "asyncgraph_model_version") == 1

        (tmp_path / "held").touch()
        os.kill(doomed, signal.SIGKILL)
        await command.until_logged("waiting for held")
        assert (await http.get("/readyz")).status_code == 503
        async with http_client(command.rest_port) as newcomer:
            assert await ask(newcomer) != doomed
        (tmp_path / "held").unlink()
        await until_status(http, "/readyz", 200)
        assert await total(http, "asyncgraph_requests_total") == before + 4

        (tmp_path / "x").touch()
        clients = await one_client_for_each_worker(command, stack)
        requests = asyncio.gather(*(ask(each, "x") for each in clients.values()))
        await command.until_logged("waiting for b'x'", 2)
        for pid in (command.process.pid, *clients):  # as systemd does
            os.kill(pid, signal.SIGTERM)
        await command.until_logged("draining", 2)
        (tmp_path / "x").unlink()
        assert await requests == list(clients)
        assert await command.exit_status() == 0
    assert command.log.count("closed") == 2
    assert not list(temporary.iterdir())


async def test_all_reload_and_a_replacement_has_the_last_good_config(tmp_path):
    count = 2
    write_version(tmp_path / "a/1", 2)
    config = "model_config_list { config { name: '%s' base_path: 'a' } }"
    (tmp_path / "config").write_text(config % "old")
    async with in_a_process(f"--model_config_file=config --workers={count}", tmp_path) as command:
        await command.until_logged("REST at")
        for text, logged in [(config % "new", "unloaded 'old'"), ("{", "stays as it was")]:
            (tmp_path / "config").write_text(text)
            command.process.send_signal(signal.SIGHUP)
            await command.until_logged(logged, count)
        (tmp_path / "config").write_text(config % "draft")
        os.kill(int(command.log.split("[")[1].split("]")[0]), signal.SIGKILL)
        await command.until_logged("has started", count + 1)
        assert command.log.count("loaded version 1 of 'new'") == count + 1
        (tmp_path / "config").write_text(config % "last")
        command.process.send_signal(signal.SIGHUP)
        await command.until_logged("serving 'last'", count)
        assert "draft" not in command.log


async def test_a_start_that_fails_ends_them_all(tmp_path):
    with ag.Graph() as graph:
        queue = ops.fifo_queue(["float32"], capacity=9)
        with graph.control_dependencies([ops.enqueue(queue, [x := ops.placeholder("float32")])]):
            ops.neg(x)
    graph.save(tmp_path / "model.pb")
    async with in_a_process("model.pb --workers 2", tmp_path) as command:
        assert await command.exit_status() == 1
    assert "it needs --workers 1" in command.log
    assert "Traceback" not in command.log


def as_a_worker(tmp_path):
    return {"workers": WorkerGroup(2, None, tmp_path)}


async def test_a_signature_that_writes_is_refused_beside_one_that_does_not(tmp_path):
    async with serving(write_version(tmp_path / "1", 2), settings=as_a_worker(tmp_path)) as client:
        status, answer = await client.post({"inputs": {}, "signature_name": "train"})
        assert (status, "AssignAddVariableOp 'train'" in answer["error"]) == (400, True)
        assert await client.post({"inputs": 1}) == (200, {"outputs": 3})


def after(node, x):
    with x.graph.control_dependencies([node]):
        return ops.identity(x)


def assigning(x, model):
    return ops.assign(ops.variable("float32", []), x)


def inserting(x, model):
    table = ops.mutable_hash_table(key_dtype="int64", value_dtype="float32")
    return after(ops.lookup_table_insert(table, np.int64(1), x), x)


def in_a_scope(x, model):
    return ops.retry(lambda: inserting(x, model))


def in_a_model(x, model):
    (step,) = ops.model(model, {}, signature="train").values()
    return after(step, x)


@pytest.mark.parametrize("build", [assigning, inserting, in_a_scope, in_a_model])
async def test_a_write_is_found_wherever_it_is(tmp_path, build):
    async with ag.SavedModel(write_version(tmp_path / "1", 2)) as model:
        served = model_of(lambda x: build(x, model), x="float32")
        with pytest.raises(errors.FailedPreconditionError, match="it needs --workers 1"):
            await serving(served, settings=as_a_worker(tmp_path)).__aenter__()


async def test_reading_and_drawing_are_no_writes(tmp_path):
    async with ag.SavedModel(write_version(tmp_path / "1", 2)) as model:

        def build(x):
            return ops.model(model, {"x": x})["y"] + 0 * ops.random_uniform([1], dtype="float32")

        served = model_of(build, x="float32")
        async with serving(served, settings=as_a_worker(tmp_path)) as client:
            assert await client.post({"inputs": [[1]]}) == (200, {"outputs": [[3]]})


def test_each_has_its_part_of_the_machine(monkeypatch):
    monkeypatch.setattr(machine, "visible_cores", lambda: 7)
    monkeypatch.setattr(machine, "_least_quota", lambda root: 9)
    monkeypatch.setattr(machine, "_sharers", 1)
    memory = machine.usable_memory()
    for count, cores in [(2, 3), (8, 1)]:
        machine.share_machine(count)
        assert (machine.usable_cores(), machine.usable_memory()) == (cores, memory // count)


async def test_a_replacement_that_lacks_a_model_opens_no_port(tmp_path):
    group = WorkerGroup(2, None, tmp_path)
    group.common.has_served = group.slots[1].is_ready = True
    with pytest.raises(errors.UnavailableError, match="lacks a model"):
        await serving(tmp_path, settings={"workers": group}).__aenter__()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reserve a port")
def test_the_grpc_port_is_taken_before_any_worker_listens():
    port = free_port()
    with sockets.reserve("127.0.0.1", port), pytest.raises(errors.UnavailableError, match="in use"):
        sockets.reserve("127.0.0.1", port)
