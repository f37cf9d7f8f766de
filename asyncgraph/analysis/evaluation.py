"""Values that are worked out ahead of a run by the ops' own kernels, within a budget.

A value may be known only in part. The kernel then runs on stand-ins for the unknown elements, and
the op's `elements` says how to tell which results they spoil.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from asyncgraph.graph.binding import BoundNode
from asyncgraph.graph.propagation import Outputs
from asyncgraph.graph.registry import Elements
from asyncgraph.graph.spec import PartialValue, TensorSpec
from asyncgraph.shapes import MAX_RANK, element_count

MAX_ELEMENTS = 4096  # of the values that shape rules follow
_MAX_PARTIAL_ELEMENTS = 2 * MAX_RANK  # enough for any tensor's paddings


class EvaluationBudget(NamedTuple):
    """What one node's results may take, and all together. Costs are estimated nanoseconds."""

    size_of: Callable[[TensorSpec], int]
    max_size: float
    total_size: float
    max_cost: float
    total_cost: float


def elements_of(spec: TensorSpec) -> int:
    return element_count(spec.shape) or 0


SMALL_VALUES = EvaluationBudget(
    elements_of, MAX_ELEMENTS, total_size=1 << 22, max_cost=1e6, total_cost=1e9
)


class Evaluator:
    """Spends one budget. A kernel that fails is for a run to report, if its node ever runs."""

    def __init__(self, budget: EvaluationBudget = SMALL_VALUES) -> None:
        self._budget = budget
        self._size_left = budget.total_size
        self._cost_left = budget.total_cost

    def with_values(
        self, bound: BoundNode, inputs: Sequence[TensorSpec], outputs: Outputs
    ) -> Outputs:
        """`outputs`, with as much of their values as follows from `inputs` and is affordable."""
        if not (bound.op.is_pure and any(map(_shows_elements, inputs))):
            return outputs
        if any(map(_shows_elements, outputs)):  # A rule has seen to it.
            return outputs
        if not (all(spec.value is not None for spec in inputs) or _takes_partial(bound, inputs)):
            return outputs
        if not all(map(_is_numeric, (*inputs, *outputs))):
            return outputs
        return self.evaluate(bound, inputs, outputs) or outputs

    def evaluate(
        self, bound: BoundNode, inputs: Sequence[TensorSpec], outputs: Outputs, extra_size: int = 0
    ) -> Outputs:
        """A pure node's `outputs` with their values, or none if it fails or is over budget.

        They may be larger than the budget's `max_size` by `extra_size`.
        """
        size = sum(map(self._budget.size_of, outputs))
        room = min(self._budget.max_size + extra_size, self._size_left)
        if size > room or not all(map(has_known_size, outputs)):
            return ()
        try:
            cost = bound.cost(inputs, outputs)
            if cost > min(self._budget.max_cost, self._cost_left):
                return ()
            self._size_left -= size
            self._cost_left -= cost
            with np.errstate(all="ignore"):
                if any(spec.value is None for spec in inputs):
                    return tuple(map(_with_partial, outputs, _run_in_part(bound, inputs)))
                values = run_kernel(bound, [spec.value for spec in inputs])
        except Exception:
            return ()
        return tuple(map(_with_value, outputs, values))


def has_known_size(spec: TensorSpec) -> bool:
    """The shape of a string or a list does not show its size, which may double at each node."""
    is_plain = spec.dtype is not None and not spec.dtype.dtype.hasobject
    return is_plain and element_count(spec.shape) is not None


def _shows_elements(spec: TensorSpec) -> bool:
    return spec.value is not None or spec.partial is not None


def _is_numeric(spec: TensorSpec) -> bool:
    return spec.dtype is not None and spec.dtype.kind in ("bool", "int", "float", "complex")


def _takes_partial(bound: BoundNode, inputs: Sequence[TensorSpec]) -> bool:
    if bound.op.elements is Elements.MIXED:
        return False
    for spec, may_be_partial in zip(inputs, data_inputs(bound), strict=True):
        count = element_count(spec.shape)
        if count is None or count > _MAX_PARTIAL_ELEMENTS:
            return False
        if spec.value is None and not may_be_partial:
            return False
    return True


def data_inputs(bound: BoundNode) -> list[bool]:
    """For each input, whether its elements go into the result, rather than choose what does."""
    if bound.op.elements is Elements.MAPPED:
        return [not arg.is_host for arg in bound.input_args]
    moved_type = bound.op.outputs[0].type_attr
    return [arg.type_attr == moved_type and not arg.is_host for arg in bound.input_args]


def _run_in_part(bound: BoundNode, inputs: Sequence[TensorSpec]) -> list[PartialValue]:
    parts = [_as_partial(spec) for spec in inputs]
    results = run_kernel(bound, [part.numbers for part in parts])
    pairs = list(zip(parts, data_inputs(bound), strict=True))
    if bound.op.elements is Elements.MAPPED:
        spoilt = functools.reduce(np.logical_or, (p.is_unknown for p, is_data in pairs if is_data))
        masks = [np.broadcast_to(spoilt, result.shape) for result in results]
    else:  # Marks on the unknown elements are moved just as the elements were.
        marks = [
            part.is_unknown.astype(part.numbers.dtype) if is_data else part.numbers
            for part, is_data in pairs
        ]
        masks = [moved.astype(bool) for moved in run_kernel(bound, marks)]
    return list(map(PartialValue, results, masks))


def _as_partial(spec: TensorSpec) -> PartialValue:
    if spec.value is not None:
        return PartialValue(spec.value, np.zeros(spec.value.shape, bool))
    shape: Any = spec.shape
    return spec.partial or PartialValue(np.ones(shape, spec.dtype), np.ones(shape, bool))


def run_kernel(bound: BoundNode, arrays: Sequence[Any]) -> list[np.ndarray]:
    values = (array if array.ndim or array.dtype.hasobject else array[()] for array in arrays)
    result = bound.flat_kernel()(*values)
    return [np.asarray(each) for each in (result if bound.op.returns_sequence else [result])]


def _with_value(spec: TensorSpec, value: np.ndarray) -> TensorSpec:
    return TensorSpec(spec.dtype, spec.shape, value)


def _with_partial(spec: TensorSpec, part: PartialValue) -> TensorSpec:
    if not part.is_unknown.any():
        return _with_value(spec, part.numbers)
    if part.is_unknown.all():
        return spec
    numbers = np.where(part.is_unknown, np.ones_like(part.numbers), part.numbers)
    return TensorSpec(spec.dtype, spec.shape, partial=part._replace(numbers=numbers))
