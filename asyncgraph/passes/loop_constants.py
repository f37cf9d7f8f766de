"""Make constants of the weights that enter a loop, so that its body can be optimised."""

from collections.abc import Set

from asyncgraph.analysis.frames import has_loops
from asyncgraph.analysis.static import analyze
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Port
from asyncgraph.passes._rewrite import Names, Redirects, constant_node


def copy_constants_into_loops(graph: Graph, *, keep: Set[str]) -> Graph:
    """Each shares its array, and waits for the Enter, so that it is live in the same turns."""
    if not has_loops(graph):
        return graph
    read = {port.node for node in graph.nodes.values() for port in node.inputs}
    names, redirects, added = Names(graph.nodes), Redirects(), []
    for name, facts in analyze(graph).items():
        if facts.node.op == "Enter" and facts.bound.attrs["is_constant"] and name in read:
            value = facts.inputs[0].value
            if value is not None and value.ndim:
                constant = constant_node(
                    names.claim(f"{name}/value"), value, [name], like=facts.node
                )
                redirects.tensors[Port(name)] = Port(constant.name)
                added.append(constant)
    return (
        graph.with_nodes([*map(redirects.apply, graph.nodes.values()), *added]) if added else graph
    )
