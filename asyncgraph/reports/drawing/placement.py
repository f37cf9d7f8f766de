"""The third step of a layout: horizontal positions, such that links are short and upright.

Links first act as springs, which gives a compact picture in which everything wavers a little.
Linked cells that came to lie nearly above each other are then made into straight columns. Making
columns first, as Brandes and Köpf do, lets a deep graph drift sideways like a staircase.
"""

import itertools
from collections.abc import Sequence

from asyncgraph.reports.drawing.grid import Grid
from asyncgraph.reports.drawing.ordering import places_in

_BOX_MARGIN = 9
_TRUNK_MARGIN = 6
_SWEEPS = 8
_TRUNK_STIFFNESS = 4
_MAX_PULLING_BRANCHES = 3
_BOX_TOLERANCE = 36  # how far a cell may move to join a column
_TRUNK_TOLERANCE = 150


def centres(grid: Grid, rows: list[list[int]], widths: Sequence[int]) -> list[float]:
    """For each cell, the distance of its centre from the left side of the picture."""
    reach = [width / 2 + _BOX_MARGIN for width in widths]
    reach += [_TRUNK_MARGIN] * (len(grid.above) - grid.box_count)
    relaxed = _relaxed(grid, rows, reach)
    xs = _straightened(rows, _columns(grid, rows, relaxed), relaxed, reach)
    left = min(x - half for x, half in zip(xs, reach, strict=True))
    return [x - left for x in xs]


def _relaxed(grid: Grid, rows: list[list[int]], reach: list[float]) -> list[float]:
    xs = [0.0] * len(reach)
    for row in rows:
        _settle(row, [(0.0, 1)] * len(row), reach, xs)

    springs = _springs(grid)
    for sweep in range(_SWEEPS):
        for row in reversed(rows) if sweep % 2 else rows:
            pulls = [(sum(map(xs.__getitem__, springs[cell])), len(springs[cell])) for cell in row]
            _settle(row, pulls, reach, xs)
    return xs


def _springs(grid: Grid) -> list[list[int]]:
    """For each cell, the cells that pull on it, as often as they pull hard."""
    springs = [above + below for above, below in zip(grid.above, grid.below, strict=True)]
    for cell in range(grid.box_count, len(springs)):
        branches = list(filter(grid.is_box, springs[cell]))
        along = list(itertools.filterfalse(grid.is_box, springs[cell]))
        if along and len(branches) > _MAX_PULLING_BRANCHES:  # They would drag it to and fro.
            for box in branches:
                springs[box].remove(cell)
            branches = []
        springs[cell] = branches + along * _TRUNK_STIFFNESS
    return [ends or [cell] for cell, ends in enumerate(springs)]


def _settle(
    row: list[int], pulls: list[tuple[float, int]], reach: list[float], xs: list[float]
) -> None:
    """Move each cell to the mean of its pulls, given as sum and count, as far as others allow.

    Cells that would overlap are pooled into a block, which goes to the mean of all their pulls.
    """
    packed = []  # where the cells would be if they all touched
    blocks: list[tuple[float, int, int]] = []  # the sum and count of pulls, and the first place
    used = 0.0
    for place, (cell, (total, count)) in enumerate(zip(row, pulls, strict=True)):
        packed.append(used + reach[cell])
        used += 2 * reach[cell]
        total, first = total - count * packed[place], place
        while blocks and blocks[-1][0] / blocks[-1][1] > total / count:
            other_total, other_count, first = blocks.pop()
            total, count = total + other_total, count + other_count
        blocks.append((total, count, first))
    end = len(row)
    for total, count, first in reversed(blocks):
        for place in range(first, end):
            xs[row[place]] = packed[place] + total / count
        end = first


def _columns(grid: Grid, rows: list[list[int]], xs: list[float]) -> list[int]:
    """For each cell, the top cell of its column. No two columns cross, and trunks go first."""
    places = places_in(rows)
    column = list(range(len(places)))

    def distance(cell: int, upper: int) -> float:
        return abs(xs[cell] - xs[column[upper]])

    for row in rows:
        along_trunks: dict[int, int] = {}  # the place in the row above that each continues
        taken = -1
        for cell in itertools.filterfalse(grid.is_box, row):
            upper = grid.above[cell][0]  # A trunk's own link is made before those of its edges.
            is_near = distance(cell, upper) <= _TRUNK_TOLERANCE
            if is_near and not grid.is_box(upper) and places[upper] > taken:
                taken = along_trunks[cell] = places[upper]
                column[cell] = column[upper]

        limits = iter(along_trunks.values())
        taken, limit = -1, next(limits, len(places))
        for cell in row:
            if cell in along_trunks:
                taken, limit = limit, next(limits, len(places))
                continue
            free = [each for each in grid.above[cell] if taken < places[each] < limit]
            if free:
                gap, upper = min((distance(cell, each), each) for each in free)
                # The two ends of a plain link are worth moving further.
                is_plain = len(grid.above[cell]) == len(grid.below[upper]) == 1
                if gap <= (_TRUNK_TOLERANCE if is_plain else _BOX_TOLERANCE):
                    taken, column[cell] = places[upper], column[upper]
    return column


def _straightened(
    rows: list[list[int]], column: list[int], xs: list[float], reach: list[float]
) -> list[float]:
    """Put each column at the mean of its cells, and push apart those that then overlap."""
    members: dict[int, list[float]] = {}
    for each, x in zip(column, xs, strict=True):
        members.setdefault(each, []).append(x)
    to_the_right: dict[int, list[tuple[int, float]]] = {each: [] for each in members}
    unplaced = dict.fromkeys(members, 0)  # how many left neighbours each still waits for
    for row in rows:
        for left, right in itertools.pairwise(row):
            to_the_right[column[left]].append((column[right], reach[left] + reach[right]))
            unplaced[column[right]] += 1

    # Pushing only right leaves no overlap, nor does pushing only left, and so nor does their mean.
    pushed_right = {each: sum(cells) / len(cells) for each, cells in members.items()}
    pushed_left = dict(pushed_right)
    order = [each for each, count in unplaced.items() if not count]
    for left in order:  # grows
        for right, distance in to_the_right[left]:
            pushed_right[right] = max(pushed_right[right], pushed_right[left] + distance)
            unplaced[right] -= 1
            if not unplaced[right]:
                order.append(right)
    for left in reversed(order):
        for right, distance in to_the_right[left]:
            pushed_left[left] = min(pushed_left[left], pushed_left[right] - distance)
    return [(pushed_left[each] + pushed_right[each]) / 2 for each in column]
