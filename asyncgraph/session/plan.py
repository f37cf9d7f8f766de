"""A plan: everything about a run that depends only on which tensors are fed and fetched."""

from typing import TypeAlias

from asyncgraph.analysis.static import analyze_node
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.backend import FUSED_OP
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS
from asyncgraph.passes.inlining import inline_functions
from asyncgraph.passes.pipeline import optimize
from asyncgraph.passes.prune import extract_subgraph, prune
from asyncgraph.passes.regions import is_free_constant
from asyncgraph.runtime.steps import Layout
from asyncgraph.session.feeds import Feed
from asyncgraph.session.fetches import Key
from asyncgraph.values import Value

Request: TypeAlias = tuple[tuple[Key, ...], frozenset[Key]]  # the fetches, and what is fed


class Plan:
    """`backend` is `None` for a plan that is not optimised. Making a plan can take seconds."""

    def __init__(self, graph: Graph, request: Request, backend: str | None) -> None:
        fetch_keys, feed_keys = request
        fed = _resolve_feeds(graph, feed_keys)
        fetches = [_resolve_fetch(graph, key) for key in fetch_keys]
        self._tensors = [each for each in fetches if isinstance(each, Port)]
        self._target_positions = [i for i, each in enumerate(fetches) if isinstance(each, Node)]
        targets = [each.name for each in fetches if isinstance(each, Node)]
        cut = extract_subgraph(graph, list(fed), self._tensors, targets)
        self.feeds = [
            Feed(key, port, spec)
            for (port, key), spec in zip(fed.items(), cut.feed_specs, strict=True)
        ]
        self.graph = inline_functions(cut.graph)
        if self.graph is not cut.graph:
            self.graph = prune(self.graph, keep=cut.roots)
        self.is_stateful = any(OPS[node.op].stateful for node in self.graph.nodes.values())
        if backend is not None:
            self.graph = optimize(self.graph, keep=cut.roots, backend=backend)
        self.programs = {
            node.name: node.attrs["region"].program
            for node in self.graph.nodes.values()
            if node.op == FUSED_OP and "region" in node.attrs
        }
        # Constants that no region took are passed like feeds, which saves each run a step for each.
        constants = {} if backend is None else _free_constants(self.graph)
        self.constants = list(constants.values())
        positions = {name: index for index, name in enumerate(constants, len(self.feeds))}
        self.layout = Layout(self.graph, cut.arguments | positions, cut.results)

    def fetched(self, results: list[Value]) -> list[Value]:
        """Turn the layout's results into one item per fetch, with `None` for each node."""
        for position, value in enumerate(results):
            if value is None:
                port = self._tensors[position]
                message = f"{str(port)!r} has no value: it is on a branch that was not taken"
                raise InvalidArgumentError(message, node=port.node)
        for position in self._target_positions:
            results.insert(position, None)
        return results


def _free_constants(graph: Graph) -> dict[str, Value]:
    facts = (analyze_node(node, []) for node in graph.nodes.values() if is_free_constant(node))
    return {each.node.name: each.bound.kernel()() for each in facts if each.cost is not None}


def _resolve_fetch(graph: Graph, key: Key) -> Port | Node:
    if isinstance(key, Node):
        return graph.own(key)
    if isinstance(key, str) and ":" not in key:
        return graph.node(key)
    return _resolve_tensor(graph, key)


def _resolve_feeds(graph: Graph, keys: frozenset[Key]) -> dict[Port, Key]:
    fed: dict[Port, Key] = {}
    for key in sorted(keys, key=str):
        if not isinstance(key, str | Port):
            raise InvalidArgumentError(f"cannot feed {key!r}: it is not a tensor or its name")
        port = _resolve_tensor(graph, key)
        if fed.setdefault(port, key) is not key:
            raise InvalidArgumentError(f"{str(port)!r} is fed twice", node=port.node)
    return fed


def _resolve_tensor(graph: Graph, key: str | Port) -> Port:
    port = Port.parse(key) if isinstance(key, str) else key
    graph.node(port.node)
    return port
