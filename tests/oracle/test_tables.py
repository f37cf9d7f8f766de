"""TensorFlow gives what `table_cases` expects, and can use the buckets that we export."""

import numpy as np
import pytest

import asyncgraph as ag
from tests.ops.cases import sample
from tests.ops.scenarios import tables as cases
from tests.oracle.test_files import run_in_tensorflow
from tests.oracle.test_handle_ops import test_scenario_matches_tensorflow as check

pytestmark = pytest.mark.one_loop


@pytest.mark.parametrize("name", cases.file_scenarios(None))
def test_file_scenario_matches_tensorflow(name, tmp_path):
    check(cases.file_scenarios(tmp_path)[name], tmp_path)


@pytest.mark.parametrize("dtype", ["int32", "int64", "string"])
@pytest.mark.parametrize("key_shape", [(), (2,)])
async def test_tensorflow_finds_every_key_in_our_buckets(dtype, key_shape, tmp_path):
    numbers = np.random.default_rng(0).choice(2000, (102, *key_shape), replace=False) - 1000
    everything = numbers.astype("S").astype(object) if dtype == "string" else numbers.astype(dtype)
    keys, values = everything[2:], sample((100,), "int32", 1, 1000)
    table = cases.dense(everything[0], everything[1])
    with ag.Graph() as graph:
        exported = cases.steps(table, cases.insert(keys, values), cases.export(dtype))()
    async with ag.Session(graph) as session:
        buckets = await session.run(exported)

    with ag.Graph() as graph:
        found = cases.steps(table, cases.restore(*buckets), cases.find(keys))()
    graph.save(tmp_path / "graph.pb")
    assert run_in_tensorflow(tmp_path / "graph.pb", found.name).tolist() == values.tolist()
