"""Fold the arithmetic on sizes that are known, even where other sizes of the tensor are not."""

from collections.abc import Mapping, Set

from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import has_trait
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import Trait
from asyncgraph.passes.rewriting import constant_node, has_sides, prune


def fold_shapes(graph: Graph, *, keep: Set[str]) -> Graph:
    """Replace each node whose result follows from static shapes with a constant.

    The constant still waits for the tensors that were measured, so it stays in their branch or
    loop, and a failure to compute them is not hidden. Every placeholder must be fed as declared.
    """
    if not any(has_trait(node, Trait.READS_SHAPE) for node in graph.nodes.values()):
        return graph
    facts = analyze(graph)
    return prune(graph.with_nodes(_folded(each, facts) for each in facts.values()), keep=keep)


def sizing_inputs(known: NodeFacts, is_sizing: bool) -> list[str]:
    """The inputs whose values decide shapes. `is_sizing` is whether the node's own value does."""
    passes_on = is_sizing and not has_trait(known.node, Trait.READS_SHAPE)
    return [port.node for port, _, arg in known.operands() if passes_on or arg.is_host]


def _folded(known: NodeFacts, facts: Mapping[str, NodeFacts]) -> Node:
    node = known.node
    if not (node.inputs and known.bound.op.is_pure and len(known.outputs) == 1):
        return node
    value = known.outputs[0].value
    if value is None or value.dtype.kind not in "ib" or known.variable_reads:
        return node
    sources = [facts[port.node].node for port in node.inputs]
    if any(map(has_sides, sources)):
        return node
    awaited = [*node.control_inputs, *(source.name for source in sources)]
    after = (name for name in awaited if facts[name].node.op != "Placeholder")
    return constant_node(node.name, value, after, like=node)
