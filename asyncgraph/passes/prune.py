"""Dead code elimination."""

from collections.abc import Iterable

from asyncgraph.graph.graph import Graph
from asyncgraph.graph.traversal import topological_order


def prune(graph: Graph, *, keep: Iterable[str]) -> Graph:
    """Drop the nodes that those in `keep` do not depend on."""
    return graph.with_nodes(topological_order(graph.nodes, sorted(keep)))
