"""Graphs from `x` to `y` that tempt a pass to copy a weight.

Each comes with `y`'s value and its weights' size. Small whole numbers keep all sums exact.
"""

from dataclasses import replace

import numpy as np

import asyncgraph as ag
from asyncgraph import ops

WEIGHT = np.random.default_rng(0).integers(-1, 2, (128, 128)).astype(np.float32)
X = np.ones((1, 128), np.float32)


def _x():
    return ops.placeholder("float32", X.shape, name="x")


def awaited_argument():
    """As an inlined call passes a variable on, while another node waits for that."""
    with ag.Graph() as graph:
        x, weight = _x(), ops.constant(WEIGHT)
        with graph.control_dependencies([x]):
            outer = ops.identity(weight)
            inner = ops.identity(outer)
        with graph.control_dependencies([outer]):
            ops.matmul(x, inner, name="y")
    return graph, X @ WEIGHT, WEIGHT.nbytes


def tied_layers():
    with ag.Graph() as graph:
        weight = ops.constant(WEIGHT)
        ops.matmul(ops.matmul(_x(), weight), ops.transpose(weight, [1, 0]), name="y")
    return graph, X @ WEIGHT @ WEIGHT.T, WEIGHT.nbytes


def narrow_storage():
    with ag.Graph() as graph:
        ops.matmul(_x(), ops.cast(WEIGHT.astype(np.float16), "float32"), name="y")
    return graph, X @ WEIGHT, WEIGHT.nbytes // 2


def inlined_twice():
    """As a function's own constant is, once outside any loop and once inside two."""
    with ag.Graph() as graph:

        def layer(value):
            return ops.matmul(value, ops.constant(WEIGHT))

        def once(body, value):
            turn = lambda count, value: (count + 1, body(value))  # noqa: E731
            return ops.while_loop(lambda count, _: count < 1, turn, [0, value])[1]

        ops.identity(layer(once(lambda value: once(layer, value), _x())), name="y")
    first, second = (n for n in graph.nodes.values() if np.ndim(n.attrs.get("value")) == 2)
    nodes = {**graph.nodes, second.name: replace(second, attrs=first.attrs)}
    return graph.with_nodes(nodes.values()), X @ WEIGHT @ WEIGHT, WEIGHT.nbytes


CASES = [awaited_argument, tied_layers, narrow_storage, inlined_twice]
