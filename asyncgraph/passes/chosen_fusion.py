"""Fusing the nodes that the user chooses, into a graph that can be saved.

Each function keeps the part of the graph between `inputs` and `outputs`; see `rewrite_between`.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Set

from asyncgraph.analysis.frames import find_frames
from asyncgraph.analysis.static import analyze, unsupported_ops
from asyncgraph.errors import GraphError, InvalidArgumentError
from asyncgraph.graph.backend import DEFAULT_BACKEND, FUSED_OP, Region, find_backend
from asyncgraph.graph.failures import node_error
from asyncgraph.graph.graph import Graph, checked_name
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.traversal import topological_order
from asyncgraph.passes.borders import Ref, each_port_of, node_names, ports_of, rewrite_between
from asyncgraph.passes.clusters import cluster_by_border, cut_of
from asyncgraph.passes.fusion import Cut, Cutter
from asyncgraph.passes.loop_fusion import fusable_loops, has_loops
from asyncgraph.passes.offering import takes_node, variables_of
from asyncgraph.passes.properties import infer_properties
from asyncgraph.passes.region_checks import checked_region
from asyncgraph.passes.regions import Gates, is_free_constant, purposes, split_safely
from asyncgraph.passes.shape_attrs import noted_spec, typical_specs


def fuse_nodes(
    graph: Graph,
    names: Iterable[Ref],
    *,
    inputs: Iterable[Ref] = (),
    outputs: Iterable[Ref] | None = None,
    backend: str = DEFAULT_BACKEND,
    prefix: str = "fused",
) -> Graph:
    """Fuse each connected part of `names` into a node, named `prefix/0`, `prefix/1` and so on.

    A part is split where it would make a cycle, or where its nodes are not live together or ask
    for different devices. A loop is fused if all of it is named. Nodes that `backend` cannot take
    stay as they are.
    """
    wanted = set(node_names(graph, names))
    return _fuse_wanted(graph, lambda node: node.name in wanted, inputs, outputs, backend, prefix)


def fuse_op_types(
    graph: Graph,
    op_types: Iterable[str],
    *,
    inputs: Iterable[Ref] = (),
    outputs: Iterable[Ref] | None = None,
    backend: str = DEFAULT_BACKEND,
    prefix: str = "fused",
) -> Graph:
    """`fuse_nodes`, for all nodes of these ops."""
    wanted = {op_types} if isinstance(op_types, str) else set(op_types)
    return _fuse_wanted(graph, lambda node: node.op in wanted, inputs, outputs, backend, prefix)


def fuse_for_backend(
    graph: Graph,
    backend: str,
    *,
    inputs: Iterable[Ref] = (),
    outputs: Iterable[Ref] | None = None,
    prefix: str = "fused",
) -> Graph:
    """`fuse_nodes`, for all that `backend` takes. One that is not enabled changes nothing."""
    if not find_backend(backend).is_enabled:
        return graph.with_nodes(graph.nodes.values())
    return _fuse_wanted(graph, lambda node: True, inputs, outputs, backend, prefix)


def fuse_by_border(
    graph: Graph,
    border_inputs: Iterable[Ref],
    border_outputs: Iterable[Ref],
    *,
    inputs: Iterable[Ref] = (),
    outputs: Iterable[Ref] | None = None,
    backend: str = DEFAULT_BACKEND,
    name: str = "fused",
    require_shapes: bool = False,
) -> Graph:
    """Fuse all that is between two sets of tensors into one node, which has just those.

    A node inside that is also read outside is computed in both places. With `require_shapes`,
    each tensor of the border must have shape attributes.
    """
    find_backend(backend)
    checked_name(name)
    given, wanted = (list(map(str, ports_of(graph, b))) for b in (border_inputs, border_outputs))
    if require_shapes:
        _require_shape_attrs(graph, ports_of(graph, [*given, *wanted]))
    cluster_by_border(graph, given, wanted)  # for its errors, before anything is pruned

    def rewrite(graph: Graph, keep: Set[str]) -> Graph:
        if missing := [each for each in wanted if Port.parse(each).node not in graph.nodes]:
            raise InvalidArgumentError(f"the graph's outputs do not depend on {missing[0]!r}")
        present = [each for each in given if Port.parse(each).node in graph.nodes]
        cut = cut_of(graph, cluster_by_border(graph, present, wanted), name)
        _require_one_purpose(graph, cut, keep)
        return _fuse_as_one(graph, cut, backend)

    return rewrite_between(graph, inputs, outputs, rewrite)


def make_region(
    graph: Graph,
    inputs: Iterable[Ref],
    outputs: Iterable[Ref],
    *,
    backend: str = DEFAULT_BACKEND,
    parameters: bytes = b"",
    require_shapes: bool = False,
) -> Region:
    """All of `graph` as a region for `ops.fused`, whose inputs replace the nodes `inputs`."""
    given, ports = each_port_of(graph, inputs), each_port_of(graph, outputs)
    names = [port.node for port in given]
    if any(port.output for port in given) or len(set(names)) < len(names):
        raise InvalidArgumentError(f"a region's inputs must be distinct nodes, not {names}")
    if require_shapes:
        _require_shape_attrs(graph, [*map(Port, names), *ports])
    spec_of = typical_specs(graph)
    return Region(
        graph.with_nodes(graph.nodes.values()),
        tuple(names),
        tuple(ports),
        backend,
        parameters,
        tuple(spec_of(Port(name)) for name in names),
        tuple(map(spec_of, ports)),
    )


def _fuse_wanted(
    graph: Graph,
    is_wanted: Callable[[Node], bool],
    inputs: Iterable[Ref],
    outputs: Iterable[Ref] | None,
    backend: str,
    prefix: str,
) -> Graph:
    taker = find_backend(backend)
    checked_name(prefix)

    def rewrite(graph: Graph, keep: Set[str]) -> Graph:
        wanted = {name for name, node in graph.nodes.items() if is_wanted(node)} - keep
        constants = {name for name in wanted if is_free_constant(graph.nodes[name])}

        def fuse(graph: Graph, groups: list[list[Node]], copied: Set[str], first: int) -> Graph:
            cuts = [Cut(nodes, f"{prefix}/{i}") for i, nodes in enumerate(groups, first)]
            return Cutter(graph, backend, typical_specs(graph), copied, specs_hold=False).fuse(cuts)

        loops: list[list[Node]] = []
        if has_loops(graph) and not unsupported_ops(graph.nodes.values(), graph.functions):
            facts = analyze(graph)
            root = find_frames([each.node for each in facts.values()])
            loops = fusable_loops(root, facts, backend, lambda node: node.name in wanted)
            purpose = purposes(graph, keep)
            loops = [ns for ns in loops if len({(n.device, purpose[n.name]) for n in ns}) == 1]
            graph = fuse(graph, loops, constants.union(*(variables_of(n, facts) for n in loops)), 0)

        properties = infer_properties(graph)
        chosen = {
            name
            for name, node in graph.nodes.items()
            if name in wanted
            and node.op not in graph.functions
            and takes_node(taker, node, properties.inputs(name), properties.outputs(name))
        }
        groups = [
            nodes
            for nodes in split_safely(graph, chosen, keep)
            if not all(node.name in constants for node in nodes)  # There is nothing to compute.
        ]
        return fuse(graph, groups, constants & chosen, len(loops))

    return rewrite_between(graph, inputs, outputs, rewrite)


def _fuse_as_one(graph: Graph, cut: Cut, backend: str) -> Graph:
    spec_of = typical_specs(graph)
    fused_graph = Cutter(graph, backend, spec_of, set(), specs_hold=False).fuse([cut])
    (fused,) = (node for name, node in fused_graph.nodes.items() if name not in graph.nodes)
    assert fused.op == FUSED_OP
    checked_region(fused, list(map(spec_of, fused.inputs)))
    _require_live_together(graph, cut)
    for node in cut.members:
        if node.name in fused_graph.nodes and node.op in OPS and OPS[node.op].stateful:
            raise node_error(node, "is needed on both sides of the border, but must not run twice")
    try:
        topological_order(fused_graph.nodes)
    except GraphError as error:
        raise InvalidArgumentError(
            f"the border does not enclose a region, as a path leaves it and comes back: {error}",
            node=error.node,
        ) from None
    return fused_graph


def _require_one_purpose(graph: Graph, cut: Cut, ends: Set[str]) -> None:
    """A run of any of the fused node's outputs has all of its side effects."""
    purpose = purposes(graph, ends)
    callers = functools.reduce(operator.or_, (purpose[port.node] for port in cut.outputs or ()))
    for node in cut.members:
        if node.op in OPS and OPS[node.op].stateful and callers & ~purpose[node.name]:
            raise node_error(node, "would run for outputs of the graph that do not need it")


def _require_live_together(graph: Graph, cut: Cut) -> None:
    """The fused node waits for all its inputs and is dead if one is, so each output must be too."""
    gates = Gates(topological_order(graph.nodes))
    inside = {node.name for node in cut.members}
    behind: dict[str, frozenset[object]] = dict.fromkeys(inside, frozenset())
    is_changing = True
    while is_changing:  # more than twice only where there are loops inside
        is_changing = False
        for node in cut.members:
            edges = [*node.inputs, *((name, -1) for name in node.control_inputs)]
            own = behind[node.name].union(
                *(behind[n] if n in inside else gates.behind(n, output) for n, output in edges)
            )
            is_changing |= own != behind[node.name]
            behind[node.name] = own
    everything = frozenset().union(*behind.values(), *(gates.behind(*port) for port in cut.inputs))
    for port in cut.outputs or ():
        if behind[port.node] != everything:
            complaint = "is not live together with the other tensors of the border"
            raise node_error(graph.nodes[port.node], complaint)


def _require_shape_attrs(graph: Graph, ports: Iterable[Port]) -> None:
    for port in ports:
        if noted_spec(graph, port) is None:
            raise node_error(graph.nodes[port.node], "has no shape attributes; see add_shape_attrs")
