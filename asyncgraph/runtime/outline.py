"""The part of a cost graph that is the same in every run: its nodes and edges."""

from collections.abc import Mapping

import numpy as np

from asyncgraph.analysis.static import analyze
from asyncgraph.devices import LOCAL_CPU
from asyncgraph.graph.backend import FUSED_OP, MeasurableProgram, Program
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.measurements import CostNode, OutputInfo
from asyncgraph.graph.node import Node
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.passes._rewrite import Names, Redirects
from asyncgraph.passes.opening import open_regions
from asyncgraph.runtime.ledger import buffer_of, size_of
from asyncgraph.shapes import element_count


class Outline:
    """A region whose program can measure its own nodes is opened, and they take its place.

    Making an outline takes about as long as planning.
    """

    def __init__(self, graph: Graph, arguments: Mapping[str, int]) -> None:
        self.programs: dict[Node, Program] = {}  # the measuring ones, by their fused nodes
        regions: dict[Node, str] = {}
        for node in (node for node in graph.nodes.values() if node.op == FUSED_OP):
            region = node.attrs["region"]
            if isinstance(region.program, MeasurableProgram):
                self.programs[node] = region.program.measuring()
                regions.update(dict.fromkeys(region.graph.nodes.values(), node.name))
        opened, names = open_regions(graph, {node.name for node in self.programs})
        region_of = {names[node]: region for node, region in regions.items() if node in names}

        self.feeds = {
            node: arguments[name]
            for name, node in graph.nodes.items()
            if name in arguments and node.op == "Placeholder"
        }
        # As in TensorFlow, a feed does not go by the name of the node that it stands in for.
        free_names, aliases = Names(opened.nodes), Redirects()
        for node, position in self.feeds.items():
            aliases.nodes[node.name] = free_names.claim(f"_arg_{node.name}_0_{position}")

        self.cost_graph: dict[str, CostNode] = {}
        self.constants: list[tuple[np.ndarray, str]] = []  # with their devices
        for name, facts in analyze(opened).items():
            node = aliases.apply(facts.node)
            entry = CostNode(
                aliases.nodes.get(name, name),
                node.op,
                LOCAL_CPU,
                region_of.get(name),
                node.inputs,
                node.control_inputs,
                tuple(map(_known_ahead, facts.outputs)),
            )
            if node.op == "Const" and (value := facts.outputs[0].value) is not None:
                self.constants.append((value, entry.device))
                entry = entry._replace(persistent_memory=size_of(buffer_of(value)))
            self.cost_graph[entry.name] = entry

        # By the very nodes that the executor and the programs hold.
        self.entries = {
            node: self.cost_graph[aliases.nodes.get(name, name)] for node, name in names.items()
        }
        for node in self.programs:
            self.entries[node] = CostNode(node.name, node.op, LOCAL_CPU, None, (), (), ())


def _known_ahead(spec: TensorSpec) -> OutputInfo:
    if spec.value is not None:
        return OutputInfo(spec.dtype, spec.shape, size_of(spec.value))
    size = (element_count(spec.shape) or 0) * np.dtype(spec.dtype).itemsize
    return OutputInfo(spec.dtype, spec.shape, size)
