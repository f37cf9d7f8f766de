"""Static shapes against those that TensorFlow infers when it imports the same graph."""

import pytest
import tensorflow as tf

import asyncgraph as ag
from asyncgraph.formats.graph_def import encode_graph
from asyncgraph.graph.registry import OPS
from asyncgraph.models.readers import read_model
from asyncgraph.shapes import compatible, merge_shapes
from tests.analysis.test_properties_against_runs import MODELS_THAT_RUN
from tests.support.shared_models import case_names, load_case, needs_shared_models

pytestmark = needs_shared_models


def graph_of(name):
    model = load_case(name)
    if model.signature is None:
        return ag.load_graph(model.path)
    return read_model(model.path, ag.Limits(), model.tags).graph


def tensorflow_specs(graph):
    """The dtype and shape of each tensor, inferred afresh rather than read from the file."""
    definition = tf.compat.v1.GraphDef.FromString(encode_graph(graph).SerializeToString())
    for node in definition.node:
        node.attr.pop("_output_shapes", None)
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(definition, name="")
    return {
        (node.name, tensor.value_index): (
            tensor.dtype.base_dtype.name,
            None if tensor.shape.rank is None else tuple(tensor.shape.as_list()),
        )
        for node in imported.get_operations()
        for tensor in node.outputs
    }


def compare(graph):
    """Fail on any disagreement. Gives the tensors of which TensorFlow knows more, and the total."""
    properties, theirs, vaguer = ag.infer_properties(graph), tensorflow_specs(graph), []
    for (name, output), (dtype, shape) in theirs.items():
        if graph.nodes[name].op not in OPS:
            vaguer.append(f"{name}:{output}")
            continue
        ours = properties.outputs(name)[output]
        assert ours.dtype == dtype, name
        if dtype == "resource" and shape == (2,):
            shape = ()  # TensorFlow's handle of a tensor array is a pair, and ours is one object.
        assert compatible(ours.shape, shape), name
        if merge_shapes(ours.shape, shape) != ours.shape:
            vaguer.append(f"{name}:{output}")
    return vaguer, len(theirs)


@pytest.mark.parametrize("name", case_names())
def test_no_shape_contradicts_tensorflows_and_95_percent_are_as_exact(name):
    vaguer, total = compare(graph_of(name))
    assert len(vaguer) <= 0.05 * total, vaguer


@pytest.mark.parametrize("name", MODELS_THAT_RUN)
def test_every_shape_of_a_frozen_model_is_as_exact(name):
    assert compare(graph_of(name))[0] == []
