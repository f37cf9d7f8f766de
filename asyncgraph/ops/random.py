"""Random tensors.

Each node has a stream of its own, which lasts as long as the session. A node with a `seed` or a
`seed2` other than 0 starts the same stream in every session, though not the one that TensorFlow
would give. Any other node is seeded by the operating system.
"""

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.graph.context import KernelContext
from asyncgraph.graph.node import Node
from asyncgraph.graph.signature import FLOAT, INDEX
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import shape_from_sizes
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

__all__ = ["random_standard_normal", "random_uniform"]

_SIGNATURE = "host shape: T -> output: dtype"

# The finest even grid on [0, 1) that each of these dtypes holds exactly.
_GRID_POINTS = {dtypes.float16: 2**11, dtypes.bfloat16: 2**8}


def _requested_shape(shape: TensorSpec) -> Shape:
    return shape_from_sizes(shape, "shape")


# The annotation is quoted so that NumPy does not load its `random` package until a node needs it.
def _stream(context: KernelContext, node: Node, seed: int, seed2: int) -> "np.random.Generator":
    """The node's generator. It has its own lock, so overlapping runs may share it."""
    entropy = (seed % 2**64) << 64 | seed2 % 2**64
    return context.resource(("random", node.name), lambda: np.random.default_rng(entropy or None))


@op(
    "RandomUniform", _SIGNATURE, T=INDEX, dtype=FLOAT, shape=_requested_shape, cost=4, stateful=True
)
def random_uniform(
    shape: list[int],
    *,
    dtype: DType,
    seed: int = 0,
    seed2: int = 0,
    node: Node,
    context: KernelContext,
) -> Value:
    """Values spread evenly from 0 up to, but never including, 1."""
    stream = _stream(context, node, seed, seed2)
    points = _GRID_POINTS.get(dtype)
    if points is None:
        return stream.random(shape, dtype.dtype)[()]
    # Narrowing a wider draw to the nearest value would sometimes give 1.
    on_grid = np.floor(stream.random(shape, np.float32) * points) / points
    return on_grid.astype(dtype.dtype)


@op(
    "RandomStandardNormal",
    _SIGNATURE,
    T=INDEX,
    dtype=FLOAT,
    shape=_requested_shape,
    cost=12,
    stateful=True,
)
def random_standard_normal(
    shape: list[int],
    *,
    dtype: DType,
    seed: int = 0,
    seed2: int = 0,
    node: Node,
    context: KernelContext,
) -> Value:
    """Normally distributed values with a mean of 0 and a standard deviation of 1."""
    drawn = dtypes.float64 if dtype is dtypes.float64 else dtypes.float32
    values = _stream(context, node, seed, seed2).standard_normal(shape, drawn.dtype)
    return values.astype(dtype.dtype, copy=False)[()]
