"""Which of a loop's variables prove, by repeating, that it will never end."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from asyncgraph.analysis.frames import Frame
from asyncgraph.graph.attrs import Note
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS, Role
from asyncgraph.graph.traversal import is_back_edge

# Fusing parts of a loop hides what depends on what, so the answer is first noted on its LoopCond.
_NOTED_STATE = "_repeating_state"


def repeating_state(frame: Frame, graph: Graph) -> tuple[str, ...] | None:
    """The Merge nodes whose values alone decide all later values of the loop's condition.

    `None` if there is no such set, as the loop has state, randomness or contact with the outside.
    """
    conditions = frame.loop_conds()
    if len(conditions) != 1:
        return None
    if isinstance(noted := conditions[0].attrs.get(_NOTED_STATE), _Noted):
        return noted.merges
    inside = {node.name: node for node in frame.all_nodes()}
    ops = [OPS[node.op] for node in (*frame.enters, *inside.values())]
    if any(op.stateful or op.waits or op.role is Role.TRANSFER for op in ops):
        return None
    variables = {
        node.name
        for node in frame.nodes
        if any(is_back_edge(graph.nodes[port.node], node) for port in node.inputs)
    }

    # Through a control edge only liveness matters, and that comes from the Switches' predicates.
    # This is what leaves out a counter that merely anchors the loop's constants.
    seen: set[tuple[Port, bool]] = set()
    waiting = [(Port(conditions[0].name), True)]
    while waiting:
        step = waiting.pop()
        (name, output), by_value = step
        if step in seen or name not in inside:
            continue
        seen.add(step)
        node = inside[name]
        for position, port in enumerate(node.inputs):
            waiting.append((port, by_value and (node.op != "IdentityN" or position == output)))
        waiting += [(Port(control), False) for control in node.control_inputs]
        if OPS[node.op].role is Role.SWITCH:
            waiting.append((node.inputs[1], True))
    return tuple(sorted({port.node for port, by_value in seen if by_value} & variables))


def with_noted_state(condition: Node, frame: Frame, graph: Graph) -> Node:
    noted = _Noted(repeating_state(frame, graph))
    return replace(condition, attrs={**condition.attrs, _NOTED_STATE: noted})


def with_noted_states(graph: Graph, frames: Iterable[Frame]) -> Graph:
    nodes = dict(graph.nodes)
    for frame in frames:
        nodes.update((it.name, with_noted_state(it, frame, graph)) for it in frame.loop_conds())
    return graph.with_nodes(nodes.values())


@dataclass(frozen=True)
class _Noted(Note):
    """A class of its own, so that a file cannot supply one."""

    merges: tuple[str, ...] | None
