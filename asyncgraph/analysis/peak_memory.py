"""The most memory that a row of nodes has in use at once, from shapes alone."""

import math
from collections import defaultdict
from collections.abc import Collection, Container, Mapping, Sequence
from typing import Final, NamedTuple

import numpy as np

from asyncgraph.analysis.static import NodeFacts
from asyncgraph.costs import SMALL_BYTES
from asyncgraph.graph.kinds import is_identity
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import Memory, OpDef, Trait
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.shapes import element_count

LEAST_TRACKED: Final = SMALL_BYTES // 16
"""Smaller arrays are not counted once the work that made them has ended."""


class Allocation(NamedTuple):
    """The bytes that one node takes."""

    results: int
    temporaries: int = 0


class Peak(NamedTuple):
    bytes: int
    node: Node  # at which it is reached


def bytes_of(spec: TensorSpec) -> int:
    """Or 0, if its size is not known."""
    if spec.is_ref or spec.dtype is None:
        return 0
    return (element_count(spec.shape) or 0) * np.dtype(spec.dtype).itemsize


def numpy_allocation(
    op: OpDef, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]
) -> Allocation:
    if not op.cost and op.memory in (Memory.ANY, Memory.VIEW):
        return Allocation(0)
    results = sum(map(bytes_of, outputs))
    if not op.temporaries:
        return Allocation(results)
    largest = max(results, bytes_of(inputs[0]))
    return Allocation(results, math.ceil(min(largest, 2**100) * op.temporaries))


class Lifetimes:
    """For nodes that run in this order: after which of them the results of each are freed.

    `leaving` has the outputs that outlive them all, and `overwritten` the input into which a node
    puts its result. Tensors that come from elsewhere are not counted. An engine that `has_strides`
    can transpose and slice without a copy.
    """

    def __init__(
        self,
        nodes: Sequence[NodeFacts],
        leaving: Container[Port] = (),
        overwritten: Mapping[NodeFacts, Port] = {},
        has_strides: bool = True,
    ) -> None:
        self._nodes = nodes
        self._reusing: set[int] = set()  # the nodes whose results take no new memory
        makers: dict[Port, Collection[int]] = {}  # in whose results each tensor may be
        last_uses: dict[int, float] = {}
        contiguous: set[Port] = set()  # Reshape may have to copy any other.
        for index, facts in enumerate(nodes):
            op, inputs, outputs = facts.bound.op, facts.node.inputs, facts.output_ports
            is_view = op.memory is Memory.VIEW or (op.memory is Memory.ANY and not op.cost)
            keeps_order = is_view and (Trait.RESHAPE in op.traits or is_identity(facts.node))
            is_view &= has_strides or keeps_order
            shared = inputs[:1] if is_view else ()
            if facts in overwritten:
                shared = (overwritten[facts],)
                self._reusing.add(index)
            elif not is_view:
                contiguous.update(outputs)
            elif keeps_order and (inputs[0] in contiguous or not has_strides):
                contiguous.update(outputs)
                self._reusing.add(index)
            own = {maker for port in shared for maker in makers.get(port, ())}
            if index not in self._reusing and (op.cost or not is_view):
                own.add(index)
            makers.update(dict.fromkeys(outputs, own))
            for port in (*inputs, *outputs):
                end = math.inf if port in leaving else index
                for maker in makers.get(port, ()):
                    last_uses[maker] = max(last_uses.get(maker, 0), end)
        self._freed: defaultdict[float, list[int]] = defaultdict(list)
        for maker, end in last_uses.items():
            self._freed[end].append(maker)

    def peak(self, allocations: Sequence[Allocation]) -> Peak:
        """Given what each of the nodes takes."""
        live = most = at = 0
        for index, (results, temporaries) in enumerate(allocations):
            if index not in self._reusing:
                live += results
            if live + temporaries > most:
                most, at = live + temporaries, index
            for maker in self._freed.get(index, ()):
                live -= allocations[maker].results
        return Peak(most, self._nodes[at].node)
