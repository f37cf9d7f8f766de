"""Refusing calls that would expand too far, before any time is spent on expanding them."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from asyncgraph.graph.function import called_by
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.graph.node_errors import blame
from asyncgraph.graph.traversal import post_order
from asyncgraph.limits import limit_error


class _Extent(NamedTuple):
    nodes: int = 0
    depth: int = 0


def require_bounded_expansion(graph: Graph) -> None:
    """A few functions that each call the next twice would pass any bound."""
    limits, extents, total = graph.limits, _extents(graph), 0
    for node in graph.nodes.values():
        for name in _callees(graph, [node]):
            size, depth = extents[name]
            total += size
            if depth > limits.max_call_depth:
                complaint = f"nests calls {depth:,} deep"
                raise blame(node, limit_error(limits, "max_call_depth", complaint))
            if total > limits.max_nodes:
                raise blame(node, limit_error(limits, "max_nodes", "expands to too many nodes"))


def _callees(graph: Graph, nodes: Iterable[Node]) -> list[str]:
    return [name for node in nodes for name in called_by(node) if name in graph.functions]


def _extents(graph: Graph) -> dict[str, _Extent]:
    """A recursive call counts for nothing here. Inlining refuses it, with a better message."""

    @functools.cache
    def callees_of(name: str) -> list[str]:
        return _callees(graph, (each.node for each in graph.functions[name].body))

    extents: dict[str, _Extent] = {}
    for name in post_order(_callees(graph, graph.nodes.values()), callees_of):
        inner = [extents.get(callee, _Extent()) for callee in callees_of(name)]
        size = len(graph.functions[name].body) + sum(each.nodes for each in inner)
        extents[name] = _Extent(size, 1 + max((each.depth for each in inner), default=0))
    return extents
