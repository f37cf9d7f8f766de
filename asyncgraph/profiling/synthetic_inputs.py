"""Inputs generated from the shapes of placeholders, for when only time and memory matter."""

import math
from collections.abc import Iterable

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import ResourceExhaustedError
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Port
from asyncgraph.graph.node_errors import node_error
from asyncgraph.limits import Limits
from asyncgraph.passes.subgraph import needed_for
from asyncgraph.shapes import MAX_RANK, format_shape
from asyncgraph.values import Value

DEFAULT_SIZE = 64  # enough for the windows of most image models, and a plausible number of steps


def synthetic_feeds(
    graph: Graph,
    fetches: Iterable[str],
    given: Iterable[str],
    limits: Limits,
    *,
    batch_size: int = 1,
    unknown_size: int = DEFAULT_SIZE,
) -> dict[str, Value]:
    """A value for each placeholder that `fetches` need, other than those `given`.

    An unknown size is `batch_size` on the first axis and `unknown_size` on others, and an unknown
    rank gives a scalar. Floats are seeded noise in [0, 1). All else is zero, a valid index.
    """
    fed = set(map(Port.parse, given))
    roots = [graph.node(port.node).name for port in map(Port.parse, fetches) if port not in fed]
    random = np.random.default_rng(0)
    feeds = {}
    for node in needed_for(graph, roots, fed):
        port = Port(node.name)
        if node.op != "Placeholder" or port in fed:
            continue
        dtype, declared = graph.spec(port).dtype, graph.spec(port).shape or ()
        shape = tuple(
            (unknown_size if axis else batch_size) if size is None else size
            for axis, size in enumerate(declared)
        )
        if dtype is None or dtype.kind == "handle" or len(shape) > MAX_RANK:
            raise node_error(node, "needs a value that cannot be generated")
        if math.prod(filter(None, shape)) * dtype.dtype.itemsize > limits.max_constant_bytes:
            raise node_error(
                node,
                f"needs {dtype}{format_shape(shape)}, which is too large to generate; "
                f"the limit is {limits.max_constant_bytes:,} bytes (max_constant_bytes)",
                kind=ResourceExhaustedError,
            )
        if dtype.kind in ("float", "complex"):
            feeds[str(port)] = random.random(shape, np.float32).astype(dtype.dtype, copy=False)
        else:
            feeds[str(port)] = np.full(shape, b"" if dtype is dtypes.string else 0, dtype.dtype)
    return feeds
