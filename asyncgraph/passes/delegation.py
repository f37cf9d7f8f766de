"""Cut the heavy parts out of a graph, for generated code to call on another engine.

A call is an ordinary node of a `python` region, so a model stays one region however many calls it
has, and a loop stays one however heavy its turns are. Nothing in such code waits. So nodes can
share a call whenever they are live together, and it makes no cycle.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace

from asyncgraph.analysis.frames import frames_of
from asyncgraph.analysis.inference import infer_outputs
from asyncgraph.analysis.repetition import with_noted_states
from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.analysis.structure import Item, Loop, Structure
from asyncgraph.analysis.work import is_light, likely_work
from asyncgraph.graph.backend import (
    CALL_REGION_OP,
    FUSED_OP,
    PYTHON_BACKEND,
    Delegate,
    Region,
    RegionCall,
)
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import Role
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.passes._rewrite import Names
from asyncgraph.passes.fusion import fuse_planned
from asyncgraph.passes.loop_fusion import fuse_loops
from asyncgraph.passes.offering import inputs_in_region, takes_node
from asyncgraph.passes.prune import prune
from asyncgraph.passes.regions import choose_regions
from asyncgraph.passes.shape_folding import SIZE_OPS, sizing_inputs
from asyncgraph.shapes import element_count

_MAX_SIZES = 64  # elements of a tensor that may take part in working sizes out
_WAITING_ROLES = (Role.TRANSFER, Role.TRIGGER)


def delegate_heavy_parts(graph: Graph, *, keep: Set[str], delegate: Delegate) -> Graph:
    """Nodes named in `keep` stay outside. Each call must then be fused into a `python` region."""
    facts = analyze(graph)
    if not is_worth_a_call(facts.values(), delegate, delegate.likely_size):
        return graph
    root = frames_of(facts)
    structure = Structure(root, facts)
    chooser = _Chooser(graph, facts, keep, delegate)
    if not _waits(facts.values()) and all(map(structure.is_regular, root.descendants())):
        frames = list(root.descendants())
    else:
        loops = structure.loops
        frames = [f for f in loops if not _waits(facts[node.name] for node in f.all_nodes())]
    parts = [part for frame in frames for part in chooser.parts_of(structure.items_of(frame))]
    looped = _weights_in(node for frame in root.children for node in frame.all_nodes())
    outside = {node.name for node in root.nodes}
    shared = {part[-1].name: looped for part in parts if part[-1].name in outside}
    graph = with_noted_states(graph, root.descendants())
    graph = _with_calls(graph, parts, chooser, shared)
    if root not in frames:  # The rest may have to wait, or may be dead, at the executor's gates.
        graph = fuse_loops(prune(graph, keep=keep), keep=keep, backend=PYTHON_BACKEND)
        facts = analyze(graph)
        chooser = _Chooser(graph, facts, keep, delegate)
        parts = list(chooser.worthwhile(choose_regions(graph, chooser.accepts)))
        graph = _with_calls(graph, parts, chooser, {part[-1].name: looped for part in parts})
    return prune(graph, keep=keep)


def with_heavy_parts_delegated(region: Region, delegate: Delegate) -> Region:
    """For a region that the user has fused."""
    names = Names(region.graph.nodes)
    ends = [Node(names.claim("_result"), "Identity", (port,)) for port in region.outputs]
    read = {name for node in region.graph.nodes.values() for name in node.dependencies()}
    unread = region.graph.nodes.keys() - read - {port.node for port in region.outputs}
    keep = {*region.inputs, *unread, *(node.name for node in ends)}
    whole = region.graph.with_nodes([*region.graph.nodes.values(), *ends])
    graph = delegate_heavy_parts(whole, keep=keep, delegate=delegate)
    if not calls_in(graph):
        return region
    return replace(region, graph=graph, outputs=tuple(Port(node.name) for node in ends))


def calls_in(graph: Graph) -> dict[str, RegionCall]:
    """By their nodes' names, and without those inside regions."""
    return {
        name: node.attrs["call"] for name, node in graph.nodes.items() if node.op == CALL_REGION_OP
    }


def all_calls_in(graph: Graph) -> list[RegionCall]:
    regions = [node.attrs["region"] for node in graph.nodes.values() if node.op == FUSED_OP]
    return [c for each in (graph, *(r.graph for r in regions)) for c in calls_in(each).values()]


def is_worth_a_call(nodes: Iterable[NodeFacts], delegate: Delegate, size: int | None) -> bool:
    """`size` is a guess for the unknown ones. Without it they may be huge."""
    return math.fsum(likely_work(each, size) for each in nodes) >= delegate.call_seconds * 1e9


class _Chooser:
    def __init__(
        self, graph: Graph, facts: Mapping[str, NodeFacts], keep: Set[str], delegate: Delegate
    ) -> None:
        self.facts = facts
        self.likely = facts = _with_likely_shapes(graph, facts)
        self.delegate = delegate
        self._accepted: set[str] = set()
        self._sizing: set[str] = set()  # those whose values decide the shapes of accepted nodes
        self._readers: defaultdict[str, set[str]] = defaultdict(set)
        for name, known in reversed(list(facts.items())):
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

    def parts_of(self, items: Sequence[Item]) -> Iterator[list[Node]]:
        """Of one frame, where an inner loop is one item."""
        levels, groups = self._levels(items), defaultdict(list)
        for condition, work, _ in items:
            if isinstance(work, Node) and self.accepts(work):
                groups[condition, levels[work.name]].append(work)
        return self.worthwhile(groups.values())

    def worthwhile(self, groups: Iterable[Sequence[Node]]) -> Iterator[list[Node]]:
        for nodes in map(self._trimmed, groups):
            facts = [self.likely[node.name] for node in nodes]
            inside = {node.name for node in nodes}
            is_read = any(self._readers[name] - inside for name in inside)
            if is_read and is_worth_a_call(facts, self.delegate, self.delegate.likely_size):
                yield nodes

    def _levels(self, items: Sequence[Item]) -> dict[str, int]:
        """Numbers that never fall along an edge, and that rise across what is not accepted."""
        levels: dict[str, int] = {}
        after: dict[str, int] = {}  # the least level of whatever depends on a node
        for _, work, _ in items:
            is_loop = isinstance(work, Loop)
            entering = work.frame.enters if isinstance(work, Loop) else [work]
            level = max((after.get(d, 0) for n in entering for d in n.dependencies()), default=0)
            for node in work.frame.nodes if isinstance(work, Loop) else [work]:
                levels[node.name] = level
                after[node.name] = level + (is_loop or not self.accepts(node))
        # Work then moves as late as the heavy work after it allows. Otherwise a short detour
        # through NumPy, such as for a mask, would part all that needs it from all that does not.
        latest: dict[str, int] = {}
        before_heavy: set[str] = set()
        for node in (work for _, work, _ in reversed(items) if isinstance(work, Node)):
            if self.accepts(node):
                if node.name in before_heavy:
                    levels[node.name] = latest[node.name]
                if node.name in before_heavy or self._is_heavy(node):
                    before_heavy.update(node.dependencies())
            for name in node.dependencies():
                latest[name] = min(latest.get(name, levels[node.name]), levels[node.name])
        return levels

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


def _with_likely_shapes(graph: Graph, facts: Mapping[str, NodeFacts]) -> Mapping[str, NodeFacts]:
    """What comes from a variable or a list has no certain rank, but a callee checks its inputs."""
    if all(spec.shape is not None for each in facts.values() for spec in each.outputs):
        return facts
    inferred = infer_outputs(graph, {}, {})

    def likely(port: Port) -> TensorSpec:
        certain, outputs = facts[port.node].outputs[port.output], inferred[port.node]
        is_better = port.output < len(outputs) and certain.value is None
        if not is_better or (shape := outputs[port.output].shape) is None:
            return certain
        return replace(certain, shape=shape) if certain.shape is None else certain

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
    return is_small or known.node.op in SIZE_OPS


def _waits(nodes: Iterable[NodeFacts]) -> bool:
    return any(each.bound.op.waits or each.bound.op.role in _WAITING_ROLES for each in nodes)


def _weights_in(nodes: Iterable[Node]) -> set[int]:
    """The addresses of the constants, which are the same for one in another shape."""
    return {node.attrs["value"].ctypes.data for node in nodes if node.op == "Const"}


def _with_calls(
    graph: Graph, parts: Sequence[Sequence[Node]], chooser: _Chooser, shared: Mapping[str, Set[int]]
) -> Graph:
    """`shared` has, by a part's last node, the weights that it should leave to a loop."""
    copied = {name for name, node in graph.nodes.items() if node.op == "Const"}
    fused = fuse_planned(graph, parts, chooser.facts, chooser.delegate.name, copied)
    by_last = {part[-1].name: part for part in parts}

    def as_call(node: Node) -> Node:
        if node.op != FUSED_OP or node.name in graph.nodes:
            return node
        region: Region = node.attrs["region"]
        part = by_last[region.members[-1]]
        inside = copied.union(each.name for each in part)
        inputs = dict.fromkeys(p for each in part for p in each.inputs if p.node not in inside)
        shapes = [chooser.likely[port.node].outputs[port.output].shape for port in inputs]
        values = [n.attrs["value"] for n in region.graph.nodes.values() if n.op == "Const"]
        looped = shared.get(part[-1].name, ())
        balance = sum(v.nbytes if v.ctypes.data in looped else -v.nbytes for v in values)
        callee = chooser.delegate.callee(region, shapes, shares_weights=balance > 0)
        attrs = {key: node.attrs[key] for key in ("Tinputs", "Toutputs")}
        return replace(node, op=CALL_REGION_OP, attrs={**attrs, "call": RegionCall(region, callee)})

    return fused.with_nodes(map(as_call, fused.nodes.values()))
