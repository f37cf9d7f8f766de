"""In a rewritten graph, a feed has the effect that it had before, or is refused."""

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops, passes

pytestmark = pytest.mark.one_loop

OUTPUTS = ["passed", "product", "y"]


def original():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [], name="x")
        scale = ops.constant(2.0, name="scale")
        twins = ops.square(x, name="twin"), ops.square(x, name="other_twin")
        product = ops.mul(twins[0], scale, name="product")
        passed = ops.identity(ops.add(product, twins[1], name="sum"), name="passed")
        shifted = ops.sub(passed, ops.neg(scale, name="folded"), name="shifted")
        ops.mul(ops.abs(shifted, name="plain"), scale, name="y")
    return graph


def simplified_and_fused(graph):
    return passes.fuse_nodes(passes.simplify(graph, outputs=OUTPUTS), ["passed"], outputs=OUTPUTS)


async def effects_of_feeds(graph):
    """By the node that is fed, the value of `y`."""
    effects = {}
    async with ag.Session(graph, optimize=False) as session:
        for name in original().nodes.keys() & graph.nodes.keys():
            try:
                effects[name] = await session.run("y:0", {"x:0": 3, f"{name}:0": np.float32(7)})
            except errors.InvalidArgumentError as error:
                effects[name] = "refused" if "cannot be fed" in str(error) else error
    return effects


@pytest.mark.parametrize(
    ("rewrite", "refused"),
    [
        (lambda graph: passes.simplify(graph, outputs=OUTPUTS), {"scale", "twin", "passed"}),
        (lambda graph: passes.simplify(graph, keep=["scale", "twin"]), set()),
        (lambda graph: passes.fuse_nodes(graph, ["product", "sum"], outputs=OUTPUTS), {"product"}),
        (lambda graph: passes.fuse_by_border(graph, ["twin"], ["product"]), {"scale"}),
        (simplified_and_fused, {"scale", "twin", "passed"}),
    ],
    ids=["simplified", "kept", "fused", "border", "both"],
)
async def test_no_feed_changes_its_meaning(rewrite, refused, tmp_path):
    rewrite(original()).save(tmp_path / "out.pb")
    before = await effects_of_feeds(original())
    after = await effects_of_feeds(ag.load_graph(tmp_path / "out.pb"))
    assert {"x", "plain", *refused} <= after.keys()
    assert after == {name: "refused" if name in refused else before[name] for name in after}
