"""The walk that carries shapes through a graph: round loops, and over nodes that are alike."""

from collections import Counter
from dataclasses import replace

import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.analysis.static import analyze
from asyncgraph.graph import propagation
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.binding import bind
from asyncgraph.graph.node import Port
from asyncgraph.graph.propagation import FixedPoint
from asyncgraph.graph.spec import TensorSpec
from tests.analysis.test_properties_of_control_flow import shifting_loop
from tests.support.specs import concat, floats, loop


def inferred(node, inputs):
    return bind(node, inputs).infer(inputs)


def planned_shape(tensor):
    return analyze(tensor.graph)[tensor.node.name].outputs[tensor.port.output].shape


def test_only_what_a_loop_changes_is_visited_again():
    with ag.Graph() as graph:
        before = -floats(2, 3)
        same, longer = loop(lambda same, longer: (-same, concat(longer, longer)), before, before)
    visits = Counter()
    walk = FixedPoint(graph.nodes)
    walk.run(lambda node, inputs: visits.update([node.name]) or inferred(node, inputs))
    assert [walk.outputs[each.node.name][0].shape for each in (same, longer)] == [(2, 3), (None, 3)]
    assert [visits[each.node.name] for each in (before, same, longer)] == [1, 1, 2]


def test_a_loop_settles_although_its_body_is_sharper_for_a_vaguer_input():
    with ag.Graph() as graph:
        (result,) = loop(lambda x: (-x,), floats(2, 3))

    def rule(node, inputs):
        if node.op == "Neg":
            return (TensorSpec(inputs[0].dtype, None if inputs[0].shape else (2, 3)),)
        return inferred(node, inputs)

    walk = FixedPoint(graph.nodes)
    walk.run(rule)
    assert (walk.outputs[result.node.name][0].shape, walk.has_given_up) == (None, False)


def test_the_planner_follows_a_change_round_a_loop():
    with ag.Graph():
        assert planned_shape(shifting_loop(30)[-1]) == (None, 3)


def test_the_planner_assumes_nothing_of_a_loop_that_takes_too_long_to_settle(monkeypatch):
    monkeypatch.setattr(propagation, "MAX_SWEEPS", 1)
    with ag.Graph():
        last, outside = shifting_loop(20)[-1], -floats(2)
    assert (planned_shape(last), planned_shape(outside)) == (None, (2,))


@pytest.mark.parametrize(
    ("brought", "message"), [(Port("count"), "needs float32"), (Port("x", 1), "no such output")]
)
def test_the_planner_checks_what_a_back_edge_brings(brought, message):
    with ag.Graph() as graph:
        ops.constant(1, name="count")
        loop(lambda x: (-x,), ops.placeholder("float32", [2], name="x"))
    nodes = [
        replace(node, inputs=(brought,), attrs={})
        if node.op == "NextIteration" and node.attrs["T"] == "float32"
        else node
        for node in graph.nodes.values()
    ]
    with pytest.raises(ag.errors.InvalidArgumentError, match=message):
        analyze(graph.with_nodes(nodes))


def test_alike_nodes_share_one_answer_whatever_shapes_an_export_saw():
    with ag.Graph() as graph:
        names = [ops.neg(floats(2, size)).node.name for size in (3, 3, 4)]
    nodes = [
        replace(node, attrs={**node.attrs, "_output_shapes": (ShapeAttr((position,)),)})
        for position, node in enumerate(graph.nodes.values())
    ]
    facts = analyze(graph.with_nodes(nodes))
    first, second, wider = (facts[name] for name in names)
    assert first.outputs is second.outputs
    assert [each.node.name for each in (first, second, wider)] == names
    assert [each.outputs[0].shape for each in (second, wider)] == [(2, 3), (2, 4)]
