"""`SingleMachine` and work items, beyond the conformance cases."""

import asyncio
import gc
import threading
import weakref

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.profiling.synthetic_inputs import synthetic_feeds
from tests.support.probes import Blocker, Waiter, call_heavy, other_tasks

TIMEOUT = 30

META_GRAPH = r"""
meta_info_def { tags: "train" stripped_op_list { op { name: "Const" } } }
graph_def { GRAPH }
collection_def { key: "train_op" value { node_list { value: "step" } } }
collection_def { key: "variables" value { bytes_list { value: "\n\003v:0\022\004init" } } }
collection_def {
  key: "queue_runners" value { bytes_list { value: "\n\001q\022\003put*\002\013\001" } }
}
"""


def our_threads():
    return {each for each in threading.enumerate() if each.name.startswith("asyncgraph")}


def counting_item(calls):
    """It notes each initialisation and each run."""
    with ag.Graph() as graph:
        ops.call(lambda: calls.append("init"), name="init")
        ops.call(lambda: calls.append("run"), name="run")
    return ag.WorkItem(graph, ["run"], init_ops=["init"])


def item_with_runner(produce):
    with ag.Graph() as graph:
        queue = ops.fifo_queue("int32", capacity=1)
        ops.enqueue(queue, ops.call(produce, dtype="int32", name="produce"), name="put")
        ops.dequeue(queue, name="take")
        ops.queue_close(queue, cancel_pending_enqueues=True, name="cancel")
    return ag.WorkItem(graph, ["take"], queue_runners=[ag.QueueRunner("put", cancel_op="cancel")])


@pytest.mark.one_loop
async def test_calls_out_of_order():
    machine = ag.SingleMachine(TIMEOUT, track_peak_memory=True)
    assert machine.devices == []
    await machine.shutdown()
    for call in (machine.run, lambda: machine.initialize(counting_item([]))):
        with pytest.raises(errors.FailedPreconditionError, match="not provisioned"):
            await call()
    with pytest.raises(errors.FailedPreconditionError, match="not provisioned"):
        machine.peak_memory()
    async with machine:
        with pytest.raises(errors.UnavailableError, match="provisioned already"):
            await machine.provision()
        with pytest.raises(errors.FailedPreconditionError, match="initialize"):
            await machine.run()
        with pytest.raises(errors.InvalidArgumentError, match="not a WorkItem"):
            await machine.initialize(ag.Graph())


@pytest.mark.parametrize("arguments", [(0,), (float("nan"),), ("5",), (5, 0)])
def test_bad_settings(arguments):
    with pytest.raises(errors.InvalidArgumentError):
        ag.SingleMachine(*arguments)


@pytest.mark.one_loop
async def test_fetches_and_items_are_checked():
    item = ag.WorkItem.trivial(1, 1, 2)
    for bad in ({"queue_runners": ["enqueue"]}, {"init_ops": [3]}, {"fetches": {"y": "y"}}):
        with pytest.raises(errors.InvalidArgumentError):
            ag.WorkItem(item.graph, **bad)
    async with ag.SingleMachine(TIMEOUT) as machine:
        await machine.initialize(ag.WorkItem(item.graph, "y", init_ops="Sign"))
        with pytest.raises(errors.InvalidArgumentError, match="no tensor 'y:7'"):
            await machine.run("y:7")
        assert "y" not in (await machine.run("y:0", {"y": [1.0]})).cost_graph


async def test_init_ops_and_warm_up_come_once_for_each_graph():
    calls = []
    item = counting_item(calls)
    async with ag.SingleMachine(TIMEOUT, warmup_steps=2) as machine:
        await machine.initialize(item)
        assert calls == []
        await asyncio.gather(machine.run(), machine.run())
        await machine.initialize(item)
        await machine.run()
        assert calls == ["init"] + ["run"] * (2 + 3)
        calls.clear()
        await machine.run(graph=item.graph.with_nodes(item.graph.nodes.values()))
        assert calls == ["init"] + ["run"] * (2 + 1)


async def test_several_machines_keep_their_own_state():
    with ag.Graph() as graph:
        size = ops.placeholder("int32", [1], name="size")
        variable = ops.variable("float32", None, name="v")
        ops.assign(variable, ops.fill(size, 1.0), validate_shape=False, name="set")
        ops.identity(variable, name="get")
    async with ag.SingleMachine(TIMEOUT) as one, ag.SingleMachine(TIMEOUT) as other:
        for machine, length in ((one, 3), (other, 5)):
            await machine.initialize(ag.WorkItem(graph, ["get"]))
            await machine.run("set", {size: [length]})
        runs = await asyncio.gather(one.run(), other.run())
    assert [run.cost_graph["get"].outputs[0].shape for run in runs] == [(3,), (5,)]


async def test_a_failing_init_op_fails_the_run_and_is_tried_again():
    outcomes = [ValueError("no weights"), None]

    def init():
        if error := outcomes.pop(0):
            raise error

    with ag.Graph() as graph:
        ops.call(init, name="init")
        ops.no_op(name="step")
    async with ag.SingleMachine(TIMEOUT) as machine:
        await machine.initialize(ag.WorkItem(graph, ["step"], init_ops=["init"]))
        with pytest.raises(errors.InvalidArgumentError, match=r"'init' failed.*no weights"):
            await machine.run()
        await machine.run()
    assert outcomes == []


async def test_a_failing_runner_stops_the_run_that_waits_for_it():
    is_broken = True

    def produce():
        if is_broken:
            raise errors.DataLossError("read a torn record")
        return 1

    async with ag.SingleMachine(TIMEOUT) as machine:
        await machine.initialize(item_with_runner(produce))
        with pytest.raises(errors.DataLossError, match="torn record"):
            await machine.run()
        is_broken = False
        await machine.run()
    assert not other_tasks()


@pytest.mark.parametrize("then", ["shutdown", "another item", "an exception"])
async def test_a_runner_that_fails_after_the_last_run_is_heard_of_only_at_shutdown(then):
    may_fail, items = asyncio.Event(), [1]

    async def produce():
        if items:
            return items.pop()
        await may_fail.wait()
        raise errors.DataLossError("read a torn record")

    machine = ag.SingleMachine(TIMEOUT)
    await machine.provision()
    await machine.initialize(item_with_runner(produce))
    await machine.run()
    may_fail.set()
    await asyncio.wait(other_tasks(), timeout=TIMEOUT)
    if then == "shutdown":
        with pytest.raises(errors.DataLossError):
            await machine.shutdown()
    elif then == "another item":
        await machine.initialize(counting_item([]))
        await machine.run()
    else:
        await machine.__aexit__(KeyError, KeyError(), None)
    await machine.shutdown()


async def test_shutdown_releases_tasks_threads_and_state_even_when_cancelled():
    class Token:
        pass

    tokens, threads_before = weakref.WeakSet(), our_threads()

    def make_token():
        tokens.add(token := Token())
        return token

    with ag.Graph() as graph:
        queue = ops.fifo_queue("variant", capacity=3)
        ops.enqueue(queue, ops.call(make_token), name="put")
        ops.dequeue(queue, name="take")
    item = ag.WorkItem(graph, ["take"], queue_runners=[ag.QueueRunner("put")])
    machine = ag.SingleMachine(TIMEOUT)
    for is_cancelled in (False, True):
        await machine.provision()
        await machine.initialize(item)
        await machine.run()
        shutdown = asyncio.create_task(machine.shutdown())
        await asyncio.sleep(0)
        if is_cancelled:
            shutdown.cancel()
        await asyncio.wait([shutdown])
        assert our_threads() <= threads_before
        await machine.shutdown()
        gc.collect()
        assert not other_tasks()
        assert not tokens


async def test_shutdown_fails_a_run_in_flight():
    waiter = Waiter()
    with ag.Graph() as graph:
        ops.call(waiter, 1, name="waits")
    async with ag.SingleMachine(TIMEOUT) as machine:
        await machine.initialize(ag.WorkItem(graph, ["waits"]))
        run = asyncio.create_task(machine.run())
        await waiter.started.wait()
    with pytest.raises(errors.CancelledError):
        await run
    assert waiter.cleaned_up


@pytest.mark.one_loop
async def test_a_stuck_kernel_is_named_even_inside_a_region_and_idle_threads_still_end(optimize):
    blocker, threads_before = Blocker(), our_threads()
    with ag.Graph() as graph:
        ops.neg(call_heavy(blocker, ops.call(lambda: 1.0, dtype="float32"), name="stuck"), name="y")
    machine = ag.SingleMachine(TIMEOUT, 3, optimize=optimize)
    await machine.provision()
    await machine.initialize(ag.WorkItem(graph, ["y"]))
    run = asyncio.create_task(machine.run())
    await blocker.started.wait()
    with pytest.raises(errors.UnavailableError, match="TestHeavyCall 'stuck' is still running"):
        await machine.shutdown(timeout=0.5)
    assert len(our_threads() - threads_before) == 1
    blocker.release.set()
    await machine.shutdown()
    with pytest.raises(errors.CancelledError):
        await run


@pytest.mark.one_loop
@pytest.mark.parametrize("queue", [False, True])
async def test_a_wide_trivial_item(queue):
    item = ag.WorkItem.trivial(2, 3, -1, queue=queue, devices=["/CPU:0", "/CPU:1"])
    stages = [node for node in item.graph.nodes.values() if node.name.startswith(("Sign", "AddN"))]
    assert [(node.op, len(node.inputs), node.device[-1]) for node in stages] == [
        (op, inputs, device) for op, inputs in (("Sign", 1), ("AddN", 3)) for device in "010"
    ]
    assert item.id == "ns:2/w:3/ts:-1"
    async with ag.SingleMachine(TIMEOUT) as machine:
        assert (await machine.infer_properties(item)).outputs("y")[0].shape == (1, 1)


@pytest.mark.one_loop
async def test_an_item_from_a_meta_graph(tmp_path):
    with ag.Graph() as graph:
        variable = ops.variable("float32", [3], name="v")
        ops.assign(variable, [1, 2, 3], name="init")
        queue = ops.fifo_queue("float32", capacity=2, name="q")
        ops.enqueue(queue, 1.0, name="put")
        x = ops.placeholder("float32", [None, 3], name="x")
        ops.mul(x + variable, ops.dequeue(queue), name="step")
        ops.placeholder("float32", [2**40], name="unused")
    path = tmp_path / "model.meta.pbtxt"
    graph.save(path)
    path.write_text(META_GRAPH.replace("GRAPH", path.read_text()))

    item = ag.WorkItem.from_meta_graph(path)
    assert (item.fetches, item.init_ops, list(item.feeds)) == (["step"], ["init"], ["x:0"])
    (runner,) = item.queue_runners
    assert set(runner.closed_errors) == {errors.OutOfRangeError, errors.CancelledError}
    async with ag.SingleMachine(TIMEOUT) as machine:
        assert (await machine.infer_properties(item)).outputs("step")[0].shape == (1, 3)

    path.write_text(path.read_text().replace(r"\022\004init", r"\022\077init"))
    with pytest.raises(errors.DataLossError, match=r"model.meta.pbtxt.*'variables' is corrupt"):
        ag.WorkItem.from_meta_graph(path)
    for name in ("plain.pb", "plain.pbtxt"):
        graph.save(tmp_path / name)
        with pytest.raises(errors.DataLossError, match=r"not a (text )?MetaGraphDef"):
            ag.WorkItem.from_meta_graph(tmp_path / name)


def test_synthetic_feeds():
    with ag.Graph() as graph:
        ops.placeholder("float16", [None, None, 3], name="image")
        ops.placeholder("string", [2], name="text")
        ops.placeholder("int64", name="index")
        ops.placeholder("float32", [2**40], name="huge")
        ops.placeholder("resource", name="handle")

    def generate(*names):
        return synthetic_feeds(graph, names, ["huge"][len(names) == 1 :], ag.Limits(), batch_size=5)

    image, text, index = generate("image", "text", "index", "huge").values()
    assert (image.dtype, image.shape, image.std() > 0) == (np.float16, (5, 64, 3), True)
    assert (text.tolist(), index.tolist()) == ([b"", b""], 0)
    with pytest.raises(errors.ResourceExhaustedError, match="'huge'"):
        generate("huge")
    with pytest.raises(errors.InvalidArgumentError, match="'handle'"):
        generate("handle")
