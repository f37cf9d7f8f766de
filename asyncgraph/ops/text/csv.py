"""Lines of comma-separated values."""

import itertools
from collections.abc import Iterator

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import INDEX, STRING, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import over_last_axes
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import unwrapped
from asyncgraph.ops._rules import require_single
from asyncgraph.ops.text._strings import as_bytes, listed, parsed, shown
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

_QUOTE = b'"'


def _fields(line: bytes, delimiter: bytes, has_quotes: bool) -> Iterator[bytes]:
    """Lazily, as whatever follows the last field that is wanted may be malformed."""
    position = 0
    while position < len(line):
        first = line[position : position + 1]
        if first in b"\r\n":
            position += 1
            continue
        if has_quotes and first == _QUOTE:
            end = _closing_quote(line, position + 1, delimiter)
            yield line[position + 1 : end].replace(b'""', _QUOTE)
            position = end + 2
        else:
            end = line.find(delimiter, position)
            field = line[position:] if end < 0 else line[position:end]
            if b"\n" in field or b"\r" in field or (has_quotes and _QUOTE in field):
                raise InvalidArgumentError(f"needs quotes around the field {shown(field)}")
            yield field
            position += len(field) + 1
    if line.endswith(delimiter):
        yield b""


def _closing_quote(line: bytes, position: int, delimiter: bytes) -> int:
    while (position := line.find(_QUOTE, position)) >= 0:
        following = line[position + 1 : position + 2]
        if following in (b"", delimiter):
            return position
        if following != _QUOTE:
            break
        position += 2
    raise InvalidArgumentError(f"has a quote with no partner in {shown(line)}")


def _csv_shape(
    records: TensorSpec,
    record_defaults: list[TensorSpec],
    *,
    field_delim: str,
    select_cols: tuple[int, ...],
) -> Shape:
    if len(as_bytes(field_delim)) != 1:
        raise InvalidArgumentError(f"needs one byte as its delimiter, not {shown(field_delim)}")
    if select_cols and len(select_cols) != len(record_defaults):
        raise InvalidArgumentError(
            f"selects {len(select_cols)} columns but has {len(record_defaults)} defaults"
        )
    if any(a >= b for a, b in itertools.pairwise((-1, *select_cols))):
        raise InvalidArgumentError(f"needs rising columns from 0 up, not {shown(select_cols)}")
    for default in record_defaults:
        if default.shape != (0,):
            require_single(default, "record_defaults", max_rank=1)
    return records.shape


@op(
    "DecodeCSV",
    "records: string, record_defaults: *OUT_TYPE -> output: *OUT_TYPE",
    OUT_TYPE=INDEX | STRING | only(dtypes.float32, dtypes.float64),
    shape=_csv_shape,
    cost=50,
    batch=over_last_axes(0),
)
def decode_csv(
    records: Value,
    record_defaults: list[Value],
    *,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: tuple[int, ...] = (),
    OUT_TYPE: tuple[DType, ...],
) -> list[Value]:
    """A tensor for each column. One whose default is an empty vector needs a value in each line."""
    delimiter, blanks, wanted = as_bytes(field_delim), (b"", as_bytes(na_value)), set(select_cols)
    table = np.empty((records.size, len(record_defaults)), object)
    for row, line in enumerate(listed(records)):
        found = _fields(line, delimiter, use_quote_delim)
        if select_cols:
            numbered = zip(range(select_cols[-1] + 1), found, strict=False)
            found = (field for column, field in numbered if column in wanted)
        fields = list(found)
        if len(fields) != len(record_defaults):
            raise InvalidArgumentError(
                f"needs {len(record_defaults)} fields, not the {len(fields)} of {shown(line)}"
            )
        table[row] = fields

    columns = []
    for index, (texts, default) in enumerate(zip(table.T, record_defaults, strict=True)):
        is_blank = np.fromiter((text in blanks for text in texts), np.bool_)
        column = np.empty(len(texts), default.dtype)
        column[~is_blank] = parsed(texts[~is_blank], OUT_TYPE[index])
        if is_blank.any():
            if not default.size:
                raise InvalidArgumentError(f"lacks field {index} in record {is_blank.argmax()}")
            column[is_blank] = default.ravel()
        columns.append(unwrapped(column.reshape(records.shape)))
    return columns
