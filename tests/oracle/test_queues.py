"""The same runs of the same saved graph give TensorFlow's values and classes of error."""

import numpy as np
import pytest
import tensorflow as tf

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.graph.builder import build
from tests.ops.cases import assert_same
from tests.oracle.test_files import read

pytestmark = pytest.mark.one_loop

SCRIPTS = []


def script(function):
    """`function` builds a list of fetches, which are run one by one in one session."""
    SCRIPTS.append(function)
    return function


def at_run_time(value):
    """A tensor of which neither side knows the shape or the value beforehand."""
    return ops.placeholder_with_default(value, shape=None)


@script
def several_components():
    q = ops.fifo_queue(["float64", "string", "bool"], [[2], [], [0]])
    return [
        ops.enqueue(q, ([1, 2], b"a\0", [])),
        ops.enqueue_many(q, ([[3, 4], [5, 6], [7, 8]], ["b", "c", "d"], [[], [], []])),
        ops.queue_size(q),
        ops.dequeue_many(q, 0),
        ops.dequeue_many(q, 2),
        ops.dequeue(q),
        ops.dequeue_up_to(q, 1),
        ops.queue_is_closed(q),
    ]


@script
def closed_with_too_few():
    q = ops.fifo_queue("int32", [])
    return [
        ops.enqueue_many(q, [1, 2]),
        ops.queue_close(q),
        ops.queue_is_closed(q),
        ops.dequeue_many(q, 3),
        ops.queue_size(q),
        ops.dequeue_up_to(q, 3),
    ]


@script
def closed_and_empty():
    q = ops.fifo_queue("int32", [])
    return [
        ops.queue_close(q),
        ops.queue_close(q),
        ops.queue_close(q, cancel_pending_enqueues=True),
        ops.enqueue(q, 1),
        ops.enqueue_many(q, [1]),
        ops.enqueue_many(q, []),
        ops.dequeue(q),
        *(take(q, n) for take in (ops.dequeue_many, ops.dequeue_up_to) for n in (0, 1)),
    ]


@script
def without_shapes():
    q = ops.fifo_queue("int32")
    return [
        ops.enqueue(q, [[1]]),
        ops.enqueue_many(q, [2, 3]),
        ops.dequeue_many(q, 1),
        ops.dequeue_up_to(q, 0),
        ops.dequeue(q),
        ops.dequeue(q),
    ]


@script
def misuse():
    q, pairs = ops.fifo_queue("int32", []), ops.fifo_queue(["int32", "int32"])
    return [
        ops.enqueue(q, 1),
        ops.enqueue(q, at_run_time([1])),
        ops.enqueue_many(q, at_run_time([[1]])),
        ops.enqueue_many(pairs, (at_run_time([1]), [1, 2])),
        ops.dequeue(q, dtypes="float32"),
        ops.dequeue_many(q, at_run_time(-1)),
        build("QueueEnqueueV2", [q, [1.0]], {}),
        build("QueueEnqueueV2", [q, [1, 2]], {}),
        build("QueueEnqueueV2", [q, [1]], {"timeout_ms": 5}),
        ops.queue_size(ops.identity_reader()),
        ops.queue_size(q),
    ]


@script
def shared_names():
    return [
        ops.enqueue(ops.fifo_queue("int32", [], shared_name="a"), 1),
        ops.queue_size(ops.fifo_queue("int32", [], shared_name="a")),
        ops.queue_size(ops.fifo_queue("int32", [], name="a")),
        ops.queue_size(ops.fifo_queue("int32", [], shared_name="a", capacity=3)),
        ops.queue_size(ops.fifo_queue("int32", shared_name="a")),
        ops.queue_size(ops.fifo_queue("int64", [], shared_name="a")),
    ]


@script
def reading():
    q, numbers, reader = ops.fifo_queue("string"), ops.fifo_queue("int32"), ops.identity_reader()
    return [
        *(ops.enqueue(q, work) for work in ("a", ["b"], ["c", "d"])),
        ops.queue_close(q),
        *(ops.reader_read(reader, q) for _ in range(4)),
        ops.enqueue(numbers, 1),
        ops.reader_read(reader, numbers),
    ]


@script
def in_a_loop():
    q = ops.fifo_queue("int32", [])
    _, total = ops.while_loop(
        lambda i, total: i < 3,
        lambda i, total: (i + 1, total * 10 + ops.reshape(ops.dequeue(q), [])),
        [0, 0],
        parallel_iterations=1,
    )
    return [ops.enqueue_many(q, [1, 2, 3, 4]), total, ops.dequeue(q)]


def as_value(result):
    return np.array(result, object) if isinstance(result, bytes) else result


@pytest.mark.parametrize("build_steps", SCRIPTS, ids=lambda function: function.__name__)
async def test_script_matches_tensorflow(build_steps, optimize, tmp_path):
    path = tmp_path / "graph.pb"
    with ag.Graph() as graph:
        steps = [[each.name for each in as_list(step)] for step in build_steps()]
    graph.save(path)
    with tf.Graph().as_default() as their_graph:
        tf.import_graph_def(read(path), name="")

    with tf.compat.v1.Session(graph=their_graph) as theirs:
        async with ag.Session(ag.load_graph(path), optimize=optimize) as ours:
            for fetches in steps:
                try:
                    expected = theirs.run(fetches)
                except tf.errors.OpError as error:
                    with pytest.raises(getattr(ag.errors, type(error).__name__)):
                        await ours.run(fetches)
                    continue
                for got, want in zip(await ours.run(fetches), expected, strict=True):
                    if want is None:
                        assert got is None
                    else:
                        assert_same(as_value(got), as_value(want))


def as_list(step):
    return list(step) if isinstance(step, tuple) else [step]
