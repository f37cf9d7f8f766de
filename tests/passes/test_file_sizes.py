"""A simplified or fused graph's file holds each weight once, and gives the same results."""

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops, passes
from asyncgraph._protos.graph_pb2 import GraphDef
from asyncgraph.graph.backend import FUSED_OP
from tests.support.weight_graphs import CASES, WEIGHT, X

pytestmark = pytest.mark.one_loop


async def check(graph, expected, path, weight_bytes=WEIGHT.nbytes):
    graph.save(path)
    assert weight_bytes < path.stat().st_size < 1.2 * weight_bytes
    loaded = ag.load_graph(path)
    async with ag.Session(loaded, backend="python") as session:
        np.testing.assert_array_equal(await session.run("y:0", {"x:0": X}), expected)
    return loaded


def regions_of(graph):
    return [node.attrs["region"] for node in graph.nodes.values() if node.op == FUSED_OP]


@pytest.mark.parametrize("fuse", [False, True])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
async def test_simplifying_repeats_no_weight(case, fuse, tmp_path):
    graph, expected, weight_bytes = case()
    graph = passes.simplify(graph, outputs=["y"])
    if fuse:
        graph = passes.fuse_for_backend(graph, "python", outputs=["y"])
    await check(graph, expected, tmp_path / "out.pb", weight_bytes)


def test_what_takes_a_weights_place_is_still_folded():
    with ag.Graph() as graph:
        ops.neg(ops.transpose(ops.constant(WEIGHT), [1, 0]), name="y")
    nodes = passes.simplify(graph).nodes
    assert [node.op for node in nodes.values()] == ["Const"]
    np.testing.assert_array_equal(nodes["y"].attrs["value"], -WEIGHT.T)


def two_layers():
    with ag.Graph() as graph:
        x, weight = ops.placeholder("float32", X.shape, name="x"), ops.constant(WEIGHT, name="w")
        between = ops.neg(ops.matmul(x, weight, name="a"), name="between")
        ops.identity(ops.matmul(between, weight, name="b"), name="y")
    return graph


@pytest.mark.parametrize(
    ("fuse", "regions"),
    [
        (lambda graph: passes.fuse_nodes(graph, ["w", "a", "b"]), 2),
        (lambda graph: passes.fuse_nodes(graph, ["w", "a"]), 1),
        (lambda graph: passes.fuse_by_border(graph, ["x"], ["a"]), 1),
    ],
    ids=["two regions", "inside and outside", "across a border"],
)
async def test_regions_share_a_weight_and_each_has_it_as_a_constant(fuse, regions, tmp_path):
    loaded = await check(fuse(two_layers()), -(X @ WEIGHT) @ WEIGHT, tmp_path / "out.pb")
    held = [each.graph.nodes["w"].attrs["value"] for each in regions_of(loaded)]
    np.testing.assert_array_equal(held, [WEIGHT] * regions)
    await check(loaded, -(X @ WEIGHT) @ WEIGHT, tmp_path / "again.pb")


async def test_a_region_that_is_called_twice_has_its_weights_written_once(tmp_path):
    region = passes.make_region(two_layers(), ["x"], ["a"])
    with ag.Graph() as graph:
        once = ops.fused(region, [ops.placeholder("float32", X.shape, name="x")])
        ops.identity(ops.fused(region, once)[0], name="y")
    await check(graph, X @ WEIGHT @ WEIGHT, tmp_path / "out.pb")


def test_a_file_that_has_lost_the_one_copy_is_refused(tmp_path):
    fused, path = passes.fuse_by_border(two_layers(), ["x"], ["a"]), tmp_path / "out.pb"
    fused.save(path)
    proto = GraphDef.FromString(path.read_bytes())
    next(node for node in proto.node if node.op == "Const").ClearField("attr")
    path.write_bytes(proto.SerializeToString())
    with pytest.raises(errors.InvalidArgumentError, match=r"'fused' has a weight .* missing"):
        ag.load_graph(path)
