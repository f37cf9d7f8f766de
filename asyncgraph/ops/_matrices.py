"""What the ops of linear algebra share. Each works on the last two axes; the rest are a batch."""

from collections.abc import Sequence

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._rules import with_rank_at_least
from asyncgraph.shapes import Shape, element_count
from asyncgraph.values import Value

_NS_PER_MATRIX = 2000
_NS_PER_COLUMN = 10_000  # where a Python loop goes through them
_NS_PER_ELEMENT = 50
_NS_PER_MULTIPLY_ADD = 0.5


def square_matrices(spec: TensorSpec, name: str) -> Shape:
    shape = with_rank_at_least(spec, 2, name)
    if shape is None:
        return None
    rows, columns = shape[-2:]
    if rows != columns and None not in (rows, columns):
        raise InvalidArgumentError(f"needs square matrices as {name!r}, not {rows} by {columns}")
    size = columns if rows is None else rows
    return (*shape[:-2], size, size)


def elimination_cost(*inputs: TensorSpec, outputs: Sequence[TensorSpec]) -> float:
    """Of work that goes over all the elements once for each column of the first input."""
    shape = inputs[0].shape
    assert shape is not None
    steps = min(size or 0 for size in shape[-2:])
    elements = sum(element_count(spec.shape) or 0 for spec in (*inputs, *outputs))
    return (
        (element_count(shape[:-2]) or 0) * _NS_PER_MATRIX
        + steps * _NS_PER_COLUMN
        + elements * (_NS_PER_ELEMENT + steps * _NS_PER_MULTIPLY_ADD)
    )


def finite_matrices(matrices: Value) -> tuple[Value, Value]:
    """`matrices` with zeros for each that has a NaN or an infinity, and which those are.

    LAPACK's iterations fail for the whole batch on such a matrix, or never end.
    """
    is_spoilt = ~np.isfinite(matrices).all((-2, -1))
    return np.where(is_spoilt[..., None, None], 0, matrices), is_spoilt


def nan_where(is_spoilt: Value, result: Value) -> Value:
    """`result` with NaN all over each item of the batch that is marked."""
    marks = is_spoilt.reshape(is_spoilt.shape + (1,) * (result.ndim - is_spoilt.ndim))
    return np.where(marks, np.nan, result)
