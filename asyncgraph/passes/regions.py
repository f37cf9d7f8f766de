"""Choose the sets of nodes that automatic fusion turns into regions.

Every node gets a label, in one walk, and nodes with equal labels go together:

- Its *gates*: the nearest upstream outputs that can come late or be dead on their own account,
  such as those of a Recv or a Switch. Nodes with the same gates are live together, and none is
  made to wait for something that it does not need.
- Its *level*: the most nodes outside any region that lie on one path to it. A path that leaves
  a region comes back at a higher level, so fusing makes no cycle.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeAlias

from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS, Role
from asyncgraph.graph.traversal import topological_order

_Gates: TypeAlias = frozenset[Hashable]

_NO_GATES: _Gates = frozenset()
_CONTROL = -1  # in place of an output's number
_MAX_GATES = 32


def choose_regions(graph: Graph, accepts: Callable[[Node], bool]) -> list[list[Node]]:
    """Disjoint sets of accepted nodes, each in topological order, that can all be fused at once.

    Free constants are in none of them: each region takes its own copy of those that it reads.
    """
    regions: defaultdict[tuple[_Gates, int], list[Node]] = defaultdict(list)
    gate_nodes: set[str] = set()
    gates: dict[str, _Gates] = {}
    levels: dict[str, int] = {}  # the least level of a node that depends on this one
    summaries: dict[_Gates, _Gates] = {}

    def gates_behind(name: str, output: int) -> _Gates:
        if name not in gate_nodes:
            return gates[name]
        # Any other gate's outputs come together, and are live together.
        has_sides = OPS[graph.nodes[name].op].role in (Role.SWITCH, Role.TRANSFER)
        return frozenset([Port(name, output) if has_sides else name])

    for node in topological_order(graph.nodes):
        # A back edge comes from a node not yet seen. It only ever leads to a Merge, a gate.
        edges = [*node.inputs, *((name, _CONTROL) for name in node.control_inputs)]
        inherited = [gates_behind(name, output) for name, output in edges if name in gates]
        own = _union(inherited)
        if len(own) > _MAX_GATES:  # One token stands for them all, which keeps the walk linear.
            own = summaries.setdefault(own, frozenset([object()]))
        level = max((levels.get(name, 0) for name in node.dependencies()), default=0)

        if OPS[node.op].is_gate:
            gate_nodes.add(node.name)
        if node.name in gate_nodes or not accepts(node):
            level += bool(inherited)  # No path leads through a node that has no inputs.
        elif not is_free_constant(node):
            regions[own, level].append(node)
        gates[node.name], levels[node.name] = own, level
    return list(regions.values())


def is_free_constant(node: Node) -> bool:
    return node.op == "Const" and not node.control_inputs


def _union(sets: Iterable[_Gates]) -> _Gates:
    distinct = {each for each in sets if each}
    return distinct.pop() if len(distinct) == 1 else _NO_GATES.union(*distinct)
