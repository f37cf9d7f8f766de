"""Parsing serialised Example records.

Each feature comes out in one of three forms. A dense one has a shape, and a default that is empty
if the feature is required; if the shape's first size is unknown, the default is what short records
are padded with. A sparse one is indices, values and a shape. A ragged one is values and row splits.
"""

import functools
from typing import Any

from asyncgraph.dtypes import DType
from asyncgraph.formats.example import Examples
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.batch_facts import (
    UNKNOWN_FACT,
    BatchFact,
    UnprovedError,
    require_plain,
    require_shared,
)
from asyncgraph.graph.node import Node
from asyncgraph.graph.signature import INDEX
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, flattened
from asyncgraph.ops._batch.positions import row_count, sparse_matrix_facts
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import with_rank
from asyncgraph.ops.text._features import (
    FEATURE,
    FeatureKeys,
    batch_shape,
    dense_features,
    dense_shapes_of,
    keys_of_attr,
    keys_of_inputs,
    ragged_features,
    ragged_shapes,
    records_of,
    require_one_each,
    require_scalar_keys,
    sparse_features,
    sparse_shapes,
)
from asyncgraph.ops.text._strings import listed
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

_COST = 50


def _outputs(count: str) -> str:
    return (
        f"sparse_indices: {count} * int64, sparse_values: *sparse_types, "
        f"sparse_shapes: {count} * int64, dense_values: *Tdense"
    )


def _example_shape(
    serialized: TensorSpec,
    names: TensorSpec,
    sparse_keys: list[TensorSpec],
    dense_keys: list[TensorSpec],
    dense_defaults: list[TensorSpec],
    *,
    sparse_types: tuple[DType, ...],
    dense_shapes: tuple[ShapeAttr, ...],
) -> list[Shape]:
    batch_shape(serialized, names)
    batch = with_rank(serialized, 1, "serialized")
    require_scalar_keys(*sparse_keys, *dense_keys)
    require_one_each("sparse", sparse_keys, sparse_types)
    require_one_each("dense", dense_keys, dense_defaults, dense_shapes)
    dense = dense_shapes_of(batch, dense_shapes, dense_defaults)
    return sparse_shapes(batch, len(sparse_types)) + dense


def _parsed_batch(
    serialized: BatchFact,
    names: BatchFact,
    *others: Any,
    sparse_types: tuple[DType, ...],
    dense_shapes: tuple[ShapeAttr, ...],
    node: Node,
    outputs: Outputs,
) -> list[BatchFact]:
    require_plain(serialized)
    require_shared(names, *flattened(others))
    if names.dims != (0,):
        raise UnprovedError("has a fixed number of names for the rows")
    rows = row_count(serialized)
    sparse = [sparse_matrix_facts(node, rows, output) for output in range(len(sparse_types))]
    facts = [parts[part] for part in range(3) for parts in sparse]
    for shape in dense_shapes:  # One with an open size is padded to the longest row.
        dims = shape.dims or ()
        facts.append(UNKNOWN_FACT if None in dims else BatchFact((rows, *dims)))
    return facts + [UNKNOWN_FACT] * (len(outputs) - len(facts))  # the ragged features


_parsing_op = functools.partial(
    op, sparse_types=FEATURE, Tdense=FEATURE, cost=_COST, sized_by_data=True
)


@_parsing_op(
    "ParseExample",
    "serialized: string, names: string, optional sparse_keys: Nsparse * string, "
    "optional dense_keys: Ndense * string, optional dense_defaults: *Tdense "
    f"-> {_outputs('Nsparse')}",
    shape=_example_shape,
    batch=_parsed_batch,
)
def parse_example(
    serialized: Value,
    names: Value,
    sparse_keys: list[Value],
    dense_keys: list[Value],
    dense_defaults: list[Value],
    *,
    sparse_types: tuple[DType, ...],
    dense_shapes: tuple[ShapeAttr, ...],
) -> list[Value]:
    """The sparse and the dense features of a vector of records. `names` may be empty."""
    examples, batch = Examples(records_of(serialized)), serialized.shape
    sparse, dense = keys_of_inputs(sparse_keys), keys_of_inputs(dense_keys)
    return [
        *sparse_features(examples, batch, FeatureKeys(sparse, sparse_types)),
        *dense_features(examples, batch, dense, dense_shapes, dense_defaults),
    ]


def _example_v2_shape(
    serialized: TensorSpec,
    names: TensorSpec,
    sparse_keys: TensorSpec,
    dense_keys: TensorSpec,
    ragged_keys: TensorSpec,
    dense_defaults: list[TensorSpec],
    *,
    num_sparse: int,
    sparse_types: tuple[DType, ...],
    ragged_value_types: tuple[DType, ...],
    ragged_split_types: tuple[DType, ...],
    dense_shapes: tuple[ShapeAttr, ...],
) -> list[Shape]:
    batch = batch_shape(serialized, names)
    require_one_each("sparse", sparse_keys, sparse_types, num_sparse)
    require_one_each("dense", dense_keys, dense_defaults, dense_shapes)
    require_one_each("ragged", ragged_keys, ragged_value_types, ragged_split_types)
    return [
        *sparse_shapes(batch, num_sparse),
        *dense_shapes_of(batch, dense_shapes, dense_defaults),
        *ragged_shapes(batch, len(ragged_value_types)),
    ]


@_parsing_op(
    "ParseExampleV2",
    "serialized: string, names: string, sparse_keys: string, dense_keys: string, "
    f"ragged_keys: string, dense_defaults: *Tdense -> {_outputs('num_sparse')}, "
    "ragged_values: *ragged_value_types, ragged_row_splits: *ragged_split_types",
    ragged_value_types=FEATURE,
    ragged_split_types=INDEX,
    shape=_example_v2_shape,
    batch=_parsed_batch,
)
def _parse_example_v2(
    serialized: Value,
    names: Value,
    sparse_keys: Value,
    dense_keys: Value,
    ragged_keys: Value,
    dense_defaults: list[Value],
    *,
    sparse_types: tuple[DType, ...],
    ragged_value_types: tuple[DType, ...],
    ragged_split_types: tuple[DType, ...],
    dense_shapes: tuple[ShapeAttr, ...],
) -> list[Value]:
    """The sparse, dense and ragged features of one record, or of a vector of them."""
    examples, batch = Examples(records_of(serialized)), serialized.shape
    ragged = FeatureKeys(listed(ragged_keys), ragged_value_types)
    return [
        *sparse_features(examples, batch, FeatureKeys(listed(sparse_keys), sparse_types)),
        *dense_features(examples, batch, listed(dense_keys), dense_shapes, dense_defaults),
        *ragged_features(examples, batch, ragged, ragged_split_types),
    ]


def _single_shape(
    serialized: TensorSpec,
    dense_defaults: list[TensorSpec],
    *,
    num_sparse: int,
    sparse_keys: tuple[str, ...],
    dense_keys: tuple[str, ...],
    sparse_types: tuple[DType, ...],
    dense_shapes: tuple[ShapeAttr, ...],
) -> list[Shape]:
    with_rank(serialized, 0, "serialized")
    require_one_each("sparse", sparse_keys, sparse_types, num_sparse)
    require_one_each("dense", dense_keys, dense_defaults, dense_shapes)
    return sparse_shapes((), num_sparse) + dense_shapes_of((), dense_shapes, dense_defaults)


@_parsing_op(
    "ParseSingleExample",
    f"serialized: string, dense_defaults: *Tdense -> {_outputs('num_sparse')}",
    shape=_single_shape,
)
def parse_single_example(
    serialized: Value,
    dense_defaults: list[Value],
    *,
    sparse_keys: tuple[str, ...],
    dense_keys: tuple[str, ...],
    sparse_types: tuple[DType, ...],
    dense_shapes: tuple[ShapeAttr, ...],
) -> list[Value]:
    """The sparse and the dense features of one record."""
    examples = Examples(records_of(serialized))
    sparse, dense = keys_of_attr(sparse_keys), keys_of_attr(dense_keys)
    return [
        *sparse_features(examples, (), FeatureKeys(sparse, sparse_types)),
        *dense_features(examples, (), dense, dense_shapes, dense_defaults),
    ]
