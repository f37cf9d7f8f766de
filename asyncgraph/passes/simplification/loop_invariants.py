"""Move out of loops what they would compute anew, from the same inputs, on every turn."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from asyncgraph import costs
from asyncgraph.analysis.frames import has_loops
from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import Elements, Trait
from asyncgraph.passes.rewriting import Names, Redirects, constant_node, prune
from asyncgraph.shapes import Shape

_FRAME_ATTRS = ("frame_name", "is_constant", "parallel_iterations")
_MAX_CONTROLS = 16  # or a long chain would gather them quadratically
_MAX_PROJECTED = 1 << 22  # elements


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
            if not known.variable_reads:
                self._invariants[Port(node.name)] = _Invariant(node.inputs[0], node, ())
            return [node]
        if node.op == "MatMul" and (nodes := self._projected(known)):
            return nodes
        origin = self._origin(node.inputs, node.control_inputs)
        if origin is not None and node.op == "Identity":
            self._invariants[Port(node.name)] = origin
        if origin is None or node.op == "Identity" or not _is_worth_hoisting(known):
            return [node]
        nodes = self._moved(node, origin)
        moved = nodes[-1]
        for port in known.output_ports:
            name = self._names.for_output(port)
            nodes += self._brought_in(name, origin._replace(outside=Port(moved.name, port.output)))
            self._invariants[port] = self._invariants[Port(name)]
            self.redirects.tensors[port] = Port(name)
        return nodes

    def _origin(self, ports: Sequence[Port], controls: Sequence[str]) -> _Invariant | None:
        """If these are all invariant: the first that comes in, live only when all of them are."""
        found = [self._invariants[port] for port in ports if port in self._invariants]
        others = [self._facts[port.node].node for port in ports if port not in self._invariants]
        if not found or any(each.op != "Const" for each in others):
            return None
        after = _union([controls, *(e.after for e in found), *(e.control_inputs for e in others)])
        before = _union(each.enter.control_inputs for each in found)
        if len(after) + len(before) > _MAX_CONTROLS:
            return None
        return _Invariant(found[0].outside, replace(found[0].enter, control_inputs=before), after)

    def _moved(self, node: Node, origin: _Invariant) -> list[Node]:
        """Copies outside the loop: of the constants that it reads, and last of the node."""
        claim = self._names.claim
        # Waiting for its neighbour outside keeps a constant in that frame.
        beside = (origin.outside.node,)
        copies = {
            port: replace(
                self._facts[port.node].node,
                name=claim(f"{port.node}/hoisted"),
                control_inputs=beside,
            )
            for port in node.inputs
            if port not in self._invariants
        }
        inputs = tuple(
            Port(copies[port].name) if port in copies else self._invariants[port].outside
            for port in node.inputs
        )
        moved = replace(node, name=claim(f"{node.name}/hoisted"), inputs=inputs, control_inputs=())
        return [*copies.values(), moved]

    def _brought_in(self, name: str, value: _Invariant) -> list[Node]:
        """An Enter, and the Identity called `name` that gives its value in the right turns."""
        attrs = {key: each for key, each in value.enter.attrs.items() if key in _FRAME_ATTRS}
        enter = replace(
            value.enter,
            name=self._names.claim(f"{name}/enter"),
            inputs=(value.outside,),
            attrs=attrs,
        )
        self._invariants[Port(name)] = value._replace(enter=enter)
        return [enter, Node(name, "Identity", (Port(enter.name),), value.after, {}, enter.device)]

    def _projected(self, product: NodeFacts) -> list[Node]:
        """Turn `steps[i] @ weights` into `(steps @ weights)[i]`, as recurrent layers allow."""
        node, claim = product.node, self._names.claim
        read = self._facts[node.inputs[0].node].node
        if read.op != "TensorListGetItem" or read.inputs[0] not in self._invariants:
            return []
        operands = (read.inputs[0], node.inputs[1])
        origin = self._origin(operands, node.control_inputs)
        if origin is None or origin.outside.node not in self._facts:
            return []
        cutting = self._facts[origin.outside.node]  # the steps into a list
        row_shape = _projected_shape(cutting, product)
        if row_shape is None:
            return []
        *nodes, whole = self._moved(replace(node, inputs=operands), origin)
        steps, weights = cutting.node.inputs[0], whole.inputs[1]
        whole = replace(whole, op="BatchMatMulV2", inputs=(steps, weights), attrs={})
        any_shape = constant_node(
            claim(f"{node.name}/shape"), np.array(-1, np.int32), [whole.name], like=node
        )
        rows = replace(
            cutting.node,
            name=claim(f"{node.name}/rows"),
            inputs=(Port(whole.name), Port(any_shape.name)),
            attrs={"element_dtype": product.outputs[0].dtype},
        )
        inside = claim(f"{node.name}/steps")
        nodes += [whole, any_shape, rows]
        nodes += self._brought_in(inside, origin._replace(outside=Port(rows.name)))
        row = replace(
            read, name=claim(f"{read.name}/projected"), inputs=(Port(inside), *read.inputs[1:])
        )
        # A list forgets the shape of its elements, by which the rest of the turn is compiled.
        sizes = constant_node(claim(f"{node.name}/sizes"), np.array(row_shape), [inside], like=node)
        shaped = replace(node, op="Reshape", inputs=(Port(row.name), Port(sizes.name)), attrs={})
        return [*nodes, row, sizes, shaped]


def _union(lists: Iterable[Sequence[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for names in lists for name in names))


def _projected_shape(cutting: NodeFacts, product: NodeFacts) -> Shape:
    """That of one step's product, if the product of all cannot fail and takes little memory."""
    attrs = product.bound.attrs
    if cutting.node.op != "TensorListFromTensor" or attrs["transpose_a"] or attrs["transpose_b"]:
        return None
    steps, weights = cutting.inputs[0], product.inputs[1]
    if cutting.cost is None or cutting.variable_reads or steps.dtype is not weights.dtype:
        return None
    match steps.shape, weights.shape:
        case (int(count), int(batch), int(depth)), (inner, int(width)) if inner == depth:
            return (batch, width) if count * batch * width <= _MAX_PROJECTED else None
    return None


def _is_worth_hoisting(known: NodeFacts) -> bool:
    op = known.bound.op
    if not op.is_pure or known.cost is None or known.cost > costs.MAX_HOISTED or not known.outputs:
        return False
    operands = zip(known.inputs, known.bound.input_args, strict=True)
    # Mapping or moving floats cannot fail either.
    return (op.elements is not Elements.MIXED or Trait.NEVER_FAILS in op.traits) and all(
        arg.is_host or (spec.dtype is not None and spec.dtype.kind == "float")
        for spec, arg in operands
    )
