"""Device names, placement, partitioning and pinning."""

import asyncio
from dataclasses import replace

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops, passes
from asyncgraph.devices import parse_device
from asyncgraph.graph.graph import add_node
from tests.support import channels
from tests.support.probes import Signal, Waiter, other_tasks, turns
from tests.support.random_graphs import RandomGraph
from tests.support.stopping import every_way_to_stop

CPUS = [f"/job:localhost/replica:0/task:0/device:CPU:{number}" for number in range(3)]


def numbers_in(graph):
    return {name: int(node.device[-1]) for name, node in graph.nodes.items()}


def scattered(graph, choose):
    return graph.with_nodes(replace(node, device=choose(CPUS)) for node in graph.nodes.values())


def counting_across(body, limit, **options):
    """A loop on CPU:0, with `body` on CPU:1."""
    with ag.Graph() as graph, graph.device("/CPU:0"):

        def step(i, total):
            with graph.device("/CPU:1"):
                part = body(i)
            return i + 1, total + part

        _, total = ops.while_loop(lambda i, _: i < limit, step, [0, 0], **options)
    return graph, total


@pytest.mark.parametrize(
    ("name", "canonical"),
    [
        ("/job:w/replica:1/task:2/device:GPU:3", "/job:w/replica:1/task:2/device:GPU:3"),
        ("/task:2/job:w", "/job:w/task:2"),
        ("/cpu:0", "/device:CPU:0"),
        ("GPU:1", "/device:GPU:1"),
        ("/job:*/device:XLA_CPU:*", "/device:XLA_CPU:*"),
        ("/device:CPU", "/device:CPU:*"),
        ("", ""),
    ],
)
def test_spellings(name, canonical):
    assert str(parse_device(name)) == canonical


@pytest.mark.parametrize("name", ["/cpu:x", "/job:", "/task:-1", "/device:CPU:0:1", "worker"])
async def test_a_malformed_name_is_refused_wherever_it_is_given(name, optimize):
    with ag.Graph() as graph:
        ops.identity(ops.identity(1.0, name="odd"), name="y")
        with pytest.raises(errors.InvalidArgumentError, match="is not a device name"):
            graph.device(name)
    with pytest.raises(errors.InvalidArgumentError, match="is not a device name"):
        ag.Session(graph, devices=[name])
    graph = ag.Graph({**graph.nodes, "odd": replace(graph.node("odd"), device=name)}.values())
    with pytest.raises(errors.InvalidArgumentError, match="'odd' has a bad device"):
        passes.pin_to_host(graph)
    async with ag.Session(graph, optimize=optimize) as session:
        with pytest.raises(errors.InvalidArgumentError, match="'odd' has a bad device"):
            await session.run("y:0")


@pytest.mark.parametrize("devices", [0, [], ["/GPU:0"], ["/cpu:0", "/device:CPU:0"], [1]])
def test_devices_that_a_session_cannot_have(devices):
    with pytest.raises(errors.InvalidArgumentError):
        ag.Session(ag.Graph(), devices=devices)


def test_nested_device_blocks_complete_each_other():
    with ag.Graph() as graph, graph.device("/job:w/cpu:0"), graph.device("/cpu:1"):
        assert ops.constant(1).node.device == "/job:w/device:CPU:1"


def test_placement_follows_requests_then_state_then_neighbours():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [], name="x")
        with graph.device("/cpu:1"):
            asked = ops.neg(x, name="asked")
            variable = ops.variable("float32", [], name="variable")
        ops.neg(asked, name="follower")
        ops.constant(1, name="alone")
        with graph.device("/device:CPU:2"):
            handle = ops.var_handle_op(dtype="float32", shape=[], name="handle")
            ops.assign(variable, x, name="assign")
            ops.neg(variable, name="reader")
        with graph.device("/cpu:0"):
            ops.read_variable_op(handle, dtype="float32", name="read")
        with graph.device("/gpu:1"):
            ops.neg(asked, name="no_gpu")
        with graph.device("/job:ps/task:3/cpu:2"):
            ops.neg(asked, name="no_job")
    add_node(graph, ag.Node("beside", "NoOp", attrs={"_class": ("loc:@handle", "loc:@gone")}))
    assert numbers_in(passes.place(graph, 3)) == {
        **dict.fromkeys(["alone", "no_gpu"], 0),
        **dict.fromkeys(["x", "asked", "follower", "variable", "assign"], 1),
        **dict.fromkeys(["handle", "reader", "read", "no_job", "beside"], 2),
    }


async def test_strict_placement(optimize):
    with ag.Graph() as graph:
        with graph.device("/gpu:0"):
            absent = ops.neg(1.0, name="absent")
        with graph.device("/cpu:0"):
            variable = ops.variable("float32", [], name="variable")
        with graph.device("/cpu:1"):
            apart, fine = ops.assign(variable, 1.0, name="apart"), ops.neg(1.0)
    async with ag.Session(graph, devices=2, strict_placement=True, optimize=optimize) as session:
        with pytest.raises(errors.InvalidArgumentError, match=r"asks for /device:GPU:0, but the"):
            await session.run(absent)
        with pytest.raises(errors.InvalidArgumentError, match=r"'apart'.* with .*'variable'"):
            await session.run(apart)
        assert await session.run(fine) == -1


@pytest.mark.one_loop
@pytest.mark.parametrize("seed", range(60))
async def test_any_assignment_to_three_devices_gives_the_same_values(seed):
    subject = RandomGraph(seed, size=30)
    fetches = [
        each.name for each in (subject.tensors[-1], *subject.random.sample(subject.tensors, 4))
    ]
    feeds = {tensor.name: value for tensor, value in subject.feeds().items()}
    async with ag.Session(subject.graph, optimize=False) as session:
        expected = await session.run(fetches, feeds)
    # Mostly on one device now and then, so that whole loops stay together.
    bias = 0.9 * (seed % 3 == 0)
    choose = subject.random
    graph = scattered(
        subject.graph, lambda cpus: cpus[0] if choose.random() < bias else choose.choice(cpus)
    )
    for optimize in (False, True):
        async with ag.Session(graph, devices=3, optimize=optimize) as session:
            results = await session.run(fetches, feeds, timeout=60)
        for got, want in zip(results, expected, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-6, strict=True)


async def test_partitions_run_alone_from_their_files(tmp_path):
    graph, total = counting_across(lambda i: i * i, 5)
    with graph, graph.device("/CPU:2"):
        channels.send(ops.cond(total > 0, lambda: total, lambda: -total), "total")
    before = dict(graph.nodes)
    partitions = passes.partition(passes.place(graph, 3))
    assert dict(graph.nodes) == before
    assert list(partitions) == CPUS

    executors, rendezvous = [], ag.Rendezvous()
    for device, part in partitions.items():
        assert {node.device for node in part.nodes.values()} == {device}
        part.save(tmp_path / "part.pb")
        executors.append(ag.Executor(ag.load_graph(tmp_path / "part.pb")))
    await asyncio.gather(*(each.run(rendezvous, timeout=30) for each in executors))
    assert (await rendezvous.recv(channels.reply_key("total"))).value == 30
    with pytest.raises(errors.InvalidArgumentError, match="is not placed"):
        passes.partition(graph)


async def test_metadata_has_the_partitions_and_the_memory_of_each_device(optimize, tmp_path):
    with ag.Graph() as graph:
        with graph.device("/cpu:0"):
            x = ops.placeholder("float32", [1000], name="x")
            first = ops.call(lambda x: x, x, dtype="float32", name="first")
        with graph.device("/cpu:1"):
            handle = ops.var_handle_op(dtype="float32", shape=[5000])
            ops.assign_variable_op(handle, ops.fill([5000], 1.0), name="init")
            weight = ops.read_variable_op(handle, dtype="float32")[0]
            y = ops.add(first * weight, first, name="y")
    metadata = ag.RunMetadata()
    async with ag.Session(graph, devices=3, optimize=optimize) as session:
        assert list(session.devices) == CPUS
        await session.run("init")
        await session.run(y, {x: np.ones(1000)}, metadata=metadata)
    ops_on = {d: [n.op for n in g.nodes.values()] for d, g in metadata.partition_graphs.items()}
    assert (ops_on[CPUS[0]].count("_Send"), ops_on[CPUS[1]].count("_Recv")) == (1, 1)
    assert [metadata.cost_graph[name].device for name in ("first", "y")] == CPUS[:2]
    assert [peak // 4000 for peak in metadata.peak_memory.values()] == [2, 7, 0]
    metadata.save(tmp_path / "metadata.pbtxt")
    assert (tmp_path / "metadata.pbtxt").read_text().count("partition_graphs {") == 2


async def test_runs_that_share_a_rendezvous_do_not_share_their_tensors(optimize):
    async def unhurried(x):
        await turns(10 - int(x))
        return x

    with ag.Graph() as graph, graph.device("/cpu:0"):
        x = ops.placeholder("float32", [], name="x")
        slow = ops.call(unhurried, x, dtype="float32")
        with graph.device("/cpu:1"):
            y = -slow
    rendezvous = ag.Rendezvous()
    async with ag.Session(graph, devices=2, optimize=optimize) as session:
        runs = (session.run(y, {x: value}, rendezvous=rendezvous) for value in range(10))
        assert await asyncio.gather(*runs) == [-value for value in range(10)]


@every_way_to_stop
async def test_a_loop_across_devices_stops(stop, optimize):
    started = Signal()

    async def note(i):
        started.set()
        return 0

    graph, total = counting_across(lambda i: ops.call(note, i, dtype="int32", shape=[]), 2**31 - 1)
    async with ag.Session(graph, devices=2, optimize=optimize) as session:
        await stop(session, total, started)
        assert not other_tasks()


async def test_no_device_runs_far_ahead_of_another(optimize):
    turns_begun, waiter = [], Waiter()
    with ag.Graph() as graph, graph.device("/cpu:0"):

        def step(i, held):
            with graph.control_dependencies([ops.call(turns_begun.append, i)]):
                i = i + 1
            with graph.device("/cpu:1"):
                return i, ops.call(waiter, held, dtype="int32", shape=[])

        results = ops.while_loop(lambda i, _: i >= 0, step, [0, 0], parallel_iterations=3)
    # The second variable goes round on CPU:1 alone, so nothing on CPU:0 waits for it.
    moved = {n.name for n in graph.nodes.values() if n.op == "Merge"} - {
        next(n.name for n in graph.nodes.values() if n.op == "Merge")
    }
    graph = graph.with_nodes(
        replace(n, device="/cpu:1") if n.name in moved else n for n in graph.nodes.values()
    )
    async with ag.Session(graph, devices=2, optimize=optimize) as session:
        fetches = [each.name for each in results]
        await session.source(fetches)
        with pytest.raises(errors.DeadlineExceededError):
            await session.run(fetches, timeout=0.2)
    assert 0 < len(turns_begun) <= 2 * 3


async def test_an_endless_loop_across_devices_is_noticed(optimize):
    with ag.Graph() as graph, graph.device("/cpu:0"):

        def step(i):
            with graph.device("/cpu:1"):
                return 1 - i

        (result,) = ops.while_loop(lambda i: i < 5, step, [0])
    async with ag.Session(graph, devices=2, optimize=optimize) as session:
        with pytest.raises(errors.InfiniteLoopError):
            await session.run(result, timeout=30)


@pytest.mark.parametrize("has_effect", [False, True])
async def test_crossing_to_another_device_does_not_use_an_item_up(has_effect, optimize):
    waiter = Waiter()
    with ag.Graph() as graph, graph.device("/cpu:0"):
        queue = ops.fifo_queue("int32")
        put, size, item = ops.enqueue(queue, 1), ops.queue_size(queue), ops.dequeue(queue)
        with graph.device("/cpu:1"):
            unrelated = ops.call(waiter, 0)
            use = ops.assign(ops.variable("int32", []), item) if has_effect else -item
    async with ag.Session(graph, devices=2, optimize=optimize) as session:
        await session.run(put)
        run = asyncio.create_task(session.run([use, unrelated]))
        await waiter.started.wait()
        await turns(20)
        run.cancel()
        await asyncio.wait([run])
        assert await session.run(size) == (0 if has_effect else 1)


def test_pinning_with_a_clusters_full_names():
    def name(task, kind):
        return f"/job:worker/replica:0/task:{task}/device:{kind}:0"

    devices = [name(task, kind) for task in (0, 1) for kind in ("CPU", "GPU")]
    with ag.Graph() as graph:
        ops.neg(ops.constant(1), name="unplaced")
        x = ops.placeholder("float32", [8, 8], name="x")
        with graph.device("/job:worker/task:1/gpu:0"):
            sizes = ops.shape(x, name="sizes")
            ops.reshape(x, ops.mul(sizes, [2, 1], name="doubled") // [2, 1], name="reshaped")
    pinned = passes.pin_to_host(graph, devices)
    assert pinned.node("unplaced").device == name(0, "CPU")
    assert pinned.node("doubled").device == name(1, "CPU")
    assert (
        pinned.node("reshaped").device == pinned.node("sizes").device == "/job:worker/task:1/gpu:0"
    )

    assert passes.pin_to_host(graph).node("doubled").device == "/job:worker/task:1/device:CPU:0"

    with graph:
        fed = ops.neg(ops.constant([1, 2], name="fed"), name="after_feed")
    assert passes.pin_to_host(graph, inputs=["fed"]).node(fed.node.name).device == ""
    add_node(graph, ag.Node("tpu", "TPUExecute"))
    assert passes.pin_to_host(graph, devices).nodes == graph.nodes
