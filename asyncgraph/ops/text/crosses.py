"""Feature crosses: for each row of a batch, every way of taking one value from each feature."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import (
    BatchFact,
    UnprovedError,
    dims_of,
    holding_sizes,
    require_plain,
    require_shared,
)
from asyncgraph.graph.node import Node
from asyncgraph.graph.signature import INDEX, STRING, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.symbolic_sizes import BATCH, product
from asyncgraph.ops._batch.positions import require_entries, row_count, sparse_matrix_facts
from asyncgraph.ops._batch.sizes import sizes_in
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import require_scalars, with_rank, with_shape
from asyncgraph.ops.sparse._ragged import places_in_rows, row_lengths, splits_of
from asyncgraph.ops.sparse._sparse import sparse_rows
from asyncgraph.ops.text._farmhash import fingerprints
from asyncgraph.ops.text._hashes import MASK, chained, sip_hashes
from asyncgraph.ops.text._strings import mapped, require_room, shown, tensor_of
from asyncgraph.shapes import Dim, Shape
from asyncgraph.values import Value

_VALUE = only(dtypes.int64) | STRING
_FEATURES = (
    "optional indices: N * int64, optional values: *sparse_types, optional shapes: N * int64, "
    "optional dense_inputs: *dense_types"
)
_SEPARATOR = b"_X_"


class _Feature(NamedTuple):
    values: Value  # of all the rows, one after another
    lengths: Value


def _sparse(indices: Value, values: Value, shape: Value) -> _Feature:
    rows, count = indices[:, 0], int(shape[0])
    require_room(8 * count)
    if count < 0 or ((rows < 0) | (rows >= count)).any():
        raise InvalidArgumentError(f"has a sparse input with indices outside its {count} rows")
    return _Feature(values[np.argsort(rows, kind="stable")], np.bincount(rows, minlength=count))


def _dense(matrix: Value) -> _Feature:
    require_room(8 * len(matrix))
    return _Feature(matrix.ravel(), np.full(len(matrix), matrix.shape[1]))


def _features(
    indices: list[Value], values: list[Value], shapes: list[Value], dense: list[Value]
) -> list[_Feature]:
    return [*map(_sparse, indices, values, shapes), *map(_dense, dense)]


def _crossed(features: Sequence[_Feature], convert: Callable[[Value], Value]) -> list[_Feature]:
    """What each feature gives to each cross, converted. The last feature changes most quickly."""
    if _batch_size(len(each.lengths) for each in features) is None:
        raise InvalidArgumentError("needs at least one feature")
    counts = np.prod([each.lengths for each in features], axis=0, dtype=np.float64)
    require_room(8 * (len(features) + 2) * np.nan_to_num(counts).sum())
    lengths = np.nan_to_num(counts).astype(np.int64)
    rows, remaining = places_in_rows(lengths)
    picked = []
    for values, own_lengths in reversed(features):
        remaining, column = np.divmod(remaining, own_lengths[rows])
        picked.append(_Feature(convert(values)[splits_of(own_lengths)[rows] + column], lengths))
    return picked[::-1]


def _as_text(values: Value) -> Value:
    return values if values.dtype.hasobject else mapped(b"%d".__mod__, values)


def _as_hashes(values: Value) -> Value:
    return fingerprints(values.tolist()) if values.dtype.hasobject else values.view(np.uint64)


def _joined(features: Sequence[_Feature], separator: bytes) -> _Feature:
    parts = _crossed(features, _as_text)
    texts = zip(*(each.values.tolist() for each in parts), strict=True)
    return _Feature(tensor_of(map(separator.join, texts)), parts[0].lengths)


def _bucketed(parts: Sequence[_Feature], num_buckets: int, *key: int) -> _Feature:
    hashes: Value = functools.reduce(chained, [*key, *(each.values for each in parts)])
    buckets = hashes % (num_buckets if num_buckets > 0 else 2**63 - 1)
    return _Feature(buckets.view(np.int64), parts[0].lengths)


def _cross(features: Sequence[_Feature], dtype: DType, num_buckets: int, hash_key: int) -> _Feature:
    if dtype is dtypes.string:
        return _joined(features, _SEPARATOR)
    return _bucketed(_crossed(features, _as_hashes), num_buckets, hash_key & MASK)


def _batch_size(sizes: Iterable[Dim]) -> Dim:
    known = sorted({size for size in sizes if size is not None})
    if len(known) > 1:
        raise InvalidArgumentError(f"needs features with one batch size, not {known}")
    return known[0] if known else None


def _features_shape(
    indices: list[TensorSpec],
    values: list[TensorSpec],
    shapes: list[TensorSpec],
    dense_inputs: list[TensorSpec],
) -> list[Shape]:
    if len(values) != len(indices):
        raise InvalidArgumentError(
            f"has {len(indices)} lists of indices but {len(values)} of values"
        )
    for own_indices, own_values, shape in zip(indices, values, shapes, strict=True):
        (count,) = with_rank(own_values, 1, "values")
        with_shape(own_indices, (count, 2), "indices")
        with_shape(shape, (2,), "shapes")
    _batch_size([with_rank(each, 2, "dense_inputs")[0] for each in dense_inputs])
    return [(None, 2), (None,), (2,)]


def _check_buckets(num_buckets: int) -> None:
    if num_buckets < 0:
        raise InvalidArgumentError(f"cannot have {num_buckets} buckets")


def _cross_shape(*inputs: list[TensorSpec], num_buckets: int) -> list[Shape]:
    _check_buckets(num_buckets)
    return _features_shape(*inputs)


def _cross_batch(
    indices: list[BatchFact],
    values: list[BatchFact],
    shapes: list[BatchFact],
    dense_inputs: list[BatchFact],
    *options: BatchFact,
    node: Node,
) -> list[BatchFact]:
    require_shared(*options)
    for places, entries, shape in zip(indices, values, shapes, strict=True):
        require_entries(places, entries, sizes_in(shape)[0], is_column=True)
    for dense in dense_inputs:
        require_plain(dense)
        if row_count(dense) != BATCH:
            raise UnprovedError("has a number of rows that is not the batch's")
    *parts, shape = sparse_matrix_facts(node, BATCH)
    if not indices:  # Then every row is as long.
        shape = holding_sizes([BATCH, product(dims_of(dense)[1] for dense in dense_inputs)])
    return [*parts, shape]


_sparse_cross_op = functools.partial(
    op, sparse_types=_VALUE, dense_types=_VALUE, batch=_cross_batch, sized_by_data=True
)


@_sparse_cross_op(
    "SparseCross",
    f"{_FEATURES} -> output_indices: int64, output_values: out_type, output_shape: int64",
    out_type=_VALUE,
    shape=_cross_shape,
)
def _sparse_cross_v1(
    indices: list[Value],
    values: list[Value],
    shapes: list[Value],
    dense_inputs: list[Value],
    *,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_type: DType,
    internal_type: DType,
) -> tuple[Value, Value, Value]:
    """Cross sparse and then dense matrices, into strings such as "a_X_b" or into buckets."""
    features = _features(indices, values, shapes, dense_inputs)
    return sparse_rows(*_cross(features, out_type, num_buckets, hash_key))


def _joined_shape(*inputs: Any) -> list[Shape]:
    *features, sep = inputs
    with_rank(sep, 0, "sep")
    return _features_shape(*features)


@_sparse_cross_op(
    "SparseCrossV2",
    f"{_FEATURES}, sep: string "
    "-> output_indices: int64, output_values: string, output_shape: int64",
    shape=_joined_shape,
)
def sparse_cross(
    indices: list[Value],
    values: list[Value],
    shapes: list[Value],
    dense_inputs: list[Value],
    sep: Value,
) -> tuple[Value, Value, Value]:
    """Cross sparse and then dense matrices into strings, with `sep` between the parts."""
    return sparse_rows(*_joined(_features(indices, values, shapes, dense_inputs), sep.item()))


def _hashed_shape(*inputs: Any) -> list[Shape]:
    *features, num_buckets, strong_hash, salt = inputs
    require_scalars(num_buckets=num_buckets, strong_hash=strong_hash)
    with_shape(salt, (2,), "salt")
    return _features_shape(*features)


@_sparse_cross_op(
    "SparseCrossHashed",
    f"{_FEATURES}, num_buckets: int64, strong_hash: bool, salt: int64 "
    "-> output_indices: int64, output_values: int64, output_shape: int64",
    shape=_hashed_shape,
)
def sparse_cross_hashed(
    indices: list[Value],
    values: list[Value],
    shapes: list[Value],
    dense_inputs: list[Value],
    num_buckets: Value,
    strong_hash: Value,
    salt: Value,
) -> tuple[Value, Value, Value]:
    """Cross sparse and then dense matrices into buckets. The strong hash is SipHash with `salt`."""

    def hashes(values: Value) -> Value:
        if not strong_hash:
            return _as_hashes(values)
        return sip_hashes(_hashed_bytes(values).tolist(), salt.tolist())

    features = _features(indices, list(map(_hashed_bytes, values)), shapes, dense_inputs)
    return sparse_rows(*_bucketed(_crossed(features, hashes), int(num_buckets)))


def _hashed_bytes(values: Value) -> Value:
    """TensorFlow hashes only the low four bytes of a number."""
    return values if values.dtype.hasobject else values.astype("<u4").view("V4").astype(object)


def _ragged_shape(
    ragged_values: list[TensorSpec],
    ragged_row_splits: list[TensorSpec],
    sparse_indices: list[TensorSpec],
    sparse_values: list[TensorSpec],
    sparse_shape: list[TensorSpec],
    dense_inputs: list[TensorSpec],
    *,
    input_order: str,
    num_buckets: int,
) -> list[Shape]:
    _check_buckets(num_buckets)
    _features_shape(sparse_indices, sparse_values, sparse_shape, dense_inputs)
    kinds = "D" * len(dense_inputs) + "R" * len(ragged_values) + "S" * len(sparse_values)
    if "".join(sorted(input_order)) != kinds:
        raise InvalidArgumentError(f"needs an order of {shown(kinds)}, not {shown(input_order)}")
    if len(ragged_values) != len(ragged_row_splits):
        raise InvalidArgumentError("needs row splits for each of its ragged inputs")
    sizes = [with_rank(each, 2, "dense_inputs")[0] for each in dense_inputs]
    for values, splits in zip(ragged_values, ragged_row_splits, strict=True):
        with_rank(values, 1, "ragged_values")
        (count,) = with_rank(splits, 1, "ragged_row_splits")
        sizes.append(count - 1 if count else None)
    size = _batch_size(sizes)
    return [(None,), (None if size is None else size + 1,)]


@op(
    "RaggedCross",
    "optional ragged_values: *ragged_values_types, "
    "optional ragged_row_splits: *ragged_splits_types, "
    "optional sparse_indices: Nsparse * int64, optional sparse_values: *sparse_values_types, "
    "optional sparse_shape: Nsparse * int64, optional dense_inputs: *dense_types "
    "-> output_values: out_values_type, output_row_splits: out_row_splits_type",
    ragged_values_types=_VALUE,
    ragged_splits_types=INDEX,
    sparse_values_types=_VALUE,
    dense_types=_VALUE,
    out_values_type=_VALUE,
    out_row_splits_type=INDEX,
    shape=_ragged_shape,
    sized_by_data=True,
)
def ragged_cross(
    ragged_values: list[Value],
    ragged_row_splits: list[Value],
    sparse_indices: list[Value],
    sparse_values: list[Value],
    sparse_shape: list[Value],
    dense_inputs: list[Value],
    *,
    input_order: str,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_values_type: DType,
    out_row_splits_type: DType,
) -> tuple[Value, Value]:
    """Cross features into ragged rows of strings such as "a_X_b", or of buckets.

    `input_order` has an R, S or D for each feature, which is ragged, sparse or dense.
    """
    by_kind = {
        "R": (
            _Feature(values, row_lengths(splits, len(values)))
            for values, splits in zip(ragged_values, ragged_row_splits, strict=True)
        ),
        "S": map(_sparse, sparse_indices, sparse_values, sparse_shape),
        "D": map(_dense, dense_inputs),
    }
    features = [next(by_kind[kind]) for kind in input_order]
    values, lengths = _cross(features, out_values_type, num_buckets, hash_key)
    return values, splits_of(lengths, out_row_splits_type.dtype)
