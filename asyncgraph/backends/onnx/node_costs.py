"""The memory that ONNX Runtime takes for each of our nodes, and each one's part in a call."""

from collections.abc import Mapping, Sequence

from asyncgraph.analysis.peak_memory import Allocation, bytes_of
from asyncgraph.backends.onnx.half_precision import HALVES
from asyncgraph.graph.backend import Region
from asyncgraph.graph.binding import BoundNode
from asyncgraph.graph.context import NodeShare
from asyncgraph.graph.node import Port
from asyncgraph.graph.propagation import Outputs
from asyncgraph.graph.registry import OPS, Memory
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops.nn.recurrent_layers import RECURRENCE_OP

# Their images may be copied into another layout, and their results back.
_CHANGING_LAYOUT = ("Conv", "DepthwiseConv", "MaxPool", "AvgPool", "Resize", "Concat")


def allocation(
    bound: BoundNode, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]
) -> Allocation:
    results = sum(bytes_of(spec) * (2 if spec.dtype in HALVES else 1) for spec in outputs)
    if bound.node.op == RECURRENCE_OP:
        # It works out every step's gates at once, and keeps every step's output and input.
        cell, steps = bound.attrs["layer"].cell, (inputs[1].shape or ())[0] or 0
        for_each_step = (len(cell.gates) + 2) * bytes_of(outputs[1])
        return Allocation(results, steps * for_each_step + bytes_of(inputs[1]))
    if bound.node.op.startswith(_CHANGING_LAYOUT) and len(outputs[0].shape or ()) > 2:
        return Allocation(results, results + max(map(bytes_of, inputs)))
    return Allocation(results)


def shares_of_nodes(
    region: Region, outputs: Mapping[str, Outputs], seconds: Mapping[str, float]
) -> list[NodeShare]:
    """Memory is worked out from shapes: a kernel's result lives until its last reader has run."""
    nodes = [node for node in region.graph.nodes.values() if node.inputs]
    last_readers = {port: node for node in nodes for port in node.inputs}
    total = sum(seconds.get(node.name, 0.0) for node in nodes) or 1.0
    live: dict[Port, int] = {}
    shares = []
    for node in nodes:
        specs = outputs[node.name]
        ports = [Port(node.name, index) for index in range(len(specs))]
        spent = [port for port in node.inputs if last_readers[port] is node]
        if node.name in seconds and OPS[node.op].memory is not Memory.VIEW:
            live.update(zip(ports, map(bytes_of, specs), strict=True))
        elif ports:  # It is a view, or part of a later kernel, so its inputs live on.
            live[ports[0]] = sum(live.pop(port, 0) for port in spent)
        share = seconds.get(node.name, 0.0) / total
        shares.append(NodeShare(node, share, specs, sum(live.values())))
        for port in spent:
            if port not in region.outputs:
                live.pop(port, None)
    return shares
