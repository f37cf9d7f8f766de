"""Sizes that are known as products of symbols, such as `batch * length * 12`."""

import enum
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias


class Kind(enum.IntEnum):
    """How a size in a merged run relates to that size in the runs of each call alone."""

    INPUT = enum.auto()  # It is the same in all: an open size of an input, other than its first.
    COMPUTED = enum.auto()  # It is the same in all, but may change with each turn of a loop.
    SUMMED = enum.auto()  # It is their sum, as the number of rows or of sparse entries is.
    LONGEST = enum.auto()  # It is the largest of them, as the width of a sparse tensor is.


class Symbol(NamedTuple):
    kind: Kind
    name: str


@dataclass(frozen=True, slots=True)
class Product:
    factor: int  # more than 0
    symbols: tuple[Symbol, ...]  # sorted, and not empty


Size: TypeAlias = int | Product


def symbol(kind: Kind, name: str) -> Product:
    return Product(1, (Symbol(kind, name),))


BATCH = symbol(Kind.SUMMED, "")  # the inputs' number of rows, which is at least 1


def symbols_of(size: Size | None) -> tuple[Symbol, ...]:
    return size.symbols if isinstance(size, Product) else ()


def varying_symbols(size: Size | None) -> tuple[Symbol, ...]:
    """Those that merging changes."""
    return tuple(each for each in symbols_of(size) if each.kind >= Kind.SUMMED)


def product(sizes: Iterable[Size]) -> Size:
    """None of them may be negative."""
    factor, symbols = 1, list[Symbol]()
    for size in sizes:
        factor *= _factor_of(size)
        symbols += symbols_of(size)
    return _size(factor, symbols)


def quotient(dividend: Size, divisor: Size) -> Size | None:
    """`None` unless it is a whole number whatever the symbols stand for."""
    above, below = Counter(symbols_of(dividend)), Counter(symbols_of(divisor))
    if _factor_of(divisor) <= 0 or _factor_of(dividend) % _factor_of(divisor) or below - above:
        return None
    return _size(_factor_of(dividend) // _factor_of(divisor), list((above - below).elements()))


def _factor_of(size: Size) -> int:
    return size.factor if isinstance(size, Product) else size


def _size(factor: int, symbols: list[Symbol]) -> Size:
    return Product(factor, tuple(sorted(symbols))) if factor and symbols else factor
