"""A graph file does not say what its inputs and outputs are, but its wiring suggests them."""

from asyncgraph.errors import GraphError
from asyncgraph.graph.binding import bind
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.spec import TensorSpec


def likely_inputs(graph: Graph) -> list[Port]:
    """The placeholders, with or without a default."""
    placeholders = ("Placeholder", "PlaceholderWithDefault")
    return [Port(node.name) for node in graph.nodes.values() if node.op in placeholders]


def likely_outputs(graph: Graph) -> list[Port]:
    """The first output of each node that nothing depends on, other than a variable's update.

    Stray constants and placeholders count only where there is nothing else.
    """
    used = {name for node in graph.nodes.values() for name in node.dependencies()}
    ends = [node for node in graph.nodes.values() if node.name not in used and _gives_value(node)]
    return [Port(node.name) for node in [node for node in ends if node.inputs] or ends]


def _gives_value(node: Node) -> bool:
    if node.op not in OPS:
        return True
    try:
        bound = bind(node, [TensorSpec(None, is_ref=True)] * len(node.inputs))
    except GraphError:
        return True  # Asking for it is the way to hear what is wrong.
    return bool(bound.output_args) and not bound.output_args[0].is_ref
