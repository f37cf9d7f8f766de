"""Cut regions out of a graph, and put one node in the place of each."""

from collections.abc import Mapping, Sequence, Set

from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.backend import FUSED_OP, Region, find_backend
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.passes._rewrite import Names, Redirects
from asyncgraph.passes.prune import prune
from asyncgraph.passes.regions import choose_regions, is_free_constant


def fuse(graph: Graph, *, keep: Set[str], backend: str) -> Graph:
    """Hand all that `backend` accepts over to it. Nodes named in `keep` stay outside."""
    accepts = find_backend(backend).accepts
    regions = choose_regions(graph, lambda node: node.name not in keep and accepts(node))
    return prune(fuse_regions(graph, regions, backend), keep=keep)


def fuse_regions(graph: Graph, regions: Sequence[Sequence[Node]], backend: str) -> Graph:
    """Replace each set of nodes with a fused node. The sets must be safe to fuse all at once."""
    facts = analyze(graph)
    region_of = {node.name: index for index, nodes in enumerate(regions) for node in nodes}
    outputs: list[dict[Port, None]] = [{} for _ in regions]  # ordered sets
    for node in graph.nodes.values():
        for port in node.inputs:
            if port.node in region_of and region_of[port.node] != region_of.get(node.name):
                outputs[region_of[port.node]][port] = None

    names, redirects = Names(graph.nodes), Redirects()
    nodes = [node for node in graph.nodes.values() if node.name not in region_of]
    for members, ports in zip(regions, outputs, strict=True):
        fused = _fused_node(graph, facts, names, members, tuple(ports), backend)
        nodes.append(fused)
        redirects.nodes.update((member.name, fused.name) for member in members)
        redirects.tensors.update(
            (port, Port(fused.name, index)) for index, port in enumerate(ports)
        )
    return graph.with_nodes(map(redirects.apply, nodes))


def variable_inputs(facts: NodeFacts) -> list[Port]:
    """The inputs that a node takes as variables rather than as values."""
    pairs = zip(facts.node.inputs, facts.bound.input_args, strict=True)
    return [port for port, arg in pairs if arg.is_ref]


def _fused_node(
    graph: Graph,
    facts: Mapping[str, NodeFacts],
    names: Names,
    members: Sequence[Node],
    outputs: tuple[Port, ...],
    backend: str,
) -> Node:
    inside = {member.name for member in members}
    inner = graph.with_nodes(())
    inputs: list[Port] = []
    placeholders: list[str] = []
    outer_controls: dict[str, None] = {}
    border = Redirects()
    # A variable's node only looks the variable up, so like a constant's it can be copied.
    variables = {port for member in members for port in variable_inputs(facts[member.name])}

    for member in members:
        for port in member.inputs:
            if port.node in inside or port in border.tensors:
                continue
            source = graph.nodes[port.node]
            if not (is_free_constant(source) or port in variables):
                spec = facts[port.node].outputs[port.output]
                name = names.claim(f"{port.node}/_{port.output}") if port.output else port.node
                attrs = {"dtype": spec.dtype, "shape": ShapeAttr(spec.shape)}
                source = Node(name, "Placeholder", attrs=attrs)
                inputs.append(port)
                placeholders.append(name)
            inner.add(source)
            border.tensors[port] = Port(source.name)
        controls = member.control_inputs
        outer_controls.update((name, None) for name in controls if name not in inside)
        inner_controls = tuple(name for name in controls if name in inside)
        inner.add(member.rewired(tuple(map(border.port, member.inputs)), inner_controls))

    fused_attrs = {
        "Tinputs": tuple(facts[name].outputs[output].dtype for name, output in inputs),
        "Toutputs": tuple(facts[name].outputs[output].dtype for name, output in outputs),
        "region": Region(inner, tuple(placeholders), outputs, backend),
    }
    name = names.claim(f"{members[-1].name}/fused")
    return Node(name, FUSED_OP, tuple(inputs), tuple(outer_controls), fused_attrs)
