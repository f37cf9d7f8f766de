"""What each op that a cell may be written with does to expressions."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from asyncgraph.analysis.evaluation import MAX_ELEMENTS, EvaluationBudget, Evaluator, elements_of
from asyncgraph.analysis.static import NodeFacts, analyze_node
from asyncgraph.graph.node import Port
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops.array.slicing import slice_entries
from asyncgraph.ops.nn._cells import ACTIVATIONS
from asyncgraph.passes.simplification.recurrence import expressions
from asyncgraph.passes.simplification.recurrence.expressions import (
    Expression,
    Leaf,
    NotRecurrentError,
    expect,
    require,
)

_COLUMN_AXES = (1, -1)
_ALL_ROWS = (slice(None, None, 1), slice(0, None, 1), slice(None))
# For one op on constants. `max_size` is what its results may take beyond its inputs.
_BUDGET = EvaluationBudget(
    elements_of, MAX_ELEMENTS, total_size=math.inf, max_cost=1e8, total_cost=1e8
)


@dataclass(frozen=True)
class Filled:
    """One number, in the shape of an expression."""

    number: int
    like: Expression


class Arithmetic:
    """Operands are expressions, or arrays for constants. Any other op or operand is unproven.

    If `batch` is given, a constant with that many rows may stand where an expression does.
    """

    def __init__(self, batch: int | None = None) -> None:
        self._batch = batch
        self.joined: set[Expression] = set()  # all that has been concatenated

    def apply(self, facts: NodeFacts, operands: Sequence[object]) -> Sequence[object]:
        """A result for each of the node's outputs."""
        if all(isinstance(each, np.ndarray) for each in operands):
            return _computed(facts, [expect(each, np.ndarray) for each in operands])
        op, attrs = facts.node.op, facts.bound.attrs
        match op, *operands:
            case "ZerosLike" | "OnesLike", Expression() as like:
                return [Filled(int(op == "OnesLike"), like)]
            # This is what remains of dropout once training is over.
            case ("Mul", Expression() as x, Filled(1, like)) | (
                "Mul",
                Filled(1, like),
                Expression() as x,
            ):
                require(x is like)
                return [x]
            case "Add" | "AddV2" | "Sub" | "Mul", a, b:
                ports = facts.node.inputs
                return [_combined(op, self._by_row(a, ports[0]), self._by_row(b, ports[1]))]
            case "BiasAdd", Expression() as x, np.ndarray() as bias if bias.shape == (x.width,):
                return [expressions.shift(x, bias)]
            case "MatMul", Expression() as x, np.ndarray(ndim=2) as weights:
                require(not attrs["transpose_a"])
                return [expressions.weigh(x, weights.T if attrs["transpose_b"] else weights)]
            case _, Expression() as x if op in ACTIVATIONS:
                return [expressions.activate(op, x)]
            case "ConcatV2", *parts, axis if _is_column_axis(axis):
                joined = [expect(part, Expression) for part in parts]
                self.joined.update(joined)
                return [expressions.join(joined)]
        whole = [each for each in operands if isinstance(each, Expression)]
        numbers = [each.tolist() for each in operands if isinstance(each, np.ndarray)]
        require(len(whole) == 1 and len(numbers) == len(operands) - 1)
        width = expect(whole[0].width, int)
        spans = _spans(facts, numbers, width)
        # Keras splits off an empty part that it has no use for.
        return [
            None if span == slice(width, width) else expressions.columns(whole[0], span)
            for span in spans
        ]

    def _by_row(self, operand: object, port: Port) -> Expression | np.ndarray:
        """An expression, or a constant that is the same in each row, as a scalar or a vector."""
        if isinstance(operand, Expression):
            return operand
        value = expect(operand, np.ndarray)
        require(value.ndim <= 2)
        if value.ndim == 2 and len(value) != 1:
            require(len(value) == self._batch)
            return Leaf(value.shape[1], 1, port)
        return value.reshape(() if value.size == 1 else -1)


def _is_column_axis(axis: object) -> bool:
    return isinstance(axis, np.ndarray) and axis.tolist() in _COLUMN_AXES


def _combined(op: str, a: Expression | np.ndarray, b: Expression | np.ndarray) -> Expression:
    if op == "Sub":
        b = expressions.scale(b, -1.0) if isinstance(b, Expression) else np.asarray(-b)
    if isinstance(a, np.ndarray):
        a, b = b, a
    x = expect(a, Expression)
    if isinstance(b, Expression):
        return expressions.multiply(x, b) if op == "Mul" else expressions.add(x, b)
    if op != "Mul":
        return expressions.shift(x, b)
    # A vector is a mask of dropout, or the weights of a peephole, unless it is all ones.
    require(not b.ndim or ((b == 1).all() and len(b) == x.width))
    return expressions.scale(x, float(b.flat[0]))


def _spans(facts: NodeFacts, numbers: list[Any], width: int) -> list[slice]:
    """The columns that each output of a slicing op has. `numbers` are its other operands."""
    attrs = facts.bound.attrs
    match facts.node.op, *numbers:
        case "Split", int(axis) if axis in _COLUMN_AXES:
            sizes = [width // attrs["num_split"]] * attrs["num_split"]
        case "SplitV", list(given), int(axis) if axis in _COLUMN_AXES:
            sizes = [width - sum(given) - 1 if size == -1 else size for size in given]
        case "Slice", [0, int(start)], [-1, int(size)]:
            stop = width if size == -1 else start + size
            require(0 <= start < stop <= width)
            return [slice(start, stop)]
        case "StridedSlice", list(), list(), list():
            match strided_entries(facts, numbers, rank=2):
                case rows, slice() as span if rows in _ALL_ROWS:
                    return [span]
            raise NotRecurrentError
        case _:
            raise NotRecurrentError
    require(sum(sizes) == width and len(sizes) == len(facts.outputs) and min(sizes) >= 0)
    ends = itertools.accumulate(sizes, initial=0)
    return [slice(*pair) for pair in itertools.pairwise(ends)]


def strided_entries(facts: NodeFacts, vectors: Sequence[Any], *, rank: int) -> tuple[object, ...]:
    """`slice_entries`, if its begin, end and strides are lists of one length."""
    require(all(np.ndim(each) == 1 and len(each) == len(vectors[0]) for each in vectors))
    return slice_entries(vectors, facts.bound.attrs, rank)


def _computed(facts: NodeFacts, operands: list[np.ndarray]) -> list[np.ndarray]:
    """The results of work on constants, such as cutting one gate's weights out of the others'."""
    pairs = zip(facts.inputs, operands, strict=True)
    known = analyze_node(facts.node, [TensorSpec(spec.dtype, x.shape, x) for spec, x in pairs])
    require(known.bound.op.is_pure and known.cost is not None)
    given = sum(each.size for each in operands)
    results = Evaluator(_BUDGET).evaluate(known.bound, known.inputs, known.outputs, given)
    require(len(results) == len(known.outputs))  # A failure is for the loop to report.
    return [expect(spec.value, np.ndarray) for spec in results]
