"""The diagonals of matrices: taking them out, putting them in, and keeping a band of them.

Diagonal 0 is the main one, and positive numbers lie above it. `k` is one such number, or the lowest
and the highest of a band. A band is packed as a row for each diagonal, from the highest down, and
`align` says at which end of its row a shorter diagonal lies: first for those above the main one,
then for those below.
"""

import functools
import math
from typing import Any, Literal, TypeAlias

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, require_shared
from asyncgraph.graph.signature import COMPLEX, FLOAT, INDEX, INDEX64
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, follow, in_place, over_last_axes, rank_of
from asyncgraph.ops._define import moving_op
from asyncgraph.ops._handles import zeros
from asyncgraph.ops._rules import host_value, require_scalars, with_rank, with_rank_at_least
from asyncgraph.shapes import Dim, Dims, Shape, format_shape, merge_shapes
from asyncgraph.values import Value

Align: TypeAlias = Literal["LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT"]
Offsets: TypeAlias = int | list[int]
Band: TypeAlias = tuple[int, int]  # the lowest and the highest diagonal

_MAIN = (0, 0)
_MAKE = (
    "diagonal: T, host k: int32, host num_rows: int32, host num_cols: int32, padding_value: T"
    " -> output: T"
)
_TAKE = "input: T, host k: int32, padding_value: T -> diagonal: T"
_SET = "input: T, diagonal: T, host k: int32 -> output: T"

_diagonal_op = functools.partial(moving_op, cost=3)


def _diag_shape(diagonal: TensorSpec) -> Shape:
    shape = with_rank_at_least(diagonal, 1, "diagonal")
    return None if shape is None else shape + shape


@_diagonal_op("Diag", "diagonal: T -> output: T", T=FLOAT | COMPLEX | INDEX, shape=_diag_shape)
def diag(diagonal: Value) -> Value:
    """A tensor of twice the rank, with `diagonal` where both halves of the index agree."""
    return np.diagflat(diagonal).reshape(diagonal.shape * 2)


def _diag_part_shape(input: TensorSpec) -> Shape:
    shape = with_rank_at_least(input, 2, "input")
    if shape is None:
        return None
    half = len(shape) // 2
    return merge_shapes(shape[:half], shape[half:])


@_diagonal_op(
    "DiagPart", "input: T -> diagonal: T", T=FLOAT | COMPLEX | INDEX, shape=_diag_part_shape
)
def diag_part(input: Value) -> Value:
    """The elements where both halves of the index agree: the inverse of `diag`."""
    shape = input.shape[: input.ndim // 2]
    return np.ravel(input)[:: math.prod(shape) + 1].reshape(shape).copy()


def _as_band(k: Offsets) -> Band:
    return (k, k) if isinstance(k, int) else (k[0], k[-1])


def _known_band(k: TensorSpec) -> Band | None:
    if k.shape not in (None, (), (None,), (1,), (2,)):
        raise InvalidArgumentError(
            f"needs one or two numbers as 'k', not the shape {format_shape(k.shape)}"
        )
    if (given := host_value(k)) is None:
        return None
    lowest, highest = _as_band(given)
    if lowest > highest:
        raise InvalidArgumentError(f"needs the lower diagonal first in 'k', not {given}")
    return lowest, highest


def _packed_dims(rows: Dim, columns: Dim, band: Band) -> Dims:
    """The last one or two sizes of the tensor that holds this band of a matrix."""
    lowest, highest = band
    is_too_low = lowest < 0 and rows is not None and -lowest >= rows
    is_too_high = highest > 0 and columns is not None and highest >= columns
    if is_too_low or is_too_high:
        raise InvalidArgumentError(
            f"has no diagonals {lowest} to {highest} in {format_shape((rows, columns))}"
        )
    length = None
    if rows is not None and columns is not None:
        length = min(rows + min(highest, 0), columns - max(lowest, 0))
    return (length,) if lowest == highest else (highest - lowest + 1, length)


def _band_places(rows: int, columns: int, band: Band, align: Align) -> tuple[Any, Any]:
    """Indices for the elements of a band: into the packed diagonals, and into the matrices."""
    lowest, highest = band
    offsets = np.arange(highest, lowest - 1, -1)[:, None]
    first_rows, first_columns = np.maximum(-offsets, 0), np.maximum(offsets, 0)
    lengths = np.minimum(rows - first_rows, columns - first_columns)
    longest = lengths.max()
    is_at_right = np.where(offsets > 0, align.startswith("RIGHT"), align.endswith("RIGHT"))
    steps = np.arange(longest) - is_at_right * (longest - lengths)
    is_used = (steps >= 0) & (steps < lengths)
    in_matrices = (..., (first_rows + steps)[is_used], (first_columns + steps)[is_used])
    return (..., is_used[0] if lowest == highest else is_used), in_matrices


def _with_band(matrices: Value, diagonal: Value, band: Band, align: Align) -> Value:
    """Write the diagonals into `matrices`, which must be a fresh array."""
    if matrices.size and diagonal.size:
        rows, columns = matrices.shape[-2:]
        in_packed, in_matrices = _band_places(rows, columns, band, align)
        matrices[in_matrices] = diagonal[in_packed]
    return matrices


def _matrix_dims(length: int, band: Band, rows: int, columns: int) -> tuple[int, int]:
    """The sizes of a matrix whose band has this longest diagonal. -1 leaves a size open."""
    least_rows, least_columns = length - min(band[1], 0), length + max(band[0], 0)
    if rows == columns == -1:
        return (max(least_rows, least_columns),) * 2
    rows = least_rows if rows == -1 else rows
    columns = least_columns if columns == -1 else columns
    if min(rows - least_rows, columns - least_columns) != 0:
        raise InvalidArgumentError(
            f"cannot make {rows} rows and {columns} columns of diagonals that fill "
            f"{least_rows} and {least_columns}"
        )
    return rows, columns


def _made_shape(
    diagonal: TensorSpec,
    k: TensorSpec,
    num_rows: TensorSpec,
    num_cols: TensorSpec,
    padding_value: TensorSpec,
) -> Shape:
    require_scalars(num_rows=num_rows, num_cols=num_cols, padding_value=padding_value)
    band = _known_band(k)
    count = 1 if band is None else band[1] - band[0] + 1
    shape = with_rank_at_least(diagonal, min(count, 2), "diagonal")
    if shape is None or band is None:
        return None
    if count > 1 and shape[-2] not in (None, count):
        raise InvalidArgumentError(f"needs {count} diagonals, not {shape[-2]}")
    batch, length = shape[: -min(count, 2)], shape[-1]
    rows, columns = host_value(num_rows), host_value(num_cols)
    if length is None or rows is None or columns is None:
        return (*batch, *(None if size is None or size < 0 else size for size in (rows, columns)))
    return (*batch, *_matrix_dims(length, band, rows, columns))


def _made(
    diagonal: Value, k: Offsets, rows: int, columns: int, padding: Value, align: Align
) -> Value:
    band = _as_band(k)
    batch = diagonal.shape[: -1 if band[0] == band[1] else -2]
    shape = batch + _matrix_dims(diagonal.shape[-1], band, rows, columns)
    return _with_band(np.full(shape, padding, diagonal.dtype), diagonal, band, align)


def _made_batch(diagonal: BatchFact, *others: BatchFact, outputs: Outputs) -> BatchFact:
    require_shared(*others)
    shape = outputs[0].shape
    return follow(shape, in_place(diagonal, range(len(shape or ()) - 2, rank_of(diagonal))))


@_diagonal_op("MatrixDiagV3", _MAKE, shape=_made_shape, batch=_made_batch)
def matrix_diag(
    diagonal: Value,
    k: Offsets,
    num_rows: int,
    num_cols: int,
    padding_value: Value,
    *,
    align: Align = "RIGHT_LEFT",
) -> Value:
    """Matrices with the diagonals `k`, and `padding_value` elsewhere. A size of -1 is inferred."""
    return _made(diagonal, k, num_rows, num_cols, padding_value, align)


@_diagonal_op("MatrixDiagV2", _MAKE, shape=_made_shape)
def _matrix_diag_v2(
    diagonal: Value, k: Offsets, num_rows: int, num_cols: int, padding_value: Value
) -> Value:
    return _made(diagonal, k, num_rows, num_cols, padding_value, "LEFT_LEFT")


def _square_shape(diagonal: TensorSpec) -> Shape:
    shape = with_rank_at_least(diagonal, 1, "diagonal")
    return None if shape is None else shape + shape[-1:]


@_diagonal_op(
    "MatrixDiag", "diagonal: T -> output: T", shape=_square_shape, aliases=("BatchMatrixDiag",)
)
def _matrix_diag_v1(diagonal: Value) -> Value:
    return _made(diagonal, 0, -1, -1, zeros((), diagonal.dtype), "LEFT_LEFT")


def _packed_shape(input: TensorSpec, band: Band | None) -> Shape:
    shape = with_rank_at_least(input, 2, "input")
    if shape is None or band is None:
        return None
    return shape[:-2] + _packed_dims(shape[-2], shape[-1], band)


def _taken_shape(input: TensorSpec, k: TensorSpec, padding_value: TensorSpec) -> Shape:
    with_rank(padding_value, 0, "padding_value")
    return _packed_shape(input, _known_band(k))


def _taken(input: Value, k: Offsets, padding: Value, align: Align) -> Value:
    band = _as_band(k)
    if band[0] == band[1]:
        return input.diagonal(band[0], -2, -1).copy()
    rows, columns = input.shape[-2:]
    packed = np.full(input.shape[:-2] + _packed_dims(rows, columns, band), padding, input.dtype)
    if packed.size:
        in_packed, in_matrices = _band_places(rows, columns, band, align)
        packed[in_packed] = input[in_matrices]
    return packed


@_diagonal_op("MatrixDiagPartV3", _TAKE, shape=_taken_shape, batch=over_last_axes(2))
def matrix_diag_part(
    input: Value, k: Offsets, padding_value: Value, *, align: Align = "RIGHT_LEFT"
) -> Value:
    """The diagonals `k` of each matrix, the shorter ones filled up with `padding_value`."""
    return _taken(input, k, padding_value, align)


@_diagonal_op("MatrixDiagPartV2", _TAKE, shape=_taken_shape)
def _matrix_diag_part_v2(input: Value, k: Offsets, padding_value: Value) -> Value:
    return _taken(input, k, padding_value, "LEFT_LEFT")


def _main_diagonal_shape(input: TensorSpec) -> Shape:
    return _packed_shape(input, _MAIN)


@_diagonal_op(
    "MatrixDiagPart",
    "input: T -> diagonal: T",
    shape=_main_diagonal_shape,
    aliases=("BatchMatrixDiagPart",),
)
def _matrix_diag_part_v1(input: Value) -> Value:
    return _taken(input, 0, None, "LEFT_LEFT")


def _shape_with_band(input: TensorSpec, diagonal: TensorSpec, band: Band | None) -> Shape:
    with_rank_at_least(diagonal, 1, "diagonal")
    packed = merge_shapes(_packed_shape(input, band), diagonal.shape)
    if packed is None or band is None:
        return input.shape
    matrix = (None, None) if input.shape is None else input.shape[-2:]
    return packed[: -1 if band[0] == band[1] else -2] + matrix


def _set_shape(input: TensorSpec, diagonal: TensorSpec, k: TensorSpec) -> Shape:
    return _shape_with_band(input, diagonal, _known_band(k))


@_diagonal_op("MatrixSetDiagV3", _SET, shape=_set_shape)
def matrix_set_diag(
    input: Value, diagonal: Value, k: Offsets, *, align: Align = "RIGHT_LEFT"
) -> Value:
    """`input` with its diagonals `k` replaced by ones packed as `matrix_diag_part` gives them."""
    return _with_band(input.copy(), diagonal, _as_band(k), align)


@_diagonal_op("MatrixSetDiagV2", _SET, shape=_set_shape)
def _matrix_set_diag_v2(input: Value, diagonal: Value, k: Offsets) -> Value:
    return _with_band(input.copy(), diagonal, _as_band(k), "LEFT_LEFT")


def _set_main_shape(input: TensorSpec, diagonal: TensorSpec) -> Shape:
    return _shape_with_band(input, diagonal, _MAIN)


@_diagonal_op(
    "MatrixSetDiag",
    "input: T, diagonal: T -> output: T",
    shape=_set_main_shape,
    aliases=("BatchMatrixSetDiag",),
)
def _matrix_set_diag_v1(input: Value, diagonal: Value) -> Value:
    return _with_band(input.copy(), diagonal, _MAIN, "LEFT_LEFT")


def _band_part_shape(input: TensorSpec, num_lower: TensorSpec, num_upper: TensorSpec) -> Shape:
    require_scalars(num_lower=num_lower, num_upper=num_upper)
    return with_rank_at_least(input, 2, "input")


def _band_part(input: Value, below: int, above: int) -> Value:
    rows, columns = input.shape[-2:]
    if below > rows or above > columns:
        raise InvalidArgumentError(
            f"cannot keep {below} lower and {above} upper diagonals of [{rows}, {columns}]"
        )
    if not input.size:
        return input
    is_kept = np.tri(rows, columns, columns if above < 0 else above, bool)
    if below >= 0:
        is_kept &= ~np.tri(rows, columns, -below - 1, bool)
    return np.where(is_kept, input, zeros((), input.dtype))


@_diagonal_op(
    "MatrixBandPart",
    "input: T, num_lower: Tindex, num_upper: Tindex -> band: T",
    Tindex=INDEX64,
    shape=_band_part_shape,
    batch=over_last_axes(2, keeps_shape=True),
)
def matrix_band_part(input: Value, num_lower: Value, num_upper: Value) -> Value:
    """Matrices with zeros beyond so many diagonals below and above the main one (-1 for all)."""
    return _band_part(input, int(num_lower), int(num_upper))


@_diagonal_op(
    "BatchMatrixBandPart",
    "input: T, num_lower: int64, num_upper: int64 -> band: T",
    shape=_band_part_shape,
)
def _batch_matrix_band_part(input: Value, num_lower: Value, num_upper: Value) -> Value:
    return _band_part(input, int(num_lower), int(num_upper))
