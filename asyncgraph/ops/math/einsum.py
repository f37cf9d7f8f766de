"""Sums of products, with the axes named by an equation such as `"...ij,jk->...ik"`.

Each operand is first rid of its repeated labels and of those that only it has. What is left of two
operands is one batched matrix product, which BLAS computes.
"""

import functools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact
from asyncgraph.graph.registry import Memory, Trait
from asyncgraph.graph.signature import COMPLEX, FLOAT, INDEX
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, follow, rank_of
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, summed, widened
from asyncgraph.ops.math._matrices import multiplied, product_cost
from asyncgraph.shapes import MAX_RANK, Dim, Shape, broadcast_shapes, element_count
from asyncgraph.values import Value

# A letter, or for an axis that an ellipsis stands for, its position from the ellipsis's end.
Label: TypeAlias = str | int
Labels: TypeAlias = tuple[Label, ...]

_ELLIPSIS = "..."
_TERM = re.compile(rf"[A-Za-z]{{0,{MAX_RANK}}}(\.\.\.[A-Za-z]{{0,{MAX_RANK}}})?")
_CACHED_EQUATIONS = 256


def _terms(equation: str, operands: int) -> tuple[list[str], str]:
    left, arrow, output = equation.partition("->")
    inputs = left.split(",")
    if not (arrow and len(inputs) <= 2 and all(map(_TERM.fullmatch, (*inputs, output)))):
        raise InvalidArgumentError(
            f"needs an equation for one or two inputs, like 'ij,jk->ik', not {equation[:200]!r}"
        )
    if len(inputs) != operands:
        raise InvalidArgumentError(f"has {operands} inputs for the equation {equation!r}")
    if unknown := set(output) - set(left) - set(_ELLIPSIS):
        raise InvalidArgumentError(f"has {min(unknown)!r} in the output of {equation!r} alone")
    return inputs, output


def _spelled_out(term: str, unnamed_axes: int) -> Labels:
    before, _, after = term.partition(_ELLIPSIS)
    return (*before, *range(-unnamed_axes, 0), *after)


def _unnamed_axes(term: str, rank: int) -> int:
    count = rank - len(term.replace(_ELLIPSIS, ""))
    if count < 0 or (count and _ELLIPSIS not in term):
        raise InvalidArgumentError(f"cannot label a tensor of rank {rank} as {term!r}")
    return count


@functools.lru_cache(_CACHED_EQUATIONS)
def labels_of(equation: str, ranks: tuple[int, ...]) -> tuple[tuple[Labels, ...], Labels]:
    """A label for each axis of each input, and of the output."""
    inputs, output = _terms(equation, len(ranks))
    unnamed = list(map(_unnamed_axes, inputs, ranks))
    if any(unnamed) and _ELLIPSIS not in output:
        raise InvalidArgumentError(f"needs '...' in the output of {equation!r} too")
    return tuple(map(_spelled_out, inputs, unnamed)), _spelled_out(output, max(unnamed))


def _sizes(inputs: Sequence[TensorSpec], equation: str) -> tuple[dict[Label, Dim], Labels | None]:
    """The size of each label, and the labels of the output if its rank is known."""
    terms, output = _terms(equation, len(inputs))
    shapes, is_rank_known = [], True
    for spec, term in zip(inputs, terms, strict=True):
        if spec.shape is not None:
            shapes.append(spec.shape)
        else:  # Taking its ellipsis as empty hides nothing that is known of the letters.
            shapes.append((None,) * len(term.replace(_ELLIPSIS, "")))
            is_rank_known &= _ELLIPSIS not in term or _ELLIPSIS not in output
    input_labels, output_labels = labels_of(equation, tuple(map(len, shapes)))
    sizes: dict[Label, Dim] = {}
    for labels, shape in zip(input_labels, shapes, strict=True):
        for label, size in zip(labels, shape, strict=True):
            earlier = sizes.setdefault(label, size)
            if isinstance(label, int):
                (sizes[label],) = broadcast_shapes((earlier,), (size,)) or (None,)
            elif earlier is None:
                sizes[label] = size
            elif size not in (None, earlier):
                raise InvalidArgumentError(f"has the sizes {earlier} and {size} for {label!r}")
    return sizes, output_labels if is_rank_known else None


def _einsum_shape(inputs: list[TensorSpec], *, equation: str) -> Shape:
    sizes, output = _sizes(inputs, equation)
    return None if output is None else tuple(sizes[label] for label in output)


def _einsum_cost(inputs: list[TensorSpec], *, equation: str, outputs: list[TensorSpec]) -> float:
    elements = sum(element_count(spec.shape) or 0 for spec in (*inputs, *outputs))
    if len(inputs) == 1:
        return elements
    sizes, _ = _sizes(inputs, equation)
    plan = _plan(equation, tuple(len(spec.shape or ()) for spec in inputs))
    matrices, *others = (
        math.prod(sizes[label] or 0 for label in labels)
        for labels in (plan.batch, plan.rows, plan.inner, plan.columns)
    )
    # Operands may have to be copied into another order, which is slower than reading them.
    return elements + product_cost(inputs[0].dtype, matrices * math.prod(others), 0, matrices)


class _Plan(NamedTuple):
    """Two operands as matrices: `[*batch, rows, inner]` times `[*batch, inner, columns]`."""

    is_swapped: bool
    batch: Labels
    rows: Labels
    inner: Labels
    columns: Labels


@functools.lru_cache(_CACHED_EQUATIONS)
def _plan(equation: str, ranks: tuple[int, ...]) -> _Plan:
    (left, right), output = labels_of(equation, ranks)
    # With the output's last axis among the columns, the product needs less reordering.
    is_swapped = bool(output) and output[-1] not in right
    if is_swapped:
        left, right = right, left
    kept = dict.fromkeys(output)
    return _Plan(
        is_swapped,
        batch=tuple(label for label in kept if label in left and label in right),
        rows=tuple(label for label in kept if label not in right),
        inner=tuple(label for label in dict.fromkeys(left) if label in right and label not in kept),
        columns=tuple(label for label in kept if label not in left),
    )


def _diagonal_view(x: Value, labels: Labels, distinct: Labels) -> Value:
    """The elements of `x` whose axes of one label have one index, with an axis for each label."""
    shape = [x.shape[labels.index(label)] for label in distinct]
    strides = [
        sum(stride for each, stride in zip(labels, x.strides, strict=True) if each == label)
        for label in distinct
    ]
    return np.lib.stride_tricks.as_strided(x, shape, strides)


def _arranged(x: Value, labels: Labels, wanted: Labels) -> Value:
    """`x` with the axes `wanted`, which are distinct, and summed over its other labels."""
    if len(labels) > len(wanted):
        distinct = tuple(dict.fromkeys(labels))
        if len(distinct) < len(labels):
            x = _diagonal_view(x, labels, distinct)
        if dropped := tuple(axis for axis, label in enumerate(distinct) if label not in wanted):
            x = summed(x, dropped)
        labels = tuple(label for label in distinct if label in wanted)
    return x if labels == wanted else x.transpose([labels.index(label) for label in wanted])


def _as_matrices(x: Value, batch_rank: int, row_rank: int) -> Value:
    split = batch_rank + row_rank
    shape = x.shape
    x = x.reshape(*shape[:batch_rank], math.prod(shape[batch_rank:split]), math.prod(shape[split:]))
    # BLAS takes a matrix as it lies if either its rows or its columns have no gaps.
    return x if x.itemsize in x.strides[-2:] else np.ascontiguousarray(x)


def _contracted(
    operands: list[Value], labels: Sequence[Labels], plan: _Plan
) -> tuple[Value, Labels]:
    is_swapped, batch, rows, inner, columns = plan
    left = _arranged(operands[is_swapped], labels[is_swapped], batch + rows + inner)
    right = _arranged(operands[not is_swapped], labels[not is_swapped], batch + inner + columns)
    rank = len(batch)
    product = multiplied(_as_matrices(left, rank, len(rows)), _as_matrices(right, rank, len(inner)))
    free_sizes = left.shape[rank : rank + len(rows)] + right.shape[rank + len(inner) :]
    return product.reshape(product.shape[:rank] + free_sizes), batch + rows + columns


def _einsum_batch(inputs: list[BatchFact], *, equation: str, outputs: Outputs) -> BatchFact:
    terms, output = labels_of(equation, tuple(map(rank_of, inputs)))
    places = {label: axis for axis, label in enumerate(output)}
    repeated = {label for labels in (*terms, output) for label in labels if labels.count(label) > 1}
    operands = ((x, map(places.get, labels)) for x, labels in zip(inputs, terms, strict=True))
    mixed = {places[label] for label in repeated & places.keys()}
    return follow(outputs[0].shape, *operands, mixed=mixed, broadcasts=True)


@op(
    "Einsum",
    "inputs: N * T -> output: T",
    T=FLOAT | COMPLEX | INDEX,
    shape=_einsum_shape,
    memory=Memory.NEW,
    cost=_einsum_cost,
    batch=_einsum_batch,
    traits=Trait.NEVER_FAILS,
    temporaries=1,
)
def einsum(inputs: list[Value], *, equation: str) -> Value:
    """The product of one or two tensors, summed over the labels that the output lacks.

    `equation` has a letter for each axis, as in `"bij,bjk->bik"`. A repeated letter stands for a
    diagonal, even in the output, and `...` for any number of axes, which broadcast.
    """
    ranks = tuple([each.ndim for each in inputs])
    input_labels, output = labels_of(equation, ranks)
    operands = [widened(each) for each in inputs]
    if len(operands) == 2:
        result, labels = _contracted(operands, input_labels, _plan(equation, ranks))
    else:
        result, labels = operands[0].copy(), input_labels[0]
    distinct = tuple(dict.fromkeys(output))
    result = _arranged(result, labels, distinct)
    if len(distinct) < len(output):
        spread = np.zeros([result.shape[distinct.index(label)] for label in output], result.dtype)
        _diagonal_view(spread, output, distinct)[...] = result
        result = spread
    return narrowed(result, inputs[0])[()]
