"""TensorFlow gives the values and the errors that `handle_cases` expects."""

import pytest
import tensorflow as tf

from tests.handle_cases import SCENARIOS
from tests.oracle.test_files import run_in_tensorflow


def run(path, fetches):
    try:
        return run_in_tensorflow(path, fetches)
    except ValueError as error:  # What TensorFlow finds while importing comes wrapped in one.
        raise error.__context__ from None


@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
def test_scenario_matches_tensorflow(scenario, tmp_path):
    graph, fetches = scenario.graph_and_fetches()
    graph.save(tmp_path / "graph.pb")
    if scenario.fails:
        with pytest.raises(getattr(tf.errors, scenario.expect.__name__)):
            run(tmp_path / "graph.pb", fetches)
    else:
        scenario.check(run(tmp_path / "graph.pb", fetches))
