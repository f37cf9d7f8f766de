"""A sparse tensor as three strings or variants, which is how a loop or a queue passes one on."""

import functools
import itertools

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType, as_dtype
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats.tensors import tensor_from_bytes, tensor_to_bytes
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.signature import only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import DATA
from asyncgraph.ops._rules import with_rank_at_least, with_shape
from asyncgraph.ops.sparse._sparse import Sparse, checked_shapes, checked_sizes, distinct_places
from asyncgraph.ops.state._elements import require_few_enough
from asyncgraph.shapes import Shape
from asyncgraph.values import Boxed, Value, snapshot

_ENCODING = only(dtypes.string, dtypes.variant).defaulting_to(dtypes.string)
_SERIALIZE = (
    "sparse_indices: int64, sparse_values: T, sparse_shape: int64 -> serialized_sparse: out_type"
)
_PARTS = "sparse_indices: int64, sparse_values: dtype, sparse_shape: int64"


def _encoded(part: Value, encoding: DType) -> bytes | Boxed:
    if encoding is dtypes.variant:
        return Boxed(snapshot(part))
    return tensor_to_bytes(part, packs_strings=True)


def _one_shape(indices: TensorSpec, values: TensorSpec, shape: TensorSpec) -> Shape:
    checked_shapes(indices, values, shape)
    return (3,)


_serializing_op = functools.partial(op, signature=_SERIALIZE, T=DATA, out_type=_ENCODING)


@_serializing_op("SerializeSparse", shape=_one_shape)
def serialize_sparse(
    sparse_indices: Value, sparse_values: Value, sparse_shape: Value, *, out_type: DType
) -> Value:
    """A vector with a string or a variant for each of the three parts."""
    parts = sparse_indices, sparse_values, sparse_shape
    return np.fromiter((_encoded(part, out_type) for part in parts), object)


def _many_shape(indices: TensorSpec, values: TensorSpec, shape: TensorSpec) -> Shape:
    if (rank := checked_shapes(indices, values, shape).rank) in (0, 1):
        raise InvalidArgumentError(f"needs a sparse tensor of rank 2 or more, not {rank}")
    return (None, 3)


@_serializing_op("SerializeManySparse", shape=_many_shape, sized_by_data=True)
def serialize_many_sparse(
    sparse_indices: Value, sparse_values: Value, sparse_shape: Value, *, out_type: DType
) -> Value:
    """`serialize_sparse` of each row. The entries must be in row-major order."""
    sizes = checked_sizes(sparse_indices, sparse_shape)
    require_few_enough(sizes[0])
    if not np.array_equal(distinct_places(sparse_indices)[0], sparse_indices):
        raise InvalidArgumentError("needs indices that are in order, and not repeated")
    result = np.empty((sizes[0], 3), object)
    result[:, 2] = _encoded(sparse_shape[1:], out_type)
    bounds = sparse_indices[:, 0].searchsorted(np.arange(sizes[0] + 1))
    for row, (start, stop) in enumerate(itertools.pairwise(bounds.tolist())):
        result[row, 0] = _encoded(sparse_indices[start:stop, 1:], out_type)
        result[row, 1] = _encoded(sparse_values[start:stop], out_type)
    return result


def _decoded(item: object, dtype: DType) -> Value:
    if isinstance(item, bytes):
        return tensor_from_bytes(item, dtype)
    part = item.content if isinstance(item, Boxed) else None
    if not isinstance(part, np.ndarray) or as_dtype(part.dtype) is not dtype:
        raise InvalidArgumentError(f"needs a variant that holds a tensor of {dtype}")
    return part


def _decoded_parts(items: Value, dtype: DType) -> Sparse:
    indices, values, shape = map(_decoded, items, (dtypes.int64, dtype, dtypes.int64))
    checked_shapes(*(TensorSpec(None, part.shape) for part in (indices, values, shape)))
    return indices, values, shape


def _parts_shapes(serialized_sparse: TensorSpec) -> list[Shape]:
    shape = with_rank_at_least(serialized_sparse, 1, "serialized_sparse")
    if shape is not None:
        with_shape(serialized_sparse, (*shape[:-1], 3), "serialized_sparse")
        if 0 in shape:
            raise InvalidArgumentError("needs at least one sparse tensor")
    return [(None, None), (None,), (None,)]


_deserializing_op = functools.partial(op, dtype=DATA, sized_by_data=True)


@_deserializing_op(
    "DeserializeSparse",
    f"serialized_sparse: Tserialized -> {_PARTS}",
    Tserialized=_ENCODING,
    shape=_parts_shapes,
)
def deserialize_sparse(serialized_sparse: Value, *, dtype: DType) -> Sparse:
    """Undo `serialize_sparse`. Several tensors are stacked, and get the largest of their sizes."""
    batch = serialized_sparse.shape[:-1]
    tensors = [_decoded_parts(items, dtype) for items in serialized_sparse.reshape(-1, 3)]
    if not batch:
        return tensors[0]
    indices, values, shapes = zip(*tensors, strict=True)
    if len(ranks := set(map(len, shapes))) > 1:
        raise InvalidArgumentError(f"needs sparse tensors of one rank, not {sorted(ranks)}")
    owners = np.arange(len(tensors)).repeat(list(map(len, values)))
    return (
        np.column_stack([*np.unravel_index(owners, batch), np.concatenate(indices)]),
        np.concatenate(values),
        np.concatenate([batch, np.max(shapes, 0)]),
    )


def _rows_shapes(serialized_sparse: TensorSpec) -> list[Shape]:
    with_shape(serialized_sparse, (None, 3), "serialized_sparse")
    return _parts_shapes(serialized_sparse)


@_deserializing_op(
    "DeserializeManySparse", f"serialized_sparse: string -> {_PARTS}", shape=_rows_shapes
)
def _deserialize_rows(serialized_sparse: Value, *, dtype: DType) -> Sparse:
    parts: Sparse = OPS["DeserializeSparse"].kernel(serialized_sparse, dtype=dtype)
    return parts
