"""Cut the heavy parts out of a graph, for generated code to call on another engine.

A call is an ordinary node of a `python` region, so a model stays one region however many calls it
has, and a loop stays one however heavy its turns are.
"""

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from asyncgraph import dtypes
from asyncgraph.analysis.control_structure import Structure
from asyncgraph.analysis.endless_loops import with_noted_states
from asyncgraph.analysis.frames import frames_of
from asyncgraph.analysis.static import NodeFacts, analyze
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
from asyncgraph.passes.fusion.cutting import Cut, fuse_planned
from asyncgraph.passes.fusion.heavy_parts import HeavyParts, is_worth_a_call, with_likely_shapes
from asyncgraph.passes.fusion.loop_fusion import fuse_loops
from asyncgraph.passes.fusion.region_fusion import choose_regions
from asyncgraph.passes.rewriting import Names, prune

_WAITING_ROLES = (Role.TRANSFER, Role.TRIGGER)


def delegate_heavy_parts(graph: Graph, *, keep: Set[str], delegate: Delegate) -> Graph:
    """Nodes named in `keep` stay outside. Each call must then be fused into a `python` region."""
    facts = analyze(graph)
    if not is_worth_a_call(facts.values(), delegate, delegate.likely_size):
        return graph
    root = frames_of(facts)
    structure = Structure(root, facts)
    chooser = HeavyParts(graph, facts, keep, delegate)
    in_loops = [node for frame in root.children for node in frame.all_nodes()]
    may_wait = _waits(facts.values()) or any(_may_poll(facts[node.name]) for node in in_loops)
    is_sequential = not may_wait and all(map(structure.is_regular, root.descendants()))
    frames = [f for f in structure.loops if not _waits(facts[n.name] for n in f.all_nodes())]
    frames += [root] * is_sequential
    parts = [part for frame in frames for part in chooser.in_frame(structure.items_of(frame))]
    looped, outside = _weights_in(in_loops), {node.name for node in root.nodes}
    graph = with_noted_states(graph, root.descendants())
    graph = prune(_with_calls(graph, parts, chooser, looped, outside), keep=keep)
    return graph if is_sequential else _delegate_between_barriers(graph, keep, delegate, looped)


def _delegate_between_barriers(
    graph: Graph, keep: Set[str], delegate: Delegate, looped: Set[int]
) -> Graph:
    """For what the executor schedules, where no node may come to wait for more than it needs."""
    graph = fuse_loops(graph, keep=keep, backend=PYTHON_BACKEND)
    chooser = HeavyParts(graph, analyze(graph), keep, delegate)
    parts = chooser.among(choose_regions(graph, chooser.accepts, by_predicate=True))
    return prune(_with_calls(graph, parts, chooser, looped, graph.nodes.keys()), keep=keep)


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


def with_heavy_calls(graph: Graph, calls: Sequence[RegionCall], *, keep: Set[str]) -> Graph:
    """Cut out again the parts that were chosen in `graph` before it knew more of its shapes.

    They keep their callees. Those that would now always choose NumPy are better off not called.
    """
    facts = analyze(graph)
    likely = with_likely_shapes(graph, facts)
    heavy = {
        call.members[-1]: call
        for call in calls
        if is_worth_a_call(map(likely.__getitem__, call.members), call.delegate, None)
    }
    if not heavy:
        return graph
    graph = with_noted_states(graph, frames_of(facts).descendants())
    cuts = (
        Cut([graph.nodes[name] for name in call.members], outputs=call.region.outputs)
        for call in heavy.values()
    )

    def as_call(cut: Cut, fused: Node) -> Node:
        call = heavy[cut.members[-1].name]
        region = replace(call.region, typical_outputs=fused.attrs["region"].typical_outputs)
        return _calling(replace(call, region=region), fused)

    return prune(fuse_planned(graph, cuts, facts, PYTHON_BACKEND, convert=as_call), keep=keep)


def calls_in(graph: Graph) -> dict[str, RegionCall]:
    """By their nodes' names, and without those inside regions."""
    return {
        name: node.attrs["call"] for name, node in graph.nodes.items() if node.op == CALL_REGION_OP
    }


def all_calls_in(graph: Graph) -> list[RegionCall]:
    regions = [node.attrs["region"] for node in graph.nodes.values() if node.op == FUSED_OP]
    return [c for each in (graph, *(r.graph for r in regions)) for c in calls_in(each).values()]


def _waits(nodes: Iterable[NodeFacts]) -> bool:
    return any(each.bound.op.waits or each.bound.op.role in _WAITING_ROLES for each in nodes)


def _may_poll(facts: NodeFacts) -> bool:
    """A loop that reads state may be waiting for another part of its run to change that."""
    return any(spec.is_ref or spec.dtype is dtypes.resource for spec in facts.inputs)


def _weights_in(nodes: Iterable[Node]) -> set[int]:
    """The addresses of the constants, which are the same for one in another shape."""
    return {node.attrs["value"].ctypes.data for node in nodes if node.op == "Const"}


def _with_calls(
    graph: Graph,
    parts: Iterable[Sequence[Node]],
    chooser: HeavyParts,
    looped: Set[int],
    sharing: Set[str],
) -> Graph:
    """A part that ends in a node of `sharing` should leave the `looped` weights to their loop."""
    delegate = chooser.delegate

    def as_call(cut: Cut, fused: Node) -> Node:
        region = replace(fused.attrs["region"], backend=delegate.name)
        members = tuple(node.name for node in cut.members)
        shapes = [chooser.likely[port.node].outputs[port.output].shape for port in fused.inputs]
        shared = looped if members[-1] in sharing else ()
        values = (node.attrs["value"] for node in region.graph.nodes.values() if node.op == "Const")
        balance = sum(v.nbytes if v.ctypes.data in shared else -v.nbytes for v in values)
        callee = delegate.callee(region, shapes, shares_weights=balance > 0)
        return _calling(RegionCall(region, members, delegate, callee), fused)

    return fuse_planned(graph, map(Cut, parts), chooser.facts, PYTHON_BACKEND, convert=as_call)


def _calling(call: RegionCall, fused: Node) -> Node:
    attrs = {key: fused.attrs[key] for key in ("Tinputs", "Toutputs")}
    return replace(fused, op=CALL_REGION_OP, attrs={**attrs, "call": call})
