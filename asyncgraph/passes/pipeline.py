"""The passes that a session applies, in their order."""

import math
from collections.abc import Sequence, Set
from dataclasses import replace

from asyncgraph.analysis.frames import find_frames
from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.analysis.taking import find_takers
from asyncgraph.errors import GraphError
from asyncgraph.graph.backend import DEFAULT_BACKEND, Backend, find_backend
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.traversal import connected_components, topological_order
from asyncgraph.passes.biases import merge_biases
from asyncgraph.passes.duplicates import merge_duplicates
from asyncgraph.passes.folding import fold_constants
from asyncgraph.passes.fusion import Cut, Cutter
from asyncgraph.passes.gates import merge_gates
from asyncgraph.passes.identities import bypass_identities
from asyncgraph.passes.invariants import hoist_invariants
from asyncgraph.passes.layers import fold_into_layers
from asyncgraph.passes.loop_fusion import fuse_loops
from asyncgraph.passes.offering import inputs_in_region, takes_node
from asyncgraph.passes.prune import prune
from asyncgraph.passes.regions import choose_regions
from asyncgraph.passes.shape_folding import fold_shapes

_STATEMENT_COST = 200.0  # nanoseconds, beside a node's work on elements


def require_valid(graph: Graph) -> None:
    """The passes assume a valid graph, and must not hide an invalid one."""
    find_frames([facts.node for facts in analyze(graph).values()], graph.limits.max_loop_depth)


def simplify(graph: Graph, *, keep: Set[str]) -> Graph:
    """A smaller graph in which the nodes named in `keep` do the same."""
    require_valid(graph)
    graph = fold_constants(bypass_identities(graph, keep=keep), keep=keep)
    for rewrite in (fold_shapes, hoist_invariants):
        if (rewritten := rewrite(graph, keep=keep)) is not graph:
            graph = fold_constants(rewritten, keep=keep)
    for rewrite in (merge_duplicates, merge_gates, fold_into_layers):
        graph = rewrite(graph, keep=keep)
    return graph


def effects_of_items(graph: Graph) -> set[str]:
    """The executor must see each side effect of a dequeued item, to know what it may put back."""
    takers = find_takers(topological_order(graph.nodes))
    return {name for name in takers if OPS[graph.nodes[name].op].uses_shared_state}


def hand_over(graph: Graph, *, keep: Set[str], backend: str) -> Graph:
    """Give a backend other than the default one its first choice."""
    if backend == DEFAULT_BACKEND or not find_backend(backend).is_enabled:
        return graph
    graph = fuse_loops(graph, keep=keep, backend=backend)
    if find_backend(backend).call_seconds:  # A call on every turn would also unfuse the loop.
        graph = fuse_loops(graph, keep=keep, backend=DEFAULT_BACKEND)
    return fuse(graph, keep=keep, backend=backend)


def fuse_rest(graph: Graph, *, keep: Set[str]) -> Graph:
    """Give the default backend all that it can run."""
    graph = fuse_loops(merge_biases(graph, keep=keep), keep=keep, backend=DEFAULT_BACKEND)
    return fuse(graph, keep=keep, backend=DEFAULT_BACKEND)


def fuse(graph: Graph, *, keep: Set[str], backend: str) -> Graph:
    """Hand all that `backend` accepts over to it. Nodes named in `keep` stay outside."""
    facts, taker = analyze(graph), find_backend(backend)

    def accepts(node: Node) -> bool:
        known = facts[node.name]
        inputs = inputs_in_region(known, graph)
        return node.name not in keep and takes_node(taker, node, inputs, known.outputs)

    regions = choose_regions(graph, accepts)
    if backend != DEFAULT_BACKEND:  # Its work may leave the interpreter, and so run side by side.
        regions = [part for nodes in regions for part in connected_components(nodes)]
        regions = [
            each for each in regions if _is_worth_a_call([facts[n.name] for n in each], taker)
        ]
    copied = {name for name, node in graph.nodes.items() if node.op == "Const"}
    cutter = Cutter(
        graph, backend, lambda p: facts[p.node].outputs[p.output], copied, specs_hold=True
    )
    return prune(
        cutter.fuse([Cut(nodes, f"{nodes[-1].name}/fused") for nodes in regions]), keep=keep
    )


def _is_worth_a_call(nodes: Sequence[NodeFacts], backend: Backend) -> bool:
    total = sum(_likely_cost(facts, backend.likely_size) + _STATEMENT_COST for facts in nodes)
    return total / 1e9 >= backend.call_seconds


def _likely_cost(facts: NodeFacts, likely_size: int | None) -> float:
    if facts.cost is not None:
        return facts.cost
    # An op with a cost rule of its own, such as a product, is worth a call for a large batch.
    if likely_size is None or callable(facts.bound.op.cost):
        return math.inf

    def guessed(spec: TensorSpec) -> TensorSpec:
        sizes = spec.shape and tuple(likely_size if n is None else n for n in spec.shape)
        return replace(spec, shape=sizes)

    try:
        return facts.bound.cost([*map(guessed, facts.inputs)], [*map(guessed, facts.outputs)])
    except GraphError:  # The guesses do not fit together.
        return math.inf
