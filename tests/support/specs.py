"""What the tests of static properties share."""

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.passes.properties import infer_properties
from benchmarks.graph_text import node
from tests.passes.test_inlining import INT

MATRIX = node("x", "Placeholder", dtype=INT, shape="shape { dim { size: -1 } dim { size: 3 } }")


def spec_of(tensor, feeds=None, **options):
    return infer_properties(tensor.graph, feeds, **options).outputs(tensor.node)[tensor.port.output]


def shape_of(build_tensor):
    with ag.Graph():
        return spec_of(build_tensor()).shape


def floats(*shape):
    return ops.placeholder("float32", shape)


def unknown_size():
    return ops.placeholder("int32", [])


def concat(*vectors):
    return ops.concat(list(vectors), 0)


def loop(body, *initial):
    """Nothing is declared of the variables' shapes, so all must be inferred."""
    going = ops.placeholder("bool", [])
    return ops.while_loop(lambda *_: going, body, initial, shape_invariants=[None] * len(initial))
