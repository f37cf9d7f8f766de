"""Recognise the loops that are LSTM, GRU or simple recurrent layers, by their arithmetic.

`turn` evaluates a loop's body on symbols, with the `expressions` and `arithmetic` of rows. `cells`
tells which cell those spell, `proof` accounts for all else that the loop does, and `rewriting`
changes the graph. Any step may raise `NotRecurrentError`, and then the loop stays as it is.
"""

import contextlib
from collections.abc import Iterable, Set

import numpy as np

from asyncgraph.analysis.control_structure import Structure
from asyncgraph.analysis.frames import frames_of
from asyncgraph.analysis.static import analyze
from asyncgraph.errors import GraphError
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.passes.rewriting import prune
from asyncgraph.passes.simplification.recurrence.expressions import NotRecurrentError
from asyncgraph.passes.simplification.recurrence.origins import Origins
from asyncgraph.passes.simplification.recurrence.proof import ProvenLoop
from asyncgraph.passes.simplification.recurrence.rewriting import Rewriter

_REQUIRED_OPS = frozenset({"LoopCond", "TensorListGetItem", "MatMul"})


def replace_recurrences(graph: Graph, *, keep: Set[str]) -> Graph:
    """Replace each such loop, with its tensor lists, by a `_Recurrence` node for each of its cells.

    The weights must be constants. Nodes named in `keep` give what they did.
    """
    if not _has_required_ops(graph.nodes.values()):
        return graph
    facts = analyze(graph)
    root = frames_of(facts)
    frames = [frame for frame in root.descendants() if _has_required_ops(frame.nodes)]
    if not frames:
        return graph
    loops, origins, proven = Structure(root, facts).loops, Origins(facts, keep), []
    for frame in filter(loops.__contains__, frames):
        # A GraphError is a fault in the loop, which is for a run to report.
        with contextlib.suppress(NotRecurrentError, GraphError), np.errstate(all="ignore"):
            proven.append(ProvenLoop(loops[frame], origins))
    if not proven:
        return graph
    rewriter = Rewriter(origins.nodes.values(), keep)
    for each in proven:
        rewriter.replace_loop(each)
    return prune(graph.with_nodes(rewriter.nodes()), keep=keep)


def _has_required_ops(nodes: Iterable[Node]) -> bool:
    return _REQUIRED_OPS.issubset({node.op for node in nodes})
