"""The first few entries of tensors, as the text of a message."""

from collections.abc import Sequence

import numpy as np

from asyncgraph.values import Handle, Value

_MAX_SHOWN = 1000  # of one tensor, as a constant of a few bytes can have billions of entries


def summaries(data: Sequence[Value], summarize: int) -> list[str]:
    """`summarize` entries of each tensor, or as many as is sensible if that is negative."""
    limit = summarize if 0 <= summarize < _MAX_SHOWN else _MAX_SHOWN
    return [f"[{_summary(value, limit)}]" for value in data]


def _summary(value: Value, limit: int) -> str:
    if isinstance(value, Handle):
        return type(value).__name__
    entries = [
        entry.decode(errors="backslashreplace") if isinstance(entry, bytes) else str(entry)
        for entry in np.squeeze(value).flat[:limit]  # `flat` takes only 32 axes
    ]
    return " ".join(entries) + ("..." if value.size > limit else "")
