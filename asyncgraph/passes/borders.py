"""Rewriting a graph so that its inputs can still be fed, and its outputs fetched, by name."""

from collections.abc import Callable, Iterable, Set
from typing import TypeAlias

from asyncgraph.analysis.interface import likely_inputs, runnable_ends
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.graph import Graph, output_spec
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.tensor import Tensor
from asyncgraph.passes.fusion.shape_attrs import typical_specs
from asyncgraph.passes.properties import infer_properties
from asyncgraph.passes.rewriting import Names, Redirects, prune
from asyncgraph.passes.tensorflow_form import portable, share_weights
from asyncgraph.passes.unfeedable import as_unfeedable, unfeedable_in

Ref: TypeAlias = str | Tensor | Node
Rewrite: TypeAlias = Callable[[Graph, Set[str]], Graph]  # given the nodes that it must leave alone


def ports_of(graph: Graph, refs: Iterable[Ref]) -> list[Port]:
    return list(dict.fromkeys(each_port_of(graph, refs)))


def each_port_of(graph: Graph, refs: Iterable[Ref]) -> list[Port]:
    """The tensors that are meant. A node stands for its output 0."""
    ports = named_ports(refs)
    for port in ports:
        graph.node(port.node)
    return ports


def named_ports(refs: Iterable[Ref]) -> list[Port]:
    """As `each_port_of`, whether or not any graph has them."""
    is_one = isinstance(refs, Ref) or not isinstance(refs, Iterable)
    return list(map(_port_of, [refs] if is_one else refs))


def node_names(graph: Graph, refs: Iterable[Ref]) -> list[str]:
    return list(dict.fromkeys(port.node for port in ports_of(graph, refs)))


def rewrite_between(
    graph: Graph, inputs: Iterable[Ref], outputs: Iterable[Ref] | None, rewrite: Rewrite
) -> Graph:
    """Apply `rewrite` to the part of the graph from `inputs` to `outputs`, and drop the rest.

    By default the outputs are the nodes that nothing depends on. An input becomes a Placeholder,
    unless its node has other uses. An output that the rewrite moves gets an Identity of its name.
    """
    fed = ports_of(graph, inputs)
    wanted = ports_of(graph, runnable_ends(graph) if outputs is None else outputs)
    graph = _with_placeholders(graph, fed, wanted)

    # Temporary readers hold the outputs, which any rewrite then treats as it does other reads.
    names, properties = Names(graph.nodes), infer_properties(graph)
    holders: dict[str, list[Node]] = {}
    for port in (*fed, *wanted):
        if port.output and graph.nodes[port.node].op in OPS:
            output_spec(graph.nodes[port.node], tuple(properties.outputs(port.node)), port)
    for port in wanted:
        node, specs = graph.nodes[port.node], properties.outputs(port.node)
        count = len(specs) if node.op in OPS else max(len(specs), port.output + 1)
        holders[node.name] = _holders_of(node.name, count, names)
    holding = [holder for each in holders.values() for holder in each]
    sources = {port.node for port in fed}
    if outputs is None:  # Then even a placeholder that nothing needs can still be fed.
        sources.update(port.node for port in likely_inputs(graph))
    keep = sources | {holder.name for holder in holding}
    graph = prune(graph.with_nodes([*graph.nodes.values(), *holding]), keep=keep)
    read = {port.node for n in graph.nodes.values() if n.name not in keep for port in n.inputs}
    graph = _with_names_restored(rewrite(graph, keep), holders, read | unfeedable_in(graph))
    return portable(share_weights(prune(graph, keep=sources | holders.keys())))


def _port_of(ref: object) -> Port:
    match ref:
        case str():
            return Port.parse(ref)
        case Tensor():
            return ref.port
        case Node():
            return Port(ref.name)
    raise InvalidArgumentError(f"{ref!r} is not a tensor, a node or a name")


def _holders_of(name: str, output_count: int, names: Names) -> list[Node]:
    if not output_count:
        return [Node(names.claim("output"), "NoOp", control_inputs=(name,))]
    return [
        Node(names.claim("output"), "_Retval", (Port(name, index),), attrs={"index": index})
        for index in range(output_count)
    ]


def _with_placeholders(graph: Graph, fed: list[Port], wanted: list[Port]) -> Graph:
    """Like any other feed of a tensor in mid-graph, these take values of any shape."""
    inner = {port.node for port in fed if not graph.nodes[port.node].op.startswith("Placeholder")}
    if not inner:
        return graph
    read = (port for node in graph.nodes.values() for port in node.inputs)
    inner -= {port.node for port in (*fed, *wanted, *read) if port.output}
    spec_of, nodes = typical_specs(graph), dict(graph.nodes)
    for name in inner:
        spec = spec_of(Port(name))
        if spec.dtype is not None and not spec.is_ref:
            attrs = {"dtype": spec.dtype, "shape": ShapeAttr(None)}
            notes = {key: value for key, value in nodes[name].attrs.items() if key.startswith("_")}
            nodes[name] = Node(name, "Placeholder", attrs=notes | attrs, device=nodes[name].device)
    return graph.with_nodes(nodes.values())


def _with_names_restored(graph: Graph, holders: dict[str, list[Node]], read: Set[str]) -> Graph:
    """The nodes that `read` an output before do not read its stand-in."""
    names, renames = Names(graph.nodes), Redirects()
    stand_ins = []
    for name, before in holders.items():
        after = [graph.nodes[holder.name] for holder in before]
        ports = tuple(port for holder in after for port in holder.inputs)
        is_in_place = ports == tuple(port for holder in before for port in holder.inputs)
        if is_in_place and name in graph.nodes:
            continue
        if name in graph.nodes:  # It has only some of its outputs left.
            renames.nodes[name] = names.claim(name)
        op = ("NoOp", "Identity", "IdentityN")[min(len(ports), 2)]
        stand_ins.append(renames.apply(Node(name, op, ports, after[0].control_inputs)))
    restored = graph.with_nodes([*map(renames.renamed, graph.nodes.values()), *stand_ins])
    return as_unfeedable(restored, read & {node.name for node in stand_ins})
