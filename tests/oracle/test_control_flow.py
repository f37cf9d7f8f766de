"""Loops, branches and calls that TensorFlow 2 exports."""

import numpy as np
import pytest
import tensorflow as tf

import asyncgraph as ag
from tests.oracle.test_files import run_in_tensorflow

pytestmark = pytest.mark.one_loop

v1 = tf.compat.v1


def recurrence(x):
    weights = tf.constant(np.random.default_rng(0).normal(size=(3, 3)), tf.float32)
    return tf.scan(lambda state, row: tf.tanh(tf.linalg.matvec(weights, state) + row), x)


def nested(x):
    def inner(i, total):
        def step(j, total):
            return j + 1, tf.cond(x[i, j] > 0, lambda: total + x[i, j], lambda: total / 2)

        return i + 1, tf.while_loop(lambda j, _: j < 3, step, (0, total))[1]

    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], inner, (0, 0.0), maximum_iterations=4)[1]


def cases(x):
    def pick(row):
        branches = [lambda: row, lambda: -row, lambda: row * row]
        return tf.switch_case(tf.cast(row[0] * 2, tf.int32), branches)

    return tf.map_fn(pick, x)


def growing(x):
    def body(y):
        return (tf.concat([y, tf.function(tf.square, autograph=False)(y[:1])], 0),)

    return tf.while_loop(lambda y: tf.shape(y)[0] < 9, body, (x,), (tf.TensorShape([None, 3]),))[0]


def counting(x):
    total = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[3], shared_name="total")

    @tf.function(autograph=False)
    def accumulate(handle, x):
        tf.raw_ops.AssignVariableOp(resource=handle, value=tf.zeros(3))

        def step(i):
            tf.raw_ops.AssignAddVariableOp(resource=handle, value=x[i])
            return (i + 1,)

        tf.while_loop(lambda i: i < tf.shape(x)[0], step, (0,))
        return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)

    return accumulate(total, x)


@pytest.mark.parametrize("rows", [1, 6])
@pytest.mark.parametrize("model", [recurrence, nested, cases, growing, counting])
async def test_exported_control_flow_matches(model, rows, optimize, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.identity(model(v1.placeholder(tf.float32, [None, 3], name="x")), name="y")
    path = tmp_path / "graph.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    feeds = {"x:0": np.random.default_rng(rows).normal(size=(rows, 3))}
    async with ag.Session(ag.load_graph(path), optimize=optimize) as session:
        got = await session.run("y:0", feeds)
        assert ("while True:" in await session.source("y:0", feeds)) == optimize
    np.testing.assert_allclose(got, run_in_tensorflow(path, "y:0", feeds), 1e-5, 1e-6, strict=True)


async def test_a_map_over_a_ragged_tensor(optimize, tmp_path):
    with tf.Graph().as_default() as graph:
        values = v1.placeholder(tf.float32, [5], name="x")
        rows = tf.RaggedTensor.from_row_lengths(values, [2, 0, 3])
        tf.identity(tf.map_fn(lambda row: tf.cumsum(row), rows).values, name="y")
    path = tmp_path / "graph.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    async with ag.Session(ag.load_graph(path), optimize=optimize) as session:
        assert (await session.run("y:0", {"x": [1, 2, 3, 4, 5]})).tolist() == [1, 3, 3, 7, 12]
