"""Joining, cutting and measuring strings."""

import functools
import itertools
import math
import re
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from asyncgraph.errors import InvalidArgumentError, OutOfRangeError
from asyncgraph.graph.batch_facts import BatchFact, require_plain, require_shared
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import Elements
from asyncgraph.graph.signature import INDEX, INDEX32, INDEX64
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import elementwise, reducing, same_places
from asyncgraph.ops._batch.positions import row_count, sparse_matrix_facts
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import (
    equal_unless_scalar,
    host_value,
    reduced_dims,
    same_shape,
    single_number,
    single_value,
    with_rank,
)
from asyncgraph.ops.sparse._ragged import row_lengths, splits_of
from asyncgraph.ops.sparse._sparse import sparse_rows
from asyncgraph.ops.text._strings import (
    CALL_COST,
    as_bytes,
    listed,
    mapped,
    require_room,
    shown,
    tensor_of,
)
from asyncgraph.shapes import Shape, broadcast_shapes, merge_shapes
from asyncgraph.values import Value

Unit: TypeAlias = Literal["BYTE", "UTF8_CHAR"]
Encoding: TypeAlias = Literal["", "utf-8"]

_PIECES = "indices: int64, values: string, shape: int64"
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_CHARACTER = re.compile(rb".[\x80-\xbf]*", re.DOTALL)  # whether or not it is valid UTF-8


def _joined_shape(inputs: list[TensorSpec]) -> Shape:
    return equal_unless_scalar(*inputs)


@op(
    "StringJoin",
    "optional inputs: N * string -> output: string",
    shape=_joined_shape,
    cost=CALL_COST,
    batch=same_places,
)
def string_join(inputs: list[Value], *, separator: str = "") -> Value:
    """Join the strings in the same place of each input. A scalar is used in every place."""
    if not inputs:
        return tensor_of([b""], ())
    inputs = list(np.broadcast_arrays(*inputs))
    joined = map(as_bytes(separator).join, zip(*map(listed, inputs), strict=True))
    return tensor_of(joined, inputs[0].shape)


def _joined_axes(reduction_indices: int | list[int], rank: int) -> list[int]:
    given = np.ravel(reduction_indices).tolist()
    if not all(-rank <= axis < rank for axis in given):
        raise OutOfRangeError(f"lacks one of the axes {shown(given)} in a tensor of rank {rank}")
    axes = [axis % rank for axis in given]
    if len(set(axes)) < len(axes):
        raise InvalidArgumentError(f"has an axis twice in {shown(given)}")
    return axes


def _reduce_join_shape(
    inputs: TensorSpec, reduction_indices: TensorSpec, *, keep_dims: bool
) -> Shape:
    indices = host_value(reduction_indices)
    if inputs.shape is None:
        return None
    if indices is None:
        return (None,) * len(inputs.shape) if keep_dims else None
    return reduced_dims(inputs.shape, _joined_axes(indices, len(inputs.shape)), keep_dims)


@op(
    "ReduceJoin",
    "inputs: string, host reduction_indices: int32 -> output: string",
    shape=_reduce_join_shape,
    cost=CALL_COST,
    batch=reducing,
)
def reduce_join(
    inputs: Value,
    reduction_indices: int | list[int],
    *,
    keep_dims: bool = False,
    separator: str = "",
) -> Value:
    """Join strings along each of the axes in turn."""
    axes = _joined_axes(reduction_indices, inputs.ndim)
    kept = [axis for axis in range(inputs.ndim) if axis not in axes]
    shape = reduced_dims(inputs.shape, axes, keep_dims)
    require_room(8 * math.prod(shape))
    length = math.prod(inputs.shape[axis] for axis in axes)
    rows = inputs.transpose(kept + axes[::-1]).reshape(math.prod(shape), length)
    return tensor_of(map(as_bytes(separator).join, rows.tolist()), shape)


def _segment_join_shape(
    inputs: TensorSpec, segment_ids: TensorSpec, num_segments: TensorSpec
) -> Shape:
    count = single_value(num_segments, "num_segments")
    if (count or 0) < 0:
        raise InvalidArgumentError(f"cannot make {count} segments")
    if inputs.shape is None or segment_ids.shape is None:
        return None
    rank = len(segment_ids.shape)
    merge_shapes(inputs.shape[:rank], segment_ids.shape)
    return (count, *inputs.shape[rank:])


@op(
    "UnsortedSegmentJoin",
    "inputs: string, segment_ids: Tindices, host num_segments: Tnumsegments -> output: string",
    Tindices=INDEX,
    Tnumsegments=INDEX32,
    shape=_segment_join_shape,
    cost=CALL_COST,
)
def unsorted_segment_join(
    inputs: Value, segment_ids: Value, num_segments: int, *, separator: str = ""
) -> Value:
    """Join the slices of `inputs` that have the same segment id, in their order."""
    count, ids, row = (
        single_number(num_segments),
        segment_ids.ravel(),
        inputs.shape[segment_ids.ndim :],
    )
    if ((ids < 0) | (ids >= count)).any():
        raise InvalidArgumentError(f"needs segment ids from 0 to {count - 1}, not {ids}")
    require_room(8 * count * math.prod(row))
    output = np.full((count, math.prod(row)), b"", object)
    order = np.argsort(ids, kind="stable")
    rows = inputs.reshape(len(ids), math.prod(row))[order]
    segments, lengths = np.unique(ids, return_counts=True)
    bounds, join = itertools.pairwise(splits_of(lengths).tolist()), as_bytes(separator).join
    for segment, (start, stop) in zip(segments, bounds, strict=True):
        output[segment] = tensor_of(map(join, rows[start:stop].T.tolist()))
    return output.reshape(count, *row)


def _split_shape(input: TensorSpec, separator: TensorSpec) -> list[Shape]:
    with_rank(input, 1, "input")
    with_rank(separator, 0, "separator")
    return [(None, 2), (None,), (2,)]


def _split_each(split: Callable[[bytes], list[bytes]], input: Value) -> tuple[Value, Value, Value]:
    rows = list(map(split, input.tolist()))
    lengths = np.fromiter(map(len, rows), np.int64)
    return sparse_rows(tensor_of(itertools.chain.from_iterable(rows)), lengths)


def _split_batch(input: BatchFact, separator: BatchFact, *, node: Node) -> list[BatchFact]:
    require_plain(input)
    require_shared(separator)
    return sparse_matrix_facts(node, row_count(input))


_splitting_op = functools.partial(op, shape=_split_shape, sized_by_data=True, batch=_split_batch)


@_splitting_op("StringSplit", f"input: string, delimiter: string -> {_PIECES}")
def _string_split_v1(
    input: Value, delimiter: Value, *, skip_empty: bool = True
) -> tuple[Value, Value, Value]:
    """Cut at any byte of `delimiter`, or into bytes if it is empty. Gives a sparse matrix."""
    delimiters = bytes(set(delimiter.item()))
    first = delimiters[:1]
    unified = bytes.maketrans(delimiters, first * len(delimiters))

    def split(text: bytes) -> list[bytes]:
        if not first or not text:
            return [text[i : i + 1] for i in range(len(text))]
        pieces = text.translate(unified).split(first)
        return list(filter(None, pieces)) if skip_empty else pieces

    return _split_each(split, input)


@_splitting_op("StringSplitV2", f"input: string, sep: string -> {_PIECES}")
def string_split(input: Value, sep: Value, *, maxsplit: int = -1) -> tuple[Value, Value, Value]:
    """Cut at `sep`, or at runs of white space if it is empty. Gives a sparse matrix."""
    separator = sep.item() or None

    def split(text: bytes) -> list[bytes]:
        pieces = text.split(separator, maxsplit) if maxsplit else [text]
        # After the last cut that is allowed comes the rest, even if there is none.
        return [*pieces, b""] if separator is None and len(pieces) == maxsplit else pieces

    return _split_each(split, input)


@op(
    "StringLength",
    "input: string -> output: int32",
    shape=same_shape,
    cost=CALL_COST,
    batch=elementwise,
)
def string_length(input: Value, *, unit: Unit = "BYTE") -> Value:
    """The length of each string, in bytes or in characters."""
    if unit == "BYTE":
        return mapped(len, input, np.int32)
    return mapped(lambda text: len(text.translate(None, _CONTINUATION_BYTES)), input, np.int32)


_mapping_op = functools.partial(
    op,
    signature="input: string -> output: string",
    shape=same_shape,
    elements=Elements.MAPPED,
    cost=CALL_COST,
    batch=elementwise,
)


@_mapping_op("StringLower")
def string_lower(input: Value, *, encoding: Encoding = "") -> Value:
    """Make letters lower-case: those of ASCII, or all of them if `encoding` is "utf-8"."""
    if encoding:
        return mapped(lambda text: text.decode(errors="replace").lower().encode(), input)
    return mapped(bytes.lower, input)


@_mapping_op("StringUpper")
def string_upper(input: Value, *, encoding: Encoding = "") -> Value:
    """Make letters upper-case: those of ASCII, or all of them if `encoding` is "utf-8"."""
    if encoding:
        return mapped(lambda text: text.decode(errors="replace").upper().encode(), input)
    return mapped(bytes.upper, input)


@_mapping_op("StringStrip")
def string_strip(input: Value) -> Value:
    """Remove ASCII white space from both ends of each string."""
    return mapped(bytes.strip, input)


def _substr_shape(input: TensorSpec, pos: TensorSpec, length: TensorSpec) -> Shape:
    return broadcast_shapes(input.shape, merge_shapes(pos.shape, length.shape))


def _start(pos: int, size: int, text: bytes) -> int:
    if abs(pos) > size:
        raise InvalidArgumentError(f"has no position {pos} in {shown(text)}")
    return pos + size if pos < 0 else pos


def _some_bytes(text: bytes, pos: int, count: int) -> bytes:
    start = _start(pos, len(text), text)
    return text[start:] if count < 0 else text[start : start + count]


def _some_characters(text: bytes, pos: int, count: int) -> bytes:
    characters = _CHARACTER.findall(text)
    start = _start(pos, len(characters), text)
    if count < 0 and pos < 0:  # TensorFlow then takes the rest; from the front it takes nothing.
        return b"".join(characters[start:])
    return b"".join(characters[start : start + max(count, 0)])


@op(
    "Substr",
    "input: string, pos: T, len: T -> output: string",
    T=INDEX,
    shape=_substr_shape,
    cost=4 * CALL_COST,
    batch=elementwise,
)
def substr(input: Value, pos: Value, length: Value, *, unit: Unit = "BYTE") -> Value:
    """Up to `len` bytes or characters from `pos`, which counts from the end if it is negative."""
    arguments = np.broadcast_arrays(input, pos, length)
    cut = _some_bytes if unit == "BYTE" else _some_characters
    return tensor_of(map(cut, *map(listed, arguments)), arguments[0].shape)


def _n_grams_shape(
    data: TensorSpec, data_splits: TensorSpec, *, ngram_widths: tuple[int, ...]
) -> list[Shape]:
    if min(ngram_widths, default=1) < 1:
        raise InvalidArgumentError(f"needs widths of 1 or more, not {list(ngram_widths)}")
    with_rank(data, 1, "data")
    return [(None,), with_rank(data_splits, 1, "data_splits")]


@op(
    "StringNGrams",
    "data: string, data_splits: Tsplits -> ngrams: string, ngrams_splits: Tsplits",
    Tsplits=INDEX64,
    shape=_n_grams_shape,
    sized_by_data=True,
)
def string_ngrams(
    data: Value,
    data_splits: Value,
    *,
    separator: str,
    ngram_widths: tuple[int, ...],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
) -> tuple[Value, Value]:
    """Join each run of neighbours in each ragged row. A negative `pad_width` pads in full."""
    if not data_splits.size:
        return tensor_of(()), data_splits
    lengths = row_lengths(data_splits, len(data))
    if not data.size:  # Then TensorFlow makes none even of padding.
        return tensor_of(()), data_splits
    between, left, right = map(as_bytes, (separator, left_pad, right_pad))
    pads = [width - 1 if pad_width < 0 else min(pad_width, width - 1) for width in ngram_widths]
    piece_size = 8 + len(between) + max(len(left), len(right))
    size = 8.0 * len(lengths) * len(pads)
    require_room(size)
    for width, pad in zip(ngram_widths, pads, strict=True):
        size += np.maximum(lengths + (2.0 * pad - width + 1), 0).sum() * width * piece_size
        require_room(size)

    tokens, grams, counts = data.tolist(), [], []
    for start, stop in itertools.pairwise(data_splits.tolist()):
        row, own = tokens[start:stop], []
        for width, pad in zip(ngram_widths, pads, strict=True):
            if len(row) + 2 * pad >= width:
                padded = [left] * pad + row + [right] * pad
                own += [between.join(padded[i : i + width]) for i in range(len(padded) - width + 1)]
        if preserve_short_sequences and row and not own:
            if pad_width < 0:
                raise InvalidArgumentError("needs a pad_width of 0 or more to keep short rows")
            require_room(2 * pad_width * piece_size * len(lengths))
            own = [between.join([left] * pad_width + row + [right] * pad_width)]
        grams += own
        counts.append(len(own))
    return tensor_of(grams), splits_of(counts, data_splits.dtype)
