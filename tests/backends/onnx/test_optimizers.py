"""ONNX Runtime runs the very model that we write. None of its own rewrites takes part."""

from collections import Counter

import numpy as np
import pytest

from asyncgraph import ops
from asyncgraph._protos import onnx_pb2
from asyncgraph.backends.onnx import engine
from tests.ops.cases import sample
from tests.support.onnx.families import FAMILIES
from tests.support.onnx.networks import network
from tests.support.onnx.subjects import Subject, run_both
from tests.support.sweeps import scaled

pytestmark = pytest.mark.one_loop


def nodes_of(content):
    nodes = onnx_pb2.Model.FromString(content).graph.node
    return Counter((node.domain, node.op_type, *node.input, "->", *node.output) for node in nodes)


@pytest.fixture
def changes(monkeypatch, tmp_path):
    """For each model that is loaded, the nodes that ONNX Runtime has dropped or added."""
    ort, found = engine.library(), []
    load, path = ort.InferenceSession, tmp_path / "loaded.onnx"

    def load_and_compare(content, options, *others, **keywords):
        options.optimized_model_filepath = str(path)
        session = load(content, options, *others, **keywords)
        ours, theirs = nodes_of(content), nodes_of(path.read_bytes())
        found.append([*(ours - theirs), *(theirs - ours)])
        return session

    monkeypatch.setattr(ort, "InferenceSession", load_and_compare)
    return found


@pytest.mark.parametrize("family", [*FAMILIES, network], ids=lambda family: family.__name__)
async def test_it_changes_no_node(family, changes):
    for seed in range(3000, scaled(3005, 3100)):
        await Subject(family, seed).check()
    assert changes
    assert not any(changes)


async def test_an_optimizer_that_ran_would_be_noticed(changes, monkeypatch):
    ort = engine.library()
    load = ort.InferenceSession

    def load_optimized(content, options, *others, **keywords):
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        return load(content, options, *others, **keywords)

    monkeypatch.setattr(ort, "InferenceSession", load_optimized)
    await run_both(lambda x: ops.relu6(ops.relu(x)), sample((2, 3)))
    assert any(changes)


async def test_each_cast_of_a_chain_rounds(changes):
    def narrowed(x):
        return ops.cast(ops.cast(x, "float64"), "float32")

    got, _, backend = await run_both(narrowed, np.int64([2**60 + 2**36 + 1]))
    assert backend.ran_all
    assert got.tolist() == [2.0**60]  # In one step it would be rounded up.
    assert changes == [[]]


@pytest.mark.parametrize(
    ("keeps_axis", "sign", "power"), [(False, 1, 2.0), (True, -1, 2.0), (True, 1, 4.0)]
)
async def test_what_it_would_take_for_layer_normalization(keeps_axis, sign, power):
    given, gamma, beta = sample((8, 8)), sample((8,)), sample((8,), seed=1)

    def scaled(x, mean, root):
        centred = x - mean(x) if sign > 0 else mean(x) - x
        return centred / root(mean(centred**power) + 1e-5) * gamma + beta

    def built(x):
        return scaled(x, lambda x: ops.reduce_mean(x, [-1], keep_dims=keeps_axis), ops.sqrt)

    got, _, backend = await run_both(built, given)
    assert backend.ran_all
    exact = scaled(np.float64(given), lambda x: x.mean(-1, keepdims=keeps_axis), np.sqrt)
    np.testing.assert_allclose(got, exact, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("function", "given"),
    [(lambda x: x + 1e-50, 0), (lambda x: x * (1 + 1e-8), 1), (lambda x: x / (1 + 1e-8), 1)],
)
async def test_a_float64_constant_that_is_neutral_only_in_float32_stays(function, given):
    values = np.full(4, given, np.float64)
    got, _, backend = await run_both(lambda x: ops.log(function(ops.abs(x))), values)
    assert backend.ran_all
    np.testing.assert_allclose(got, np.log(function(values)), rtol=1e-12)
