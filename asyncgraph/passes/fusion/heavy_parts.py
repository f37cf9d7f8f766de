"""Choose the sets of nodes that are worth a call of another engine.

Nothing in generated code waits. So nodes can share a call whenever they are live together, and it
makes no cycle.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace

from asyncgraph.analysis.control_structure import Item, Loop
from asyncgraph.analysis.engine_savings import is_light, likely_work
from asyncgraph.analysis.inference import infer_outputs
from asyncgraph.analysis.static import NodeFacts
from asyncgraph.graph.backend import Delegate
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import has_trait, role_of
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import Role, Trait
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.passes.fusion.backend_support import inputs_in_region, takes_node
from asyncgraph.passes.simplification.shape_folding import sizing_inputs
from asyncgraph.shapes import compatible, element_count, merge_shapes

_MAX_SIZES = 64  # elements of a tensor that may take part in working sizes out


def is_worth_a_call(nodes: Iterable[NodeFacts], delegate: Delegate, size: int | None) -> bool:
    """`size` is a guess for the unknown ones. Without it they may be huge."""
    return math.fsum(likely_work(each, size) for each in nodes) >= delegate.call_seconds * 1e9


class HeavyParts:
    def __init__(
        self, graph: Graph, facts: Mapping[str, NodeFacts], keep: Set[str], delegate: Delegate
    ) -> None:
        self.facts = facts
        self.likely = with_likely_shapes(graph, facts)
        self.delegate = delegate
        self._accepted: set[str] = set()
        self._sizing: set[str] = set()  # those whose values decide the shapes of accepted nodes
        self._readers: defaultdict[str, set[str]] = defaultdict(set)
        for name, known in reversed(list(self.likely.items())):
            for port in known.node.inputs:
                self._readers[port.node].add(name)
            # A call's shapes are checked before it runs, so they cannot follow from its own data.
            if name in keep or (name in self._sizing and not _gives_sizes(known)):
                continue
            if takes_node(delegate, known.node, inputs_in_region(known, graph), known.outputs):
                self._accepted.add(name)
                self._sizing.update(sizing_inputs(known, name in self._sizing))

    def accepts(self, node: Node) -> bool:
        return node.name in self._accepted

    def in_frame(self, items: Sequence[Item]) -> Iterator[list[Node]]:
        """Of one frame, where an inner loop is one item."""
        levels = self._levels(items, self._put_off(items, self._levels(items, {})))
        groups = defaultdict(list)
        for condition, work, _ in items:
            if isinstance(work, Node) and self.accepts(work):
                groups[condition, levels[work.name]].append(work)
        return self.among(groups.values())

    def among(self, groups: Iterable[Sequence[Node]]) -> Iterator[list[Node]]:
        for nodes in map(self._trimmed, groups):
            facts = [self.likely[node.name] for node in nodes]
            inside = {node.name for node in nodes}
            is_read = any(self._readers[name] - inside for name in inside)
            if is_read and is_worth_a_call(facts, self.delegate, self.delegate.likely_size):
                yield nodes

    def _levels(self, items: Sequence[Item], floors: Mapping[str, float]) -> dict[str, float]:
        """The least numbers that never fall along an edge, and rise across what is not accepted."""
        levels: dict[str, float] = {}
        after: dict[str, float] = {}  # the least level of whatever depends on a node
        for _, work, _ in items:
            entering = work.frame.enters if isinstance(work, Loop) else [work]
            level = max((after.get(d, 0) for n in entering for d in n.dependencies()), default=0)
            for node in work.frame.nodes if isinstance(work, Loop) else [work]:
                levels[node.name] = max(level, floors.get(node.name, 0))
                is_inside = work is node and self.accepts(node)
                after[node.name] = levels[node.name] + (not is_inside)
        return levels

    def _put_off(self, items: Sequence[Item], levels: Mapping[str, float]) -> dict[str, float]:
        """For what comes before heavy work, the last level that does not hold that up.

        Otherwise a short detour through NumPy, such as for a mask, would part all that needs it
        from all that does not.
        """
        wanted: dict[str, float] = {}
        for node in (work for _, work, _ in reversed(items) if isinstance(work, Node)):
            is_work = self.accepts(node) and likely_work(self.likely[node.name], None) > 0
            if node.name in wanted:
                wanted[node.name] -= not self.accepts(node)
            elif is_work or role_of(node) is Role.ENTER:
                wanted[node.name] = levels[node.name]
            for name in node.dependencies() if node.name in wanted else ():
                wanted[name] = min(wanted.get(name, math.inf), wanted[node.name])
        return wanted

    def _trimmed(self, nodes: Sequence[Node]) -> list[Node]:
        """Without the light nodes at its ends, which take NumPy less than crossing the border."""
        chosen = _between(nodes, {node.name for node in nodes if self._is_heavy(node)})
        # What works sizes out stays, as the parts of those that are constant are worth knowing.
        for node in reversed(nodes):
            if node.name in chosen:
                inputs = sizing_inputs(self.likely[node.name], node.name in self._sizing)
                chosen.update(name for name in inputs if self.likely[name].node.inputs)
        chosen = _between(nodes, chosen)
        return [node for node in nodes if node.name in chosen]

    def _is_heavy(self, node: Node) -> bool:
        takes_all = not self.delegate.call_seconds and bool(node.inputs)
        return takes_all or not is_light(self.likely[node.name])


def with_likely_shapes(graph: Graph, facts: Mapping[str, NodeFacts]) -> Mapping[str, NodeFacts]:
    """What comes from a variable or a list has no certain rank, but a callee checks its inputs."""
    if all(spec.shape is not None for each in facts.values() for spec in each.outputs):
        return facts
    inferred = infer_outputs(graph, {}, {})

    def likely(port: Port) -> TensorSpec:
        certain, outputs = facts[port.node].outputs[port.output], inferred[port.node]
        is_better = port.output < len(outputs) and certain.value is None
        if not is_better or (shape := outputs[port.output].shape) is None:
            return certain
        if not compatible(shape, certain.shape):
            return certain
        return replace(certain, shape=merge_shapes(shape, certain.shape))

    return {
        name: replace(
            each,
            inputs=[*map(likely, each.node.inputs)],
            outputs=(*map(likely, each.output_ports),),
        )
        for name, each in facts.items()
    }


def _between(nodes: Sequence[Node], ends: Set[str]) -> set[str]:
    """Those of `nodes` that are among `ends`, or on a path from one to another."""
    later: set[str] = set()
    earlier = set(ends)
    for node in nodes:
        if node.name in ends or not later.isdisjoint(node.dependencies()):
            later.add(node.name)
    for node in reversed(nodes):
        if node.name in earlier:
            earlier.update(node.dependencies())
    return later & earlier


def _gives_sizes(known: NodeFacts) -> bool:
    counts = [element_count(spec.shape) for spec in (*known.inputs, *known.outputs)]
    is_small = all(count is not None and count <= _MAX_SIZES for count in counts)
    return is_small or has_trait(known.node, Trait.READS_SHAPE)
