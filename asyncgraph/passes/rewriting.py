"""What the passes share: naming new nodes, redirecting readers, and dropping dead nodes."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from asyncgraph.dtypes import as_dtype
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import role_of
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import Role
from asyncgraph.graph.traversal import topological_order
from asyncgraph.values import read_only


class Names:
    """Gives out names for new nodes, the same ones every time."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._counts: Counter[str] = Counter()

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._counts[wanted] += 1
            name = f"{wanted}_{self._counts[wanted]}"
        self._taken.add(name)
        return name

    def for_output(self, port: Port) -> str:
        """For a node that takes the place of a tensor. That of output 0 takes over the name."""
        return self.claim(f"{port.node}/_{port.output}") if port.output else port.node


def has_sides(node: Node) -> bool:
    """A control edge from such a node is live even if the output that was read is dead."""
    return role_of(node) in (Role.SWITCH, Role.TRANSFER)


def constant_node(name: str, value: np.ndarray, after: Iterable[str], *, like: Node) -> Node:
    """A Const that waits for `after`, and is placed and blamed as `like` is."""
    attrs = {"dtype": as_dtype(value.dtype), "value": read_only(value)}
    return Node(name, "Const", (), tuple(dict.fromkeys(after)), attrs, like.device, like.built_at)


class Redirects:
    """Nodes that are gone, and where their readers must look instead."""

    def __init__(self) -> None:
        self.tensors: dict[Port, Port] = {}
        self.nodes: dict[str, str] = {}  # for control inputs, and tensors not listed above

    def bypass(self, name: str, port: Port) -> None:
        """Use `port` in the place of a node with one output."""
        self.tensors[Port(name)], self.nodes[name] = port, port.node

    def port(self, port: Port) -> Port:
        if port in self.tensors:
            return self.tensors[port]
        return Port(self.nodes[port.node], port.output) if port.node in self.nodes else port

    def apply(self, node: Node) -> Node:
        if not (self.tensors or self.nodes):
            return node
        controls = (self.nodes.get(name, name) for name in node.control_inputs)
        return node.rewired(tuple(map(self.port, node.inputs)), tuple(dict.fromkeys(controls)))

    def renamed(self, node: Node) -> Node:
        """As `apply`, where `nodes` has the new names of nodes that stay."""
        node = self.apply(node)
        return replace(node, name=self.nodes[node.name]) if node.name in self.nodes else node


def substitute(graph: Graph, stand_in: Callable[[Node], Node | Port | None]) -> Graph:
    """Remove each node for which `stand_in` gives an earlier node or tensor to use instead.

    It sees the nodes in topological order, already connected to earlier stand-ins.
    """
    redirects = Redirects()
    kept = []
    for node in topological_order(graph.nodes):
        node = redirects.apply(node)
        replacement = stand_in(node)
        if replacement is None:
            kept.append(node)
        elif isinstance(replacement, Port):
            redirects.bypass(node.name, replacement)
        else:
            redirects.nodes[node.name] = replacement.name
    return graph.with_nodes(kept)


def prune(graph: Graph, *, keep: Iterable[str]) -> Graph:
    """Drop the nodes that those in `keep` do not depend on."""
    return graph.with_nodes(topological_order(graph.nodes, sorted(keep)))
