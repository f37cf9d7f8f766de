"""Pieces of batch rules for indices into a batch axis, which sparse tensors are made of."""

from collections.abc import Sequence
from dataclasses import replace

from asyncgraph.graph.batch_facts import (
    BatchFact,
    Positions,
    Sizes,
    UnprovedError,
    dims_of,
    holding_sizes,
    require_plain,
)
from asyncgraph.graph.node import Node
from asyncgraph.graph.symbolic_sizes import BATCH, Kind, Size, symbol, symbols_of
from asyncgraph.ops._batch.axes import follow, rank_of
from asyncgraph.ops._batch.sizes import sizes_in


def as_numbers(fact: BatchFact) -> BatchFact:
    """Only for a rule that sees to the positions itself."""
    return replace(fact, positions=None)


def row_count(fact: BatchFact) -> Size:
    """The size of the first axis, along which the calls must lie one after another."""
    if fact.axis != 0 or fact.outer != 1:
        require_plain(fact)
        raise UnprovedError("needs the rows along the first axis")
    return dims_of(fact)[0]


def entry_count(node: Node, output: int = 0) -> Size:
    """A number of entries that each call's data decides."""
    return symbol(Kind.SUMMED, f"{node.name}:{output}")


def require_positions(fact: BatchFact, into: Size | None, *, is_column: bool) -> Positions:
    positions = fact.positions
    if positions is not None and dims_of(fact)[1:][-1:] == (1,):  # One column is all there is.
        is_column = positions.is_column
    if positions is None or (positions.into, positions.is_column) != (into, is_column):
        raise UnprovedError("has indices that may reach the other rows")
    return positions


def require_entries(
    indices: BatchFact, values: BatchFact, rows: Size | None, *, is_column: bool
) -> None:
    """Check that `values` go to the places `indices`, in a tensor with the inputs' rows."""
    require_positions(indices, BATCH, is_column=is_column)
    require_plain(values)
    is_one_for_all = values.is_shared and values.dims == ()
    if rows != BATCH or not (is_one_for_all or row_count(values) == row_count(indices)):
        raise UnprovedError("has entries that are not known to be the rows'", is_final=False)


def into_counted_rows(
    data: BatchFact, segment_ids: BatchFact, num_segments: BatchFact
) -> BatchFact:
    """The rule of an op that combines the entries of each segment."""
    require_entries(segment_ids, data, *sizes_in(num_segments), is_column=False)
    return BatchFact((BATCH, *dims_of(data)[rank_of(segment_ids) :]))


def into_rows(data: BatchFact, segment_ids: BatchFact) -> BatchFact:
    """Likewise, where the result ends with the last segment that has an entry."""
    if not require_positions(segment_ids, BATCH, is_column=False).covers:
        raise UnprovedError("may give too few rows, as the last ones may be empty")
    return into_counted_rows(data, segment_ids, holding_sizes(BATCH))


def sparse_matrix_facts(node: Node, rows: Size, output: int = 0) -> list[BatchFact]:
    """The indices, values and shape of a matrix that is as wide as the batch's longest row."""
    count, shape = entry_count(node, output), (rows, symbol(Kind.LONGEST, f"{node.name}:{output}"))
    return [
        BatchFact((count, 2), positions=Positions(rows, is_column=True, within=shape)),
        BatchFact((count,)),
        holding_sizes(shape),
    ]


def has_longest(sizes: Sizes) -> bool:
    return any(each.kind is Kind.LONGEST for size in sizes for each in symbols_of(size))


def require_within(indices: BatchFact, shape: Sizes) -> None:
    """Another call's longer row could make room for indices that are out of bounds alone."""
    if has_longest(shape) and not (indices.positions and indices.positions.within == shape):
        raise UnprovedError("has indices that may fit only the batch's longest row")


def slices_at(params: BatchFact, indices: BatchFact, axis: int, batch_rank: int) -> BatchFact:
    """What a gather gives along `axis`, where the two have `batch_rank` axes in common."""
    positions = None
    if indices.positions is not None and axis == 0:
        require_positions(indices, row_count(params), is_column=False)
        require_plain(as_numbers(params))
        positions = params.positions and params.positions._replace(covers=False)
        params, indices = BatchFact((None, *dims_of(params)[1:])), as_numbers(indices)
    end = axis + rank_of(indices) - batch_rank
    rank = end + rank_of(params) - axis - 1
    fact = follow(
        (None,) * rank,
        (params, [*range(axis), None, *range(end, rank)]),
        (indices, [*range(batch_rank), *range(axis, end)]),
    )
    return replace(fact, positions=positions)


def rows_at(params: BatchFact, indices: BatchFact) -> BatchFact:
    return slices_at(params, indices, 0, 0)


def regrouped(x: BatchFact, result: BatchFact) -> BatchFact:
    """`result`, which has the elements of `x` in their order, with any positions among them."""
    positions = x.positions
    if positions is not None and positions.is_column:
        if dims_of(x)[-1] == 1:
            positions = positions._replace(is_column=False)
        elif dims_of(x)[-1:] != dims_of(result)[-1:]:
            require_plain(x)
    return replace(result, positions=positions)


def as_first_column(parts: Sequence[BatchFact]) -> tuple[list[BatchFact], Positions | None]:
    """For joining along the last axis: the parts as numbers, and the positions of the whole."""
    positions = parts[0].positions and parts[0].positions._replace(is_column=True, within=None)
    return [as_numbers(parts[0]), *parts[1:]], positions


def in_columns(x: BatchFact, first: object) -> Positions | None:
    """Those of a slice of `x` whose last axis begins at column `first`, and goes forward."""
    if x.positions is None or not x.positions.is_column or first == 0:
        return x.positions
    if not isinstance(first, int) or first < 0:
        require_plain(x)
    return None
