"""Rows of cells, in which every link joins neighbouring rows.

An edge that skips rows runs along a trunk, which has a cell in each of them and so keeps boxes out
of its way. The long edges of one box share a trunk: a weight that a thousand steps read is one
line with branches, and takes a thousand cells instead of half a million.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

_TRUNK_CELLS_PER_BOX = 12
_MIN_TRUNK_CELLS = 4_000


class Trunk(NamedTuple):
    rows: range
    first_cell: int

    def cell(self, row: int) -> int:
        return self.first_cell + row - self.rows.start


class Grid:
    """The boxes are the first cells. `edges` point down, and those in `solitary` share no trunk.

    The number of cells is linear in the number of boxes, so some long edges may get no trunk.
    """

    def __init__(
        self,
        order: Sequence[int],
        row_of: Sequence[int],
        edges: Sequence[tuple[int, int]],
        solitary: set[int],
    ) -> None:
        self.box_count = len(order)
        self.row_of = row_of
        self.rows: list[list[int]] = [[] for _ in range(max(row_of) + 1)]
        self.above: list[list[int]] = [[] for _ in order]
        self.below: list[list[int]] = [[] for _ in order]
        self.trunks: dict[int, Trunk] = {}  # by edge
        for box in order:
            self.rows[row_of[box]].append(box)
        for upper, lower in edges:
            if row_of[lower] - row_of[upper] == 1:
                self._link(upper, lower)

        cells_left = max(_MIN_TRUNK_CELLS, _TRUNK_CELLS_PER_BOX * len(order))
        for rows, members in self._bundles(edges, solitary):
            if len(rows) <= cells_left:
                cells_left -= len(rows)
                trunk = self._add_trunk(rows)
                for index in members:
                    upper, lower = edges[index]
                    self._link(upper, trunk.cell(row_of[upper] + 1))
                    self._link(trunk.cell(row_of[lower] - 1), lower)
                    self.trunks[index] = trunk

    def is_box(self, cell: int) -> bool:
        return cell < self.box_count

    def _bundles(
        self, edges: Sequence[tuple[int, int]], solitary: set[int]
    ) -> list[tuple[range, list[int]]]:
        """The long edges by the trunk that they would share, cheapest first, with its rows."""
        row_of = self.row_of
        long = {i: edge for i, edge in enumerate(edges) if row_of[edge[1]] - row_of[edge[0]] > 1}
        leaving = Counter(upper for upper, _ in long.values())
        arriving = Counter(lower for _, lower in long.values())
        groups: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
        for index, (upper, lower) in long.items():
            if index in solitary:
                groups["alone", index].append(index)
            elif leaving[upper] >= arriving[lower]:
                groups["from", upper].append(index)
            else:
                groups["to", lower].append(index)

        bundles = []
        for members in groups.values():
            top = min(row_of[edges[index][0]] for index in members)
            bottom = max(row_of[edges[index][1]] for index in members)
            bundles.append((range(top + 1, bottom), members))
        return sorted(bundles, key=lambda bundle: len(bundle[0]) / len(bundle[1]))

    def _add_trunk(self, rows: range) -> Trunk:
        trunk = Trunk(rows, len(self.above))
        for cell, row in enumerate(rows, trunk.first_cell):
            self.rows[row].append(cell)
            self.above.append([])
            self.below.append([])
            if cell > trunk.first_cell:
                self._link(cell - 1, cell)
        return trunk

    def _link(self, upper: int, lower: int) -> None:
        if self.below[upper][-1:] != [lower]:  # The edges of a bundle repeat the link to its hub.
            self.above[lower].append(upper)
            self.below[upper].append(lower)
