"""Versions of a plan that are specialised on the shapes that it is often fed."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeAlias, TypeVar

from asyncgraph.runtime.pools.threads import ThreadPool
from asyncgraph.values import Value

T = TypeVar("T")
Shapes: TypeAlias = tuple[tuple[int, ...], ...]

RUNS_BEFORE_SPECIALIZING = 3
MAX_VARIANTS = 8
_MAX_COUNTED = 256

_log = logging.getLogger("asyncgraph")


class Variants(Generic[T]):
    """No run waits for a variant: the general form serves until it is ready.

    The first `MAX_VARIANTS` are kept for good. Replacing them would have a stream of ever new
    shapes planned without end, for a small gain.
    """

    def __init__(
        self,
        general: T,
        positions: Sequence[int],
        specialize: Callable[[Mapping[int, tuple[int, ...]]], T],
        pool: ThreadPool,
    ) -> None:
        self._general = general
        self._positions = positions  # of the arguments whose shapes are open
        self._specialize = specialize
        self._pool = pool
        self._made: dict[Shapes, T] = {}
        self._counts: Counter[Shapes] = Counter()
        self._is_making = False

    def choose(self, arguments: Sequence[Value]) -> T:
        positions = self._positions
        if len(positions) == 1:  # A comprehension would double the time.
            shapes: Shapes = (arguments[positions[0]].shape,)
        else:
            shapes = tuple([arguments[position].shape for position in positions])
        return self._made.get(shapes) or self._count(shapes)

    def _count(self, shapes: Shapes) -> T:
        if len(self._made) < MAX_VARIANTS:
            if len(self._counts) >= _MAX_COUNTED:
                self._counts.clear()
            self._counts[shapes] += 1
            # One at a time, so that a planner is left for the runs that do wait.
            if self._counts[shapes] >= RUNS_BEFORE_SPECIALIZING and not self._is_making:
                self._is_making = True
                self._pool.submit(self._make, shapes)
        return self._general

    def _make(self, shapes: Shapes) -> None:
        try:
            self._made[shapes] = self._specialize(dict(zip(self._positions, shapes, strict=True)))
        except Exception:  # There is no caller to tell, and the general form is still right.
            _log.exception("cannot specialise a plan on the shapes %s", shapes)
            self._made[shapes] = self._general
        self._is_making = False
