"""The prefix search of Graves, "Supervised sequence labelling with recurrent neural networks".

All probabilities are logarithms. Prefixes enter and leave the beam one at a time and in
TensorFlow's order, because that decides which survive in a narrow beam.
"""

import heapq
import itertools
import math
from typing import NamedTuple

from asyncgraph.values import Value

_LOG_ZERO = -math.inf


class _Scores(NamedTuple):
    """How probable it is that the steps so far spell a prefix: in all, and by the last step."""

    total: float = _LOG_ZERO
    blank: float = _LOG_ZERO
    label: float = _LOG_ZERO


_NOT_IN_BEAM = _Scores()


class Prefix:
    __slots__ = ("before", "children", "label", "now", "parent")

    def __init__(self, parent: "Prefix | None", label: int) -> None:
        self.parent, self.label = parent, label
        self.children: dict[int, Prefix] = {}
        self.before = self.now = _NOT_IN_BEAM

    def labels(self) -> list[int]:
        labels, prefix = [], self
        while prefix.parent is not None:
            labels.append(prefix.label)
            prefix = prefix.parent
        return labels[::-1]

    def score_before(self, label: int) -> float:
        """That of the paths that `label` can extend. A label repeats only after a blank."""
        return self.before.blank if label == self.label else self.before.total


class _Beam:
    def __init__(self, width: int) -> None:
        self._width = width
        self._heap: list[tuple[float, int, Prefix]] = []
        self._ages = itertools.count(0, -1)

    def threshold(self) -> float:
        """What a prefix must beat to enter."""
        return self._heap[0][0] if len(self._heap) == self._width else _LOG_ZERO

    def add(self, prefix: Prefix, scores: _Scores) -> None:
        if len(self._heap) == self._width:
            heapq.heappop(self._heap)[2].now = _NOT_IN_BEAM
        prefix.now = scores
        heapq.heappush(self._heap, (scores.total, next(self._ages), prefix))

    def best_first(self) -> list[Prefix]:
        return [prefix for *_, prefix in sorted(self._heap, reverse=True)]


def likeliest_prefixes(steps: Value, width: int) -> list[Prefix]:
    """`steps` is `[time, class]`, and the last class is the blank."""
    root = Prefix(None, -1)
    root.now = _Scores(0.0, 0.0)
    prefixes = [root]
    for step in steps:
        prefixes = _after_step(prefixes, step, width)
    return prefixes


def _after_step(prefixes: list[Prefix], step: Value, width: int) -> list[Prefix]:
    beam, scores = _Beam(width), step.tolist()
    longer: dict[Prefix | None, list[int]] = {}  # the labels that lead to others in the beam
    for prefix in prefixes:
        prefix.before = prefix.now
        longer.setdefault(prefix.parent, []).append(prefix.label)
    for prefix in prefixes:
        label, parent = prefix.before.label, prefix.parent
        if parent is not None:
            if parent.now.total > _LOG_ZERO:
                label = _log_add(label, parent.score_before(prefix.label))
            label += scores[prefix.label]
        blank = prefix.before.total + scores[-1]
        beam.add(prefix, _Scores(_log_add(blank, label), blank, label))

    for prefix in prefixes:
        if not prefix.before.total > beam.threshold():
            continue
        (candidates,) = (step[:-1] + prefix.before.total > beam.threshold()).nonzero()
        for label in sorted({*candidates.tolist(), *longer.get(prefix, ())}):
            child = prefix.children.get(label)
            if child is not None and child.now.total > _LOG_ZERO:
                continue
            total = scores[label] + prefix.score_before(label)
            if total > beam.threshold():
                child = prefix.children[label] = child or Prefix(prefix, label)
                beam.add(child, _Scores(total, label=total))
            elif child is not None:
                child.before = _NOT_IN_BEAM
    return beam.best_first()


def _log_add(a: float, b: float) -> float:
    if a < b:
        a, b = b, a
    return a if b == _LOG_ZERO else a + math.log1p(math.exp(b - a))
