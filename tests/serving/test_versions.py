"""Versions that come and go. Most tests do the polling themselves."""

import asyncio
import gc
import shutil
import weakref

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors
from asyncgraph.formats.serving.messages import ModelSpec
from asyncgraph.serving import Batching, ModelPath, create_app
from tests.support.probes import until
from tests.support.serving import predict_request, serving, write_version, write_warm_up

pytestmark = pytest.mark.one_loop

BY_HAND = {"poll_seconds": 3600}


async def poll(client, times=2):
    """A version is loaded once it has looked the same twice."""
    for _ in range(times):
        await client.service.models["m"].refresh()


async def scale(client, target="m"):
    status, answer = await client.post({"inputs": 1}, f"{target}:predict")
    return answer["outputs"] - 1 if status == 200 else status


async def states(client):
    _, answer = await client.get("m")
    return {int(each["version"]): each["state"] for each in answer["model_version_status"]}


async def test_the_highest_number_takes_over_and_its_removal_rolls_back(tmp_path):
    write_version(tmp_path / "9", 9)
    write_version(tmp_path / "tmp-99", 99)
    async with serving(tmp_path, **BY_HAND) as client:
        write_version(tmp_path / "00000010", 10)
        await poll(client, 1)
        assert await scale(client) == 9
        await poll(client, 1)
        assert [await scale(client, f"m{at}") for at in ("", "/versions/10", "/versions/9")] == [
            10,
            10,
            404,
        ]
        shutil.rmtree(tmp_path / "00000010")
        for expected in (10, 9):
            await poll(client, 1)
            assert await scale(client) == expected
        shutil.rmtree(tmp_path)
        await poll(client)
        assert await scale(client) == 9


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-5])


def bad_warm_up(folder):
    write_warm_up(folder, predict_request(wrong=1))


def cut_warm_up(folder):
    write_warm_up(folder, predict_request(x=1))
    cut_short(folder / "assets.extra/tf_serving_warmup_requests")


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda it: (it / "saved_model.pb").unlink(), "no saved_model.pb"),
        (lambda it: cut_short(it / "saved_model.pb"), "truncated"),
        (lambda it: shutil.rmtree(it / "variables"), "no variable was restored"),
        (lambda it: cut_short(min(it.glob("variables/*.data-*"))), "variables.data"),
        (lambda it: (it / "assets/words.txt").write_text(""), "'words.txt' looks like an unfin"),
        (bad_warm_up, "no input 'wrong'"),
        (cut_warm_up, "cut short"),
    ],
)
async def test_a_broken_version_leaves_the_old_one_and_is_tried_again(tmp_path, spoil, complaint):
    write_version(tmp_path / "1", 1)
    async with serving(tmp_path, **BY_HAND) as client:
        spoil(write_version(tmp_path / "2", 2))
        await poll(client, 4)
        assert await scale(client) == 1
        (status,) = (await client.get("m/versions/2"))[1]["model_version_status"]
        assert status["state"] == "END"
        assert complaint in status["status"]["error_message"]
        assert client.metric("loads_total") == 2  # Its files have not changed.
        write_warm_up(write_version(tmp_path / "2", 2))
        await poll(client)
        assert await scale(client) == 2


@pytest.mark.parametrize(("retries", "failures"), [(None, 4), (1, 2), (0, 1)])
async def test_a_failure_is_tried_again_in_time_even_if_nothing_changes(
    tmp_path, retries, failures
):
    write_version(tmp_path / "1", 1)
    (tmp_path / "2").mkdir()
    settings = {"load_retry_seconds": 0, "load_retries": retries}
    async with serving(tmp_path, settings=settings, **BY_HAND) as client:
        await poll(client, 3)
        assert (await scale(client), client.metric("loads_total", code="NOT_FOUND")) == (
            1,
            failures,
        )
        write_version(tmp_path / "2", 2)
        await poll(client)
        assert await scale(client) == 2


async def test_a_version_whose_files_change_is_loaded_again(tmp_path):
    write_version(tmp_path / "1", 1)
    async with serving(tmp_path, **BY_HAND) as client:
        cut_short(tmp_path / "1/saved_model.pb")
        await poll(client)
        assert (await scale(client), await states(client)) == (1, {1: "AVAILABLE"})
        write_version(tmp_path / "1", 5)
        await poll(client)
        assert (await scale(client), await states(client)) == (5, {1: "AVAILABLE"})


async def test_the_warm_up_file_is_replayed_before_the_first_request(tmp_path):
    write_warm_up(
        write_version(tmp_path / "1", 1), *[predict_request({"signature_name": "train"})] * 3
    )
    async with serving(tmp_path) as client:
        assert await scale(client) == 4


async def test_an_old_version_is_closed_only_after_its_last_request(tmp_path):
    write_version(tmp_path / "1", 1)
    async with serving(tmp_path, **BY_HAND) as client:
        old = client.service.models["m"].versions.servable(ModelSpec("m"))
        old.requests.enter()
        write_version(tmp_path / "2", 2)
        await poll(client)
        assert await states(client) == {2: "AVAILABLE", 1: "UNLOADING"}
        assert await old.endpoint("", "predict").predict({"x": np.float32(1)}) == {"y": 2}
        old.requests.leave()
        await until(
            lambda: (
                client.service.models["m"].versions.statuses(ModelSpec("m"))[1].state.name == "END"
            )
        )


async def test_an_old_version_is_freed_without_the_cycle_collector(tmp_path):
    write_version(tmp_path / "1", 1)
    async with serving(tmp_path, batching=Batching(), **BY_HAND) as client:
        model = client.service.models["m"]
        graph = weakref.ref(
            model.versions.servable(ModelSpec("m")).endpoints["train"].runner.session.graph
        )
        gc.disable()
        try:
            assert await scale(client) == 1
            write_version(tmp_path / "2", 2)
            await poll(client)
            await until(lambda: graph() is None)
        finally:
            gc.enable()


@pytest.mark.parametrize("batching", [None, Batching()])
@pytest.mark.sample(1)
async def test_reloads_under_load_fail_no_request_and_keep_nothing(tmp_path, batching):
    write_version(tmp_path / "1", 1)
    async with serving(tmp_path, poll_seconds=0.005, batching=batching) as client:
        model, sessions, seen = client.service.models["m"], weakref.WeakSet(), set()

        async def keep_asking(ask):
            while 8 not in seen:
                seen.add(await ask())

        async def by_grpc():
            return (await client.predict(predict_request(x=[1])))["y"][0] - 1

        load = asyncio.gather(*map(keep_asking, [by_grpc, lambda: scale(client)] * 2))
        for number in range(2, 9):
            sessions.add(model.versions.servable(ModelSpec("m")).endpoints["train"].runner.session)
            await asyncio.to_thread(write_version, tmp_path / str(number), number)
            await until(lambda n=number: n in seen or load.done())
        await load
        assert seen <= set(range(1, 9))
        await until(lambda: not model.versions._retiring)
        gc.collect()
        assert not sessions


@pytest.mark.parametrize(
    ("policy", "served"),
    [({"latest": 2}, {2, 3}), ({"latest": None}, {1, 2, 3}), ({"versions": [1, 2, 7]}, {1, 2})],
)
async def test_policies_and_labels(tmp_path, policy, served):
    for number in (1, 2, 3):
        write_version(tmp_path / str(number), number)
    async with serving(ModelPath(tmp_path, labels={"stable": 2}, **policy)) as client:
        assert await states(client) == dict.fromkeys(served, "AVAILABLE")
        assert (await scale(client), await scale(client, "m/labels/stable")) == (max(served), 2)


@pytest.mark.parametrize("contents", ["", "tmp-1/variables", "1/variables"])
async def test_a_folder_with_no_version_yet_is_waited_on(tmp_path, contents):
    (tmp_path / contents).mkdir(parents=True, exist_ok=True)
    async with serving(tmp_path, poll_seconds=0.005) as client:
        assert (await client.http.get("/readyz")).status_code == await scale(client) == 503
        assert (await client.http.get("/healthz")).status_code == 200
        write_version(tmp_path / "1", 1)
        await until(lambda: client.service.is_ready)
        assert await scale(client) == 1


async def test_a_start_with_nothing_that_loads_fails_with_the_cause(tmp_path):
    cut_short(write_version(tmp_path / "broken/1", 1) / "saved_model.pb")
    with ag.Graph() as graph:
        ag.ops.neg(ag.ops.variable("float32", [], name="v"))
    graph.save(tmp_path / "unset.pb")
    (tmp_path / "empty").mkdir()
    for name, complaint in [
        ("broken", "truncated"),
        ("unset.pb", "'v' is read before"),
        ("absent", "No such file"),
        ("empty", "no numbered folder"),
    ]:
        with pytest.raises(errors.GraphError, match=complaint):
            await create_app(tmp_path / name, poll_seconds=None).__aenter__()
