"""Variables and tables under concurrent change, and when their session closes."""

import asyncio
import contextlib
import gc
import threading
import weakref

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.ops.state import _tables
from asyncgraph.ops.state.variables import Variable
from asyncgraph.session.variables import variable_of
from tests.ops.scenarios import tables as cases
from tests.support.probes import PATIENCE, Signal, until

pytestmark = pytest.mark.one_loop

LARGE = 1_000_000  # elements, whose update goes to a thread


async def test_an_update_that_overlaps_a_restore_does_not_undo_it(tmp_path, monkeypatch):
    with ag.Graph() as graph:
        handle = ops.var_handle_op(dtype="float32", shape=[LARGE], shared_name="v")
        init = ops.assign_variable_op(handle, np.zeros(LARGE, np.float32))
        update = ops.assign_add_variable_op(handle, np.ones(LARGE, np.float32))
        value = ops.read_variable_op(handle, dtype="float32")
    ag.save_checkpoint(tmp_path / "ckpt", {"v": np.full(LARGE, 100, np.float32)})
    is_swapping, has_restored, set_value = Signal(), threading.Event(), Variable._set

    def slow_set(variable, new):
        if new[0] == 1:  # The update has seen that the old value is still there.
            is_swapping.set()
            has_restored.wait(0.3)  # which the lock rules out, so that this passes
        set_value(variable, new)

    async with ag.Session(graph, optimize=False) as session:
        await session.run(init)
        monkeypatch.setattr(Variable, "_set", slow_set)
        updating = asyncio.create_task(session.run(update))
        await is_swapping.wait()
        await session.restore(tmp_path / "ckpt")
        has_restored.set()
        await updating
        assert (await session.run(value))[0] == 100


async def test_a_long_insert_holds_up_neither_other_state_nor_its_own_cancellation(monkeypatch):
    keys = np.arange(100_000)
    with ag.Graph() as graph:
        table = cases.mutable(key_dtype="int64", value_dtype="int64")()
        insert, size = cases.insert(keys, keys)(table), cases.COUNT(table)
        assigned = ops.assign(ops.variable("int32", []), 1)
    has_begun, may_end, as_dict = Signal(), threading.Event(), _tables._as_dict
    ended_in_time = []

    def slowly(pairs):
        has_begun.set()
        ended_in_time.append(may_end.wait(PATIENCE))
        return as_dict(pairs)

    monkeypatch.setattr(_tables, "_as_dict", slowly)
    async with ag.Session(graph) as session, ag.Session(graph) as other:
        inserting = asyncio.create_task(session.run(insert))
        await has_begun.wait()
        assert [await session.run(assigned), await other.run(assigned)] == [1, 1]
        assert await session.run(size) == 0
        inserting.cancel()
        await asyncio.wait([inserting])
        may_end.set()
        await until(lambda: session._resources.threads.is_idle)
        assert await session.run(size) == 0
    assert ended_in_time == [True]


@pytest.fixture
def without_the_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("without_the_collector")
@pytest.mark.parametrize("constant_variables", [False, True])
async def test_closing_frees_updated_variables_at_once(constant_variables, optimize):
    with ag.Graph() as graph:
        variable = ops.variable("float32", [LARGE])
        init = ops.assign(variable, ops.fill([LARGE], 1.0))
        total = ops.reduce_sum(ops.identity(variable), 0)
        update = ops.assign_add(variable, variable)
    held = []
    async with ag.Session(
        graph, constant_variables=constant_variables, optimize=optimize
    ) as session:
        for change in (init, update, update):
            await session.run(change.node)
            held.append(weakref.ref(variable_of(variable.node, session._resources).read()))
            await session.run(total)
        await session.run(update.node)
        held.append(weakref.ref(variable_of(variable.node, session._resources).read()))
    assert [each() for each in held] == [None] * 4


def failing(x):
    raise ValueError


@pytest.mark.usefixtures("without_the_collector")
def test_closing_frees_the_variables_after_a_failed_run_too():
    with ag.Graph() as graph:
        variable = ops.variable("float32", [LARGE])
        init, fails = ops.assign(variable, ops.fill([LARGE], 1.0)), ops.call(failing, variable)
    with ag.BlockingSession(graph, optimize=False) as session:
        session.run(init.node)
        held = weakref.ref(variable_of(variable.node, session._resources).read())
        with contextlib.suppress(ag.errors.InvalidArgumentError):
            session.run(fails)
    assert held() is None
