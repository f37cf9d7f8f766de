"""Move out of loops what they would compute anew, from the same inputs, on every turn."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import NamedTuple

from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import Elements
from asyncgraph.passes._rewrite import Names, Redirects
from asyncgraph.passes.loop_fusion import has_loops
from asyncgraph.passes.prune import prune

# Beside ops that map or move elements, these never fail on floats whose shapes they accept.
_INFALLIBLE = frozenset(
    {"MatMul", "BatchMatMul", "BatchMatMulV2", "Einsum", "Conv2D", "BiasAdd", "Softmax"}
    | {"Sum", "Mean", "Max", "Min", "Exp", "Log", "Sqrt", "Rsqrt", "Sigmoid", "Tanh", "Relu"}
)
_FRAME_ATTRS = ("frame_name", "is_constant", "parallel_iterations")
_MAX_CONTROLS = 16  # or a long chain would gather them quadratically
_MAX_COST = 1e8  # nanoseconds: the work is wasted if the loop or branch does not run


class _Invariant(NamedTuple):
    """A tensor in a loop that has the value of one outside."""

    outside: Port
    enter: Node  # one by which it, or what it is made from, comes in
    after: tuple[str, ...]  # the control inputs on its way, which say in which turns it is live


def hoist_invariants(graph: Graph, *, keep: Set[str]) -> Graph:
    """A node moves out of its innermost loop only if it cannot fail, as it may now run needlessly.

    An Identity takes its place and its control inputs, so it is live in the same turns as before.
    """
    if not has_loops(graph):
        return graph
    facts = analyze(graph)
    hoister = _Hoister(facts)
    nodes = [node for known in facts.values() for node in hoister.visit(known)]
    if len(nodes) == len(facts):
        return graph
    return prune(graph.with_nodes(map(hoister.redirects.apply, nodes)), keep=keep)


class _Hoister:
    def __init__(self, facts: Mapping[str, NodeFacts]) -> None:
        self._facts = facts
        self._names = Names(facts)
        self._invariants: dict[Port, _Invariant] = {}
        self.redirects = Redirects()

    def visit(self, known: NodeFacts) -> list[Node]:
        """The nodes that take the place of this one."""
        node = known.node
        if node.op == "Enter" and known.bound.attrs["is_constant"]:
            if not (node.control_inputs or known.variable_reads):
                self._invariants[Port(node.name)] = _Invariant(node.inputs[0], node, ())
            return [node]
        found = [self._invariants[port] for port in node.inputs if port in self._invariants]
        constants = {
            port: self._facts[port.node].node
            for port in node.inputs
            if self._facts[port.node].node.op == "Const"
        }
        if not found or not all(p in self._invariants or p in constants for p in node.inputs):
            return [node]
        awaited = [node.control_inputs, *(each.after for each in found)]
        awaited += (each.control_inputs for each in constants.values())
        after = tuple(dict.fromkeys(name for names in awaited for name in names))
        if len(after) > _MAX_CONTROLS:
            return [node]
        if node.op == "Identity":
            self._invariants[Port(node.name)] = found[0]._replace(after=after)
            return [node]
        if not _is_worth_hoisting(known):
            return [node]
        return self._hoisted(known, constants, found[0], after)

    def _hoisted(
        self,
        known: NodeFacts,
        constants: Mapping[Port, Node],
        sibling: _Invariant,
        after: tuple[str, ...],
    ) -> list[Node]:
        node, claim = known.node, self._names.claim
        # Waiting for its neighbour outside keeps a constant in that frame.
        beside = (sibling.outside.node,)
        copies = {
            port: replace(each, name=claim(f"{each.name}/hoisted"), control_inputs=beside)
            for port, each in constants.items()
        }
        inputs = tuple(
            Port(copies[port].name) if port in copies else self._invariants[port].outside
            for port in node.inputs
        )
        moved = replace(node, name=claim(f"{node.name}/hoisted"), inputs=inputs, control_inputs=())
        nodes = [*copies.values(), moved]
        attrs = {key: value for key, value in sibling.enter.attrs.items() if key in _FRAME_ATTRS}
        for output in range(len(known.outputs)):
            outside = Port(moved.name, output)
            enter = Node(claim(f"{node.name}/enter"), "Enter", (outside,), (), attrs, node.device)
            name = claim(f"{node.name}/_{output}") if output else node.name
            nodes += [enter, Node(name, "Identity", (Port(enter.name),), after, {}, node.device)]
            self._invariants[Port(node.name, output)] = _Invariant(outside, enter, after)
            self.redirects.tensors[Port(node.name, output)] = Port(name)
        return nodes


def _is_worth_hoisting(known: NodeFacts) -> bool:
    op = known.bound.op
    if not op.is_pure or known.cost is None or known.cost > _MAX_COST or not known.outputs:
        return False
    operands = zip(known.inputs, known.bound.input_args, strict=True)
    return (op.elements is not Elements.MIXED or op.name in _INFALLIBLE) and all(
        arg.is_host or (spec.dtype is not None and spec.dtype.kind == "float")
        for spec, arg in operands
    )
