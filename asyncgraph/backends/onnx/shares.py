"""Each node's part in the time and the memory of one call of ONNX Runtime."""

from collections.abc import Mapping

from asyncgraph.analysis.peak_memory import bytes_of
from asyncgraph.graph.backend import Region
from asyncgraph.graph.context import NodeShare
from asyncgraph.graph.node import Port
from asyncgraph.graph.registry import OPS, Memory
from asyncgraph.graph.spec import TensorSpec


def shares_of_nodes(
    region: Region, specs: Mapping[Port, TensorSpec], seconds: Mapping[str, float]
) -> list[NodeShare]:
    """Memory is worked out from shapes: a kernel's result lives until its last reader has run."""
    nodes = [node for node in region.graph.nodes.values() if node.inputs]
    last_readers = {port: node for node in nodes for port in node.inputs}
    total = sum(seconds.get(node.name, 0.0) for node in nodes) or 1.0
    live: dict[Port, int] = {}
    shares = []
    for node in nodes:
        ports: list[Port] = []
        while (port := Port(node.name, len(ports))) in specs:
            ports.append(port)
        spent = [port for port in node.inputs if last_readers[port] is node]
        if node.name in seconds and OPS[node.op].memory is not Memory.VIEW:
            live.update((port, bytes_of(specs[port])) for port in ports)
        elif ports:  # It is a view, or part of a later kernel, so its inputs live on.
            live[ports[0]] = sum(live.pop(port, 0) for port in spent)
        share = seconds.get(node.name, 0.0) / total
        shares.append(NodeShare(node, share, [specs[port] for port in ports], sum(live.values())))
        for port in spent:
            if port not in region.outputs:
                live.pop(port, None)
    return shares
