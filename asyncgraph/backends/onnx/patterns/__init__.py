"""What ONNX Runtime has one kernel for, where TensorFlow spells it with many ops.

Each is matched by its arithmetic, whatever the order of its factors and terms. The parts are
translated too, and dropped later unless something else reads them.
"""

from collections.abc import Callable, Mapping, Sequence

from asyncgraph import dtypes
from asyncgraph.backends.onnx.emitter import Emitter, Tensor
from asyncgraph.backends.onnx.patterns.activations import (
    gate,
    gelu,
    hard_sigmoid,
    parametric_relu,
    swish,
)
from asyncgraph.backends.onnx.patterns.matching import ADDS, Matcher
from asyncgraph.backends.onnx.patterns.normalization import layer_norm, rms_norm
from asyncgraph.backends.onnx.patterns.pooling import padded_max_pool
from asyncgraph.graph.binding import BoundNode
from asyncgraph.graph.node import Port

__all__ = ["Matcher", "translate_pattern"]

# By the op of the last node.
_PATTERNS: Mapping[str, Sequence[Callable[[Matcher, Emitter, Port], Tensor | None]]] = {
    "Sigmoid": [gate],
    "Mul": [swish, gelu, hard_sigmoid, layer_norm, rms_norm],
    "RealDiv": [hard_sigmoid, layer_norm],
    **dict.fromkeys(["Select", "SelectV2"], (parametric_relu,)),
    "MaxPool": [padded_max_pool],
    **dict.fromkeys(ADDS, (layer_norm,)),
}


def translate_pattern(matcher: Matcher, emit: Emitter, bound: BoundNode) -> list[Tensor] | None:
    """The node's output, if it is the last of a pattern."""
    port = Port(bound.node.name)
    for pattern in _PATTERNS.get(bound.node.op, ()):
        is_float32 = matcher.operands[port].dtype is dtypes.float32
        if is_float32 and (result := pattern(matcher, emit, port)) is not None:
            return [result]
    return None
