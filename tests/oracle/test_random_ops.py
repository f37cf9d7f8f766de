"""A seeded node follows TensorFlow's stream from run to run, whatever each run draws."""

import numpy as np
import pytest
import tensorflow as tf

import asyncgraph as ag
from asyncgraph import ops
from tests.ops.cases import assert_same, sample
from tests.oracle.test_files import read

pytestmark = pytest.mark.one_loop

SEEDS = {"seed": 87654321, "seed2": -7}
DRAWS = {
    "uniform": lambda n: ops.random_uniform([n], dtype="float32", **SEEDS),
    "normal": lambda n: ops.random_standard_normal([n], dtype="float64", **SEEDS),
    "truncated": lambda n: ops.truncated_normal([n], dtype="float32", **SEEDS),
    "integers": lambda n: ops.random_uniform_int([n], np.int64(-3), np.int64(2**40), **SEEDS),
    "shuffle": lambda n: ops.random_shuffle(ops.range(0, n, 1), **SEEDS),
    "multinomial": lambda n: ops.multinomial(sample((1, 7)), n, **SEEDS),
}


@pytest.mark.parametrize("draw", DRAWS)
async def test_later_runs_match_tensorflow(draw, tmp_path):
    with ag.Graph() as graph:
        values = DRAWS[draw](ops.placeholder("int32", [], name="n")).name
    graph.save(tmp_path / "graph.pb")
    with tf.Graph().as_default() as their_graph:
        tf.import_graph_def(read(tmp_path / "graph.pb"), name="")

    with tf.compat.v1.Session(graph=their_graph) as theirs:
        async with ag.Session(graph) as ours:
            for feeds in ({"n:0": count} for count in (5, 0, 1, 6, 40_001, 3)):
                assert_same(await ours.run(values, feeds), theirs.run(values, feeds))
