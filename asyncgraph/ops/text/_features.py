"""The features of records as dense, sparse and ragged tensors, for the ops that parse them.

`batch` is the shape of the serialised input: a vector, or a scalar, whose results lack that axis.
"""

import math
from collections.abc import Sequence, Sized
from typing import NamedTuple

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats.example import ABSENT, Column, Examples
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.signature import STRING, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._handles import unwrapped, zeros
from asyncgraph.ops._memory_claims import claim_array, claim_bytes
from asyncgraph.ops._rules import with_rank
from asyncgraph.ops.sparse._ragged import splits_of
from asyncgraph.ops.sparse._sparse import sparse_rows
from asyncgraph.ops.text._strings import as_bytes, listed, require_room, shown
from asyncgraph.shapes import Dim, Dims, Shape, compatible, element_count, format_shape, is_known
from asyncgraph.values import Value

FEATURE = only(dtypes.float32, dtypes.int64) | STRING

_PARSED_RECORD_BYTES, _PARSED_GROWTH = 2000, 4


class FeatureKeys(NamedTuple):
    """The keys of the features to give in one form, and their dtypes."""

    keys: Sequence[bytes]
    dtypes: Sequence[DType]

    def pairs(self) -> list[tuple[bytes, DType]]:
        return list(zip(self.keys, self.dtypes, strict=True))


def batch_shape(serialized: TensorSpec, names: TensorSpec) -> Shape:
    shape = serialized.shape
    if shape is not None and len(shape) > 1:
        raise InvalidArgumentError(f"needs 'serialized' of rank 0 or 1, not {len(shape)}")
    count, name_count = element_count(shape), element_count(names.shape)
    if name_count and count is not None and name_count != count:
        raise InvalidArgumentError(f"has {count} records but {name_count} names")
    return shape


def require_one_each(form: str, *lists: Sized | TensorSpec | int) -> None:
    """The keys, dtypes, shapes and so on of the features of one form."""
    counts = set(map(_count_of, lists)) - {None}
    if len(counts) > 1:
        raise InvalidArgumentError(f"disagrees on how many {form} features there are: {counts}")


def _count_of(items: Sized | TensorSpec | int) -> Dim:
    if isinstance(items, TensorSpec):
        return element_count(items.shape)
    return items if isinstance(items, int) else len(items)


def records_of(serialized: Value) -> list[bytes]:
    """For parsing. Each message then takes far more memory than its bytes."""
    records = listed(serialized)
    claim_bytes(_PARSED_RECORD_BYTES * len(records) + _PARSED_GROWTH * sum(map(len, records)))
    return records


def keys_of_inputs(keys: Sequence[Value]) -> list[bytes]:
    return [key.item() for key in keys]


def keys_of_attr(keys: Sequence[str]) -> list[bytes]:
    return list(map(as_bytes, keys))


def require_scalar_keys(*keys: TensorSpec) -> None:
    for key in keys:
        with_rank(key, 0, "keys")


def sparse_shapes(batch: Shape, count: int, own_rank: int = 1) -> list[Shape]:
    rank = None if batch is None else len(batch) + own_rank
    shapes: list[Shape] = [(None, rank), (None,), (rank,)]
    return [shape for shape in shapes for _ in range(count)]


def ragged_shapes(batch: Shape, count: int) -> list[Shape]:
    records = element_count(batch)
    splits: Dim = None
    if records is not None:
        splits = records + 1 if batch else 0
    shapes: list[Shape] = [(None,), (splits,)]
    return [shape for shape in shapes for _ in range(count)]


def dense_shapes_of(
    batch: Shape, shapes: Sequence[ShapeAttr], defaults: Sequence[TensorSpec]
) -> list[Shape]:
    results: list[Shape] = []
    for attr, default in zip(shapes, defaults, strict=True):
        shape, size = attr.dims, element_count(default.shape)
        if shape is None or not is_known(shape[1:]):
            raise InvalidArgumentError(f"needs all sizes but the first in the shape {attr}")
        if not is_known(shape):
            if size not in (1, None):
                raise InvalidArgumentError(f"needs one value to pad the shape {attr}, not {size}")
        elif size and not compatible(default.shape, shape):
            raise InvalidArgumentError(
                f"has a default of shape {format_shape(default.shape)} for the shape {attr}"
            )
        results.append(None if batch is None else (*batch, *shape))
    return results


def present(counts: Value) -> Value:
    return np.maximum(counts, 0)


def by_output(features: Sequence[Sequence[Value]]) -> list[Value]:
    """The first tensor of every feature, then the second of every feature, and so on."""
    return [tensor for tensors in zip(*features, strict=True) for tensor in tensors]


def unbatched(batch: Dims, indices: Value, values: Value, shape: Value) -> tuple[Value, ...]:
    return (indices, values, shape) if batch else (indices[:, 1:], values, shape[1:])


def sparse_features(examples: Examples, batch: Dims, wanted: FeatureKeys) -> list[Value]:
    columns = (examples.column(*each) for each in wanted.pairs())
    return by_output(
        [unbatched(batch, *sparse_rows(values, present(counts))) for values, counts in columns]
    )


def record_splits(batch: Dims, counts: Value, dtype: DType) -> Value:
    """A lone record is not a row of anything, so it has none."""
    return splits_of(present(counts), dtype.dtype) if batch else np.zeros(0, dtype.dtype)


def ragged_features(
    examples: Examples, batch: Dims, wanted: FeatureKeys, split_types: Sequence[DType]
) -> list[Value]:
    columns = (examples.column(*each) for each in wanted.pairs())
    return by_output(
        [
            (values, record_splits(batch, counts, split_type))
            for (values, counts), split_type in zip(columns, split_types, strict=True)
        ]
    )


def dense_features(
    examples: Examples,
    batch: Dims,
    keys: Sequence[bytes],
    shapes: Sequence[ShapeAttr],
    defaults: Sequence[Value],
) -> list[Value]:
    tensors = []
    for key, attr, default in zip(keys, shapes, defaults, strict=True):
        column = examples.column(key, dtypes.as_dtype(default.dtype))
        shape: tuple[int, ...] = attr.dims  # type: ignore[assignment]
        if is_known(shape):
            tensor = _fixed(column, key, shape, default)
        else:
            row_size = math.prod(shape[1:])
            lengths = present(column.counts) // max(row_size, 1)
            require_counts(present(column.counts), lengths * row_size, key, attr)
            tensor = padded(column.values, lengths, shape[1:], default)
        tensors.append(tensor if batch else unwrapped(tensor[0, ...]))
    return tensors


def require_counts(counts: Value, needed: Value, key: bytes, shape: object) -> None:
    if (wrong := counts[counts != needed]).size:
        raise InvalidArgumentError(
            f"has {wrong[0]} values in the feature {shown(key)}, which do not fit the shape {shape}"
        )


def _fixed(column: Column, key: bytes, shape: tuple[int, ...], default: Value) -> Value:
    values, counts = column
    if len(values) == len(counts) * math.prod(shape) and (counts == math.prod(shape)).all():
        return values.reshape(len(counts), *shape)
    is_given = counts != ABSENT
    require_counts(counts[is_given], math.prod(shape), key, format_shape(shape))
    if not default.size:
        raise InvalidArgumentError(
            f"lacks the feature {shown(key)} in record {is_given.argmin()}, and has no default"
        )
    require_room(len(counts) * default.nbytes)
    claim_array((len(counts), *shape), values.dtype)
    tensor = np.empty((len(counts), *shape), values.dtype)
    tensor[...] = default
    tensor[is_given] = values.reshape(-1, *shape)
    return tensor


def padded(values: Value, lengths: Value, row: tuple[int, ...], filler: Value = None) -> Value:
    """Runs of `lengths` rows each, made as long as the longest with `filler`, or with zeros."""
    longest = int(lengths.max(initial=0))
    require_room(len(lengths) * longest * math.prod(row) * values.itemsize)
    tensor = zeros((len(lengths), longest, *row), values.dtype)
    if filler is not None:
        tensor[...] = filler.reshape(())
    tensor[np.arange(longest) < lengths[:, None]] = values.reshape(lengths.sum(), *row)
    return tensor
