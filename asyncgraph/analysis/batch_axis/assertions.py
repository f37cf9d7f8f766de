"""Recognising the branch that TensorFlow puts around an assertion."""

from collections.abc import Mapping

from asyncgraph.graph.kinds import role_of
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS, Role
from asyncgraph.graph.traversal import CONTROL, edges_into, post_order, topological_order

# What TensorFlow puts between a condition and the nodes that test it.
_PASSING = ("Identity", "ToBool", "Squeeze", "Switch")


class Assertions:
    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self._nodes = nodes
        self._by_condition: dict[Port, list[Node]] = {}
        self._conditional: set[str] = set()  # the nodes that may not run
        self._readers: dict[str, list[Node]] = {name: [] for name in nodes}
        for node in topological_order(nodes):
            for name in node.dependencies():
                self._readers[name].append(node)
            if node.op == "Assert":
                self._by_condition.setdefault(self._source(node.inputs[0]), []).append(node)
            is_conditional = role_of(node) in (Role.SWITCH, Role.ENTER)
            if is_conditional or not self._conditional.isdisjoint(node.dependencies()):
                self._conditional.add(node.name)

    def fail_unless_true(self, switch: Node) -> bool:
        """Whether a false condition at this Switch is sure to fail the run, and do no more."""
        condition = self._source(switch.inputs[1])
        candidates = self._by_condition.get(condition, [])
        live = set(post_order(edges_into(switch)[1:], self._needed_edges)) if candidates else set()

        def is_false_side(edge: Port) -> bool:
            node = self._nodes[edge.node]
            is_switch = role_of(node) is Role.SWITCH and edge.output in (0, CONTROL)
            return is_switch and self._source(node.inputs[1]) == condition

        def is_live(edge: Port) -> bool:
            return edge in live or edge.node not in self._conditional

        def is_sure_to_run(assertion: Node) -> bool:
            edges = post_order(
                edges_into(assertion), lambda e: [] if is_live(e) else self._needed_edges(e)
            )
            return all(
                is_live(edge)
                or is_false_side(edge)
                or role_of(self._nodes[edge.node]) is Role.PLAIN
                for edge in edges
            )

        return any(map(is_sure_to_run, candidates)) and not self._has_effects_if_false(switch)

    def _has_effects_if_false(self, switch: Node) -> bool:
        def after(node: Node) -> list[Node]:
            return [] if role_of(node) is Role.MERGE else self._readers[node.name]

        first = (node for node in after(switch) if Port(switch.name, 0) in node.inputs)
        ops = (OPS[node.op] for node in post_order(first, after))
        return any(op.has_lasting_effect for op in ops)

    def _needed_edges(self, edge: Port) -> list[Port]:
        """Those that are live if this one is."""
        node = self._nodes[edge.node]
        is_plain = role_of(node) in (Role.PLAIN, Role.SWITCH)
        return edges_into(node) if is_plain else []

    def _source(self, port: Port) -> Port:
        while (node := self._nodes[port.node]).op in _PASSING:
            port = node.inputs[0]
        return port
