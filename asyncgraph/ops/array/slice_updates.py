"""Writing to the part of a tensor that `strided_slice` would read."""

from typing import Any

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import INDEX
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import moving_op
from asyncgraph.ops._handles import zeros
from asyncgraph.ops._rules import shape_from_sizes, with_shape
from asyncgraph.ops.array.slicing import Masks, strided_index, strided_shape, with_masks
from asyncgraph.shapes import Shape, format_shape
from asyncgraph.values import Value

_SPANS = "host begin: Index, host end: Index, host strides: Index"


def with_slice_assigned(
    target: Value, value: Value, begin: list[int], end: list[int], strides: list[int], *masks: int
) -> Value:
    """Write `value` into `target`, which must be a new array."""
    index: tuple[Any, ...] = strided_index(tuple(begin), tuple(end), tuple(strides), *masks)
    # With an ellipsis even one element is a view, and so takes the string out of a 0-d array.
    target[index if ... in index else (*index, ...)] = value
    return target


def _gradient_shape(
    shape: TensorSpec,
    begin: TensorSpec,
    end: TensorSpec,
    strides: TensorSpec,
    dy: TensorSpec,
    *,
    masks: Masks,
) -> Shape:
    whole = shape_from_sizes(shape, "shape")
    if (part := strided_shape(whole, begin, end, strides, masks)) is not None:
        with_shape(dy, part, "dy")
    return whole


@moving_op(
    "StridedSliceGrad",
    f"host shape: Index, {_SPANS}, dy: T -> output: T",
    Index=INDEX,
    shape=with_masks(_gradient_shape),
)
def _strided_slice_grad(
    shape: list[int],
    begin: list[int],
    end: list[int],
    strides: list[int],
    dy: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    """Zeros of this `shape`, with `dy` as the part that `strided_slice` would read."""
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return with_slice_assigned(zeros(shape, dy.dtype), dy, begin, end, strides, *masks)


def updated_shape(
    input: TensorSpec,
    begin: TensorSpec,
    end: TensorSpec,
    strides: TensorSpec,
    value: TensorSpec,
    *,
    masks: Masks,
) -> Shape:
    part = strided_shape(input.shape, begin, end, strides, masks)
    if part is not None and value.shape is not None:
        padded = (1,) * len(value.shape) + part
        for size, wanted in zip(reversed(value.shape), reversed(padded), strict=False):
            if size not in (1, None, wanted) and wanted is not None:
                raise InvalidArgumentError(
                    f"cannot broadcast {format_shape(value.shape)} to {format_shape(part)}"
                )
    return input.shape


@moving_op(
    "TensorStridedSliceUpdate",
    f"input: T, {_SPANS}, value: T -> output: T",
    Index=INDEX,
    shape=with_masks(updated_shape),
)
def tensor_strided_slice_update(
    input: Value,
    begin: list[int],
    end: list[int],
    strides: list[int],
    value: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    """`input` with `value` broadcast over the part that `strided_slice` would read."""
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return with_slice_assigned(np.array(input), value, begin, end, strides, *masks)
