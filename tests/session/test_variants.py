"""Plans that rely on the shapes that they are fed, and on the values of variables."""

import asyncio

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.session.variants import MAX_VARIANTS, RUNS_BEFORE_SPECIALIZING, Variants
from tests.support.probes import PATIENCE
from tests.support.shared_models import case_names, load_case, needs_shared_models
from tests.support.stored_models import write_saved_model

pytestmark = pytest.mark.one_loop


@pytest.fixture
def made(monkeypatch):
    """Variants are made at once rather than beside the runs. Gives a list of their shapes."""
    shapes, create = [], Variants.__init__

    class AtOnce:
        def submit(self, make, key):
            shapes.append(key)
            make(key)

    def create_with_it(self, general, positions, specialize, pool):
        create(self, general, positions, specialize, AtOnce())

    monkeypatch.setattr(Variants, "__init__", create_with_it)
    return shapes


def flattening():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", name="x")
        ops.add(ops.reshape(x, ops.pack([ops.shape(x)[0], -1])), [1.0, 2.0], name="y")
    return graph


async def test_each_shape_gets_its_own_answer_and_only_so_many_get_a_variant(made, caplog):
    async with ag.Session(flattening()) as session:
        for rows in [*range(1, 2 * MAX_VARIANTS), 1]:
            for _ in range(RUNS_BEFORE_SPECIALIZING + 1):
                y = await session.run("y:0", {"x": np.zeros((rows, 2, 1))})
                assert y.tolist() == [[1, 2]] * rows
    assert made == [((rows, 2, 1),) for rows in range(1, MAX_VARIANTS + 1)]
    assert not caplog.records


async def test_a_variant_for_a_wrong_shape_fails_as_the_general_form_does(made):
    async with ag.Session(flattening()) as session:
        for _ in range(RUNS_BEFORE_SPECIALIZING + 1):
            with pytest.raises(errors.InvalidArgumentError, match="AddV2 'y'"):
                await session.run("y:0", {"x": np.zeros((2, 3))})
    assert made


async def test_runs_do_not_wait_for_a_variant(monkeypatch):
    loop, began, may_end = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

    def stuck(self, shapes):
        loop.call_soon_threadsafe(began.set)
        asyncio.run_coroutine_threadsafe(may_end.wait(), loop).result(PATIENCE)

    monkeypatch.setattr(Variants, "_make", stuck)
    async with ag.Session(flattening()) as session:
        for _ in range(RUNS_BEFORE_SPECIALIZING):
            await session.run("y:0", {"x": [[0, 0]]})
        await asyncio.wait_for(began.wait(), PATIENCE)
        assert (await session.run("y:0", {"x": [[0, 0]]})).tolist() == [[1, 2]]
        may_end.set()


@needs_shared_models
@pytest.mark.parametrize("name", case_names())
@pytest.mark.sample(8)
async def test_a_public_model_matches_once_it_is_specialised(name, made, caplog, monkeypatch):
    monkeypatch.setattr(Variants, "choose", _at_first_sight)
    model = load_case(name)
    if model.signature is not None:
        async with ag.SavedModel(model.path, model.tags) as saved:
            model.check(await saved.run(model.feeds, signature=model.signature))
    else:
        async with ag.Session(ag.load_graph(model.path)) as session:
            for each in model.init or ():
                await session.run(each)
            model.check(await session.run({key: key for key in model.expected}, model.feeds))
    assert not caplog.records


def _at_first_sight(variants, arguments, choose=Variants.choose):
    return [choose(variants, arguments) for _ in range(RUNS_BEFORE_SPECIALIZING + 1)][-1]


async def test_a_models_variables_are_constants_until_they_change(tmp_path):
    async with ag.SavedModel(write_saved_model(tmp_path)) as model:

        async def state():
            source = await model.session.source("y:0", ["x:0"])
            return (await model.run({"x": [[1]]}))["y"].item(), "read_variable" in source

        assert await state() == (3, False)
        for expected in (4, 5):
            await model.run({}, signature="train")
            assert await state() == (expected, True)
        await model.restore(tmp_path / "variables" / "variables")
        assert (await model.run({"x": [[1]]}, signature="serving_default"))["y"].item() == 3
        assert "read_variable" not in await model.session.source(["y:0", "y:0"], ["x:0"])


@pytest.mark.parametrize("kind", ["reference", "resource"])
async def test_a_run_that_writes_or_waits_sees_its_variables_change(kind):
    async def meanwhile():
        await session.run(increase)
        return 0.0

    with ag.Graph() as graph:
        if kind == "reference":
            variable = ops.variable("float32", [])
            start, increase = ops.assign(variable, 1.0), ops.assign_add(variable, 1.0)
            read = lambda: ops.neg(variable)  # noqa: E731
        else:
            variable = ops.var_handle_op(dtype="float32", shape=[])
            start = ops.assign_variable_op(variable, 1.0)
            increase = ops.assign_add_variable_op(variable, 1.0)
            read = lambda: -ops.read_variable_op(variable, dtype="float32")  # noqa: E731
        with graph.control_dependencies([increase]):
            after_writing = read()
        with graph.control_dependencies([ops.call(meanwhile, dtype="float32", shape=[])]):
            after_waiting = read()
        plain = read()
    for fetch in (after_writing, after_waiting):
        async with ag.Session(graph, constant_variables=True) as session:
            await session.run(start)
            results = [await session.run(each) for each in (fetch, plain, fetch, plain)]
        assert results == [-2, -2, -3, -3]


async def test_a_signatures_shapes_are_planned_for_but_not_required(tmp_path):
    async with ag.SavedModel(write_saved_model(tmp_path)) as model:
        for x in ([[1], [2]], [1, 2], [[1, 2]], [[1], [2]]):
            assert (await model.run({"x": x}))["y"].tolist() == (2 * np.array(x) + 1).tolist()
