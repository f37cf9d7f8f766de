"""The cases of TensorFlow's `executor_test.cc`, under their own names."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph.ops._define import op
from asyncgraph.ops.state.variables import Variable
from tests.support.channels import ALICE, BOB, key, recv, reply_key, send
from tests.support.probes import turns


@op("TestInvalidRefType", "-> ref out: TIn", shape=None)
def invalid_ref_type(*, TOut: ag.DType):
    """Declares a variable of one dtype, and gives one of another."""
    return Variable("invalid", TOut, ())


@pytest.fixture
def rendezvous():
    return ag.Rendezvous()


async def run(graph, rendezvous):
    await ag.Executor(graph).run(rendezvous, metadata=ag.RunMetadata())


async def received_scalar(rendezvous, key):
    value, is_dead = await rendezvous.recv(key)
    assert not is_dead
    assert value.dtype == np.float32
    assert value.shape == ()
    return value


async def test_simple_add(rendezvous):
    with ag.Graph() as graph:
        send(recv("a") + recv("b"), "c")
    rendezvous.send(key("a"), np.float32(1))
    rendezvous.send(key("b"), np.float32(1))
    await run(graph, rendezvous)
    assert await received_scalar(rendezvous, reply_key("c")) == 2


async def test_self_add(rendezvous):
    with ag.Graph() as graph:
        value = recv("a")
        for _ in range(10):
            value = value + value
        send(value, "b")
    rendezvous.send(key("a"), np.float32(1))
    await run(graph, rendezvous)
    assert await received_scalar(rendezvous, reply_key("b")) == 1024


async def test_random_tree(rendezvous):
    choose = random.Random(17).randrange
    with ag.Graph() as graph:
        source = recv("a")
        terms = [ag.ops.identity(source) for _ in range(4096)]
        while len(terms) > 1:
            first = terms.pop(choose(len(terms)))
            other = choose(len(terms))
            terms[other] = first + terms[other]
        send(terms[0], "b")
    rendezvous.send(key("a"), np.float32(1))
    await run(graph, rendezvous)
    assert await received_scalar(rendezvous, reply_key("b")) == 4096


async def test_concurrent_add_assign():
    with ag.Graph() as graph:
        one = ag.ops.constant(1.0)
        variable = ag.ops.variable("float32", [])
        init = ag.ops.assign(variable, one)
        with graph.control_dependencies([init]):
            sums = [variable + one for _ in range(1024)]
        assignments = [ag.ops.assign(variable, each) for each in sums]
        with graph.control_dependencies(assignments):
            send(variable, "out", ALICE, BOB)
    executor = ag.Executor(graph)
    for _ in range(16):
        rendezvous = ag.Rendezvous()
        await executor.run(rendezvous, metadata=ag.RunMetadata())
        # Updates may be lost, but the send must see at least one.
        assert 2 <= await received_scalar(rendezvous, key("out")) <= 1025


def switch_graph(predicate):
    with ag.Graph() as graph:
        send(ag.ops.switch(recv("a"), predicate)[0], "c")
    return graph


async def test_simple_switch_live(rendezvous):
    rendezvous.send(key("a"), np.float32(1))
    await run(switch_graph(False), rendezvous)
    assert await received_scalar(rendezvous, reply_key("c")) == 1


async def test_simple_switch_dead(rendezvous):
    rendezvous.send(key("a"), np.float32(1))
    await run(switch_graph(True), rendezvous)
    assert (await rendezvous.recv(reply_key("c"))).is_dead


async def test_abort(rendezvous):
    with ag.Graph() as graph:
        send((recv("a") + recv("b")) + (recv("c") + recv("d")), "e")
    running = asyncio.create_task(run(graph, rendezvous))
    await turns()
    assert not running.done()
    with ThreadPoolExecutor(4) as threads:  # A send that loses the race with the abort fails.
        for name in "abc":
            threads.submit(rendezvous.send, key(name), np.float32(1))
        threads.submit(rendezvous.abort, ag.errors.AbortedError(""))
        with pytest.raises(ag.errors.AbortedError):
            await running
    with pytest.raises(ag.errors.AbortedError):
        await rendezvous.recv(reply_key("c"))


async def test_recv_invalid_dtype(rendezvous):
    with ag.Graph() as graph:
        variable = ag.ops.variable("float32", [1])
        init = ag.ops.assign(variable, recv("one"))
        with graph.control_dependencies([init]):
            send(variable, "two")
    rendezvous.send(key("one"), np.float64(1))
    with pytest.raises(ag.errors.InternalError, match=r"gave float64 .* declares float32"):
        await run(graph, rendezvous)
    with pytest.raises(ag.errors.InternalError):
        await rendezvous.recv(reply_key("two"))


async def test_recv_invalid_ref_dtype(rendezvous):
    with ag.Graph() as graph:
        send(invalid_ref_type(TIn="float32", TOut="float64"), "out")
    with pytest.raises(ag.errors.InternalError, match="gave a float64 variable"):
        await run(graph, rendezvous)
    with pytest.raises(ag.errors.InternalError):
        await rendezvous.recv(reply_key("out"))


async def test_no_input_tensors(rendezvous):
    with ag.Graph() as graph:
        ag.ops.constant(1.0, name="one")
    metadata = ag.RunMetadata()
    await ag.Executor(graph).run(rendezvous, metadata=metadata)
    assert [node.name for node in metadata.step_stats] == ["one"]
