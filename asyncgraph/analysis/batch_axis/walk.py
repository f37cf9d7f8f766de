"""The walk through a graph's branches and loops.

Every branch and every turn of a loop must be decided by shared values, so that the merged run
and each call alone run the same nodes. Nodes on a branch that is never taken are passed over.
A loop is walked until what is known of its variables holds for every turn.
"""

import functools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from asyncgraph.analysis.batch_axis.assertions import Assertions
from asyncgraph.analysis.batch_axis.nodes import CANNOT_RUN, PADS, Known, outputs_of, settled
from asyncgraph.analysis.evaluation import Evaluator
from asyncgraph.analysis.frames import Frame, find_frames
from asyncgraph.dtypes import int32
from asyncgraph.graph.batch_facts import (
    BatchFact,
    UnprovedError,
    common_fact,
    comparable_form,
    require_plain,
)
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import role_of
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import OPS, Role
from asyncgraph.graph.spec import TensorSpec, common_spec
from asyncgraph.graph.symbolic_sizes import BATCH, Kind, symbol
from asyncgraph.graph.traversal import is_back_edge, post_order, topological_order
from asyncgraph.shapes import Dims

_MAX_VISITS_PER_NODE = 50  # on average, as each level of nested loops multiplies them
_FORWARDING = (Role.ENTER, Role.EXIT, Role.NEXT_ITERATION, Role.LOOP_COND)


class Obstacle(NamedTuple):
    """Why calls cannot be merged."""

    reason: str
    node: str | None = None
    is_final: bool = True  # Otherwise there may be a proof for inputs whose sizes are all given.

    @property
    def is_shape_mismatch(self) -> bool:
        """Whether the inputs do not suit the graph, merged or not."""
        return self.reason.endswith(CANNOT_RUN)


def find_obstacle(graph: Graph, inputs: Mapping[str, Dims]) -> Obstacle | None:
    """`None` if it is proved that calls may be merged along the first axis of their inputs.

    `graph` is valid, has no calls, and has just the nodes that run, with a `_Retval` for each
    result. `inputs` has each placeholder's sizes after the first.
    """
    walk = _Walk(graph, inputs)
    try:
        walk.visit_frame(find_frames(topological_order(graph.nodes)))
    except UnprovedError as error:
        return walk.obstacle(error)
    return None


class _Walk:
    _current: Node

    def __init__(self, graph: Graph, inputs: Mapping[str, Dims]) -> None:
        self._nodes = graph.nodes
        self._inputs = inputs
        self._outputs: dict[str, list[Known | None]] = {}  # of the nodes that may be live
        self._evaluator = Evaluator()
        self._visits_left = _MAX_VISITS_PER_NODE * len(graph.nodes)

    @functools.cached_property
    def _assertions(self) -> Assertions:
        return Assertions(self._nodes)

    def obstacle(self, error: UnprovedError) -> Obstacle:
        node = self._current
        for each in self._operands(node):
            if each and each.fact.origin:
                origin = self._nodes[each.fact.origin]
                is_padded = each.fact.padding is not None
                complaint = PADS if is_padded else "gives a value that depends on other rows"
                return Obstacle(f"{origin.label} {complaint}", origin.name)
        if node.op == "_Retval":  # The node that computes it tells more than those that pass it on.
            while node.op in ("_Retval", "Identity"):
                node = self._nodes[node.inputs[0].node]
        return Obstacle(f"{node.label} {error}", node.name, error.is_final)

    def visit_frame(self, frame: Frame) -> None:
        steps = self._steps_of(frame)
        heads = [node for node in frame.nodes if set(node.dependencies()) - self._awaited(node)]
        for node in frame.all_nodes():  # What an earlier turn of an outer loop left is stale.
            self._outputs.pop(node.name, None)
        for node in heads:
            self._visit(node)
        while True:
            for step in steps:
                if isinstance(step, Frame):
                    self.visit_frame(step)
                elif step not in heads:
                    self._visit(step)
            if not sum(map(self._widen, heads)):
                return

    def _steps_of(self, frame: Frame) -> list[Node | Frame]:
        """Its nodes and its loops, each after all that it depends on."""
        steps: dict[str, Node | Frame] = {node.name: node for node in frame.nodes}
        for child in frame.children:
            steps.update((node.name, child) for node in child.nodes)

        def before(step: Node | Frame) -> Iterable[Node | Frame]:
            names = (
                [n.name for n in step.enters] if isinstance(step, Frame) else self._awaited(step)
            )
            return [steps[name] for name in sorted(names) if name in steps]

        order = post_order(steps.values(), before)
        places = {step: place for place, step in enumerate(order)}
        for step in order:
            if isinstance(step, Node):
                self._current = step
            if any(places[other] > places[step] for other in before(step)):
                raise UnprovedError("is in a loop that waits for its own results")
        return order

    def _awaited(self, node: Node) -> set[str]:
        return {name for name in node.dependencies() if not is_back_edge(self._nodes[name], node)}

    def _widen(self, head: Node) -> bool:
        """Take in what comes round to a loop's Merge, and tell whether that changed anything."""
        before = self._outputs.get(head.name, [None])[0]
        self._current = head
        arriving = [each for each in (before, *self._operands(head)) if each]
        if not arriving:
            return False
        after, index = _merged(head, arriving)
        self._outputs[head.name] = [after, index]
        return before is None or _compared(before) != _compared(after)

    def _operands(self, node: Node) -> list[Known | None]:
        outputs = self._outputs
        return [outputs[name][i] if name in outputs else None for name, i in node.inputs]

    def _visit(self, node: Node) -> None:
        self._current, role = node, role_of(node)
        self._visits_left -= 1
        if self._visits_left < 0:
            raise UnprovedError("is in loops that are nested too deeply to follow")
        operands = self._operands(node)
        live = [each for each in operands if each]
        if role is Role.MERGE:
            is_live = bool(live)
        else:
            is_live = all(operands) and all(name in self._outputs for name in node.control_inputs)
        if node.op == "_Retval":
            _require_rows(live[0].fact if is_live else BatchFact(None))
        elif is_live or role in (Role.TRIGGER, Role.TRANSFER):
            self._outputs[node.name] = [*self._outputs_of(node, live)]
        else:
            self._outputs.pop(node.name, None)

    def _outputs_of(self, node: Node, inputs: list[Known]) -> Iterable[Known | None]:
        role = role_of(node)
        if node.op == "Placeholder":
            sizes = (
                symbol(Kind.INPUT, f"{node.name}[{axis}]") if size is None else size
                for axis, size in enumerate(self._inputs[node.name])
            )
            return [settled(BatchFact((BATCH, *sizes)), TensorSpec(node.attrs["dtype"]), node.name)]
        if role in _FORWARDING:
            return inputs
        if role is Role.TRIGGER:
            return []
        if role is Role.MERGE:
            return _merged(node, inputs)
        if role is Role.SWITCH:
            return [inputs[0] if side else None for side in self._sides(node, inputs[1].fact)]
        return outputs_of(node, inputs, self._evaluator)

    def _sides(self, switch: Node, condition: BatchFact) -> tuple[bool, bool]:
        """Whether its false and its true output may be live in a run that succeeds."""
        if condition.is_conjunction and self._assertions.fail_unless_true(switch):
            return False, True
        if not condition.is_shared:
            raise UnprovedError("chooses a branch, or ends a loop, for all the rows together")
        if condition.value is None or condition.value.ndim:
            return True, True
        return not condition.value, bool(condition.value)


def _merged(node: Node, inputs: list[Known]) -> tuple[Known, Known]:
    fact = functools.reduce(common_fact, (each.fact for each in inputs))
    spec = functools.reduce(common_spec, (each.spec for each in inputs))
    spec = TensorSpec(spec.dtype, is_ref=OPS[node.op].touches_refs, content=spec.content)
    return settled(fact, spec, node.name), Known(BatchFact(()), TensorSpec(int32, ()))


def _compared(known: Known) -> object:
    return comparable_form(known.fact), known.spec.content


def _require_rows(result: BatchFact) -> None:
    require_plain(result)
    if not result.dims or result.dims[0] != BATCH:
        complaint = "gives an output that does not have one row for each row of the inputs"
        raise UnprovedError(complaint, is_final=result.axis is None)
