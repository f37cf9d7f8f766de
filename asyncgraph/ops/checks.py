"""Conditions that a graph checks as it runs."""

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import with_rank
from asyncgraph.shapes import Shape
from asyncgraph.values import Handle, Value

__all__ = ["assert_"]

_MAX_SHOWN = 1000  # of one tensor, as a constant of a few bytes can have billions of entries


def _assert_shape(condition: TensorSpec, data: list[TensorSpec]) -> Shape:
    return with_rank(condition, 0, "condition")


@op("Assert", "condition: bool, data: *T ->", shape=_assert_shape, cost=0, stateful=True)
def assert_(condition: Value, data: list[Value], *, summarize: int = 3) -> None:
    """Fail unless `condition` holds, showing `summarize` entries of each of `data` (-1 for all)."""
    if not condition:
        limit = summarize if 0 <= summarize < _MAX_SHOWN else _MAX_SHOWN
        shown = (f"[{_summary(value, limit)}]" for value in data)
        raise InvalidArgumentError(" ".join(["failed:", *shown]))


def _summary(value: Value, limit: int) -> str:
    if isinstance(value, Handle):
        return type(value).__name__
    entries = [
        entry.decode(errors="backslashreplace") if isinstance(entry, bytes) else str(entry)
        for entry in np.asarray(value).flat[:limit]
    ]
    return " ".join(entries) + ("..." if value.size > limit else "")
