"""Freezing drops the updates that nothing can see, and refuses the others."""

import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.models.freezing import freeze

pytestmark = pytest.mark.one_loop


def handle(name):
    return ops.var_handle_op(dtype="float32", shape=[], shared_name=name)


def read(variable):
    return ops.read_variable_op(variable, "float32")


def advanced(variable):
    return ops.assign_variable_op(variable, read(variable) + 1)


def after(value, *nodes):
    with value.graph.control_dependencies(nodes):
        return ops.identity(value)


def unread(x, seed, other, ref):
    return after(x, advanced(seed))


def copied_to_an_unread_one(x, seed, other, ref):
    return after(x, advanced(seed), ops.assign_variable_op(other, read(seed)))


def unread_behind_a_stopped_gradient(x, seed, other, ref):
    return after(x, advanced(ops.stop_gradient(seed)))


def unread_reference(x, seed, other, ref):
    return after(x, ops.assign_add(ref, x).node)


def unread_in_a_branch(x, seed, other, ref):
    return ops.cond(x > 0, lambda: after(x + 0, advanced(seed)), lambda: -x)


def unread_in_a_loop(x, seed, other, ref):
    return ops.while_loop(lambda i: i < x, lambda i: after(i + 1, advanced(seed)), [x * 0])[0]


def added(x, seed, other, ref):
    return after(x + read(seed), advanced(seed))


def added_through_another_handle(x, seed, other, ref):
    return after(x + read(handle("seed")), advanced(seed))


def copied_to_an_added_one(x, seed, other, ref):
    return after(x + read(other), ops.assign_variable_op(other, read(seed)))


def result_of_the_update(x, seed, other, ref):
    return x + ops.assign_add(ref, x)


def asserted(x, seed, other, ref):
    return after(x, advanced(seed), ops.assert_(read(seed) < 9, [x]))  # noqa: PT009


def choosing_a_branch(x, seed, other, ref):
    chosen = ops.cond(read(seed) > 1, lambda: ops.constant(1.0), lambda: ops.constant(2.0))
    return after(chosen + x, advanced(seed))


def wanted_for_its_updates(x, seed, other, ref):
    with x.graph.control_dependencies([advanced(seed)]):
        return ops.no_op()


async def frozen(build):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [], name="x")
        seed, other, ref = handle("seed"), handle("other"), ops.variable(dtype="float32", shape=[])
        init = [ops.assign_variable_op(each, 1.0) for each in (seed, other)]
        init.append(ops.assign(ref, 1.0))
        y = build(x, seed, other, ref).name
    async with ag.Session(graph) as session:
        await session.run(init)
        return await freeze(session, graph, ["x"], {y: y}), y


@pytest.mark.parametrize(
    "build",
    [
        unread,
        copied_to_an_unread_one,
        unread_reference,
        unread_behind_a_stopped_gradient,
        unread_in_a_branch,
        unread_in_a_loop,
    ],
)
async def test_an_update_that_nothing_sees_is_dropped(build):
    graph, y = await frozen(build)
    assert not [node.op for node in graph.nodes.values() if "Var" in node.op or "Assign" in node.op]
    async with ag.Session(graph) as session:
        assert await session.run(y, {"x:0": 3}) == 3


@pytest.mark.parametrize(
    "build",
    [
        added,
        added_through_another_handle,
        copied_to_an_added_one,
        result_of_the_update,
        asserted,
        choosing_a_branch,
        wanted_for_its_updates,
    ],
)
async def test_an_update_that_matters_is_refused(build):
    with pytest.raises(errors.FailedPreconditionError, match="cannot be frozen"):
        await frozen(build)
