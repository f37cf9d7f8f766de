"""Serving what a Python module defines."""

import asyncio
import contextlib
import sys

import pytest

from asyncgraph import Limits, errors
from asyncgraph.serving import create_app, pipelines
from tests.support.probes import until
from tests.support.serve_command import configured, started
from tests.support.serving import Gate, half_plus_two, serving

pytestmark = pytest.mark.one_loop

MODULE = """
import contextlib, types
import fastapi
from asyncgraph import Limits
from asyncgraph.serving import create_app
from tests.support.serving import half_plus_two

m = half_plus_two()
several = {"m": m, "n": m}
app = create_app(several, timeout=7, max_pending=5, limits=Limits(max_nodes=99))
inner = types.SimpleNamespace(m=m)
number, api = 1, fastapi.FastAPI()

def factory():
    return several

async def coroutine():
    return several

async def generator():
    yield several

def plain():
    yield several

manager = contextlib.asynccontextmanager(generator)
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/prices.py").write_text(MODULE)
    (tmp_path / "shop/faulty.py").write_text("import no_such_library")
    yield
    for name in ("shop", "shop.prices"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "name",
    ["m", "inner.m", "several", "app", "factory", "coroutine", "generator", "plain", "manager"],
)
async def test_each_kind_of_object_is_served(module, name):
    async with started(f"shop.prices:{name}") as client:
        assert await client.post({"inputs": 2}) == (200, {"outputs": 3})


async def test_flags_change_an_app_only_where_they_are_given(module, tmp_path):
    (tmp_path / "token").write_text("t")
    async with started(
        "shop.prices:app --token-file=token --max-pending=9 --limit max_call_depth=3"
    ) as client:
        assert (client.service.settings.timeout, client.service.settings.max_pending) == (7, 9)
        assert client.service.settings.limits == Limits(max_nodes=99, max_call_depth=3)
        assert (await client.post({"inputs": 2}))[0] == 401


@pytest.mark.parametrize(
    ("target", "complaint"),
    [
        ("shop.absent:m", "there is no module 'shop.absent'"),
        ("shop.faulty:m", "importing 'shop.faulty' raised ModuleNotFoundError"),
        ("shop.prices:absent", "has no 'absent'"),
        ("shop.prices:number", "shop.prices:number: an object of type int is not a path"),
        ("shop.prices:api", "for another ASGI app"),
    ],
)
def test_what_cannot_be_served_is_named(module, target, complaint):
    with pytest.raises(errors.GraphError, match=complaint):
        configured(target)


async def test_it_is_closed_after_the_last_request_in_the_task_that_opened_it():
    gate, tasks = Gate(), []

    async def pipeline():
        tasks.append(asyncio.current_task())
        yield {"m": gate.model}
        await asyncio.sleep(0)
        tasks.append(asyncio.current_task())

    async with serving(pipeline) as client:
        running = asyncio.create_task(client.post({"inputs": 1}))
        await gate.entered.acquire()
        stopping = asyncio.create_task(client.server.__aexit__())
        await until(lambda: client.service.is_draining)
        assert len(tasks) == 1
        gate.opened.set()
        assert await running == (200, {"outputs": 1})
        await stopping
        assert tasks == [tasks[0]] * 2


@pytest.mark.parametrize(
    ("given", "complaint"),
    [(lambda: 1 / 0, "raised ZeroDivisionError"), (dict, "no model"), (lambda: "absent", "absent")],
)
async def test_a_start_that_fails_closes_what_was_opened(given, complaint):
    closed = []

    async def pipeline():
        with contextlib.ExitStack() as stack:
            stack.callback(closed.append, True)
            yield given()

    with pytest.raises(errors.GraphError, match=complaint):
        await create_app(pipeline).__aenter__()
    assert closed


async def test_the_failure_of_a_task_that_it_owns_ends_the_service(caplog):
    failing = asyncio.Event()

    async def fail():
        await failing.wait()
        raise OSError("the connection is lost")

    async def pipeline():
        async with asyncio.TaskGroup() as group:
            group.create_task(fail())
            yield half_plus_two()

    async with serving(pipeline) as client:
        failing.set()
        await client.service.until_ended()
        assert (await client.http.get("/readyz")).status_code == 503
    assert "the connection is lost" in caplog.text


async def test_one_that_does_not_close_is_cancelled(monkeypatch, caplog):
    monkeypatch.setattr(pipelines, "CLOSING_SECONDS", 0.01)
    tasks = []

    async def pipeline():
        async with asyncio.TaskGroup() as group:
            tasks.append(group.create_task(asyncio.Event().wait()))
            yield half_plus_two()

    async with create_app(pipeline):
        pass
    assert tasks[0].cancelled()
    assert "did not close" in caplog.text
