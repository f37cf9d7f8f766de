"""Graph properties from a cost graph."""

import itertools
from collections.abc import Mapping

from asyncgraph.analysis.properties import GraphProperties
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.measurements import CostNode
from asyncgraph.graph.node import Port
from asyncgraph.graph.spec import UNKNOWN, TensorSpec
from asyncgraph.passes.lower.inlining import inline_where_possible


def measured_properties(
    graph: Graph, cost_graph: Mapping[str, CostNode], fed: Mapping[Port, TensorSpec]
) -> GraphProperties:
    """A call ran as the nodes of its function, so its results are looked up among those."""
    seen = {
        name: [TensorSpec(output.dtype, output.shape) for output in node.outputs]
        for name, node in cost_graph.items()
    }
    outputs = {name: specs for name, specs in seen.items() if name in graph.nodes}
    results = inline_where_possible(graph)[1]
    of_calls = {
        port: seen[result.node][result.output]
        for port, result in results.items()
        if port.node in graph.nodes and result.node in seen
    }
    for (name, index), spec in itertools.chain(of_calls.items(), fed.items()):
        specs = outputs.setdefault(name, [])
        specs += [UNKNOWN] * (index + 1 - len(specs))
        specs[index] = spec
    return GraphProperties(graph, outputs)
