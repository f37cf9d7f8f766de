"""Values as people write them in the cells of a table."""

import re
import reprlib
from collections.abc import Iterable
from decimal import Decimal

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError

NUMBER = re.compile(
    r"[+-]?(?:(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity|nan)", re.I
)
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_UNDECODED = re.compile("[\udc80-\udcff]")
_TRUTHS = {"true": True, "false": False}
_MAX_DIGITS = 400


def read_decimal(text: str) -> float | Decimal:
    """Exactly, where it may be an id that a float would round."""
    number = float(text)
    return Decimal(text) if 2**52 <= abs(number) <= 2**64 else number


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Those that the cells prove: in `1,234` the comma might as well mark thousands."""
    sure = "".join(it for it in cells if NUMBER.fullmatch(it) and not _GROUPED.fullmatch(it))
    return {mark for mark in ".," if mark in sure}


def read_cell(given: str, dtype: dtypes.DType | None, marks: set[str], line: int) -> object:
    if _UNDECODED.search(given):
        raise InvalidArgumentError(f"line {line} is not UTF-8; save the file as that")
    if dtype is dtypes.string:
        return given
    cell = given.strip().replace("\N{MINUS SIGN}", "-")
    if cell.lower() in _TRUTHS:
        return _TRUTHS[cell.lower()]
    if len(cell) > _MAX_DIGITS or not NUMBER.fullmatch(cell):
        raise InvalidArgumentError(f"line {line} has {reprlib.repr(given)}, not a number")
    if _GROUPED.fullmatch(cell) and {cell[-4]} != marks:
        raise InvalidArgumentError(
            f"line {line} has {given!r}, which may be a fraction or have a mark for thousands; "
            "write it without that mark, or with a 0 at its end"
        )
    return int(cell) if cell.lstrip("+-").isdigit() else read_decimal(cell.replace(",", "."))
