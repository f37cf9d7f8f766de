"""Loops that are recurrent layers become one node, and all others keep their own answers."""

import asyncio
import threading
from functools import partial
from unittest import mock

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.ops.nn._cells import SimpleCell
from asyncgraph.passes.rewriting import prune
from asyncgraph.passes.simplification.constant_folding import fold_constants
from asyncgraph.passes.simplification.identities import bypass_identities
from asyncgraph.passes.simplification.recurrence import replace_recurrences
from tests.support import recurrent_loops as loops
from tests.support.onnx.runs import Watched, registered, run_watched
from tests.support.recurrent_loops import DEPTH, MASK, UNITS, Layer, build, dense, normal, parts

pytestmark = pytest.mark.one_loop

GRU = partial(Layer, loops.gru, 1)
SIMPLE = partial(Layer, loops.simple, 1)

LAYERS = {
    "lstm": Layer(),
    "lstm, last output, backwards": Layer(gives_all=False, backwards=True),
    "lstm, joined": Layer(loops.joined_lstm),
    "lstm, separate": Layer(loops.separate_lstm),
    "lstm, relu": Layer(partial(loops.lstm, activation=ops.relu)),
    "lstm, held": Layer(masked="held"),
    "lstm, zeros, backwards": Layer(masked="zeros", backwards=True),
    "lstm, last held": Layer(masked="held", gives_all=False),
    "gru": GRU(),
    "gru, relu": Layer(partial(loops.gru, activation=ops.relu), 1),
    "gru, reset first": Layer(loops.reset_first_gru, 1, masked="held"),
    "gru, last zeros": GRU(masked="zeros", gives_all=False),
    "gru, state": GRU(masked="state"),
    "simple": SIMPLE(),
    "simple, sigmoid, ones": Layer(partial(loops.simple, activation=ops.sigmoid), 1, masked="ones"),
    "simple, relu, held": Layer(partial(loops.simple, activation=ops.relu), 1, masked="held"),
    "two cells": Layer(loops.lstm_under_gru, 3, output=2),
    "two cells, held": Layer(loops.lstm_under_gru, 3, output=2, masked="held"),
}


def changed_lstm(memory=None, output=None):
    def cell(x, h, c):
        i, f, g, o = parts(dense(x, h, 4), 4)
        kept, added = ops.sigmoid(f) * c, ops.sigmoid(i) * ops.tanh(g)
        new = memory(kept, added) if memory else kept + added
        return [output(o, c, new) if output else ops.sigmoid(o) * ops.tanh(new), new]

    return Layer(cell)


def blended(blend):
    return Layer(partial(loops.gru, blend=blend), 1)


def changed_simple(total):
    return Layer(lambda x, h: [ops.tanh(total(x, h))], 1)


NEAR_MISSES = {
    "a difference in the memory": changed_lstm(lambda kept, added: kept - added),
    "a shifted memory": changed_lstm(lambda kept, added: kept + added + 0.5),
    "a scaled memory": changed_lstm(lambda kept, added: 0.9 * kept + added),
    "the old memory shown": changed_lstm(output=lambda o, c, new: ops.sigmoid(o) * ops.tanh(c)),
    "a peephole": changed_lstm(output=lambda o, c, new: ops.sigmoid(o + new) * ops.tanh(new)),
    "gates of two kinds": changed_lstm(output=lambda o, c, new: ops.tanh(o) * ops.tanh(new)),
    "another activation": Layer(partial(loops.lstm, activation=ops.softsign)),
    "the memory as output": Layer(output=1),
    "the lower cell as output": Layer(loops.lstm_under_gru, 3),
    "shares that sum to 2": blended(lambda z, h, n: z * h + (2.0 - z) * n),
    "1 + z": blended(lambda z, h, n: z * h + (1.0 + z) * n),
    "one share for both": blended(lambda z, h, n: z * h + z * n),
    "shares of two gates": blended(lambda z, h, n: z * h + (1.0 - ops.sigmoid(n)) * n),
    "a residual": changed_simple(lambda x, h: dense(x, h, 1) + h),
    "a bias for each row": changed_simple(lambda x, h: dense(x, h, 1) + normal(5, UNITS)),
    "a scale for each unit": changed_simple(lambda x, h: dense(x, h * normal(UNITS), 1)),
    "rows reversed": changed_simple(lambda x, h: dense(x, h, 1)[::-1]),
    "a transposed input": changed_simple(
        lambda x, h: (
            ops.matmul(x, normal(5, UNITS), transpose_a=True) + ops.matmul(h, normal(UNITS, UNITS))
        )
    ),
    "a check in the body": changed_simple(
        lambda x, h: ops.check_numerics(dense(x, h, 1), message="gate")
    ),
    "a late start": SIMPLE(first=1),
    "every other step": SIMPLE(stride=2),
    "a longer list": SIMPLE(spare=1),
    "states that ignore the mask": SIMPLE(masked="zeros", masks_states=False),
}


def rewritten(graph, results):
    keep = {each.node.name for each in results} | {"x", "mask"}
    keep |= {name for name in graph.nodes if name.startswith("state")}
    graph = fold_constants(bypass_identities(prune(graph, keep=keep), keep=keep), keep=keep)
    new = replace_recurrences(graph, keep=keep)
    assert replace_recurrences(new, keep=keep) is new
    return new


def ops_of(graph):
    return [node.op for node in graph.nodes.values()]


async def run(graph, results, feeds, **options):
    async with ag.Session(graph, **{"backend": "python", **options}) as session:
        return await session.run([str(each.port) for each in results], feeds)


def assert_same(got, want):
    for a, b in zip(got, want, strict=True):
        np.testing.assert_allclose(a, b, rtol=2e-5, atol=2e-6, strict=True)


async def check(graph, results, feeds):
    """Against the loop itself, on both engines. Gives the backend that had ONNX Runtime."""
    want = await run(graph, results, feeds, optimize=False)
    assert_same(await run(rewritten(graph, results), results, feeds), want)
    got, backend = await run_watched(graph, results, feeds)
    assert_same(got, want)
    return backend


@pytest.mark.parametrize("is_static", [False, True], ids=["open", "static"])
@pytest.mark.parametrize("name", LAYERS)
async def test_a_layer_becomes_a_node_that_gives_the_same(name, is_static):
    graph, results, feeds = build(LAYERS[name], is_static=is_static)
    left = ops_of(rewritten(graph, results))
    assert left.count("_Recurrence") == 1 + name.startswith("two")
    assert not [op for op in left if op in ("Enter", "MatMul") or op.startswith("TensorList")]
    assert (await check(graph, results, feeds)).ran_all


@pytest.mark.parametrize("name", NEAR_MISSES)
async def test_a_near_miss_stays_a_loop(name):
    graph, results, feeds = build(NEAR_MISSES[name])
    assert "_Recurrence" not in ops_of(rewritten(graph, results))
    want = await run(graph, results, feeds, optimize=False)
    assert_same((await run_watched(graph, results, feeds))[0], want)


def test_a_graph_without_a_layer_is_given_back():
    with ag.Graph() as graph:
        (total,) = ops.while_loop(lambda i: i < 3, lambda i: i + 1, [0])
    assert replace_recurrences(graph, keep={total.node.name}) is graph


def test_a_loop_stays_if_one_of_its_lists_is_kept():
    graph, results, _ = build(SIMPLE())
    keep = {results[0].node.name, results[0].node.inputs[0].node}
    assert replace_recurrences(graph, keep=keep) is graph


async def test_gates_that_are_not_sigmoids_stay_on_numpy():
    graph, results, feeds = build(Layer(partial(loops.lstm, gate=ops.tanh)))
    backend = await check(graph, results, feeds)
    assert backend.refusals == {"_Recurrence": "has gates that are not sigmoids"}


@pytest.mark.parametrize("name", ["lstm, held", "gru, state", "lstm, zeros, backwards"])
async def test_any_mask_on_a_large_batch_with_two_threads(name):
    graph, results, feeds = build(LAYERS[name])
    feeds = {key: normal(70, UNITS, seed=len(key)) for key in feeds}
    feeds |= {"x": normal(40, 70, DEPTH), "mask": normal(40, 70, 1) > normal(70, 1) * 2}
    got, backend = await run_watched(graph, results, feeds, threads=2)
    assert_same(got, await run(graph, results, feeds, optimize=False))
    assert backend.ran_all


@pytest.mark.parametrize("single", ["x", "mask", "state0", "state1"])
async def test_a_single_row_broadcasts_as_it_does_in_the_loop(single):
    graph, results, feeds = build(LAYERS["lstm, held"])
    feeds[single] = feeds[single][..., 1:2, :]
    assert (await check(graph, results, feeds)).ran_all == single.startswith("state")


async def test_a_mask_may_be_longer_than_the_sequence_or_all_false():
    graph, results, feeds = build(LAYERS["lstm, held"])
    await check(graph, results, {**feeds, "x": feeds["x"][:3]})
    assert (await check(graph, results, {**feeds, "mask": np.zeros_like(MASK)})).ran_all


async def test_no_rows_give_no_rows_and_no_steps_give_the_initial_states():
    graph, results, feeds = build(Layer())
    await check(graph, results, {key: value[..., :0, :] for key, value in feeds.items()})
    await check(graph, results[1:], {**feeds, "x": feeds["x"][:0]})


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("lstm", "x", normal(0, 5, DEPTH)),
        ("lstm", "state1", normal(2, UNITS)),
        ("lstm, joined", "state0", normal(1, UNITS)),
        ("lstm, held", "mask", MASK[:2]),
    ],
)
async def test_what_the_loop_refuses_is_refused_in_its_name(name, key, value):
    graph, results, feeds = build(LAYERS[name])
    with pytest.raises(errors.InvalidArgumentError):
        await run(graph, results, {**feeds, key: value}, optimize=False)
    with pytest.raises(errors.InvalidArgumentError, match="'layer/recurrence'"):
        await run_watched(graph, results, {**feeds, key: value})


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 3e38, -1e12])
@pytest.mark.parametrize("name", ["lstm", "lstm, relu", "gru, state", "simple, relu, held"])
@pytest.mark.sample(5)
async def test_extreme_values_give_what_the_loop_gives(name, value):
    graph, results, feeds = build(LAYERS[name])
    for key in ("x", f"state{LAYERS[name].states - 1}"):
        spoilt = feeds[key].copy()
        spoilt[..., 1, 0] = value
        await check(graph, results, {**feeds, key: spoilt})


async def test_a_nearly_shut_gate_lets_through_its_share_of_a_huge_memory():
    def cell(x, h, c):
        i, f, g, o = parts(dense(x, h, 4), 4)
        c = ops.sigmoid(f - 25.0) * c + ops.sigmoid(i) * ops.tanh(g)
        return [ops.sigmoid(o) * ops.tanh(c), c]

    graph, results, feeds = build(Layer(cell))
    await check(graph, results, {**feeds, "state1": feeds["state1"] * 1e11})


@pytest.mark.parametrize("is_taken", [False, True])
async def test_a_layer_in_a_branch_runs_only_if_that_is_taken(is_taken):
    def around(make):
        zeros = [np.zeros(shape, np.float32) for shape in ((1, 1, UNITS), (1, UNITS))]
        pred = ops.placeholder("bool", [], name="state_of_branch")
        return ops.cond(pred, make, lambda: list(map(ops.constant, zeros)))

    graph, results, feeds = build(GRU(masked="held"), around=around)
    assert "Enter" not in ops_of(rewritten(graph, results))
    mask = MASK if is_taken else MASK[:1]  # which the layer would refuse
    await check(graph, results, {**feeds, "mask": mask, "state_of_branch": is_taken})


@pytest.mark.parametrize("turns", [0, 3])
async def test_a_layer_in_a_loop_runs_on_each_turn(turns):
    class Repeated(Layer):
        def __call__(self, x, initial, mask):
            def body(turn, h):
                return turn + 1, Layer.__call__(self, x, [h], mask)[0][-1]

            return ops.while_loop(lambda turn, h: turn < turns, body, [0, *initial])

    graph, results, feeds = build(Repeated(loops.gru, 1, masked="held"))
    assert ops_of(rewritten(graph, results)).count("LoopCond") == 1
    await check(graph, results, feeds)


async def test_a_layer_still_waits_for_what_its_loop_did():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [6, 5, DEPTH], name="x")
        mask = ops.placeholder("bool", [6, 5, 1], name="mask")
        with graph.control_dependencies([ops.check_numerics(ops.log(x), message="first").node]):
            results = SIMPLE(masked="held")(x, [ops.constant(normal(5, UNITS))], mask)
    new = rewritten(graph, results)
    assert {"Enter", "MatMul"}.isdisjoint(ops_of(new))
    with pytest.raises(errors.InvalidArgumentError, match="first"):
        await run(new, results, {"x": normal(6, 5, DEPTH), "mask": MASK})


async def test_a_state_goes_from_a_variable_and_back_to_it():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None, 5, DEPTH], name="x")
        ops.placeholder("bool", [], name="mask")
        state = ops.var_handle_op(dtype="float32", shape=[5, UNITS], shared_name="h")
        reset = ops.assign_variable_op(state, normal(5, UNITS))
        outputs, final = GRU()(x, [ops.read_variable_op(state, "float32")])
        with graph.control_dependencies([ops.assign_variable_op(state, final)]):
            results = [ops.identity(outputs)]
    assert "Enter" not in ops_of(rewritten(graph, results))

    async def stream(pieces, **options):
        async with ag.Session(graph, **options) as session:
            await session.run(reset)
            return np.concatenate([await session.run(results[0], {x: each}) for each in pieces])

    whole = normal(6, 5, DEPTH)
    with registered(Watched()):
        got = await stream([whole[:2], whole[2:]], backend="onnxruntime")
    assert_same([got], [await stream([whole], optimize=False)])


async def test_max_iterations_counts_the_steps():
    graph, results, feeds = build(Layer())
    complaints = set()
    with registered(Watched()):
        for each, options in [
            (graph, {"optimize": False}),
            (graph, {"backend": "onnxruntime"}),
            (rewritten(graph, results), {}),
        ]:
            await run(each, results, feeds, max_iterations=6, **options)
            with pytest.raises(errors.ResourceExhaustedError) as caught:
                await run(each, results, feeds, max_iterations=5, **options)
            complaints.add(str(caught.value))
    assert complaints == {"the loop 'layer' went round more than 5 times (max_iterations)"}


async def test_a_deadline_stops_the_steps_and_says_where_they_were():
    graph, results, feeds = build(SIMPLE())
    feeds["x"] = normal(5000, 5, DEPTH)
    steps, timed_out = [], threading.Event()

    def step(cell, projected, states):
        steps.append(projected)
        timed_out.wait(10)
        return states

    async with ag.Session(rewritten(graph, results), backend="python", threads=1) as session:
        fetch = str(results[0].port)
        await session.run(fetch, feeds)
        with mock.patch.object(SimpleCell, "step", step):
            with pytest.raises(errors.DeadlineExceededError, match="'layer' is at iteration 0"):
                await session.run(fetch, feeds, timeout=0.3)
            timed_out.set()
            # The only thread is free again once the layer has given up.
            await asyncio.wait_for(session.run(fetch, {**feeds, "x": feeds["x"][:4000]}), 10)
    assert len(steps) == 1 + 4000
