"""Mutable tables, and the ops that read files."""

import threading

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.formats import files
from asyncgraph.models.freezing import TABLE_INIT_OP
from asyncgraph.ops.state import lookups
from tests.ops.scenarios import tables as cases
from tests.ops.scenarios.tables import file_scenarios

pytestmark = pytest.mark.one_loop


async def check(scenario, **options):
    async def run():
        graph, fetches = scenario.graph_and_fetches()
        async with ag.Session(graph, **options) as session:
            return await session.run(fetches)

    if scenario.fails:
        with pytest.raises(scenario.expect):
            await run()
    else:
        scenario.check(await run())


@pytest.mark.parametrize("name", file_scenarios(None))
async def test_file_scenario(name, tmp_path, optimize):
    await check(file_scenarios(tmp_path)[name], optimize=optimize, readable=tmp_path)


@pytest.mark.parametrize("name", ["numbers lines", "is read whole"])
async def test_a_file_is_read_only_if_allowed_and_never_on_the_loop(
    name, tmp_path, optimize, monkeypatch
):
    threads = []

    def read_file(path):
        threads.append(threading.current_thread())
        return path.read_bytes()

    monkeypatch.setattr(files, "read_file", read_file)
    monkeypatch.setattr(lookups, "read_file", read_file)
    scenario = file_scenarios(tmp_path)[name]
    with pytest.raises(errors.PermissionDeniedError, match="readable="):
        await check(scenario, optimize=optimize, readable=tmp_path / "other")
    assert not threads
    await check(scenario, optimize=optimize, readable=tmp_path)
    (thread,) = threads
    assert thread is not threading.current_thread()


@pytest.mark.parametrize(("kind", "count"), [("named", 2), ("dense", 2), ("anonymous", 0)])
async def test_only_an_anonymous_table_is_new_in_each_run(kind, count, optimize):
    with ag.Graph() as graph:
        table = cases.KINDS[kind]()
        insert, size = cases.AB(table), cases.COUNT(table)
    async with ag.Session(graph, optimize=optimize) as session:
        await session.run(insert)
        assert await session.run(size) == count


async def test_the_first_dense_table_has_no_deleted_key():
    made = cases.made_by("MutableDenseHashTable", "", value_dtype="int32")
    insert = cases.call("LookupTableInsert", ["a"], [1])
    find = cases.call("LookupTableFind", ["a", "b"], 0)
    await check(cases.Scenario("", cases.steps(made, insert, find), [1, 0]))


async def test_a_lookup_that_comes_too_soon_names_the_node_that_freezing_adds():
    with ag.Graph() as graph:
        found = cases.find("a")(cases.table()())
    async with ag.Session(graph) as session:
        with pytest.raises(errors.FailedPreconditionError, match=f"first run .*'{TABLE_INIT_OP}'"):
            await session.run(found)


async def test_a_table_holds_memory_for_the_entries_that_it_has_now():
    keys = np.arange(1000)
    with ag.Graph() as graph:
        table = cases.mutable(key_dtype="int64", value_dtype="string")()
        insert = cases.insert(keys, [b"%1000d" % key for key in keys])(table)
        remove = cases.remove(keys)(table)
    async with ag.Session(graph) as session:
        handle, _ = await session.run([table, insert])
        assert sum(each.nbytes for each in handle.holdings()) > 1_000_000
        await session.run(remove)
        assert sum(each.nbytes for each in handle.holdings()) < 100_000


def test_the_shape_of_what_is_found_follows_from_the_table():
    with ag.Graph() as graph:
        found = cases.find(ops.placeholder("int64", [None, 3]), [0.0, 0.0])(cases.OF_PAIRS())
    assert ag.infer_properties(graph).outputs(found.node.name)[0].shape == (None, 3, 2)
