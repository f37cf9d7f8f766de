"""TensorFlow gives the answers that the cases of reference variables expect."""

import pytest
import tensorflow as tf
from tensorflow.python.ops import control_flow_util

import asyncgraph as ag
from tests.oracle.test_files import run_in_tensorflow
from tests.support.reference_variables import CASES, built

v1 = tf.compat.v1


def result_in_tensorflow(path):
    return run_in_tensorflow(path, "result:0", first=["init"]).ravel().tolist()


@pytest.mark.parametrize("name", CASES)
def test_the_expected_answer_is_tensorflows(name, tmp_path):
    built(name).save(tmp_path / "graph.pb")
    assert result_in_tensorflow(tmp_path / "graph.pb") == CASES[name][1]


def updated_in_both_branches(v):
    return v1.cond(v > 0, lambda: v1.assign_add(v, 1.0), lambda: v1.assign_sub(v, 1.0))


def carried_round_a_loop(v):
    return v1.while_loop(lambda x: x < 20, lambda x: v1.assign(v, v + x), [v1.assign_add(v, 1.0)])


def chosen_and_then_updated(v):
    chosen = v1.cond(v > 0, lambda: v, lambda: v)
    with tf.control_dependencies([chosen]), tf.control_dependencies([v1.assign_add(v, 1.0)]):
        return chosen * 10


@pytest.mark.parametrize(
    "build", [updated_in_both_branches, carried_round_a_loop, chosen_and_then_updated]
)
def test_what_tensorflow_1_builds(build, optimize, tmp_path, monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False)
    with tf.Graph().as_default() as graph:
        variable = v1.Variable(2.0, use_resource=False)
        tf.group(variable.initializer, name="init")
        tf.identity(build(variable), name="result")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    with ag.BlockingSession(ag.load_graph(tmp_path / "graph.pb"), optimize=optimize) as session:
        session.run("init")
        assert [session.run("result:0")] == result_in_tensorflow(tmp_path / "graph.pb")
