"""The run-time half of shape checking and costing.

Where shapes are not known ahead of time, a guard applies the shape rules to the real ones just
before the kernels run. That has two uses: kernels never see inputs that their rules refuse, and
the cost of the work is known before it starts. The answer is remembered, so a shape that was
seen before costs one dictionary look-up.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from asyncgraph.analysis.static import NodeFacts, is_settled
from asyncgraph.graph.node import Port
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.shapes import element_count

_MAX_REMEMBERED = 256
# OpenBLAS shares a product out from half a million multiplications, which take this many
# nanoseconds beside reading its operands.
_THREADED_COST = 15_000.0
_READING_COST = 0.2


class BlasCost(float):
    """The cost of work for which BLAS may wake its threads."""


def total_cost(
    nodes: Iterable[tuple[NodeFacts, float, Sequence[TensorSpec]]],
) -> float:
    """Of nodes, each with its cost and its inputs."""
    total, has_products = 0.0, False
    for facts, cost, inputs in nodes:
        total += cost
        if cost > _THREADED_COST and callable(facts.bound.op.cost):
            reading = _READING_COST * sum(element_count(spec.shape) or 0 for spec in inputs)
            has_products |= cost - reading > _THREADED_COST
    return BlasCost(total) if has_products else total


class Guard(dict[tuple[Any, ...], float]):
    """The cost of running some nodes, looked up by the shapes of what they read from outside.

    A key holds the shape of each tensor in `watched`, followed by its bytes if it is a `host`
    argument. The look-up raises the error of the first node that refuses its inputs. No node may
    take an unsettled `host` argument from another of the same guard.
    """

    def __init__(self, nodes: Sequence[NodeFacts]) -> None:
        self._nodes = nodes
        self._static: dict[Port, TensorSpec] = {}
        self.watched: dict[Port, bool] = {}  # whether the value matters as well as the shape
        inside = {facts.node.name for facts in nodes}
        for facts in nodes:
            if facts.cost is not None:
                continue
            for port, spec, arg in facts.operands():
                if port.node not in inside and not is_settled(spec, arg.is_host):
                    self._static[port] = spec
                    self.watched[port] = self.watched.get(port, False) or arg.is_host

    def __missing__(self, key: tuple[Any, ...]) -> float:
        specs = self._specs_in(key)
        costs = []
        for facts in self._nodes:
            if facts.cost is not None:
                costs.append((facts, facts.cost, facts.inputs))
                continue
            ports = facts.node.inputs
            inputs = [
                specs.get(port, known) for port, known in zip(ports, facts.inputs, strict=True)
            ]
            outputs = facts.bound.infer(inputs)
            costs.append((facts, facts.bound.cost(inputs, outputs), inputs))
            for index, spec in enumerate(outputs):
                specs[Port(facts.node.name, index)] = spec
        if len(self) >= _MAX_REMEMBERED:
            self.clear()
        self[key] = total = total_cost(costs)
        return total

    def _specs_in(self, key: tuple[Any, ...]) -> dict[Port, TensorSpec]:
        parts = iter(key)
        specs = {}
        for port, by_value in self.watched.items():
            dtype, shape = self._static[port].dtype, next(parts)
            value = np.frombuffer(next(parts), dtype).reshape(shape) if by_value else None
            specs[port] = TensorSpec(dtype, shape, value)
        return specs
