"""The second step of a layout: an order within each row, such that few links cross."""

import bisect
from collections.abc import Sequence

from asyncgraph.reports.drawing.grid import Grid

_SWEEPS = 6


def untangled_rows(grid: Grid) -> list[list[int]]:
    """Sweep down and up, moving each cell to the mean of its neighbours, and keep the best."""
    rows = [list(row) for row in grid.rows]
    places = places_in(rows)
    best, fewest = grid.rows, _crossings(rows, grid.below, places)
    for sweep in range(_SWEEPS):
        if not fewest:
            break
        downwards = sweep % 2 == 0
        for row in rows if downwards else reversed(rows):
            _sort_by_neighbours(row, grid.above if downwards else grid.below, places)
        crossings = _crossings(rows, grid.below, places)
        if crossings < fewest:
            best, fewest = [list(row) for row in rows], crossings
    return best


def places_in(rows: Sequence[Sequence[int]]) -> list[int]:
    """For each cell, its index in its row."""
    places = [0] * sum(map(len, rows))
    for row in rows:
        for place, cell in enumerate(row):
            places[cell] = place
    return places


def _sort_by_neighbours(row: list[int], neighbours: list[list[int]], places: list[int]) -> None:
    """A cell with no neighbours on that side stays where it is."""
    means = {
        cell: sum(map(places.__getitem__, neighbours[cell])) / len(neighbours[cell])
        for cell in row
        if neighbours[cell]
    }
    vacant = [places[cell] for cell in means]
    for place, cell in zip(vacant, sorted(means, key=means.__getitem__), strict=True):
        row[place], places[cell] = cell, place


def _crossings(rows: list[list[int]], below: list[list[int]], places: list[int]) -> int:
    count = 0
    for row in rows:
        ends: list[int] = []  # of the links so far, sorted
        for cell in row:
            for end in sorted(map(places.__getitem__, below[cell])):
                index = bisect.bisect_right(ends, end)
                count += len(ends) - index
                ends.insert(index, end)
    return count
