"""The `onnxruntime` backend: what it hands over, how it fails, and how it stops."""

import asyncio
import logging
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.backends.onnx import callee, engine
from asyncgraph.backends.onnx.table import TRANSLATIONS
from asyncgraph.formats.onnx import serialize
from tests.ops.cases import assert_same, sample
from tests.support.onnx.runs import Watched, registered, run_watched
from tests.support.paths import ROOT

InvalidArgumentError = ag.errors.InvalidArgumentError
WEIGHTS = sample((64, 64)) / 64


def dense(shape=(None, 64)):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", shape, name="x")
        ops.relu(ops.matmul(x, WEIGHTS, name="product"), name="y")
    return graph


def answer(rows):
    return np.maximum(rows @ WEIGHTS, 0)


def python(code, **environment):
    others = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    root = ROOT
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=root,
        env=others | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


@pytest.fixture
def backend():
    with registered(Watched()) as watched:
        yield watched


@pytest.fixture
def thrifty(backend):
    backend.call_seconds = ag.OnnxRuntime.call_seconds
    return backend


async def test_it_needs_no_setting_up_and_one_program_serves_all_sizes():
    async with ag.Session(dense(), backend="onnxruntime") as session:
        batches = [sample((count, 64)) for count in (4000, 1, 0, 5000, 4000)]
        results = await asyncio.gather(*(session.run("y:0", {"x:0": each}) for each in batches))
        assert "= MatMul(" in await session.source("y:0", ["x:0"])
    for got, rows in zip(results, batches, strict=True):
        assert_same(got, answer(rows))


async def test_tiny_runs_stay_on_numpy_and_open_no_session(thrifty, caplog):
    async with ag.Session(dense(), backend="onnxruntime") as session:
        await session.run("y:0", {"x:0": sample((1, 64))})
        (only,) = thrifty.callees
        assert not only._loaded
        await session.run("y:0", {"x:0": sample((5000, 64))})
        assert only._loaded
    assert not caplog.records


async def test_shape_arithmetic_alone_stays_on_numpy(thrifty):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None, 3])
        zeros = ops.fill(ops.pack([ops.shape(x)[0] * 2, 5]), 0.0)
    async with ag.Session(graph, backend="onnxruntime") as session:
        assert (await session.run(zeros, {x: sample((4, 3))})).shape == (8, 5)
    assert not thrifty.callees


async def test_shape_arithmetic_does_not_split_a_region(backend):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None, None, 4])
        sizes = ops.shape(ops.tanh(x))
        wanted = ops.pack([sizes[1], sizes[0] * sizes[2] // 2, 2])
        y = -ops.reshape(x, ops.concat([np.zeros(0, np.int32), wanted], 0))
    async with ag.Session(graph, backend="onnxruntime") as session:
        for batch in (1, 3):
            given = sample((batch, 5, 4))
            assert_same(await session.run(y, {x: given}), -given.reshape(5, -1, 2))
    assert backend.ran_all
    assert len(backend.callees) == 1


async def test_results_are_the_callers_own(backend):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None, 64])
        y = x @ WEIGHTS
        fetches = [y, ops.transpose(y, [0, 1]), ops.reshape(x, [-1]), ops.reduce_sum(y, [0, 1])]
    given = sample((64, 6)).T  # which is not contiguous
    async with ag.Session(graph, backend="onnxruntime") as session:
        first = await session.run(fetches, {x: given})
        copies = [each.copy() for each in first]
        second = await session.run(fetches, {x: given * 2})
        for each in second[:3]:
            each[...] = 0
    assert backend.ran_all
    assert type(first[3]) is np.float32
    assert_same(first[0], given @ WEIGHTS)
    assert all(map(np.array_equal, first, copies))
    assert not np.shares_memory(first[0], first[1])
    assert not np.shares_memory(first[2], given)


async def test_weights_stay_outside_the_model_and_are_not_copied_for_it():
    _, backend = await run_watched(dense(), "y:0", {"x:0": sample((2, 64))})
    (only,) = backend.callees
    content, external = serialize(backend.loaded[0]._model)
    (weights,) = external.values()
    assert len(content) < 1000
    stored = next(n.attrs["value"] for n in only._region.graph.nodes.values() if n.op == "Const")
    assert np.shares_memory(weights, stored)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda x: ops.relu(x("float32", [2])), None),
        (lambda x: ops.unique(x("float32", [2]))[0], "has no translation"),
        (lambda x: ops.relu(x("float32", None)), "has a tensor of unknown rank"),
        (lambda x: ops.relu(x("int8", [2])), "has a tensor of dtype int8"),
        (lambda x: ops.elu(x("float64", [2])), "has a tensor of dtype float64"),
        (lambda x: ops.relu(x("float32", [0])), "has an empty tensor"),
        (lambda x: x("int32", [2]) // -2, "divides integers by a number below 1"),
        (lambda x: ops.reduce_sum(x("float32", [2]), x("int32", [])), "needs constant axes"),
    ],
)
def test_it_says_why_it_refuses_a_node(build, reason):
    with ag.Graph() as graph:
        name = build(ops.placeholder).port.node
    node, backend = graph.nodes[name], ag.OnnxRuntime()
    inputs = ag.infer_properties(graph).inputs(node)
    assert backend.refusal(node, inputs) == reason
    assert backend.accepts(node, inputs) == (reason is None)


def test_the_refusal_of_other_backends_follows_from_what_they_accept():
    class OnlyRelu(ag.Backend):
        def accepts(self, node, inputs):
            return node.op == "Relu"

        def setup(self, region):
            raise NotImplementedError

    nodes = dense().nodes
    assert OnlyRelu().refusal(nodes["y"], []) is None
    assert OnlyRelu().refusal(nodes["product"], []) == "is not supported"


@pytest.mark.parametrize("name", ["auto", "onnxruntime"])
async def test_a_region_that_it_refuses_falls_back_with_a_reason(name, caplog, capfd, monkeypatch):
    unknown = TRANSLATIONS["Relu"]._replace(rule=lambda x, *, emit: emit("NoSuchOp", x))
    monkeypatch.setitem(TRANSLATIONS, "Relu", unknown)
    rows = sample((3000, 64))
    async with ag.Session(dense(), backend=name) as session:
        for _ in range(2):
            assert_same(await session.run("y:0", {"x:0": rows}), answer(rows))
    (record,) = caplog.records
    assert (record.name, record.levelno) == ("asyncgraph", logging.WARNING)
    assert "NoSuchOp" in record.getMessage()
    assert capfd.readouterr().err == ""


async def test_a_region_that_cannot_be_translated_falls_back(monkeypatch, caplog):
    monkeypatch.setattr(Watched, "accepts", lambda self, node, inputs: True)
    rows = sample((3, 64))
    result, backend = await run_watched(dense(shape=None), "y:0", {"x:0": rows})
    assert_same(result, answer(rows))
    assert backend.used_numpy
    assert "has a tensor of unknown rank" in caplog.text


async def test_numpy_is_as_quiet_in_the_fallback_as_elsewhere(thrifty):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None])
        y = ops.log(x)
    async with ag.Session(graph, backend="onnxruntime") as session:
        assert (await session.run(y, {x: [0]})).tolist() == [-np.inf]


@pytest.mark.parametrize("index", [-1, 3])
async def test_an_error_in_a_run_is_ours_and_names_the_node(backend, index, caplog, capfd):
    with ag.Graph() as graph:
        ids = ops.placeholder("int32", [None])
        y = -ops.gather(sample((3, 2)), ids, 0, name="lookup")
    async with ag.Session(graph, backend="onnxruntime") as session:
        assert_same(await session.run(y, {ids: [2]}), -sample((3, 2))[2:])
        assert backend.ran_all
        with pytest.raises(InvalidArgumentError, match="GatherV2 'lookup'") as raised:
            await session.run(y, {ids: [index]})
        assert_same(await session.run(y, {ids: [0]}), -sample((3, 2))[:1])
    assert raised.value.node == "lookup"
    assert not caplog.records
    assert capfd.readouterr().err == ""


async def test_it_does_not_broadcast_what_our_rules_refuse(backend):
    with ag.Graph() as graph:
        x, bias = ops.placeholder("float32", [None, 3]), ops.placeholder("float32", [None])
        y = ops.bias_add(x, -bias, name="biased")
    async with ag.Session(graph, backend="onnxruntime") as session:
        await session.run(y, {x: sample((2, 3)), bias: [1, 2, 3]})
        assert backend.ran_all
        for _ in range(2):
            with pytest.raises(InvalidArgumentError, match="'biased' has 3 channels but 1 biases"):
                await session.run(y, {x: sample((2, 3)), bias: [1]})


async def test_sizes_that_are_fed_are_checked_by_their_values(backend):
    with ag.Graph() as graph:
        x, count = ops.placeholder("float32", [4]), ops.placeholder("int32", [1])
        y = ops.slice(-x, [1], count + 1, name="part")
    async with ag.Session(graph, backend="onnxruntime") as session:
        assert (await session.run(y, {x: [1, 2, 3, 4], count: [1]})).tolist() == [-2, -3]
        assert backend.ran_all
        with pytest.raises(InvalidArgumentError, match="Slice 'part'"):  # ONNX would clip it.
            await session.run(y, {x: [1, 2, 3, 4], count: [3]})


async def test_a_region_is_cut_where_sizes_depend_on_its_values(caplog):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None])
        count = ops.cast(ops.reduce_max(ops.sqrt(x), 0), "int32")
        y = ops.tanh(ops.fill([count], 0.5))
    result, backend = await run_watched(graph, y, {x: np.full(10_000, 9)})
    assert_same(result, np.tanh(np.float32([0.5] * 3)))
    assert {"Sqrt", "Tanh"} <= set(backend.kernels)
    assert not backend.used_numpy
    assert not caplog.records


async def test_a_corner_is_computed_by_numpy_and_logged_once(backend, caplog):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None])
        y = ops.reduce_max(x, 0, name="greatest")
    async with ag.Session(graph, backend="onnxruntime") as session:
        for _ in range(2):
            assert np.isnan(await session.run(y, {x: [1, np.nan, 2]}))
    (record,) = caplog.records
    assert "Max 'greatest'" in record.getMessage()


async def test_each_shape_is_checked_once_and_few_are_kept(backend, monkeypatch):
    monkeypatch.setattr(callee, "_MAX_REMEMBERED", 4)
    async with ag.Session(dense(), backend="onnxruntime") as session:
        await session.prepare("y:0", ["x:0"])
        (only,), checked = backend.callees, []
        apply = only._check.apply
        only._check.apply = lambda inputs: checked.append(len(inputs[0])) or apply(inputs)
        for count in range(1, 11):
            for _ in range(2):
                await session.run("y:0", {"x:0": sample((count, 64))})
        assert 0 < len(only._calls) <= 4
    assert checked == list(range(1, 11))


async def test_cancelling_a_run_terminates_its_call_alone(backend, caplog, monkeypatch):
    # This call stands for a long one.
    monkeypatch.setattr("asyncgraph.costs.ONNX_SPEEDUPS", (1e-6, 1e-6))
    loop, rows = asyncio.get_running_loop(), sample((2, 64))
    started, go_on, outcome = asyncio.Event(), threading.Event(), loop.create_future()

    class Held:
        def run(self, *arguments):
            only._session = real
            loop.call_soon_threadsafe(started.set)
            go_on.wait(60)
            try:
                return real.run(*arguments)
            except Exception as error:
                loop.call_soon_threadsafe(outcome.set_result, error)
                raise

    async with ag.Session(dense(), backend="onnxruntime", threads=2) as session:
        await session.run("y:0", {"x:0": rows})
        (only,) = backend.callees[0]._loaded.values()
        real, only._session = only._session, Held()
        running = asyncio.create_task(session.run("y:0", {"x:0": rows}))
        await started.wait()
        running.cancel()
        await asyncio.wait([running])
        assert running.cancelled()
        assert_same(await session.run("y:0", {"x:0": rows}), answer(rows))
        go_on.set()
        assert "terminate" in str(await outcome)
    assert backend.ran_all
    assert not caplog.records


@pytest.mark.parametrize(("own", "budget", "threads"), [(None, 5, 5), (3, 5, 3), (3, 2, 2)])
async def test_providers_and_threads_are_passed_on(own, budget, threads, monkeypatch):
    monkeypatch.setattr("asyncgraph.runtime.pools.thread_budget.usable_cores", lambda: 8)
    ort, seen = engine.library(), []
    real = ort.InferenceSession
    monkeypatch.setattr(ort, "InferenceSession", lambda *a, **k: seen.append(a) or real(*a, **k))
    providers = [("CPUExecutionProvider", {"use_arena": "0"})]
    with registered(Watched(providers=providers, threads=own)) as backend:
        async with ag.Session(dense(), backend="onnxruntime", threads=budget) as session:
            await session.run("y:0", {"x:0": sample((2, 64))})
    ((_, options, given),) = seen
    assert backend.ran_all
    assert given == providers
    assert options.intra_op_num_threads == threads
    assert options.get_session_config_entry("session.force_spinning_stop") == "1"


async def test_a_provider_that_is_not_installed_is_an_error():
    with pytest.raises(InvalidArgumentError, match=r"no provider 'Abacus'.*CPUExecutionProvider"):
        await run_watched(dense(), "y:0", {"x:0": sample((2, 64))}, providers=["Abacus"])


@pytest.mark.parametrize(
    "options",
    [
        *({"providers": bad} for bad in ("CPUExecutionProvider", [], [1], [("A", "b")], None)),
        *({"threads": bad} for bad in (0, -1, 1.5, True, "2")),
    ],
    ids=str,
)
def test_bad_options_are_refused(options):
    with pytest.raises(InvalidArgumentError, match=next(iter(options))):
        ag.OnnxRuntime(**options)


PROGRAM = """
import os, sys
import numpy as np
import asyncgraph as ag

with ag.Graph() as graph:
    x = ag.ops.placeholder("float32", {shape})
    y = x @ x

def run(backend="onnxruntime"):
    with ag.BlockingSession(graph, backend=backend) as session:
        return session.run(y, {{x: np.ones({fed})}})
"""
HEAVY_PROGRAM = PROGRAM.format(shape=[None, None], fed=[400, 400])


def test_asked_for_by_name_even_a_tiny_graph_says_how_to_install_it():
    code = """
sys.modules["onnxruntime"] = None
try:
    run()
except ag.errors.UnimplementedError as error:
    print(error)
"""
    (message,) = python(PROGRAM.format(shape=[1, 1], fed=[1, 1]) + code)
    assert message.endswith("pip install onnxruntime")


def test_without_it_the_default_is_numpy_with_one_reason():
    code = """
import logging
logging.basicConfig(stream=sys.stdout, format="%(levelname)s %(message)s")
sys.modules["onnxruntime"] = None
print(run("auto")[0, 0], run("auto")[0, 0])
"""
    reason, results = python(HEAVY_PROGRAM + code)
    assert reason.startswith("WARNING heavy regions run on NumPy, as asyncgraph cannot import")
    assert results == "400.0 400.0"


@pytest.mark.parametrize(("size", "is_imported"), [(4, False), (400, True)])
def test_by_default_only_heavy_work_imports_it(size, is_imported):
    program = PROGRAM.format(shape=[None, None], fed=[size, size])
    code = 'print(run("auto")[0, 0], "onnxruntime" in sys.modules)'
    assert python(program + code) == [f"{size}.0 {is_imported}"]


@pytest.mark.parametrize("setting", [None, "true"])
@pytest.mark.sample(1)
def test_it_is_imported_late_and_in_silence_with_telemetry_off(setting):
    code = """
class Watcher:
    def find_spec(name, *others):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"))

print("onnxruntime" in sys.modules, flush=True)
sys.meta_path.insert(0, Watcher)
print(run()[0, 0], "onnx" in sys.modules)
"""
    environment = {} if setting is None else {"ORT_DISABLE_TELEMETRY": setting}
    assert python(HEAVY_PROGRAM + code, **environment) == ["False", setting or "1", "400.0 False"]


def test_a_process_ends_cleanly_while_a_thread_is_inside_it():
    code = """
import asyncio, threading
from asyncgraph.backends.onnx import engine

with graph:
    for _ in range(2000):
        y = ag.ops.tanh(y @ x)
session, inside, real = ag.Session(graph), threading.Event(), engine.interrupter
engine.interrupter = lambda options: inside.set() or real(options)

async def main():
    run = asyncio.create_task(session.run(y, {x: np.ones([400, 400])}))
    await asyncio.to_thread(inside.wait)
    await asyncio.to_thread(np.dot, *np.ones([2, 400, 400]))  # by when it has begun
    print(run.done())

asyncio.run(main())
"""
    assert python(HEAVY_PROGRAM + code) == ["False"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_can_run_and_exit_beside_a_session_that_it_inherits():
    code = """
import asyncio, signal, warnings
warnings.simplefilter("ignore", DeprecationWarning)  # about forking with threads
ag.register_backend("onnxruntime", ag.OnnxRuntime(threads=2))
inherited = ag.Session(graph, backend="onnxruntime")
asyncio.run(inherited.run(y, {x: np.ones([400, 400])}))
if child := os.fork():
    print(os.waitpid(child, 0)[1])
else:
    signal.alarm(60)
    print(run()[0, 0])
"""
    assert python(HEAVY_PROGRAM + code) == ["400.0", "0"]


async def test_shapes_pass_through_regions_and_loops_to_the_next_region(backend, tmp_path):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None, 64], name="x")
        first = ops.lgamma(ops.abs(x @ WEIGHTS) + 1.0)
        _, looped = ops.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, -y), [0, first])
        ops.softmax(looped, name="y")
    fused = ag.passes.fuse_for_backend(graph, "onnxruntime", inputs=["x"], outputs=["y"])
    fused.save(tmp_path / "fused.pb")
    feeds, results = {"x:0": sample((2, 64))}, []
    for each, name in [(graph, "onnxruntime"), (ag.load_graph(tmp_path / "fused.pb"), "python")]:
        backend.callees.clear()
        async with ag.Session(each, backend=name) as session:
            results.append(await session.run("y:0", feeds))
        assert any("Softmax(" in each.source for each in backend.callees)
    assert_same(*results)
