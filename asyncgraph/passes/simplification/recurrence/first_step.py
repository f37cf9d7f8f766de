"""Keras takes a step before a masked loop, only to make zeros of the shape of its output."""

from collections.abc import Iterator, Mapping

from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.traversal import topological_order
from asyncgraph.passes.simplification.recurrence.arithmetic import Arithmetic
from asyncgraph.passes.simplification.recurrence.expressions import (
    Expression,
    Leaf,
    expect,
    require,
)
from asyncgraph.passes.simplification.recurrence.origins import Origins

_MAX_NODES = 500


def trial_step(
    zeros: Port, origins: Origins, inputs: Leaf, state_widths: Mapping[Port, int]
) -> tuple[int | None, list[str]]:
    """The width of the zeros, and the nodes that make them.

    Those only do arithmetic on rows of the layer's first input and initial states. So the zeros
    broadcast to the layer's batch, and the nodes can fail only if the layer's own first step does.
    """
    facts, values = origins.facts, dict[Port, object]()
    states = {origins.origin(port): Leaf(width, 1, port) for port, width in state_widths.items()}
    sequence = origins.unreversed(inputs.source)
    met: list[Node] = []

    def is_first_input(node: Node) -> bool:
        if node.op != "StridedSlice" or origins.unreversed(node.inputs[0]) != sequence:
            return False
        require(origins.entries(facts[node.name], rank=3) == (0, slice(None), slice(None)))
        return True

    def sources(node: Node) -> Iterator[str]:
        met.append(node)
        require(len(met) <= _MAX_NODES and node.inputs and facts[node.name].bound.op.is_pure)
        require(not facts[node.name].variable_reads)
        if is_first_input(node):
            values[Port(node.name)] = inputs
            return
        for port in node.inputs:
            if (value := origins.constant(port)) is not None:
                values[port] = value
            elif (origin := origins.origin(port)) in states:
                values[port] = states[origin]
            else:
                yield origin.node

    last = facts[origins.origin(zeros).node].node
    require(last.op == "ZerosLike")
    *steps, _ = topological_order(origins.nodes, [last.name], sources)
    arithmetic = Arithmetic(batch=(origins.spec(inputs.source).shape or (None, None))[1])

    def value_of(port: Port) -> object:
        return values[port] if port in values else values[origins.origin(port)]

    for node in steps:
        if Port(node.name) not in values:
            results = arithmetic.apply(facts[node.name], list(map(value_of, node.inputs)))
            values.update(zip(facts[node.name].output_ports, results, strict=True))
    return expect(value_of(last.inputs[0]), Expression).width, [node.name for node in met]
