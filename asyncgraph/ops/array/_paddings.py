"""Borders around a tensor, given as a row of `[before, after]` for each axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._rules import host_entries, with_rank
from asyncgraph.shapes import MAX_RANK, Shape, format_shape
from asyncgraph.values import Value


def border_widths(borders: TensorSpec, name: str) -> Shape:
    """For each row of a `host` argument, its two sides together; `None` if the rows are unknown."""
    rows, columns = with_rank(borders, 2, name)
    if columns not in (2, None) or (rows or 0) > MAX_RANK:
        raise InvalidArgumentError(
            f"needs two numbers per axis in {name!r}, not the shape {format_shape(borders.shape)}"
        )
    pairs = host_entries(borders)
    if pairs is None:
        return None if rows is None else (None,) * rows
    if any((side or 0) < 0 for pair in pairs for side in pair):
        raise InvalidArgumentError(f"needs {name!r} of 0 or more, not {pairs}")
    return tuple(None if None in pair else sum(pair) for pair in pairs)


def zeros(shape: Sequence[int], dtype: np.dtype[Any]) -> np.ndarray:
    """Like `np.zeros`, but the zero of strings is the empty one."""
    return np.full(shape, b"", object) if dtype.hasobject else np.zeros(shape, dtype)


def bordered(input: Value, borders: Sequence[Sequence[int]], filler: Value = None) -> Value:
    """`input` surrounded by `filler`, or by zeros. On small arrays `np.pad` is far slower."""
    shape, inside = [], []
    for size, (before, after) in zip(input.shape, borders, strict=True):
        shape.append(before + size + after)
        inside.append(slice(before, before + size))
    if tuple(shape) == input.shape:
        return input
    if filler is None:
        output = zeros(shape, input.dtype)
    else:
        output = np.empty(shape, input.dtype)
        output[...] = filler
    output[tuple(inside)] = input
    return output
