"""How a tensor in a run of merged calls relates to that tensor in the run of each call alone.

An op's batch rule takes these facts of its inputs and gives those of its outputs. A fact need
hold only if the merged run succeeds, as a failed one is run again in parts. But then each call
alone must have succeeded too.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from asyncgraph.graph.symbolic_sizes import Size, varying_symbols

# In a rule's answer, `None` is a size that is the same in all runs. The analysis then names it.
Sizes: TypeAlias = tuple[Size | None, ...]

MAX_ENTRIES = 64  # of a tensor whose elements are followed one by one


class UnprovedError(Exception):
    """Phrased as a predicate, as the node is put before it.

    It `is_final` if knowing all the sizes of the inputs would not help.
    """

    def __init__(self, complaint: str, *, is_final: bool = True) -> None:
        super().__init__(complaint)
        self.is_final = is_final


class Positions(NamedTuple):
    """Indices into a batch axis: each call's own, plus the size of the calls before it."""

    into: Size
    is_column: bool = False  # Only `[..., 0]` holds them, as in the indices of a sparse tensor.
    covers: bool = False  # Every index occurs.
    within: Sizes | None = None  # the dense shape that was made to hold these sparse indices


class Items(NamedTuple):
    """What a tensor list holds."""

    item: "BatchFact | None"  # `None` until one is written
    length: Size | None = None
    fixed_axes: frozenset[int] = frozenset()  # those for which an element's size is declared


@dataclass(eq=False)
class ArrayItems:
    """What a tensor array holds. It changes in place, as the array does."""

    items: Items
    was_read: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class BatchFact:
    """By default the tensor is *shared*, the same in all runs, unless it has a *batch axis*.

    That is the one axis whose size is a sum over the calls. Along it the tensor is the calls' own
    tensors one after another: `outer` times over, where a reshape has folded earlier axes into it.
    """

    dims: Sizes | None  # Only a shared tensor may have an unknown rank.
    outer: Size = 1
    value: np.ndarray | None = None  # of a shared tensor, if it is known
    sizes: np.ndarray | None = None  # the elements, each a `Size` or `None`, of a shape or the like
    positions: Positions | None = None
    items: Items | None = None
    array: ArrayItems | None = None
    is_conjunction: bool = False  # It is true only if it is true for every call alone.
    is_unknown: bool = False  # Its elements may depend on the other rows in any way.
    # What may yet be known of an unknown tensor:
    origin: str | None = None  # the node to blame if it is used
    at_least: Size | None = None
    extreme: Literal["max", "min"] | None = None  # It is that of the calls' own tensors.
    padding: Any = None  # It is their rows, but padded with this number to the longest of all.
    transposed: "BatchFact | None" = None  # the fact of this matrix's transpose

    @property
    def axis(self) -> int | None:
        """The batch axis."""
        return next((i for i, size in enumerate(self.dims or ()) if varying_symbols(size)), None)

    @property
    def is_shared(self) -> bool:
        return self.axis is None and self.peculiarity is None

    @property
    def peculiarity(self) -> str | None:
        """What it is, if it is neither shared nor just the calls' rows."""
        if self.sizes is not None and any(map(varying_symbols, self.sizes.flat)):
            return "a size that depends on the other rows"
        if self.positions is not None:
            return "the positions of rows in the batch"
        if self.is_conjunction:
            return "a condition on all the rows"
        if self.array or (self.items and self.items.item and not self.items.item.is_shared):
            return "a list of batches"
        return "a value that depends on the other rows" if self.is_unknown else None


UNKNOWN_FACT = BatchFact(None, is_unknown=True)
UNKNOWN_NUMBER = BatchFact((), is_unknown=True)


def require_plain(fact: BatchFact) -> None:
    if (peculiarity := fact.peculiarity) is not None:
        raise UnprovedError(f"uses {peculiarity}", is_final=fact.sizes is None)


def require_shared(*facts: BatchFact) -> None:
    for fact in facts:
        require_plain(fact)
        if fact.axis is not None:
            raise UnprovedError("takes the rows where all of them must get the same value")


def dims_of(fact: BatchFact) -> tuple[Size, ...]:
    """Of an input to a rule, all of whose sizes have been named."""
    if fact.dims is None:
        require_plain(fact)
        raise UnprovedError("has an input of unknown rank", is_final=False)
    return fact.dims  # type: ignore[return-value]


def entries_of(fact: BatchFact) -> np.ndarray:
    """A few integers as an array of objects: each a `Size`, or `None` if it is only shared."""
    if fact.sizes is not None:
        return fact.sizes
    require_shared(fact)
    dims = dims_of(fact)
    shape = [size for size in dims if isinstance(size, int)]
    if len(shape) < len(dims) or np.prod(shape, dtype=float) > MAX_ENTRIES:
        raise UnprovedError("takes an unknown or large number of sizes", is_final=False)
    return np.full(shape, None) if fact.value is None else fact.value.astype(object)


def holding_sizes(sizes: object) -> BatchFact:
    entries = np.array(sizes, object)
    return BatchFact(entries.shape, sizes=entries)


def common_fact(a: BatchFact, b: BatchFact) -> BatchFact:
    """What holds of a tensor that is one or the other, the same one in all runs."""
    if a is b or (a.array and a.array is b.array):
        return a
    if a.is_unknown or b.is_unknown:
        return replace(UNKNOWN_FACT, origin=a.origin or b.origin)
    if a.items and b.items:
        return replace(a, items=common_items(a.items, b.items))
    if a.sizes is not None and b.sizes is not None and a.dims == b.dims:
        entries = _common_sizes(tuple(a.sizes.flat), tuple(b.sizes.flat))
        return holding_sizes(np.reshape(np.array(entries, object), a.sizes.shape))
    require_plain(a)
    require_plain(b)
    if (a.axis, a.outer) != (b.axis, b.outer):
        raise UnprovedError("may give tensors that differ in their batch axis")
    if a.dims is None or b.dims is None or len(a.dims) != len(b.dims):
        require_shared(a, b)
        return BatchFact(None)
    is_same = a.value is not None and b.value is not None and np.array_equal(a.value, b.value)
    return BatchFact(_common_sizes(a.dims, b.dims), a.outer, a.value if is_same else None)


def common_items(a: Items, b: Items) -> Items:
    item = common_fact(a.item, b.item) if a.item and b.item else a.item or b.item
    fixed_axes = a.fixed_axes | b.fixed_axes
    if item and item.axis in fixed_axes:
        raise UnprovedError("declares a fixed size for the batch axis")
    return Items(item, a.length if a.length == b.length else None, fixed_axes)


def comparable_form(fact: BatchFact | None) -> object:
    """Equal for a fact and its `common_fact` with another, unless that says less."""
    if fact is None:
        return None
    items = fact.items and (comparable_form(fact.items.item), *fact.items[1:])
    sizes = None if fact.sizes is None else fact.sizes.tolist()
    return fact.dims, fact.value is None, sizes, items, fact.is_unknown


def _common_sizes(first: Sizes, second: Sizes) -> Sizes:
    pairs = list(zip(first, second, strict=True))
    if any(a != b and (varying_symbols(a) or varying_symbols(b)) for a, b in pairs):
        raise UnprovedError("may give batches of different sizes", is_final=False)
    return tuple(a if a == b else None for a, b in pairs)
