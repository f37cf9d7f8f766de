"""A layered layout, from top to bottom, in pixels. Nothing recurses, and time is near linear."""

import bisect
import itertools
from collections.abc import Sequence
from typing import Literal, NamedTuple

from asyncgraph.reports.drawing.grid import Grid, Trunk
from asyncgraph.reports.drawing.ordering import untangled_rows
from asyncgraph.reports.drawing.placement import centres
from asyncgraph.reports.drawing.ranking import assign_rows, producers_first

BOX_HEIGHT = 36
_MIN_GAP, _MAX_GAP = 20, 64
_MAX_BENDS = 200  # Each edge repeats those of its trunk.

Point = tuple[int, int]


class Edge(NamedTuple):
    """Between two different boxes. A "back" edge closes a loop, and so may point up."""

    source: int
    target: int
    kind: Literal["data", "control", "back"] = "data"


class Box(NamedTuple):
    left: int
    top: int
    width: int


class Route(NamedTuple):
    """The points that an edge passes. One that `is_direct` got no room, and goes behind boxes."""

    points: list[Point]
    is_direct: bool

    def line(self) -> str:
        """As SVG path data, upright at every point."""
        parts = ["M{} {}".format(*self.points[0])]
        for (x0, y0), (x1, y1) in itertools.pairwise(self.points):
            middle = (y0 + y1) // 2
            parts.append(f"V{y1}" if x0 == x1 else f"C{x0} {middle} {x1} {middle} {x1} {y1}")
        return "".join(parts)

    def arrowhead(self) -> str:
        x, y = self.points[-1]
        return f"M{x} {y}l-3 {-6 if y > self.points[0][1] else 6}h6z"


class Positions(NamedTuple):
    width: int
    height: int
    boxes: list[Box]
    routes: list[Route]  # one for each edge


def lay_out(widths: Sequence[int], edges: Sequence[Edge]) -> Positions:
    if not widths:
        return Positions(0, 0, [], [])
    order = producers_first(len(widths), (edge[:2] for edge in edges if edge.kind != "back"))
    turn = {box: index for index, box in enumerate(order)}
    downward = [(a, b) if turn[a] < turn[b] else (b, a) for a, b, _ in edges]
    back_edges = {index for index, edge in enumerate(edges) if edge.kind == "back"}
    grid = Grid(order, assign_rows(order, downward), downward, back_edges)
    xs = [round(x) for x in centres(grid, untangled_rows(grid), widths)]
    router = _Router(grid, xs, widths)

    routes = []
    for index, (upper, lower) in enumerate(downward):
        route = router.route(upper, lower, grid.trunks.get(index), index in back_edges)
        if upper != edges[index].source:
            route.points.reverse()
        routes.append(route)
    boxes = [
        Box(xs[box] - width // 2, router.tops[grid.row_of[box]], width)
        for box, width in enumerate(widths)
    ]
    right = max(max(xs), max(box.left + box.width for box in boxes))
    return Positions(right + 8, router.tops[-1] + BOX_HEIGHT, boxes, routes)


class _Router:
    """Edges change their horizontal position only between rows, so they touch no box."""

    def __init__(self, grid: Grid, xs: list[int], widths: Sequence[int]) -> None:
        self._row_of, self._xs, self._widths = grid.row_of, xs, widths
        self.tops = [0]
        for row in grid.rows[:-1]:
            # Links that go far sideways need more height to be told apart.
            links = (abs(xs[cell] - xs[each]) for cell in row for each in grid.below[cell])
            gap = min(_MIN_GAP + max(links, default=0) // 14, _MAX_GAP)
            self.tops.append(self.tops[-1] + BOX_HEIGHT + gap)
        self._bends = {
            trunk: [r for r in trunk.rows[1:] if xs[trunk.cell(r)] != xs[trunk.cell(r - 1)]]
            for trunk in set(grid.trunks.values())
        }

    def route(self, upper: int, lower: int, trunk: Trunk | None, is_back: bool) -> Route:
        first, last = self._row_of[upper] + 1, self._row_of[lower] - 1
        between = self._along(trunk, first, last) if trunk else []
        start = self._port(upper, between[0][0] if between else self._xs[lower], is_back)
        end = self._port(lower, between[-1][0] if between else self._xs[upper], is_back)
        points = [(start, self._bottom(first - 1)), *between, (end, self.tops[last + 1])]
        return Route(points, is_direct=first <= last and not between)

    def _along(self, trunk: Trunk, first: int, last: int) -> list[Point]:
        bends = self._bends[trunk]
        start, stop = bisect.bisect_right(bends, first), bisect.bisect_right(bends, last)
        if stop - start > _MAX_BENDS:
            return []
        points = []
        for row, next_bend in itertools.pairwise([first, *bends[start:stop], last + 1]):
            x = self._xs[trunk.cell(row)]
            points += [(x, self.tops[row]), (x, self._bottom(next_bend - 1))]
        return points

    def _port(self, box: int, towards: int, is_back: bool) -> int:
        """Edges meet a box on the side that they come from, and back edges near its corner."""
        x, room = self._xs[box], self._widths[box] // 2 - 8
        if is_back:
            return x + (room if towards >= x else -room)
        lean = (towards - x) / (abs(towards - x) + 2 * self._widths[box])
        return x + round(lean * room)

    def _bottom(self, row: int) -> int:
        return self.tops[row] + BOX_HEIGHT
