"""Changing the model configuration while the server runs."""

import asyncio
import contextlib
import logging

import grpc
import pytest
from google.protobuf import text_format

from asyncgraph import errors
from asyncgraph._protos import serving_pb2 as protos
from asyncgraph.serving import ModelPath
from tests.support.probes import other_tasks, until
from tests.support.serve_command import started
from tests.support.serving import POST, Gate, predict_request, serving, write_version

pytestmark = pytest.mark.one_loop


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """A version's scale is its number, and ten more under `b`."""
    monkeypatch.chdir(tmp_path)
    for path, scale in [("a/1", 1), ("a/2", 2), ("b/1", 11), ("broken/1", 0)]:
        write_version(tmp_path / path, scale)
    (tmp_path / "broken/1/saved_model.pb").write_text("a secret")


async def scale(client, target="m"):
    status, answer = await client.post({"inputs": 1}, f"{target}:predict")
    return answer["outputs"] - 1 if status == 200 else status


def config(**paths):
    entries = (f"config {{ name: '{name}' base_path: '{path}' }}" for name, path in paths.items())
    return f"model_config_list {{ {' '.join(entries)} }}"


async def test_no_request_fails_while_models_labels_and_paths_change():
    def labelled(path, number):
        return ModelPath(path, versions=[number], labels={"stable": number})

    async with serving(labelled("a", 1)) as client:
        seen, is_done = set(), False

        async def keep_asking(ask):
            while not is_done:
                seen.add(await ask())

        async def by_grpc():
            request = predict_request({"version_label": "stable"}, x=1)
            return (await client.predict(request))["y"].item() - 1

        load = asyncio.gather(*map(keep_asking, [by_grpc, lambda: scale(client)] * 2))
        for sources, expected in [
            ({"m": labelled("a", 2), "n": ModelPath("b")}, 2),
            ({"m": labelled("b", 1)}, 11),
            ({"m": labelled("a", 1)}, 1),
        ]:
            seen.discard(expected)
            await client.service.reconfigure(sources)
            await until(lambda it=expected: it in seen or load.done())
            assert await scale(client, "n") == (11 if "n" in sources else 404)
        is_done = True
        await load
        assert seen == {1, 2, 11}
        assert client.metric("model_version") == 1


async def test_a_version_that_stays_is_not_loaded_again():
    async with serving(ModelPath("a")) as client:
        await client.post({"inputs": {}, "signature_name": "train"})
        await client.service.reconfigure({"m": ModelPath("a", latest=None, labels={"a/b": 1})})
        assert [await scale(client, it) for it in ("m", "m/labels/a%2Fb")] == [3, 1]
        assert client.metric("loads_total") == 2


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"n": ModelPath("absent")}, "'n': there is nothing at absent"),
        ({"n": ModelPath("broken")}, "'n': version 1 cannot be loaded"),
        ({"m": ModelPath("broken/1")}, "'m': version 1 cannot be loaded"),
        ({"m": ModelPath("a", versions=[7])}, "no numbered folder"),
        ({"m": ModelPath("a", versions=[1, 7])}, "a has no version 7"),
        ({"m": ModelPath("a", latest=2, labels={"new": 7})}, "'new' is for version 7"),
    ],
)
async def test_a_configuration_that_cannot_be_served_changes_nothing(change, complaint):
    async with serving(ModelPath("a"), poll_seconds=None) as client:
        await scale(client)
        tasks = other_tasks()
        with pytest.raises(errors.GraphError, match=complaint):
            await client.service.reconfigure(
                {"good": ModelPath("b"), "m": ModelPath("a"), **change}
            )
        assert [await scale(client, it) for it in ("m", "m/versions/1", "good")] == [2, 404, 404]
        assert client.service.is_ready
        assert other_tasks() <= tasks


async def test_only_a_new_label_may_be_early():
    source = ModelPath("a", labels={"stable": 2})
    async with serving(source, settings={"allows_early_labels": True}) as client:
        await client.service.reconfigure({"m": ModelPath("a", labels={"stable": 2, "next": 3})})
        assert await scale(client, "m/labels/next") == 404
        with pytest.raises(errors.FailedPreconditionError, match="'stable' is for version 3"):
            await client.service.reconfigure({"m": ModelPath("a", labels={"stable": 3})})


async def test_a_model_that_is_removed_finishes_its_requests():
    gate = Gate()
    async with serving(gate.model) as client:
        running = asyncio.create_task(client.post({"inputs": 1}))
        await gate.entered.acquire()
        reader, writer = await client.send_raw(POST + b"content-length: 12\r\n\r\n")
        await until(lambda: client.service.models["m"].requests.count == 2)
        await client.service.reconfigure({"n": ModelPath("a")})
        assert await scale(client) == 404
        gate.opened.set()
        assert await running == (200, {"outputs": 1})
        writer.write(b'{"inputs":2}')
        assert b'{"outputs":2.0}' in await reader.readuntil(b"}")
        writer.close()


async def test_a_file_is_polled_and_a_broken_one_is_logged_once(tmp_path, caplog):
    (file := tmp_path / "config").write_text(config(m="a"))
    flags = "--model_config_file=config --model_config_file_poll_wait_seconds=0.002"

    def replace(text):
        (tmp_path / "draft").write_text(text)
        (tmp_path / "draft").replace(file)

    async with started(flags) as client:
        following = asyncio.create_task(client.configuration.config_file.follow(client.service))
        for count, text in enumerate(["", "model_config_list {", config(m="later")], 1):
            replace(text)
            await until(lambda count=count: len(caplog.records) == count)
            assert await scale(client) == 2
        versions = client.service.models["m"].versions
        (tmp_path / "b").rename(tmp_path / "later")
        await until(lambda: client.service.models["m"].versions is not versions)
        assert await scale(client) == 11
        following.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await following
    assert [each.levelno for each in caplog.records] == [logging.ERROR] * 3


async def ask_to_reload(client, text):
    request = protos.ReloadConfigRequest(config=text_format.Parse(text, protos.ModelServerConfig()))
    path = "/tensorflow.serving.ModelService/HandleReloadConfigRequest"
    try:
        await client.channel.unary_unary(path)(request.SerializeToString())
    except grpc.aio.AioRpcError as error:
        return f"{error.code().name}: {error.details()}"
    return "OK"


async def test_clients_may_reload_only_if_that_is_allowed():
    async with started("a --model_name=m") as client:
        assert "--allow-reload-requests" in await ask_to_reload(client, config(m="b"))
        assert await scale(client) == 2
    async with started("a --model_name=m --allow-reload-requests") as client:
        for path, complaint in [
            ("s3://bucket/b", "UNIMPLEMENTED: s3://bucket/b is a URL"),
            ("a\\nb", "INVALID_ARGUMENT: the `base_path` of 'm' has a control character"),
            ("broken/1/saved_model.pb", "the server's log has the cause"),
        ]:
            assert complaint in (answer := await ask_to_reload(client, config(m=path)))
            assert "secret" not in answer
        assert await ask_to_reload(client, config(m="b")) == "OK"
        assert await scale(client) == 11


async def test_a_server_may_start_with_no_model_and_be_given_some(tmp_path):
    (tmp_path / "config").write_text(config())
    async with started("--model_config_file=config --allow-reload-requests") as client:
        assert (client.service.is_ready, await scale(client)) == (True, 404)
        assert await ask_to_reload(client, config(m="b")) == "OK"
        assert await scale(client) == 11


async def test_nothing_is_loaded_while_a_folder_is_missing():
    async with serving(ModelPath("a")) as client:
        with pytest.raises(errors.NotFoundError):
            await client.service.reconfigure({"good": ModelPath("b"), "n": ModelPath("absent")})
        assert client.metric("loads_total") == 1
