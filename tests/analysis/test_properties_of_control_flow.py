"""Static properties of conds, loops and calls."""

import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.graph import propagation
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.passes.properties import infer_properties
from benchmarks.graph_text import const, function, load, node
from tests.passes.test_inlining import DOUBLE, INT, INTS, NEGATE, SEVEN, call, func
from tests.support.specs import MATRIX, concat, floats, loop, shape_of, spec_of


def test_a_cond_gives_what_its_branches_have_in_common():
    def chosen():
        pred = ops.placeholder("bool", [])
        return ops.cond(pred, lambda: ops.fill([2, 3], 0), lambda: ops.fill([4, 3], 0))

    assert shape_of(chosen) == (None, 3)


def test_a_loop_variable_keeps_the_sizes_that_its_body_keeps():
    with ag.Graph():
        results = loop(
            lambda same, longer, deeper: (
                -same,
                concat(longer, longer),
                ops.expand_dims(deeper, 0),
            ),
            *[floats(2, 3)] * 3,
        )
    assert [spec_of(each).shape for each in results] == [(2, 3), (None, 3), None]


def test_a_loop_variable_is_never_a_constant():
    with ag.Graph():
        _, filled = loop(lambda n, _: (n + 1, ops.fill([n, 2], 0)), 1, ops.fill([1, 2], 0))
    assert spec_of(filled).shape == (None, 2)


def shifting_loop(length):
    """A change of shape moves on by one variable in each turn."""
    return loop(lambda *held: (concat(held[0], held[0]), *held[:-1]), *[floats(2, 3)] * length)


def test_a_change_is_followed_round_a_loop_as_often_as_it_takes():
    with ag.Graph():
        assert spec_of(shifting_loop(200)[-1]).shape == (None, 3)


def test_a_loop_that_would_take_too_long_to_settle_is_unknown(monkeypatch):
    monkeypatch.setattr(propagation, "MAX_SWEEPS", 1)
    with ag.Graph():
        last, outside = shifting_loop(20)[-1], -floats(2)
    assert (spec_of(last).shape, spec_of(outside).shape) == (None, (2,))


def test_shapes_and_values_pass_through_calls():
    sizes = function("sizes", ["a"], {"out": "s:output:0"}, node("s", "Shape", "a"))
    nodes = [MATRIX, const("one", 1), call("s", "sizes", "x"), node("y", "Fill", "s", "one")]
    graph = load([*nodes, node("two", "double", "one")], [sizes, DOUBLE])
    properties = infer_properties(graph)
    assert properties.inputs("s") == properties.outputs("y") == [TensorSpec("int32", (None, 3))]
    assert properties.outputs("two")[0].value == 2
    assert properties.outputs("s/input") == []
    assert infer_properties(graph, {"s": [1, 2, 3]}).outputs("y")[0].shape == (None,) * 3


@pytest.mark.parametrize(("other", "expected"), [("negate", (None, 3)), ("seven", None)])
def test_if_and_case_give_what_their_branches_have_in_common(other, expected):
    branches = f"list {{ {func('double')} {func('double')} {func(other)} }}"
    nodes = [
        MATRIX,
        node("n", "Placeholder", dtype=INT),
        node("if", "If", "n", "x", Tout=INTS, then_branch=func("double"), else_branch=func(other)),
        node("case", "Case", "n", "x", Tout=INTS, branches=branches),
    ]
    properties = infer_properties(load(nodes, [DOUBLE, NEGATE, SEVEN]))
    assert properties.outputs("if") == properties.outputs("case") == [TensorSpec("int32", expected)]


def test_a_functional_while_reaches_a_fixed_point():
    test = function("test", ["n", "a"], {"out": "n"})
    body = function(
        "body",
        ["n", "a"],
        {"m": "flip:y:0", "b": "longer:output:0"},
        const("axis", 0),
        node("flip", "Neg", "n"),
        node("longer", "ConcatV2", "a", "a", "axis:output:0"),
    )
    nodes = [
        MATRIX,
        const("n", 1),
        node("y", "While", "n", "x", cond=func("test"), body=func("body")),
    ]
    count, rows = infer_properties(load(nodes, [test, body]), {"x": [[1, 2, 3]]}).outputs("y")
    assert (count.shape, count.value, rows.shape) == ((), None, (None, 3))
