"""Where the values that enter a loop come from, and where those that leave it go."""

from collections import defaultdict
from collections.abc import Mapping, Set
from typing import NamedTuple

import numpy as np

from asyncgraph.analysis.static import NodeFacts
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.passes.simplification.recurrence.arithmetic import strided_entries
from asyncgraph.passes.simplification.recurrence.expressions import expect, require

_PASSING = ("Identity", "Enter", "Switch")


class SizeOf(NamedTuple):
    """The size of an axis. Two that compare equal are equal in every run."""

    tensor: Port
    axis: int


class Origins:
    def __init__(self, facts: Mapping[str, NodeFacts], keep: Set[str]) -> None:
        self.facts = facts
        self.nodes = {name: known.node for name, known in facts.items()}
        self.keep = keep
        self._readers: defaultdict[str, list[Node]] = defaultdict(list)
        for node in self.nodes.values():
            for port in node.inputs:
                self._readers[port.node].append(node)

    def users(self, name: str) -> list[Node]:
        """The nodes that need a node's value, beyond passing it on. Those in `keep` all do."""
        users, passing = [], [self.nodes[name]]
        for node in passing:  # which grows
            if node.name in self.keep:
                users.append(node)
            for reader in self._readers[node.name]:
                (passing if reader.op == "Identity" else users).append(reader)
        return users

    def spec(self, port: Port) -> TensorSpec:
        return self.facts[port.node].outputs[port.output]

    def origin(self, port: Port, through: tuple[str, ...] = _PASSING) -> Port:
        """The first tensor that has this one's value. It may be outside the loop or branch."""
        while (known := self.facts[port.node]).node.op in through and not known.variable_reads:
            port = known.node.inputs[0]
        return port

    def maker(self, port: Port, op: str) -> NodeFacts:
        """The node of this op that gives the tensor, in the same loop and branch."""
        known = self.facts[self.origin(port, ("Identity",)).node]
        require(known.node.op == op and not known.variable_reads)
        return known

    def constant(self, port: Port) -> np.ndarray | None:
        return self.spec(self.origin(port)).value

    def count(self, port: Port) -> int | SizeOf:
        """What an integer is, if it cannot be negative."""
        require(self.spec(port).shape == ())
        if (value := self.constant(port)) is not None:
            require(value >= 0)
            return int(value)
        known = self.facts[self.origin(port).node]
        (axis,) = self.entries(known, rank=1)
        shape = self.facts[self.origin(known.node.inputs[0]).node]
        require(shape.node.op == "Shape" and not shape.variable_reads)
        return self.size(shape.node.inputs[0], expect(axis, int))

    def size(self, tensor: Port, axis: int) -> int | SizeOf:
        shape = self.spec(tensor).shape
        if shape is not None and -len(shape) <= axis < len(shape) and shape[axis] is not None:
            return expect(shape[axis], int)
        return SizeOf(self.unreversed(tensor), axis)

    def unreversed(self, tensor: Port) -> Port:
        """A tensor of the same shape, which is one for both directions of a layer."""
        return self.origin(tensor, (*_PASSING, "ReverseV2"))

    def entries(self, known: NodeFacts, *, rank: int) -> tuple[object, ...]:
        """The index of a StridedSlice that adds no axis."""
        require(known.node.op == "StridedSlice")
        vectors = [expect(self.constant(p), np.ndarray).tolist() for p in known.node.inputs[1:]]
        entries = strided_entries(known, vectors, rank=rank)
        require(len(entries) == rank)
        return entries
