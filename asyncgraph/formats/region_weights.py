"""A file has one copy of a weight, however many regions hold it.

In the other regions, the constant names that copy in place of its value. The graph in memory is the
same either way, so each backend still sees its weights as constants.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Final

from asyncgraph.graph.backend import Region
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import weight_key
from asyncgraph.graph.node import Node
from asyncgraph.graph.node_errors import node_error

_COPY_ATTR: Final = "_value_of"  # a constant's name, after that of its fused node if it has one


def with_weights_once(graph: Graph) -> Graph:
    copies: dict[Hashable, tuple[str, ...]] = {
        key: (name,) for name, node in graph.nodes.items() if (key := weight_key(node))
    }

    def refer(fused: Node, node: Node) -> Node:
        key, path = weight_key(node), (fused.name, node.name)
        if key is None or copies.setdefault(key, path) == path:
            return node
        attrs = {name: value for name, value in node.attrs.items() if name != "value"}
        return replace(node, attrs={**attrs, _COPY_ATTR: copies[key]})

    return _rewrite_regions(graph, refer)


def with_weights_resolved(graph: Graph) -> Graph:
    def resolve(fused: Node, node: Node) -> Node:
        if _COPY_ATTR not in node.attrs:
            return node
        attrs = dict(node.attrs)
        path = attrs.pop(_COPY_ATTR)
        copy = _node_at(graph, path)
        if copy is None or "value" not in copy.attrs:
            raise node_error(fused, f"has a weight that is stored in {path!r}, which is missing")
        return replace(node, attrs={**attrs, "value": copy.attrs["value"]})

    return _rewrite_regions(graph, resolve)


def _node_at(graph: Graph, path: object) -> Node | None:
    match path:
        case (str(name),):
            return graph.nodes.get(name)
        case (str(fused), str(name)) if fused in graph.nodes:
            region = graph.nodes[fused].attrs.get("region")
            return region.graph.nodes.get(name) if isinstance(region, Region) else None
    return None


def _rewrite_regions(graph: Graph, rewrite: Callable[[Node, Node], Node]) -> Graph:
    """`rewrite` is given each fused node with each node of its region."""
    changed = {}
    for fused in graph.nodes.values():
        if isinstance(region := fused.attrs.get("region"), Region):
            inner = region.graph.with_nodes(rewrite(fused, n) for n in region.graph.nodes.values())
            attrs = {**fused.attrs, "region": replace(region, graph=inner)}
            changed[fused.name] = replace(fused, attrs=attrs)
    return graph.with_nodes({**graph.nodes, **changed}.values()) if changed else graph
