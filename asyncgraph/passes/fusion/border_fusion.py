"""Fusing all that lies between the tensors that the user chooses, into just one node."""

import functools
import operator
from collections.abc import Iterable, Set

from asyncgraph.errors import InvalidArgumentError, prefixed
from asyncgraph.graph.backend import FUSED_OP, PYTHON_BACKEND, find_backend
from asyncgraph.graph.graph import Graph, checked_name
from asyncgraph.graph.kinds import is_stateful
from asyncgraph.graph.node import Port
from asyncgraph.graph.node_errors import node_error
from asyncgraph.graph.traversal import edges_into, topological_order
from asyncgraph.passes.borders import Ref, ports_of, rewrite_between
from asyncgraph.passes.fusion.clusters import cluster_by_border, cut_of
from asyncgraph.passes.fusion.cutting import Cut, Cutter
from asyncgraph.passes.fusion.region_checks import checked_region
from asyncgraph.passes.fusion.region_fusion import Barriers, purposes, spread
from asyncgraph.passes.fusion.shape_attrs import require_shape_attrs, typical_specs
from asyncgraph.passes.lower.variable_aliases import Aliases, late_reads


def fuse_by_border(
    graph: Graph,
    border_inputs: Iterable[Ref],
    border_outputs: Iterable[Ref],
    *,
    inputs: Iterable[Ref] = (),
    outputs: Iterable[Ref] | None = None,
    backend: str = PYTHON_BACKEND,
    name: str = "fused",
    require_shapes: bool = False,
) -> Graph:
    """A graph in which one node computes `border_outputs` from `border_inputs`.

    A node between them that is also read from outside is computed in both places. With
    `require_shapes`, each of those tensors must have the attributes that `add_shape_attrs` adds.
    """
    find_backend(backend)
    checked_name(name)
    given = list(map(str, ports_of(graph, border_inputs)))
    wanted = list(map(str, ports_of(graph, border_outputs)))
    if require_shapes:
        require_shape_attrs(graph, ports_of(graph, [*given, *wanted]))
    cluster_by_border(graph, given, wanted)  # for its errors, before anything is pruned

    def rewrite(graph: Graph, keep: Set[str]) -> Graph:
        if missing := [each for each in wanted if Port.parse(each).node not in graph.nodes]:
            raise InvalidArgumentError(f"the graph's outputs do not depend on {missing[0]!r}")
        present = [each for each in given if Port.parse(each).node in graph.nodes]
        cut = cut_of(graph, cluster_by_border(graph, present, wanted), name)
        _require_one_purpose(graph, cut, keep)
        _require_no_hidden_alias(graph, cut)
        return _fuse_as_one(graph, cut, backend)

    return rewrite_between(graph, inputs, outputs, rewrite)


def _fuse_as_one(graph: Graph, cut: Cut, backend: str) -> Graph:
    spec_of = typical_specs(graph)
    fused_graph = Cutter(graph, backend, spec_of, set(), specs_hold=False).fuse([cut])
    (fused,) = (node for name, node in fused_graph.nodes.items() if name not in graph.nodes)
    assert fused.op == FUSED_OP
    checked_region(fused, list(map(spec_of, fused.inputs)))
    _require_live_together(graph, cut)
    for node in cut.members:
        if node.name in fused_graph.nodes and is_stateful(node):
            raise node_error(node, "is needed on both sides of the border, but must not run twice")
    with prefixed("the border does not enclose a region, as a path leaves it and comes back: "):
        topological_order(fused_graph.nodes)
    return fused_graph


def _require_one_purpose(graph: Graph, cut: Cut, ends: Set[str]) -> None:
    """A run of any of the fused node's outputs has all of its side effects."""
    purpose = purposes(graph, ends)
    callers = functools.reduce(operator.or_, (purpose[port.node] for port in cut.outputs or ()))
    for node in cut.members:
        if is_stateful(node) and callers & ~purpose[node.name]:
            raise node_error(node, "would run for outputs of the graph that do not need it")


def _require_no_hidden_alias(graph: Graph, cut: Cut) -> None:
    """A plan lets a variable's `read` show updates, which it cannot do across the border."""
    aliases, inside = Aliases(graph), {node.name for node in cut.members}
    aliased_inside = aliases.among([port for port in aliases.sources if port.node in inside])
    changed_inside = functools.reduce(operator.or_, map(aliases.changed_by, cut.members), 0)
    for reader, ports in late_reads(aliases).items():
        if aliases.among(list(ports)) & (aliased_inside | changed_inside):
            complaint = "reads a variable's alias after an update, which the border would hide"
            raise node_error(graph.nodes[reader], complaint)


def _require_live_together(graph: Graph, cut: Cut) -> None:
    """The fused node waits for all its inputs and is dead if one is, so each output must be too."""
    barriers = Barriers(topological_order(graph.nodes))
    inside = {node.name for node in cut.members}
    entering = {
        node.name: frozenset().union(
            *(barriers.behind(edge) for edge in edges_into(node) if edge.node not in inside)
        )
        for node in cut.members
    }
    behind = spread(cut.members, entering, lambda node: inside.intersection(node.dependencies()))
    everything = frozenset().union(*behind.values(), *map(barriers.behind, cut.inputs))
    for port in cut.outputs or ():
        if behind[port.node] != everything:
            complaint = "is not live together with the other tensors of the border"
            raise node_error(graph.nodes[port.node], complaint)
