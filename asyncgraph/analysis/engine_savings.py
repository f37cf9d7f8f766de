"""How much of NumPy's time another engine could save, in nanoseconds, from shapes alone."""

import math
from collections.abc import Sequence
from dataclasses import replace

from asyncgraph import costs, dtypes
from asyncgraph.analysis.static import NodeFacts
from asyncgraph.errors import GraphError
from asyncgraph.graph.binding import BoundNode
from asyncgraph.graph.registry import Elements, Memory, Trait
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.shapes import is_known


def work(bound: BoundNode, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]) -> float:
    return costs.NUMPY_CALLS + bound.cost(inputs, outputs) if _counts(bound, inputs) else 0.0


def likely_work(facts: NodeFacts, likely_size: int | None) -> float:
    """`work`, with a guess for each size that is unknown."""
    if not _counts(facts.bound, facts.inputs):
        return 0.0
    return costs.NUMPY_CALLS + likely_cost(facts, likely_size)


def likely_cost(facts: NodeFacts, likely_size: int | None) -> float:
    if facts.cost is not None:
        return facts.cost
    if all(is_known(spec.shape) for spec in (*facts.inputs, *facts.outputs)):
        likely_size = 1  # There is nothing to guess.
    # An op with a cost rule of its own, such as a product, is worth a call for a large batch.
    elif likely_size is None or callable(facts.bound.op.cost):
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


def _counts(bound: BoundNode, inputs: Sequence[TensorSpec]) -> bool:
    """Moving, adding or comparing only waits for memory, and NumPy often does it in place."""
    op = bound.op
    is_moving = not op.cost or op.elements is Elements.MOVED or Trait.FILLS in op.traits
    if is_moving or not any(map(_is_floats, inputs)):
        return False
    is_half = any(spec.dtype in (dtypes.float16, dtypes.bfloat16) for spec in inputs)
    return is_half or callable(op.cost) or op.cost >= costs.INTENSE_PER_ELEMENT


def _is_floats(spec: TensorSpec) -> bool:
    return spec.dtype is not None and spec.dtype.kind == "float" and spec.shape != ()
