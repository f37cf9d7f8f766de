"""Picking elements by position: ranges and strides."""

import builtins
import dataclasses
import functools
from collections.abc import Iterable, Mapping
from types import EllipsisType
from typing import Any, NamedTuple, TypeAlias

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import (
    BatchFact,
    Positions,
    UnprovedError,
    dims_of,
    require_plain,
    require_shared,
)
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import Rule
from asyncgraph.graph.signature import INDEX
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.symbolic_sizes import Kind, Size, symbol
from asyncgraph.ops._batch.axes import Outputs, constant_of, follow, rank_of
from asyncgraph.ops._batch.positions import as_numbers, in_columns
from asyncgraph.ops._batch.sizes import require_shared_sizes, sizes_in
from asyncgraph.ops._define import moving_op
from asyncgraph.ops._indices import ANY_INDEX
from asyncgraph.ops._rules import (
    host_entries,
    with_rank,
)
from asyncgraph.shapes import MAX_RANK, Dim, Shape
from asyncgraph.values import Value

_Span = builtins.slice  # In this module, `slice` is the builder.
_Index: TypeAlias = tuple[int | _Span | EllipsisType | None, ...]
_MASK_ATTRS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")

_WHOLE = _Span(None)
_MAX_STRIDED_ENTRIES = 31  # one for each bit of a mask, which is a signed 32-bit number


def _common_length(limit: int, **vectors: TensorSpec) -> Dim:
    """The length of `host` vectors that must be equally long."""
    lengths = {with_rank(spec, 1, name)[0] for name, spec in vectors.items()} - {None}
    names = ", ".join(map(repr, vectors))
    if len(lengths) > 1:
        raise InvalidArgumentError(f"needs vectors of one length as {names}")
    length = lengths.pop() if lengths else None
    if length is not None and length > limit:
        raise InvalidArgumentError(f"takes at most {limit} entries in {names}, not {length}")
    return length


def _sliced_size(size: Dim, start: int | None, count: int | None) -> Dim:
    end = (start or 0) + max(count or 0, 0)
    if (start or 0) < 0 or (count or 0) < -1 or (size is not None and end > size):
        asked = ", ".join("?" if each is None else str(each) for each in (start, count))
        raise InvalidArgumentError(f"has a begin and size ({asked}) that reach outside the axis")
    if count != -1:
        return count
    return None if size is None or start is None else size - start


def _slice_shape(input: TensorSpec, begin: TensorSpec, size: TensorSpec) -> Shape:
    rank = _common_length(MAX_RANK, begin=begin, size=size)
    dims = input.shape if rank is None else with_rank(input, rank, "input")
    if dims is None:
        return None
    unknown = [None] * len(dims)
    starts, counts = host_entries(begin) or unknown, host_entries(size) or unknown
    return tuple(map(_sliced_size, dims, starts, counts))


def _slice_batch(input: BatchFact, begin: BatchFact, size: BatchFact) -> BatchFact:
    starts, dims = sizes_in(begin), list[Size | None]()
    require_shared(begin)
    for axis, (whole, start, count) in enumerate(
        zip(dims_of(input), starts, sizes_in(size), strict=True)
    ):
        if start == 0 and count in (-1, whole):
            dims.append(whole)
        elif axis == input.axis:
            raise UnprovedError("takes only some of the rows", is_final=False)
        else:
            require_shared_sizes(count)
            dims.append(None if count == -1 else count)
    require_plain(as_numbers(input))
    positions = in_columns(input, starts[-1]) if starts else None
    return BatchFact(tuple(dims), input.outer, positions=positions)


@moving_op(
    "Slice",
    "input: T, host begin: Index, host size: Index -> output: T",
    Index=INDEX,
    shape=_slice_shape,
    cost=0,
    batch=_slice_batch,
)
def slice(input: Value, begin: list[int], size: list[int]) -> Value:
    """The block of `input` that starts at `begin` and has this `size`; -1 reaches to the end."""
    spans = [
        _Span(start, None if count == -1 else start + count)
        for start, count in zip(begin, size, strict=True)
    ]
    return input[tuple(spans)]


class Masks(NamedTuple):
    """Bit `i` of each is about entry `i` of `begin`, `end` and `strides`."""

    begin: int
    end: int
    ellipsis: int
    new_axis: int
    shrink_axis: int


def with_masks(rule: Rule) -> Rule:
    """Give a rule the five masks of a strided slice, which it gets together as `masks`."""

    def with_attributes(
        *inputs: TensorSpec,
        begin_mask: int,
        end_mask: int,
        ellipsis_mask: int,
        new_axis_mask: int,
        shrink_axis_mask: int,
    ) -> Any:
        masks = Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
        return rule(*inputs, masks=masks)

    return with_attributes


def slice_entries(
    bounds: Iterable[Iterable[int]], attrs: Mapping[str, Any], rank: int
) -> tuple[object, ...]:
    """A StridedSlice as a NumPy index, from its begin, end and strides, and its attributes."""
    masks = (attrs[key] for key in _MASK_ATTRS)
    return one_entry_per_axis(strided_index(*map(tuple, bounds), *masks), rank)


@functools.lru_cache(maxsize=4096)
def strided_index(
    begin: tuple[int, ...], end: tuple[int, ...], strides: tuple[int, ...], *mask_values: int
) -> _Index:
    """The NumPy index that means the same. Its arguments are flat so that they hash quickly."""
    masks = Masks(*mask_values)
    if masks.ellipsis.bit_count() > 1 or masks.ellipsis < 0:
        raise InvalidArgumentError("has more than one ellipsis")
    index: list[int | _Span | EllipsisType | None] = []
    for position, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        bit = 1 << position
        if masks.ellipsis & bit:
            index.append(...)
        elif masks.new_axis & bit:
            index.append(None)
        elif step == 0 or (step < 0 and masks.shrink_axis & bit):
            raise InvalidArgumentError(f"cannot use a stride of {step} in entry {position}")
        elif masks.shrink_axis & bit:
            index.append(start)
        else:
            open_start, open_stop = masks.begin & bit, masks.end & bit
            index.append(_Span(None if open_start else start, None if open_stop else stop, step))
    return tuple(index)


def _index_so_far(
    begin: TensorSpec, end: TensorSpec, strides: TensorSpec, masks: Masks
) -> _Index | None:
    """The index with harmless stand-ins for unknown entries, if its length is known."""
    length = _common_length(_MAX_STRIDED_ENTRIES, begin=begin, end=end, strides=strides)
    if length is None:
        return None
    starts, stops, steps = (
        tuple(stand_in if each is None else each for each in host_entries(spec) or [None] * length)
        for spec, stand_in in ((begin, 0), (end, 0), (strides, 1))
    )
    return strided_index(starts, stops, steps, *masks)


def one_entry_per_axis(index: _Index, rank: int) -> _Index:
    """`index` with its ellipsis, written or implied at the end, spelled out."""
    used = sum(entry is not None and entry is not ... for entry in index)
    if used > rank:
        raise InvalidArgumentError(f"has {used} indices for a tensor of rank {rank}")
    gap = index.index(...) if ... in index else len(index)
    return (*index[:gap], *[_WHOLE] * (rank - used), *index[gap + 1 :])


def _is_entry_known(vector: TensorSpec, place: int) -> bool:
    if vector.partial is None:
        return vector.value is not None
    return not vector.partial.is_unknown[place]


def strided_shape(
    shape: Shape, begin: TensorSpec, end: TensorSpec, strides: TensorSpec, masks: Masks
) -> Shape:
    index = _index_so_far(begin, end, strides, masks)
    if shape is None or index is None:
        return None

    entries = one_entry_per_axis(index, len(shape))

    def has_no_stand_in(span: _Span, place: int) -> bool:
        if ... in index and place > index.index(...):
            place -= len(entries) - len(index)
        parts = ((span.start, begin), (span.stop, end), (span.step, strides))
        return all(part is None or _is_entry_known(spec, place) for part, spec in parts)

    dims: list[Dim] = []
    sizes = iter(shape)
    for place, entry in enumerate(entries):
        size = 1 if entry is None else next(sizes)
        if isinstance(entry, int):
            if size is not None and begin.value is not None and not -size <= entry < size:
                raise InvalidArgumentError(f"has no index {entry} in an axis of size {size}")
        elif isinstance(entry, _Span) and size:
            dims.append(len(range(size)[entry]) if has_no_stand_in(entry, place) else None)
        else:
            dims.append(size)
    return tuple(dims)


def _strided_slice_shape(
    input: TensorSpec, begin: TensorSpec, end: TensorSpec, strides: TensorSpec, *, masks: Masks
) -> Shape:
    return strided_shape(input.shape, begin, end, strides, masks)


def _as_source(entry: int | _Span | EllipsisType | None) -> str:
    if not isinstance(entry, _Span):
        return "..." if entry is ... else str(entry)
    start, stop = ("" if bound is None else bound for bound in (entry.start, entry.stop))
    return f"{start}:{stop}" if entry.step == 1 else f"{start}:{stop}:{entry.step}"


def _strided_slice_inline(
    input: TensorSpec, begin: TensorSpec, end: TensorSpec, strides: TensorSpec, *, masks: Masks
) -> str | None:
    """A constant index is written out, as in `x[1:, ::2]`. It holds nothing but integers."""
    if any(spec.value is None for spec in (begin, end, strides)):
        return None
    try:
        index = _index_so_far(begin, end, strides, masks)
    except InvalidArgumentError:
        return None  # The shape rule reports it, if the node ever runs.
    return f"{{input}}[{', '.join(map(_as_source, index))}]" if index else "{input}"


def _sliced_positions(input: BatchFact, last: Any) -> Positions | None:
    """`last` is the last entry of the index."""
    if input.positions is None or not input.positions.is_column:
        require_plain(input)
        return None
    if isinstance(last, _Span):
        return in_columns(input, last.start or 0 if last.step in (None, 1) else None)
    positions = in_columns(input, last)
    return positions and positions._replace(is_column=False)


def _strided_slice_batch(
    input: BatchFact,
    begin: BatchFact,
    end: BatchFact,
    strides: BatchFact,
    *,
    node: Node,
    outputs: Outputs,
) -> BatchFact:
    unknown = symbol(Kind.COMPUTED, node.name)
    bounds: list[Any] = [
        [unknown if each is None else each for each in sizes_in(x)] for x in (begin, end)
    ]
    masks = {key: node.attrs.get(key, 0) for key in _MASK_ATTRS}
    sizes, targets, place = iter(dims_of(input)), list[int | None](), 0
    entry: Any = None
    for entry in slice_entries([*bounds, constant_of(strides)], masks, rank_of(input)):
        if isinstance(entry, _Span):
            ends = (None, next(sizes))
            is_whole = entry.start in (None, 0) and entry.stop in ends and entry.step in (None, 1)
            require_shared_sizes(*[] if is_whole else [entry.start, entry.stop])
            targets.append(place if is_whole else None)
        elif entry is not None:
            next(sizes)
            require_shared_sizes(entry)
            targets.append(None)
        place += entry is None or isinstance(entry, _Span)
    fact = follow(outputs[0].shape, (as_numbers(input), targets))
    return dataclasses.replace(fact, positions=_sliced_positions(input, entry))


@moving_op(
    "StridedSlice",
    "input: T, host begin: Index, host end: Index, host strides: Index -> output: T",
    Index=ANY_INDEX,
    shape=with_masks(_strided_slice_shape),
    cost=0,
    inline=with_masks(_strided_slice_inline),
    batch=_strided_slice_batch,
)
def strided_slice(
    input: Value,
    begin: list[int],
    end: list[int],
    strides: list[int],
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    """NumPy's basic indexing, spelled as vectors and bit masks. `tensor[...]` builds one."""
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return input[strided_index(tuple(begin), tuple(end), tuple(strides), *masks)]
