"""Telling a table's header from a title above it, and from its first row of values."""

import itertools
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from asyncgraph.cli.csv_cells import NUMBER
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.node_errors import suggest
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.shapes import element_count

_MISSING = r"#\w+[/!?]\w*!?|\\N|<?(?:n/?a|nat|nil|null|none|missing|unknown)>?"
_VALUE = re.compile(rf"{NUMBER.pattern}|true|false|{_MISSING}", re.I)
_MISTYPED = re.compile(r"[+-]?[\dOoIl.,]+")
_SEPARATE_NUMBER = re.compile(r"\b(?<!\d[.,])\d")  # as in `USD 5`, but not in `PM2.5`
MAX_TITLES = 20


class Row(NamedTuple):
    line: int
    cells: list[str]
    filled: list[str]  # the cells that are not empty, trimmed
    is_empty: bool


def top_row(rows: list[Row], inputs: Collection[str]) -> Row:
    """The header, or else the first row of values. Only titles can be above it."""
    top = [row for row in rows if not row.is_empty][:MAX_TITLES]
    if not top:
        raise InvalidArgumentError("it is empty")
    ends = (at for at, row in enumerate(top, 1) if row.filled and _VALUE.fullmatch(row.filled[0]))
    top = top[: next(ends, None)]
    counts = [sum(bool(input_named(name, inputs)) for name in row.filled) for row in top]
    if any(counts):
        return top[counts.index(max(counts))]
    # Any other header may be a `Total` below values such as `5%`, so its titles need a letter.
    worded = itertools.takewhile(lambda row: re.search(r"[^\W\d]|^$", "".join(row.filled)), top)
    return next(filter(is_header, reversed(list(worded))), top[0])


def is_header(row: Row) -> bool:
    """A name starts with a letter, marks aside. `$5` and `-` are values that cannot be read."""
    starts = (next(filter(str.isalnum, cell), "-") for cell in row.filled)
    return "".join(starts).isalpha() and not any(map(_VALUE.fullmatch, row.filled))


def input_named(cell: str, inputs: Collection[str]) -> str | None:
    name = cell.strip().strip('"')
    alike = [key for key in inputs if key.casefold() == name.casefold().replace(" ", "_")]
    return name if name in inputs else alike[0] if len(alike) == 1 else None


def inputs_named_by(row: Row, inputs: Mapping[str, TensorSpec]) -> dict[int, str]:
    """By column. There may be other columns only if no input can have a use for them."""
    keys = {at: key for at, cell in enumerate(row.cells) if (key := input_named(cell, inputs))}
    widths = {it.shape is not None and element_count(it.shape[1:]) for it in inputs.values()}
    others = [name for name in row.filled if not input_named(name, inputs)]
    if keys and others and (len(keys) < len(inputs) or widths != {1}):
        hint = suggest(others[0], inputs) or f"; the inputs are {list(inputs)}"
        raise InvalidArgumentError(f"line {row.line} names inputs, but also {others}{hint}")
    if len(set(keys.values())) < len(keys):
        raise InvalidArgumentError(f"line {row.line} names an input twice")
    return keys


def check_by_position(top: Row, is_wide: bool, is_stated: bool) -> None:
    line, names = top.line, top.filled
    if is_header(top) and not top.cells[0].strip():
        raise InvalidArgumentError(f"line {line} has no name for the first column; is it an index?")
    are_names = len(set(names)) == len(names) > 1 and all(map(str.isidentifier, names))  # I1,I2
    is_mistyped = all(map(_MISTYPED.fullmatch, names)) and not are_names
    is_amount = len(names) == 1 and not is_wide and _SEPARATE_NUMBER.search(names[0])
    if is_header(top) and (is_mistyped or is_amount):
        raise InvalidArgumentError(
            f"line {line} has {names[0]!r}, which may be a mistyped number or a header; "
            "correct it, or else remove the line"
        )
    if len(names) > 1 and names == list(map(str, range(len(names)))) and not is_stated:
        raise InvalidArgumentError(
            f"line {line} may be a header of column numbers; remove it, or else start the file "
            "with a line such as `sep=,`"
        )


def check_titles(rows: list[Row], top: Row, is_sure: bool) -> None:
    """A title is narrower than the header, or is set off from it by more than the rows are."""
    above = [row for row in rows if row.filled and row.line < top.line]
    below = next((row.line for row in rows if row.filled and row.line > top.line), top.line + 1)
    is_narrower = all(len(it.filled) < max(len(top.filled), 2 if is_sure else 1) for it in above)
    if not is_narrower and top.line - above[-1].line <= below - top.line:
        raise InvalidArgumentError(
            f"line {top.line} has {top.filled[0]!r}, which may be a header or a value; "
            "if a title is above it, put an empty line between the two"
        )
