"""Asking what a tensor of a region is made from."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from asyncgraph import dtypes
from asyncgraph.backends.onnx.emitter import Operand
from asyncgraph.graph.kinds import is_identity
from asyncgraph.graph.node import Node, Port

ADDS = ("AddV2", "Add", "BiasAdd")

_MAX_DEPTH = 4  # of a tree of products, which keeps the search linear
# How far rounding to its dtype can have moved a constant such as the root of 2.
_TOLERANCES = {None: 3e-7, dtypes.float16: 2**-10, dtypes.bfloat16: 2**-7}


class Product(NamedTuple):
    scale: float
    factors: list[Port]  # those that are not constant scalars


class Matcher:
    def __init__(
        self, nodes: Sequence[Node], outputs: Sequence[Port], operands: Mapping[Port, Operand]
    ) -> None:
        self.nodes = {node.name: node for node in nodes}
        self.operands = operands  # grows as the region is translated
        self.readers: defaultdict[Port, list[Node]] = defaultdict(list)
        self._outputs = set(outputs)
        for node in nodes:
            for port in node.inputs:
                self.readers[port].append(node)

    def inputs(self, port: Port, *ops: str) -> list[Port]:
        """Those of the node that gives `port`, if it has one of these ops."""
        node = self.nodes[port.node]
        is_match = node.op in ops and (node.op != "BiasAdd" or self._is_channels_last(node))
        return list(map(self._origin, node.inputs)) if is_match else []

    def either_way(self, port: Port, *ops: str) -> list[tuple[Port, Port]]:
        pair = self.inputs(port, *ops)
        return [(pair[0], pair[1]), (pair[1], pair[0])] if pair else []

    def scalar(self, port: Port) -> float | None:
        """The value of a constant that has one element. It may still raise a result's rank."""
        value = self.operands[port].value
        return float(value.item()) if value is not None and value.size == 1 else None

    def product(self, port: Port, depth: int) -> Product:
        if (number := self.scalar(port)) is not None:
            return Product(number, [])
        if depth and (pair := self.inputs(port, "Mul")):
            left, right = (self.product(each, depth - 1) for each in pair)
            return Product(left.scale * right.scale, left.factors + right.factors)
        if depth and (single := self.inputs(port, "Neg")):
            scale, factors = self.product(single[0], depth - 1)
            return Product(-scale, factors)
        if depth and (pair := self.inputs(port, "RealDiv")) and (divisor := self.scalar(pair[1])):
            scale, factors = self.product(pair[0], depth - 1)
            return Product(scale / divisor, factors)
        return Product(1, [port])

    def is_multiple(self, port: Port, scale: float, x: Port) -> bool:
        products = (self.product(port, depth) for depth in range(1, _MAX_DEPTH))
        return any(each.factors == [x] and self.is_close(each.scale, scale, x) for each in products)

    def is_close(self, found: float, wanted: float, like: Port) -> bool:
        return math.isclose(found, wanted, rel_tol=_TOLERANCES[self.operands[like].half])

    def has_rank_of(self, port: Port, other: Port) -> bool:
        return self.operands[port].rank == self.operands[other].rank

    def is_read_only_by(self, port: Port, *ops: str) -> bool:
        return port not in self._outputs and all(node.op in ops for node in self.readers[port])

    def _is_channels_last(self, node: Node) -> bool:
        return bool(node.attrs.get("data_format", "NHWC") == "NHWC")

    def _origin(self, port: Port) -> Port:
        while is_identity(node := self.nodes[port.node]):
            port = node.inputs[0]
        return port
