"""Hashing strings into buckets, exactly as TensorFlow does: trained weights depend on it."""

import functools
import math

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import along_first_axis, elementwise
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import DATA, unwrapped
from asyncgraph.ops._rules import with_rank, with_rank_at_least
from asyncgraph.ops.text._farmhash import fingerprints
from asyncgraph.ops.text._hashes import murmur_hashes, sip_hashes
from asyncgraph.ops.text._strings import listed, require_room, shown
from asyncgraph.shapes import Shape
from asyncgraph.values import Value


def _bucket_shape(input: TensorSpec, *, num_buckets: int) -> Shape:
    if num_buckets < 1:
        raise InvalidArgumentError(f"needs 1 bucket or more, not {num_buckets}")
    return input.shape


def _keyed_shape(input: TensorSpec, *, num_buckets: int, key: tuple[int, ...]) -> Shape:
    if len(key) != 2:
        raise InvalidArgumentError(f"needs a key of 2 numbers, not {len(key)}")
    return _bucket_shape(input, num_buckets=num_buckets)


def _buckets(hashes: Value, count: int, shape: tuple[int, ...]) -> Value:
    return unwrapped((hashes % count).view(np.int64).reshape(shape))


_bucket_op = functools.partial(
    op, signature="input: string -> output: int64", shape=_bucket_shape, batch=elementwise
)


@_bucket_op("StringToHashBucketFast", cost=10)
def string_to_hash_bucket_fast(input: Value, *, num_buckets: int) -> Value:
    """The bucket of each string, by FarmHash."""
    return _buckets(fingerprints(listed(input)), num_buckets, input.shape)


@_bucket_op("StringToHashBucket", signature="string_tensor: string -> output: int64", cost=30)
def string_to_hash_bucket(string_tensor: Value, *, num_buckets: int) -> Value:
    """The bucket of each string, by MurmurHash, as the oldest models have it."""
    return _buckets(murmur_hashes(listed(string_tensor)), num_buckets, string_tensor.shape)


@_bucket_op("StringToHashBucketStrong", shape=_keyed_shape, cost=150)
def string_to_hash_bucket_strong(input: Value, *, num_buckets: int, key: tuple[int, ...]) -> Value:
    """The bucket of each string, by SipHash, so that collisions cannot be made without `key`."""
    return _buckets(sip_hashes(listed(input), key), num_buckets, input.shape)


def _fingerprint_shape(data: TensorSpec, method: TensorSpec) -> Shape:
    with_rank(method, 0, "method")
    shape = with_rank_at_least(data, 1, "data")
    return (None if shape is None else shape[0], 8)


def _fingerprint_cost(data: TensorSpec, method: TensorSpec) -> float:
    """A row's bytes are hashed in order, so a few long rows are far slower than many short ones."""
    assert data.shape is not None
    assert data.dtype is not None
    rows, *others = (size or 0 for size in data.shape)
    if data.dtype is dtypes.string:
        return 20.0 * rows * math.prod(others)
    row_bytes = math.prod(others) * data.dtype.dtype.itemsize
    return row_bytes * (80.0 * min(rows, 32) + rows) + 200 * rows


@op(
    "Fingerprint",
    "data: T, method: string -> fingerprint: uint8",
    T=DATA,
    shape=_fingerprint_shape,
    cost=_fingerprint_cost,
    batch=along_first_axis(),
)
def fingerprint(data: Value, method: Value) -> Value:
    """Eight bytes for each row of `data`. The only method is "farmhash64"."""
    if method.item() != b"farmhash64":
        raise InvalidArgumentError(f"has only the method farmhash64, not {shown(method.item())}")
    require_room(8 * len(data))
    rows = data.reshape(len(data), math.prod(data.shape[1:]))
    if data.dtype.hasobject:
        rows = fingerprints(listed(data)).reshape(rows.shape)
    is_done = data.dtype.hasobject and rows.shape[1] == 1
    hashes = rows if is_done else fingerprints([row.tobytes() for row in rows])
    return hashes.reshape(-1, 1).view(np.uint8)
