import subprocess
import sys

import pytest

from tests.support.paths import ROOT
from tests.support.sweeps import sampled, scaled

MUTANTS = scaled(60, 200)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on memory to set")
@pytest.mark.parametrize("seed", sampled(range(100), 1))
def test_fuzzed_graphs_give_only_graph_errors(seed):
    command = [sys.executable, "-m", "tests.support.mutation", str(seed), str(MUTANTS)]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert 0 < int(ended.stdout) < MUTANTS  # Some reach the end of planning, and some are refused.
