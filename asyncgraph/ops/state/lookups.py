"""Filling, changing and reading lookup tables."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph.costs import HEAVY
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError, OutOfRangeError, UnimplementedError, prefixed
from asyncgraph.formats.files import read_file
from asyncgraph.graph.batch_facts import BatchFact, UnprovedError, require_shared
from asyncgraph.graph.context import KernelContext
from asyncgraph.graph.registry import Trait
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, follow, in_place, rank_of, shared_only
from asyncgraph.ops._define import Builder, Decorator, op
from asyncgraph.ops._handles import DATA, unwrapped
from asyncgraph.ops._rules import held_shapes, scalar, with_rank, with_rank_at_least
from asyncgraph.ops.state._tables import KEY, HashTable, Table, opened
from asyncgraph.ops.state.variables import Variable, named_resource
from asyncgraph.ops.text._strings import as_bytes, parsed, shown
from asyncgraph.shapes import Shape, merge_shapes
from asyncgraph.values import Handle, Value

_WHOLE_LINE = -2
_LINE_NUMBER = -1


def _table_op(name: str, signature: str, **options: Any) -> Decorator:
    """Define both versions of an op that takes a table, and then what `signature` lists."""

    def define(kernel: Callable[..., Any]) -> Builder:
        @functools.wraps(kernel)
        def by_name(table_handle: Variable, *inputs: Value, **attrs: Any) -> Any:
            return kernel(named_resource(table_handle), *inputs, **attrs)

        op(name, f"ref table_handle: string, {signature}", **options)(by_name)
        second = op(f"{name}V2", f"table_handle: resource, {signature}", stateful=True, **options)
        return second(kernel)

    return define


def _fill_shape(table_handle: TensorSpec, keys: TensorSpec, values: TensorSpec) -> Shape:
    return merge_shapes(with_rank(keys, 1, "keys"), with_rank(values, 1, "values"))


@_table_op(
    "InitializeTable",
    "keys: Tkey, values: Tval ->",
    Tkey=KEY,
    Tval=DATA,
    shape=_fill_shape,
    cost=100,
    traits=Trait.FILLS_TABLE,
)
def initialize_table(
    table_handle: Handle,
    keys: Value,
    values: Value,
    *,
    Tkey: DType,
    Tval: DType,
    context: KernelContext,
) -> None:
    """Fill a table that is not mutable from a vector of keys and a vector of their values."""
    opened(table_handle, Tkey, Tval, kind=HashTable).restore(keys, values, context)


def _file_shape(
    table_handle: TensorSpec,
    filename: TensorSpec,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: str,
) -> Shape:
    if len(as_bytes(delimiter)) != 1:
        raise InvalidArgumentError(f"needs one byte as its delimiter, not {shown(delimiter)}")
    if min(key_index, value_index) < _WHOLE_LINE or vocab_size < -1:
        raise InvalidArgumentError("needs indices of -2 or more, and a size of -1 or more")
    return with_rank(filename, 0, "filename")


def _lines(data: bytes, count: int) -> list[bytes]:
    lines = data.replace(b"\r", b"").split(b"\n")
    if not lines[-1]:
        lines.pop()
    if len(lines) < count:
        raise InvalidArgumentError(f"has {len(lines)} lines where {count} are needed")
    if count >= 0:
        del lines[count:]
    if not lines:
        raise OutOfRangeError("has no lines")
    if b"" in lines:
        raise InvalidArgumentError(f"has nothing in line {lines.index(b'') + 1}")
    return lines


def _column(lines: list[bytes], index: int, dtype: DType, delimiter: bytes, offset: int) -> Value:
    if index == _LINE_NUMBER:
        if dtype is not dtypes.int64:
            raise InvalidArgumentError(f"has line numbers of int64, not {dtype}")
        return np.arange(len(lines), dtype=np.int64) + offset
    if dtype.kind not in ("string", "int", "float"):
        raise InvalidArgumentError(f"cannot be read as {dtype}")
    if index == _WHOLE_LINE:
        return parsed(lines, dtype)
    try:
        return parsed((line.split(delimiter)[index] for line in lines), dtype)
    except IndexError:
        raise InvalidArgumentError(f"has a line that lacks column {index}") from None


@_table_op(
    "InitializeTableFromTextFile",
    "filename: string ->",
    shape=_file_shape,
    cost=HEAVY,
    traits=Trait.FILLS_TABLE | Trait.READS_FILE,
)
def initialize_table_from_text_file(
    table_handle: Handle,
    filename: Value,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int = -1,
    delimiter: str = "\t",
    offset: int = 0,
    context: KernelContext,
) -> None:
    """Fill a table with an entry for each line of a file, unless it is filled already.

    An index is a column, -1 for the line's number counted from `offset`, or -2 for the whole line.
    """
    table = opened(table_handle, kind=HashTable)
    if table.is_filled:
        return
    path = context.files.for_reading(filename.item())
    data = read_file(path)
    with prefixed(f"{path}: "):
        lines = _lines(data, vocab_size)
        keys = _column(lines, key_index, table.key.dtype, as_bytes(delimiter), offset)
        values = _column(lines, value_index, table.value.dtype, as_bytes(delimiter), offset)
        table.restore(keys, values, context)


def _import_shape(table_handle: TensorSpec, keys: TensorSpec, values: TensorSpec) -> Shape:
    key_shape, shape = with_rank_at_least(keys, 1, "keys"), with_rank_at_least(values, 1, "values")
    return merge_shapes(key_shape and key_shape[:1], shape and shape[:1])


_entries_op = functools.partial(
    _table_op, signature="keys: Tin, values: Tout ->", Tin=KEY, Tout=DATA, traits=Trait.FILLS_TABLE
)


@_entries_op("LookupTableImport", shape=_import_shape, cost=100)
def lookup_table_import(
    table_handle: Handle,
    keys: Value,
    values: Value,
    *,
    Tin: DType,
    Tout: DType,
    context: KernelContext,
) -> None:
    """Make a table of any kind hold just these entries, as `lookup_table_export` gives them."""
    opened(table_handle, Tin, Tout, kind=Table).restore(keys, values, context)


@_entries_op("LookupTableInsert", shape=scalar, cost=50)
def lookup_table_insert(
    table_handle: Handle,
    keys: Value,
    values: Value,
    *,
    Tin: DType,
    Tout: DType,
    context: KernelContext,
) -> None:
    """Set the value of each key in a mutable table."""
    opened(table_handle, Tin, Tout, kind=Table).insert(keys, values, context)


@op(
    "LookupTableRemoveV2",
    "table_handle: resource, keys: Tin ->",
    Tin=KEY,
    shape=scalar,
    cost=50,
    stateful=True,
)
def lookup_table_remove(
    table_handle: Handle, keys: Value, *, Tin: DType, context: KernelContext
) -> None:
    """Remove from a mutable table those of the keys that it has."""
    opened(table_handle, Tin, kind=Table).remove(keys, context)


def _find_shape(table_handle: TensorSpec, keys: TensorSpec, default_value: TensorSpec) -> Shape:
    # Only a scalar default shows that the table's values are scalars.
    return keys.shape if default_value.shape == () else None


def _found(table_handle: TensorSpec, keys: TensorSpec, default_value: TensorSpec) -> Shape:
    key, value = held_shapes(table_handle, 2)
    if key is None or value is None or keys.shape is None:
        return _find_shape(table_handle, keys, default_value)
    return keys.shape[: len(keys.shape) - len(key)] + value


def _find_batch(
    table_handle: BatchFact, keys: BatchFact, default_value: BatchFact, *, outputs: Outputs
) -> BatchFact:
    require_shared(table_handle, default_value)
    shape = outputs[0].shape
    if keys.is_shared:
        return BatchFact(shape)
    if shape is not None and len(shape) != rank_of(keys) + rank_of(default_value):
        raise UnprovedError("has keys that are vectors, or a default for each key")
    return follow(shape, in_place(keys))


@_table_op(
    "LookupTableFind",
    "keys: Tin, default_value: Tout -> values: Tout",
    Tin=KEY,
    Tout=DATA,
    shape=_find_shape,
    refined=_found,
    cost=15,
    sized_by_data=True,
    batch=_find_batch,
    traits=Trait.READ_ONLY,
)
def lookup_table_find(
    table_handle: Handle, keys: Value, default_value: Value, *, Tin: DType, Tout: DType
) -> Value:
    """The value of each key, or the default if it has none: one for all keys, or one for each."""
    table = opened(table_handle, Tin, Tout, kind=Table)
    if table.key.shape and not default_value.ndim:  # The shape rule took each element for a key.
        raise UnimplementedError("needs a default for each key when the keys are vectors")
    return unwrapped(table.find(keys, default_value))


@_table_op(
    "LookupTableSize",
    "-> size: int64",
    shape=scalar,
    cost=0,
    batch=shared_only,
    traits=Trait.READ_ONLY,
)
def lookup_table_size(table_handle: Handle) -> Value:
    """The number of keys, which is 0 until the table is filled."""
    return np.int64(len(opened(table_handle, kind=Table).entries))


@_table_op(
    "LookupTableExport",
    "-> keys: Tkeys, values: Tvalues",
    Tkeys=KEY,
    Tvalues=DATA,
    shape=None,
    traits=Trait.READ_ONLY,
)
def lookup_table_export(
    table_handle: Handle, *, Tkeys: DType, Tvalues: DType
) -> tuple[Value, Value]:
    """All the keys and their values. A dense table gives a row of each for every bucket."""
    return opened(table_handle, Tkeys, Tvalues, kind=Table).exported()
