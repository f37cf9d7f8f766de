"""Parsing serialised SequenceExample records.

The context is parsed as an Example is. A feature list has one more axis, for its steps.
"""

import functools
import math
from collections.abc import Container, Sequence
from typing import TypeAlias

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats.example import ABSENT, SequenceExamples
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.signature import INDEX
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import with_rank
from asyncgraph.ops.sparse._ragged import places_in_rows, splits_of
from asyncgraph.ops.text._features import (
    FEATURE,
    FeatureKeys,
    batch_shape,
    by_output,
    dense_features,
    dense_shapes_of,
    keys_of_attr,
    keys_of_inputs,
    padded,
    present,
    ragged_features,
    ragged_shapes,
    record_splits,
    records_of,
    require_counts,
    require_one_each,
    require_scalar_keys,
    sparse_features,
    sparse_shapes,
    unbatched,
)
from asyncgraph.ops.text._strings import listed, shown
from asyncgraph.shapes import Dims, Shape, is_known
from asyncgraph.values import Value

DTypes: TypeAlias = tuple[DType, ...]
Shapes: TypeAlias = tuple[ShapeAttr, ...]
Keys: TypeAlias = tuple[str, ...]

_CONTEXT = (
    "context_sparse_indices: Ncontext_sparse * int64, "
    "context_sparse_values: *context_sparse_types, "
    "context_sparse_shapes: Ncontext_sparse * int64, context_dense_values: *Tcontext_dense"
)
_LISTS = (
    "feature_list_sparse_indices: Nfeature_list_sparse * int64, "
    "feature_list_sparse_values: *feature_list_sparse_types, "
    "feature_list_sparse_shapes: Nfeature_list_sparse * int64, "
    "feature_list_dense_values: *feature_list_dense_types"
)
_LENGTHS = "feature_list_dense_lengths: Nfeature_list_dense * int64"

_parsing_op = functools.partial(
    op,
    context_sparse_types=FEATURE,
    Tcontext_dense=FEATURE,
    feature_list_sparse_types=FEATURE,
    feature_list_dense_types=FEATURE,
    cost=500,
    sized_by_data=True,
)


def _sparse_lists(examples: SequenceExamples, batch: Dims, wanted: FeatureKeys) -> list[Value]:
    tensors = []
    for key, dtype in wanted.pairs():
        (values, counts), lengths = examples.steps(key, dtype)
        steps, columns = places_in_rows(present(counts))
        records, positions = places_in_rows(present(lengths))
        indices = np.stack([records[steps], positions[steps], columns], axis=1)
        shape = np.array([len(lengths), lengths.max(initial=0), counts.max(initial=0)], np.int64)
        tensors.append(unbatched(batch, indices, values, shape))
    return by_output(tensors)


def _dense_lists(
    examples: SequenceExamples,
    batch: Dims,
    wanted: FeatureKeys,
    shapes: Shapes,
    optional: Container[bytes],
) -> list[Value]:
    """The padded values of each feature, and then the number of steps of each."""
    tensors = []
    for (key, dtype), shape in zip(wanted.pairs(), shapes, strict=True):
        (values, counts), lengths = examples.steps(key, dtype)
        if key not in optional and (lengths == ABSENT).any():
            raise InvalidArgumentError(
                f"lacks the feature list {shown(key)} in record {lengths.argmin()}"
            )
        row: tuple[int, ...] = shape.dims  # type: ignore[assignment]
        require_counts(present(counts), math.prod(row), key, shape)
        lengths = present(lengths)
        tensor = padded(values, lengths, row)
        tensors.append((tensor, lengths) if batch else (tensor[0], lengths[0]))
    return by_output(tensors)


def _ragged_lists(
    examples: SequenceExamples, batch: Dims, wanted: FeatureKeys, split_types: DTypes
) -> list[Value]:
    tensors = []
    for (key, dtype), split_type in zip(wanted.pairs(), split_types, strict=True):
        (values, counts), lengths = examples.steps(key, dtype)
        inner = splits_of(present(counts), split_type.dtype)
        tensors.append((values, record_splits(batch, lengths, split_type), inner))
    return by_output(tensors)


def _context_shapes(
    batch: Shape, sparse_types: DTypes, shapes: Shapes, defaults: Sequence[TensorSpec]
) -> list[Shape]:
    return sparse_shapes(batch, len(sparse_types)) + dense_shapes_of(batch, shapes, defaults)


def _list_shapes(batch: Shape, sparse_types: DTypes, shapes: Shapes) -> list[Shape]:
    if not all(is_known(each.dims) for each in shapes):
        raise InvalidArgumentError(f"needs the full shape of each step, not {list(shapes)}")
    dense = [None if batch is None else (*batch, None, *(each.dims or ())) for each in shapes]
    return [*sparse_shapes(batch, len(sparse_types), own_rank=2), *dense]


def _sequence_shape(
    serialized: TensorSpec,
    debug_name: TensorSpec,
    context_dense_defaults: list[TensorSpec],
    *,
    context_sparse_keys: Keys,
    context_dense_keys: Keys,
    feature_list_sparse_keys: Keys,
    feature_list_dense_keys: Keys,
    Ncontext_sparse: int,
    Ncontext_dense: int,
    Nfeature_list_sparse: int,
    Nfeature_list_dense: int,
    context_sparse_types: DTypes,
    feature_list_dense_types: DTypes,
    context_dense_shapes: Shapes,
    feature_list_sparse_types: DTypes,
    feature_list_dense_shapes: Shapes,
) -> list[Shape]:
    batch_shape(serialized, debug_name)
    batch, defaults = with_rank(serialized, 1, "serialized"), context_dense_defaults
    sparse_types, shapes = feature_list_sparse_types, feature_list_dense_shapes
    require_one_each("sparse", context_sparse_keys, context_sparse_types, Ncontext_sparse)
    require_one_each("dense", context_dense_keys, defaults, context_dense_shapes, Ncontext_dense)
    require_one_each("sparse", feature_list_sparse_keys, sparse_types, Nfeature_list_sparse)
    require_one_each(
        "dense", feature_list_dense_keys, feature_list_dense_types, shapes, Nfeature_list_dense
    )
    return [
        *_context_shapes(batch, context_sparse_types, context_dense_shapes, defaults),
        *_list_shapes(batch, sparse_types, shapes),
        *[batch] * len(shapes),
    ]


@_parsing_op(
    "ParseSequenceExample",
    "serialized: string, debug_name: string, context_dense_defaults: *Tcontext_dense "
    f"-> {_CONTEXT}, {_LISTS}, {_LENGTHS}",
    shape=_sequence_shape,
)
def parse_sequence_example(
    serialized: Value,
    debug_name: Value,
    context_dense_defaults: list[Value],
    *,
    feature_list_dense_missing_assumed_empty: Keys,
    context_sparse_keys: Keys,
    context_dense_keys: Keys,
    feature_list_sparse_keys: Keys,
    feature_list_dense_keys: Keys,
    Ncontext_sparse: int = 0,
    Ncontext_dense: int = 0,
    Nfeature_list_sparse: int = 0,
    Nfeature_list_dense: int = 0,
    context_sparse_types: DTypes = (),
    feature_list_dense_types: DTypes = (),
    context_dense_shapes: Shapes = (),
    feature_list_sparse_types: DTypes = (),
    feature_list_dense_shapes: Shapes = (),
) -> list[Value]:
    """The context and the feature lists of a vector of records, with the keys as attributes."""
    examples, batch = SequenceExamples(records_of(serialized)), serialized.shape
    sparse = FeatureKeys(keys_of_attr(context_sparse_keys), context_sparse_types)
    dense_keys = keys_of_attr(context_dense_keys)
    sparse_lists = FeatureKeys(keys_of_attr(feature_list_sparse_keys), feature_list_sparse_types)
    dense_lists = FeatureKeys(keys_of_attr(feature_list_dense_keys), feature_list_dense_types)
    optional = set(keys_of_attr(feature_list_dense_missing_assumed_empty))
    return [
        *sparse_features(examples, batch, sparse),
        *dense_features(examples, batch, dense_keys, context_dense_shapes, context_dense_defaults),
        *_sparse_lists(examples, batch, sparse_lists),
        *_dense_lists(examples, batch, dense_lists, feature_list_dense_shapes, optional),
    ]


def _sequence_v2_shape(
    serialized: TensorSpec,
    debug_name: TensorSpec,
    sparse_keys: TensorSpec,
    dense_keys: TensorSpec,
    ragged_keys: TensorSpec,
    sparse_list_keys: TensorSpec,
    dense_list_keys: TensorSpec,
    ragged_list_keys: TensorSpec,
    is_optional: TensorSpec,
    defaults: list[TensorSpec],
    *,
    Ncontext_sparse: int,
    context_sparse_types: DTypes,
    context_ragged_value_types: DTypes,
    context_ragged_split_types: DTypes,
    context_dense_shapes: Shapes,
    Nfeature_list_sparse: int,
    Nfeature_list_dense: int,
    feature_list_dense_types: DTypes,
    feature_list_sparse_types: DTypes,
    feature_list_ragged_value_types: DTypes,
    feature_list_ragged_split_types: DTypes,
    feature_list_dense_shapes: Shapes,
) -> list[Shape]:
    batch, shapes = batch_shape(serialized, debug_name), feature_list_dense_shapes
    ragged_types = feature_list_ragged_value_types
    require_one_each("sparse", sparse_keys, context_sparse_types, Ncontext_sparse)
    require_one_each("dense", dense_keys, defaults, context_dense_shapes)
    require_one_each("ragged", ragged_keys, context_ragged_value_types, context_ragged_split_types)
    require_one_each("sparse", sparse_list_keys, feature_list_sparse_types, Nfeature_list_sparse)
    require_one_each(
        "dense", dense_list_keys, is_optional, feature_list_dense_types, shapes, Nfeature_list_dense
    )
    require_one_each("ragged", ragged_list_keys, ragged_types, feature_list_ragged_split_types)
    return [
        *_context_shapes(batch, context_sparse_types, context_dense_shapes, defaults),
        *ragged_shapes(batch, len(context_ragged_value_types)),
        *_list_shapes(batch, feature_list_sparse_types, shapes),
        *[batch] * len(shapes),
        *ragged_shapes(batch, len(ragged_types)),
        *[(None,)] * len(ragged_types),
    ]


@_parsing_op(
    "ParseSequenceExampleV2",
    "serialized: string, debug_name: string, context_sparse_keys: string, "
    "context_dense_keys: string, context_ragged_keys: string, feature_list_sparse_keys: string, "
    "feature_list_dense_keys: string, feature_list_ragged_keys: string, "
    "feature_list_dense_missing_assumed_empty: bool, context_dense_defaults: *Tcontext_dense "
    f"-> {_CONTEXT}, context_ragged_values: *context_ragged_value_types, "
    f"context_ragged_row_splits: *context_ragged_split_types, {_LISTS}, {_LENGTHS}, "
    "feature_list_ragged_values: *feature_list_ragged_value_types, "
    "feature_list_ragged_outer_splits: *feature_list_ragged_split_types, "
    "feature_list_ragged_inner_splits: *feature_list_ragged_split_types",
    context_ragged_value_types=FEATURE,
    context_ragged_split_types=INDEX,
    feature_list_ragged_value_types=FEATURE,
    feature_list_ragged_split_types=INDEX,
    shape=_sequence_v2_shape,
)
def _parse_sequence_example_v2(
    serialized: Value,
    debug_name: Value,
    context_sparse_keys: Value,
    context_dense_keys: Value,
    context_ragged_keys: Value,
    feature_list_sparse_keys: Value,
    feature_list_dense_keys: Value,
    feature_list_ragged_keys: Value,
    feature_list_dense_missing_assumed_empty: Value,
    context_dense_defaults: list[Value],
    *,
    Ncontext_sparse: int = 0,
    context_sparse_types: DTypes = (),
    context_ragged_value_types: DTypes = (),
    context_ragged_split_types: DTypes = (),
    context_dense_shapes: Shapes = (),
    Nfeature_list_sparse: int = 0,
    Nfeature_list_dense: int = 0,
    feature_list_dense_types: DTypes = (),
    feature_list_sparse_types: DTypes = (),
    feature_list_ragged_value_types: DTypes = (),
    feature_list_ragged_split_types: DTypes = (),
    feature_list_dense_shapes: Shapes = (),
) -> list[Value]:
    """The context and the feature lists of one record or a vector of them, in all three forms."""
    examples, batch = SequenceExamples(records_of(serialized)), serialized.shape
    sparse = FeatureKeys(listed(context_sparse_keys), context_sparse_types)
    dense_keys = listed(context_dense_keys)
    ragged = FeatureKeys(listed(context_ragged_keys), context_ragged_value_types)
    sparse_lists = FeatureKeys(listed(feature_list_sparse_keys), feature_list_sparse_types)
    dense_lists = FeatureKeys(listed(feature_list_dense_keys), feature_list_dense_types)
    ragged_lists = FeatureKeys(listed(feature_list_ragged_keys), feature_list_ragged_value_types)
    optional = set(
        feature_list_dense_keys.ravel()[feature_list_dense_missing_assumed_empty.ravel()]
    )
    return [
        *sparse_features(examples, batch, sparse),
        *dense_features(examples, batch, dense_keys, context_dense_shapes, context_dense_defaults),
        *ragged_features(examples, batch, ragged, context_ragged_split_types),
        *_sparse_lists(examples, batch, sparse_lists),
        *_dense_lists(examples, batch, dense_lists, feature_list_dense_shapes, optional),
        *_ragged_lists(examples, batch, ragged_lists, feature_list_ragged_split_types),
    ]


def _single_shape(
    serialized: TensorSpec,
    optional_keys: TensorSpec,
    sparse_keys: list[TensorSpec],
    dense_keys: list[TensorSpec],
    sparse_list_keys: list[TensorSpec],
    dense_list_keys: list[TensorSpec],
    defaults: list[TensorSpec],
    debug_name: TensorSpec,
    *,
    context_sparse_types: DTypes,
    feature_list_dense_types: DTypes,
    context_dense_shapes: Shapes,
    feature_list_sparse_types: DTypes,
    feature_list_dense_shapes: Shapes,
) -> list[Shape]:
    with_rank(serialized, 0, "serialized")
    with_rank(optional_keys, 1, "feature_list_dense_missing_assumed_empty")
    require_scalar_keys(*sparse_keys, *dense_keys, *sparse_list_keys, *dense_list_keys)
    require_one_each("sparse", sparse_keys, context_sparse_types)
    require_one_each("dense", dense_keys, defaults, context_dense_shapes)
    require_one_each("sparse", sparse_list_keys, feature_list_sparse_types)
    require_one_each("dense", dense_list_keys, feature_list_dense_types, feature_list_dense_shapes)
    return [
        *_context_shapes((), context_sparse_types, context_dense_shapes, defaults),
        *_list_shapes((), feature_list_sparse_types, feature_list_dense_shapes),
    ]


@_parsing_op(
    "ParseSingleSequenceExample",
    "serialized: string, feature_list_dense_missing_assumed_empty: string, "
    "optional context_sparse_keys: Ncontext_sparse * string, "
    "optional context_dense_keys: Ncontext_dense * string, "
    "optional feature_list_sparse_keys: Nfeature_list_sparse * string, "
    "optional feature_list_dense_keys: Nfeature_list_dense * string, "
    f"optional context_dense_defaults: *Tcontext_dense, debug_name: string -> {_CONTEXT}, {_LISTS}",
    shape=_single_shape,
)
def parse_single_sequence_example(
    serialized: Value,
    feature_list_dense_missing_assumed_empty: Value,
    context_sparse_keys: list[Value],
    context_dense_keys: list[Value],
    feature_list_sparse_keys: list[Value],
    feature_list_dense_keys: list[Value],
    context_dense_defaults: list[Value],
    debug_name: Value,
    *,
    context_sparse_types: DTypes = (),
    feature_list_dense_types: DTypes = (),
    context_dense_shapes: Shapes = (),
    feature_list_sparse_types: DTypes = (),
    feature_list_dense_shapes: Shapes = (),
) -> list[Value]:
    """The context and the feature lists of one record."""
    examples = SequenceExamples(records_of(serialized))
    sparse = FeatureKeys(keys_of_inputs(context_sparse_keys), context_sparse_types)
    dense_keys = keys_of_inputs(context_dense_keys)
    sparse_lists = FeatureKeys(keys_of_inputs(feature_list_sparse_keys), feature_list_sparse_types)
    dense_lists = FeatureKeys(keys_of_inputs(feature_list_dense_keys), feature_list_dense_types)
    optional = set(listed(feature_list_dense_missing_assumed_empty))
    with_lengths = _dense_lists(examples, (), dense_lists, feature_list_dense_shapes, optional)
    return [
        *sparse_features(examples, (), sparse),
        *dense_features(examples, (), dense_keys, context_dense_shapes, context_dense_defaults),
        *_sparse_lists(examples, (), sparse_lists),
        *with_lengths[: len(feature_list_dense_keys)],
    ]
