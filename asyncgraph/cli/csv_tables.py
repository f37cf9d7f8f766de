"""Reading CSV as people and spreadsheets save it. What could mean two things is refused."""

import codecs
import csv
import io
import re
import reprlib
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.failures import suggest
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.shapes import element_count

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*$', re.MULTILINE)  # as Excel reads it
_QUOTED = re.compile(r'"[^"]*"')
_NUMBER = re.compile(
    r"[+-]?(?:(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity|nan)", re.I
)
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_WHOLE_OR_PAIR = re.compile(r"[+-]?[0-9]+(?:,[0-9]+(?:[eE][+-]?[0-9]+)?)?")
# A value, even one that cannot be read. Its row must not be skipped as a header.
_NO_NAME = re.compile(r"\W*\d|\W+$|#\w+[/!?]|(?:true|false|n/?a|null|none)$", re.I)
_MAX_DIGITS = 400
_TRUTHS = {"true": True, "false": False}


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(
    data: bytes, inputs: Mapping[str, TensorSpec], wanted: Callable[[], TensorSpec]
) -> Any:
    """A value for each column if its header names `inputs`, else one for the `wanted` input."""
    text = _decoded(data)
    stated = _SEPARATOR_LINE.match(text)
    text = text[stated.end() :] if stated else text
    separator = stated[1] if stated else _separator_of(text, inputs)
    rows = _rows(text, separator)
    names = [cell.strip() for cell in rows[0].cells]
    has_header = not any(_NUMBER.fullmatch(name) or _NO_NAME.match(name) for name in names)
    spec = None if _names_inputs(rows[0].line, names, inputs) else wanted()
    if spec is not None:
        _check_first_row(rows[0].line, names, has_header, spec, is_stated=bool(stated))

    # A lone column has no separator, so what looks like one is a part of its values.
    width = len(names) if spec is None or has_header else _width_of(spec)
    if not stated and width == 1 and (separator == "," or spec is None):
        rows, names = _rows(text, "," if _QUOTED.search(text) else "\0"), names[:1]
    elif not stated and width is None and separator == "," and len(names) <= 2:
        _refuse_pairs(text)
    table = _Table(rows[spec is None or has_header :], len(names), separator)
    if spec is not None:
        return _shaped(np.stack([table.column(i, spec) for i in range(len(names))], 1), spec)
    columns = {name: table.column(index, inputs[name]) for index, name in enumerate(names)}
    return {
        n: it if inputs[n].shape is None else _shaped(it[:, None], inputs[n])
        for n, it in columns.items()
    }


def _decoded(data: bytes) -> str:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeError:
        raise InvalidArgumentError("it is not UTF-8; save it as that") from None


def _first_line(text: str) -> str:
    return re.split(r"[\r\n]", text.lstrip(), maxsplit=1)[0]


def _separator_of(text: str, inputs: Collection[str]) -> str:
    """Below a header of inputs there may be text, whose tabs and semicolons mean nothing."""
    for separator in ",;\t":
        names = _first_line(text).split(separator)
        if len(names) > 1 and all(name.strip('" ') in inputs for name in names):
            return separator
    bare = _QUOTED.sub("", text)
    return next((each for each in "\t;" if each in bare), ",")


def _rows(text: str, separator: str) -> list[_Row]:
    """Without the rows that are empty, nor the columns at the right that are."""
    is_spaced = f"{separator} " in _first_line(text)
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_spaced, strict=True)
    try:
        # `[""]` is from a quoted empty string, as an empty line gives no cell at all.
        rows = [_Row(reader.line_num, it) for it in reader if "".join(it).strip() or it == [""]]
    except csv.Error as error:
        raise InvalidArgumentError(f"line {reader.line_num}: {error}") from None
    if not rows:
        raise InvalidArgumentError("it is empty")
    ends = (at + 1 for row in rows for at, cell in enumerate(row.cells) if cell.strip())
    width = max(ends, default=1)
    return [_Row(line, cells[:width]) for line, cells in rows]


def _names_inputs(line: int, names: list[str], inputs: Collection[str]) -> bool:
    """Whether the first row says which input each column is for. It may not do so by halves."""
    if not {name.casefold() for name in names} & {name.casefold() for name in inputs}:
        return False
    if strangers := [name for name in names if name not in inputs]:
        hint = suggest(strangers[0], inputs) or f"; the inputs are {list(inputs)}"
        raise InvalidArgumentError(f"line {line} names inputs, but also {strangers}{hint}")
    if len(set(names)) < len(names):
        raise InvalidArgumentError(f"line {line} names an input twice")
    return True


def _check_first_row(
    line: int, names: list[str], has_header: bool, spec: TensorSpec, is_stated: bool
) -> None:
    """Of a table that is all for one input."""
    if spec.dtype is dtypes.string:
        raise InvalidArgumentError("text needs a first row with the name of each column's input")
    if has_header and not names[0]:
        raise InvalidArgumentError(f"line {line} has no name for the first column; is it an index?")
    if len(names) > 1 and names == list(map(str, range(len(names)))) and not is_stated:
        raise InvalidArgumentError(
            f"line {line} may be a header of column numbers; remove it, or else start the file "
            "with a line such as `sep=,`"
        )


def _refuse_pairs(text: str) -> None:
    if "," in text and all(map(_WHOLE_OR_PAIR.fullmatch, text.split())):
        raise InvalidArgumentError(
            "its commas may be decimal points or separators; start the file with a line `sep=;` "
            "for the first, or `sep=,` for the second"
        )


def _width_of(spec: TensorSpec) -> int | None:
    """How many values a row of the input has. A vector may be given as a row or as a column."""
    if spec.shape is None or len(spec.shape) == 1:
        return None
    return element_count(spec.shape[1:])


def _shaped(matrix: np.ndarray, spec: TensorSpec) -> np.ndarray:
    """What does not fit is left as it is, for the session to refuse."""
    if spec.shape is None:
        return matrix
    if len(spec.shape) <= 1 and 1 in matrix.shape:
        return matrix.reshape(() if not spec.shape and matrix.size == 1 else -1)
    if len(spec.shape) > 2 and _width_of(spec) == matrix.shape[1]:
        return matrix.reshape([len(matrix), *(size or 0 for size in spec.shape[1:])])
    return matrix


class _Table:
    def __init__(self, rows: list[_Row], width: int, separator: str) -> None:
        if not rows:
            raise InvalidArgumentError("it has no row after its header")
        for line, cells in rows:
            if len(cells) != width:
                raise InvalidArgumentError(f"line {line} has {len(cells)} values, not {width}")
        self._rows = rows
        # Spreadsheets separate by semicolons where the decimal point is a comma.
        self._usual_point = "," if separator == ";" else "."
        numbers = (cell.strip() for row in rows for cell in row.cells)
        self._sure_points = {
            point
            for cell in numbers
            if _NUMBER.fullmatch(cell) and not _GROUPED.fullmatch(cell)
            for point in ".,"
            if point in cell
        }

    def column(self, index: int, spec: TensorSpec) -> np.ndarray:
        """As Python's own objects, so that a long integer stays exact."""
        cells = ((row.line, row.cells[index]) for row in self._rows)
        if spec.dtype is dtypes.string:
            return np.array([cell for _, cell in cells], object)
        is_whole = spec.dtype is not None and spec.dtype.kind == "int"
        return np.array([self._number(line, cell, is_whole) for line, cell in cells], object)

    def _number(self, line: int, given: str, is_whole: bool) -> bool | int | float:
        cell = given.strip().replace("\N{MINUS SIGN}", "-")
        if cell.lower() in _TRUTHS:
            return _TRUTHS[cell.lower()]
        if not _NUMBER.fullmatch(cell) or len(cell) > _MAX_DIGITS:
            raise InvalidArgumentError(f"line {line} has {reprlib.repr(given)}, not a number")
        if _GROUPED.fullmatch(cell) and {cell[-4]} != (self._sure_points or {self._usual_point}):
            raise InvalidArgumentError(
                f"line {line} has {given!r}, which may be a fraction or have a mark for thousands; "
                "write it without that mark, or with a 0 at its end"
            )
        if cell.lstrip("+-").isdigit():
            return int(cell)
        cell = cell.replace(",", ".")
        if is_whole and 2**52 <= abs(float(cell)) <= 2**64:  # where a float would round it
            exact = Fraction(cell)
            if exact.denominator != 1:
                raise InvalidArgumentError(f"line {line} has {given!r}, not a whole number")
            return int(exact)
        return float(cell)
