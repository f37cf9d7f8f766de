"""One constant for a weight that several nodes hold, as those of a function inlined twice do."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import weight_key
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.traversal import topological_order
from asyncgraph.passes.rewriting import Names, constant_node


def share_weights(graph: Graph) -> Graph:
    """Each such node becomes an Identity of a new constant, and so keeps its name and its place."""
    holders: defaultdict[Hashable, list[Node]] = defaultdict(list)
    for node in graph.nodes.values():
        if key := weight_key(node):
            holders[key].append(node)
    groups = [group for group in holders.values() if len(group) > 1]
    if not groups:
        return graph

    names, nodes, loops = Names(graph.nodes), dict(graph.nodes), _loops_around(graph)
    for group in groups:
        first = group[0]
        shared = constant_node(
            names.claim(f"{first.name}/value"), first.attrs["value"], (), like=first
        )
        nodes[shared.name], typed = shared, {"T": shared.attrs["dtype"]}
        for holder in group:
            source = shared.name
            for enter in loops[holder.name]:
                name = names.claim(f"{holder.name}/enter")
                attrs = {**enter.attrs, **typed, "is_constant": True}
                attrs = {key: value for key, value in attrs.items() if not key.startswith("_")}
                nodes[name] = Node(name, "Enter", (Port(source),), (), attrs, holder.device)
                source = name
            notes = {key: value for key, value in holder.attrs.items() if key.startswith("_")}
            nodes[holder.name] = replace(
                holder, op="Identity", inputs=(Port(source),), attrs=notes | typed
            )
    return graph.with_nodes(nodes.values())


def _loops_around(graph: Graph) -> dict[str, tuple[Node, ...]]:
    """For each node's outputs, an Enter of each loop that they are in, outermost first."""
    loops: dict[str, tuple[Node, ...]] = {}
    for node in topological_order(graph.nodes):
        around = next((loops[name] for name in node.dependencies() if name in loops), ())
        if node.op in ("Enter", "RefEnter"):
            around = (*around, node)
        loops[node.name] = around[:-1] if node.op in ("Exit", "RefExit") else around
    return loops
