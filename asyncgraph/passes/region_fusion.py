"""Fuse the nodes that a backend accepts, other than control flow, where that is worth a call."""

from collections.abc import Mapping, Sequence, Set

from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.analysis.work import likely_cost
from asyncgraph.graph.backend import PYTHON_BACKEND, Backend, find_backend
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.graph.traversal import connected_components
from asyncgraph.passes.fusion import fuse_planned
from asyncgraph.passes.offering import inputs_in_region, takes_node
from asyncgraph.passes.prune import prune
from asyncgraph.passes.regions import choose_regions

_STATEMENT_COST = 200.0  # nanoseconds, beside a node's work on elements


def fuse_regions(graph: Graph, *, keep: Set[str], backend: str) -> Graph:
    """Hand all that `backend` accepts over to it. Nodes named in `keep` stay outside."""
    facts, taker = analyze(graph), find_backend(backend)

    def accepts(node: Node) -> bool:
        known = facts[node.name]
        inputs = inputs_in_region(known, graph)
        return node.name not in keep and takes_node(taker, node, inputs, known.outputs)

    regions = choose_regions(graph, accepts)
    if backend != PYTHON_BACKEND:  # Its work may leave the interpreter, and so run side by side.
        parts = (part for nodes in regions for part in connected_components(nodes))
        regions = [part for part in parts if _is_worth_a_call(part, facts, taker)]
    copied = {name for name, node in graph.nodes.items() if node.op == "Const"}
    return prune(fuse_planned(graph, regions, facts, backend, copied), keep=keep)


def _is_worth_a_call(
    nodes: Sequence[Node], facts: Mapping[str, NodeFacts], backend: Backend
) -> bool:
    costs = (likely_cost(facts[node.name], backend.likely_size) for node in nodes)
    return (sum(costs) + _STATEMENT_COST * len(nodes)) / 1e9 >= backend.call_seconds
