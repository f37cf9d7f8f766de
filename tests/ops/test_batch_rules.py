"""Each op's batch rule, against its kernel on the rows of `ops/cases`.

A row's inputs are taken as a merged run's. They are cut in two along each axis that the rule
accepts, and the kernel's results for the parts must add up to the whole as the rule says.
"""

import collections
import itertools

import numpy as np

from asyncgraph.analysis.batch_axis.nodes import outputs_of, settled
from asyncgraph.analysis.evaluation import Evaluator, run_kernel
from asyncgraph.dtypes import as_dtype
from asyncgraph.graph.batch_facts import BatchFact, UnprovedError
from asyncgraph.graph.binding import bind
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.symbolic_sizes import BATCH
from tests.ops.cases import all_cases, assert_same, build_case, by_op, naming
from tests.support.sweeps import sampled

ROWS = by_op(
    row for row in all_cases() if OPS[row.op].batch and OPS[row.op].is_pure and not row.fails
)


def spec_of(value):
    return TensorSpec(as_dtype(value.dtype), value.shape, value)


def run(node, values):
    specs = list(map(spec_of, values))
    bound = bind(node, specs)
    bound.infer(specs)
    with np.errstate(all="ignore"):
        return run_kernel(bound, values)


def batch_axes(values, arguments):
    """Ways to choose an axis of some of the inputs, all of one size."""
    places = collections.defaultdict(lambda: collections.defaultdict(list))
    for position, (value, argument) in enumerate(zip(values, arguments, strict=True)):
        for axis, size in enumerate(value.shape):
            if size > 1 and value.size and not argument.is_host:
                places[size][position].append(axis)
    for size, axes in places.items():
        choices = itertools.product(*([*each, None] for each in axes.values()))
        for choice in itertools.islice(choices, 64):
            pairs = zip(axes, choice, strict=True)
            if chosen := {position: axis for position, axis in pairs if axis is not None}:
                yield size, chosen


def fact_of(value, axis):
    if axis is None:
        fact = BatchFact(value.shape, value=value)
    else:
        fact = BatchFact((*value.shape[:axis], BATCH, *value.shape[axis + 1 :]))
    return settled(fact, spec_of(value), "input")


def check(fact, whole, parts, rows):
    if fact.is_conjunction:
        assert_same(whole, np.logical_and(*parts))
    elif fact.sizes is not None:
        for value, count in zip([whole, *parts], [sum(rows), *rows], strict=True):
            pairs = zip(value.flat, fact.sizes.flat, strict=True)
            assert all(n == {BATCH: count}.get(size, size) for n, size in pairs if is_sure(size))
    elif fact.is_shared:
        for part in parts:
            assert_same(part, whole)
    elif fact.positions is not None:
        if fact.positions.into == BATCH:
            shift = np.eye(whole.shape[-1], dtype=whole.dtype)[0] * rows[0]
            assert_same(whole, np.concatenate([parts[0], parts[1] + shift]))
    elif not fact.is_unknown:
        assert len(fact.dims) == whole.ndim
        assert all(
            n == size for n, size in zip(whole.shape, fact.dims, strict=True) if type(size) is int
        )
        blocks = [np.split(part, fact.outer, fact.axis) for part in parts]
        assert_same(
            whole, np.concatenate([*itertools.chain(*zip(*blocks, strict=True))], fact.axis)
        )


def is_sure(size):
    return size == BATCH or type(size) is int


def checked_splits(row):
    graph, outputs, _ = build_case(row, "values")
    node = graph.nodes[outputs[0].port.node]
    values = [graph.nodes[port.node].attrs["value"] for port in node.inputs]
    wholes, count = run(node, values), 0
    for size, axes in batch_axes(values, bind(node, list(map(spec_of, values))).input_args):
        inputs = [fact_of(value, axes.get(position)) for position, value in enumerate(values)]
        try:
            facts = [each.fact for each in outputs_of(node, inputs, Evaluator())]
        except UnprovedError:
            continue
        parts = [
            run(node, [x.take(rows, axes[i]) if i in axes else x for i, x in enumerate(values)])
            for rows in (range(1), range(1, size))
        ]
        if row.op == "Unique":  # Its rule holds only for the values that its indices pick.
            picked, *picked_parts = (y[indices] for y, indices in [wholes, *parts])
            assert_same(picked, np.concatenate(picked_parts))
        else:
            for fact, whole, *pair in zip(facts, wholes, *parts, strict=True):
                check(fact, whole, pair, (1, size - 1))
        count += not all(fact.is_unknown for fact in facts)
    return count


def test_the_rules_agree_with_the_kernels():
    exercised = set()
    for op, rows in ROWS.items():
        for row in sampled(rows, 3):
            with naming(row):
                if checked_splits(row):
                    exercised.add(op)
    # The others take sizes, positions or lists, which `test_batch_proofs.py` gives them.
    assert len(exercised) > 0.75 * len(ROWS), sorted(ROWS.keys() - exercised)
