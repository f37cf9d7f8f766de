"""Static shapes against those that TensorFlow infers when it imports the same file."""

import pytest
import tensorflow as tf
from google.protobuf import text_format

import asyncgraph as ag
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.passes.properties import infer_properties
from asyncgraph.shapes import compatible, merge_shapes
from tests.shared_models import graph_files, needs_shared_models
from tests.test_properties import MODELS_THAT_RUN

pytestmark = needs_shared_models


def tensorflow_specs(path):
    """The dtype and shape of each tensor, inferred afresh rather than read from the file."""
    definition = tf.compat.v1.GraphDef()
    if path.suffix == ".pbtxt":
        text_format.Parse(path.read_text(), definition)
    else:
        definition.ParseFromString(path.read_bytes())
    for node in definition.node:
        node.attr.pop("_output_shapes", None)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(definition, name="")
    return {
        (node.name, tensor.value_index): (
            tensor.dtype.base_dtype.name,
            None if tensor.shape.rank is None else tuple(tensor.shape.as_list()),
        )
        for node in graph.get_operations()
        for tensor in node.outputs
    }


def compare(path, *, stand_ins):
    """Fail on any disagreement. Gives the tensors of which TensorFlow knows something more.

    With `stand_ins`, the outputs of unsupported ops are fed the specs that TensorFlow gives them.
    """
    graph, theirs = ag.load_graph(path), tensorflow_specs(path)
    lacking = {port: spec for port, spec in theirs.items() if graph.nodes[port[0]].op not in OPS}
    feeds = {f"{name}:{output}": TensorSpec(*spec) for (name, output), spec in lacking.items()}
    properties, vaguer = infer_properties(graph, feeds if stand_ins else None), {}
    for (name, output), (dtype, shape) in theirs.items():
        if (name, output) in lacking:
            continue
        ours = properties.outputs(name)[output]
        assert ours.dtype == dtype, name
        if dtype == "resource" and shape == (2,):
            shape = ()  # TensorFlow's handle of a tensor array is a pair, and ours is one object.
        assert compatible(ours.shape, shape), name
        if merge_shapes(ours.shape, shape) != ours.shape:
            vaguer[f"{name}:{output}"] = (ours.shape, shape)
    return vaguer


@pytest.mark.parametrize("path", graph_files(), ids=lambda path: path.parent.name)
def test_no_shape_contradicts_tensorflows(path):
    compare(path, stand_ins=False)


@pytest.mark.parametrize(
    "path",
    [path for path in graph_files() if path.parent.name in MODELS_THAT_RUN],
    ids=lambda path: path.parent.name,
)
def test_every_shape_of_a_model_that_runs_is_as_exact_as_tensorflows(path):
    assert compare(path, stand_ins=True) == {}


def test_with_no_help_95_percent_are_as_exact_where_there_is_no_control_flow():
    exact = total = 0
    for path in (path for path in graph_files() if path.parent.name in MODELS_THAT_RUN):
        graph, tensors = ag.load_graph(path), tensorflow_specs(path)
        if not any(node.op in OPS and OPS[node.op].is_gate for node in graph.nodes.values()):
            supported = sum(graph.nodes[name].op in OPS for name, _ in tensors)
            exact += supported - len(compare(path, stand_ins=False))
            total += len(tensors)
    assert exact / total >= 0.95
