"""Ragged tensors as values of dtype variant, which is how a loop gets and gives their rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from asyncgraph.dtypes import DType, as_dtype
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import INDEX64
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import DATA, wrong_dtype, wrong_kind
from asyncgraph.ops._rules import with_rank, with_rank_at_least
from asyncgraph.ops.sparse._ragged import checked_splits_of, nested_row_lengths, row_count
from asyncgraph.ops.state._elements import COST_PER_ELEMENT, require_few_enough
from asyncgraph.shapes import MAX_RANK, Shape, element_count, merge_shapes
from asyncgraph.values import Handle, Value, is_same, read_only


class RaggedTensor(Handle):
    """Never changed once made. With no ragged axis, it is a plain tensor."""

    __slots__ = ("nested_lengths", "values")

    def __init__(self, nested_lengths: Sequence[Value], values: Value) -> None:
        self.nested_lengths = nested_lengths
        self.values = values

    def has_content_of(self, other: Any) -> bool:
        return (
            type(other) is RaggedTensor
            and len(self.nested_lengths) == len(other.nested_lengths)
            and all(map(is_same, self.nested_lengths, other.nested_lengths))
            and self.values.dtype == other.values.dtype
            and is_same(self.values, other.values)
        )

    def row_count(self) -> int:
        return len(self.nested_lengths[0] if self.nested_lengths else self.values)

    def rows(self) -> list["RaggedTensor"]:
        if not self.nested_lengths:
            return [RaggedTensor([], self.values[row, ...]) for row in range(len(self.values))]
        bounds, levels = np.arange(self.row_count() + 1), []
        for lengths in self.nested_lengths:
            levels.append(np.split(lengths, bounds[1:-1]))
            bounds = checked_splits_of(lengths, np.dtype(np.int64))[bounds]
        parts = zip(*levels[1:], np.split(self.values, bounds[1:-1]), strict=True)
        return [RaggedTensor(inner, values) for *inner, values in parts][: self.row_count()]


def _encoded_shape(
    rt_nested_splits: list[TensorSpec], rt_dense_values: TensorSpec, *, batched_input: bool
) -> Shape:
    counts = list(map(row_count, rt_nested_splits))
    if not (counts or batched_input):
        return ()
    shape = with_rank_at_least(rt_dense_values, 1, "rt_dense_values")
    if not batched_input:
        return ()
    rows = counts[0] if counts else (shape or (None,))[0]
    require_few_enough(rows)
    return (rows,)


def _encoding_cost(
    rt_nested_splits: list[TensorSpec], rt_dense_values: TensorSpec, *, outputs: list[TensorSpec]
) -> float:
    splits = sum(element_count(each.shape) or 0 for each in rt_nested_splits)
    return 5 * splits + 4 * COST_PER_ELEMENT * (element_count(outputs[0].shape) or 0)


@op(
    "RaggedTensorToVariant",
    "optional rt_nested_splits: RAGGED_RANK * Tsplits, rt_dense_values: Tvalues "
    "-> encoded_ragged: variant",
    Tsplits=INDEX64,
    Tvalues=DATA,
    shape=_encoded_shape,
    cost=_encoding_cost,
)
def _ragged_tensor_to_variant(
    rt_nested_splits: list[Value], rt_dense_values: Value, *, batched_input: bool
) -> Value:
    """A ragged tensor as one variant or, with `batched_input`, as a variant for each row."""
    lengths = nested_row_lengths(rt_nested_splits, rt_dense_values) if rt_nested_splits else []
    whole = RaggedTensor(lengths, read_only(rt_dense_values))
    return np.fromiter(whole.rows(), object) if batched_input else whole


def _decoded_shapes(
    encoded_ragged: TensorSpec, *, input_ragged_rank: int, output_ragged_rank: int
) -> list[Shape]:
    if not -1 <= input_ragged_rank <= output_ragged_rank <= MAX_RANK:
        raise InvalidArgumentError(
            f"cannot make {output_ragged_rank} ragged axes from {input_ragged_rank}"
        )
    if input_ragged_rank != -1:
        with_rank(encoded_ragged, output_ragged_rank - input_ragged_rank, "encoded_ragged")
    vectors: list[Shape] = [(None,)] * output_ragged_rank
    return [*vectors, None]


def _opened(item: object, ragged_rank: int, dtype: DType) -> RaggedTensor:
    if not isinstance(item, RaggedTensor):
        raise wrong_kind(item, RaggedTensor)
    if item.values.dtype != dtype.dtype:
        raise wrong_dtype("ragged tensor", as_dtype(item.values.dtype), dtype)
    if len(item.nested_lengths) != ragged_rank:
        raise InvalidArgumentError(
            f"needs tensors with {ragged_rank} ragged axes, not {len(item.nested_lengths)}"
        )
    return item


def _stacked(
    items: list[RaggedTensor], shape: tuple[int, ...], ragged_rank: int, dtype: DType
) -> RaggedTensor:
    """One tensor whose leading axes have this `shape`, from its `items` in row-major order."""
    none = np.zeros(0, np.int64)
    lengths = [np.full(math.prod(shape[:axis]), shape[axis]) for axis in range(1, len(shape))]
    lengths.append(np.array([item.row_count() for item in items], np.int64))
    for level in range(ragged_rank):
        lengths.append(np.concatenate([none, *(item.nested_lengths[level] for item in items)]))
    if not items:
        return RaggedTensor(lengths, np.empty(0, dtype.dtype))
    # An empty item may not know the shape that its rows would have had.
    values = [item.values for item in items if len(item.values)] or [items[0].values]
    for row_shape in {each.shape[1:] for each in values}:
        merge_shapes(row_shape, values[0].shape[1:])
    return RaggedTensor(lengths, np.concatenate(values))


@op(
    "RaggedTensorFromVariant",
    "encoded_ragged: variant "
    "-> output_nested_splits: output_ragged_rank * Tsplits, output_dense_values: Tvalues",
    Tsplits=INDEX64,
    Tvalues=DATA,
    shape=_decoded_shapes,
    sized_by_data=True,
)
def _ragged_tensor_from_variant(
    encoded_ragged: Value,
    *,
    input_ragged_rank: int,
    output_ragged_rank: int,
    Tvalues: DType,
    Tsplits: DType,
) -> list[Value]:
    """The splits and then the values of the ragged tensor that a tensor of variants holds."""
    shape = encoded_ragged.shape
    encoded = [encoded_ragged] if isinstance(encoded_ragged, Handle) else encoded_ragged.ravel()
    if output_ragged_rank == 0 and len(shape) == 1:  # The rows of a plain tensor.
        rows = [_opened(each, 0, Tvalues).values for each in encoded]
        return [np.stack(rows) if rows else np.empty(0, Tvalues.dtype)]
    ragged_rank = output_ragged_rank - len(shape)
    if ragged_rank < 0:
        raise InvalidArgumentError(f"cannot make {output_ragged_rank} ragged axes of {list(shape)}")
    items = [_opened(each, ragged_rank, Tvalues) for each in encoded]
    whole = _stacked(items, shape, ragged_rank, Tvalues) if shape else items[0]
    return [
        *(checked_splits_of(each, Tsplits.dtype) for each in whole.nested_lengths),
        whole.values,
    ]
