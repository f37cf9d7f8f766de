"""One worker's part of a plan: as it is sent, and as it is then run."""

from collections.abc import Mapping
from typing import NamedTuple

from asyncgraph.graph.graph import Graph
from asyncgraph.graph.keys import RendezvousKey
from asyncgraph.graph.node import Node
from asyncgraph.passes.pipeline import fuse_rest, hand_over
from asyncgraph.runtime.programs import Programs
from asyncgraph.runtime.steps import Layout
from asyncgraph.session.compiler import free_constants
from asyncgraph.values import Value


class Partition(NamedTuple):
    device: str
    graph: Graph
    keep: frozenset[str]  # what fusion must leave
    arguments: list[str]  # the placeholders that its feeds are for
    results: list[str]
    peers: Mapping[str, int]  # by the stem of a key: the task at the other end
    without_effect: frozenset[str]  # the Sends and Recvs that use no item of a queue up


class Installed:
    def __init__(self, partition: Partition, backend: str | None, programs: Programs) -> None:
        device, graph, keep = partition.device, partition.graph, partition.keep
        constants: dict[str, Value] = {}
        fused = graph
        if backend is not None:
            fused = fuse_rest(hand_over(graph, keep=keep, backend=backend), keep=keep)
            constants = free_constants(fused)
        arguments = {name: index for index, name in enumerate([*partition.arguments, *constants])}
        self.peers = partition.peers
        self.constants = list(constants.values())
        self.layout = Layout(
            {device: fused},
            programs,
            arguments,
            partition.results,
            whole=graph,
            joining=partition.without_effect,
        )


def stem_of(transfer: Node) -> str:
    names = ("send_device", "send_device_incarnation", "recv_device", "tensor_name")
    return RendezvousKey(*(transfer.attrs[name] for name in names)).stem


def stem_in(key: str) -> str:
    return key[: key.rindex(";") + 1]
