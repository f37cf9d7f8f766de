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


def sparse_rows_summed(x):
    return tf.map_fn(tf.sparse.reduce_sum, tf.sparse.from_dense(x), fn_output_signature=tf.float32)


def sparse_rows_doubled(x):
    return tf.sparse.to_dense(tf.map_fn(lambda row: row * 2.0, tf.sparse.from_dense(x)))


def ragged_rows_made(x):
    spec = tf.RaggedTensorSpec([None], tf.float32, ragged_rank=0)
    return tf.map_fn(lambda row: row[row > 0], x, fn_output_signature=spec).to_tensor(-1)


def encoded_rows_moved_between_lists(x):
    raw, of = tf.raw_ops, {"element_shape": -1, "element_dtype": tf.variant}
    rows = tf.io.serialize_many_sparse(tf.sparse.from_dense(x), out_type=tf.variant)
    items = raw.TensorListScatterV2(
        tensor=rows, indices=[2, 0, 1], element_shape=-1, num_elements=3
    )
    items, last = raw.TensorListPopBack(input_handle=items, **of)
    items = raw.TensorListPushBack(input_handle=items, tensor=last)
    rows = raw.TensorListGather(input_handle=items, indices=[1, 2], **of)
    items = raw.TensorListSplit(tensor=rows, element_shape=[-1, 3], lengths=[1, 1])
    rows, _ = raw.TensorListConcat(input_handle=items, element_dtype=tf.variant)
    parts = raw.DeserializeSparse(serialized_sparse=rows, dtype=tf.float32)
    return tf.sparse.to_dense(tf.SparseTensor(*parts))


def quantized_and_back(x):
    weights = tf.constant(np.uint8([3, 200, 77]).view(tf.quint8.as_numpy_dtype))
    offset = tf.constant(np.int8([-5]).view(tf.qint8.as_numpy_dtype))
    inputs = tf.quantization.quantize(x, -1.0, 4.0, tf.qint16)
    parts = inputs, (weights, -1.0, 1.0), (offset, -2.0, 1.0)
    return sum(tf.quantization.dequantize(*each) for each in parts)


@pytest.mark.parametrize(
    "model",
    [
        sparse_rows_summed,
        sparse_rows_doubled,
        ragged_rows_made,
        encoded_rows_moved_between_lists,
        quantized_and_back,
    ],
)
async def test_encoded_values_pass_through_a_graph(model, optimize, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.identity(model(v1.placeholder(tf.float32, [None, 3], name="x")), name="y")
    path, feeds = tmp_path / "graph.pb", {"x:0": [[0, 1, 2], [0, 0, 0], [3, 0, 0]]}
    path.write_bytes(graph.as_graph_def().SerializeToString())
    want, ours = run_in_tensorflow(path, "y:0", feeds), ag.load_graph(path)
    async with ag.Session(ours, optimize=optimize) as session:
        np.testing.assert_allclose(await session.run("y:0", feeds), want, 1e-5, 1e-6, strict=True)
    ours.save(path)
    np.testing.assert_array_equal(run_in_tensorflow(path, "y:0", feeds), want)
