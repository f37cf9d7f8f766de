"""What broadcasting does to two shapes, each given as a vector of sizes."""

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.graph.batch_facts import BatchFact, holding_sizes
from asyncgraph.graph.signature import INDEX32
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import follow, rank_of, right_aligned
from asyncgraph.ops._batch.sizes import sizes_in
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import shape_from_sizes, sizes_spec
from asyncgraph.shapes import Dims, Shape, broadcast_shapes
from asyncgraph.values import Value


def _joint_sizes(s0: TensorSpec, s1: TensorSpec) -> Shape:
    return broadcast_shapes(shape_from_sizes(s0, "s0"), shape_from_sizes(s1, "s1"))


def _args_shape(s0: TensorSpec, s1: TensorSpec) -> Shape:
    sizes = _joint_sizes(s0, s1)
    return (None if sizes is None else len(sizes),)


def _known_args(s0: TensorSpec, s1: TensorSpec, *, T: DType) -> TensorSpec:
    return sizes_spec(_joint_sizes(s0, s1), T)


def _broadcast_args_batch(s0: BatchFact, s1: BatchFact) -> BatchFact:
    shapes = [BatchFact(sizes_in(each)) for each in (s0, s1)]
    rank = max(map(rank_of, shapes))
    operands = (right_aligned(each, rank) for each in shapes)
    return holding_sizes(follow((None,) * rank, *operands, broadcasts=True).dims)


@op(
    "BroadcastArgs",
    "host s0: T, host s1: T -> r0: T",
    T=INDEX32,
    shape=_args_shape,
    refined=_known_args,
    cost=0,
    batch=_broadcast_args_batch,
)
def broadcast_args(s0: list[int], s1: list[int], *, T: DType) -> Value:
    """The shape that tensors of the shapes `s0` and `s1` broadcast to."""
    return np.array(broadcast_shapes(tuple(s0), tuple(s1)), T.dtype)


def _summed_axes(first: Dims, second: Dims) -> list[list[int]]:
    if first == second:
        return [[], []]
    rank = max(len(first), len(second))
    padded = ((1,) * (rank - len(sizes)) + sizes for sizes in (first, second))
    return [[axis for axis, size in enumerate(sizes) if size == 1] for sizes in padded]


def _gradient_args_shapes(s0: TensorSpec, s1: TensorSpec) -> list[Shape]:
    _joint_sizes(s0, s1)
    if s0.value is None or s1.value is None:
        return [(None,), (None,)]
    return [(len(axes),) for axes in _summed_axes(tuple(s0.value), tuple(s1.value))]


@op(
    "BroadcastGradientArgs",
    "host s0: T, host s1: T -> r0: T, r1: T",
    T=INDEX32,
    shape=_gradient_args_shapes,
    cost=0,
)
def _broadcast_gradient_args(s0: list[int], s1: list[int], *, T: DType) -> list[Value]:
    """For each of two shapes, the axes over which to sum a gradient of their broadcast shape."""
    return [np.array(axes, T.dtype) for axes in _summed_axes(tuple(s0), tuple(s1))]
