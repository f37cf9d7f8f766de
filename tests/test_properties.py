"""Static properties: what is inferred, and that it never contradicts a run."""

import itertools
import threading

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.analysis import inference
from asyncgraph.analysis.properties import GraphProperties
from asyncgraph.graph.binding import BoundNode
from asyncgraph.graph.builder import build
from asyncgraph.graph.graph import add_node
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS, Elements
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.passes.properties import infer_properties
from asyncgraph.shapes import compatible
from asyncgraph.values import Handle, to_value
from benchmarks.graph_text import const, function, load, node
from tests.handle_cases import all_scenarios
from tests.op_cases import all_cases, assert_same, build_case
from tests.random_graphs import RandomGraph
from tests.shared_models import load_case, needs_shared_models
from tests.test_functions import DOUBLE, INT, INTS, NEGATE, SEVEN, call, doubling_calls, func
from tests.test_models import MODELS

pytestmark = pytest.mark.one_loop

# With the nodes that must run first. The last one's random weights are not TensorFlow's.
MODELS_THAT_RUN = dict.fromkeys(MODELS, ()) | {"keras_lstm_seeded_initializer": ("init",)}

FLOATS = {"element_dtype": "float32"}
MATRIX = node("x", "Placeholder", dtype=INT, shape="shape { dim { size: -1 } dim { size: 3 } }")


def spec_of(tensor, feeds=None, **options):
    return infer_properties(tensor.graph, feeds, **options).outputs(tensor.node)[tensor.port.output]


def shape_of(build_tensor):
    with ag.Graph():
        return spec_of(build_tensor()).shape


def floats(*shape):
    return ops.placeholder("float32", shape)


def unknown_size():
    return ops.placeholder("int32", [])


# Agreement with runs


def assert_describes(spec, value, name):
    if isinstance(value, Handle):
        assert spec.dtype.kind == "handle", name
        assert compatible(spec.shape, ()), name
        return
    value = to_value(value)
    assert spec.dtype == value.dtype, name
    assert compatible(spec.shape, value.shape), name
    if spec.value is not None:
        assert_same(spec.value, value)


@pytest.fixture
def computed(monkeypatch):
    """What each kernel gives, by node, which shows even the tensors inside loops."""
    results, plain_kernel = [], BoundNode.kernel

    def watched_kernel(bound):
        kernel = plain_kernel(bound)
        if bound.op.is_gate or bound.op.touches_refs or not bound.output_args:
            return kernel

        def run(*inputs, **context):
            result = kernel(*inputs, **context)
            if "planner" not in threading.current_thread().name:  # which tries stand-in values
                results.append((bound.node.name, result if bound.op.returns_sequence else [result]))
            return result

        return run

    monkeypatch.setattr(BoundNode, "kernel", watched_kernel)
    return results


async def fetch_what_can_be(session, names, feeds):
    """The values of those tensors that are neither dead, inside a loop nor in need of more."""
    try:
        return await session.run({name: name for name in names}, feeds, timeout=20)
    except (errors.InvalidArgumentError, errors.UnimplementedError, errors.FailedPreconditionError):
        if len(names) == 1:
            return {}
    first = await fetch_what_can_be(session, names[: len(names) // 2], feeds)
    return first | await fetch_what_can_be(session, names[len(names) // 2 :], feeds)


async def check_against_runs(graph, feeds, computed, names=None, init=()):
    """Fetch `names`, or else every tensor. Gives the names of those that could be fetched."""
    inner = {key: value for key, value in feeds.items() if graph.tensor(key).node.inputs}
    views = [infer_properties(graph, given) for given in (feeds, inner)]
    if names is None:
        names = [f"{name}:{i}" for name in graph.nodes for i in range(len(views[0].outputs(name)))]
    computed.clear()
    async with ag.Session(graph, optimize=False) as session:
        await session.run(list(init))
        fetched = await fetch_what_can_be(session, names, feeds)
    seen = [(Port.parse(name), value) for name, value in fetched.items()]
    for name, values in computed:
        if name in graph.nodes:
            seen += [(Port(name, output), value) for output, value in enumerate(values)]
    for properties, (port, value) in itertools.product(views, seen):
        assert_describes(properties.outputs(port.node)[port.output], value, str(port))
    return set(fetched)


@needs_shared_models
@pytest.mark.parametrize("name", MODELS_THAT_RUN)
async def test_nothing_inferred_of_a_model_contradicts_its_run(name, computed):
    model = load_case(name)
    graph, init = ag.load_graph(model.path), MODELS_THAT_RUN[name]
    fetched = await check_against_runs(graph, model.feeds, computed, init=init)
    assert fetched >= set(model.expected)


@pytest.mark.parametrize("seed", range(60))
async def test_nothing_inferred_of_a_random_graph_contradicts_its_run(seed, computed):
    subject = RandomGraph(seed, size=40)
    feeds = {tensor.name: value for tensor, value in subject.feeds().items()}
    names = [tensor.name for tensor in subject.tensors]
    assert await check_against_runs(subject.graph, feeds, computed, names) == set(names)


@pytest.mark.parametrize("scenario", [s for s in all_scenarios() if not s.fails], ids=str)
async def test_what_a_handle_is_said_to_hold_is_what_comes_out(scenario):
    graph, fetches = scenario.graph_and_fetches()
    async with ag.Session(graph) as session:
        for name, value in zip(fetches, await session.run(fetches), strict=True):
            assert_describes(spec_of(graph.tensor(name)), value, name)


def with_hidden_entries(value, hidden):
    """A tensor of `value` whose entries at the flat positions in `hidden` come from feeds."""
    entries = [
        ops.placeholder_with_default(entry, shape=[]) if position in hidden else ops.constant(entry)
        for position, entry in enumerate(value.flat)
    ]
    return ops.reshape(ops.pack(entries), np.int32(value.shape))


def is_small(value):
    return 0 < value.size <= 12 and not value.dtype.hasobject


def rows_of_ops_that_take_partial_values():
    for row in all_cases():
        op = OPS[row.op]
        if not row.fails and (
            op.elements is not Elements.MIXED or any(a.is_host for a in op.inputs)
        ):
            yield row


@pytest.mark.parametrize("row", list(rows_of_ops_that_take_partial_values()), ids=str)
async def test_hiding_entries_of_an_input_never_makes_an_op_claim_something_false(row):
    graph, outputs, _ = build_case(row, "values")
    async with ag.Session(graph) as session:
        values = await session.run(outputs)

    def tensor_for(value, is_chosen, hidden):
        if isinstance(value, list):
            return [tensor_for(each, is_chosen, hidden) for each in value]
        hides = is_chosen and is_small(value)
        return with_hidden_entries(value, hidden) if hides else ops.constant(value)

    for chosen, hidden in itertools.product(range(len(row.inputs)), [{0}, {1, 2}]):
        with ag.Graph() as graph:
            inputs = [tensor_for(value, i == chosen, hidden) for i, value in enumerate(row.inputs)]
            outputs = build(row.op, inputs, row.attrs)
        name = (outputs[0] if isinstance(outputs, tuple) else outputs).node.name
        specs = inference.infer_outputs(graph, {}, {})[name]
        for spec, value in zip(specs, values, strict=True):
            assert_describes(spec, value, (chosen, hidden))
            if spec.partial is not None:
                is_known = ~spec.partial.is_unknown
                assert_same(spec.partial.numbers[is_known], value[is_known])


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


# Shape values


def concat(*vectors):
    return ops.concat(list(vectors), 0)


def transposed_convolution(sizes):
    return ops.conv2d_backprop_input(
        sizes, floats(1, 1, 5, 2), floats(None, 2, 3, 2), strides=[1, 2, 2, 1], padding="SAME"
    )


def scaled(sizes, factor):
    return ops.cast(ops.cast(sizes, DstT="float32") * factor, DstT="int32")


# `sizes` is the shape of a tensor of shape [?, 4, 6].
SHAPES_FROM_SIZES = {
    "Identity": (lambda sizes: ops.fill(ops.identity(sizes), 0), (None, 4, 6)),
    "StridedSlice": (lambda sizes: ops.fill(sizes[::-2], 0), (6, None)),
    "Pack": (lambda sizes: ops.fill([sizes[2], sizes[0], 7], 0), (6, None, 7)),
    "Unpack": (lambda sizes: ops.fill(ops.unpack(sizes, num=3)[:2], 0), (None, 4)),
    "Slice": (lambda sizes: ops.fill(ops.slice(sizes, [0], [2]), 0), (None, 4)),
    "Concat": (lambda sizes: ops.fill(concat([2], sizes), 0), (2, None, 4, 6)),
    "Gather": (lambda sizes: ops.fill(ops.gather(sizes, [2, 0], 0), 0), (6, None)),
    "Gather at unknown": (lambda sizes: ops.fill(ops.gather([5] * 7, sizes, 0), 0), (None,) * 3),
    "Cast": (lambda sizes: ops.fill(scaled(sizes, 1.5), 0), (None, 6, 9)),
    "arithmetic": (lambda sizes: ops.fill(24 // (sizes - 1) + [1, 2, 3], 0), (None, 10, 7)),
    "Prod": (lambda sizes: ops.fill([ops.reduce_prod(sizes[1:], 0)], 0), (24,)),
    "Prod of unknown": (lambda sizes: ops.fill([ops.reduce_prod(sizes, 0)], 0), (None,)),
    "Size": (lambda sizes: ops.fill([ops.size(sizes), ops.rank(sizes)], 0), (3, 1)),
    "Reshape": (lambda sizes: ops.reshape(floats(None), sizes), (None, 4, 6)),
    "Reshape by count": (lambda sizes: ops.reshape(floats(48), sizes), (2, 4, 6)),
    "Reshape to vector": (lambda sizes: ops.reshape(floats(2, 5), sizes[:1]), (10,)),
    "Reshape with -1": (
        lambda sizes: ops.reshape(floats(48), concat(sizes[:2], [-1])),
        (None, 4, None),
    ),
    "Tile": (lambda sizes: ops.tile(floats(2, 2, None), sizes), (None, 8, None)),
    "Slice by": (lambda sizes: ops.slice(floats(9, 9, 9), [0, 0, 0], sizes), (None, 4, 6)),
    "index by": (lambda sizes: floats(9, 5, 5, 9)[: sizes[0], ..., sizes[1] :], (None, 5, 5, 5)),
    "Pad": (lambda sizes: ops.pad(floats(1, 1), [[sizes[0], 1], [sizes[1], 1]], 0.0), (None, 6)),
    "SplitV": (lambda sizes: ops.split_v(floats(None), sizes, 0, num_split=3)[1], (4,)),
    "Transpose": (lambda sizes: ops.transpose(floats(7, 8), sizes[:2] - 3), (None, 8)),
    "random": (lambda sizes: ops.random_uniform(sizes, dtype="float32"), (None, 4, 6)),
    "BroadcastTo": (lambda sizes: ops.broadcast_to(1.0, sizes), (None, 4, 6)),
    "convolution": (lambda sizes: transposed_convolution(concat(sizes, [5])), (None, 4, 6, 5)),
    "Switch": (lambda sizes: ops.fill(ops.switch(sizes, True)[1], 0), (None, 4, 6)),
}


@pytest.mark.parametrize("name", SHAPES_FROM_SIZES)
def test_partly_known_sizes_are_followed(name):
    make, expected = SHAPES_FROM_SIZES[name]
    assert shape_of(lambda: make(ops.shape(floats(None, 4, 6)))) == expected


def test_the_sizes_of_several_tensors_are_followed():
    def filled():
        return ops.fill(concat(*build("ShapeN", [[floats(None, 2), floats(3)]], {})), 0)

    assert shape_of(filled) == (None, 2, 3)


def test_a_partly_known_value_is_not_reported_as_a_value():
    with ag.Graph():
        sizes = ops.shape(floats(None, 4))
        assert spec_of(sizes).value is None
        assert spec_of(sizes[1]).value == 4


def test_only_small_pure_results_that_succeed_are_evaluated():
    with ag.Graph():
        assert spec_of(ops.reduce_sum(ops.fill([10, 10], 2), [0, 1])).value == 200
        for tensor in (
            ops.fill([100_000, 100_000], 2),
            ops.random_uniform([2], dtype="float32"),
            ops.constant(1) // 0,
            build("Add", [ops.constant(b"a"), ops.constant(b"b")], {}),
        ):
            assert spec_of(tensor).value is None


def test_evaluation_stops_when_the_graphs_allowance_is_spent(monkeypatch):
    monkeypatch.setattr("asyncgraph.analysis.evaluation.MAX_TOTAL_ELEMENTS", 25)
    with ag.Graph():
        filled = [ops.fill([10], 1) for _ in range(3)]
    assert [spec_of(each).value is not None for each in filled] == [True, True, False]


# Control flow


def test_a_cond_gives_what_its_branches_have_in_common():
    def chosen():
        pred = ops.placeholder("bool", [])
        return ops.cond(pred, lambda: ops.fill([2, 3], 0), lambda: ops.fill([4, 3], 0))

    assert shape_of(chosen) == (None, 3)


def loop(body, *initial):
    """Nothing is declared of the variables' shapes, so all must be inferred."""
    going = ops.placeholder("bool", [])
    return ops.while_loop(lambda *_: going, body, initial, shape_invariants=[None] * len(initial))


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
    monkeypatch.setattr(inference, "MAX_SWEEPS", 1)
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


# What handles hold


def test_variables_have_their_declared_shapes():
    with ag.Graph():
        handle = ops.var_handle_op(dtype="float32", shape=[None, 4])
        (in_loop,) = loop(lambda _: [ops.read_variable_op(handle, dtype="float32")], floats(2, 4))
        tensors = [
            ops.identity(ops.variable("float32", [None, 4])),
            ops.read_variable_op(ops.identity(handle), dtype="float32"),
            ops.resource_gather(handle, ops.placeholder("int32", [None]), dtype="float32"),
            ops.fill(ops.variable_shape(handle), 0.0),
            in_loop,
        ]
    assert [spec_of(each).shape for each in tensors] == [(None, 4)] * 5


def test_a_queue_gives_its_declared_shapes():
    with ag.Graph():
        queue = ops.fifo_queue(["float32", "int32"], [[2], []])
        takes = [
            ops.dequeue(queue),
            ops.dequeue_many(queue, 5),
            ops.dequeue_many(queue, unknown_size()),
            ops.dequeue_up_to(queue, 5),
        ]
    assert [[spec_of(each).shape for each in item] for item in takes] == [
        [(2,), ()],
        [(5, 2), (5,)],
        [(None, 2), (None,)],
        [(None, 2), (None,)],
    ]


def test_a_queue_without_shapes_gives_what_all_its_enqueues_have_in_common():
    with ag.Graph():
        queue = ops.fifo_queue("float32", shared_name="q")
        item = ops.dequeue(queue)
        assert spec_of(item).shape is None
        ops.enqueue(queue, floats(2, 3, 4))
        ops.enqueue(queue, -item)
        assert spec_of(item).shape == (2, 3, 4)
        ops.enqueue(queue, concat(item, item))
        assert spec_of(item).shape == (None, 3, 4)
        ops.enqueue_many(ops.fifo_queue("float32", shared_name="q"), floats(9, 2, 3, 5))
        assert spec_of(item).shape == (None, 3, None)


def test_shapes_pass_along_a_line_of_queues_that_is_filled_from_outside():
    with ag.Graph():
        item = ops.reshape(ops.dequeue(ops.fifo_queue("float32")), [2, 3])
        for _ in range(100):
            queue = ops.fifo_queue("float32")
            taken = ops.dequeue(queue)
            ops.enqueue(queue, item)
            item = taken
    assert spec_of(item).shape == (2, 3)


@pytest.mark.parametrize("way_out", ["unsupported op", "choice of queues"])
def test_anything_may_be_put_in_a_queue_whose_handle_goes_out_of_sight(way_out):
    with ag.Graph() as graph:
        queue = ops.fifo_queue("float32")
        ops.enqueue(queue, floats(2))
        item = ops.dequeue(queue)
        if way_out == "unsupported op":
            add_node(graph, Node("mystery", "Mystery", (queue.port,)))
        else:
            ops.enqueue(ops.merge([queue, ops.fifo_queue("float32")])[0], floats(3))
    assert spec_of(item).shape is None


def test_a_tensor_array_holds_what_is_declared_and_written():
    with ag.Graph():
        array, flow = ops.tensor_array(4, dtype="float32", element_shape=[None, None, 5])
        read = ops.tensor_array_read(array, 0, flow, dtype="float32")
        assert spec_of(read).shape == (None, None, 5)
        ops.tensor_array_scatter(array, [0, 1], floats(2, 7, 3, None), flow)
        ops.tensor_array_write(array, 2, floats(8, 3, None), flow)
        gathered = ops.tensor_array_gather(array, [0, 1], flow, dtype="float32")
        joined, _ = ops.tensor_array_concat(array, flow, dtype="float32")
    shapes = [spec_of(each).shape for each in (read, gathered, joined)]
    assert shapes == [(None, 3, 5), (2, None, 3, 5), (None, 3, 5)]


def test_a_tensor_list_holds_what_is_declared_and_written():
    with ag.Graph():
        reserved = ops.tensor_list_reserve([unknown_size(), -1, 5], 4, **FLOATS)
        (filled,) = loop(
            lambda held: [ops.tensor_list_set_item(held, 0, floats(7, 3, None))], reserved
        )
        longer = ops.tensor_list_push_back(filled, floats(8, 3, 5))
        tensors = [
            ops.tensor_list_get_item(reserved, 0, -1, **FLOATS),
            ops.tensor_list_get_item(reserved, 0, [2, -1, -1], **FLOATS),
            ops.tensor_list_stack(filled, -1, **FLOATS),
            ops.tensor_list_pop_back(longer, -1, **FLOATS)[1],
            ops.tensor_list_gather(
                ops.tensor_list_from_tensor(floats(9, 2), -1), [0], -1, **FLOATS
            ),
        ]
    assert [spec_of(each).shape for each in tensors] == [
        (None, None, 5),
        (2, None, 5),
        (None, 7, 3, 5),
        (None, 3, 5),
        (1, 2),
    ]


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
        ("f", [function("f", ["a"], {"out": "a"}, node("u", "Unpack", "a", num="i: 50000"))]),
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


def test_a_chain_100_000_deep_needs_no_recursion():
    chain = [Node(f"n{i + 1}", "Neg", (Port(f"n{i}"),)) for i in range(100_000)]
    start = Node("n0", "Placeholder", attrs={"dtype": "float32", "shape": [2]})
    properties = infer_properties(ag.Graph([*reversed(chain), start]))
    assert properties.outputs("n100000") == [TensorSpec("float32", (2,))]


def test_what_was_written_to_a_list_says_nothing_of_an_element_whose_shape_is_fed():
    with ag.Graph() as graph:
        reserved = ops.tensor_list_reserve(-1, 2, element_dtype="float32")
        written = ops.tensor_list_set_item(reserved, 0, [1.0, 2.0])
        sizes = ops.placeholder("int32", [1])
        ops.tensor_list_get_item(written, 1, sizes, element_dtype="float32", name="unset")
    assert compatible(infer_properties(graph).outputs("unset")[0].shape, (5,))
