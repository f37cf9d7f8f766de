"""Workers as devices, and keeping each piece of state on one of them for good."""

import contextlib
import threading
from collections.abc import Hashable, Sequence
from dataclasses import replace

from asyncgraph.devices import parse_device
from asyncgraph.errors import GraphError
from asyncgraph.graph.failures import node_error
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import OPS
from asyncgraph.passes.placement import place, requested_device


def device_of(task: int) -> str:
    return f"/job:worker/replica:0/task:{task}/device:CPU:0"


def worker_name(task: int, address: str) -> str:
    return f"the worker /job:worker/task:{task} at {address}"


def task_of(device: str) -> int:
    return parse_device(device).task or 0


class Placer:
    """Plans are placed one by one, and a node with no device could follow other neighbours in each.

    So the first place that a stateful node gets is its *home*. The whole graph has the first word,
    or a variable would go where its initialiser is and not where it is used.
    """

    def __init__(self, graph: Graph, devices: Sequence[str]) -> None:
        self._graph = graph
        self._devices = devices
        self._lock = threading.Lock()
        self._homes: dict[Hashable, str] = {}
        self._nodes_seen = 0

    def check(self, graph: Graph) -> None:
        """A type of device that a worker lacks falls back to its CPU, but no worker to another."""
        for node in {node.device: node for node in graph.nodes.values()}.values():
            machine = requested_device(node)._replace(type=None, number=None)
            if not any(machine.is_compatible(parse_device(each)) for each in self._devices):
                last = len(self._devices) - 1
                complaint = (
                    f"asks for {node.device}, but the workers are /job:worker/task:0 to {last}"
                )
                raise node_error(node, complaint)

    def place(self, graph: Graph) -> Graph:
        with self._lock:
            if self._nodes_seen != len(self._graph.nodes):
                whole = self._graph.with_nodes(list(self._graph.nodes.values()))
                self._nodes_seen = len(whole.nodes)
                if any(node.device for node in whole.nodes.values()):
                    with contextlib.suppress(GraphError):  # in a part that may never be run
                        self._settle(whole)
            return self._settle(graph)

    def _settle(self, graph: Graph) -> Graph:
        wanted = graph.with_nodes(map(self._sent_home, graph.nodes.values()))
        placed = place(wanted, self._devices)
        stateful = [node for node in placed.nodes.values() if OPS[node.op].stateful]
        for node in stateful:
            asked = requested_device(wanted.nodes.get(node.name, node)).task
            if not node.inputs and asked not in (None, task_of(node.device)):
                complaint = (
                    f"lives on task {asked}, but is used together with state on {node.device}"
                )
                raise node_error(node, complaint)
        for node in stateful:
            self._homes.setdefault(_identity_of(node), node.device)
        return placed

    def _sent_home(self, node: Node) -> Node:
        if requested_device(node).task is not None or not self._homes:
            return node
        home = self._homes.get(_identity_of(node))
        return node if home is None else replace(node, device=home)


def _identity_of(node: Node) -> Hashable:
    if shared_name := node.attrs.get("shared_name"):
        return node.op, node.attrs.get("container", ""), shared_name
    return node.name
