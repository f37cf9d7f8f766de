import subprocess
import sys

import pytest

from tests.support.paths import ROOT

MUTANTS = 200


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on memory to set")
def test_fuzzed_graphs_give_only_graph_errors(fault_seed):
    command = [sys.executable, "-m", "tests.support.mutation", str(fault_seed), str(MUTANTS)]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert 0 < int(ended.stdout) < MUTANTS  # Some reach the end of planning, and some are refused.
