"""What a graph shows of the outputs of a node that cannot be bound to an op."""

from collections.abc import Iterable
from contextlib import suppress

from asyncgraph.dtypes import DType
from asyncgraph.errors import GraphError
from asyncgraph.graph.binding import expected_dtypes
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS


def dtypes_wanted_by_readers(graph: Graph) -> dict[Port, DType]:
    """The dtypes of the outputs of unsupported ops, where a node that reads one says."""
    unsupported = {name for name, node in graph.nodes.items() if node.op not in OPS}
    wanted: dict[Port, DType] = {}
    for node in graph.nodes.values() if unsupported else ():
        if node.op in OPS and any(port.node in unsupported for port in node.inputs):
            with suppress(GraphError):
                for port, dtype in zip(node.inputs, expected_dtypes(node), strict=True):
                    if dtype is not None and port.node in unsupported:
                        wanted.setdefault(port, dtype)
    return wanted


def output_counts(nodes: Iterable[Node], also_used: Iterable[Port]) -> dict[str, int]:
    """How many outputs each node must have for all that are used to exist."""
    counts: dict[str, int] = {}
    for name, output in (*(port for node in nodes for port in node.inputs), *also_used):
        if output >= counts.get(name, 0):
            counts[name] = output + 1
    return counts
