"""Walks over a graph. All are iterative and linear, as graphs can be very deep and very large."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.kinds import role_of
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.node_errors import suggest
from asyncgraph.graph.registry import Role

T = TypeVar("T", bound=Hashable)

CONTROL = -1  # in place of an output's number, for a control edge

_MAX_CYCLE_SHOWN = 8


def topological_order(
    nodes: Mapping[str, Node],
    roots: Iterable[str] | None = None,
    dependencies: Callable[[Node], Iterable[str]] = Node.dependencies,
) -> list[Node]:
    """The `roots` (by default all nodes) and what they depend on, producers first.

    From `roots` the order is depth-first, which keeps values short-lived. A loop's back edge, from
    NextIteration to Merge, is followed but does not constrain the order. Any other cycle, or an
    input that names no node, is an error.
    """
    if roots is None and _is_in_order(nodes, dependencies):
        return list(nodes.values())
    order: list[Node] = []
    finished: dict[str, bool] = {}  # False while the node is on the path being walked
    starts = list(nodes if roots is None else roots)
    for start in starts:  # grows by the sources of back edges
        if start in finished:
            continue
        finished[start] = False
        path: list[tuple[Node, Iterator[str]]] = [(nodes[start], iter(dependencies(nodes[start])))]
        while path:
            node, remaining = path[-1]
            for name in remaining:
                state = finished.get(name)
                if state:
                    continue
                producer = nodes.get(name)
                if producer is None:
                    raise InvalidArgumentError(
                        f"{node.label} has the input {name!r}, which is not in the graph"
                        + suggest(name, nodes),
                        node=node.name,
                    )
                if is_back_edge(producer, node):
                    starts.append(name)
                    continue
                if state is not None:
                    raise _cycle_error([step.name for step, _ in path], name)
                finished[name] = False
                path.append((producer, iter(dependencies(producer))))
                break
            else:
                path.pop()
                finished[node.name] = True
                order.append(node)
    return order


def _is_in_order(nodes: Mapping[str, Node], dependencies: Callable[[Node], Iterable[str]]) -> bool:
    """Most graphs are, and checking takes a third of the time of sorting."""
    seen: set[str] = set()
    for name, node in nodes.items():
        if not seen.issuperset(dependencies(node)):
            return False
        seen.add(name)
    return True


def edges_into(node: Node) -> list[Port]:
    return [*node.inputs, *(Port(name, CONTROL) for name in node.control_inputs)]


def is_back_edge(producer: Node, consumer: Node) -> bool:
    return role_of(consumer) is Role.MERGE and role_of(producer) is Role.NEXT_ITERATION


def _cycle_error(path: list[str], repeated: str) -> InvalidArgumentError:
    cycle = [repr(name) for name in reversed(path[path.index(repeated) :])]
    if len(cycle) > _MAX_CYCLE_SHOWN:
        cycle[_MAX_CYCLE_SHOWN:] = [f"({len(cycle) - _MAX_CYCLE_SHOWN} more)"]
    return InvalidArgumentError(
        f"the graph has a cycle: {' -> '.join([*cycle, cycle[0]])}", node=repeated
    )


def connected_components(
    nodes: Sequence[Node], neighbours: Callable[[Node], Iterable[str]] = Node.dependencies
) -> list[list[Node]]:
    """The parts that edges among `nodes` hold together, whatever their direction, each in order."""
    leaders = {node.name: node.name for node in nodes}

    def leader_of(name: str) -> str:
        while leaders[name] != name:
            leaders[name] = leaders[leaders[name]]  # halves the path as it goes
            name = leaders[name]
        return name

    for node in nodes:
        for name in neighbours(node):
            if name in leaders:
                leaders[leader_of(node.name)] = leader_of(name)
    parts = defaultdict(list)
    for node in nodes:
        parts[leader_of(node.name)].append(node)
    return list(parts.values())


def post_order(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> list[T]:
    """Depth first, each item after those that it leads to. A cycle is broken where it is met."""
    order = []
    seen: set[T] = set()
    for start in starts:
        if start in seen:
            continue
        seen.add(start)
        path = [(start, iter(neighbours(start)))]
        while path:
            for item in path[-1][1]:
                if item not in seen:
                    seen.add(item)
                    path.append((item, iter(neighbours(item))))
                    break
            else:
                order.append(path.pop()[0])
    return order


def cycles_of(edges: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """A label for each name, which two share only if each leads to the other (Kosaraju)."""
    reverse = defaultdict(list)
    for name, targets in edges.items():
        for target in targets:
            reverse[target].append(name)
    labels: dict[str, str] = {}
    for start in reversed(post_order(edges, edges.__getitem__)):
        waiting = [start]
        while waiting:
            if (name := waiting.pop()) not in labels:
                labels[name] = start
                waiting += reverse[name]
    return labels
