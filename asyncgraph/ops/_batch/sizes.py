"""Batch rules for arithmetic on sizes, and for ops that make a tensor of given sizes."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from asyncgraph.graph.batch_facts import (
    UNKNOWN_NUMBER,
    BatchFact,
    Sizes,
    UnprovedError,
    entries_of,
    holding_sizes,
    require_shared,
)
from asyncgraph.graph.registry import Rule
from asyncgraph.graph.symbolic_sizes import BATCH, Size, product, quotient, varying_symbols
from asyncgraph.ops._batch.axes import Outputs, elementwise


def sizes_in(fact: BatchFact) -> Sizes:
    return tuple(entries_of(fact).flat)


def require_shared_sizes(*sizes: Size | None) -> None:
    if any(map(varying_symbols, sizes)):
        raise UnprovedError("uses a size that depends on the other rows", is_final=False)


def times(a: Size | None, b: Size | None) -> Size | None:
    if a is None or b is None or any(isinstance(each, int) and each < 0 for each in (a, b)):
        require_shared_sizes(a, b)
        return None
    return product([a, b])


def total_of(sizes: Iterable[Size | None]) -> Size | None:
    total: Size | None = 1
    for size in sizes:
        total = times(total, size)
    return total


def with_rest(sizes: Sizes, whole: Sizes) -> Sizes:
    """The sizes of a reshape of `whole`, with what is left in place of a -1."""
    if -1 not in sizes:
        return sizes
    total, others = total_of(whole), total_of(size for size in sizes if size != -1)
    rest = quotient(total, others) if total and others else None
    return tuple(rest if size == -1 else size for size in sizes)


def filled_with(dims: BatchFact, *values: BatchFact) -> BatchFact:
    """The rule of an op that fills a tensor of these sizes with one value."""
    require_shared(*values)
    return BatchFact(sizes_in(dims))


def _arithmetic(
    on_numbers: Callable[[int, int], Any], on_symbols: Callable[..., Any], *, can_fail: bool = False
) -> Rule:
    """`elementwise`, but it also follows sizes. `on_symbols` gives `None` where it cannot tell."""

    def combine(a: Size | None, b: Size | None) -> Any:
        if isinstance(a, int) and isinstance(b, int):
            return on_numbers(a, b)
        result = None if a is None or b is None else on_symbols(a, b)
        if result is None:
            require_shared_sizes(a, b)
        return result

    def rule(x: BatchFact, y: BatchFact, *, outputs: Outputs) -> BatchFact:
        # An unknown number may yet be clamped to a known one, as the length of a bincount is.
        are_scalars = x.dims == y.dims == () and not can_fail
        if are_scalars and (x.is_unknown or y.is_unknown):
            return UNKNOWN_NUMBER
        if (x.sizes is None and y.sizes is None) or x.axis is not None or y.axis is not None:
            return elementwise(x, y, outputs=outputs)
        try:
            return holding_sizes(np.frompyfunc(combine, 2, 1)(entries_of(x), entries_of(y)))
        except UnprovedError:
            if are_scalars:
                return UNKNOWN_NUMBER
            raise

    return rule


def _ordered(a: Size, b: Size) -> tuple[Size, Size] | None:
    """The lesser and the greater, if they are the same two in all runs."""
    for low, high in ((a, b), (b, a)):
        is_positive = isinstance(quotient(high, BATCH), int) and high != 0
        if low == high or (isinstance(low, int) and low <= (1 if is_positive else 0)):
            return low, high
    return None


def _safe_quotient(a: Size, b: Size) -> Size | None:
    """A number of entries may be 0 for one call, which would then fail alone."""
    return quotient(a, b) if varying_symbols(b) in ((), BATCH.symbols) else None


def comparing(compare: Callable[[int, int], bool]) -> Rule:
    """The rule of an op that compares elements."""

    def on_symbols(a: Size, b: Size) -> bool | None:
        if a == b:
            return compare(0, 0)
        if (pair := _ordered(a, b)) is None:
            return None
        low, high = pair
        is_strict = isinstance(low, int) and _ordered(low + 1, high) is not None
        unequal = compare(0, 1) if low == a else compare(1, 0)
        return unequal if is_strict or unequal == compare(0, 0) else None

    compared = _arithmetic(compare, on_symbols)
    is_less, is_greater = compare(0, 1) > compare(1, 0), compare(1, 0) > compare(0, 1)

    def rule(x: BatchFact, y: BatchFact, *, outputs: Outputs) -> Any:
        low, high = (x, y) if is_less else (y, x)
        # A limit that the batch's extreme keeps to is one that each call keeps to.
        is_limit = (low.extreme == "max" and high.is_shared) or (
            high.extreme == "min" and low.is_shared
        )
        if is_limit and (is_less or is_greater):
            return BatchFact(outputs[0].shape, is_conjunction=True)
        return compared(x, y, outputs=outputs)

    return rule


multiplying = _arithmetic(operator.mul, times)
dividing = _arithmetic(lambda a, b: a // b if b else None, _safe_quotient, can_fail=True)
adding = _arithmetic(operator.add, lambda a, b: a if b == 0 else b if a == 0 else None)
subtracting = _arithmetic(operator.sub, lambda a, b: a if b == 0 else 0 if a == b else None)
_least = _arithmetic(min, lambda a, b: (_ordered(a, b) or (None, None))[0])
_greatest = _arithmetic(max, lambda a, b: (_ordered(a, b) or (None, None))[1])


def taking_greatest(x: BatchFact, y: BatchFact, *, outputs: Outputs) -> BatchFact:
    result: BatchFact = _greatest(x, y, outputs=outputs)
    if not result.is_unknown:
        return result
    return replace(result, at_least=_one_size(y if x.is_unknown else x))


def taking_least(x: BatchFact, y: BatchFact, *, outputs: Outputs) -> BatchFact:
    for bounded, limit in ((x, y), (y, x)):
        if bounded.at_least is not None and bounded.at_least == _one_size(limit):
            return limit
    result: BatchFact = _least(x, y, outputs=outputs)
    return result


def _one_size(fact: BatchFact) -> Size | None:
    is_size = fact.dims == () and (fact.is_shared or fact.sizes is not None)
    return sizes_in(fact)[0] if is_size else None
