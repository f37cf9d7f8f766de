"""TensorFlow runs the graphs in which a weight is shared."""

import numpy as np
import pytest

import asyncgraph as ag
from tests.oracle.test_files import run_in_tensorflow
from tests.support.weight_graphs import CASES, X


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_a_simplified_graph(case, tmp_path):
    graph, expected, _ = case()
    ag.passes.simplify(graph, outputs=["y"]).save(tmp_path / "out.pb")
    got = run_in_tensorflow(tmp_path / "out.pb", "y:0", {"x:0": X})
    np.testing.assert_array_equal(got, expected)
