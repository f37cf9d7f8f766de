"""The first step of a layout: a row for each box, such that edges point down and are short."""

import math
from collections.abc import Iterable, Sequence

from asyncgraph.graph.traversal import post_order

_MIN_ROW_CAPACITY = 10


def producers_first(count: int, edges: Iterable[tuple[int, int]]) -> list[int]:
    """A depth-first order, which keeps a branch together. It breaks a cycle where it meets one."""
    producers: list[list[int]] = [[] for _ in range(count)]
    is_read = [False] * count
    for source, target in edges:
        producers[target].append(source)
        is_read[source] = True
    ends_first = sorted(range(count), key=is_read.__getitem__)
    return post_order(ends_first, producers.__getitem__)


def assign_rows(order: Sequence[int], edges: Iterable[tuple[int, int]]) -> list[int]:
    """Each edge must lead from an earlier box of `order` to a later one."""
    above: list[list[int]] = [[] for _ in order]
    below: list[list[int]] = [[] for _ in order]
    for upper, lower in edges:
        above[lower].append(upper)
        below[upper].append(lower)

    rows = [0] * len(order)
    for box in order:
        rows[box] = max((rows[each] + 1 for each in above[box]), default=0)
    # Sinking everything takes whole side branches, such as a layer's weights, to their readers.
    for box in reversed(order):
        if below[box]:
            rows[box] = min(rows[each] for each in below[box]) - 1
    for box in order:
        if len(above[box]) > len(below[box]):
            rows[box] = max(rows[each] for each in above[box]) + 1
    return _wrapped(order, above, rows)


def _wrapped(order: Sequence[int], above: list[list[int]], wanted: list[int]) -> list[int]:
    """Spill what a row cannot hold into later ones, so that a wide fan is a block, not a line."""
    capacity = max(_MIN_ROW_CAPACITY, math.isqrt(len(order) // 2))
    rows = [0] * len(order)
    filled: dict[int, int] = {}
    instead_of: dict[int, int] = {}  # for each full row, a later one to try
    for box in order:
        row = max([wanted[box], *(rows[each] + 1 for each in above[box])])
        full = []
        while row in instead_of:
            full.append(row)
            row = instead_of[row]
        instead_of.update(dict.fromkeys(full, row))
        rows[box] = row
        filled[row] = filled.get(row, 0) + 1
        if filled[row] == capacity:
            instead_of[row] = row + 1
    without_gaps = {row: index for index, row in enumerate(sorted(filled))}
    return [without_gaps[row] for row in rows]
