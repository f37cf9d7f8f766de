"""Activations that are written out as arithmetic."""

import math
from collections.abc import Iterator

import numpy as np

from asyncgraph.backends.onnx.emitter import Emitter
from asyncgraph.backends.onnx.patterns.matching import ADDS, Matcher
from asyncgraph.graph.node import Port

_LAYERS = ("Conv2D", "DepthwiseConv2dNative", "MatMul", "BatchMatMulV2")


def gate(match: Matcher, emit: Emitter, port: Port) -> str | None:
    """The quick sigmoid is only good to 1e-7, which a probability cannot afford.

    A factor of a layer's input can, as in squeeze and excite.
    """
    (x,) = match.inputs(port, "Sigmoid")
    is_gate = match.is_read_only_by(port, "Mul") and all(
        match.is_read_only_by(Port(product.name), *_LAYERS) for product in match.readers[port]
    )
    return emit("Sigmoid", match.operands[x]) if is_gate else None


def swish(match: Matcher, emit: Emitter, port: Port) -> str | None:
    """`x * sigmoid(x * beta)`."""
    for x, factor in match.either_way(port, "Mul"):
        for scaled in match.inputs(factor, "Sigmoid"):
            beta, factors = (1.0, [x]) if scaled == x else match.product(scaled, 1)
            if factors == [x] and 0 < beta < 16 and match.has_rank_of(x, port):
                return emit("com.microsoft.QuickGelu", match.operands[x], alpha=float(beta))
    return None


def parametric_relu(match: Matcher, emit: Emitter, port: Port) -> str | None:
    """`x if x > 0 else x * slopes`, as arithmetic, which is several times quicker than choosing."""
    test, x, otherwise = match.inputs(port, "Select", "SelectV2")
    compared = match.inputs(test, "Greater", "GreaterEqual")
    if compared[:1] != [x] or match.scalar(compared[1]) != 0 or not match.has_rank_of(x, port):
        return None
    for scaled, slopes in match.either_way(otherwise, "Mul"):
        value, operand = match.operands[slopes].value, match.operands[x]
        if scaled == x and value is not None and np.isfinite(value).all():
            below = emit("Mul", emit("Min", operand, operand.number(0)), match.operands[slopes])
            return emit("Add", emit("Relu", operand), below)
    return None


def hard_sigmoid(match: Matcher, emit: Emitter, port: Port) -> str | None:
    """`relu6(x + 3) / 6`."""
    scale, factors = match.product(port, 1)
    if len(factors) != 1 or not match.is_close(scale, 1 / 6, port):
        return None
    for shifted in match.inputs(factors[0], "Relu6"):
        for x, shift in match.either_way(shifted, *ADDS):
            if match.scalar(shift) == 3 and match.has_rank_of(x, port):
                return emit("HardSigmoid", match.operands[x], alpha=1 / 6, beta=0.5)
    return None


def gelu(match: Matcher, emit: Emitter, port: Port) -> str | None:
    """`x / 2` times `erfc(-x / √2)`, `1 + erf(x / √2)` or its approximation by `tanh`."""
    for x, factor in _halved_pairs(match, port):
        form = None
        if any(match.is_multiple(z, -(0.5**0.5), x) for z in match.inputs(factor, "Erfc")):
            form = "none"
        for one, curve in match.either_way(factor, *ADDS):
            if match.scalar(one) != 1:
                continue
            if any(match.is_multiple(z, 0.5**0.5, x) for z in match.inputs(curve, "Erf")):
                form = "none"
            elif any(_is_gelu_cubic(match, z, x) for z in match.inputs(curve, "Tanh")):
                form = "tanh"
        if form and match.has_rank_of(x, port):
            return emit("Gelu", match.operands[x], approximate=form)
    return None


def _halved_pairs(match: Matcher, port: Port) -> Iterator[tuple[Port, Port]]:
    for depth in (2, 3):  # Going deeper than need be would split an `x` that is a product.
        scale, factors = match.product(port, depth)
        if scale == 0.5 and len(factors) == 2:
            yield factors[0], factors[1]
            yield factors[1], factors[0]


def _is_gelu_cubic(match: Matcher, port: Port, x: Port) -> bool:
    """Whether it is `√(2 / π) * (x + 0.044715 * x ** 3)`."""
    scale, factors = match.product(port, 1)
    if not match.is_close(scale, math.sqrt(2 / math.pi), x) or len(factors) != 1:
        return False
    for linear, cubic in match.either_way(factors[0], *ADDS):
        scale, cubes = match.product(cubic, 1)
        power = match.inputs(cubes[0], "Pow") if len(cubes) == 1 else []
        is_cube = bool(power) and power[0] == x and match.scalar(power[1]) == 3
        if linear == x and is_cube and match.is_close(scale, 0.044715, x):
            return True
    return False
