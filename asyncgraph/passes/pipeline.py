"""The passes that a session applies, in their order."""

from collections.abc import Set

from asyncgraph.analysis.frames import find_frames
from asyncgraph.analysis.static import analyze
from asyncgraph.analysis.taking import find_takers
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.traversal import topological_order
from asyncgraph.passes.duplicates import merge_duplicates
from asyncgraph.passes.folding import fold_constants
from asyncgraph.passes.fusion import fuse
from asyncgraph.passes.identities import bypass_identities
from asyncgraph.passes.loop_fusion import fuse_loops


def optimize(graph: Graph, *, keep: Set[str], backend: str) -> Graph:
    """A quicker graph in which the nodes named in `keep` do the same."""
    # The passes assume a valid graph, and must not hide an invalid one.
    find_frames([facts.node for facts in analyze(graph).values()])
    graph = bypass_identities(graph, keep=keep)
    graph = fold_constants(graph, keep=keep)
    graph = merge_duplicates(graph, keep=keep)
    # The executor must see each side effect of a dequeued item, to know what it may put back.
    takers = find_takers(topological_order(graph.nodes))
    keep = {*keep, *(name for name in takers if OPS[graph.nodes[name].op].uses_shared_state)}
    graph = fuse_loops(graph, keep=keep, backend=backend)
    return fuse(graph, keep=keep, backend=backend)
