"""The passes that a session applies, in their order."""

from collections.abc import Set

from asyncgraph.analysis.static import analyze
from asyncgraph.graph.graph import Graph
from asyncgraph.passes.duplicates import merge_duplicates
from asyncgraph.passes.folding import fold_constants
from asyncgraph.passes.fusion import fuse
from asyncgraph.passes.identities import bypass_identities
from asyncgraph.passes.loop_fusion import fuse_loops


def optimize(graph: Graph, *, keep: Set[str], backend: str) -> Graph:
    """A quicker graph in which the nodes named in `keep` do the same."""
    analyze(graph)  # The passes assume valid nodes, and must not hide an invalid one.
    graph = bypass_identities(graph, keep=keep)
    graph = fold_constants(graph, keep=keep)
    graph = merge_duplicates(graph, keep=keep)
    graph = fuse_loops(graph, keep=keep, backend=backend)
    return fuse(graph, keep=keep, backend=backend)
