"""Make constants of the weights that enter a loop or a branch, to optimise its body."""

from collections.abc import Set

from asyncgraph.analysis.static import analyze
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.passes.rewriting import Names, Redirects, constant_node

_ENTRANCES = ("Enter", "Switch")


def copy_constants_inward(graph: Graph, *, keep: Set[str]) -> Graph:
    """Each shares its array, and waits for what it replaces, so it is live when that is."""
    if not any(node.op in _ENTRANCES for node in graph.nodes.values()):
        return graph
    read = {port for node in graph.nodes.values() for port in node.inputs}
    names, redirects, added = Names(graph.nodes), Redirects(), []
    for name, facts in analyze(graph).items():
        node = facts.node
        is_same_each_time = node.op in _ENTRANCES and facts.bound.attrs.get("is_constant", True)
        value = facts.inputs[0].value if is_same_each_time else None
        if value is None or not value.ndim:
            continue
        for port in filter(read.__contains__, facts.output_ports):
            # A control edge from a Switch itself would be live on both sides.
            side = Node(names.claim(f"{name}/side"), "Identity", (port,), device=node.device)
            constant = constant_node(names.claim(f"{name}/value"), value, [side.name], like=node)
            redirects.tensors[port] = Port(constant.name)
            added += [side, constant]
    if not added:
        return graph
    return graph.with_nodes([*map(redirects.apply, graph.nodes.values()), *added])
