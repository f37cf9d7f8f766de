"""Pieces of the batch rules of tensor lists and tensor arrays."""

from collections.abc import Iterable
from dataclasses import replace

from asyncgraph.graph.batch_facts import (
    ArrayItems,
    BatchFact,
    Items,
    UnprovedError,
    common_items,
    comparable_form,
    dims_of,
    require_plain,
    require_shared,
)
from asyncgraph.graph.symbolic_sizes import BATCH, Kind, Size, symbols_of, varying_symbols
from asyncgraph.ops._batch.sizes import require_shared_sizes, sizes_in


def no_items(element_sizes: Iterable[Size | None], length: Size | None) -> Items:
    """Those of a new list. In `element_sizes`, -1 stands for any size."""
    require_shared_sizes(length)
    sizes = tuple(element_sizes)
    fixed = (axis for axis, size in enumerate(sizes) if size != -1 and not varying_symbols(size))
    items = Items(None, _lasting(length), frozenset(fixed))
    if not any(map(varying_symbols, sizes)):
        return items
    if [varying_symbols(size) for size in sizes if varying_symbols(size)] != [BATCH.symbols]:
        require_shared_sizes(*sizes)
    # An element that is never written is a batch of zeros.
    return with_item(items, BatchFact(tuple(None if size == -1 else size for size in sizes)))


def with_item(items: Items, item: BatchFact) -> Items:
    require_plain(item)
    kept = BatchFact(item.dims and tuple(map(_lasting, item.dims)), item.outer)
    if kept.axis != item.axis or _lasting(item.outer) is None:
        raise UnprovedError("keeps batches whose sizes may differ", is_final=False)
    return common_items(items, items._replace(item=kept))


def with_slices(items: Items, tensor: BatchFact) -> Items:
    if tensor.axis == 0:
        raise UnprovedError("makes a list of the rows")
    require_plain(tensor)
    return with_item(items, BatchFact(tensor.dims and tensor.dims[1:], tensor.outer))


def items_of(handle: BatchFact) -> Items:
    if handle.items is None:
        require_shared(handle)
        return Items(BatchFact(None))
    return handle.items


def list_of(items: Items) -> BatchFact:
    return BatchFact((), items=items)


def item_of(handle: BatchFact, element_shape: BatchFact) -> BatchFact:
    """What a list gives, where `element_shape` is that of the elements that were not written."""
    items = common_items(items_of(handle), no_items(sizes_in(element_shape), None))
    return items.item or BatchFact(None)


def stack_of(item: BatchFact, count: Size | None) -> BatchFact:
    return item if item.dims is None else replace(item, dims=(count, *item.dims))


def length_of(indices: BatchFact) -> Size:
    require_shared(indices)
    return dims_of(indices)[0]


def array_of(handle: BatchFact) -> ArrayItems:
    if handle.array is None:
        raise UnprovedError("uses a tensor array that cannot be traced")
    return handle.array


def written(handle: BatchFact, items: Items) -> BatchFact:
    """Record a write to a tensor array, and give its flow."""
    array = array_of(handle)
    if array.was_read and comparable_form(items.item) != comparable_form(array.items.item):
        raise UnprovedError("writes another kind of element than has been read", is_final=False)
    array.items = items
    return BatchFact(())


def _lasting(size: Size | None) -> Size | None:
    """A list outlives the turn of a loop, in which alone a computed size has one value."""
    is_lasting = (each.kind is Kind.INPUT or (each,) == BATCH.symbols for each in symbols_of(size))
    return size if all(is_lasting) else None
