"""Tensor arrays, tensor lists, resource variables, tables and `Assert`."""

import asyncio
import random
import tracemalloc
import weakref

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.ops._sparse_vector import SparseVector
from tests import handle_cases as cases
from tests.handle_cases import SCENARIOS

pytestmark = pytest.mark.one_loop

LARGEST = 2**31 - 1


async def run(build, optimize=True):
    with ag.Graph() as graph:
        fetches = build()
    async with ag.Session(graph, optimize=optimize) as session:
        return await session.run(fetches)


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
async def test_scenario(scenario, optimize):
    graph, fetches = scenario.graph_and_fetches()
    async with ag.Session(graph, optimize=optimize) as session:
        if scenario.fails:
            with pytest.raises(scenario.expect):
                await session.run(fetches)
        else:
            scenario.check(await session.run(fetches))


async def test_writers_that_branch_from_a_list_see_only_their_own_changes(optimize):
    def build():
        trunk = cases.listed([1.0, 2.0])()
        branches = [cases.put(0, 7.0), cases.put(0, 8.0), cases.push(3.0), cases.push(4.0)]
        return [cases.stack()(each) for each in [*(branch(trunk) for branch in branches), trunk]]

    values = await run(build, optimize)
    assert [each.tolist() for each in values] == [[7, 2], [8, 2], [1, 2, 3], [1, 2, 4], [1, 2]]


def test_every_version_of_a_sparse_vector_stays_as_it_was_made():
    choose = random.Random(0)
    versions = [(SparseVector.of(range(n)), list(range(n))) for n in (0, 1, 32, 33, 1024, 1025)]
    for step in range(300):
        vector, model = choose.choice(versions)
        if model and choose.random() < 0.6:
            index = choose.randrange(len(model))
            changed = [*model[:index], step, *model[index + 1 :]]
            versions.append((vector.with_item(index, step), changed))
        else:
            length = choose.choice([0, 1, 31, 32, 33, 64, 1023, 1024, 1100])
            versions.append((vector.resized(length), (model + [None] * length)[:length]))
    for vector, model in versions:
        assert [vector.get(index) for index in range(vector.length)] == model
        assert list(vector.filled()) == [pair for pair in enumerate(model) if pair[1] is not None]


async def test_a_write_does_not_copy_the_list():
    long = await run(cases.listed(np.zeros(50_000, np.float32)))
    one, dtype = np.float32(1), long.element_dtype
    set_item = ops.tensor_list_set_item.definition.kernel
    push_back = ops.tensor_list_push_back.definition.kernel
    # A copy would take 8 bytes for each element.
    assert peak_bytes(lambda: set_item(long, np.int32(7), one, element_dtype=dtype)) < 50_000
    assert peak_bytes(lambda: push_back(long, one, element_dtype=dtype)) < 50_000


def test_a_sparse_vector_lets_go_of_what_was_overwritten_or_cut_off():
    vector = SparseVector.of([np.zeros(1) for _ in range(100)])
    items = [weakref.ref(item) for _, item in vector.filled()]
    vector = vector.with_item(0, np.ones(1)).resized(40)
    assert [index for index, item in enumerate(items) if item() is not None] == list(range(1, 40))


async def test_unwritten_elements_take_no_memory(optimize):
    last = LARGEST - 1
    in_list = cases.chain(cases.reserved(LARGEST), cases.put(last, 1.0), cases.get(last - 1))
    in_array = cases.steps(cases.array(LARGEST), cases.write(last, 1.0), cases.read(last))
    assert await run(lambda: [in_list(), in_array()], optimize) == [0, 1]


@pytest.mark.parametrize(
    "build",
    [
        cases.chain(cases.reserved(LARGEST, []), cases.stack()),
        cases.chain(cases.reserved(LARGEST, [0]), cases.join()),
        cases.steps(cases.array(LARGEST, element_shape=[0]), cases.concat()),
        cases.listed(np.zeros((LARGEST, 0), np.float32)),
    ],
)
async def test_billions_of_elements_at_once_are_refused(build):
    with pytest.raises(errors.ResourceExhaustedError, match="elements at once"):
        await run(build)


async def test_changing_a_fetched_element_leaves_the_list_as_it_was(optimize):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [2])
        pushed = cases.push(x + 1)(cases.empty()())
        first = cases.get(0)(pushed)
    async with ag.Session(graph, optimize=optimize) as session:
        handle, element = await session.run([pushed, first], {x: [1, 2]})
        element[:] = 0
        assert (await session.run(first, {pushed: handle})).tolist() == [2, 3]


async def test_each_run_has_a_tensor_array_of_its_own(optimize):
    with ag.Graph() as graph:
        handle = cases.array(1)()
        written = cases.write(0, 1.0)(handle)
    async with ag.Session(graph, optimize=optimize) as session:
        first, _ = await session.run([handle, written])
        second, _ = await session.run([handle, written])
        assert first is not second
        freed = weakref.ref(first)
        del first
        assert freed() is None


@pytest.mark.parametrize("size", [1, 400_000], ids=["on the loop", "on threads"])
async def test_concurrent_additions_are_all_kept(size, optimize):
    with ag.Graph() as graph:
        handle = cases.variable()()
        start = cases.assign(np.zeros(size, np.float32))(handle)
        add = cases.add(np.ones(size, np.float32))(handle)
        value = cases.VALUE(handle)
    async with ag.Session(graph, optimize=optimize, threads=4) as session:
        await session.run(start)
        await asyncio.gather(*(session.run(add) for _ in range(40)))
        assert (await session.run(value) == 40).all()


async def test_variables_and_tables_last_as_long_as_their_session(optimize):
    with ag.Graph() as graph:
        variable, table = cases.variable()(), cases.table()()
        start = [cases.assign(1.0)(variable), cases.FILL(table)]
        state = [cases.HAS_VALUE(variable), cases.COUNT(table)]
    async with ag.Session(graph, optimize=optimize) as session:
        await session.run(start)
        held = [weakref.ref(each) for each in await session.run([variable, table])]
        assert await session.run(state) == [True, 2]
        async with ag.Session(graph, optimize=optimize) as other:
            assert await other.run(state) == [False, 0]
        assert None not in [each() for each in held]
    assert [each() for each in held] == [None, None]


async def test_a_failed_assertion_shows_its_data(optimize):
    with pytest.raises(errors.InvalidArgumentError, match=r"failed: \[why\] \[1.0 2.0 3.0\.\.\.\]"):
        await run(cases.checked(False), optimize)


async def test_a_list_op_refuses_a_handle_of_another_kind():
    with ag.Graph() as graph:
        table, handle = cases.table()(), ops.placeholder("variant", [])
        length = cases.LENGTH(handle)
    async with ag.Session(graph) as session:
        with pytest.raises(errors.InvalidArgumentError, match="a TensorList, not a HashTable"):
            await session.run(length, {handle: await session.run(table)})
