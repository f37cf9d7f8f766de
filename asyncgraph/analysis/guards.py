"""The run-time half of shape checking and costing.

Where shapes are not known ahead of time, a guard applies the shape rules to the real ones just
before the kernels run. That has two uses: kernels never see inputs that their rules refuse, and
the cost and the memory of the work are known before it starts. The answer is remembered, so a shape
that was seen before costs one dictionary look-up.
"""

import functools
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from asyncgraph import costs
from asyncgraph.analysis.evaluation import elements_of
from asyncgraph.analysis.peak_memory import Lifetimes, Peak, numpy_allocation
from asyncgraph.analysis.static import NodeFacts, is_settled
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.propagation import Outputs, propagate
from asyncgraph.graph.spec import TensorSpec

_MAX_REMEMBERED = 256


class DetailedCost(float):
    """The cost of work that needs more than time."""

    __slots__ = ("peak", "wakes_blas")

    peak: Peak | None  # of its memory, if that is large
    wakes_blas: bool  # whether BLAS may wake its threads for it

    @classmethod
    def of(cls, cost: float, peak: Peak | None, wakes_blas: bool = False) -> float:
        """A plain number, if the work needs nothing else."""
        if peak is not None and peak.bytes < costs.SMALL_BYTES:
            peak = None
        if peak is None and not wakes_blas:
            return cost
        demand = cls(cost)
        demand.peak, demand.wakes_blas = peak, wakes_blas
        return demand


def peak_of(cost: float | None) -> Peak | None:
    return cost.peak if type(cost) is DetailedCost else None


class Guard(dict[tuple[Any, ...], float]):
    """The cost of running some nodes, looked up by the shapes of what they read from outside.

    A key holds the shape of each tensor in `watched`, followed by its bytes if it is a `host`
    argument. The look-up raises the error of the first node that refuses its inputs. No node may
    take an unsettled `host` argument from another of the same guard. `leaving` and `overwritten`
    are as for `Lifetimes`.
    """

    def __init__(
        self,
        nodes: Sequence[NodeFacts],
        leaving: Container[Port] = (),
        overwritten: Mapping[NodeFacts, Port] = {},
    ) -> None:
        self._nodes = nodes
        self._leaving = leaving
        self._overwritten = overwritten
        self._unsettled: dict[Node, NodeFacts] = {}  # those whose cost is not static
        self._static: dict[Port, TensorSpec] = {}  # what is known ahead of those nodes' inputs
        self.watched: dict[Port, bool] = {}  # whether the value matters as well as the shape
        inside = {facts.bound.node.name for facts in nodes}
        for facts in nodes:
            if facts.cost is not None:
                continue
            self._unsettled[facts.bound.node] = facts
            for port, spec, arg in facts.operands():
                self._static[port] = spec
                if port.node not in inside and not is_settled(spec, arg.is_host):
                    self.watched[port] = self.watched.get(port, False) or arg.is_host

    def static_cost(self) -> float | None:
        """If it is the same in every run."""
        return None if self._unsettled else self[()]

    def __missing__(self, key: tuple[Any, ...]) -> float:
        settled = self._settled_for(key) if self._unsettled else {}
        total, wakes_blas, allocations = 0.0, False, []
        for facts in self._nodes:
            facts = settled.get(facts, facts)
            cost = facts.cost or 0.0
            total += cost
            wakes_blas = wakes_blas or _wakes_blas(facts, cost)
            allocations.append(numpy_allocation(facts.bound.op, facts.inputs, facts.outputs))
        may_be_large = sum(map(sum, allocations)) >= costs.SMALL_BYTES
        peak = self._lifetimes.peak(allocations) if may_be_large else None
        if len(self) >= _MAX_REMEMBERED:
            self.clear()
        self[key] = demand = DetailedCost.of(total, peak, wakes_blas)
        return demand

    def _settled_for(self, key: tuple[Any, ...]) -> dict[NodeFacts, NodeFacts]:
        """For each node's facts that leave its cost open, those that hold for this key."""
        given, settled = self._specs_in(key), {}

        def rule(node: Node, inputs: list[TensorSpec]) -> Outputs:
            facts = self._unsettled[node]
            outputs = facts.bound.infer(inputs)
            cost = facts.bound.cost(inputs, outputs)
            settled[facts] = NodeFacts(facts.bound, inputs, outputs, cost)
            return outputs

        propagate(self._unsettled, {}, rule, lambda node, port: given[port])
        return settled

    @functools.cached_property
    def _lifetimes(self) -> Lifetimes:
        return Lifetimes(self._nodes, self._leaving, self._overwritten)

    def _specs_in(self, key: tuple[Any, ...]) -> dict[Port, TensorSpec]:
        parts = iter(key)
        specs = self._static.copy()
        for port, by_value in self.watched.items():
            dtype, shape = self._static[port].dtype, next(parts)
            value = np.frombuffer(next(parts), dtype).reshape(shape) if by_value else None
            specs[port] = TensorSpec(dtype, shape, value)
        return specs


def _wakes_blas(facts: NodeFacts, cost: float) -> bool:
    if cost <= costs.LEAST_THREADED_PRODUCT or not callable(facts.bound.op.cost):
        return False
    elements = sum(map(elements_of, facts.inputs))
    return cost - costs.READING_PER_ELEMENT * elements > costs.LEAST_THREADED_PRODUCT
