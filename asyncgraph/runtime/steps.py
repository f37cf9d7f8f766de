"""A graph laid out for the executor: one step per node, and one slot per data edge."""

from collections.abc import Callable
from typing import Any

import numpy as np

from asyncgraph.analysis.guards import Guard
from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.graph.context import HEAVY
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.registry import Role
from asyncgraph.values import Value

# Where a value goes: a slot, and the index of the step that reads it.
Edge = tuple[int, int]


class Step:
    """All that the executor needs of one node, worked out once for all runs."""

    __slots__ = (
        "_guard",
        "_watched",
        "blank",
        "control_edges",
        "cost",
        "dtypes",
        "edges",
        "facts",
        "index",
        "is_simple",
        "kernel",
        "needs_context",
        "reads",
        "returns_sequence",
        "role",
        "slots",
    )

    def __init__(self, index: int, facts: NodeFacts, first_slot: int) -> None:
        bound = facts.bound
        self.index = index
        self.facts = facts
        self.role = bound.op.role
        self.kernel: Callable[..., Any] = bound.flat_kernel()
        self.needs_context = bound.needs_context
        self.returns_sequence = bound.returns_sequence
        self.slots = slice(first_slot, first_slot + len(facts.inputs))
        self.blank = (None,) * len(facts.inputs)
        self.dtypes: list[np.dtype[Any] | None] = [
            spec.dtype.dtype if spec.dtype else None for spec in facts.outputs
        ]
        self.edges: list[list[Edge]] = [[] for _ in facts.outputs]
        self.control_edges: list[int] = []
        # The inputs that are variables whose value, not the variable itself, is wanted.
        self.reads = [
            position
            for position, spec in enumerate(facts.inputs)
            if spec.is_ref and not bound.input_args[position].is_ref
        ]
        self.cost = 0.0 if self.role is Role.MERGE else facts.cost  # Merge gets one input only.
        if self.cost is None:
            self._guard = Guard([facts])
            ports = facts.node.inputs
            self._watched = [
                (ports.index(port), host) for port, host in self._guard.watched.items()
            ]
        # Whether the executor's short path can run it. Feeding a Merge clears this.
        self.is_simple = (
            self.role in (Role.PLAIN, Role.BORDER)
            and not (bound.op.waits or bound.op.touches_refs or self.returns_sequence or self.reads)
            and (self.cost is None or self.cost <= HEAVY)
        )

    def weigh(self, inputs: list[Value]) -> float:
        """The cost of running the kernel on `inputs`, once the shape rule has accepted them."""
        if self.cost is not None:
            return self.cost
        key = []
        for position, by_value in self._watched:
            key.append(inputs[position].shape)
            if by_value:
                key.append(inputs[position].tobytes())
        return self._guard[tuple(key)]


class Layout:
    """The steps of one frame, and the state from which each of its iterations starts."""

    def __init__(self, graph: Graph) -> None:
        self.steps: list[Step] = []
        self.slot_count = 0
        self.missing: list[int] = []  # per step, how many arrivals it waits for
        by_name: dict[str, Step] = {}
        for name, facts in analyze(graph).items():
            step = by_name[name] = Step(len(self.steps), facts, self.slot_count)
            node = facts.node
            for slot, (producer, output) in enumerate(node.inputs, self.slot_count):
                by_name[producer].edges[output].append((slot, step.index))
                if step.role is Role.MERGE:
                    by_name[producer].is_simple = False
            for producer in node.control_inputs:
                by_name[producer].control_edges.append(step.index)
            data_arrivals = 1 if step.role is Role.MERGE else len(node.inputs)
            self.missing.append(data_arrivals + len(node.control_inputs))
            self.steps.append(step)
            self.slot_count += len(node.inputs)
        # Reversed, because ready steps are taken from the end.
        self.roots = [step.index for step in reversed(self.steps) if not self.missing[step.index]]
