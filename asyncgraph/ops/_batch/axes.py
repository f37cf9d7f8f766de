"""Batch rules that say which axis of the output each axis of an input becomes."""

from collections.abc import Container, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from asyncgraph.graph.batch_facts import (
    BatchFact,
    UnprovedError,
    dims_of,
    require_plain,
    require_shared,
)
from asyncgraph.graph.registry import Rule
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.symbolic_sizes import BATCH, Size, varying_symbols
from asyncgraph.shapes import Shape

# For each axis of an input, the output's axis of the same size, if there is one.
Axes: TypeAlias = Iterable[int | None]
Outputs: TypeAlias = Sequence[TensorSpec]


def follow(
    shape: Shape,
    *operands: tuple[BatchFact, Axes],
    mixed: Container[int] = (),
    broadcasts: bool = False,
) -> BatchFact:
    """The fact of an output whose static shape is `shape`.

    A slice of it along one of its axes must depend only on the same slice of the operands' axes
    that lead there, and on whatever has no such axis. That need not hold for those in `mixed`.
    """
    if shape is None:
        raise UnprovedError("has an output of unknown rank", is_final=False)
    sources: list[list[Size]] = [[] for _ in shape]
    layouts: set[tuple[int, Size]] = set()
    for fact, axes in operands:
        require_plain(fact)
        targets = list(axes)
        for size, target in zip(dims_of(fact), targets, strict=True):
            if target is not None:
                sources[target].append(size)
        if fact.axis is not None:
            if (target := targets[fact.axis]) is None or target in mixed:
                raise UnprovedError("works across the rows")
            layouts.add((target, fact.outer))
    if len(layouts) > 1 or sum(any(map(varying_symbols, sizes)) for sizes in sources) > 1:
        raise UnprovedError("combines each row with the others")
    if broadcasts:
        sources = [[size for size in sizes if size != 1] or sizes for sizes in sources]
    dims = [
        size if size is not None else sizes[0] if len(set(sizes)) == 1 else None
        for size, sizes in zip(shape, sources, strict=True)
    ]
    if not layouts:
        return BatchFact(tuple(dims))
    ((axis, outer),) = layouts
    # Two multiples of the batch size fit each other in a merged run only if they do in all.
    are_multiples = all(varying_symbols(size) == BATCH.symbols for size in sources[axis])
    if shape[axis] is not None or not (are_multiples or len(set(sources[axis])) == 1):
        raise UnprovedError("matches the rows with an axis of another size", is_final=False)
    dims[axis] = sources[axis][0]
    return BatchFact(tuple(dims), outer)


def rank_of(fact: BatchFact) -> int:
    return len(dims_of(fact))


def static_shape(fact: BatchFact) -> Shape:
    return tuple(size if isinstance(size, int) else None for size in dims_of(fact))


def constant_of(fact: BatchFact) -> Any:
    """An axis or the like, as Python numbers."""
    require_shared(fact)
    if fact.value is None:
        raise UnprovedError("takes an argument that is not constant", is_final=False)
    return fact.value.tolist()


def constant_axes(fact: BatchFact, rank: int) -> set[int]:
    return {axis % max(rank, 1) for axis in np.ravel(constant_of(fact)).tolist()}


def in_place(x: BatchFact, resized: Container[int] = ()) -> tuple[BatchFact, Axes]:
    """An operand whose axes stay where they are."""
    return x, [None if axis in resized else axis for axis in range(rank_of(x))]


def without_axes(x: BatchFact, dropped: Container[int]) -> tuple[BatchFact, Axes]:
    targets = iter(range(rank_of(x)))
    return x, [None if axis in dropped else next(targets) for axis in range(rank_of(x))]


def around_new_axis(x: BatchFact, new: int) -> tuple[BatchFact, Axes]:
    new %= rank_of(x) + 1
    return x, [axis + (axis >= new) for axis in range(rank_of(x))]


def right_aligned(x: BatchFact, rank: int) -> tuple[BatchFact, Axes]:
    return x, range(rank - rank_of(x), rank)


def flattened(inputs: Iterable[Any]) -> list[BatchFact]:
    return [each for given in inputs for each in (given if isinstance(given, list) else [given])]


def unchanged(input: Any) -> Any:
    """The rule of an op that passes its input on."""
    return input


def shared_only(*inputs: Any, outputs: Outputs) -> list[BatchFact]:
    """The rule of an op that names or reads state, and changes none."""
    require_shared(*flattened(inputs))
    return [BatchFact(spec.shape) for spec in outputs]


def elementwise(*inputs: Any, outputs: Outputs) -> BatchFact:
    """The rule of an op whose inputs broadcast together."""
    facts = flattened(inputs)
    rank = max(map(rank_of, facts))
    return follow(outputs[0].shape, *(right_aligned(x, rank) for x in facts), broadcasts=True)


def same_places(*inputs: Any, outputs: Outputs) -> BatchFact:
    """Like `elementwise`, but only scalars broadcast."""
    return follow(outputs[0].shape, *map(in_place, flattened(inputs)))


def over_last_axes(count: int, *, keeps_shape: bool = False) -> Rule:
    """For an op that treats its first input as a stack of tensors of rank `count`."""

    def rule(x: BatchFact, *others: Any, outputs: Outputs) -> list[BatchFact]:
        require_shared(*flattened(others))
        last = range(rank_of(x) - count, rank_of(x))
        operand = in_place(x, () if keeps_shape else last)
        return [follow(spec.shape, operand, mixed=last) for spec in outputs]

    return rule


def along_first_axis(count: int = 1) -> Rule:
    """For an op whose first `count` inputs, and whose outputs, have examples along axis 0."""

    def rule(*inputs: Any, outputs: Outputs) -> list[BatchFact]:
        require_shared(*flattened(inputs[count:]))
        operands = [in_place(x, range(1, rank_of(x))) for x in inputs[:count]]
        return [follow(spec.shape, *operands) for spec in outputs]

    return rule


def along_axes(x: BatchFact, axes: BatchFact, *, outputs: Outputs) -> BatchFact:
    """The rule of an op that keeps the shape, and works along the given axes."""
    return follow(outputs[0].shape, in_place(x), mixed=constant_axes(axes, rank_of(x)))


def reducing(x: BatchFact, axes: BatchFact, *, keep_dims: bool, outputs: Outputs) -> BatchFact:
    """The rule of a reduction."""
    gone = constant_axes(axes, rank_of(x))
    if x.axis in gone and x.padding is None:  # That does no harm if nothing comes to use it.
        return BatchFact(outputs[0].shape, is_unknown=True)
    return follow(outputs[0].shape, in_place(x, gone) if keep_dims else without_axes(x, gone))
