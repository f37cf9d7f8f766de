"""Choose the sets of nodes that fusion turns into regions.

Every node gets a label, and nodes with equal labels go together:

- Its *barriers*: the nearest ones upstream. Nodes with the same barriers are live together, and
  none is made to wait for something that it does not need.
- Its *level*, which rises along any path that leaves a region, so that fusing makes no cycle.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from typing import TypeAlias, TypeVar

from asyncgraph import costs
from asyncgraph.analysis.engine_savings import likely_cost
from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.graph.backend import PYTHON_BACKEND, Backend, find_backend
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import is_free_constant, may_be_stateful
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS, Role
from asyncgraph.graph.traversal import (
    CONTROL,
    connected_components,
    cycles_of,
    edges_into,
    topological_order,
)
from asyncgraph.passes.fusion.backend_support import inputs_in_region, takes_node
from asyncgraph.passes.fusion.cutting import Cut, fuse_planned
from asyncgraph.passes.rewriting import has_sides, prune

_Labels: TypeAlias = frozenset[Hashable]

_Set = TypeVar("_Set", int, _Labels)  # An int has a bit for each member.
_NO_BARRIERS: _Labels = frozenset()
_MAX_BARRIERS = 32


class Barriers:
    """The barriers of nodes that are in topological order.

    `by_predicate` has all the Switches on one predicate count as one, beside their own barriers.
    """

    def __init__(self, order: Sequence[Node], by_predicate: bool = False) -> None:
        self.of: dict[str, _Labels] = {}
        self._tests: dict[str, Port] = {}  # of the Switches
        self.nodes: dict[str, bool] = {}  # the barriers themselves, and whether each has sides
        summaries: dict[_Labels, _Labels] = {}
        for node in order:
            own = _NO_BARRIERS
            if self.nodes:
                # A back edge comes from a node not yet seen, and only ever leads to a barrier.
                own = _union(self.behind(edge) for edge in edges_into(node) if edge.node in self.of)
            # One token stands for them all, which keeps the walk linear.
            if len(own) > _MAX_BARRIERS:
                own = summaries.setdefault(own, frozenset([object()]))
            self.of[node.name] = own
            if (op := OPS.get(node.op)) and op.is_barrier:
                self.nodes[node.name] = has_sides(node)
                if by_predicate and op.role is Role.SWITCH:
                    self._tests[node.name] = node.inputs[1]

    def behind(self, edge: Port) -> _Labels:
        """The barriers of whatever is at the other end of this edge."""
        if edge.node not in self.nodes:
            return self.of[edge.node]
        if edge.node in self._tests and edge.output != CONTROL:
            return self.of[edge.node] | {(self._tests[edge.node], edge.output)}
        # Any other barrier's outputs come together, and are live together.
        return frozenset([edge if self.nodes[edge.node] else edge.node])


def choose_regions(
    graph: Graph, accepts: Callable[[Node], bool], *, by_predicate: bool = False
) -> list[list[Node]]:
    """For the planner, in one walk: as few sets of accepted nodes as it readily finds.

    A level is the most nodes outside any region that lie on one path. Free constants are in no set:
    each region takes its own copy of those that it reads.
    """
    order = topological_order(graph.nodes)
    barriers = Barriers(order, by_predicate)
    regions: defaultdict[tuple[_Labels, int], list[Node]] = defaultdict(list)
    levels: dict[str, int] = {}  # the least level of a node that depends on this one
    for node in order:
        level = max((levels.get(name, 0) for name in node.dependencies()), default=0)
        if node.name in barriers.nodes or not accepts(node):
            # No path leads through a node that has no inputs.
            level += bool(node.inputs or node.control_inputs)
        elif not is_free_constant(node):
            regions[barriers.of[node.name], level].append(node)
        levels[node.name] = level
    return list(regions.values())


def purposes(graph: Graph, ends: Iterable[str]) -> dict[str, int]:
    """For each node, a bit for each kind of run that needs it.

    Runs of two `ends` are of one kind if they need the same placeholders and stateful nodes.
    Fusing across kinds would make a run need more feeds, or do another's side effects.
    """
    order = topological_order(graph.nodes)
    sensitive = (node.name for node in order if node.op == "Placeholder" or may_be_stateful(node))
    bits = {name: 1 << number for number, name in enumerate(sensitive)}
    empty = dict.fromkeys(graph.nodes, 0)
    needs = spread(order, empty | bits, Node.dependencies)
    kinds: dict[int, int] = {}
    wanted = {name: kinds.setdefault(needs[name], 1 << len(kinds)) for name in sorted(ends)}
    readers = defaultdict(list)
    for node in order:
        for name in node.dependencies():
            readers[name].append(node.name)
    return spread(order[::-1], empty | wanted, lambda node: readers[node.name])


def split_safely(graph: Graph, chosen: Set[str], ends: Iterable[str]) -> list[list[Node]]:
    """For the user: the connected parts of `chosen`, split only where they cannot be one node.

    Levels count only within what would otherwise be a cycle.
    """
    order = topological_order(graph.nodes)
    barriers, purpose = Barriers(order), purposes(graph, ends)
    alike = defaultdict(list)
    for node in order:
        if node.name in chosen:
            alike[barriers.of[node.name], purpose[node.name], node.device].append(node)
    parts = [part for nodes in alike.values() for part in connected_components(nodes)]

    unit_of = {node.name: part[0].name for part in parts for node in part}
    edges: dict[str, list[str]] = {}  # of the graph in which each part is one node
    for node in order:
        earlier = [unit_of.get(name, name) for name in node.dependencies()]
        edges.setdefault(unit_of.get(node.name, node.name), []).extend(
            name for name in earlier if name in edges
        )
    cycle_of = cycles_of(edges)
    levels: dict[str, int] = {}
    regions = defaultdict(list)
    for node in order:
        unit = unit_of.get(node.name, node.name)
        level = 0
        for name in node.dependencies():
            other = unit_of.get(name, name)
            if name in levels and cycle_of[other] == cycle_of[unit]:
                level = max(level, levels[name] + (other != unit))
        levels[node.name] = level
        if node.name in chosen:
            regions[unit, level].append(node)
    return list(regions.values())


def spread(
    order: Sequence[Node], own: Mapping[str, _Set], sources: Callable[[Node], Iterable[str]]
) -> dict[str, _Set]:
    """Each node's own set, with those of all that leads to it."""
    sets = dict(own)
    is_changing = True
    while is_changing:  # more than twice only where there are loops
        is_changing = False
        for node in order:
            before = sets[node.name]
            for name in sources(node):
                sets[node.name] |= sets[name]
            is_changing |= sets[node.name] != before
    return sets


def _union(sets: Iterable[_Labels]) -> _Labels:
    distinct = {each for each in sets if each}
    return distinct.pop() if len(distinct) == 1 else _NO_BARRIERS.union(*distinct)


def fuse_regions(graph: Graph, *, keep: Set[str], backend: str) -> Graph:
    """Hand all that `backend` accepts over to it. Nodes named in `keep` stay outside."""
    facts, chosen = analyze(graph), find_backend(backend)

    def accepts(node: Node) -> bool:
        known = facts[node.name]
        inputs = inputs_in_region(known, graph)
        return node.name not in keep and takes_node(chosen, node, inputs, known.outputs)

    regions = choose_regions(graph, accepts)
    if backend != PYTHON_BACKEND:  # Its work may leave the interpreter, and so run side by side.
        parts = (part for nodes in regions for part in connected_components(nodes))
        regions = [part for part in parts if _is_worth_a_call(part, facts, chosen)]
    return prune(fuse_planned(graph, map(Cut, regions), facts, backend), keep=keep)


def _is_worth_a_call(
    nodes: Sequence[Node], facts: Mapping[str, NodeFacts], backend: Backend
) -> bool:
    work = sum(likely_cost(facts[node.name], backend.likely_size) for node in nodes)
    return (work + costs.NODE_OVERHEAD * len(nodes)) / 1e9 >= backend.call_seconds
