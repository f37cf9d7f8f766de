"""Sets of nodes together with their borders."""

from collections.abc import Iterable
from typing import NamedTuple

from asyncgraph.analysis.interface import loose_ends
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.backend import PYTHON_BACKEND
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.traversal import connected_components, topological_order
from asyncgraph.passes.borders import Ref, node_names, ports_of
from asyncgraph.passes.fusion.cutting import Cut, Cutter
from asyncgraph.passes.fusion.shape_attrs import typical_specs


class Cluster(NamedTuple):
    """A group of nodes, and the tensors that enter and leave it, by names such as `a:0`."""

    nodes: tuple[str, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


def cluster_by_border(graph: Graph, inputs: Iterable[Ref], outputs: Iterable[Ref]) -> Cluster:
    """The cluster of the nodes that compute the tensors `outputs` from the tensors `inputs`."""
    given, wanted = ports_of(graph, inputs), ports_of(graph, outputs)
    ports, sources = set(given), {port.node for port in given}

    def refuse(reason: str, node: str | None = None) -> InvalidArgumentError:
        return InvalidArgumentError(f"the border does not enclose a region: {reason}", node=node)

    def needs(node: Node) -> list[str]:
        if node.op == "Placeholder":
            raise refuse(f"{node.label} is behind the outputs, but is not an input", node.name)
        for port in node.inputs:
            if port.node in sources and port not in ports:
                raise refuse(f"{node.label} reads {str(port)!r}, which is not an input", node.name)
        return [name for name in node.dependencies() if name not in sources]

    if not wanted:
        raise refuse("it has no outputs")
    for port in wanted:
        if port.node in sources:
            raise refuse(f"{graph.nodes[port.node].label} is on both sides of it", port.node)
    members = topological_order(graph.nodes, [port.node for port in wanted], needs)
    return Cluster(tuple(n.name for n in members), tuple(map(str, given)), tuple(map(str, wanted)))


def connected_clusters(graph: Graph, nodes: Iterable[Ref]) -> list[Cluster]:
    """One cluster for each connected part of `nodes`.

    Its outputs are the tensors that are read outside it, and the nodes that nothing reads.
    """
    names = set(node_names(graph, nodes))
    parts = connected_components([n for n in topological_order(graph.nodes) if n.name in names])
    ends = set(loose_ends(graph))
    exported = {name: {Port(name)} if name in ends else set() for name in names}
    for node in graph.nodes.values():
        for port in node.inputs if node.name not in names else ():
            exported.get(port.node, set()).add(port)
    return [
        Cluster(
            tuple(node.name for node in part),
            tuple({str(p): None for node in part for p in node.inputs if p.node not in names}),
            tuple(str(port) for node in part for port in sorted(exported[node.name])),
        )
        for part in parts
    ]


def cluster_subgraph(graph: Graph, cluster: Cluster) -> Graph:
    """A graph of the cluster's nodes, in their order, with a Placeholder for each of its inputs.

    The Placeholder for `a:0` is named `a`, and the one for `a:1` is named `a/_1`.
    """
    cutter = Cutter(graph, PYTHON_BACKEND, typical_specs(graph), set(), specs_hold=False)
    inner: Graph = cutter.fused_node(cut_of(graph, cluster)).attrs["region"].graph
    in_order = {name: inner.nodes[name] for name in graph.nodes if name in inner.nodes}
    return graph.with_nodes((in_order | dict(inner.nodes)).values())


def cut_of(graph: Graph, cluster: Cluster, name: str = "") -> Cut:
    members = list(map(graph.node, cluster.nodes))
    return Cut(members, name, ports_of(graph, cluster.inputs), ports_of(graph, cluster.outputs))
