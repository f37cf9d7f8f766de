"""The planner's simplifying passes, for a graph that is to be saved."""

from collections.abc import Callable, Iterable, Set
from functools import partial

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node_errors import node_error
from asyncgraph.passes.borders import Ref, Rewrite, node_names, rewrite_between
from asyncgraph.passes.devices.pinning import pin_to_host
from asyncgraph.passes.lower.inlining import inline_functions
from asyncgraph.passes.pipeline import require_valid
from asyncgraph.passes.simplification.common_subexpressions import merge_duplicates
from asyncgraph.passes.simplification.constant_folding import fold_constants
from asyncgraph.passes.simplification.identities import bypass_identities


def _inlined(graph: Graph, keep: Set[str]) -> Graph:
    inlined = inline_functions(graph, keep=keep)
    for name in sorted(keep):
        if inlined.nodes[name].op != graph.nodes[name].op:
            raise node_error(graph.nodes[name], "cannot both be inlined, and be fed or kept")
    return inlined


def _on_valid_graph(apply: Callable[..., Graph]) -> Rewrite:
    def rewrite(graph: Graph, keep: Set[str]) -> Graph:
        if any(node.op in graph.functions for node in graph.nodes.values()):
            graph = _inlined(graph, keep)  # The passes know nothing of a function used as an op.
        require_valid(graph)
        return apply(graph, keep=keep)

    return rewrite


PASSES: dict[str, Rewrite] = {
    "prune": lambda graph, keep: graph,  # That is always done.
    "inline": _inlined,
    "identities": _on_valid_graph(bypass_identities),
    "fold": _on_valid_graph(partial(fold_constants, for_file=True)),
    "duplicates": _on_valid_graph(partial(merge_duplicates, for_file=True)),
    "pin-to-host": lambda graph, keep: pin_to_host(graph),
}
DEFAULT_PASSES = ("identities", "fold", "duplicates")


def simplify(
    graph: Graph,
    *,
    inputs: Iterable[Ref] = (),
    outputs: Iterable[Ref] | None = None,
    passes: Iterable[str] = DEFAULT_PASSES,
    keep: Iterable[Ref] = (),
) -> Graph:
    """The part of the graph between `inputs` and `outputs`, with `passes` applied in their order.

    The passes are "prune", "inline", "identities", "fold", "duplicates" and "pin-to-host". They
    leave the nodes in `keep` alone.
    """
    chosen = [passes] if isinstance(passes, str) else list(passes)
    for name in chosen:
        if name not in PASSES:
            raise InvalidArgumentError(
                f"there is no pass {name!r}; choose from {', '.join(PASSES)}"
            )

    spared = set(node_names(graph, keep))

    def rewrite(graph: Graph, ends: Set[str]) -> Graph:
        for name in chosen:
            graph = PASSES[name](graph, (spared & graph.nodes.keys()) | ends)
        return graph

    return rewrite_between(graph, inputs, outputs, rewrite)
