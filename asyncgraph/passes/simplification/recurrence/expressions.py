"""Expressions for the matrices that a loop's body computes, which have a row for each example.

Sums are kept flat, and slices are pushed down into the weights. So cells that differ only in how
they group their products, biases and gates give equal expressions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np

from asyncgraph.graph.node import Port

T = TypeVar("T")

_NO_BIAS = np.zeros((), np.float32)
_MAX_SIZE = 64  # Walks over an expression take time that can double with each op in it.


class NotRecurrentError(Exception):
    """The loop is not known to be a recurrent layer."""


def require(condition: object) -> None:
    if not condition:
        raise NotRecurrentError


def expect(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise NotRecurrentError
    return value


@dataclass(frozen=True, eq=False)
class Expression:
    width: int | None  # the number of columns, if it is known
    size: int  # of the tree, leaving out what is multiplied by weights

    def __post_init__(self) -> None:
        require(self.size <= _MAX_SIZE and self.width != 0)


@dataclass(frozen=True, eq=False)
class Leaf(Expression):
    """A loop variable, or this step's row of a sequence. There is one object for each."""

    source: Port  # its first value, or the sequence


@dataclass(frozen=True, eq=False)
class Activated(Expression):
    function: str
    argument: Expression


@dataclass(frozen=True, eq=False)
class Product(Expression):
    factors: tuple[Expression, Expression]


@dataclass(frozen=True, eq=False)
class Joined(Expression):
    parts: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class Masked(Expression):
    """`then` in the rows for which this step of the mask is true."""

    mask: Port
    then: Expression
    otherwise: object


Weighted: TypeAlias = tuple[Expression, np.ndarray]  # the operands of a matrix product
Scaled: TypeAlias = tuple[Expression, float]


@dataclass(frozen=True, eq=False)
class Sum(Expression):
    weighted: tuple[Weighted, ...]
    scaled: tuple[Scaled, ...]
    bias: np.ndarray  # a scalar, or a vector of the full width


def _common_width(a: int | None, b: int | None) -> int | None:
    require(a is None or b is None or a == b)
    return a or b


def _sum(
    width: int | None, weighted: Sequence[Weighted], scaled: Sequence[Scaled], bias: np.ndarray
) -> Expression:
    if not weighted and len(scaled) == 1 and scaled[0][1] == 1 and not bias.any():
        require(scaled[0][0].width == width)
        return scaled[0][0]
    size = 1 + len(weighted) + sum(term.size for term, _ in scaled)
    return Sum(width, size, tuple(weighted), tuple(scaled), np.asarray(bias))


def as_sum(x: Expression) -> Sum:
    return x if isinstance(x, Sum) else Sum(x.width, x.size, (), ((x, 1.0),), _NO_BIAS)


def add(x: Expression, y: Expression) -> Expression:
    a, b = as_sum(x), as_sum(y)
    width = _common_width(a.width, b.width)
    return _sum(width, a.weighted + b.weighted, a.scaled + b.scaled, a.bias + b.bias)


def shift(x: Expression, bias: np.ndarray) -> Expression:
    """Add a scalar or a vector."""
    a, width = as_sum(x), _common_width(x.width, len(bias) if bias.ndim else None)
    return _sum(width, a.weighted, a.scaled, a.bias + bias)


def scale(x: Expression, factor: float) -> Expression:
    if factor == 1:
        return x
    a = as_sum(x)
    weighted = [(operand, weights * factor) for operand, weights in a.weighted]
    return _sum(a.width, weighted, [(term, k * factor) for term, k in a.scaled], a.bias * factor)


def multiply(x: Expression, y: Expression) -> Expression:
    return Product(_common_width(x.width, y.width), 1 + x.size + y.size, (x, y))


def activate(function: str, x: Expression) -> Expression:
    return Activated(x.width, 1 + x.size, function, x)


def join(parts: Sequence[Expression]) -> Expression:
    widths = [part.width for part in parts if part.width is not None]
    width = sum(widths) if len(widths) == len(parts) else None
    return Joined(width, 1 + sum(part.size for part in parts), tuple(parts))


def weigh(x: Expression, weights: np.ndarray) -> Expression:
    """`x @ weights`."""
    parts = x.parts if isinstance(x, Joined) else (x,)
    widths = [part.width for part in parts]
    rest = len(weights) - sum(filter(None, widths))
    require(rest > 0 if widths.count(None) == 1 else None not in widths and rest == 0)
    blocks = np.split(weights, np.cumsum([width or rest for width in widths[:-1]], dtype=int))
    return _sum(weights.shape[1], list(zip(parts, blocks, strict=True)), (), _NO_BIAS)


def columns(x: Expression, span: slice) -> Expression:
    """`x[:, span]`."""
    width = len(range(expect(x.width, int))[span])
    match x:
        case Activated():
            return activate(x.function, columns(x.argument, span))
        case Product():
            return multiply(*(columns(factor, span) for factor in x.factors))
        case Sum():
            weighted = [(operand, weights[:, span]) for operand, weights in x.weighted]
            scaled = [(columns(term, span), k) for term, k in x.scaled]
            return _sum(width, weighted, scaled, x.bias[span] if x.bias.ndim else x.bias)
    raise NotRecurrentError


def is_same(x: Expression, y: Expression) -> bool:
    """Whether they are written alike, as when a body computes one thing twice."""
    if x is y:
        return True
    match x, y:
        case Activated(), Activated():
            return x.function == y.function and is_same(x.argument, y.argument)
        case Product(), Product():
            return all(map(is_same, x.factors, y.factors))
        case Sum(), Sum() if (len(x.weighted), len(x.scaled)) == (len(y.weighted), len(y.scaled)):
            weighted = zip(x.weighted, y.weighted, strict=True)
            scaled = zip(x.scaled, y.scaled, strict=True)
            return (
                np.array_equal(x.bias, y.bias)
                and all(a is b and np.array_equal(v, w) for (a, v), (b, w) in weighted)
                and all(j == k and is_same(a, b) for (a, j), (b, k) in scaled)
            )
    return False
