"""Check a region that the planner did not cut itself, as one from a file may hold anything."""

import itertools
from collections.abc import Sequence

from asyncgraph.analysis.control_structure import Structure
from asyncgraph.analysis.frames import frames_of
from asyncgraph.analysis.static import analyze, with_placeholders
from asyncgraph.errors import GraphError, InvalidArgumentError
from asyncgraph.graph.backend import CheckedRegion, Region, find_backend
from asyncgraph.graph.binding import bind
from asyncgraph.graph.graph import output_spec
from asyncgraph.graph.kinds import is_barrier, is_free_constant
from asyncgraph.graph.node import Node
from asyncgraph.graph.node_errors import node_error
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.passes.fusion.backend_support import takes_control_flow, takes_node
from asyncgraph.passes.lower.variable_aliases import resolve_aliases
from asyncgraph.passes.properties import infer_properties


def checked_region(fused: Node, inputs: Sequence[TensorSpec]) -> Region:
    """The node's region, with placeholders that are true to `inputs`, if its backend can run it."""
    region: Region = fused.attrs["region"]
    if isinstance(region, CheckedRegion):
        return region
    try:
        graph = with_placeholders(region, inputs)
        graph = resolve_aliases(graph, keep=graph.nodes)
        region = CheckedRegion(**{**vars(region), "graph": graph})
        _require_runnable(region, fused)
    except GraphError as error:
        raise node_error(fused, f"cannot run its region: {error}", kind=type(error)) from None
    return region


def _require_runnable(region: Region, fused: Node) -> None:
    backend, given = find_backend(region.backend), set(region.inputs)
    members = [node for node in region.graph.nodes.values() if node.name not in given]
    properties = infer_properties(region.graph)
    for node in members:
        if node.op in OPS:
            bind(node, properties.inputs(node))
    if any(map(is_barrier, members)):
        _require_whole_control_flow(region, members)
    else:
        for node in itertools.filterfalse(is_free_constant, members):
            if not takes_node(backend, node, properties.inputs(node), properties.outputs(node)):
                raise InvalidArgumentError(f"the backend {region.backend!r} refuses {node.label}")

    declared = fused.attrs["Toutputs"]
    if len(declared) != len(region.outputs):
        raise InvalidArgumentError(f"it gives {len(region.outputs)} outputs, not {len(declared)}")
    for port, dtype in zip(region.outputs, declared, strict=True):
        node = region.graph.nodes[port.node]
        if node.op in OPS:
            spec = output_spec(node, tuple(properties.outputs(node)), port)
            if spec.is_ref or spec.dtype not in (dtype, None):
                given_kind = "a variable" if spec.is_ref else spec.dtype
                raise InvalidArgumentError(f"{str(port)!r} is {given_kind}, not {dtype}")


def _require_whole_control_flow(region: Region, members: Sequence[Node]) -> None:
    facts = analyze(region.graph)
    root = frames_of(facts)
    depth = max(frame.depth for frame in root.descendants())
    barriers = list(filter(is_barrier, members))
    backend = find_backend(region.backend)
    if not takes_control_flow(backend, [facts[node.name] for node in members], depth):
        refused = next((node for node in barriers if OPS[node.op].waits), barriers[0])
        raise InvalidArgumentError(
            f"the backend {region.backend!r} refuses a region with {refused.label}"
        )
    structure = Structure(root, facts)
    if not structure.is_regular(root):
        raise InvalidArgumentError(f"{barriers[0].label} is not part of a whole cond or loop")
    in_loops = {node.name for frame in root.children for node in frame.all_nodes()}
    for port in region.outputs:
        is_in_loop = port.node in in_loops and facts[port.node].node.op != "Exit"
        if is_in_loop or not structure.is_always_live(port):
            raise InvalidArgumentError(f"{str(port)!r} is inside a branch or a loop")
