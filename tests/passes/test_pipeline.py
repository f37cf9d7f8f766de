import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.graph.backend import FUSED_OP
from asyncgraph.passes.fusion.region_fusion import choose_regions, fuse_regions
from asyncgraph.passes.pipeline import fuse_rest, simplify_for_backend
from asyncgraph.passes.rewriting import prune
from asyncgraph.passes.simplification import constant_folding
from asyncgraph.passes.simplification.common_subexpressions import merge_duplicates
from asyncgraph.passes.simplification.constant_folding import fold_constants
from asyncgraph.passes.simplification.identities import bypass_identities
from tests.support.channels import recv
from tests.support.probes import call_cheap

pytestmark = pytest.mark.one_loop


def op_names(graph):
    return sorted(node.op for node in graph.nodes.values())


def test_prune_follows_data_and_control_edges():
    with ag.Graph() as graph:
        x, before = ops.constant(1, name="x"), ops.no_op(name="before")
        ops.neg(x, name="unused")
        with graph.control_dependencies([before]):
            ops.neg(x, name="y")
    assert list(prune(graph, keep={"y"}).nodes) == ["x", "before", "y"]


def test_identities_go_unless_they_do_something():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", name="x")
        ops.identity(ops.stop_gradient(ops.identity(x)), name="kept")
        ops.identity(ops.switch(x, True)[0], name="pivot")
        ops.identity(ops.variable("float32", []), name="read")
        with graph.control_dependencies([ops.no_op()]):
            ops.identity(x, name="ordered")
        with graph.device("/cpu:1"):
            ops.identity(x, name="moved")
    result = bypass_identities(graph, keep={"kept"})
    left = [name for name, node in result.nodes.items() if node.op in ("Identity", "StopGradient")]
    assert left == ["kept", "pivot", "read", "ordered", "moved"]
    assert result.node("kept").inputs == (x.port,)


def test_duplicates_merge_only_when_pure_and_alike_to_the_bit():
    with ag.Graph() as graph:
        x, variable = ops.placeholder("float32"), ops.variable("float32", [])
        pairs = {
            "alike": [-x * 2, -x * 2],
            "zeros": [x * 0.0, x * -0.0],
            "attrs": [ops.matmul(x, x), ops.matmul(x, x, transpose_a=True)],
            "random": [ops.random_uniform([1], dtype="float32", seed=1) for _ in range(2)],
            "reads": [-variable, -variable],
            "inputs": [ops.placeholder("float32"), ops.placeholder("float32")],
        }
        for name, pair in pairs.items():
            ops.identity_n(pair, name=name)
    result = merge_duplicates(graph, keep=set(pairs))
    assert [name for name in pairs if len(set(result.node(name).inputs)) == 1] == ["alike"]


def test_folding_computes_constant_subgraphs():
    with ag.Graph() as graph:
        first, second = ops.unpack(ops.constant([2, 3]) * 10, num=2)
        ops.add(first, second, name="y")
    (node,) = fold_constants(graph, keep={"y"}).nodes.values()
    assert (node.name, node.op, node.attrs["value"]) == ("y", "Const", 50)


def test_nothing_waits_for_a_constant_that_waits_for_nothing():
    with ag.Graph() as graph, graph.control_dependencies([ops.constant(1)]):
        ops.no_op(name="y")
    assert list(fold_constants(graph, keep={"y"}).nodes) == ["y"]


def test_folding_leaves_what_is_large_stateful_or_failing():
    with ag.Graph() as graph:
        ops.fill([100], 1.0, name="small")
        ops.transpose(np.ones((1000, 1000), np.float32), [1, 0], name="no_larger")
        ops.fill([1000, 1000], 1.0, name="large")
        ops.random_uniform([1], dtype="float32", name="random")
        ops.floor_div(1, 0, name="failing")
    keep = {"small", "no_larger", "large", "random", "failing"}
    result = fold_constants(graph, keep=keep)
    assert {name for name in keep if result.node(name).op == "Const"} == {"small", "no_larger"}


def test_folding_stops_at_its_total_budget(monkeypatch):
    monkeypatch.setattr(
        constant_folding, "BUDGET", constant_folding.BUDGET._replace(total_size=1000)
    )
    with ag.Graph() as graph:
        keep = {ops.fill([100], float(number)).node.name for number in range(5)}
    assert op_names(fold_constants(graph, keep=keep)).count("Fill") == 3


async def test_a_fold_that_fails_on_a_branch_not_taken_does_no_harm():
    with ag.Graph() as graph:
        pred = ops.placeholder("bool", [])
        if_false, if_true = ops.switch(7, pred)
        with graph.control_dependencies([ops.identity(if_true)]):
            failing = ops.floor_div(1, 0, name="failing")
        result, _ = ops.merge([if_false, failing])
    async with ag.Session(graph) as session:
        assert await session.run(result, {pred: False}) == 7
        with pytest.raises(ag.errors.InvalidArgumentError, match="'failing'"):
            await session.run(result, {pred: True})


def test_regions_split_where_waiting_or_deadness_differs():
    with ag.Graph() as graph:
        a, b = recv("a"), recv("b")
        early = ops.neg(ops.neg(a, name="a1"), name="a2")
        both = ops.add(ops.add(early, b, name="ab1"), a, name="ab2")
        if_false, if_true = ops.switch(both, True)
        merged, _ = ops.merge([ops.neg(if_false, name="false"), ops.neg(if_true, name="true")])
        ops.neg(merged, name="after")
        ops.add(merged, if_true, name="after_if_true")
    regions = sorted(
        [node.name for node in each] for each in choose_regions(graph, lambda node: True)
    )
    assert regions == [
        ["a1", "a2"],
        ["ab1", "ab2"],
        ["after"],
        ["after_if_true"],
        ["false"],
        ["true"],
    ]


def test_readers_of_one_calls_outputs_share_a_region():
    with ag.Graph() as graph:
        for output in ops.call(divmod, 7, 2, dtype=["int32", "int32"]):
            ops.neg(output)
    assert [len(each) for each in choose_regions(graph, lambda node: True)] == [2]


def test_a_path_through_an_outside_node_splits_a_region():
    with ag.Graph() as graph:
        first = ops.neg(ops.placeholder("float32"), name="first")
        ops.add(first, ops.neg(first, name="outside"), name="last")
    regions = choose_regions(graph, lambda node: node.name in ("first", "last"))
    assert [[node.name for node in each] for each in regions] == [["first"], ["last"]]


def test_a_model_with_variables_fuses_into_one_region():
    with ag.Graph() as graph:
        x = ops.placeholder("float32")
        for _ in range(5):
            x = x * ops.variable("float32", []) + 1
        ops.identity(x, name="y")
    result = fuse_regions(graph, keep={"y"}, backend="python")
    assert op_names(result) == ["Identity", "Placeholder", FUSED_OP, *["VariableV2"] * 5]


async def test_a_stateful_node_that_only_has_control_readers_still_runs():
    ran = []
    with ag.Graph() as graph:
        effects = [call_cheap(lambda x: ran.append(x) or x, 1) for _ in range(2)]
        with graph.control_dependencies(effects):
            y = ops.constant(2) * 3
    async with ag.Session(graph) as session:
        assert [await session.run(y), await session.run(y)] == [6, 6]
    assert ran == [1] * 4


def test_passes_leave_their_input_alone_and_always_give_the_same_result():
    with ag.Graph() as graph:
        x = ops.placeholder("int32")
        first, second = ops.unpack(ops.constant([2, 3]), num=2)
        ops.identity(ops.identity(x) * first + x * second, name="y")
    before = dict(graph.nodes)
    once, twice = (fuse_rest(simplify_for_backend(graph, keep={"y"}), keep={"y"}) for _ in range(2))
    assert dict(graph.nodes) == before
    assert list(once.nodes) == list(twice.nodes)
    once, twice = (fuse_regions(graph, keep={"y"}, backend="python") for _ in range(2))
    assert list(once.nodes) == list(twice.nodes)
