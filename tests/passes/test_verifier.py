"""The checks that follow each pass in these tests can fail, and name the pass."""

import contextlib
import sys
from dataclasses import replace

import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.graph.node import Port
from tests.support import verifier

pytestmark = pytest.mark.one_loop


def subject():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [], name="x")
        ops.constant(1, name="one")
        (last,) = ops.while_loop(lambda i: i < x, lambda i: ops.add(i, 1.0, name="step"), [0.0])
        ops.abs(ops.neg(last, name="negative"), name="y")
    return graph


def changing(name, **changes):
    def faulty(graph, *, keep):
        nodes = {**graph.nodes, name: replace(graph.nodes[name], **changes)}
        return graph.with_nodes(nodes.values())

    return faulty


def dropping_y(graph, *, keep):
    return graph.with_nodes(node for node in graph.nodes.values() if node.name != "y")


def editing_in_place(graph, *, keep):
    graph.nodes["y"].attrs["_seen"] = True
    return graph


def step_of(graph):
    return next(name for name in graph.nodes if name.endswith("step"))


@pytest.mark.parametrize(
    ("faulty", "complaint"),
    [
        (changing("y", inputs=(Port("gone"),)), "not in the graph"),
        (changing("y", control_inputs=("gone",)), "not in the graph"),
        (changing("y", inputs=(Port("x", 1),)), "no such output|no tensor"),
        (changing("negative", inputs=(Port("y"),)), "cycle"),
        (changing("y", op="MatMul"), "invalid graph: MatMul 'y'"),
        (changing("y", control_inputs=(step_of(subject()),)), "only through Enter and Exit"),
        (changing("y", inputs=(Port("one"),), attrs={}), "changed the dtypes of 'y'"),
        (dropping_y, "dropped 'y'"),
        (editing_in_place, "changed its input"),
    ],
)
def test_a_faulty_pass_is_named(faulty, complaint):
    with pytest.raises(AssertionError, match=f"(?s)the pass {faulty.__name__} .*({complaint})"):
        verifier.checked(faulty, [])(subject(), keep={"y"})


async def test_the_planners_passes_are_found(checked_passes):
    async with ag.Session(subject(), devices=2) as session:
        assert await session.run("y:0", {"x:0": 3}) == 3
    assert checked_passes >= {"inline_functions", "fold_constants", "partition", "fuse_regions"}


def test_a_failure_is_raised_again_in_case_the_planner_lost_it():
    with (
        pytest.raises(AssertionError, match="the pass dropping_y"),
        verifier.checking({dropping_y}, [sys.modules[__name__]]),
        contextlib.suppress(AssertionError),
    ):
        dropping_y(subject(), keep={"y"})
