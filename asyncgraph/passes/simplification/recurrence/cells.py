"""Tell which cell, if any, the expressions for a loop's next states are those of.

Sums and products are tried in both orders. Each matcher gives every reading that it finds.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from asyncgraph.ops.nn._cells import Cell, Gate, GruCell, LstmCell, SimpleCell
from asyncgraph.passes.simplification.recurrence.expressions import (
    Activated,
    Expression,
    Leaf,
    Product,
    Sum,
    as_sum,
    is_same,
    scale,
)

_Pair = tuple[Expression, Expression]


class FoundCell(NamedTuple):
    cell: Cell
    input: Expression
    states: tuple[Leaf, ...]


class _Gated(NamedTuple):
    """An activation of a gate."""

    function: str
    input: Expression
    gate: Gate


def find_cell(h: Leaf, updates: Mapping[Leaf, Expression]) -> FoundCell | None:
    """The cell whose output is the state `h`, given each state's next value."""
    for found in (*_simple(h, updates[h]), *_gru(h, updates[h]), *_lstm(h, updates)):
        cell = found.cell
        shapes = {(each.input_weights.shape, each.state_weights.shape) for each in cell.gates}
        fits = shapes == {((cell.depth, cell.units), (cell.units, cell.units))}
        if fits and all(state.width in (None, cell.units) for state in found.states):
            return found
    return None


def _factors(x: Expression) -> Iterator[_Pair]:
    if isinstance(x, Product):
        yield from (x.factors, x.factors[::-1])


def _times(x: Expression, factor: Expression) -> Iterator[Expression]:
    """What `factor` is multiplied by in `x`."""
    return (other for first, other in _factors(x) if is_same(first, factor))


def _addends(x: Expression) -> Iterator[_Pair]:
    match x:
        case Sum(weighted=(), scaled=((a, 1), (b, 1))) if not x.bias.any():
            yield from ((a, b), (b, a))


def _bias(total: Sum) -> np.ndarray:
    return np.broadcast_to(total.bias, total.width or ())


def _gate(x: Expression, state: Expression) -> Iterator[_Gated]:
    match x:
        case Activated(argument=Sum(weighted=(first, second), scaled=()) as total):
            for (source, weights), (other, state_weights) in ((first, second), (second, first)):
                if other is state and source is not state:
                    yield _Gated(x.function, source, Gate(weights, state_weights, _bias(total)))


def _simple(h: Leaf, new: Expression) -> Iterator[FoundCell]:
    for only in _gate(new, h):
        yield FoundCell(SimpleCell((only.gate,), (only.function,)), only.input, (h,))


def _lstm(h: Leaf, updates: Mapping[Leaf, Expression]) -> Iterator[FoundCell]:
    """`c = f * c + i * g`, and then `h = o * activation(c)`."""
    for gated, shown in _factors(updates[h]):
        if not isinstance(shown, Activated):
            continue
        for c, new in updates.items():
            if c is h or not is_same(shown.argument, new):
                continue
            for o in _gate(gated, h):
                for i, f, g in _memory_gates(h, c, new):
                    if i.function == f.function == o.function and _share_input(i, o, f, g):
                        activations = (o.function, g.function, shown.function)
                        cell = LstmCell((i.gate, o.gate, f.gate, g.gate), activations)
                        yield FoundCell(cell, o.input, (h, c))


def _memory_gates(h: Leaf, c: Leaf, new: Expression) -> Iterator[tuple[_Gated, _Gated, _Gated]]:
    return (
        (i, f, g)
        for kept, added in _addends(new)
        for share in _times(kept, c)
        for f in _gate(share, h)
        for first, second in _factors(added)
        for i in _gate(first, h)
        for g in _gate(second, h)
    )


def _gru(h: Leaf, new: Expression) -> Iterator[FoundCell]:
    """`h = z * h + (1 - z) * n`."""
    readings = (
        (z, r, n, reset_bias)
        for kept, added in _addends(new)
        for share in _times(kept, h)
        for rest, candidate in _factors(added)
        for z in _update_gate(share, rest, h)
        for r, n, reset_bias in _candidate(candidate, h)
    )
    for z, r, n, reset_bias in readings:
        if z.function == r.function and _share_input(z, r, n):
            cell = GruCell((z.gate, r.gate, n.gate), (z.function, n.function), reset_bias)
            yield FoundCell(cell, z.input, (h,))


def _is_one_minus(x: Expression, y: Expression) -> bool:
    match x:
        case Sum(weighted=(), scaled=((term, -1),)):
            return bool((x.bias == 1).all()) and is_same(term, y)
    return False


def _update_gate(share: Expression, rest: Expression, h: Leaf) -> Iterator[_Gated]:
    if _is_one_minus(rest, share):
        yield from _gate(share, h)
    elif _is_one_minus(share, rest) and isinstance(rest, Activated) and rest.function == "Sigmoid":
        # The gate is the share of the candidate, and 1 - sigmoid(x) is sigmoid(-x).
        yield from _gate(Activated(rest.width, rest.size, "Sigmoid", scale(rest.argument, -1.0)), h)


def _candidate(x: Expression, h: Leaf) -> Iterator[tuple[_Gated, _Gated, np.ndarray | None]]:
    """The reset gate, the candidate, and the bias that is reset with the state's product."""
    match x:
        case Activated(argument=Sum(weighted=(_, _) as terms, scaled=())):
            for operand, _ in terms:
                for share in _times(operand, h):
                    yield from ((r, n, None) for r in _gate(share, h) for n in _gate(x, operand))
        case Activated(argument=Sum(weighted=((source, weights),), scaled=((term, 1),)) as total):
            for share, other in _factors(term):
                match inner := as_sum(other):
                    case Sum(weighted=((operand, state_weights),), scaled=()) if operand is h:
                        n = _Gated(x.function, source, Gate(weights, state_weights, _bias(total)))
                        yield from ((r, n, _bias(inner)) for r in _gate(share, h))


def _share_input(first: _Gated, *others: _Gated) -> bool:
    return all(each.input is first.input for each in others)
