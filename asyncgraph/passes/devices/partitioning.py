"""Split a placed graph into one graph per device, joined by Send and Recv.

Each partition must be able to run alone, so all that crosses is a message:

- A tensor is sent once to each device that reads it, dead or alive.
- A control edge becomes an empty tensor, which carries its deadness.
- A variable is read on its own device, once all else that the reader waits for is done.
- Nothing that drives a loop is cut off from its readers, and each device on which a loop has nodes
  gets a *control loop*. That takes a turn whenever the real one does, and starts each turn's Recvs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph.analysis.endless_loops import repeating_state, with_noted_state
from asyncgraph.analysis.frames import Frame, find_frames, frames_of
from asyncgraph.analysis.static import analyze
from asyncgraph.dtypes import DType
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import is_free_constant, role_of
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.node_errors import node_error
from asyncgraph.graph.registry import Role
from asyncgraph.graph.traversal import topological_order
from asyncgraph.ops.control.primitives import PASSES_DEAD
from asyncgraph.passes.devices.placement import requested_device
from asyncgraph.passes.lower.inlining import inline_functions
from asyncgraph.passes.rewriting import Names, Redirects
from asyncgraph.values import read_only

_NOTHING: dict[str, Any] = {"dtype": dtypes.float32, "value": read_only(np.zeros(0, np.float32))}


def partition(graph: Graph, *, copy_constants: bool = False) -> dict[str, Graph]:
    """Split a graph into one for each device, joined by Send and Recv nodes.

    Run them together, with one rendezvous.
    Every node needs a full device name; see `place`. With `copy_constants`, each device has its
    own copy of the constants that it reads.
    """
    graph = inline_functions(graph)
    for node in graph.nodes.values():
        if None in requested_device(node):
            raise node_error(node, f"is not placed: {node.device!r} is not a full device name")

    def is_copied(node: Node) -> bool:
        return node.op in ("Enter", "NextIteration") or (copy_constants and is_free_constant(node))

    names = Names(graph.nodes)
    graph = _with_copies_beside_readers(_with_followers_moved(graph), names, is_copied)
    graph, ticks = _with_control_loops(_with_reads_beside_variables(graph, names), names)
    partitions = defaultdict(list)
    for node in _Transfers(graph, ticks, names).nodes():
        partitions[node.device].append(node)
    return {device: graph.with_nodes(nodes) for device, nodes in sorted(partitions.items())}


def _with_followers_moved(graph: Graph) -> Graph:
    """These only pass a value on, so they go where it is."""
    nodes: dict[str, Node] = {}
    for node in topological_order(graph.nodes):
        if node.op in ("Switch", "Exit", "_Retval") and node.inputs:
            node = replace(node, device=nodes[node.inputs[0].node].device)
        nodes[node.name] = node
    return graph.with_nodes(nodes.values())


def _with_copies_beside_readers(
    graph: Graph, names: Names, is_copied: Callable[[Node], bool]
) -> Graph:
    order = topological_order(graph.nodes)
    wanted_on: defaultdict[str, dict[str, None]] = defaultdict(dict)  # ordered sets of devices
    elsewhere: defaultdict[str, Redirects] = defaultdict(Redirects)
    nodes = []
    # Those that are copied come last, each after its readers.
    order.reverse()
    for node in sorted(order, key=is_copied):
        devices = list(wanted_on[node.name]) if is_copied(node) else []
        for position, device in enumerate(devices or [node.device]):
            name = names.claim(f"{node.name}/_copy") if position else node.name
            if position:
                elsewhere[device].nodes[node.name] = name
            nodes.append(replace(node, name=name, device=device) if devices else node)
            for source in node.dependencies():
                wanted_on[source][device] = None
    return graph.with_nodes(elsewhere[node.device].apply(node) for node in reversed(nodes))


def _with_reads_beside_variables(graph: Graph, names: Names) -> Graph:
    nodes = []
    for facts in analyze(graph).values():
        node, inputs = facts.node, list(facts.node.inputs)
        for position in facts.variable_reads:
            port = inputs[position]
            device = graph.nodes[port.node].device
            if device != node.device:
                after = tuple(dict.fromkeys(n for n in node.dependencies() if n != port.node))
                name = names.claim(f"{port.node}/_read")
                nodes.append(Node(name, "Identity", (port,), after, {}, device))
                inputs[position] = Port(name)
        nodes.append(node.rewired(tuple(inputs), node.control_inputs))
    return graph.with_nodes(nodes)


def _with_control_loops(graph: Graph, names: Names) -> tuple[Graph, list[str]]:
    """Also gives the *ticks*: the control loops' Merge nodes, which fire once in every turn."""
    nodes = dict(graph.nodes)
    all_ticks: list[str] = []

    def add(hint: str, op: str, device: str, *inputs: Port, **attrs: Any) -> Port:
        name = names.claim(f"_cloop/{hint}")
        nodes[name] = Node(name, op, inputs, (), attrs, device)
        return Port(name)

    def follow(frame: Frame, outer_ticks: dict[str, Port]) -> None:
        devices = sorted({node.device for node in (*frame.enters, *frame.all_nodes())})
        if len(devices) == 1:
            return
        condition = _condition_of(frame)
        state = repeating_state(frame, graph)
        if state is not None and all(nodes[name].device == condition.device for name in state):
            # It is noted now, as Sends will hide it.
            nodes[condition.name] = with_noted_state(condition, frame, graph)
        # Other devices wait to hear of every tensor in every turn, even of a variable that is dead.
        for node in frame.nodes:
            if role_of(node) is Role.NEXT_ITERATION:
                nodes[node.name] = replace(node, attrs={**node.attrs, PASSES_DEAD: True})
        loop = {
            "frame_name": frame.name,
            "parallel_iterations": frame.enters[0].attrs.get("parallel_iterations", 10),
        }
        ticks = {}
        for device in devices:
            start = outer_ticks.get(device) or add("start", "Const", device, **_NOTHING)
            again = names.claim("_cloop/next")
            entered = add("enter", "Enter", device, start, **loop)
            tick = ticks[device] = add("merge", "Merge", device, entered, Port(again))
            switch = add("switch", "Switch", device, tick, Port(condition.name))
            nodes[again] = Node(again, "NextIteration", (Port(switch.node, 1),), device=device)
        # A turn ends only once every device has begun it, or one could run ahead without bound.
        pace = add("pace", "NoOp", condition.device).node
        nodes[pace] = nodes[pace].rewired((), tuple(tick.node for tick in ticks.values()))
        all_ticks.extend(tick.node for tick in ticks.values())
        for child in frame.children:
            follow(child, ticks)

    for frame in find_frames(topological_order(graph.nodes)).children:
        follow(frame, {})
    return graph.with_nodes(nodes.values()), all_ticks


def _condition_of(frame: Frame) -> Node:
    conditions = frame.loop_conds()
    if len(conditions) != 1:
        complaint = f"starts {frame}, which spans devices and so needs exactly one LoopCond"
        raise node_error(frame.enters[0], complaint)
    return conditions[0]


class _Transfers:
    def __init__(self, graph: Graph, ticks: list[str], names: Names) -> None:
        self._graph = graph
        self._names = names
        self._facts = analyze(graph)
        root = frames_of(self._facts)
        self._frame_of = {node.name: frame for frame in root.descendants() for node in frame.nodes}
        self._ticks = {(self._frame_of[name], graph.nodes[name].device): name for name in ticks}
        self._received: dict[tuple[Port | str, str], str] = {}
        self._added: list[Node] = []

    def nodes(self) -> Iterator[Node]:
        for facts in self._facts.values():
            node = facts.node
            inputs = tuple(self._tensor(port, node) for port in node.inputs)
            controls = tuple(self._control(name, node) for name in node.control_inputs)
            yield from self._added
            self._added.clear()
            yield node.rewired(inputs, controls)

    def _tensor(self, port: Port, reader: Node) -> Port:
        source = self._graph.nodes[port.node]
        if source.device == reader.device:
            return port
        if (port, reader.device) not in self._received:
            dtype = self._facts[port.node].outputs[port.output].dtype
            self._received[port, reader.device] = self._carry(port, dtype, source, reader)
        return Port(self._received[port, reader.device])

    def _control(self, name: str, reader: Node) -> str:
        source = self._graph.nodes[name]
        if source.device == reader.device:
            return name
        if (name, reader.device) not in self._received:
            token = self._add(f"{name}/_done", "Const", source.device, after=name, **_NOTHING)
            received = Port(self._carry(Port(token), dtypes.float32, source, reader))
            # A Recv's own control edges stay live when a dead value arrives, but an Identity's die.
            arrived = self._add(f"{name}/_arrived", "Identity", reader.device, received)
            self._received[name, reader.device] = arrived
        return self._received[name, reader.device]

    def _carry(self, port: Port, dtype: DType | None, source: Node, reader: Node) -> str:
        key: dict[str, Any] = {
            "tensor_name": f"edge_{len(self._received)}_{source.name.replace(';', '_')}",
            "send_device": source.device,
            "send_device_incarnation": 1,
            "recv_device": reader.device,
        }
        tick = self._ticks.get((self._frame_of[reader.name], reader.device))
        self._add(f"{source.name}/_send", "_Send", source.device, port, T=dtype, **key)
        hint = f"{source.name}/_recv"
        return self._add(hint, "_Recv", reader.device, after=tick, tensor_type=dtype, **key)

    def _add(
        self, hint: str, op: str, device: str, *inputs: Port, after: str | None = None, **attrs: Any
    ) -> str:
        name = self._names.claim(hint)
        self._added.append(Node(name, op, inputs, (after,) if after else (), attrs, device))
        return name
