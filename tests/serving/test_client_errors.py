"""What a client is told of a failure, and what only the log is."""

import asyncio
import re

import grpc
import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.serving.client_errors import load_failure
from tests.support.serving import model_of, predict_request, serving, write_version

pytestmark = pytest.mark.one_loop

SECRET = "hunter2"


def raising(error):
    def function(x):
        raise error

    return function


async def runs_another_graph(x):
    with ag.Graph() as graph:
        number = ops.string_to_number(SECRET)
    async with ag.Session(graph) as session:
        return await session.run(number)


def logged_under(message, caplog):
    (id,) = re.findall(r"error id \w+", message)
    (record,) = (each for each in caplog.records if id in each.getMessage())
    return record.getMessage()


@pytest.mark.parametrize(
    "function",
    [
        *(raising(kind(SECRET)) for kind in (ValueError, TypeError, IndexError, RuntimeError)),
        raising(TimeoutError(SECRET)),
        lambda x: [SECRET],
        lambda x: ag.load_graph(f"/srv/{SECRET}.pb"),
        runs_another_graph,
    ],
)
async def test_a_functions_exception_goes_only_to_the_log(function, caplog):
    model = model_of(lambda x: ops.call(function, x, dtype="float32", name="db"), x="float32")
    async with serving(model) as client:
        status, answer = await client.post({"inputs": 1})
        with pytest.raises(grpc.aio.AioRpcError) as raised:
            await client.predict(predict_request(x=1))
        assert client.metric("requests_total", code="UNKNOWN") == 2
    assert (status, raised.value.code()) == (500, grpc.StatusCode.UNKNOWN)
    for message in (answer["error"], raised.value.details()):
        assert re.fullmatch(r"the model failed; the server's log has the cause \(.{21}\)", message)
        assert SECRET in logged_under(message, caplog)


@pytest.mark.parametrize("pool", ["thread", "process"])
async def test_an_error_that_is_raised_on_purpose_reaches_the_client(pool):
    def look_up(x):
        raise errors.NotFoundError("there is no such user")

    model = model_of(lambda x: ops.call(look_up, x, dtype="float32", pool=pool), x="float32")
    async with serving(model) as client:
        assert await client.post({"inputs": 1}) == (404, {"error": "there is no such user"})


async def test_a_nodes_timeout_keeps_its_status():
    async def never(x):
        await asyncio.Event().wait()

    model = model_of(lambda x: ops.call(never, x, dtype="float32", timeout=0.01), x="float32")
    async with serving(model) as client:
        assert (await client.post({"inputs": 1}))[0] == 504


async def test_a_kernel_does_not_quote_what_a_function_gave(caplog):
    def build(x):
        return ops.string_to_number(ops.call(lambda x: SECRET, x, dtype="string"))

    async with serving(model_of(build, x="float32")) as client:
        _, answer = await client.post({"inputs": 1})
    assert SECRET not in answer["error"]
    assert SECRET in logged_under(answer["error"], caplog)


async def test_a_refused_input_is_named_with_the_cause_but_no_node(caplog):
    def build(x, other):
        return {"y": ops.gather(np.float32([1, 2]), x, 0, name="inner/scope"), "z": -other}

    async with serving(model_of(build, x="int32", other="int32")) as client:
        status, answer = await client.post({"inputs": {"x": [7], "other": 1}})
    assert status == 400
    assert re.match(r"the model cannot take the input 'x': Gather\w* .*7", answer["error"])
    assert "inner/scope" not in answer["error"]
    assert "inner/scope" in logged_under(answer["error"], caplog)


async def test_a_status_names_files_only_from_the_models_folder(tmp_path, caplog):
    base = tmp_path / "private folder"
    write_version(base / "1", 2)
    (write_version(base / "2", 2) / "variables/variables.index").write_bytes(b"damaged")
    async with serving(base) as client:
        _, answer = await client.get("m/versions/2")
    message = answer["model_version_status"][0]["status"]["error_message"]
    assert "2/variables/variables.index" in message
    assert not any(part in message for part in (*tmp_path.parts[1:], "private", "folder"))
    assert str(base) in logged_under(message, caplog)


def test_a_status_drops_other_folders_and_the_start_of_long_names():
    error = errors.PermissionDeniedError(
        f"/m/2/a is a link to /Team Share/run 7/b in '{'x/' * 200}y'"
    )
    told = load_failure(error, "/m")
    assert told.startswith("2/a is a link to b in '...")
    assert len(told) < 100
