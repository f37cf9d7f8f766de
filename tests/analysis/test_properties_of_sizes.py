"""Static properties follow the values that shapes are made of, even partly known ones."""

import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.analysis.evaluation import SMALL_VALUES, Evaluator
from asyncgraph.graph.builder import build
from tests.support.specs import concat, floats, shape_of, spec_of


def transposed_convolution(sizes):
    return ops.conv2d_backprop_input(
        sizes, floats(1, 1, 5, 2), floats(None, 2, 3, 2), strides=[1, 2, 2, 1], padding="SAME"
    )


def scaled(sizes, factor):
    return ops.cast(ops.cast(sizes, DstT="float32") * factor, DstT="int32")


# `sizes` is the shape of a tensor of shape [?, 4, 6].
SHAPES_FROM_SIZES = {
    "Identity": (lambda sizes: ops.fill(ops.identity(sizes), 0), (None, 4, 6)),
    "StridedSlice": (lambda sizes: ops.fill(sizes[::-2], 0), (6, None)),
    "Pack": (lambda sizes: ops.fill([sizes[2], sizes[0], 7], 0), (6, None, 7)),
    "Unpack": (lambda sizes: ops.fill(ops.unpack(sizes, num=3)[:2], 0), (None, 4)),
    "Slice": (lambda sizes: ops.fill(ops.slice(sizes, [0], [2]), 0), (None, 4)),
    "Concat": (lambda sizes: ops.fill(concat([2], sizes), 0), (2, None, 4, 6)),
    "Gather": (lambda sizes: ops.fill(ops.gather(sizes, [2, 0], 0), 0), (6, None)),
    "Gather at unknown": (lambda sizes: ops.fill(ops.gather([5] * 7, sizes, 0), 0), (None,) * 3),
    "Cast": (lambda sizes: ops.fill(scaled(sizes, 1.5), 0), (None, 6, 9)),
    "arithmetic": (lambda sizes: ops.fill(24 // (sizes - 1) + [1, 2, 3], 0), (None, 10, 7)),
    "Prod": (lambda sizes: ops.fill([ops.reduce_prod(sizes[1:], 0)], 0), (24,)),
    "Prod of unknown": (lambda sizes: ops.fill([ops.reduce_prod(sizes, 0)], 0), (None,)),
    "Size": (lambda sizes: ops.fill([ops.size(sizes), ops.rank(sizes)], 0), (3, 1)),
    "Reshape": (lambda sizes: ops.reshape(floats(None), sizes), (None, 4, 6)),
    "Reshape by count": (lambda sizes: ops.reshape(floats(48), sizes), (2, 4, 6)),
    "Reshape to vector": (lambda sizes: ops.reshape(floats(2, 5), sizes[:1]), (10,)),
    "Reshape with -1": (
        lambda sizes: ops.reshape(floats(48), concat(sizes[:2], [-1])),
        (None, 4, None),
    ),
    "Tile": (lambda sizes: ops.tile(floats(2, 2, None), sizes), (None, 8, None)),
    "Slice by": (lambda sizes: ops.slice(floats(9, 9, 9), [0, 0, 0], sizes), (None, 4, 6)),
    "index by": (lambda sizes: floats(9, 5, 5, 9)[: sizes[0], ..., sizes[1] :], (None, 5, 5, 5)),
    "Pad": (lambda sizes: ops.pad(floats(1, 1), [[sizes[0], 1], [sizes[1], 1]], 0.0), (None, 6)),
    "SplitV": (lambda sizes: ops.split_v(floats(None), sizes, 0, num_split=3)[1], (4,)),
    "Transpose": (lambda sizes: ops.transpose(floats(7, 8), sizes[:2] - 3), (None, 8)),
    "random": (lambda sizes: ops.random_uniform(sizes, dtype="float32"), (None, 4, 6)),
    "BroadcastTo": (lambda sizes: ops.broadcast_to(1.0, sizes), (None, 4, 6)),
    "convolution": (lambda sizes: transposed_convolution(concat(sizes, [5])), (None, 4, 6, 5)),
    "Switch": (lambda sizes: ops.fill(ops.switch(sizes, True)[1], 0), (None, 4, 6)),
}


@pytest.mark.parametrize("name", SHAPES_FROM_SIZES)
def test_partly_known_sizes_are_followed(name):
    make, expected = SHAPES_FROM_SIZES[name]
    assert shape_of(lambda: make(ops.shape(floats(None, 4, 6)))) == expected


def test_the_sizes_of_several_tensors_are_followed():
    def filled():
        return ops.fill(concat(*build("ShapeN", [[floats(None, 2), floats(3)]], {})), 0)

    assert shape_of(filled) == (None, 2, 3)


def test_a_partly_known_value_is_not_reported_as_a_value():
    with ag.Graph():
        sizes = ops.shape(floats(None, 4))
        assert spec_of(sizes).value is None
        assert spec_of(sizes[1]).value == 4


def test_only_small_pure_results_that_succeed_are_evaluated():
    with ag.Graph():
        assert spec_of(ops.reduce_sum(ops.fill([10, 10], 2), [0, 1])).value == 200
        for tensor in (
            ops.fill([100_000, 100_000], 2),
            ops.random_uniform([2], dtype="float32"),
            ops.constant(1) // 0,
            build("Add", [ops.constant(b"a"), ops.constant(b"b")], {}),
        ):
            assert spec_of(tensor).value is None


def test_evaluation_stops_when_the_graphs_budget_is_spent(monkeypatch):
    budget = SMALL_VALUES._replace(total_size=25)
    monkeypatch.setattr("asyncgraph.analysis.inference.Evaluator", lambda: Evaluator(budget))
    with ag.Graph():
        filled = [ops.fill([10], 1) for _ in range(3)]
    assert [spec_of(each).value is not None for each in filled] == [True, True, False]
