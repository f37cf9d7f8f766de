"""Fuse each whole loop that never waits into one node."""

from collections.abc import Iterator, Set

from asyncgraph.analysis.frames import Frame, find_frames
from asyncgraph.analysis.repetition import with_noted_state
from asyncgraph.analysis.static import analyze
from asyncgraph.analysis.structure import Structure
from asyncgraph.graph.backend import find_backend
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import OPS, Role
from asyncgraph.passes.fusion import fuse_regions, variable_inputs


def fuse_loops(graph: Graph, *, keep: Set[str], backend: str) -> Graph:
    """Take the outermost loops that are well formed and that `backend` accepts.

    A loop that holds a node named in `keep` stays as it is.
    """
    if not any(OPS[node.op].role is Role.ENTER for node in graph.nodes.values()):
        return graph
    facts = analyze(graph)
    root = find_frames([each.node for each in facts.values()])
    well_formed = Structure(root, facts).loops
    noted: dict[str, Node] = {}

    def can_fuse(frame: Frame, members: list[Node]) -> bool:
        depth = max(each.depth for each in frame.descendants()) - frame.depth + 1
        # The region takes its own copies of these, which must be no more than look-ups.
        variables = [port for enter in frame.enters for port in variable_inputs(facts[enter.name])]
        return (
            frame in well_formed
            and keep.isdisjoint(node.name for node in members)
            and not any(any(graph.nodes[port.node].dependencies()) for port in variables)
            and find_backend(backend).accepts_loop(members, depth)
        )

    def regions_under(parent: Frame) -> Iterator[list[Node]]:
        for frame in parent.children:
            members = [*frame.enters, *frame.all_nodes()]
            if can_fuse(frame, members):
                yield members
                continue
            for node in frame.nodes:
                if OPS[node.op].role is Role.LOOP_COND:
                    noted[node.name] = with_noted_state(node, frame, graph)
            yield from regions_under(frame)

    regions = list(regions_under(root))
    graph = graph.with_nodes(noted.get(name, node) for name, node in graph.nodes.items())
    return fuse_regions(graph, regions, backend)
