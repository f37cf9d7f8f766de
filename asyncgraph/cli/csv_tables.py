"""Reading CSV as people and spreadsheets save it. What could mean two things is refused."""

import csv
import io
import itertools
import re
import textwrap
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph.cli import csv_headers as headers
from asyncgraph.cli.csv_cells import decimal_marks, read_cell
from asyncgraph.cli.csv_headers import Row
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.shapes import element_count

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"? *(?![^\r\n])')  # as Excel reads it
_QUOTED = re.compile(r'"[^"]*"')
_WHOLE_OR_PAIR = re.compile(r"[+-]?[0-9]+(?:,[0-9]+(?:[eE][+-]?[0-9]+)?)?")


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
    top = headers.top_row(rows, inputs)
    keys = headers.inputs_named_by(top, inputs)
    specs = {at: inputs[key] for at, key in keys.items()}
    spec = specs[min(specs)] if keys else wanted()
    is_text, is_wide = spec.dtype is dtypes.string, (_width_of(spec) or 0) > 1
    if not keys:
        if is_text:
            raise InvalidArgumentError("text needs a first row that names each column's input")
        headers.check_by_position(top, is_wide, is_stated=bool(stated))
    headers.check_titles(rows, top, is_sure=not is_text and (bool(keys) or is_wide))
    has_header = bool(keys) or headers.is_header(top)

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
    for line, separator in itertools.product(text.splitlines()[: headers.MAX_TITLES], ",;\t"):
        if sum(bool(headers.input_named(name, inputs)) for name in line.split(separator)) > 1:
            return separator
    last_rows = "".join(list(filter(str.strip, _QUOTED.sub("", text).splitlines()))[-2:])
    return next((each for each in "\t;" if each in last_rows), ",")


def _rows(text: str, separator: str, is_spaced: bool = False) -> list[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_spaced, strict=True)
    try:
        parsed = ((cells, list(filter(None, map(str.strip, cells)))) for cells in reader)
        # `[""]` is from a quoted empty string, as an empty line gives no cell at all.
        return [Row(reader.line_num, it, full, not full and it != [""]) for it, full in parsed]
    except csv.Error as error:
        raise InvalidArgumentError(f"line {reader.line_num}: {error}") from None


def _indexes(first: Row, rows: list[Row]) -> range:
    """Of the columns, without the empty ones at the right."""
    width = max((at + 1 for at, cell in enumerate(first.cells) if cell.strip()), default=1)
    for line, cells, *_ in rows:
        if len(cells) < width or "".join(cells[width:]).strip():
            raise InvalidArgumentError(f"line {line} has {len(cells)} values, not {width}")
    return range(width)


def _columns(rows: list[Row], specs: Mapping[int, TensorSpec], separator: str) -> list[np.ndarray]:
    """As Python's own objects, so that a long integer stays exact."""
    numeric = [at for at, spec in specs.items() if spec.dtype is not dtypes.string]
    numbers = (row.cells[at].strip() for at in numeric for row in rows)
    # Spreadsheets separate by semicolons where the decimal point is a comma.
    marks = decimal_marks(numbers) or {"," if separator == ";" else "."}
    return [
        np.array([read_cell(row.cells[at], spec.dtype, marks, row.line) for row in rows], object)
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
