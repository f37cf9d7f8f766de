"""Fusing the nodes that the user chooses, into a graph that can be saved.

Each function keeps the part of the graph between `inputs` and `outputs`; see `rewrite_between`.
"""

import itertools
from collections.abc import Callable, Iterable, Set

from asyncgraph.analysis.frames import frames_of, has_loops
from asyncgraph.analysis.static import analyze
from asyncgraph.analysis.unsupported import unsupported_ops
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.backend import PYTHON_BACKEND, Region, find_backend
from asyncgraph.graph.graph import Graph, checked_name
from asyncgraph.graph.kinds import is_free_constant
from asyncgraph.graph.node import Node, Port
from asyncgraph.passes.borders import Ref, each_port_of, node_names, rewrite_between
from asyncgraph.passes.fusion.backend_support import takes_node, variables_of
from asyncgraph.passes.fusion.cutting import Cut, Cutter
from asyncgraph.passes.fusion.loop_fusion import fusable_loops
from asyncgraph.passes.fusion.region_fusion import purposes, split_safely
from asyncgraph.passes.fusion.shape_attrs import require_shape_attrs, typical_specs
from asyncgraph.passes.lower.variable_aliases import Aliases
from asyncgraph.passes.properties import infer_properties


def fuse_nodes(
    graph: Graph,
    names: Iterable[Ref],
    *,
    inputs: Iterable[Ref] = (),
    outputs: Iterable[Ref] | None = None,
    backend: str = PYTHON_BACKEND,
    prefix: str = "fused",
) -> Graph:
    """A graph in which each connected group of the nodes `names` is one node, run by `backend`.

    The new nodes are named `prefix/0`, `prefix/1` and so on. Only the part of the graph between
    `inputs` and `outputs` is kept. A group is split if fusing it would make a cycle, or if its
    nodes are on different branches or devices. A loop is fused if all its nodes are named. Nodes
    that `backend` does not support stay as they are.
    """
    wanted = set(node_names(graph, names))
    return _fuse_wanted(graph, lambda node: node.name in wanted, inputs, outputs, backend, prefix)


def fuse_op_types(
    graph: Graph,
    op_types: Iterable[str],
    *,
    inputs: Iterable[Ref] = (),
    outputs: Iterable[Ref] | None = None,
    backend: str = PYTHON_BACKEND,
    prefix: str = "fused",
) -> Graph:
    """Like `fuse_nodes`, for all the nodes whose op is one of `op_types`."""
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
    """Like `fuse_nodes`, for all the nodes that `backend` supports, if it is enabled."""
    if not find_backend(backend).is_enabled:
        return graph.with_nodes(graph.nodes.values())
    return _fuse_wanted(graph, lambda node: True, inputs, outputs, backend, prefix)


def make_region(
    graph: Graph,
    inputs: Iterable[Ref],
    outputs: Iterable[Ref],
    *,
    backend: str = PYTHON_BACKEND,
    parameters: bytes = b"",
    require_shapes: bool = False,
) -> Region:
    """Make a region of the whole of `graph`, to be added to another graph with `ops.fused`.

    The tensors given to `ops.fused` take the place of the nodes `inputs`.
    """
    given, ports = each_port_of(graph, inputs), each_port_of(graph, outputs)
    names = [port.node for port in given]
    if any(port.output for port in given) or len(set(names)) < len(names):
        raise InvalidArgumentError(f"a region's inputs must be distinct nodes, not {names}")
    if require_shapes:
        require_shape_attrs(graph, [*map(Port, names), *ports])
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
    chosen = find_backend(backend)
    checked_name(prefix)
    names = (f"{prefix}/{number}" for number in itertools.count())

    def rewrite(graph: Graph, keep: Set[str]) -> Graph:
        wanted = {name for name, node in graph.nodes.items() if is_wanted(node)} - keep
        # Only a plan knows which of their readers follow an update of the variable.
        wanted -= {port.node for port in Aliases(graph).sources}
        constants = {name for name in wanted if is_free_constant(graph.nodes[name])}

        loops, variables = _whole_loops(graph, wanted, keep, backend)
        if loops:
            copied = constants | variables
            cutter = Cutter(graph, backend, typical_specs(graph), copied, specs_hold=False)
            graph = cutter.fuse([Cut(members, next(names)) for members in loops])

        properties = infer_properties(graph)
        members = {
            name
            for name, node in graph.nodes.items()
            if name in wanted
            and node.op not in graph.functions
            and takes_node(chosen, node, properties.inputs(name), properties.outputs(name))
        }
        cuts = [
            Cut(nodes, next(names))
            for nodes in split_safely(graph, members, keep)
            if not all(node.name in constants for node in nodes)  # There is nothing to compute.
        ]
        spec_of = typical_specs(graph, properties)
        return Cutter(graph, backend, spec_of, constants & members, specs_hold=False).fuse(cuts)

    return rewrite_between(graph, inputs, outputs, rewrite)


def _whole_loops(
    graph: Graph, wanted: Set[str], ends: Set[str], backend: str
) -> tuple[list[list[Node]], set[str]]:
    """The nodes of each wanted loop that can be one node, and the variables that they use."""
    if not has_loops(graph) or unsupported_ops(graph.nodes.values(), graph.functions):
        return [], set()
    facts, purpose = analyze(graph), purposes(graph, ends)
    loops = [
        members
        for members in fusable_loops(frames_of(facts), facts, backend, lambda n: n.name in wanted)
        if len({(node.device, purpose[node.name]) for node in members}) == 1
    ]
    return loops, {name for members in loops for name in variables_of(members, facts)}
