"""Static properties: their form, feeds, and what cannot be worked out."""

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.analysis import inference
from asyncgraph.analysis.properties import GraphProperties
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.passes.properties import infer_properties
from benchmarks.graph_text import const, function, load, node
from tests.passes.test_inlining import DOUBLE, INT, call, doubling_calls, func
from tests.support.specs import MATRIX, floats, shape_of, spec_of
from tests.support.sweeps import scaled

# The result


def test_inputs_and_outputs_are_found_by_name_or_node_and_compare_by_dtype_and_shape():
    with ag.Graph() as graph:
        x = floats(None, 4)
        with graph.control_dependencies([ops.no_op()]):
            left, _ = ops.split(1, x, num_split=2, name="halves")
    properties = infer_properties(graph)
    assert properties.outputs("halves") == [TensorSpec("float32", [None, 2])] * 2
    assert properties.outputs(left.node) != [TensorSpec("float32", [None, 4])] * 2
    assert repr(properties.inputs("halves")) == "[int32[], float32[?, 4]]"
    assert [spec.value for spec in properties.inputs(left.node)] == [1, None]
    assert len(set(properties.outputs("halves"))) == 1
    assert properties.inputs("absent") == properties.outputs("absent") == []


def test_properties_of_only_some_nodes():
    with ag.Graph() as graph:
        x = floats(2)
        y = ops.neg(x)
    properties = GraphProperties(graph, {y.node.name: [TensorSpec(y.dtype, (2,))]})
    assert properties.inputs(y.node) == [TensorSpec(None)]
    assert GraphProperties(graph, {x.node.name: []}).inputs(y.node) == []


def test_a_value_cannot_be_changed():
    with ag.Graph():
        value = spec_of(ops.range(0, 3, 1) * 2).value
    assert value.tolist() == [0, 2, 4]
    assert not value.flags.writeable


# Feeds


def test_a_fed_tensor_takes_the_shape_of_its_feed_but_never_its_value():
    with ag.Graph():
        x, sizes = floats(None, 3), ops.constant([2, 3])
        y, filled = x * 2, ops.fill(sizes, 0.0)
    assert spec_of(y, {x: np.zeros((5, 3))}) == TensorSpec("float32", (5, 3))
    assert spec_of(y, {x.node.name: [[1, 2, 3]]}).shape == (1, 3)
    assert spec_of(y, {x: TensorSpec("float32", [7, None])}).shape == (7, 3)
    assert spec_of(filled).shape == (2, 3)
    assert spec_of(filled, {sizes: [4, 5, 6]}).shape == (None, None, None)
    assert spec_of(sizes, {sizes: TensorSpec("int32", [2], np.int32([4, 5]))}).value is None


def test_only_fed_tensors_are_unknown_where_feeds_may_be_invalid():
    with ag.Graph():
        x, other = floats(2), floats(2)
    assert spec_of(x, {x: [1, 2]}, assume_valid_feeds=False) == TensorSpec("float32", None)
    assert spec_of(other, {x: [1, 2]}, assume_valid_feeds=False).shape == (2,)


def test_a_placeholders_default_is_not_a_constant():
    assert shape_of(lambda: ops.fill(ops.placeholder_with_default([2], shape=[1]), 0)) == (None,)


@pytest.mark.parametrize(
    ("feeds", "error", "message"),
    [
        ({"y": 1}, errors.NotFoundError, "no node 'y'"),
        ({"x:1": 1}, errors.InvalidArgumentError, "no tensor 'x:1'"),
        ({"x": 1, "x:0": 1}, errors.InvalidArgumentError, "fed twice"),
        ({3: 1}, errors.InvalidArgumentError, "not a tensor"),
        ({"x": [[1], [2, 3]]}, errors.InvalidArgumentError, "cannot feed 'x:0'.*rectangular"),
        ({"x": TensorSpec("int32", [-5])}, errors.InvalidArgumentError, "negative size"),
        (["x"], errors.InvalidArgumentError, "must map"),
    ],
)
def test_bad_feeds_are_refused(feeds, error, message):
    with pytest.raises(error, match=message):
        infer_properties(load([MATRIX]), feeds)


# What cannot be worked out


def test_an_unsupported_op_has_the_outputs_that_are_read_with_the_dtypes_that_are_wanted():
    nodes = [MATRIX, node("m", "Mystery", "x"), node("y", "MatMul", "m:2", "x", T=INT)]
    properties = infer_properties(load([*nodes, node("last", "Mystery", "y")]))
    assert properties.inputs("m") == properties.outputs("y") == [TensorSpec("int32", (None, 3))]
    assert properties.outputs("m") == [TensorSpec(None), TensorSpec(None), TensorSpec("int32")]
    assert properties.outputs("last") == []


def test_an_unsupported_op_in_a_function_spoils_only_what_depends_on_it():
    mixed = function(
        "mixed",
        ["a"],
        {"lost": "m:second:0", "kept": "n:y:0"},
        node("m", "Mystery", "a"),
        node("n", "Neg", "a"),
    )
    both = "list { type: DT_INT32 type: DT_INT32 }"
    graph = load([MATRIX, node("y", "PartitionedCall", "x", f=func("mixed"), Tout=both)], [mixed])
    assert infer_properties(graph).outputs("y") == [
        TensorSpec("int32"),
        TensorSpec("int32", (None, 3)),
    ]


def nested_calls(depth):
    return [DOUBLE] + [
        function(
            f"f{i}", ["a"], {"out": "p:output:0"}, call("p", f"f{i - 1}" if i else "double", "a")
        )
        for i in range(depth)
    ]


@pytest.mark.parametrize(
    ("callee", "functions"),
    [
        ("absent", [DOUBLE]),
        ("f", [function("f", ["a", "b"], {"out": "a"})]),
        ("f", [function("f", ["a"], {"out": "r:output:0"}, call("r", "f", "a"))]),
        ("f39", doubling_calls(40)),
        ("f199", nested_calls(200)),
        (
            "f",
            [function("f", ["a"], {"out": "u:output:0"}, node("u", "Unpack", "a", num="i: 50000"))],
        ),
    ],
    ids=["absent", "arguments", "recursion", "huge", "deep", "wide"],
)
def test_a_call_that_cannot_be_followed_is_unknown(callee, functions):
    graph = load([MATRIX, call("y", callee, "x"), node("z", "Neg", "x")], functions)
    graph.limits = ag.Limits(max_nodes=5000)
    properties = infer_properties(graph)
    assert properties.outputs("y") == [TensorSpec("int32")]
    assert properties.outputs("z") == [TensorSpec("int32", (None, 3))]


def test_a_node_that_refuses_its_inputs_is_unknown():
    nodes = [
        MATRIX,
        const("one", 1),
        node("rank", "MatMul", "x", "one"),
        node("dtype", "Neg", "x", T="type: DT_FLOAT"),
        node("output", "Neg", "x:4", T=INT),
    ]
    properties = infer_properties(load(nodes))
    assert properties.outputs("rank") == properties.outputs("output") == [TensorSpec("int32")]
    assert properties.outputs("dtype") == [TensorSpec("float32")]


@pytest.mark.parametrize("op", ["ExpandDims", "Tile"])
def test_ranks_and_sizes_do_not_grow_without_bound(op):
    nodes = [MATRIX, const("zero", 0), node("n0", "Identity", "x")]
    nodes += [const("big", 2**30), node("counts", "Pack", "big", "big")]
    argument = "zero" if op == "ExpandDims" else "counts"
    nodes += [node(f"n{i + 1}", op, f"n{i}", argument) for i in range(100)]
    shape = infer_properties(load(nodes)).outputs("n100")[0].shape
    assert shape == (None if op == "ExpandDims" else (None, None))


def test_a_few_bytes_cannot_ask_for_a_billion_outputs(monkeypatch):
    monkeypatch.setattr(inference, "MAX_UNREAD_OUTPUTS", 1000)
    graph = load([node("m", "Mystery"), node("y", "Neg", "m:999999999")])
    with pytest.raises(errors.ResourceExhaustedError, match=r"Mystery 'm' .* 1,000 outputs"):
        infer_properties(graph)


def test_a_long_chain_needs_no_recursion():
    depth = scaled(3_000, 100_000)  # Either is far deeper than Python's stack.
    chain = [Node(f"n{i + 1}", "Neg", (Port(f"n{i}"),)) for i in range(depth)]
    start = Node("n0", "Placeholder", attrs={"dtype": "float32", "shape": [2]})
    properties = infer_properties(ag.Graph([*reversed(chain), start]))
    assert properties.outputs(f"n{depth}") == [TensorSpec("float32", (2,))]
