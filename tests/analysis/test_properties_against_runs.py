"""Static properties never contradict a run."""

import itertools
import threading

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.analysis import inference
from asyncgraph.analysis.frames import find_frames
from asyncgraph.graph.binding import BoundNode
from asyncgraph.graph.builder import build
from asyncgraph.graph.kinds import role_of
from asyncgraph.graph.node import Port
from asyncgraph.graph.registry import OPS, Elements, Role
from asyncgraph.graph.traversal import topological_order
from asyncgraph.passes.properties import infer_properties
from asyncgraph.shapes import compatible
from asyncgraph.values import Handle, to_value
from tests.models.test_public_models import MODELS
from tests.ops.cases import all_cases, assert_same, build_case, by_op, naming
from tests.ops.scenarios import all_scenarios
from tests.support.random_graphs import RandomGraph
from tests.support.shared_models import load_case, needs_shared_models
from tests.support.specs import spec_of
from tests.support.sweeps import sampled

pytestmark = pytest.mark.one_loop

# With the nodes that must run first. The first one's random weights are not TensorFlow's.
MODELS_THAT_RUN = {"keras_lstm_seeded_initializer": ("init",)} | dict.fromkeys(MODELS, ())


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
        if bound.op.is_barrier or bound.op.touches_refs or not bound.output_args:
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
    """The values of those tensors that are neither dead nor in need of more."""
    try:
        return await session.run({name: name for name in names}, feeds, timeout=20)
    except (errors.InvalidArgumentError, errors.UnimplementedError, errors.FailedPreconditionError):
        if len(names) == 1:
            return {}
    first = await fetch_what_can_be(session, names[: len(names) // 2], feeds)
    return first | await fetch_what_can_be(session, names[len(names) // 2 :], feeds)


def outside_loops(graph):
    """The nodes whose outputs are. Finding that out by asking for each would take a plan each."""
    root = find_frames(topological_order(graph.nodes))
    inside = {
        node.name
        for loop in root.children
        for node in (*loop.enters, *loop.all_nodes())
        if role_of(node) is not Role.EXIT or node not in loop.nodes
    }
    return [name for name in graph.nodes if name not in inside]


def distinct(tensors):
    """A loop's turns, and runs for other fetches, compute much of the same again."""

    def content(value):
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return value.dtype, value.shape, value.tobytes()
        return id(value)

    return {(port, content(value)): (port, value) for port, value in tensors}.values()


async def check_against_runs(graph, feeds, computed, names=None, init=()):
    """Fetch `names`, or else all outside loops. Gives the names of those that could be fetched."""
    inner = {key: value for key, value in feeds.items() if graph.tensor(key).node.inputs}
    views = [infer_properties(graph, given) for given in (feeds, inner)]
    if names is None:
        nodes = outside_loops(graph)
        names = [f"{name}:{i}" for name in nodes for i in range(len(views[0].outputs(name)))]
    computed.clear()
    async with ag.Session(graph, optimize=False) as session:
        await session.run(list(init))
        fetched = await fetch_what_can_be(session, names, feeds)
    seen = [(Port.parse(name), value) for name, value in fetched.items()]
    for name, values in computed:
        if name in graph.nodes:
            seen += [(Port(name, output), value) for output, value in enumerate(values)]
    for properties, (port, value) in itertools.product(views, distinct(seen)):
        assert_describes(properties.outputs(port.node)[port.output], value, str(port))
    return set(fetched)


@needs_shared_models
@pytest.mark.parametrize("name", sampled(MODELS_THAT_RUN, 3))
async def test_nothing_inferred_of_a_model_contradicts_its_run(name, computed):
    model = load_case(name)
    graph, init = ag.load_graph(model.path), MODELS_THAT_RUN[name]
    fetched = await check_against_runs(graph, model.feeds, computed, init=init)
    assert fetched >= set(model.expected)


@pytest.mark.parametrize("seed", sampled(range(60), 6))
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


def takes_partial_values(op):
    return op.elements is not Elements.MIXED or any(arg.is_host for arg in op.inputs)


ROWS = by_op(row for row in all_cases() if not row.fails and takes_partial_values(OPS[row.op]))


@pytest.mark.parametrize("op", ROWS)
async def test_hiding_entries_of_an_input_never_makes_an_op_claim_something_false(op):
    for row in sampled(ROWS[op], 2):
        with naming(row):
            await check_with_hidden_entries(row)


async def check_with_hidden_entries(row):
    graph, outputs, _ = build_case(row, "values")
    async with ag.Session(graph, optimize=False) as session:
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
