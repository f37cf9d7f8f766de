"""Dividing a range of numbers into bins, and counting what falls into each."""

import itertools
import math

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, dims_of, require_shared
from asyncgraph.graph.signature import INDEX, INDEX32, REAL, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, elementwise, follow, in_place, rank_of
from asyncgraph.ops._define import op
from asyncgraph.ops._indices import common_count, require_weight_for_each
from asyncgraph.ops._rules import host_size, with_shape
from asyncgraph.shapes import Shape, element_count
from asyncgraph.values import Value

_WIDE_REAL = INDEX | only(dtypes.float32, dtypes.float64)


def _bincount_shape(arr: TensorSpec, size: TensorSpec, weights: TensorSpec) -> Shape:
    common_count(arr=element_count(arr.shape), weights=element_count(weights.shape) or None)
    return (host_size(size, "size"),)


def require_countable(values: Value) -> None:
    if (values < 0).any():
        raise InvalidArgumentError(f"cannot count the negative number {values.min()}")


def binned(
    rows: Value, values: Value, weights: Value, shape: tuple[int, int], is_binary: bool
) -> Value:
    """For each row, the total weight of each number. Those past the last bin are left out.

    `rows` says which row each of `values` is in, and broadcasts to them.
    """
    require_countable(values)
    counts = np.zeros(math.prod(shape), weights.dtype)
    is_counted = values < shape[1]
    places = (rows * np.int64(shape[1]) + values)[is_counted]
    if is_binary:
        counts[places] = 1
    elif weights.size:
        np.add.at(counts, places, weights.reshape(values.shape)[is_counted])
    else:
        counts[:] = np.bincount(places, minlength=counts.size)
    return counts.reshape(shape)


@op(
    "Bincount",
    "arr: int32, host size: int32, weights: T -> bins: T",
    T=_WIDE_REAL,
    shape=_bincount_shape,
    cost=5,
)
def bincount(arr: Value, size: int, weights: Value) -> Value:
    """The total weight in `arr` of each number below `size`. Empty `weights` stand for ones."""
    return binned(0, arr.reshape(-1), weights, (1, size), False)[0]


def _dense_bincount_shape(input: TensorSpec, size: TensorSpec, weights: TensorSpec) -> Shape:
    require_weight_for_each(input, weights)
    bins = host_size(size, "size")
    if input.shape is None:
        return None
    if len(input.shape) > 2:
        raise InvalidArgumentError(f"needs 'input' of rank 2 or less, not {len(input.shape)}")
    return (*input.shape[:-1], bins)


def _dense_bincount_batch(
    input: BatchFact, size: BatchFact, weights: BatchFact, *, outputs: Outputs
) -> BatchFact:
    require_shared(size)
    operands = [input] if weights.is_shared and 0 in dims_of(weights) else [input, weights]
    return follow(outputs[0].shape, *(in_place(x, {rank_of(x) - 1}) for x in operands))


@op(
    "DenseBincount",
    "input: Tidx, host size: Tidx, weights: T -> output: T",
    Tidx=INDEX,
    T=_WIDE_REAL,
    shape=_dense_bincount_shape,
    cost=5,
    batch=_dense_bincount_batch,
)
def dense_bincount(
    input: Value, size: int, weights: Value, *, binary_output: bool = False
) -> Value:
    """`bincount` of a vector, or of each row of a matrix. `binary_output` gives 1 for any count."""
    if input.ndim < 2:
        return binned(0, input.reshape(-1), weights, (1, size), binary_output)[0]
    rows = np.arange(len(input))[:, None]
    return binned(rows, input, weights, (len(input), size), binary_output)


def _histogram_shape(values: TensorSpec, value_range: TensorSpec, nbins: TensorSpec) -> Shape:
    with_shape(value_range, (2,), "value_range")
    return (host_size(nbins, "nbins", least=1),)


@op(
    "HistogramFixedWidth",
    "values: T, value_range: T, host nbins: int32 -> out: dtype",
    T=REAL,
    dtype=INDEX32,
    shape=_histogram_shape,
    cost=8,
)
def histogram_fixed_width(values: Value, value_range: Value, nbins: int, *, dtype: DType) -> Value:
    """How many values fall into each equal part of a range. Those outside it count at its ends."""
    low, high = value_range
    width = (float(high) - float(low)) / nbins
    if not 0 < width < math.inf:
        raise InvalidArgumentError(f"cannot divide the range from {low} to {high} into bins")
    if np.isnan(values).any():
        raise InvalidArgumentError("has no bin for NaN")
    # Floats subtract in their own dtype, whose rounding decides for a value at a bin's edge.
    flat = np.ravel(values.astype(np.float64) if values.dtype.kind in "iu" else values)
    places = ((flat - low).astype(np.float64) / width).clip(0, nbins - 1)
    return np.bincount(places.astype(np.intp), minlength=nbins).astype(dtype.dtype, copy=False)


def _bucketize_shape(input: TensorSpec, *, boundaries: tuple[float, ...]) -> Shape:
    for earlier, later in itertools.pairwise(boundaries):
        if later < earlier:
            raise InvalidArgumentError(f"needs sorted boundaries, but {later} follows {earlier}")
    return input.shape


@op(
    "Bucketize",
    "input: T -> output: int32",
    T=_WIDE_REAL,
    shape=_bucketize_shape,
    cost=15,
    batch=elementwise,
)
def bucketize(input: Value, *, boundaries: tuple[float, ...]) -> Value:
    """For each element, how many of the sorted `boundaries` it has reached. NaN is past all."""
    if input.dtype.kind == "i":
        input = input.astype(np.float32)  # as C++ does to compare the two
    return np.array(boundaries, np.float32).searchsorted(input, "right").astype(np.int32)
