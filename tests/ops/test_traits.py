"""What ops declare of themselves, against their kernels on the rows of `tests/ops/cases`."""

import collections

import numpy as np
import pytest

from asyncgraph.analysis.evaluation import run_kernel
from asyncgraph.dtypes import as_dtype
from asyncgraph.graph.binding import bind
from asyncgraph.graph.registry import OPS, Trait, register_op
from asyncgraph.graph.signature import FLOAT
from asyncgraph.graph.spec import TensorSpec
from tests.ops.cases import all_cases, assert_same, build_case

ROWS = collections.defaultdict(list)
for each in all_cases():
    if OPS[each.op].traits and not each.fails:
        ROWS[each.op].append(each)


def for_ops_with(trait):
    names = [name for name, op in OPS.items() if trait in op.traits and op.is_pure]
    return pytest.mark.parametrize("name", names)


def calls_of(name):
    """For each of the op's rows, its node and its inputs."""
    calls = []
    for row in ROWS[name]:
        graph, outputs, _ = build_case(row, "values")
        node = graph.nodes[outputs[0].port.node]
        calls.append((node, [graph.nodes[port.node].attrs["value"] for port in node.inputs]))
    assert calls
    return calls


def run(node, values):
    specs = [TensorSpec(as_dtype(value.dtype), value.shape, value) for value in values]
    bound = bind(node, specs)
    bound.infer(specs)
    with np.errstate(all="ignore"):
        return run_kernel(bound, values)


def is_float(value):
    return as_dtype(value.dtype).kind == "float"


def with_other_elements(value):
    return np.full_like(value, b"other" if value.dtype.hasobject else 1)


def assert_same_results(node, values, others):
    for got, want in zip(run(node, others), run(node, values), strict=True):
        assert_same(got, want)


@for_ops_with(Trait.IDENTITY)
def test_an_identity_gives_its_inputs(name):
    for node, values in calls_of(name):
        for result, value in zip(run(node, values), values, strict=True):
            assert_same(result, value)


@for_ops_with(Trait.RESHAPE)
def test_a_reshape_keeps_the_order_and_the_memory_of_the_elements(name):
    for node, values in calls_of(name):
        (result,) = run(node, values)
        assert_same(result.ravel(), values[0].ravel())
        if values[0].size > 1 and values[0].flags.c_contiguous:
            assert np.shares_memory(result, values[0])


@for_ops_with(Trait.READS_SHAPE)
def test_an_op_that_reads_shapes_ignores_the_elements(name):
    for node, values in calls_of(name):
        assert_same_results(node, values, list(map(with_other_elements, values)))


@for_ops_with(Trait.FILLS)
def test_an_op_that_fills_reads_only_scalars_and_sizes(name):
    for node, values in calls_of(name):
        pairs = zip(values, OPS[name].inputs, strict=True)
        others = [x if arg.is_host or x.size == 1 else with_other_elements(x) for x, arg in pairs]
        assert_same_results(node, values, others)


@for_ops_with(Trait.NEVER_FAILS)
@pytest.mark.parametrize("number", [np.nan, np.inf, -np.inf, -1, 0])
def test_an_op_that_never_fails_takes_any_float(name, number):
    calls = [(node, values) for node, values in calls_of(name) if is_float(values[0])]
    assert calls
    for node, values in calls:
        others = [np.full_like(value, number) if is_float(value) else value for value in values]
        assert run(node, others)[0].shape == run(node, values)[0].shape


@for_ops_with(Trait.DISCONTINUOUS)
def test_an_op_that_jumps_tells_neighbouring_floats_apart(name):
    node, values = next(call for call in calls_of(name) if call[1][0].dtype == np.float32)
    points = np.array([[0], [0.5], [1]], np.float32)
    others = [np.array([1, np.inf], np.float32)] * (len(values) - 1)
    below, at, above = (
        run(node, [*others, np.nextafter(points, points + side)])[0] for side in (-1, 0, 1)
    )
    assert not np.allclose([below, above], at, atol=0.5, equal_nan=True)


def test_an_op_that_can_change_shared_state_has_an_effect():
    assert [name for name, op in OPS.items() if op.uses_shared_state and not op.has_effect] == []


def test_no_op_with_a_batch_rule_has_a_lasting_effect():
    assert [name for name, op in OPS.items() if op.batch and op.has_lasting_effect] == []


def test_an_op_that_does_no_work_costs_nothing():
    assert [name for name, op in OPS.items() if op.does_no_work and op.cost] == []


@pytest.mark.parametrize(
    ("declared", "complaint"),
    [({"U": FLOAT}, "no type attribute U"), ({"statefull": True}, "statefull")],
)
def test_a_misspelt_declaration_is_refused(declared, complaint):
    with pytest.raises(TypeError, match=complaint):
        register_op("Misspelt", "x: T -> y: T", lambda x: x, shape=None, **declared)
    assert "Misspelt" not in OPS
