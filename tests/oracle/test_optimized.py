"""TensorFlow runs the graphs that we simplify."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.function import Defun

import asyncgraph as ag
from asyncgraph.passes.simplify_for_saving import DEFAULT_PASSES, PASSES
from tests.models.test_public_models import MODELS
from tests.oracle.test_files import run_in_tensorflow
from tests.support.random_graphs import RandomGraph
from tests.support.shared_models import load_case, needs_shared_models

each_choice = pytest.mark.parametrize("passes", [DEFAULT_PASSES, list(PASSES)], ids=["some", "all"])


@needs_shared_models
@each_choice
@pytest.mark.parametrize("name", MODELS)
def test_a_public_model(name, passes, tmp_path):
    model = load_case(name)
    ends = {"inputs": model.feeds, "outputs": model.expected}
    ag.passes.simplify(ag.load_graph(model.path), passes=passes, **ends).save(tmp_path / "out.pb")
    fetches = {key: key for key in model.expected}
    model.check(run_in_tensorflow(tmp_path / "out.pb", fetches, model.feeds))


@each_choice
@pytest.mark.parametrize("seed", range(8))
def test_a_random_graph(seed, passes, tmp_path):
    subject = RandomGraph(seed, size=30, with_probes=False)
    fetch, feeds = subject.tensors[-1].name, {t.name: v for t, v in subject.feeds().items()}
    simple = ag.passes.simplify(subject.graph, inputs=feeds, outputs=[fetch, "init"], passes=passes)
    simple.save(tmp_path / "out.pb")
    with ag.BlockingSession(subject.graph) as session:
        expected = session.run(fetch, feeds)
    got = run_in_tensorflow(tmp_path / "out.pb", fetch, feeds, first=["init"])
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_graph_that_updates_a_reference_variable(seed, optimize, tmp_path):
    subject = RandomGraph(seed, size=15, with_probes=False)
    for tensor in subject.tensors[-3:]:
        with subject.graph:
            subject.tensors.append(subject.use_variable(tensor))
    fetches = [tensor.name for tensor in subject.tensors[-3:]]
    feeds = {tensor.name: value for tensor, value in subject.feeds().items()}
    subject.graph.save(tmp_path / "out.pb")
    with ag.BlockingSession(subject.graph, optimize=optimize) as session:
        got = session.run(fetches, feeds)
    want = run_in_tensorflow(tmp_path / "out.pb", fetches, feeds, first=["init"])
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("passes", [["prune"], DEFAULT_PASSES, ["inline"]])
def test_functions_with_odd_names_and_gradients(passes, tmp_path):
    @Defun(tf.float32, tf.float32)
    def gradient(x, upstream):
        return upstream

    @Defun(tf.float32, grad_func=gradient)
    def double(x):
        return x * 2

    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [], name="x")
        (slope,) = tf.gradients(tf.function(lambda x: -x, autograph=False)(x), x)
        tf.add(double(x), slope, name="y")
    (tmp_path / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    simple = ag.passes.simplify(ag.load_graph(tmp_path / "in.pb"), outputs=["y"], passes=passes)
    simple.save(tmp_path / "out.pb")
    assert run_in_tensorflow(tmp_path / "out.pb", "y:0", {"x:0": 3}) == 5
