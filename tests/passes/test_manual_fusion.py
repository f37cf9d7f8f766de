"""Fusing the nodes that the user chooses, and fused graphs in files."""

from dataclasses import replace

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import dtypes, errors, ops, passes
from asyncgraph._protos.fused_pb2 import RemoteFusedGraphExecuteInfo
from asyncgraph._protos.graph_pb2 import GraphDef
from asyncgraph.formats.regions import INFO_ATTR
from asyncgraph.graph.backend import FUSED_OP
from tests.support.backends import OnlyOps
from tests.support.random_graphs import RandomGraph
from tests.support.raw_nodes import node
from tests.support.sweeps import sampled

pytestmark = pytest.mark.one_loop


async def run(graph, fetches, feeds=None, **options):
    async with ag.Session(graph, **options) as session:
        return await session.run(fetches, feeds)


def contents(graph):
    """The names of the nodes inside each fused node."""
    regions = [each.attrs["region"] for each in graph.nodes.values() if each.op == FUSED_OP]
    return sorted(sorted(set(each.graph.nodes) - set(each.inputs)) for each in regions)


def reloaded(graph, path):
    graph.save(path)
    return ag.load_graph(path)


def chain(*names):
    with ag.Graph() as graph:
        value = ops.placeholder("float32", [None], name="x")
        for name in names:
            value = ops.neg(value, name=name)
    return graph


@pytest.mark.parametrize("seed", sampled(range(60), 3))
async def test_any_subset_of_a_random_graph_gives_the_same_values(seed, tmp_path):
    subject = RandomGraph(seed, size=40, with_probes=False)
    graph, choose = subject.graph, subject.random
    fetches = [each.name for each in (subject.tensors[-1], *choose.sample(subject.tensors, 4))]
    share = choose.choice([0.3, 0.7, 0.95, 1])
    names = [name for name in graph.nodes if choose.random() < share]
    before = dict(graph.nodes)
    backend = "process" if seed % 20 == 0 else "python"
    outputs = fetches if seed % 2 else [*fetches, subject.last_use]
    fused = passes.fuse_nodes(graph, names, inputs=subject.inputs, outputs=outputs, backend=backend)
    assert dict(graph.nodes) == before
    fused = reloaded(fused, tmp_path / ("fused.pbtxt" if seed % 10 == 1 else "fused.pb"))

    feeds = {tensor.name: value for tensor, value in subject.feeds().items()}
    expected = await run(graph, fetches, feeds, optimize=False)
    for optimize in (False, True):
        for got, want in zip(
            await run(fused, fetches, feeds, optimize=optimize), expected, strict=True
        ):
            np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-6, strict=True)


async def test_each_connected_part_becomes_a_node():
    fused = passes.fuse_nodes(chain(*"abcde"), [*"abde"])
    assert contents(fused) == [["a", "b"], ["d", "e"]]
    assert {"fused/0", "fused/1"} < set(fused.nodes)
    assert await run(fused, "e:0", {"x": [2]}) == -2


async def test_only_a_part_that_would_make_a_cycle_is_split():
    graph = chain("first", "outside")
    with graph:
        last = ops.add(graph.tensor("first"), graph.tensor("outside"), name="last")
        early = ops.square(graph.tensor("x"), name="early")
        ops.add(early, ops.neg(last, name="between"), name="late")
    fused = passes.fuse_nodes(graph, ["first", "last", "early", "late"])
    assert contents(fused) == [["early", "late"], ["first"], ["last"]]
    assert await run(fused, "late:0", {"x": [3]}) == 9


async def test_two_parts_that_need_each_other_are_split():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [], name="x")
        p, q = ops.neg(x, name="p"), ops.square(x, name="q")
        ops.add(p, ops.identity(q), name="p2"), ops.sub(q, ops.identity(p), name="q2")
    fused = passes.fuse_nodes(graph, ["p", "q", "p2", "q2"])
    assert len(contents(fused)) > 2
    assert await run(fused, ["p2:0", "q2:0"], {"x": 3}) == [6, 12]


async def test_nodes_with_several_outputs_and_other_dtypes_keep_their_names(tmp_path):
    with ag.Graph() as graph:
        text = ops.placeholder("string", [4], name="text")
        _, back = ops.split(0, text, num_split=2, name="halves")
        first, second = ops.unpack(back, num=2, name="items")
        ops.equal(first, second, name="same")
    fused = passes.fuse_nodes(graph, ["items", "same"], outputs=["items:1", "same"])
    fused = reloaded(fused, tmp_path / "fused.pb")
    assert fused.node("items").attrs["T"] == (dtypes.string, dtypes.string)
    feeds = {"text": [b"a", b"b", b"c\0", b"d"]}
    assert await run(fused, ["items:0", "items:1", "same:0"], feeds) == [b"c\0", b"d", False]


async def test_control_edges_lead_into_and_out_of_a_fused_node():
    with ag.Graph() as graph:
        handle = ops.var_handle_op(dtype="float32", shape=[])
        with graph.control_dependencies([ops.assign_variable_op(handle, 1.0, name="reset")]):
            add = ops.assign_add_variable_op(handle, 2.0, name="add")
        with graph.control_dependencies([add]):
            ops.read_variable_op(handle, dtype="float32", name="read")
    fused = passes.fuse_nodes(graph, ["add"], outputs=["read", "add"])
    assert fused.node("fused/0").control_inputs == ("reset",)
    assert fused.node("read").control_inputs == fused.node("add").control_inputs == ("fused/0",)
    assert await run(fused, "read:0", optimize=False) == 3


async def test_no_output_comes_to_need_anothers_side_effects_or_feeds():
    with ag.Graph() as graph:
        handle = ops.var_handle_op(dtype="float32", shape=[])
        ops.assign_variable_op(handle, 0.0, name="init")
        x = ops.placeholder("float32", [], name="x")
        with graph.control_dependencies([ops.assign_add_variable_op(handle, x)]):
            total = ops.read_variable_op(handle, dtype="float32", name="total")
        ops.sub(total, ops.placeholder("float32", [], name="label"), name="loss")
        ops.neg(x, name="plain")
    ends = ["init", "total", "loss", "plain"]
    async with ag.Session(passes.fuse_for_backend(graph, "python", outputs=ends)) as session:
        await session.run("init")
        assert [await session.run("total:0", {"x": 2}) for _ in range(2)] == [2, 4]
    with pytest.raises(errors.InvalidArgumentError, match="would run for outputs"):
        passes.fuse_by_border(graph, ["x"], ["total", "plain"], outputs=ends)


@pytest.mark.parametrize("border_seed", sampled(range(25), 3))
async def test_any_border_that_is_accepted_gives_the_same_values(border_seed):
    subject = RandomGraph(1000 + border_seed, size=15, with_probes=False)
    fetches = [each.name for each in subject.tensors[3:]]
    feeds = {tensor.name: value for tensor, value in subject.feeds().items()}
    expected, accepted = await run(subject.graph, fetches, feeds, optimize=False), 0
    for output in subject.random.sample(fetches, len(fetches)):
        try:
            fused = passes.fuse_by_border(
                subject.graph, subject.inputs, [output], inputs=feeds, outputs=fetches
            )
        except errors.InvalidArgumentError:
            continue
        for got, want in zip(
            await run(fused, fetches, feeds, optimize=False), expected, strict=True
        ):
            np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-6, strict=True)
        accepted += 1
        if accepted == 3:
            break
    assert accepted


@pytest.mark.parametrize("shape", [[], None])
async def test_a_border_around_one_result_of_a_cond_leaves_the_other_its_branches(shape):
    with ag.Graph() as graph:
        x, p = ops.placeholder("float32", shape, name="x"), ops.placeholder("bool", [], name="p")
        a, b = ops.cond(p, lambda: (x + 1, ops.constant(10)), lambda: (x - 1, ops.constant(20)))
        ops.square(a, name="a"), ops.identity(b, name="b")
    fused = passes.fuse_by_border(graph, ["x", "p"], ["a"], outputs=["a", "b"])
    results = [await run(fused, ["a:0", "b:0"], {"x": 2, "p": side}) for side in (True, False)]
    assert results == [[9, 10], [1, 20]]


async def test_one_of_several_outputs_can_be_an_input():
    with ag.Graph() as graph:
        ops.add(*ops.unpack([1.0, 2.0], num=2, name="pair"), name="y")
    assert await run(passes.simplify(graph, inputs=["pair:0"]), "y:0", {"pair:0": 10}) == 12
    with pytest.raises(errors.InvalidArgumentError, match="no tensor 'pair:4'"):
        passes.simplify(graph, inputs=["pair:4"])


async def test_the_shapes_seen_when_fusing_do_not_bind_a_run():
    graph = chain("a", "b")
    graph = passes.add_shape_attrs(graph, await ag.dry_run_properties(graph, {"x": [1.0]}))
    fused = passes.fuse_by_border(graph, ["x"], ["b"], require_shapes=True)
    assert fused.node("fused").attrs["region"].typical_inputs[0].shape == (1,)
    assert (await run(fused, "b:0", {"x": [1, 2, 3]})).tolist() == [1, 2, 3]


@pytest.mark.parametrize("backend", ["python", "process"])
async def test_a_border_can_enclose_whole_conds_and_loops(backend, tmp_path):
    with ag.Graph() as graph:
        n = ops.placeholder("int32", [], name="n")
        start = ops.cond(n > 2, lambda: n * 10, lambda: -n)
        _, total = ops.while_loop(lambda i, s: i < n, lambda i, s: (i + 1, s + i), [0, start])
        ops.identity(total, name="y")
    fused = passes.fuse_by_border(graph, ["n"], ["y"], outputs=["y"], backend=backend)
    assert set(fused.nodes) == {"n", "fused", "y"}
    async with ag.Session(reloaded(fused, tmp_path / "fused.pb")) as session:
        assert [await session.run("y:0", {"n": n}) for n in (2, 4)] == [-1, 46]


def test_borders_that_enclose_no_region():
    with ag.Graph() as graph:
        x, z = (ops.placeholder("float32", [2], name=name) for name in "xz")
        a = ops.neg(x, name="a")
        ops.add(a, z, name="both")
        ops.add(a, ops.square(a, name="around"), name="back")
        left, right = ops.unpack(x, num=2, name="pair")
        ops.add(left, right, name="sum")
        no, yes = ops.switch(x, ops.placeholder("bool", [], name="p"), name="switch")
        ops.neg(no, name="no"), ops.neg(yes, name="yes")
        noise = ops.random_uniform([2], dtype="float32", name="noise")
        ops.neg(noise, name="inner"), ops.square(noise, name="outer")
        ops.neg(ops.dequeue(ops.fifo_queue("float32"), name="take"), name="taken")

    for given, wanted, culprit in [
        (["x"], ["both"], "Placeholder 'z' is behind the outputs"),
        (["a"], ["a"], "'a' is on both sides"),
        (["x"], [], "no outputs"),
        (["pair:0"], ["sum"], "reads 'pair:1'"),
        (["x", "around"], ["a", "back"], "leaves it and comes back.*'around'"),
        (["x", "p"], ["yes"], "'yes:0' is inside a branch"),
        (["switch:0", "switch:1"], ["no", "yes"], "'no' is not live together"),
        ([], ["inner"], "'noise' is needed on both sides"),
        ([], ["taken"], "refuses a region with QueueDequeueV2 'take'"),
    ]:
        with pytest.raises(errors.InvalidArgumentError, match=culprit):
            passes.fuse_by_border(graph, given, wanted)
    with pytest.raises(errors.InvalidArgumentError, match="'x' has no shape attributes"):
        passes.fuse_by_border(graph, ["x"], ["a"], require_shapes=True)
    with pytest.raises(errors.InvalidArgumentError, match="no backend 'tpu'"):
        passes.fuse_nodes(graph, ["a"], backend="tpu")
    with pytest.raises(errors.NotFoundError, match="did you mean 'both'"):
        passes.fuse_nodes(graph, ["boht"])


async def test_a_backend_may_run_an_op_that_asyncgraph_lacks():
    class Cube(ag.Backend, ag.Program):
        def accepts(self, node, inputs):
            return node.op == "Cube"

        def setup(self, region):
            return self

        def run(self, inputs, context):
            return [inputs[0] ** 3]

    ag.register_backend("cube", Cube())
    nodes = [
        *chain().nodes.values(),
        node("c", "Cube", "x"),
        node("y", "Neg", "c", T=dtypes.float32),
    ]
    assert await run(passes.fuse_for_backend(ag.Graph(nodes), "cube"), "y:0", {"x": [2]}) == -8


def test_a_backend_that_is_not_enabled_fuses_nothing():
    backend = OnlyOps()
    backend.is_enabled = False
    ag.register_backend("off", backend)
    graph = chain("a", "b")
    assert passes.fuse_for_backend(graph, "off", outputs=["a"]).nodes == graph.nodes


async def test_placed_arguments_are_spelled_as_in_tensorflow_and_wait_for_a_match():
    graph = chain("a", "b")
    arguments = {"inputs": ["x"], "outputs": ["b"], "border_inputs": ["x"], "border_outputs": ["b"]}
    placed = passes.place_fusion(graph, backend="later", name="f", **arguments)
    roles = [each.attrs["_remote_fused_graph_node_type"] for each in placed.nodes.values()]
    assert roles == ["1,0,0,later,f:4,0,0", "0", "2,0,0:5,0,0"]
    assert not passes.is_fuse_ready(graph, ["x"])
    assert not passes.is_fuse_ready(placed, ["absent"])
    assert passes.is_fuse_ready(placed, "x:0")
    assert passes.is_fuse_ready(placed, placed.tensor("x"))
    with pytest.raises(errors.InvalidArgumentError, match="3 is not a tensor, a node or a name"):
        passes.is_fuse_ready(placed, 3)

    feeds = {"x": np.zeros(2, np.float32)}
    placed = passes.add_shape_attrs(placed, ag.infer_properties(placed, feeds))
    assert contents(passes.fuse_placed(placed, feeds)) == []
    ag.register_backend("later", OnlyOps())
    for other in ({}, {"a": feeds["x"]}, {"x": np.zeros(3, np.float32)}):
        assert contents(passes.fuse_placed(placed, other)) == []
    assert contents(passes.fuse_placed(placed, feeds)) == [["a", "b"]]

    with pytest.raises(errors.InvalidArgumentError, match="'x' lacks the attribute"):
        passes.fuse_placed(graph, feeds)
    bad = replace(placed.node("a"), attrs={"_remote_fused_graph_node_type": "4,zero"})
    with pytest.raises(errors.InvalidArgumentError, match="'a' has roles that cannot be read"):
        passes.fuse_placed(ag.Graph({**placed.nodes, "a": bad}.values()), feeds)


async def test_a_dry_run_sees_into_loops_branches_and_sizes_that_depend_on_data():
    with ag.Graph() as graph:
        n = ops.placeholder("int32", [], name="n")
        ops.fill([n], 1.0, name="filled")
        ops.while_loop(lambda i: i < n, lambda i: (ops.neg(i), ops.add(i, 1, name="step"))[1], [0])
        ops.cond(n > 0, lambda: n, lambda: -n)
    properties = await ag.dry_run_properties(graph, {"n": 3})
    assert properties.outputs("filled")[0].shape == (3,)
    assert [properties.outputs(name)[0].shape for name in graph.nodes if "step" in name] == [()]
    with ag.Graph() as graph:
        ops.placeholder("float32", name="vague")
    with pytest.raises(errors.InvalidArgumentError, match="'vague'"):
        passes.add_shape_attrs(graph, ag.infer_properties(graph))


def nested(info):
    info.remote_graph.node[1].op = FUSED_OP


@pytest.mark.parametrize(
    ("corrupt", "complaint"),
    [
        (lambda info: b"\xff\xff", "corrupt execute info"),
        (lambda info: b"", "lacks a backend or a graph"),
        (lambda info: info.graph_output_node_name.append("absent"), "no node 'absent'"),
        (lambda info: info.graph_input_node_name.append("x"), "distinct"),
        (lambda info: info.remote_graph.node[1].input.append("^b"), "cycle"),
        (nested, "another fused node"),
        (lambda info: setattr(info, "executor_name", "hexagon"), "no backend 'hexagon'"),
        (lambda info: info.graph_input_node_name.append("a"), "takes 2 inputs, not 1"),
        (lambda info: info.graph_output_node_name.append("a"), "gives 2 outputs, not 1"),
        (lambda info: info.graph_output_node_name.__setitem__(0, "b:3"), "no tensor 'b:3'"),
        (lambda info: setattr(info.remote_graph.node[1], "op", "IsNan"), "float32"),
        (lambda info: setattr(info.remote_graph.node[1], "op", "Mystery"), "refuses Mystery 'a'"),
        (lambda info: setattr(info.remote_graph.node[1], "op", "Exit"), "not inside a loop"),
    ],
)
async def test_corrupt_execute_info(corrupt, complaint, tmp_path):
    path = tmp_path / "fused.pb"
    passes.fuse_nodes(chain("a", "b"), ["a", "b"]).save(path)
    proto = GraphDef.FromString(path.read_bytes())
    (attr,) = [each.attr[INFO_ATTR] for each in proto.node if each.op == FUSED_OP]
    info = RemoteFusedGraphExecuteInfo.FromString(attr.s)
    data = corrupt(info)
    attr.s = info.SerializeToString() if data is None else data
    path.write_bytes(proto.SerializeToString())
    with pytest.raises(errors.InvalidArgumentError, match=complaint) as raised:
        await run(ag.load_graph(path), "b:0", {"x": [1]})
    assert "'fused/0'" in str(raised.value)


async def test_a_file_in_the_first_format_still_runs(tmp_path):
    """Its execute info is spelled out here, so that no change to the writer can hide a break."""
    placeholder = b"\n\x1d\n\x01x\x12\x0bPlaceholder*\x0b\n\x05dtype\x12\x020\x01"
    negation = b"\n\x0b\n\x01y\x12\x03Neg\x1a\x01x"
    info = b"\n," + placeholder + negation + b'\x12\x01x\x1a\x03y:0"\x06python*\x02hi'
    escaped = "".join(f"\\{byte:03o}" for byte in info)
    (tmp_path / "fused.pbtxt").write_text(f"""
        node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} }}
        node {{
          name: "f" op: "RemoteFusedGraphExecute" input: "x"
          attr {{ key: "Tinputs" value {{ list {{ type: DT_FLOAT }} }} }}
          attr {{ key: "Toutputs" value {{ list {{ type: DT_FLOAT }} }} }}
          attr {{ key: "serialized_remote_fused_graph_execute_info" value {{ s: "{escaped}" }} }}
        }}""")
    graph = reloaded(ag.load_graph(tmp_path / "fused.pbtxt"), tmp_path / "again.pb")
    assert graph.node("f").attrs["region"].parameters == b"hi"
    assert await run(graph, "f:0", {"x": 2}) == -2


async def test_simplifying_keeps_inputs_and_outputs_by_name():
    with ag.Graph() as graph:
        rate = ops.placeholder_with_default(0.5, shape=[], name="rate")
        ops.unpack(ops.constant([1.0, 2.0]) * 3, num=2, name="pair")
        ops.identity(ops.identity(rate * 2) + rate * 2, name="y")
    simple = passes.simplify(graph)
    assert [each.op for each in simple.nodes.values()].count("Mul") == 1
    assert await run(simple, ["pair:0", "pair:1", "y:0"], {"rate": 2}) == [3, 6, 8]
    with pytest.raises(errors.InvalidArgumentError, match="no pass 'magic'"):
        passes.simplify(graph, passes=["magic"])
