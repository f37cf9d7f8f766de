"""Put a proven loop's stages in its place, and clear away what only the loop had a use for."""

from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import replace
from typing import Any

import numpy as np

from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.traversal import topological_order
from asyncgraph.ops.nn.recurrent_layers import RECURRENCE_OP
from asyncgraph.passes.rewriting import Names, constant_node, has_sides
from asyncgraph.passes.simplification.recurrence import turn
from asyncgraph.passes.simplification.recurrence.proof import ZERO, ProvenLoop

_MAX_CONTROLS = 16  # or a long chain would gather them quadratically


class Rewriter:
    """Each Enter and Exit becomes an Identity of the same name. The stages wait for all of the
    former and the latter wait for the stages, so all is live, and in order, as it was before."""

    def __init__(self, nodes: Iterable[Node], keep: Set[str]) -> None:
        self._nodes = {node.name: node for node in nodes}
        self._names = Names(self._nodes)
        self._keep = keep
        self._needless: set[str] = set()

    def replace_loop(self, proven: ProvenLoop) -> None:
        frame = proven.loop.frame
        for name in proven.inner_names:
            del self._nodes[name]
        for node in frame.enters:
            self._pass_on(node, node.inputs[0], node.control_inputs)
        self._needless.update(proven.needless)

        first = self._nodes[proven.loop.variables[0].enter.node]
        like = replace(first, name=frame.name, device=proven.device)
        steps = self._tensor(proven.steps, like, after=first.name)
        outputs = self._sequence(proven.inputs, like)
        mask = [self._sequence(proven.mask, like)] if proven.mask else []
        finals: dict[object, Port] = {turn.Counter(0): steps}
        for stage in proven.stages:
            filler = self._tensor(ZERO if stage.filler is None else stage.filler, like, first.name)
            inputs = (steps, outputs, *(state.source for state in stage.states), *mask, filler)
            attrs = {"layer": stage.layer, "N": len(stage.states), "M": len(mask)}
            after = tuple(node.name for node in frame.enters)
            outputs = self._add(like, "recurrence", RECURRENCE_OP, inputs, attrs, after)
            finals |= {s: Port(outputs.node, 1 + i) for i, s in enumerate(stage.states)}
            for node in stage.stackers:
                self._pass_on(node, outputs, [*node.control_inputs, *self._waits(node)])

        for node, variable in proven.exits:
            if proven.turn.is_invariant(variable):
                value = variable.enter
            else:  # What has no final value here is only waited for.
                value = finals.get(proven.turn.values[Port(variable.merge.name)], outputs)
            self._pass_on(node, value, [outputs.node])

    def nodes(self) -> list[Node]:
        """Without those that cannot fail and whose values are not read. Whatever waited for one of
        them now waits for what that did."""
        order = topological_order(self._nodes)
        reads = Counter(port.node for node in order for port in node.inputs)
        idle = set()
        for node in reversed(order):
            if not reads[node.name] and node.name not in self._keep and self._may_go(node):
                idle.add(node.name)
                reads.subtract(port.node for port in node.inputs)

        inherited: dict[str, tuple[str, ...]] = {}
        for node in order:
            awaited = [*node.control_inputs, *(self._waits(node) if node.name in idle else ())]
            controls = _unique(each for name in awaited for each in inherited.get(name, [name]))
            if node.name not in idle:
                self._nodes[node.name] = node.rewired(node.inputs, controls)
            elif len(controls) > _MAX_CONTROLS:
                self._nodes[node.name] = Node(node.name, "NoOp", (), controls, {}, node.device)
            else:
                inherited[node.name] = controls
        return [node for node in self._nodes.values() if node.name not in inherited]

    def _may_go(self, node: Node) -> bool:
        if node.name in self._needless or node.op == "Const":
            return True
        if node.op != "Identity":
            return False
        source = self._nodes[node.inputs[0].node]
        return not (OPS[source.op].touches_refs or has_sides(source))

    def _waits(self, node: Node) -> list[str]:
        """Control inputs that come when the node's inputs do, and are live when they are."""
        return [
            self._add(node, "input", "Identity", (port,)).node
            if has_sides(self._nodes[port.node])
            else port.node
            for port in node.inputs
        ]

    def _pass_on(self, node: Node, value: Port, after: Iterable[str]) -> None:
        self._nodes[node.name] = Node(
            node.name, "Identity", (value,), _unique(after), {}, node.device, node.built_at
        )

    def _sequence(self, steps: turn.Steps, like: Node) -> Port:
        """The tensor that a list was cut from, checked as the list would have."""
        tensor, known = steps.cutter.node.inputs[0], steps.cutter.inputs[0].shape
        if known == steps.shape:
            return tensor
        return self._add(like, "steps", "EnsureShape", (tensor,), {"shape": ShapeAttr(steps.shape)})

    def _tensor(self, value: Port | np.ndarray | int, like: Node, after: str) -> Port:
        if isinstance(value, Port):
            return value
        array = np.array(value, np.int32) if isinstance(value, int) else value
        node = constant_node(self._names.claim(f"{like.name}/constant"), array, [after], like=like)
        self._nodes[node.name] = node
        return Port(node.name)

    def _add(
        self,
        like: Node,
        suffix: str,
        op: str,
        inputs: tuple[Port, ...],
        attrs: dict[str, Any] | None = None,
        after: tuple[str, ...] = (),
    ) -> Port:
        name = self._names.claim(f"{like.name}/{suffix}")
        self._nodes[name] = Node(name, op, inputs, after, attrs or {}, like.device, like.built_at)
        return Port(name)


def _unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
