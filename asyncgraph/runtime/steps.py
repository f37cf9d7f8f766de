"""A graph laid out for the executor: one step per node, and one slot per data edge."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from asyncgraph.analysis.guards import Guard
from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.graph.backend import FUSED_OP, Program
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
        "waits",
    )

    def __init__(self, index: int, facts: NodeFacts, first_slot: int) -> None:
        bound = facts.bound
        self.index = index
        self.facts = facts
        self.role = bound.op.role
        self.kernel: Callable[..., Any] = bound.flat_kernel()
        self.waits = bound.op.waits
        self.needs_context = bound.op.needs_context
        self.returns_sequence = bound.op.returns_sequence
        self.slots = slice(first_slot, first_slot + len(facts.inputs))
        self.blank = (None,) * len(facts.inputs)
        # An output whose dtype is this very object needs no further check.
        self.dtypes = [
            spec.dtype if spec.is_ref else np.dtype(spec.dtype) for spec in facts.outputs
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
            and not (self.waits or bound.op.touches_refs or self.returns_sequence or self.reads)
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


class LoneRegion(NamedTuple):
    """A layout in which one region takes arguments and gives all results, as most models become."""

    program: Program
    inputs: list[int]  # the position of each among the arguments
    outputs: list[int]  # for each result, which output of the region it is


class Layout:
    """The steps of one frame, and the state from which each of its iterations starts.

    `arguments` names the placeholders whose values a run brings, with their positions, and
    `results` the nodes whose input it takes away. Neither kind is a step that runs: their values
    go straight into and out of slots.
    """

    def __init__(
        self, graph: Graph, arguments: Mapping[str, int] = {}, results: Sequence[str] = ()
    ) -> None:
        self.steps: list[Step] = []
        self.slot_count = 0
        self.missing: list[int] = []  # per step, how many arrivals it waits for
        self.argument_slots: list[tuple[int, int]] = []  # a slot, and its argument's position
        self._arguments = arguments
        self._by_name: dict[str, Step] = {}
        for name, facts in analyze(graph).items():
            if name not in arguments:
                self._add(facts)
        self.result_steps = [self._by_name[name] for name in results]
        for step in self.result_steps:
            self.missing[step.index] = -1  # It never reaches zero.
        # Reversed, because ready steps are taken from the end.
        self.roots = [step.index for step in reversed(self.steps) if not self.missing[step.index]]
        self.lone_region = self._find_lone_region()

    def _find_lone_region(self) -> LoneRegion | None:
        if len(self.steps) != 1 + len(self.result_steps) or not self.roots:
            return None
        node = self.steps[self.roots[0]].facts.node
        results = [step.facts.node.inputs[0] for step in self.result_steps]
        if node.op != FUSED_OP or any(port.node != node.name for port in results):
            return None
        inputs = [self._arguments[port.node] for port in node.inputs]
        return LoneRegion(node.attrs["region"].program, inputs, [port.output for port in results])

    def _add(self, facts: NodeFacts) -> None:
        node = facts.node
        step = self._by_name[node.name] = Step(len(self.steps), facts, self.slot_count)
        awaited = []
        for slot, port in enumerate(node.inputs, self.slot_count):
            if port.node in self._arguments:
                self.argument_slots.append((slot, self._arguments[port.node]))
            else:
                awaited.append((slot, port))
        is_merge = step.role is Role.MERGE
        if is_merge and len(awaited) < len(node.inputs):
            awaited = []  # An argument is there first, so the others have no chance.
        for slot, (name, output) in awaited:
            self._by_name[name].edges[output].append((slot, step.index))
            self._by_name[name].is_simple &= not is_merge
        controls = [name for name in node.control_inputs if name not in self._arguments]
        for name in controls:
            self._by_name[name].control_edges.append(step.index)
        self.missing.append(len(awaited[:1] if is_merge else awaited) + len(controls))
        self.steps.append(step)
        self.slot_count += len(node.inputs)
