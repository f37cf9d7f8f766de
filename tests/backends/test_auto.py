"""The default backend: what it gives to ONNX Runtime, and that nothing else changes for that."""

import asyncio
import gc
import threading
import weakref

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.backends.onnx import engine, working_memory
from tests.ops.cases import sample

pytestmark = pytest.mark.one_loop

WIDTH, MANY = 256, 200
WEIGHTS = sample((WIDTH, WIDTH)) / 32
ROWS = sample((MANY, WIDTH))


class Engine:
    """What was asked of ONNX Runtime."""

    def __init__(self):
        self.opened_on = []  # a thread for each region
        self.packs = []
        self.calls = 0
        self.releases = 0


@pytest.fixture
def ort(monkeypatch):
    seen = Engine()

    class Session(engine.Session):
        def __init__(self, model, providers, threads, packs, *profile):
            super().__init__(model, providers, threads, packs, *profile)
            if not profile:
                seen.opened_on.append(threading.current_thread())
                seen.packs.append(packs)

        def run(self, *arguments):
            seen.calls += 1
            return super().run(*arguments)

        def free_working_memory(self):
            seen.releases += 1

    monkeypatch.setattr(engine, "Session", Session)
    return seen


def layer(x, name=None):
    return ops.tanh(ops.matmul(x, WEIGHTS, name=name))


def graph_of(build, shape=(None, WIDTH)):
    with ag.Graph() as graph:
        ops.identity(build(ops.placeholder("float32", shape, name="x")), name="y")
    return graph


async def result_of(graph, rows=ROWS, **options):
    async with ag.Session(graph, **options) as session:
        return await session.run("y:0", {"x:0": rows})


async def check(graph, rows=ROWS):
    got, want = await result_of(graph, rows), await result_of(graph, rows, optimize=False)
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)


async def test_the_size_alone_chooses_and_an_input_gives_the_same_bits_each_time(ort, caplog):
    async with ag.Session(graph_of(layer)) as session:
        for rows, calls in [(ROWS[:1], 0), (ROWS, 21), (ROWS[:1], 0)]:
            ort.calls, first = 0, await session.run("y:0", {"x:0": rows})
            others = await asyncio.gather(*(session.run("y:0", {"x:0": rows}) for _ in range(20)))
            assert all(np.array_equal(each, first) for each in others)
            assert ort.calls + bool(calls) == calls
    (thread,) = ort.opened_on
    assert thread is not threading.current_thread()
    assert not caplog.records


async def test_a_corner_goes_to_numpy_without_a_warning(ort, caplog):
    rows = ROWS.copy()
    rows[0, 0] = np.nan
    await check(graph_of(lambda x: ops.reduce_max(layer(x), 1) * 2.0), rows)
    assert ort.calls == 1
    assert not caplog.records


async def test_sums_that_only_wait_for_memory_stay_on_numpy(ort):
    await check(graph_of(lambda x: ops.relu(x * 2.0 + x), (4000, WIDTH)), sample((4000, WIDTH)))
    assert not ort.opened_on


async def test_preparing_leaves_nothing_to_the_first_run(ort):
    async with ag.Session(graph_of(layer)) as session:
        await session.prepare("y:0", ["x:0"])
        assert (len(ort.opened_on), ort.calls) == (1, 0)
        await session.run("y:0", {"x:0": ROWS})
    assert (len(ort.opened_on), ort.calls) == (1, 1)


async def test_a_model_is_prepared_by_signature(ort):
    async with ag.SavedModel("examples/digits/versions/1") as model:
        await model.prepare()
        assert len(ort.opened_on) == 1
        await model.run({"images": np.zeros((5000, 8, 8))})
        with pytest.raises(ag.errors.GraphError, match="no signature 'other'"):
            await model.prepare("other")
    assert (len(ort.opened_on), ort.calls) == (1, 1)


async def test_a_detour_for_a_mask_and_a_check_do_not_cut_a_region(ort):
    def build(x):
        mask = ops.cast(ops.reduce_max(ops.unique(ops.cast(x[0], "int32"))[0], 0), "float32")
        hidden = layer(x)
        check = ops.assert_(ops.reduce_all(hidden <= 1.0, [0, 1]), [mask])  # noqa: PT009
        result = layer(hidden + mask)
        with x.graph.control_dependencies([check]):
            return ops.identity(result)

    await check(graph_of(build))
    assert ort.calls == 1


async def test_only_the_branch_that_is_taken_is_called(ort):
    def build(x):
        return layer(ops.cond(x[0, 0] > 100.0, lambda: layer(-x), lambda: x))

    await check(graph_of(build))
    assert ort.calls == 1


async def test_weights_that_each_pass_a_switch_do_not_cut_a_branch_beside_a_wait(ort):
    async def yes():
        return True

    def build(x):
        test = ops.call(yes, dtype="bool", shape=[])
        skipped, x = ops.switch(x, test)
        for _ in range(3):
            x = ops.tanh(x @ ops.switch(ops.constant(WEIGHTS), test)[1])
        return ops.merge([skipped, x])[0]

    await check(graph_of(build))
    assert (ort.calls, ort.packs) == (1, [True])


async def test_regions_on_each_side_of_a_wait_are_called(ort):
    async def doubled(x):
        await asyncio.sleep(0)
        return x * 2

    def build(x):
        return layer(ops.call(doubled, layer(x), dtype="float32", shape=[None, WIDTH]))

    await check(graph_of(build))
    assert ort.calls == 2


async def test_variables_are_read_anew_by_each_call(ort):
    with ag.Graph() as graph:
        weights, new = ops.variable("float32", WEIGHTS.shape), ops.placeholder("float32", None)
        change, y = ops.assign(weights, new), ops.tanh(ops.constant(ROWS) @ weights)
        unlike = ops.assign(weights, new, validate_shape=False)
    async with ag.Session(graph) as session:
        for assign, value in [(change, WEIGHTS), (change, -WEIGHTS), (unlike, WEIGHTS[:, :200])]:
            await session.run(assign.node, {new: value})
            np.testing.assert_allclose(await session.run(y), np.tanh(ROWS @ value), atol=1e-5)
    assert ort.calls == 2  # The last is not of the declared shape.


def repeated(x, turns=5):
    return ops.while_loop(lambda i, x: i < turns, lambda i, x: (i + 1, layer(x)), [0, x])[1]


async def test_a_heavy_loop_is_called_a_turn_at_a_time_and_a_light_one_is_not(ort):
    await check(graph_of(repeated), ROWS[:1])
    assert not ort.opened_on
    await check(graph_of(repeated))
    assert ort.calls == 5


async def test_a_variant_keeps_only_the_calls_that_are_heavy_for_it_and_their_callees(ort):
    graph = graph_of(lambda x: repeated(ops.lgamma(layer(x)[:1] + 2.0)[: ops.shape(x)[0]]))
    async with ag.Session(graph) as session:
        want = await session.run("y:0", {"x:0": ROWS})
        (plan,) = session._plans._plans.values()
        plan.variants._make((ROWS.shape,))
        np.testing.assert_allclose(await session.run("y:0", {"x:0": ROWS}), want, atol=1e-6)
        counts = [
            sum(len(each.program.callees) for each in compiled.layout.programs.values())
            for compiled in (plan.general, *plan.variants._made.values())
        ]
    assert counts == [2, 1]
    assert (len(ort.opened_on), ort.calls) == (1, 2)


async def test_loops_nest(ort):
    def build(x):
        return ops.while_loop(
            lambda i, x: i < 2, lambda i, x: (i + 1, layer(repeated(layer(x)))), [0, x]
        )[1]

    await check(graph_of(build))
    assert ort.calls == 2 * (1 + 5 + 1)


async def test_weights_that_a_loop_reads_too_are_copied_only_for_it(ort):
    with ag.Graph() as graph:
        x, weights = ops.placeholder("float32", [None, WIDTH], name="x"), ops.constant(WEIGHTS)
        _, y = ops.while_loop(
            lambda i, x: i < 2, lambda i, x: (i + 1, x @ weights), [0, x @ weights]
        )
        ops.identity(y, name="y")
    await check(graph)
    assert ort.packs == [False, True]


async def test_the_limits_of_a_loop_hold(ort):
    with pytest.raises(ag.errors.ResourceExhaustedError, match="more than 4 times"):
        await result_of(graph_of(repeated), max_iterations=4)
    assert ort.calls == 5
    async with ag.Session(graph_of(lambda x: repeated(x, 10**9))) as session:
        await session.prepare("y:0", ["x:0"])
        with pytest.raises(ag.errors.DeadlineExceededError, match="'while' is at iteration"):
            await session.run("y:0", {"x:0": ROWS}, timeout=0.05)


async def test_a_repeated_state_is_noticed_beside_a_counter_in_the_same_call(ort):
    def build(x):
        def body(other, x):
            return layer(other) + 1.0 + other, layer(x) * 0.0

        return ops.while_loop(lambda _, x: ops.reduce_sum(x, [0, 1]) < 1e9, body, [x, x])

    with ag.Graph() as graph:
        fetches = build(x := ops.placeholder("float32", ROWS.shape))
    async with ag.Session(graph) as session:
        with pytest.raises(ag.errors.InfiniteLoopError):
            await session.run(fetches, {x: ROWS}, timeout=60)
    assert ort.calls


async def test_no_call_waits_for_a_loop_that_waits_for_it():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None, WIDTH])
        flag = ops.var_handle_op(dtype="float32", shape=[])
        reset, hidden = ops.assign_variable_op(flag, 0.0), layer(x)
        signal = ops.assign_variable_op(flag, hidden[0, 0] + 2.0)
        (seen,) = ops.while_loop(
            lambda seen: seen < 0.5,
            lambda seen: [ops.read_variable_op(flag, dtype="float32") + seen],
            [0.0],
        )
        y = layer(hidden * ops.sign(ops.reshape(seen, [])))
    async with ag.Session(graph, threads=2) as session:
        await session.run(reset)
        got, _ = await session.run([y, signal], {x: ROWS}, timeout=60)
    np.testing.assert_allclose(got, np.tanh(np.tanh(ROWS @ WEIGHTS) @ WEIGHTS), atol=1e-5)


async def test_an_error_names_its_node():
    graph = graph_of(lambda x: repeated(ops.matmul(layer(x), x, name="misfit")))
    with pytest.raises(ag.errors.InvalidArgumentError, match="MatMul 'misfit'") as raised:
        await result_of(graph)
    assert raised.value.node == "misfit"


async def test_a_region_that_is_fused_for_it_and_saved_chooses_too(ort, tmp_path):
    graph = graph_of(lambda x: ops.lgamma(repeated(x) + 2.0))
    ag.passes.fuse_for_backend(graph, "auto", inputs=["x"], outputs=["y"]).save(tmp_path / "a.pb")
    got = await result_of(ag.load_graph(tmp_path / "a.pb"))
    assert ort.calls == 5
    np.testing.assert_allclose(got, await result_of(graph, optimize=False), atol=1e-5)


@pytest.mark.parametrize(("rows", "name"), [(1, "numpy"), (MANY, "onnxruntime")])
async def test_a_measured_run_has_each_node_and_its_engine(rows, name):
    graph = graph_of(lambda x: repeated(layer(x, "first"), 3))
    metadata, feeds = ag.RunMetadata(), {"x:0": ROWS[:rows]}
    async with ag.Session(graph) as session:
        measured = await session.run("y:0", feeds, metadata=metadata)
        assert np.array_equal(measured, await session.run("y:0", feeds))
    products = [node for node in metadata.cost_graph.values() if node.op == "MatMul"]
    assert {(node.executions, node.engine) for node in products} == {(1, name), (3, name)}
    first = metadata.cost_graph["first"]
    assert first.outputs[0][1:3] == ((rows, WIDTH), rows * WIDTH * 4)
    assert 0 < first.compute_time < metadata.duration
    assert {step.engine for step in metadata.step_stats if step.op == "Tanh"} == {name}
    assert max(metadata.peak_memory.values()) >= WEIGHTS.nbytes + 2 * feeds["x:0"].nbytes


async def test_working_memory_is_kept_only_while_large_calls_go_on(ort, monkeypatch):
    timers = []
    monkeypatch.setattr(working_memory, "PAUSE_SECONDS", 600)
    monkeypatch.setattr(threading.Timer, "start", lambda timer: timers.append(timer))
    large, releases = sample((5000, WIDTH)), []
    async with ag.Session(graph_of(layer)) as session:
        for rows in (ROWS, large, large, ROWS, large):
            await session.run("y:0", {"x:0": rows})
            releases.append(ort.releases)
        assert releases == [0, 1, 1, 1, 1]
        assert [timer.finished.is_set() for timer in timers] == [True, False]  # if cancelled
        timers[1].function(*timers[1].args)  # as after the pause
        assert ort.releases == 2
    assert timers[1].finished.is_set()


async def test_a_measured_run_needs_no_temporary_folder(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    metadata = ag.RunMetadata()
    async with ag.Session(graph_of(lambda x: layer(x, "product"))) as session:
        got = await session.run("y:0", {"x:0": ROWS}, metadata=metadata)
    np.testing.assert_allclose(got, np.tanh(ROWS @ WEIGHTS), atol=1e-5)
    assert metadata.cost_graph["product"].engine == "numpy"
    assert "cannot be profiled" in caplog.text


def test_a_blocking_session_is_prepared_too(ort):
    with ag.BlockingSession(graph_of(layer)) as session:
        session.prepare("y:0", ["x:0"])
    assert (len(ort.opened_on), ort.calls) == (1, 0)


async def test_a_run_with_effects_has_its_weights_as_constants_but_watches_its_flag(ort):
    with ag.Graph() as graph:
        weights, stop, turns = (
            ops.var_handle_op(dtype="float32", shape=shape, shared_name=name)
            for name, shape in [("weights", WEIGHTS.shape), ("stop", []), ("turns", [])]
        )
        pairs = [(weights, WEIGHTS), (stop, 0.0), (turns, 0.0)]
        start = [ops.assign_variable_op(*pair) for pair in pairs]
        signal, count = ops.assign_variable_op(stop, 1.0), ops.read_variable_op(turns, "float32")

        def body(_, x):
            with graph.control_dependencies(
                [ops.assign_add_variable_op(turns, x[0, 0] * 0.0 + 1.0)]
            ):
                flag = ops.read_variable_op(stop, "float32")
            return flag, ops.tanh(x @ ops.read_variable_op(weights, "float32"))

        ended, y = ops.while_loop(lambda flag, _: flag < 1.0, body, [0.0, ROWS])
    async with ag.Session(graph, constant_variables=True, threads=2) as session:
        await session.run(start)
        run = asyncio.create_task(session.run([ended, y], timeout=60))
        while not (await session.run(count) or run.done()):  # noqa: ASYNC110
            await asyncio.sleep(0)
        await session.run(signal)
        assert (await run)[0] == 1
    assert ort.packs == [True]


async def test_closing_frees_the_weights_without_the_collector():
    graph = graph_of(repeated)
    constants = (node.attrs["value"] for node in graph.nodes.values() if node.op == "Const")
    weights = weakref.ref(max(constants, key=np.size))
    gc.disable()
    try:
        await result_of(graph)
        del graph, constants
        assert weights() is None
    finally:
        gc.enable()
