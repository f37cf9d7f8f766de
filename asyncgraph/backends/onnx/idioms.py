"""Recognise what ONNX Runtime has one kernel for, where TensorFlow spells it with many ops.

Each is matched by its arithmetic, whatever the order of its factors and terms. The parts are
translated too, and dropped later unless something else reads them.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from asyncgraph import dtypes
from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor
from asyncgraph.graph.binding import BoundNode
from asyncgraph.graph.node import Node, Port

_ADDS = ("AddV2", "Add", "BiasAdd")
_LAYERS = ("Conv2D", "DepthwiseConv2dNative", "MatMul", "BatchMatMulV2")
_PASSING = ("Identity", "StopGradient")
_MAX_DEPTH = 4  # of a tree of products, which keeps the search linear


class _Product(NamedTuple):
    scale: float
    factors: list[Port]  # those that are not constant scalars


class _Deviation(NamedTuple):
    """Of `x` along its last axis, as `sqrt(variance + epsilon)`."""

    x: Port
    epsilon: float


class Idioms:
    def __init__(
        self,
        nodes: Sequence[Node],
        outputs: Sequence[Port],
        operands: Mapping[Port, Operand],
        emit: Emitter,
    ) -> None:
        self._nodes = {node.name: node for node in nodes}
        self._operands = operands  # grows as the region is translated
        self._emit = emit
        self._outputs = set(outputs)
        self._readers: defaultdict[Port, list[Node]] = defaultdict(list)
        for node in nodes:
            for port in node.inputs:
                self._readers[port].append(node)

    def translate(self, bound: BoundNode) -> list[Tensor] | None:
        """The node's output, if it is the last of an idiom."""
        port = Port(bound.node.name)
        if bound.output_dtypes != (dtypes.float32,):
            return None
        if bound.node.op == "Sigmoid":
            result = self._gate(port)
        elif bound.node.op == "Mul":
            result = self._gelu(port) or self._hard_sigmoid(port) or self._layer_norm(port)
        elif bound.node.op == "RealDiv":
            result = self._hard_sigmoid(port) or self._layer_norm(port)
        elif bound.node.op in _ADDS:
            result = self._layer_norm(port)
        else:
            result = None
        return None if result is None else [result]

    def _gate(self, port: Port) -> str | None:
        """The quick sigmoid is only good to 1e-7, which a probability cannot afford.

        A factor of its own input (swish) can, and so can one of a layer's (squeeze and excite).
        """
        (x,) = self._inputs(port, "Sigmoid")
        is_gate = self._is_read_only_by(port, "Mul") and all(
            x in product.inputs or self._is_read_only_by(Port(product.name), *_LAYERS)
            for product in self._readers[port]
        )
        return self._emit("Sigmoid", self._operands[x]) if is_gate else None

    def _is_read_only_by(self, port: Port, *ops: str) -> bool:
        return port not in self._outputs and all(node.op in ops for node in self._readers[port])

    def _hard_sigmoid(self, port: Port) -> str | None:
        """`relu6(x + 3) / 6`."""
        scale, factors = self._product(port, 1)
        if len(factors) != 1 or not _is_close(scale, 1 / 6):
            return None
        for shifted in self._inputs(factors[0], "Relu6"):
            for x, shift in self._either_way(shifted, *_ADDS):
                if self._scalar(shift) == 3 and self._operands[x].rank == self._operands[port].rank:
                    return self._emit("HardSigmoid", self._operands[x], alpha=1 / 6, beta=0.5)
        return None

    def _gelu(self, port: Port) -> str | None:
        """`x / 2` times `erfc(-x / √2)`, `1 + erf(x / √2)` or its approximation by `tanh`."""
        for x, gate in self._halved_pairs(port):
            form = None
            if any(self._is_multiple(z, -(0.5**0.5), x) for z in self._inputs(gate, "Erfc")):
                form = "none"
            for one, curve in self._either_way(gate, *_ADDS):
                if self._scalar(one) != 1:
                    continue
                if any(self._is_multiple(z, 0.5**0.5, x) for z in self._inputs(curve, "Erf")):
                    form = "none"
                elif any(self._is_gelu_cubic(z, x) for z in self._inputs(curve, "Tanh")):
                    form = "tanh"
            if form and self._operands[x].rank == self._operands[port].rank:
                return self._emit("Gelu", self._operands[x], approximate=form)
        return None

    def _halved_pairs(self, port: Port) -> Iterator[tuple[Port, Port]]:
        for depth in (2, 3):  # Going deeper than need be would split an `x` that is a product.
            scale, factors = self._product(port, depth)
            if _is_close(scale, 0.5) and len(factors) == 2:
                yield factors[0], factors[1]
                yield factors[1], factors[0]

    def _is_gelu_cubic(self, port: Port, x: Port) -> bool:
        """Whether it is `√(2 / π) * (x + 0.044715 * x ** 3)`."""
        scale, factors = self._product(port, 1)
        if not _is_close(scale, math.sqrt(2 / math.pi)) or len(factors) != 1:
            return False
        for linear, cubic in self._either_way(factors[0], *_ADDS):
            scale, cubes = self._product(cubic, 1)
            power = self._inputs(cubes[0], "Pow") if len(cubes) == 1 else []
            is_cube = bool(power) and power[0] == x and self._scalar(power[1]) == 3
            if linear == x and is_cube and _is_close(scale, 0.044715):
                return True
        return False

    def _layer_norm(self, port: Port) -> str | None:
        """`(x - mean) / deviation * gamma + beta`, or the same multiplied out."""
        found = self._normalized(port)
        beta = None
        for term, other in self._either_way(port, *_ADDS):
            if (scaled := self._normalized(term)) and self._is_per_feature(other, scaled[0].x):
                found, beta = scaled, other
            elif multiplied_out := self._multiplied_out(term, other):
                found, beta = multiplied_out
        if found is None or self._nodes[port.node].attrs.get("data_format", "NHWC") != "NHWC":
            return None
        (x, epsilon), gamma = found
        emit, operand = self._emit, self._operands[x]
        width = operand.shape[-1]
        if width is None or operand.rank != self._operands[port].rank:
            return None
        scale = operand.number([1] * width) if gamma is None else self._operands[gamma]
        vectors = [scale] if beta is None else [scale, self._operands[beta]]
        flat = (emit.reshape(vector, [width]) for vector in vectors)
        return emit("LayerNormalization", operand, *flat, axis=-1, epsilon=epsilon)

    def _normalized(self, port: Port) -> tuple[_Deviation, Port | None] | None:
        """For `(x - mean) / deviation * gamma`, the last two. There may be no `gamma`."""
        for centred, factor in self._either_way(port, "Mul"):
            found = self._inverse(factor)
            if found and self._is_centred(centred, found[0].x):
                return found
        for plain, gamma in self._either_way(port, "Mul"):
            if self._operands[gamma].value is not None and (deviation := self._standard(plain)):
                return (deviation, gamma) if self._is_per_feature(gamma, deviation.x) else None
        deviation = self._standard(port)
        return None if deviation is None else (deviation, None)

    def _standard(self, port: Port) -> _Deviation | None:
        """For `(x - mean) / deviation`."""
        for op, root in (("Mul", "Rsqrt"), ("RealDiv", "Sqrt")):
            pairs = self._either_way(port, op)
            for centred, factor in pairs if op == "Mul" else pairs[:1]:
                deviation = self._deviation(factor, root)
                if deviation and self._is_centred(centred, deviation.x):
                    return deviation
        return None

    def _multiplied_out(
        self, term: Port, rest: Port
    ) -> tuple[tuple[_Deviation, Port | None], Port] | None:
        """For `x * inverse` and `beta - mean * inverse`, what `_inverse` gives, and `beta`."""
        for x, inverse in self._either_way(term, "Mul"):
            found = self._inverse(inverse)
            if found is None or found[0].x != x:
                continue
            differences = self._either_way(rest, "Sub")[:1]
            for beta, shift in differences + self._either_way(rest, *_ADDS):
                for mean, factor in self._either_way(shift, "Mul"):
                    means = [mean] if differences else self._inputs(mean, "Neg")
                    is_mean = any(self._averaged(each) == x for each in means)
                    if factor == inverse and is_mean and self._is_per_feature(beta, x):
                        return found, beta
        return None

    def _inverse(self, port: Port) -> tuple[_Deviation, Port | None] | None:
        """For `gamma / deviation`, both. There may be no `gamma`."""
        for root, gamma in self._either_way(port, "Mul"):
            deviation = self._deviation(root, "Rsqrt")
            if deviation and self._is_per_feature(gamma, deviation.x):
                return deviation, gamma
        deviation = self._deviation(port, "Rsqrt")
        return None if deviation is None else (deviation, None)

    def _deviation(self, port: Port, root: str) -> _Deviation | None:
        for total in self._inputs(port, root):
            for variance, small in self._either_way(total, *_ADDS):
                epsilon, x = self._scalar(small), self._varying(variance)
                if epsilon is not None and epsilon > 0 and x is not None:
                    return _Deviation(x, epsilon)
        return None

    def _varying(self, port: Port) -> Port | None:
        """The tensor of which this is the variance."""
        for variance, floor in self._either_way(port, "Maximum"):
            if self._scalar(floor) == 0:
                port = variance
        # A correction for rounding: less the square of the mean of the centred values.
        port, *corrections = self._inputs(port, "Sub") or [port]
        squares = self._averaged(port)
        if squares is None:
            return None
        pair = self._inputs(squares, "SquaredDifference")
        for centred in self._inputs(squares, "Square"):
            pair = self._inputs(centred, "Sub")
        if not pair or self._averaged(pair[1]) != pair[0]:
            return None
        for correction in corrections:
            residues = [self._averaged(mean) for mean in self._inputs(correction, "Square")]
            if not any(each and self._is_centred(each, pair[0]) for each in residues):
                return None
        return pair[0]

    def _is_centred(self, port: Port, x: Port) -> bool:
        pair = self._inputs(port, "Sub")
        return bool(pair) and pair[0] == x and self._averaged(pair[1]) == x

    def _averaged(self, port: Port) -> Port | None:
        """The tensor of which this is the mean along the last axis, with that axis kept."""
        pair = self._inputs(port, "Mean")
        if not pair:
            return None
        rank, axes = self._operands[pair[0]].rank, self._operands[pair[1]].value
        is_last = axes is not None and axes.ravel().tolist() in ([-1], [rank - 1])
        return pair[0] if is_last and self._operands[port].rank == rank else None

    def _is_per_feature(self, port: Port, x: Port) -> bool:
        vector, width = self._operands[port], self._operands[x].shape[-1]
        return width is not None and vector.shape == (*[1] * (vector.rank - 1), width)

    def _is_multiple(self, port: Port, scale: float, x: Port) -> bool:
        products = (self._product(port, depth) for depth in range(1, _MAX_DEPTH))
        return any(each.factors == [x] and _is_close(each.scale, scale) for each in products)

    def _product(self, port: Port, depth: int) -> _Product:
        if (number := self._scalar(port)) is not None:
            return _Product(number, [])
        if depth and (pair := self._inputs(port, "Mul")):
            left, right = (self._product(each, depth - 1) for each in pair)
            return _Product(left.scale * right.scale, left.factors + right.factors)
        if depth and (single := self._inputs(port, "Neg")):
            scale, factors = self._product(single[0], depth - 1)
            return _Product(-scale, factors)
        if depth and (pair := self._inputs(port, "RealDiv")) and (divisor := self._scalar(pair[1])):
            scale, factors = self._product(pair[0], depth - 1)
            return _Product(scale / divisor, factors)
        return _Product(1, [port])

    def _scalar(self, port: Port) -> float | None:
        value = self._operands[port].value
        return float(value.item()) if value is not None and value.size == 1 else None

    def _either_way(self, port: Port, *ops: str) -> list[tuple[Port, Port]]:
        pair = self._inputs(port, *ops)
        return [(pair[0], pair[1]), (pair[1], pair[0])] if pair else []

    def _inputs(self, port: Port, *ops: str) -> list[Port]:
        """Those of the node that gives `port`, if it has one of these ops."""
        node = self._nodes[port.node]
        return list(map(self._origin, node.inputs)) if node.op in ops else []

    def _origin(self, port: Port) -> Port:
        while (node := self._nodes[port.node]).op in _PASSING:
            port = node.inputs[0]
        return port


def _is_close(found: float, wanted: float) -> bool:
    return math.isclose(found, wanted, rel_tol=1e-6)
