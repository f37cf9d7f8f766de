"""The cases of TensorFlow's tests of fused subgraphs. Each fused graph is also saved and run."""

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import dtypes, ops, passes
from asyncgraph._protos.fused_pb2 import RemoteFusedGraphExecuteInfo
from asyncgraph.formats.graph_def import encode_graph
from asyncgraph.formats.regions import encode_region
from asyncgraph.graph.backend import FUSED_OP
from tests.support.backends import OnlyOps
from tests.support.raw_nodes import const, node

pytestmark = pytest.mark.one_loop

BACKEND = "remote_graph_executor_name"
MUL_BACKEND = "fuse_test_remote_fused_graph_executor0"
CONST_MUL_BACKEND = "fuse_test_remote_fused_graph_executor1"
NAME = "remote_fused_graph_node_names"
ENDS = {"inputs": ["A"], "outputs": ["K"]}
FEEDS = {"A": np.zeros((1, 1, 1, 1), np.float32)}
SCALAR = ag.TensorSpec(dtypes.float32, ())

ag.register_backend(BACKEND, OnlyOps())
ag.register_backend(MUL_BACKEND, OnlyOps("Mul"))
ag.register_backend(CONST_MUL_BACKEND, OnlyOps("Const", "Mul"))


def add_graph():
    a, b = const("A", 2, dtypes.float32), const("B", 3, dtypes.float32)
    return ag.Graph([a, b, node("A_PLUS_B", "Add", "A", "B")])


def multiple_add_graph(muls=""):
    constants = [const(name, np.ones((1, 1, 1, 1)), dtypes.float32) for name in "ABCDE"]
    sums = [
        node(name, "Mul" if name in muls else "Add", x, y)
        for name, x, y in ["FAB", "GDE", "HFC", "ICG", "JHI", "KJG"]
    ]
    return ag.Graph(constants + sums)


async def with_shapes(graph, feeds):
    return passes.add_shape_attrs(graph, await ag.dry_run_properties(graph, feeds, zeros=True))


async def run(graph, fetches, feeds):
    async with ag.Session(graph, optimize=False) as session:
        return await session.run(fetches, feeds)


@pytest.fixture
def check(tmp_path):
    """`left` has a letter for each node that must be left, with R for the fused one."""

    async def check(graph, result, count, left):
        assert len(graph.nodes) == 11
        assert len(result.nodes) == count
        letters = ["R" if each.op == FUSED_OP else each.name for each in result.nodes.values()]
        assert sorted(letters) == sorted(left)
        result.save(tmp_path / "fused.pb")
        for value in (1, 5):  # In TensorFlow, feeding A would often change nothing.
            feeds = {"A": np.full((1, 1, 1, 1), value)}
            expected = await run(graph, "K:0", feeds)
            for each in (result, ag.load_graph(tmp_path / "fused.pb")):
                np.testing.assert_array_equal(await run(each, "K:0", feeds), expected, strict=True)

    return check


async def test_dry_run_add_graph_a():
    assert await ag.dry_run(add_graph(), {"A": 1.0}, ["B", "A_PLUS_B"]) == [3, 4]


async def test_dry_run_add_graph_a_uninitialized():
    feeds = {"A": np.float32("nan")}
    assert await ag.dry_run(add_graph(), feeds, ["B", "A_PLUS_B"], zeros=True) == [3, 3]


async def test_dry_run_add_graph_ab():
    assert await ag.dry_run(add_graph(), {"A": 2.0, "B": 3.0}, ["A_PLUS_B"]) == [5]


async def test_dry_run_add_graph_for_all_nodes():
    graph = add_graph()
    properties = await ag.dry_run_properties(graph, {"A": 1.0})
    assert [properties.outputs(name) for name in graph.nodes] == [[SCALAR]] * 3


async def test_propagate_and_build_tensor_shape_map():
    graph = add_graph()
    properties = ag.infer_properties(graph, {"A": 2.0, "B": 3.0})
    assert [properties.outputs(name) for name in graph.nodes] == [[SCALAR]] * 3
    noted = passes.add_shape_attrs(graph, properties)
    for name in ("B", "A_PLUS_B"):
        attrs = noted.node(name).attrs
        assert attrs["_default_remote_graph_output_data_types"] == (dtypes.float32,)
        assert [shape.dims for shape in attrs["_default_remote_output_shapes"]] == [()]
    assert await run(noted, "A_PLUS_B:0", {}) == 5


async def test_build_remote_fused_graph_execute_info_with_shape_inference():
    graph = await with_shapes(add_graph(), {"A": 2.0, "B": 3.0})
    region = passes.make_region(graph, ["A", "B"], ["A_PLUS_B"], require_shapes=True)
    info = RemoteFusedGraphExecuteInfo.FromString(encode_region(region, encode_graph))
    assert len(info.default_graph_input_tensor_shape) == 2
    assert len(info.default_graph_output_tensor_shape) == 1
    assert len(info.remote_graph.node) == len(graph.nodes)
    with ag.Graph() as outer:
        (total,) = ops.fused(region, [20, 22])
    assert (len(total.node.attrs["Tinputs"]), len(total.node.attrs["Toutputs"])) == (2, 1)
    assert await run(outer, total, {}) == 42


async def test_build_remote_fused_graph_execute_op_node():
    graph = add_graph()
    region = passes.make_region(graph, ["A", "B"], ["A_PLUS_B"], backend=BACKEND)
    (total,) = ops.fused(region, [graph.tensor("A"), graph.tensor("B")], name="fused_name")
    assert total.node.op == FUSED_OP
    assert await run(graph, "fused_name:0", {"A": 10}) == 13


BORDERS = [("HI", "J"), ("FCG", "J"), ("ABCDE", "J"), ("ABCDE", "K"), ("F", "H")]


def test_extract_subgraph_nodes():
    graph = multiple_add_graph()
    clusters = [passes.cluster_by_border(graph, [*given], [*wanted]) for given, wanted in BORDERS]
    nodes = ["".join(sorted(cluster.nodes)) for cluster in clusters]
    assert nodes == ["J", "HIJ", "FGHIJ", "FGHIJK", "CH"]


def test_clusterize_nodes():
    def borders(names):
        clusters = passes.connected_clusters(multiple_add_graph(), [*names])
        return [tuple(map(sorted, (each.inputs, each.outputs))) for each in clusters]

    assert borders("J") == [(["H:0", "I:0"], ["J:0"])]
    assert borders("HIJ") == [(["C:0", "F:0", "G:0"], ["J:0"])]
    assert borders("FCGHIJ") == [(["A:0", "B:0", "D:0", "E:0"], ["G:0", "J:0"])]
    assert len(borders("ABCDE")) == 5
    assert len(borders("ABDEFG")) == 2


async def test_build_subgraph_def_by_in_out():
    graph = multiple_add_graph()
    for (given, wanted), size in zip(BORDERS, [3, 6, 10, 11, 3], strict=True):
        cluster = passes.cluster_by_border(graph, [*given], [wanted])
        subgraph = passes.cluster_subgraph(graph, cluster)
        assert len(subgraph.nodes) == size
        assert list(subgraph.nodes) == sorted(subgraph.nodes)
        feeds = await run(graph, {name: f"{name}:0" for name in given}, {})
        assert await run(subgraph, f"{wanted}:0", feeds) == await run(graph, f"{wanted}:0", {})


@pytest.mark.parametrize(
    ("given", "wanted", "count", "left"),
    [
        pytest.param("HI", "J", 11, "ABCDEFGHIRK", id="HI_J"),
        pytest.param("FCG", "J", 9, "ABCDEFGRK", id="FCG_J"),
        pytest.param("ABCDE", "J", 8, "ABCDEGRK", id="ABCDE_J"),
        pytest.param("ABCDE", "K", 7, "ABCDERK", id="ABCDE_K"),
    ],
)
async def test_fuse_subgraph_by_in_out(given, wanted, count, left, check):
    graph = await with_shapes(multiple_add_graph(), FEEDS)
    result = passes.fuse_by_border(
        graph, [*given], [wanted], name=NAME, backend=BACKEND, require_shapes=True, **ENDS
    )
    assert [port.node for port in result.node(NAME).inputs] == [*given]
    await check(graph, result, count, left)


@pytest.mark.parametrize(
    ("names", "count", "left"),
    [
        pytest.param("H", 11, "ABCDEFGIJKR", id="H"),
        pytest.param("HIJ", 9, "ABCDEFGRK", id="HIJ"),
        pytest.param("CFGHIJ", 6, "ABDERK", id="CFGHIJ"),
        pytest.param("ABCDEFGHIJ", 3, "ARK", id="ABCDEFGHIJ"),
        pytest.param("ABCDEFGHIJK", 3, "ARK", id="ABCDEFGHIJK"),
    ],
)
async def test_fuse_subgraph_by_nodes(names, count, left, check):
    graph = multiple_add_graph()
    result = passes.fuse_nodes(graph, [*names], prefix=NAME, backend=BACKEND, **ENDS)
    assert result.node(f"{NAME}/0").op == FUSED_OP
    assert result.node("K").op == ("Identity" if "K" in names else "Add")
    await check(graph, result, count, left)


@pytest.mark.parametrize(
    ("muls", "op_types", "count", "left"),
    [
        pytest.param("HIJ", ["Mul"], 9, "ABCDEFGRK", id="HIJ"),
        pytest.param("FGHIJ", ["Const", "Mul"], 3, "ARK", id="FGHIJ"),
    ],
)
async def test_fuse_subgraph_by_op_types(muls, op_types, count, left, check):
    graph = multiple_add_graph(muls)
    result = passes.fuse_op_types(graph, op_types, prefix=NAME, backend=BACKEND, **ENDS)
    await check(graph, result, count, left)


@pytest.mark.parametrize(
    ("muls", "backend", "count", "left"),
    [
        pytest.param("HIJ", MUL_BACKEND, 9, "ABCDEFGRK", id="HIJ"),
        pytest.param("FGHIJ", CONST_MUL_BACKEND, 3, "ARK", id="FGHIJ"),
    ],
)
async def test_fuse_subgraph_by_executor(muls, backend, count, left, check):
    graph = multiple_add_graph(muls)
    await check(graph, passes.fuse_for_backend(graph, backend, **ENDS), count, left)


def border(given, wanted):
    return {"border_inputs": [*given], "border_outputs": [*wanted]}


@pytest.mark.parametrize(
    ("muls", "arguments", "count", "left"),
    [
        pytest.param("", {"names": ["H"]}, 11, "ABCDEFGIJKR", id="H"),
        pytest.param("", {"names": [*"CFGHIJ"]}, 6, "ABDERK", id="CFGHIJ"),
        pytest.param("", {"names": [*"ABCDEFGHIJK"]}, 3, "ARK", id="ABCDEFGHIJK"),
        pytest.param("", border("HI", "J"), 11, "ABCDEFGHIRK", id="HI_J"),
        pytest.param("", border("FCG", "J"), 9, "ABCDEFGRK", id="FCG_J"),
        pytest.param("", border("ABCDE", "K"), 7, "ABCDERK", id="ABCDE_K"),
        pytest.param("HIJ", {"op_types": ["Mul"]}, 9, "ABCDEFGRK", id="MUL_HIJ"),
        pytest.param("FGHIJ", {"op_types": ["Const", "Mul"]}, 3, "ARK", id="CONST_MUL_FGHIJ"),
    ],
)
async def test_place_and_fuse(muls, arguments, count, left, check):
    graph = multiple_add_graph(muls)
    placed = passes.place_fusion(graph, name=NAME, backend=BACKEND, **ENDS, **arguments)
    assert passes.is_fuse_ready(placed, FEEDS)
    placed = await with_shapes(placed, FEEDS)
    await check(placed, passes.fuse_placed(placed, FEEDS), count, left)
