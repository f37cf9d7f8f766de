"""The most memory that a row of nodes has in use at once, from shapes alone."""

import math
from collections import defaultdict
from collections.abc import Collection, Container, Mapping, Sequence
from typing import Final, NamedTuple

import numpy as np

from asyncgraph.analysis.static import NodeFacts
from asyncgraph.graph.context import SMALL_BYTES
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import Memory, OpDef
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.shapes import element_count

LEAST_TRACKED: Final = SMALL_BYTES // 16
"""Smaller arrays are not counted once the work that made them has ended."""

# What NumPy's kernels take beside their results, as a multiple of the larger of those and the first
# input. Most others work in place, or a block at a time.
_TEMPORARIES = {
    name: multiple
    for multiple, names in {
        0.5: "Tile ResizeNearestNeighbor",
        1.0: "Conv Conv2D Conv3D Conv2DBackpropInput DepthwiseConv2dNative Einsum LogSoftmax LRN "
        "AvgPool AvgPool3D MaxPool MaxPoolV2 MaxPool3D FloorDiv TruncateDiv",
        1.5: "DivNoNan MulNoNan Xdivy Xlogy Xlog1py",
        2.0: "Softmax TopKV2 Range LinSpace StatelessRandomUniform StatelessRandomUniformV2",
        2.5: "ResizeArea ResizeBicubic ResizeBilinear",
        4.0: "RFFT StatelessRandomNormal StatelessRandomNormalV2",
    }.items()
    for name in names.split()
}
_KEEPING_ORDER = ("Reshape", "ExpandDims", "Squeeze", "Identity")


class Allocation(NamedTuple):
    """The bytes that one node takes."""

    results: int
    temporaries: int = 0


class Peak(NamedTuple):
    bytes: int
    node: Node  # at which it is reached


def bytes_of(spec: TensorSpec) -> int:
    """Or 0, if its size is not known."""
    if spec.is_ref or spec.dtype is None:
        return 0
    return (element_count(spec.shape) or 0) * np.dtype(spec.dtype).itemsize


def numpy_allocation(
    op: OpDef, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]
) -> Allocation:
    if not op.cost and op.memory in (Memory.ANY, Memory.VIEW):
        return Allocation(0)
    results = sum(map(bytes_of, outputs))
    if op.name not in _TEMPORARIES:
        return Allocation(results)
    largest = max(results, bytes_of(inputs[0]))
    return Allocation(results, math.ceil(min(largest, 2**100) * _TEMPORARIES[op.name]))


class Lifetimes:
    """For nodes that run in this order: after which of them the results of each are freed.

    `leaving` has the outputs that outlive them all, and `overwritten` the input into which a node
    puts its result. Tensors that come from elsewhere are not counted. An engine that `has_strides`
    can transpose and slice without a copy.
    """

    def __init__(
        self,
        nodes: Sequence[NodeFacts],
        leaving: Container[Port] = (),
        overwritten: Mapping[NodeFacts, Port] = {},
        has_strides: bool = True,
    ) -> None:
        self._nodes = nodes
        self._reusing: set[int] = set()  # the nodes whose results take no new memory
        makers: dict[Port, Collection[int]] = {}  # in whose results each tensor may be
        last_uses: dict[int, float] = {}
        contiguous: set[Port] = set()  # Reshape may have to copy any other.
        for index, facts in enumerate(nodes):
            op, inputs, outputs = facts.bound.op, facts.node.inputs, facts.output_ports
            is_view = op.memory is Memory.VIEW or (op.memory is Memory.ANY and not op.cost)
            is_view &= has_strides or op.name in _KEEPING_ORDER
            shared = inputs[:1] if is_view else ()
            if facts in overwritten:
                shared = (overwritten[facts],)
                self._reusing.add(index)
            elif not is_view:
                contiguous.update(outputs)
            elif op.name in _KEEPING_ORDER and (inputs[0] in contiguous or not has_strides):
                contiguous.update(outputs)
                self._reusing.add(index)
            own = {maker for port in shared for maker in makers.get(port, ())}
            if index not in self._reusing and (op.cost or not is_view):
                own.add(index)
            makers.update(dict.fromkeys(outputs, own))
            for port in (*inputs, *outputs):
                end = math.inf if port in leaving else index
                for maker in makers.get(port, ()):
                    last_uses[maker] = max(last_uses.get(maker, 0), end)
        self._freed: defaultdict[float, list[int]] = defaultdict(list)
        for maker, end in last_uses.items():
            self._freed[end].append(maker)

    def peak(self, allocations: Sequence[Allocation]) -> Peak:
        """Given what each of the nodes takes."""
        live = most = at = 0
        for index, (results, temporaries) in enumerate(allocations):
            if index not in self._reusing:
                live += results
            if live + temporaries > most:
                most, at = live + temporaries, index
            for maker in self._freed.get(index, ()):
                live -= allocations[maker].results
        return Peak(most, self._nodes[at].node)
