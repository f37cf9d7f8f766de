"""Refusing calls that would expand too far, before any time is spent on expanding them."""

from collections.abc import Iterable

from asyncgraph.graph.failures import blame
from asyncgraph.graph.function import called_by
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.limits import limit_error


def require_bounded_expansion(graph: Graph) -> None:
    """A few functions that each call the next twice would pass any bound."""
    limits, total = graph.limits, 0
    known: dict[str, tuple[int, int]] = {}  # by function: its nodes and its depth
    for node in graph.nodes.values():
        for name in _callees(graph, [node]):
            size, depth = _measure(graph, name, known)
            total += size
            if depth > limits.max_call_depth:
                raise blame(
                    node, limit_error(limits, "max_call_depth", f"nests calls {depth:,} deep")
                )
            if total > limits.max_nodes:
                raise blame(node, limit_error(limits, "max_nodes", "expands to too many nodes"))


def _callees(graph: Graph, nodes: Iterable[Node]) -> list[str]:
    return [name for node in nodes for name in called_by(node) if name in graph.functions]


def _measure(graph: Graph, root: str, known: dict[str, tuple[int, int]]) -> tuple[int, int]:
    """A recursive call counts for nothing here. Inlining refuses it, with a better message."""
    waiting = [(root, False)]
    while waiting:
        name, has_callees = waiting.pop()
        if name in known and not has_callees:
            continue
        body = [each.node for each in graph.functions[name].body]
        callees = _callees(graph, body)
        if has_callees:
            sizes, depths = zip((len(body), 0), *map(known.__getitem__, callees), strict=True)
            known[name] = sum(sizes), 1 + max(depths)
        else:
            known[name] = 0, 0
            waiting += [(name, True), *((callee, False) for callee in callees)]
    return known[root]
