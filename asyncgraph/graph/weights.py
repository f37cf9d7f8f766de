"""Weights: the constants that are too large to be written to a file more than once."""

from collections.abc import Hashable

import numpy as np

from asyncgraph.graph.node import Node

MAX_REPEATED_BYTES = 1024  # A few nodes take as much room in a file.


def weight_key(node: Node) -> Hashable | None:
    """Equal for the weights that are the same memory, while they live. `None` for other nodes."""
    value = node.attrs.get("value") if node.op == "Const" else None
    if not isinstance(value, np.ndarray) or value.nbytes <= MAX_REPEATED_BYTES:
        return None
    if not any(value.strides):  # It is written as the one value that it repeats.
        return None
    return value.ctypes.data, value.shape, value.strides, value.dtype
