"""Nodes that a rewrite has left with their values, but not with the same readers.

Feeding one would reach other nodes than it did before, so a run refuses to. The mark is an
attribute, which files keep and TensorFlow ignores.
"""

from collections.abc import Set
from dataclasses import replace

from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.graph.node_errors import node_error

_ATTR = "_unfeedable"


def as_unfeedable(graph: Graph, names: Set[str]) -> Graph:
    """Those of `names` that are gone need no mark."""
    return graph.with_nodes(
        replace(node, attrs={**node.attrs, _ATTR: True}) if name in names else node
        for name, node in graph.nodes.items()
    )


def unfeedable_in(graph: Graph) -> set[str]:
    return {name for name, node in graph.nodes.items() if _ATTR in node.attrs}


def require_feedable(node: Node) -> None:
    if _ATTR in node.attrs:
        raise node_error(
            node,
            "cannot be fed, as simplifying or fusing the graph changed which nodes read it; "
            "do that again from the original, with this among the inputs",
        )
