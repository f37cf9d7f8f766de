"""Our files and TensorFlow's are interchangeable."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

import asyncgraph as ag
from asyncgraph._protos.graph_pb2 import GraphDef
from tests.formats.test_graph_files import DTYPES
from tests.ops.cases import assert_same, sample
from tests.support.random_graphs import RandomGraph
from tests.support.shared_models import graph_files, needs_shared_models

pytestmark = pytest.mark.one_loop

v1 = tf.compat.v1


def read(path):
    if path.suffix == ".pbtxt":
        return text_format.Parse(path.read_text(), v1.GraphDef())
    return v1.GraphDef.FromString(path.read_bytes())


def normalized(graph_def):
    """With one spelling for each tensor's name and one encoding for each constant."""
    bodies = [node for function in graph_def.library.function for node in function.node_def]
    for node in graph_def.node:
        node.input[:] = [name.removesuffix(":0") for name in node.input]
    for node in [*graph_def.node, *bodies]:
        for attr in node.attr.values():
            if attr.HasField("tensor"):
                attr.tensor.CopyFrom(
                    tf.make_tensor_proto(tf.make_ndarray(attr.tensor), attr.tensor.dtype)
                )
    return graph_def


def run_in_tensorflow(path, fetches, feeds=None, first=()):
    with tf.Graph().as_default():
        tf.import_graph_def(read(path), name="")
        with v1.Session() as session:
            session.run(first)
            return session.run(fetches, feeds)


def describe(message, found):
    name = message.full_name.partition(".")[2]
    if name not in found:
        found[name] = [
            (
                field.name,
                field.number,
                field.type,
                field.is_repeated,
                field.has_presence,
                field.message_type and field.message_type.name,
                field.enum_type and {value.name: value.number for value in field.enum_type.values},
            )
            for field in sorted(message.fields, key=lambda field: field.number)
        ]
        for field in message.fields:
            if field.message_type:
                describe(field.message_type, found)
    return found


def test_our_messages_have_exactly_tensorflows_fields():
    assert describe(GraphDef.DESCRIPTOR, {}) == describe(v1.GraphDef.DESCRIPTOR, {})


@needs_shared_models
@pytest.mark.parametrize("suffix", [".pb", ".pbtxt"])
@pytest.mark.parametrize("path", graph_files(), ids=lambda path: path.parent.name)
def test_a_public_graph_comes_back_as_it_was(path, suffix, tmp_path):
    ag.load_graph(path).save(tmp_path / f"copy{suffix}")
    assert normalized(read(tmp_path / f"copy{suffix}")) == normalized(read(path))


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt"])
def test_tensorflow_runs_functions_that_went_through_us(tmp_path, suffix):
    @tf.function(autograph=False)
    def double_past_ten(x):
        return tf.while_loop(lambda x: x < 10, lambda x: (x * 2,), (x,))[0]

    with tf.Graph().as_default() as graph:
        tf.identity(double_past_ten(v1.placeholder(tf.float32, [], name="x")), name="y")
    (tmp_path / "theirs.pb").write_bytes(graph.as_graph_def().SerializeToString())
    ours = ag.load_graph(tmp_path / "theirs.pb")
    ours.save(tmp_path / f"ours{suffix}")
    assert len(ours.functions) == 3
    assert run_in_tensorflow(tmp_path / f"ours{suffix}", "y:0", {"x:0": 3}) == 12


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_tensorflow_reads_our_constants(tmp_path, dtype, suffix):
    values = [sample(shape, dtype) for shape in [(), (2, 3), (0,)]]
    with ag.Graph() as graph:
        names = [ag.ops.constant(value).name for value in values]
    graph.save(tmp_path / f"graph{suffix}")
    for got, want in zip(
        run_in_tensorflow(tmp_path / f"graph{suffix}", names), values, strict=True
    ):
        assert_same(got, want)


@pytest.mark.parametrize("seed", range(25))
async def test_tensorflow_gives_our_answers_on_graphs_that_we_built(seed, tmp_path):
    subject = RandomGraph(seed, size=40, with_probes=False)
    subject.graph.save(tmp_path / "graph.pb")
    fetches = [tensor.name for tensor in subject.tensors[-5:]]
    feeds = {tensor.name: value for tensor, value in subject.feeds().items()}
    async with ag.Session(subject.graph) as session:
        ours = await session.run(fetches, feeds)
    theirs = run_in_tensorflow(tmp_path / "graph.pb", fetches, feeds, first=["init"])
    for got, want in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)
