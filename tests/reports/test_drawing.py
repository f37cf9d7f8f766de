"""The layered layout, and the picture that a graph gives to a notebook."""

import itertools
import random
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import asyncgraph as ag
from asyncgraph.graph.node import Node, Port
from asyncgraph.reports.drawing.diagram import box_width, diagram_of, shortened
from asyncgraph.reports.drawing.layout import BOX_HEIGHT, Edge, lay_out
from asyncgraph.reports.drawing.svg import MAX_EDGES, MAX_NODES
from tests.support.sample_metadata import AWKWARD_NAMES
from tests.support.shared_models import graph_files, needs_shared_models

SVG = "{http://www.w3.org/2000/svg}"


def layout_of(count, pairs):
    return lay_out([100] * count, [Edge(*pair) for pair in pairs])


def crossings(layout):
    """Among edges that join the same two rows."""
    return sum(
        (a[0][1], a[-1][1]) == (b[0][1], b[-1][1])
        and (a[0][0] - b[0][0]) * (a[-1][0] - b[-1][0]) < 0
        for a, b in itertools.combinations([route.points for route in layout.routes], 2)
    )


def picture_of(graph):
    return ElementTree.fromstring(graph._repr_svg_().encode())


def texts(picture, tag="text"):
    return [each.text for each in picture.iter(SVG + tag)]


def node(name, op, *inputs, after=()):
    return Node(name, op, tuple(map(Port, inputs)), after)


@pytest.mark.parametrize("has_cycles", [False, True])
@pytest.mark.parametrize("seed", range(15))
def test_edges_join_their_boxes_and_nothing_overlaps(seed, has_cycles):
    chance = random.Random(seed)
    widths = [2 * chance.randint(20, 100) for _ in range(chance.randint(2, 60))]
    pairs = [chance.sample(range(len(widths)), 2) for _ in range(chance.randint(1, 100))]
    edges = [Edge(*(pair if has_cycles else sorted(pair))) for pair in pairs]
    layout = lay_out(widths, edges)

    for box in layout.boxes:
        assert 0 <= box.left <= layout.width - box.width
        assert 0 <= box.top <= layout.height - BOX_HEIGHT
    for a, b in itertools.combinations(sorted(layout.boxes), 2):
        assert abs(a.top - b.top) > BOX_HEIGHT or a.left + a.width < b.left
    for edge, route in zip(edges, layout.routes, strict=True):
        source, target = layout.boxes[edge.source], layout.boxes[edge.target]
        assert has_cycles or source.top < target.top
        for box, (x, y) in ((source, route.points[0]), (target, route.points[-1])):
            assert box.left < x < box.left + box.width
            assert y in (box.top, box.top + BOX_HEIGHT)
        for (x0, y0), (x1, y1) in itertools.pairwise(route.points):
            for box in layout.boxes:
                if min(y0, y1) <= box.top < max(y0, y1):
                    assert x0 == x1
                    assert not box.left <= x0 <= box.left + box.width


def test_a_deep_chain_is_a_straight_line():
    layout = layout_of(5000, itertools.pairwise(range(5000)))
    assert len({box.left for box in layout.boxes}) == 1
    assert len({box.top for box in layout.boxes}) == 5000


def test_branches_are_reordered_so_that_they_do_not_cross():
    # Depth first, 0 comes before 1 and 2, although it shares a reader with each.
    assert crossings(layout_of(5, [(0, 3), (1, 3), (0, 4), (2, 4)])) == 0


def test_a_side_branch_sits_just_above_its_reader():
    boxes = layout_of(8, [*itertools.pairwise(range(6)), (6, 7), (7, 5)]).boxes
    assert (boxes[6].top, boxes[7].top) == (boxes[3].top, boxes[4].top)


def test_a_wide_fan_becomes_a_block():
    branches = range(1, 2000)
    layout = layout_of(2001, [*((0, b) for b in branches), *((b, 2000) for b in branches)])
    assert 1 / 3 < layout.width / layout.height < 3
    assert not any(route.is_direct for route in layout.routes)


def test_an_unrolled_recurrence_stays_narrow_and_shares_one_line_for_its_weight():
    weight, steps = 0, range(1, 1800, 6)
    cell = [(0, 1), (1, 2), (1, 3), (2, 4), (3, 5), (4, 5), (5, 6), (4, 10)]
    pairs = [(step + a, step + b) for step in steps for a, b in cell]
    layout = layout_of(1806, [*pairs, *((weight, step) for step in steps)])
    assert layout.width < 1000
    assert not any(route.is_direct for route in layout.routes)


def test_long_edges_beyond_the_budget_are_drawn_directly():
    nested = [(index, 999 - index) for index in range(499)]
    layout = layout_of(1000, [*itertools.pairwise(range(1000)), *nested])
    assert layout.routes[-499].is_direct  # the longest
    assert not layout.routes[-1].is_direct


def test_only_the_back_edge_of_a_loop_points_up():
    with ag.Graph() as graph:
        ag.ops.while_loop(lambda i: i < 3, lambda i: [i + 1], [0])
    nodes, edges = diagram_of(graph.nodes, fold_constants=False)
    routes = lay_out([100] * len(nodes), edges).routes
    upward = [e for e, r in zip(edges, routes, strict=True) if r.points[0][1] > r.points[-1][1]]
    assert [(nodes[a].op, nodes[b].op, kind) for a, b, kind in upward] == [
        ("NextIteration", "Merge", "back")
    ]


def test_a_folded_constant_leaves_its_reader_tied_to_what_it_waited_for():
    graph = ag.Graph(
        [
            node("pivot", "NoOp"),
            node("read", "Const", after=("pivot",)),
            node("unread", "Const"),
            node("reader", "Neg", "read"),
        ]
    )
    nodes, edges = diagram_of(graph.nodes, fold_constants=True)
    assert [each.name for each in nodes] == ["pivot", "unread", "reader"]
    assert edges == [Edge(0, 2, "control")]


def test_a_long_label_keeps_its_end_and_wide_characters_get_more_room():
    assert shortened("scope/" * 20 + "MatMul", 10) == "…pe/MatMul"
    assert shortened("入" * 20, 10) == "…" + "入" * 4
    assert box_width("入力") == box_width("four")


def test_a_graph_shows_its_names_ops_and_shapes():
    with ag.Graph() as graph:
        ag.ops.relu(ag.ops.placeholder("float32", [None, 3], name="x"), name="y")
    assert texts(picture_of(graph)) == [
        "2 nodes",
        *("x", "Placeholder float32[?, 3]"),
        *("y", "Relu float32[?, 3]"),
    ]


def test_an_empty_graph_says_so():
    assert texts(picture_of(ag.Graph())) == ["0 nodes"]


def test_a_graph_that_cannot_run_is_drawn_all_the_same():
    graph = ag.Graph(
        [
            node("new", "FromTheFuture"),
            node("orphan", "Neg", "missing"),
            node("hen", "Neg", "egg"),
            node("egg", "Neg", "hen"),
            node("itself", "Neg", "itself"),
            node("too_many", "Neg", "new", "new"),
            node("bare", "Const"),
        ]
    )
    picture = picture_of(graph)
    assert texts(picture, "title") == list(graph.nodes)
    assert "FromTheFuture (unsupported)" in texts(picture)


def test_names_stay_text_in_a_picture():
    picture = picture_of(ag.Graph(Node(name, name) for name in AWKWARD_NAMES))
    shown = list(AWKWARD_NAMES.values())
    assert texts(picture, "title") == texts(picture)[1::2] == shown
    assert texts(picture)[2::2] == [f"{each} (unsupported)" for each in shown]
    tags = {each.tag.removeprefix(SVG) for each in picture.iter()}
    assert tags == {"svg", "g", "rect", "text", "title"}


def test_a_huge_graph_is_drawn_in_part_and_says_so():
    graph = ag.Graph(node(f"n{i}", "Neg", f"n{i + 1}") for i in range(50_000))
    picture = picture_of(graph)
    assert texts(picture)[0] == f"50,000 nodes; only the first {MAX_NODES} are drawn"
    assert len(texts(picture, "title")) == MAX_NODES


def test_a_dense_graph_is_drawn_with_some_of_its_edges_and_says_so():
    names = [f"n{i}" for i in range(100)]
    picture = picture_of(ag.Graph(node(n, "Dense", *names[:i]) for i, n in enumerate(names)))
    assert "only the first 1,500 edges are drawn" in texts(picture)[0]
    assert len(list(picture.iter(SVG + "path"))) == 2 * MAX_EDGES  # with their arrowheads


@needs_shared_models
@pytest.mark.parametrize("path", graph_files(), ids=lambda path: path.parent.name)
def test_public_models_are_drawn(path):
    graph = ag.load_graph(path)
    first = itertools.islice(graph.nodes.values(), MAX_NODES)
    assert set(texts(picture_of(graph), "title")) >= {n.name for n in first if n.op != "Const"}


def test_importing_loads_nothing_that_draws():
    code = "import sys, asyncgraph; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120).split()
    assert "asyncgraph.graph.graph" in modules
    assert not [name for name in modules if ".drawing" in name or ".page_" in name]
