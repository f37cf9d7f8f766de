"""The cases of TensorFlow's single-machine cluster tests."""

import itertools
import time

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import dtypes, errors, ops
from tests.support.probes import Blocker
from tests.support.raw_nodes import const, node

CPU = "/job:localhost/replica:0/task:0/device:CPU:0"
SHORT = 0.3  # seconds, for the cases that must run out of time


@pytest.fixture
async def machine():
    machine = ag.SingleMachine(30, 3, track_peak_memory=True)
    await machine.provision()
    yield machine
    await machine.shutdown()


def is_special(node):
    return node.name.startswith("_") or "/_" in node.name


async def measured(machine, item):
    await machine.initialize(item)
    return await machine.run()


def item_with_resource_memory():
    with ag.Graph() as graph:
        a = ops.variable("float32", [128, 256], name="a")
        a_init = ops.random_standard_normal([128, 256], dtype="float32", name="a/init")
        ops.assign(a, a_init, name="a/init/assign")
        b = ops.var_handle_op(dtype="float32", shape=[256, 512], name="b")
        b_read = ops.read_variable_op(b, dtype="float32", name="b/read")
        b_init = ops.random_standard_normal([256, 512], dtype="float32", name="b/init")
        ops.assign_variable_op(b, b_init, name="b/init/assign")
        queue = ops.fifo_queue("string", name="queue")
        ops.enqueue(queue, ops.constant("nothing", name="some_string"), name="enqueue")
        ops.dequeue(queue, name="dequeue")
        ops.reader_read(ops.identity_reader(name="identity_reader"), queue, name="read_from_queue")
        ops.matmul(a, b_read, name="var_matmul")
    return ag.WorkItem(
        graph,
        ["var_matmul", "dequeue"],
        init_ops=["a/init/assign", "b/init/assign"],
        queue_runners=[ag.QueueRunner("enqueue")],
    )


async def test_cluster_type(machine):
    assert machine.type == "single_machine"


async def test_cost_model(machine):
    await machine.initialize(ag.WorkItem.trivial(4, 1, 10, devices=machine.devices))
    start = time.perf_counter()
    metadata = await machine.run()
    duration = time.perf_counter() - start

    assert len(metadata.cost_graph) >= 4
    ordinary = list(itertools.filterfalse(is_special, metadata.cost_graph.values()))
    assert [each.name for each in ordinary] == ["Sign", "Sign_1", "Sign_2", "Sign_3", "y"]
    for each in ordinary:
        (output,) = each.outputs
        assert output.size == 40
        assert output.shape == (10, 1)
        assert 0 < each.compute_time <= duration


async def test_queue(machine):
    item = ag.WorkItem.trivial(4, 1, 10, queue=True, devices=machine.devices)
    cost_graph = (await measured(machine, item)).cost_graph
    assert cost_graph["y"].outputs[0].shape == (10, 1)
    assert (cost_graph["dequeue"].phase, cost_graph["enqueue"].phase) == ("run", "queue runner")


async def test_multiple_items(machine, tmp_path):
    def text_without_times(metadata):
        metadata.step_stats = []
        for name, each in metadata.cost_graph.items():
            metadata.cost_graph[name] = each._replace(compute_time=0)
        metadata.save(tmp_path / "metadata.pbtxt")
        return (tmp_path / "metadata.pbtxt").read_text()

    for _ in range(3):
        first = await measured(machine, ag.WorkItem.trivial(4, 1, 10, devices=machine.devices))
        second = await machine.run()
        assert len(first.cost_graph) >= 6
        for each in itertools.filterfalse(is_special, first.cost_graph.values()):
            assert [output.shape for output in each.outputs] == [(10, 1)]
        assert "Sign_3" in text_without_times(first)
        assert text_without_times(first) == text_without_times(second)


async def test_graph_optimizations(machine):
    with ag.Graph() as graph, graph.device("/cpu:0"):
        zero = ops.constant(np.zeros((2, 3), np.float32), name="zero")
        one = ops.constant(np.ones((2, 3), np.float32), name="one")
        square = ops.square(ops.add(zero, one, name="add"), name="square")
        reshaped = ops.reshape(square, ops.constant([3, -1], name="new_shape"), name="reshaped")
        final_shape = ops.shape(reshaped, name="final_shape")
        valid = ops.equal(final_shape, ops.constant([3, 2], name="expected_shape"), name="valid")
        all_valid = ops.reduce_all(valid, ops.constant([0], name="all_dims"), name="all_valid")
        ops.assert_(all_valid, [final_shape], name="assert_valid")  # noqa: PT009

    await machine.shutdown()
    machine.optimize = False
    await machine.provision()
    metadata = await measured(machine, ag.WorkItem(graph, ["assert_valid"]))
    assert {name for name in metadata.cost_graph if not name.startswith("_")} == {
        *("zero", "one", "add", "square", "new_shape", "reshaped", "final_shape"),
        *("expected_shape", "valid", "all_dims", "all_valid", "assert_valid"),
    }


async def test_time_outs():
    with ag.Graph() as graph:
        ops.dequeue(ops.fifo_queue("int32", name="queue"), name="dequeue")
    async with ag.SingleMachine(SHORT, 3) as machine:
        await machine.initialize(ag.WorkItem(graph, ["dequeue"]))
        for _ in range(2):
            with pytest.raises(errors.DeadlineExceededError):
                await machine.run()


def reference_loop():
    nodes = [
        const("shape", [1], dtypes.int32),
        node("random", "RandomUniform", "shape", dtype=dtypes.float32, T=dtypes.int32),
        node("while/Enter", "Enter", "random", frame_name="while/while/"),
        node("while/Merge", "Merge", "while/Enter", "while/NextIteration", N=2),
        const("always_true", True, dtypes.bool_, after=["while/Merge"]),
        node("while/LoopCond", "LoopCond", "always_true"),
        node("while/Switch", "Switch", "while/Merge", "while/LoopCond"),
        node("while/Identity", "Identity", "while/Switch:1"),
        node("while/NextIteration", "NextIteration", "while/Identity"),
        node("while/Exit", "Exit", "while/Switch"),
    ]
    return ag.WorkItem(ag.Graph(nodes), ["while/Exit"])


def counting_loop():
    with ag.Graph() as graph:
        (count,) = ops.while_loop(lambda i: i >= 0, lambda i: i + 1, [np.int64(0)])
    return ag.WorkItem(graph, [count])


@pytest.mark.parametrize("endless_item", [reference_loop, counting_loop])
async def test_infinite_loops(endless_item, optimize):
    """The first half: a loop really stops, so there is nothing to keep shutdown from succeeding."""
    machine = ag.SingleMachine(SHORT, 3, optimize=optimize)
    await machine.provision()
    with pytest.raises(errors.DeadlineExceededError):
        await measured(machine, endless_item())
    await machine.shutdown(timeout=30)


async def test_infinite_loops_in_a_kernel_that_ignores_cancellation():
    """The second half: what TensorFlow's own loop amounts to."""
    blocker = Blocker()
    with ag.Graph() as graph:
        ops.call(blocker, 1.0, dtype="float32", name="stubborn")
    machine = ag.SingleMachine(1, 3)
    await machine.provision()
    try:
        with pytest.raises(errors.DeadlineExceededError):
            await measured(machine, ag.WorkItem(graph, ["stubborn"]))
        with pytest.raises(errors.UnavailableError, match="'stubborn' is still running"):
            await machine.shutdown()
    finally:
        blocker.release.set()
    await machine.shutdown(timeout=30)


async def test_initialization_memory(machine):
    with ag.Graph() as graph:
        x = ops.random_standard_normal([10, 1], dtype="float32", name="x")
        ops.assign(ops.variable("float32", [10, 1], name="v"), x, name="init")
    metadata = await measured(machine, ag.WorkItem(graph, ["v:0"], init_ops=["init:0"]))
    assert "init" in metadata.cost_graph
    assert metadata.cost_graph["init"].persistent_memory == 40


async def test_persistent_memory(machine):
    int64 = dtypes.int64
    nodes = [
        node("hash_table", "HashTable", key_dtype=int64, value_dtype=int64),
        const("table_keys", [123, 321], int64),
        const("table_values", [789, 987], int64),
        node("initialize_table", "InitializeTable", "hash_table", "table_keys", "table_values"),
        const("query", 0, int64),
        const("default_table_value", 456, int64),
        node("table_lookup", "LookupTableFind", "hash_table", "query", "default_table_value"),
    ]
    item = ag.WorkItem(ag.Graph(nodes), ["table_lookup"], init_ops=["initialize_table"])
    cost_graph = (await measured(machine, item)).cost_graph
    assert cost_graph["hash_table"].persistent_memory == 0
    assert cost_graph["initialize_table"].persistent_memory >= 4 * 8


async def test_release_memory_after_destruction(machine):
    await machine.initialize(item_with_resource_memory())
    (before,) = machine.peak_memory().values()
    assert before < 400

    await machine.run()
    (peak,) = machine.peak_memory().values()
    assert peak > 0

    await machine.shutdown()
    await machine.provision()
    (after,) = machine.peak_memory().values()
    await machine.shutdown()
    assert after < 400


async def test_peak_memory(machine):
    await measured(machine, item_with_resource_memory())
    assert machine.peak_memory()[CPU] >= 4 * (128 * 256 + 256 * 512 + 128 * 512)

    await machine.shutdown()
    await machine.provision()
    peaks = machine.peak_memory()
    await machine.shutdown()
    assert peaks[CPU] < 200


async def test_peak_memory_stats_not_enabled():
    async with ag.SingleMachine(60, 3) as machine:
        await machine.initialize(item_with_resource_memory())
        with pytest.raises(errors.InvalidArgumentError, match="track_peak_memory"):
            machine.peak_memory()
