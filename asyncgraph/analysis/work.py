"""How much of NumPy's time another engine could save, in nanoseconds, from shapes alone."""

import math
from collections.abc import Sequence
from dataclasses import replace

from asyncgraph import dtypes
from asyncgraph.analysis.static import NodeFacts
from asyncgraph.errors import GraphError
from asyncgraph.graph.binding import BoundNode
from asyncgraph.graph.registry import Elements, Memory
from asyncgraph.graph.spec import TensorSpec

_FILLING = frozenset({"Fill", "ZerosLike", "OnesLike", "Range"})
_CALL_COST = 700.0  # of starting one of NumPy's functions on arrays
_INTENSE = 2.0  # nanoseconds for each element, as for `exp`


def work(bound: BoundNode, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]) -> float:
    """That of arithmetic on floats. NumPy fills and moves elements as quickly as any engine."""
    if not _computes_floats(bound, inputs):
        return 0.0
    return _CALL_COST + (bound.cost(inputs, outputs) if _is_intense(bound, inputs) else 0.0)


def likely_work(facts: NodeFacts, likely_size: int | None, *, is_bounded: bool = False) -> float:
    """`work`, with a guess for each size that is unknown; if `is_bounded`, for products too."""
    if not _computes_floats(facts.bound, facts.inputs):
        return 0.0
    if not _is_intense(facts.bound, facts.inputs):
        return _CALL_COST
    return _CALL_COST + likely_cost(facts, likely_size, is_bounded=is_bounded)


def likely_cost(facts: NodeFacts, likely_size: int | None, *, is_bounded: bool = False) -> float:
    if facts.cost is not None:
        return facts.cost
    # An op with a cost rule of its own, such as a product, is worth a call for a large batch.
    if likely_size is None or (callable(facts.bound.op.cost) and not is_bounded):
        return math.inf

    def guessed(spec: TensorSpec) -> TensorSpec:
        sizes = spec.shape and tuple(likely_size if n is None else n for n in spec.shape)
        return replace(spec, shape=sizes)

    try:
        return facts.bound.cost([*map(guessed, facts.inputs)], [*map(guessed, facts.outputs)])
    except GraphError:  # The guesses do not fit together.
        return math.inf


def is_light(facts: NodeFacts) -> bool:
    """Whether NumPy only makes a view, writes a part in place, or has no array of floats."""
    op = facts.bound.op
    is_view = (not op.cost or op.memory is Memory.VIEW) and op.name != "Transpose"
    is_update = op.takes_out and op.elements is Elements.MOVED
    return is_view or is_update or not any(map(_is_floats, (*facts.inputs, *facts.outputs)))


def _computes_floats(bound: BoundNode, inputs: Sequence[TensorSpec]) -> bool:
    op = bound.op
    if not op.cost or op.elements is Elements.MOVED or op.name in _FILLING:
        return False
    return any(map(_is_floats, inputs))


def _is_intense(bound: BoundNode, inputs: Sequence[TensorSpec]) -> bool:
    """A sum or a comparison only waits for memory, and NumPy often does it in place."""
    is_half = any(spec.dtype in (dtypes.float16, dtypes.bfloat16) for spec in inputs)
    return is_half or callable(bound.op.cost) or bound.op.cost >= _INTENSE


def _is_floats(spec: TensorSpec) -> bool:
    return spec.dtype is not None and spec.dtype.kind == "float" and spec.shape != ()
