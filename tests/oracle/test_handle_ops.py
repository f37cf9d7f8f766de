"""TensorFlow gives the values and the errors that each scenario expects."""

import pytest
import tensorflow as tf

from tests.ops.scenarios import all_scenarios
from tests.oracle.test_files import read, run_in_tensorflow

REMOVED_OPS = {"IdentityReader", "TensorArrayV2"}
LAST_PRODUCER_WITH_REMOVED_OPS = 25


def run(path, fetches):
    graph_def = read(path)
    if any(node.op in REMOVED_OPS for node in graph_def.node):
        graph_def.versions.producer = LAST_PRODUCER_WITH_REMOVED_OPS
        path.write_bytes(graph_def.SerializeToString())
    try:
        return run_in_tensorflow(path, fetches)
    except ValueError as error:  # What TensorFlow finds while importing comes wrapped in one.
        raise error.__context__ from None


@pytest.mark.parametrize("scenario", all_scenarios(), ids=str)
def test_scenario_matches_tensorflow(scenario, tmp_path):
    graph, fetches = scenario.graph_and_fetches()
    graph.save(tmp_path / "graph.pb")
    if scenario.fails:
        with pytest.raises(getattr(tf.errors, scenario.expect.__name__)):
            run(tmp_path / "graph.pb", fetches)
    else:
        scenario.check(run(tmp_path / "graph.pb", fetches))
