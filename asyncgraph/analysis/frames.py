"""Which loop each node runs in.

An Enter runs outside its loop and its output is inside; an Exit runs inside and its output is
outside. Every other node runs, and leaves its outputs, in the one frame that holds its inputs.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from asyncgraph.analysis.static import NodeFacts
from asyncgraph.errors import GraphError, InvalidArgumentError, ResourceExhaustedError
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import (
    role_of,
)
from asyncgraph.graph.node import Node
from asyncgraph.graph.node_errors import node_error
from asyncgraph.graph.registry import Role
from asyncgraph.limits import DEEPEST_LOOP

_CROSSINGS = (Role.ENTER, Role.NEXT_ITERATION, Role.EXIT)


@dataclass(eq=False)
class Frame:
    """A loop, or the root: all that is outside any loop.

    It does not refer to its parent, as a cycle would keep the weights among its nodes for long.
    """

    name: str = ""
    depth: int = 0
    nodes: list[Node] = field(default_factory=list)  # in topological order
    enters: list[Node] = field(default_factory=list)
    children: list["Frame"] = field(default_factory=list)

    def __str__(self) -> str:
        return f"the loop {self.name!r}" if self.depth else "no loop"

    def descendants(self) -> Iterator["Frame"]:
        """This frame and all inside it."""
        yield self
        for child in self.children:
            yield from child.descendants()

    def loop_conds(self) -> list[Node]:
        """A well-formed loop has one."""
        return [node for node in self.nodes if role_of(node) is Role.LOOP_COND]

    def all_nodes(self) -> list[Node]:
        return [node for frame in self.descendants() for node in frame.nodes]


def has_loops(graph: Graph) -> bool:
    return any(role_of(node) is Role.ENTER for node in graph.nodes.values())


def find_frames(order: Sequence[Node], max_depth: int = DEEPEST_LOOP) -> Frame:
    """The root frame of valid nodes that are in topological order."""
    root = Frame()
    if not any(role_of(node) in _CROSSINGS for node in order):
        root.nodes += order
        return root

    loops: dict[tuple[Frame, str], Frame] = {}
    parents: dict[Frame, Frame] = {}
    leads_to: dict[str, Frame] = {}  # the frame of each node's outputs
    for node in order:
        frame = next((leads_to[name] for name in node.dependencies() if name in leads_to), root)
        frame.nodes.append(node)
        leads_to[node.name] = frame
        role = role_of(node)
        if role is Role.ENTER:
            if node.attrs.get("parallel_iterations", 1) < 1:
                raise node_error(node, "needs 'parallel_iterations' of 1 or more")
            key = (frame, node.attrs["frame_name"])
            if key not in loops:
                loops[key] = _new_loop(frame, node, max_depth)
                parents[loops[key]] = frame
            loops[key].enters.append(node)
            leads_to[node.name] = loops[key]
        elif role in _CROSSINGS and frame is root:
            raise node_error(node, "is not inside a loop (a feed inside one cuts it open)")
        elif role is Role.EXIT:
            leads_to[node.name] = parents[frame]

    for frame in root.descendants():
        for node in frame.nodes:
            for name in node.dependencies():
                if leads_to[name] is not frame or (frame.depth and node.op == "_Retval"):
                    raise _crossing_error(node, frame, name, leads_to[name])
    return root


def frames_of(facts: Mapping[str, NodeFacts], max_depth: int = DEEPEST_LOOP) -> Frame:
    """The root frame of a graph that was analysed."""
    return find_frames([each.node for each in facts.values()], max_depth)


def _new_loop(parent: Frame, enter: Node, max_depth: int) -> Frame:
    if parent.depth >= max_depth:
        complaint = f"nests loops more than {max_depth} deep (max_loop_depth)"
        raise node_error(enter, complaint, kind=ResourceExhaustedError)
    parent.children.append(Frame(enter.attrs["frame_name"], parent.depth + 1))
    return parent.children[-1]


def _crossing_error(node: Node, frame: Frame, name: str, source: Frame) -> GraphError:
    if node.op == "_Retval":
        return InvalidArgumentError(f"cannot fetch {name!r}: it is inside {source}", node=name)
    if node.name.startswith("_targets"):
        name, source = (name, source) if source.depth else (node.control_inputs[0], frame)
        return InvalidArgumentError(f"cannot run {name!r}: it is inside {source}", node=name)
    return node_error(
        node,
        f"is in {frame}, but its input {name!r} is in {source}; "
        "values cross only through Enter and Exit, and cannot be fed inside a loop",
    )
