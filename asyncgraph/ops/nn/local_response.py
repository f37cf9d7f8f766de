"""Local response normalisation, which scales each channel by those near it, and its gradient."""

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import over_last_axes
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import with_rank
from asyncgraph.ops.nn._pooling import pool
from asyncgraph.ops.nn._windows import WindowAxis
from asyncgraph.shapes import Shape, element_count, merge_shapes
from asyncgraph.values import Value

_UP_TO_FLOAT32 = only(dtypes.float16, dtypes.bfloat16, dtypes.float32)


def _lrn_shape(input: TensorSpec, *, depth_radius: int) -> Shape:
    if not 0 <= depth_radius < 2**31:
        raise InvalidArgumentError(f"cannot use a depth radius of {depth_radius}")
    return with_rank(input, 4, "input")


def _lrn_cost(input: TensorSpec, *, depth_radius: int) -> float:
    reach = min(depth_radius, with_rank(input, 4, "input")[3] or 0)
    return (element_count(input.shape) or 0) * (10 + 2 * reach)


@op(
    "LRN",
    "input: T -> output: T",
    T=_UP_TO_FLOAT32,
    shape=_lrn_shape,
    cost=_lrn_cost,
    batch=over_last_axes(1, keeps_shape=True),
    temporaries=1,
)
def lrn(
    input: Value, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Value:
    """Divide by `(bias + alpha * s) ** beta`, where `s` sums the squares of nearby channels."""
    if not input.size:
        return input
    x = widened(input)
    return narrowed(x * (bias + alpha * _nearby_sums(x * x, depth_radius)) ** -beta, input)


def _nearby_sums(x: Value, radius: int) -> Value:
    channels = x.shape[3]
    nearby = WindowAxis(channels, 2 * radius + 1, 1, 1, radius, channels)
    return pool(x.reshape(-1, channels), (nearby,), np.add, 0).reshape(x.shape)


def _lrn_grad_shape(
    input_grads: TensorSpec, input_image: TensorSpec, output_image: TensorSpec, *, depth_radius: int
) -> Shape:
    shape = merge_shapes(_lrn_shape(input_image, depth_radius=depth_radius), input_grads.shape)
    return merge_shapes(shape, output_image.shape)


def _lrn_grad_cost(input_grads: TensorSpec, *images: TensorSpec, depth_radius: int) -> float:
    return 2 * _lrn_cost(input_grads, depth_radius=depth_radius)


@op(
    "LRNGrad",
    "input_grads: T, input_image: T, output_image: T -> output: T",
    T=_UP_TO_FLOAT32.defaulting_to(dtypes.float32),
    shape=_lrn_grad_shape,
    cost=_lrn_grad_cost,
)
def _lrn_grad(
    input_grads: Value,
    input_image: Value,
    output_image: Value,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
) -> Value:
    if not input_grads.size:
        return input_grads
    grads, x = widened(input_grads), widened(input_image)
    norm = bias + alpha * _nearby_sums(x * x, depth_radius)
    through_norms = _nearby_sums(grads * widened(output_image) / norm, depth_radius)
    return narrowed(grads * norm**-beta - 2 * alpha * beta * x * through_norms, input_grads)
