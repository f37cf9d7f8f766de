"""Put a rewritten graph into the form that TensorFlow insists on."""

from dataclasses import replace

from asyncgraph.errors import GraphError
from asyncgraph.graph.binding import bind
from asyncgraph.graph.function import functions_called
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import OPS
from asyncgraph.passes.properties import infer_properties

_COLOCATION_ATTR = "_class"
_COLOCATION_PREFIX = "loc:@"


def portable(graph: Graph) -> Graph:
    """Spell out the dtypes and counts that inputs imply, and drop what refers to nothing.

    That is colocation with nodes that are gone, and functions that nothing calls.
    """
    properties = infer_properties(graph)

    def completed(node: Node) -> Node:
        attrs = dict(node.attrs)
        try:
            implied = bind(node, properties.inputs(node)).attrs
            keys = {key for arg in OPS[node.op].inputs for key in (arg.type_attr, arg.count_attr)}
        except GraphError:  # A run that needs the node will say what is wrong with it.
            implied, keys = {}, set()
        for key in sorted(filter(None, keys - attrs.keys())):
            if None not in (implied[key] if isinstance(implied[key], tuple) else [implied[key]]):
                attrs[key] = implied[key]
        if any(name not in graph.nodes for name in colocated_with(node)):
            present = (name for name in colocated_with(node) if name in graph.nodes)
            attrs[_COLOCATION_ATTR] = tuple(_COLOCATION_PREFIX + name for name in present)
        elif len(attrs) == len(node.attrs):
            return node
        return replace(node, attrs=attrs)

    # The rest of the file names functions too, in its table of gradients.
    rest = graph.passthrough or b""
    callers = [*graph.nodes.values(), *(Node("", f) for f in graph.functions if f.encode() in rest)]
    called = functions_called(callers, graph.functions)
    functions = [function for name, function in graph.functions.items() if name in called]
    nodes = map(completed, graph.nodes.values())
    return Graph(nodes, functions, graph.passthrough, limits=graph.limits)


def colocated_with(node: Node) -> list[str]:
    entries = node.attrs.get(_COLOCATION_ATTR)
    texts = [each for each in entries if isinstance(each, str)] if type(entries) is tuple else []
    return [t.removeprefix(_COLOCATION_PREFIX) for t in texts if t.startswith(_COLOCATION_PREFIX)]
