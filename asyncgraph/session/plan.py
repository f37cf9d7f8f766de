"""A plan: everything about a run that depends only on which tensors are fed and fetched."""

from typing import NamedTuple, TypeAlias

from asyncgraph.analysis.interface import loose_ends
from asyncgraph.analysis.static import analyze_node
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS
from asyncgraph.passes.inlining import inline_functions
from asyncgraph.passes.partitioning import partition
from asyncgraph.passes.pipeline import effects_of_items, fuse_all, simplify
from asyncgraph.passes.placement import place, requested_device
from asyncgraph.passes.prune import extract_subgraph, prune
from asyncgraph.passes.regions import is_free_constant
from asyncgraph.runtime.programs import Programs
from asyncgraph.runtime.steps import Layout
from asyncgraph.session.feeds import Feed
from asyncgraph.session.fetches import Key
from asyncgraph.values import Value

Request: TypeAlias = tuple[tuple[Key, ...], frozenset[Key]]  # the fetches, and what is fed


class PlanOptions(NamedTuple):
    backend: str | None  # `None` for plans that are not optimised
    devices: tuple[str, ...]
    strict_placement: bool


class Plan:
    """Making a plan can take seconds."""

    def __init__(
        self, graph: Graph, options: PlanOptions, programs: Programs, request: Request
    ) -> None:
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
        whole = inline_functions(cut.graph)
        if whole is not cut.graph:
            whole = prune(whole, keep=cut.roots)
        self.is_stateful = any(OPS[node.op].stateful for node in whole.nodes.values())
        _check_devices(whole, options)
        if options.backend is not None:
            whole = simplify(whole, keep=cut.roots)
        partitions = running = _partitions_of(whole, options)

        constants: dict[str, Value] = {}
        if options.backend is not None:
            keep = cut.roots | effects_of_items(whole)
            running = {
                device: fuse_all(part, keep=_roots_of(part, whole, keep), backend=options.backend)
                for device, part in partitions.items()
            }
            # Constants that no region took are passed like feeds, which saves a step for each.
            for part in running.values():
                constants |= _free_constants(part)
        self.constants = list(constants.values())
        positions = {name: index for index, name in enumerate(constants, len(self.feeds))}
        self.layout = Layout(
            running, programs, cut.arguments | positions, cut.results, whole, partitions
        )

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


def _check_devices(graph: Graph, options: PlanOptions) -> None:
    """Before simplifying, which may remove the very node that is at fault."""
    if options.strict_placement:
        place(graph, options.devices, strict=True)
    for node in {node.device: node for node in graph.nodes.values()}.values():
        requested_device(node)


def _partitions_of(graph: Graph, options: PlanOptions) -> dict[str, Graph]:
    if len(options.devices) == 1:
        return {options.devices[0]: graph}
    return partition(place(graph, options.devices), copy_constants=options.backend is not None)


def _roots_of(part: Graph, whole: Graph, keep: frozenset[str]) -> frozenset[str]:
    """What must stay in a partition: its share of `keep`, and the ends that partitioning added."""
    if part is whole:
        return keep
    added_ends = (name for name in loose_ends(part) if name not in whole.nodes)
    return (keep & frozenset(part.nodes)).union(added_ends)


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
