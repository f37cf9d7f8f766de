"""The memory that ONNX Runtime takes for one of our nodes."""

from collections.abc import Sequence

from asyncgraph.analysis.peak_memory import Allocation, bytes_of
from asyncgraph.backends.onnx.half_precision import HALVES
from asyncgraph.graph.binding import BoundNode
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops.recurrent_layers import RECURRENCE_OP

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
