"""Which nodes get a box, and which edges join them."""

from collections.abc import Mapping
from typing import NamedTuple

from asyncgraph.graph.node import Node
from asyncgraph.graph.traversal import is_back_edge
from asyncgraph.reports.drawing.layout import Edge


class Diagram(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]


def diagram_of(nodes: Mapping[str, Node], *, fold_constants: bool) -> Diagram:
    """There is at most one edge from a node to another, and none from outside `nodes`.

    A folded constant has no box. One that nothing reads is not folded, as it has nowhere to go.
    """
    folded: set[str] = set()
    if fold_constants:
        read = {port.node for node in nodes.values() for port in node.inputs}
        folded = {name for name, node in nodes.items() if node.op == "Const" and name in read}
    shown = [node for name, node in nodes.items() if name not in folded]
    boxes = {node.name: box for box, node in enumerate(shown)}

    edges: list[Edge] = []
    for target, node in enumerate(shown):
        incoming: dict[int, Edge] = {}
        for port in node.inputs:
            if (source := boxes.get(port.node)) is not None:
                is_back = is_back_edge(shown[source], node)
                incoming[source] = Edge(source, target, "back" if is_back else "data")
        awaited = list(node.control_inputs)
        if not incoming:  # Only its constants may tie it to its loop or branch.
            for name in dict.fromkeys(node.dependencies()):
                awaited += nodes[name].control_inputs if name in folded else ()
        for name in awaited:
            if (source := boxes.get(name)) is not None:
                incoming.setdefault(source, Edge(source, target, "control"))
        incoming.pop(target, None)
        edges += incoming.values()
    return Diagram(shown, edges)
