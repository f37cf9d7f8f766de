"""The files that each version saved."""

import pytest

import asyncgraph as ag
from tests.support.paths import ROOT

pytestmark = pytest.mark.one_loop

STORED = ROOT / "tests" / "stored"


def test_this_version_has_its_files():
    assert (STORED / ag.__version__).is_dir(), "run scripts/store_fixtures.py"


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", ["graph.pb", "graph.pbtxt", "fused.pb"])
async def test_stored_files_still_give_their_answers(folder, name, optimize):
    graph = ag.load_graph(folder / name)
    assert ("fused/0" in graph.nodes) == (name == "fused.pb")
    async with ag.Session(graph, optimize=optimize) as session:
        await session.restore(folder / "checkpoint")
        y, label = await session.run(["y:0", "label:0"], {"x:0": [[1, 1], [2, 0]]})
    assert (y.tolist(), label) == ([[32, 0], [16, 32]], b"caf\xc3\xa9\0")
