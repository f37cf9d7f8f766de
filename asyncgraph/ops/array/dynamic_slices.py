"""XLA's slices, whose size is fixed and whose place is not. Generation keeps its cache with them.

A start is moved as far as it takes for the slice to fit, so none is an error.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.registry import Memory
from asyncgraph.graph.signature import INDEX
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import moving_op
from asyncgraph.ops._rules import shape_from_sizes, with_shape
from asyncgraph.shapes import Shape, element_count, format_shape
from asyncgraph.values import Value


def _require_fit(part: Shape, whole: Shape, starts: TensorSpec, name: str) -> None:
    ranks = {len(shape) for shape in (part, whole) if shape is not None}
    pairs = zip(part or (), whole or (), strict=False)
    if len(ranks) > 1 or any(size and room is not None and size > room for size, room in pairs):
        raise InvalidArgumentError(
            f"cannot fit a slice of shape {format_shape(part)} into {format_shape(whole)}"
        )
    with_shape(starts, (min(ranks, default=None),), name)


def _index(starts: Value, part: Sequence[int], whole: Sequence[int]) -> tuple[Any, ...]:
    spans = []
    for wanted, size, room in zip(starts.tolist(), part, whole, strict=True):
        start = min(max(wanted, 0), room - size)
        spans.append(slice(start, start + size))
    return (*spans, ...)  # With an ellipsis even a scalar is a view.


def _slice_shape(input: TensorSpec, start_indices: TensorSpec, size_indices: TensorSpec) -> Shape:
    shape = shape_from_sizes(size_indices, "size_indices")
    _require_fit(shape, input.shape, start_indices, "start_indices")
    return shape


@moving_op(
    "XlaDynamicSlice",
    "input: T, start_indices: Tindices, host size_indices: Tindices -> output: T",
    Tindices=INDEX,
    shape=_slice_shape,
    memory=Memory.VIEW,
    cost=0,
)
def xla_dynamic_slice(input: Value, start_indices: Value, size_indices: list[int]) -> Value:
    """The part of `input` that has the shape `size_indices`, and starts at `start_indices`."""
    return input[_index(start_indices, size_indices, input.shape)] if input.ndim else input


def _update_shape(input: TensorSpec, update: TensorSpec, indices: TensorSpec) -> Shape:
    _require_fit(update.shape, input.shape, indices, "indices")
    return input.shape


def _update_cost(input: TensorSpec, update: TensorSpec, indices: TensorSpec) -> float:
    return 0.3 * (element_count(input.shape) or 0)


@moving_op(
    "XlaDynamicUpdateSlice",
    "input: T, update: T, indices: Tindices -> output: T",
    Tindices=INDEX,
    shape=_update_shape,
    cost=_update_cost,
)
def xla_dynamic_update_slice(
    input: Value, update: Value, indices: Value, *, out: Value = None
) -> Value:
    """`input`, with `update` as the part that starts at `indices`."""
    if not input.ndim:
        return update
    result = out if out is input else np.array(input, order="C")
    result[_index(indices, update.shape, input.shape)] = update
    return result
