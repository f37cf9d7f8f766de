"""Remove nodes that only pass a value on."""

from collections.abc import Set

from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import is_identity
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS
from asyncgraph.passes.rewriting import substitute


def bypass_identities(graph: Graph, *, keep: Set[str]) -> Graph:
    """Connect the readers of an Identity to its input. Nodes named in `keep` stay."""

    def bypass(node: Node) -> Port | None:
        if not is_identity(node) or node.name in keep or node.control_inputs:
            return None
        source = graph.nodes[node.inputs[0].node]
        # On another device it moves the value.
        if node.device and node.device != source.device:
            return None
        # After a barrier, a control edge from it is dead when one from the barrier would not be.
        # After a variable, it fixes the moment of the read.
        if OPS[source.op].is_barrier or OPS[source.op].touches_refs:
            return None
        return node.inputs[0]

    return substitute(graph, bypass)
