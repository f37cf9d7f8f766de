"""Tensor arrays, tensor lists, resource variables, tables and `Assert`."""

import asyncio
import random
import time
import tracemalloc
import weakref

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.ops.state._persistent_vector import PersistentVector
from tests.ops.scenarios import all_scenarios, call, made_by, op, steps
from tests.ops.scenarios import handles as cases
from tests.ops.scenarios.moved_handles import lengths, lists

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


@pytest.mark.parametrize("scenario", all_scenarios(), ids=str)
async def test_scenario(scenario, optimize):
    graph, fetches = scenario.graph_and_fetches()
    async with ag.Session(graph, optimize=optimize) as session:
        if scenario.fails:
            with pytest.raises(scenario.expect):
                await session.run(fetches)
        else:
            scenario.check(await session.run(fetches))


async def test_a_vector_of_lists_is_zeroed_and_added_list_by_list(optimize):
    def build():
        total = ops.add_n([lists(), ops.zeros_like(lists()), lists()])
        return lengths(total), cases.stack()(ops.gather_nd(total, [1]))

    counts, second = await run(build, optimize)
    assert (counts.tolist(), second.tolist()) == ([1, 2, 3], [2, 2])


async def test_a_slice_outside_a_variable_is_refused_in_plain_words(optimize):
    assign_slice = call("ResourceStridedSliceAssign", [5], [6], [1], 1.0, shrink_axis_mask=1)
    build = steps(cases.variable(), cases.assign([1.0]), assign_slice, cases.VALUE)
    with pytest.raises(errors.InvalidArgumentError, match="has no index 5 in an axis of size 1"):
        await run(build, optimize)


async def test_writers_that_branch_from_a_list_see_only_their_own_changes(optimize):
    def build():
        trunk = cases.listed([1.0, 2.0])()
        branches = [cases.put(0, 7.0), cases.put(0, 8.0), cases.push(3.0), cases.push(4.0)]
        return [cases.stack()(each) for each in [*(branch(trunk) for branch in branches), trunk]]

    values = await run(build, optimize)
    assert [each.tolist() for each in values] == [[7, 2], [8, 2], [1, 2, 3], [1, 2, 4], [1, 2]]


def test_every_version_of_a_sparse_vector_stays_as_it_was_made():
    choose = random.Random(0)
    versions = [(PersistentVector.of(range(n)), list(range(n))) for n in (0, 1, 32, 33, 1024, 1025)]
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
    vector = PersistentVector.of([np.zeros(1) for _ in range(100)])
    items = [weakref.ref(item) for _, item in vector.filled()]
    vector = vector.with_item(0, np.ones(1)).resized(40)
    assert [index for index, item in enumerate(items) if item() is not None] == list(range(1, 40))


async def test_unwritten_elements_take_no_memory(optimize):
    last = LARGEST - 1
    in_list = cases.chain(cases.reserved(LARGEST), cases.put(last, 1.0), cases.get(last - 1))
    in_array = steps(cases.array(LARGEST), cases.write(last, 1.0), cases.read(last))
    assert await run(lambda: [in_list(), in_array()], optimize) == [0, 1]


@pytest.mark.parametrize(
    "build",
    [
        cases.chain(cases.reserved(LARGEST, []), cases.stack()),
        cases.chain(cases.reserved(LARGEST, [0]), cases.join()),
        steps(cases.array(LARGEST, element_shape=[0]), cases.concat()),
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


@pytest.mark.parametrize("size", [1, 200_000], ids=["on the loop", "on threads"])
async def test_concurrent_steps_change_a_variable_and_its_slot_together(size, optimize):
    zeros, ones = np.zeros(size, np.float32), np.ones(size, np.float32)
    with ag.Graph() as graph:
        handles = [cases.variable(name=name)() for name in ("var", "accum")]
        start = list(map(cases.assign(zeros), handles))
        step = ops.resource_apply_momentum(*handles, 1.0, ones, 1.0)
        values = list(map(cases.VALUE, handles))
    async with ag.Session(graph, optimize=optimize, threads=4) as session:
        await session.run(start)
        await asyncio.gather(*(session.run(step) for _ in range(20)))
        var, accum = await session.run(values)
    assert (accum == 20).all()
    assert (var == -sum(range(1, 21))).all()


async def test_a_step_names_the_variable_that_has_no_value():
    step = steps(cases.variable(), op(ops.resource_apply_gradient_descent, 1.0, 1.0))
    with pytest.raises(errors.NotFoundError, match="'v', to which nothing was assigned"):
        await run(step)


async def test_a_scatter_leaves_what_was_read_and_a_failed_one_changes_nothing(optimize):
    with ag.Graph() as graph:
        handle, indices = cases.variable()(), ops.placeholder("int32", [2])
        start, value = cases.assign([1.0, 2.0])(handle), cases.VALUE(handle)
        with graph.control_dependencies([value]):
            add = ops.resource_scatter_add(handle, indices, 10.0)
    async with ag.Session(graph, optimize=optimize) as session:
        await session.run(start)
        assert (await session.run([value, add], {indices: [0, 0]}))[0].tolist() == [1, 2]
        with pytest.raises(errors.InvalidArgumentError, match="no index 2 in an axis of size 2"):
            await session.run(add, {indices: [1, 2]})
        assert (await session.run(value)).tolist() == [21, 2]


async def test_an_old_tensor_array_is_found_inside_a_loop_but_not_by_other_strings(optimize):
    def build():
        handle = made_by("TensorArrayV2", 3, dtype="int32")()
        _, flow = ops.while_loop(
            lambda i, flow: i < 3,
            lambda i, flow: (i + 1, call("TensorArrayWriteV2", i, i * i, flow)(handle)),
            [0, 0.0],
        )
        return call("TensorArrayGatherV2", [2, 1], flow, dtype="int32")(handle)

    assert (await run(build, optimize)).tolist() == [4, 1]
    with pytest.raises(errors.InvalidArgumentError, match="not other strings"):
        await run(made_by("TensorArraySizeV2", ["_tensor_arrays", ""], 0.0), optimize)


async def test_variants_that_share_their_parts_are_zeroed_and_added_once(optimize):
    def build():
        nested = made_by("OptionalFromValue", [3.0])()
        for _ in range(60):
            nested = made_by("OptionalFromValue", [nested, nested])()
        return ops.add_n([nested, ops.zeros_like(nested), nested])

    result = await run(build, optimize)
    for _ in range(61):
        result = result.components[-1]
    assert result == 6


async def test_a_padding_queue_is_built_like_any_other(optimize):
    take_both = steps(
        lambda: ops.fifo_queue("string", [None], pads=True),
        *(op(ops.enqueue, item) for item in (["a"], ["b", "c"])),
        op(ops.dequeue_many, 2),
    )
    assert (await run(take_both, optimize)).tolist() == [[b"a", b""], [b"b", b"c"]]


async def test_a_timestamp_is_taken_anew_in_each_run(optimize):
    with ag.Graph() as graph:
        now = ops.timestamp()
    async with ag.Session(graph, optimize=optimize) as session:
        for _ in range(2):
            assert time.time() <= await session.run(now) <= time.time()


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
