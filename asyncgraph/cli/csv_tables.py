"""Reading CSV as people and spreadsheets save it. What could mean two things is refused."""

import csv
import io
import itertools
import re
import reprlib
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.node_errors import suggest
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.shapes import element_count

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"? *(?![^\r\n])')  # as Excel reads it
_QUOTED = re.compile(r'"[^"]*"')
_WHOLE_OR_PAIR = re.compile(r"[+-]?[0-9]+(?:,[0-9]+(?:[eE][+-]?[0-9]+)?)?")
_NUMBER = re.compile(
    r"[+-]?(?:(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity|nan)", re.I
)
_MISSING = r"#\w+[/!?]\w*!?|\\N|<?(?:n/?a|nat|nil|null|none|missing|unknown)>?"
_VALUE = re.compile(rf"{_NUMBER.pattern}|true|false|{_MISSING}", re.I)
_MISTYPED = re.compile(r"[+-]?[\dOoIl.,]+")
_SEPARATE_NUMBER = re.compile(r"\b(?<!\d[.,])\d")  # as in `USD 5`, but not in `PM2.5`
_MAX_TITLES = 20
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_UNDECODED = re.compile("[\udc80-\udcff]")
_TRUTHS = {"true": True, "false": False}
_MAX_DIGITS = 400


class _Row(NamedTuple):
    line: int
    cells: list[str]
    filled: list[str]  # the cells that are not empty, trimmed
    is_empty: bool


def read_table(
    text: str,
    inputs: Mapping[str, TensorSpec],
    wanted: Callable[[], TensorSpec],
    tell: Callable[[str], None],
) -> Any:
    """A value for each column if its header names `inputs`, else one for the `wanted` input."""
    stated = _SEPARATOR_LINE.match(text)
    text = text[stated.end() :] if stated else text
    separator = stated[1] if stated else _separator_of(text, inputs)
    rows = _rows(text, separator)
    top = _top_row(rows, inputs)
    keys = _inputs_named_by(top, inputs)
    specs = {at: inputs[key] for at, key in keys.items()}
    spec = specs[min(specs)] if keys else wanted()
    is_text, is_wide = spec.dtype is dtypes.string, (_width_of(spec) or 0) > 1
    if not keys:
        if is_text:
            raise InvalidArgumentError("text needs a first row that names each column's input")
        _check_by_position(top, is_wide, is_stated=bool(stated))
    _check_titles(rows, top, is_sure=not is_text and (bool(keys) or is_wide))
    has_header = bool(keys) or _is_header(top)

    # A lone name may be a title. A lone column has no separator, so that is a part of its values.
    sets_width = bool(keys) or (has_header and len(top.filled) > 1)
    width = len(top.filled) if sets_width else _width_of(spec) or (1 if has_header else None)
    is_lone = width == 1 and not (stated or (has_header and top.cells[1:]))
    if is_lone and (separator == "," or keys):
        rows = _rows(text, "," if _QUOTED.search(text) else "\0")
    elif any(cell.startswith(" ") for cell in top.cells[1:]):
        rows = _rows(text, separator, is_spaced=True)
    if not (stated or width) and "," in text and all(map(_WHOLE_OR_PAIR.fullmatch, text.split())):
        raise InvalidArgumentError(
            "its commas may be decimal points or separators; start the file with a line `sep=;` "
            "for the first, or `sep=,` for the second"
        )
    body = [row for row in rows if row.line >= top.line + has_header and not row.is_empty]
    if not body:
        raise InvalidArgumentError("it has no row after its header")
    indexes = _indexes(top if sets_width else body[0], body)
    columns = _columns(body, specs or dict.fromkeys(indexes, spec), separator)

    titles = [row.line for row in rows if row.line < top.line and row.filled]
    gaps = [row.line for row in rows if top.line < row.line < body[-1].line and row.is_empty]
    if titles or gaps:
        tell(f"skipped as a title or as empty: line {_listed(titles + gaps)}")
    if keys:
        if unused := [top.cells[at].strip() or at + 1 for at in indexes if at not in keys]:
            tell(f"columns that name no input: {_listed(unused)}")
        parts = zip(keys.values(), columns, specs.values(), strict=True)
        return {k: it if s.shape is None else _shaped(it[:, None], s) for k, it, s in parts}
    names = f"{_listed(top.filled)} (line {top.line})" if has_header else f"{len(columns)}, unnamed"
    tell(f"columns taken by position: {names}")
    return _shaped(np.stack(columns, 1), spec)


def _separator_of(text: str, inputs: Collection[str]) -> str:
    """Tabs and semicolons mean nothing in a title, or in the text below a header of inputs."""
    for line, separator in itertools.product(text.splitlines()[:_MAX_TITLES], ",;\t"):
        if sum(bool(_input_named(name, inputs)) for name in line.split(separator)) > 1:
            return separator
    last_rows = "".join(list(filter(str.strip, _QUOTED.sub("", text).splitlines()))[-2:])
    return next((each for each in "\t;" if each in last_rows), ",")


def _rows(text: str, separator: str, is_spaced: bool = False) -> list[_Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_spaced, strict=True)
    try:
        parsed = ((cells, list(filter(None, map(str.strip, cells)))) for cells in reader)
        # `[""]` is from a quoted empty string, as an empty line gives no cell at all.
        return [_Row(reader.line_num, it, full, not full and it != [""]) for it, full in parsed]
    except csv.Error as error:
        raise InvalidArgumentError(f"line {reader.line_num}: {error}") from None


def _indexes(first: _Row, rows: list[_Row]) -> range:
    """Of the columns, without the empty ones at the right."""
    width = max((at + 1 for at, cell in enumerate(first.cells) if cell.strip()), default=1)
    for line, cells, *_ in rows:
        if len(cells) < width or "".join(cells[width:]).strip():
            raise InvalidArgumentError(f"line {line} has {len(cells)} values, not {width}")
    return range(width)


def _columns(rows: list[_Row], specs: Mapping[int, TensorSpec], separator: str) -> list[np.ndarray]:
    """As Python's own objects, so that a long integer stays exact."""
    numeric = [at for at, spec in specs.items() if spec.dtype is not dtypes.string]
    numbers = (row.cells[at].strip() for at in numeric for row in rows)
    # Spreadsheets separate by semicolons where the decimal point is a comma.
    marks = _decimal_marks(numbers) or {"," if separator == ";" else "."}
    return [
        np.array([_read_cell(row.cells[at], spec.dtype, marks, row.line) for row in rows], object)
        for at, spec in specs.items()
    ]


def _listed(items: list[Any]) -> str:
    return textwrap.shorten(", ".join(map(str, items)), 200, placeholder=" ...")


def _width_of(spec: TensorSpec) -> int | None:
    """How many values a row of the input has. A vector may be given as a row or as a column."""
    return None if spec.shape is None or len(spec.shape) == 1 else element_count(spec.shape[1:])


def _shaped(matrix: np.ndarray, spec: TensorSpec) -> np.ndarray:
    """What does not fit is left as it is, for the session to refuse."""
    if spec.shape is None:
        return matrix
    if len(spec.shape) <= 1 and 1 in matrix.shape:
        return matrix.reshape(() if not spec.shape and matrix.size == 1 else -1)
    if len(spec.shape) > 2 and _width_of(spec) == matrix.shape[1]:
        return matrix.reshape([len(matrix), *(size or 0 for size in spec.shape[1:])])
    return matrix


# Telling the header from a title above it, and from the first row of values.


def _top_row(rows: list[_Row], inputs: Collection[str]) -> _Row:
    """The header, or else the first row of values. Only titles can be above it."""
    top = [row for row in rows if not row.is_empty][:_MAX_TITLES]
    if not top:
        raise InvalidArgumentError("it is empty")
    ends = (at for at, row in enumerate(top, 1) if row.filled and _VALUE.fullmatch(row.filled[0]))
    top = top[: next(ends, None)]
    counts = [sum(bool(_input_named(name, inputs)) for name in row.filled) for row in top]
    if any(counts):
        return top[counts.index(max(counts))]
    # Any other header may be a `Total` below values such as `5%`, so its titles need a letter.
    worded = itertools.takewhile(lambda row: re.search(r"[^\W\d]|^$", "".join(row.filled)), top)
    return next(filter(_is_header, reversed(list(worded))), top[0])


def _is_header(row: _Row) -> bool:
    """A name starts with a letter, marks aside. `$5` and `-` are values that cannot be read."""
    starts = (next(filter(str.isalnum, cell), "-") for cell in row.filled)
    return "".join(starts).isalpha() and not any(map(_VALUE.fullmatch, row.filled))


def _input_named(cell: str, inputs: Collection[str]) -> str | None:
    name = cell.strip().strip('"')
    alike = [key for key in inputs if key.casefold() == name.casefold().replace(" ", "_")]
    return name if name in inputs else alike[0] if len(alike) == 1 else None


def _inputs_named_by(row: _Row, inputs: Mapping[str, TensorSpec]) -> dict[int, str]:
    """By column. There may be other columns only if no input can have a use for them."""
    keys = {at: key for at, cell in enumerate(row.cells) if (key := _input_named(cell, inputs))}
    widths = {it.shape is not None and element_count(it.shape[1:]) for it in inputs.values()}
    others = [name for name in row.filled if not _input_named(name, inputs)]
    if keys and others and (len(keys) < len(inputs) or widths != {1}):
        hint = suggest(others[0], inputs) or f"; the inputs are {list(inputs)}"
        raise InvalidArgumentError(f"line {row.line} names inputs, but also {others}{hint}")
    if len(set(keys.values())) < len(keys):
        raise InvalidArgumentError(f"line {row.line} names an input twice")
    return keys


def _check_by_position(top: _Row, is_wide: bool, is_stated: bool) -> None:
    line, names = top.line, top.filled
    if _is_header(top) and not top.cells[0].strip():
        raise InvalidArgumentError(f"line {line} has no name for the first column; is it an index?")
    are_names = len(set(names)) == len(names) > 1 and all(map(str.isidentifier, names))  # I1,I2
    is_mistyped = all(map(_MISTYPED.fullmatch, names)) and not are_names
    is_amount = len(names) == 1 and not is_wide and _SEPARATE_NUMBER.search(names[0])
    if _is_header(top) and (is_mistyped or is_amount):
        raise InvalidArgumentError(
            f"line {line} has {names[0]!r}, which may be a mistyped number or a header; "
            "correct it, or else remove the line"
        )
    if len(names) > 1 and names == list(map(str, range(len(names)))) and not is_stated:
        raise InvalidArgumentError(
            f"line {line} may be a header of column numbers; remove it, or else start the file "
            "with a line such as `sep=,`"
        )


def _check_titles(rows: list[_Row], top: _Row, is_sure: bool) -> None:
    """A title is narrower than the header, or is set off from it by more than the rows are."""
    above = [row for row in rows if row.filled and row.line < top.line]
    below = next((row.line for row in rows if row.filled and row.line > top.line), top.line + 1)
    is_narrower = all(len(it.filled) < max(len(top.filled), 2 if is_sure else 1) for it in above)
    if not is_narrower and top.line - above[-1].line <= below - top.line:
        raise InvalidArgumentError(
            f"line {top.line} has {top.filled[0]!r}, which may be a header or a value; "
            "if a title is above it, put an empty line between the two"
        )


# Values as people write them in cells.


def read_decimal(text: str) -> float | Decimal:
    """Exactly, where it may be an id that a float would round."""
    number = float(text)
    return Decimal(text) if 2**52 <= abs(number) <= 2**64 else number


def _decimal_marks(cells: Iterable[str]) -> set[str]:
    """Those that the cells prove: in `1,234` the comma might as well mark thousands."""
    sure = "".join(it for it in cells if _NUMBER.fullmatch(it) and not _GROUPED.fullmatch(it))
    return {mark for mark in ".," if mark in sure}


def _read_cell(given: str, dtype: dtypes.DType | None, marks: set[str], line: int) -> object:
    if _UNDECODED.search(given):
        raise InvalidArgumentError(f"line {line} is not UTF-8; save the file as that")
    if dtype is dtypes.string:
        return given
    cell = given.strip().replace("\N{MINUS SIGN}", "-")
    if cell.lower() in _TRUTHS:
        return _TRUTHS[cell.lower()]
    if len(cell) > _MAX_DIGITS or not _NUMBER.fullmatch(cell):
        raise InvalidArgumentError(f"line {line} has {reprlib.repr(given)}, not a number")
    if _GROUPED.fullmatch(cell) and {cell[-4]} != marks:
        raise InvalidArgumentError(
            f"line {line} has {given!r}, which may be a fraction or have a mark for thousands; "
            "write it without that mark, or with a 0 at its end"
        )
    return int(cell) if cell.lstrip("+-").isdigit() else read_decimal(cell.replace(",", "."))
