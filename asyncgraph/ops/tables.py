"""Lookup tables, which are filled once and then last as long as the session."""

import functools
import itertools
import reprlib
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import FailedPreconditionError, InvalidArgumentError
from asyncgraph.graph.context import KernelContext
from asyncgraph.graph.node import Node
from asyncgraph.graph.signature import INDEX, STRING
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import Builder, op
from asyncgraph.ops._handles import DATA, scalar, unwrapped, wrong_kind
from asyncgraph.ops._rules import with_rank
from asyncgraph.ops.variables import ResourceName, Variable, named_resource
from asyncgraph.shapes import Shape, merge_shapes
from asyncgraph.values import Handle, Value

__all__ = [
    "hash_table",
    "initialize_table",
    "lookup_table_find",
    "lookup_table_import",
    "lookup_table_size",
]

_KEY = INDEX | STRING


class _Entries(dict[Any, Any]):
    @functools.cached_property
    def nbytes(self) -> int:
        return sum(map(sys.getsizeof, itertools.chain([self], self, self.values())))


class HashTable(Handle):
    """`entries` is set once and never edited, so reading it needs no lock."""

    def __init__(self, key_dtype: DType, value_dtype: DType) -> None:
        self.dtypes = key_dtype, value_dtype
        self.entries: _Entries | None = None

    def holdings(self) -> Iterable[Any]:
        return () if self.entries is None else (self.entries,)

    def fill(self, keys: Value, values: Value, context: KernelContext) -> None:
        """Filling it again with the same entries does nothing, so an init op may run twice."""
        entries = _Entries()
        for key, value in zip(keys.tolist(), values.tolist(), strict=True):
            if not _is_same(entries.setdefault(key, value), value):
                raise FailedPreconditionError(f"has two values for the key {reprlib.repr(key)}")

        def install() -> dict[Any, Any]:
            if self.entries is None:
                self.entries = entries
            return self.entries

        held = context.commit(install)
        if held is not entries and not _have_same_entries(held, entries):
            raise FailedPreconditionError("fills a table that already has other entries")


def _is_same(a: Any, b: Any) -> bool:
    return bool(a == b or (a != a and b != b))  # NaN differs from itself.


def _have_same_entries(a: dict[Any, Any], b: dict[Any, Any]) -> bool:
    return a.keys() == b.keys() and all(_is_same(value, b[key]) for key, value in a.items())


def _opened(handle: Handle, *dtypes: DType) -> HashTable:
    if not isinstance(handle, HashTable):
        raise wrong_kind(handle, HashTable)
    if dtypes and dtypes != handle.dtypes:
        raise InvalidArgumentError(
            "needs a table from {} to {}, not one from {} to {}".format(*dtypes, *handle.dtypes)
        )
    return handle


@op("HashTableV2", "-> table_handle: resource", shape=scalar, cost=0, stateful=True)
def hash_table(
    *,
    key_dtype: DType,
    value_dtype: DType,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
    node: Node,
    context: KernelContext,
) -> HashTable:
    """A handle to the session's table of this name, or to the node's own if it names none."""
    is_shared = bool(shared_name) or use_node_name_sharing
    key = ("table" if is_shared else "private table", container, shared_name or node.name)
    table = context.resource(key, lambda: HashTable(key_dtype, value_dtype))
    return _opened(table, key_dtype, value_dtype)


def _two_strings() -> Shape:
    return (2,)


@op("HashTable", "-> ref table_handle: string", shape=_two_strings, cost=0)
@functools.wraps(hash_table.definition.kernel)  # type: ignore[attr-defined]
def _hash_table_by_name(**attrs: Any) -> ResourceName:
    table = hash_table.definition.kernel(**attrs)  # type: ignore[attr-defined]
    return ResourceName(attrs["container"], attrs["shared_name"] or attrs["node"].name, table)


def _table_op(name: str, signature: str, **options: Any) -> Callable[[Callable[..., Any]], Builder]:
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
    Tkey=_KEY,
    Tval=DATA,
    shape=_fill_shape,
    cost=100,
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
    """Fill the table from a vector of keys and a vector of their values."""
    _opened(table_handle, Tkey, Tval).fill(keys, values, context)


@_table_op(
    "LookupTableImport",
    "keys: Tin, values: Tout ->",
    Tin=_KEY,
    Tout=DATA,
    shape=_fill_shape,
    cost=100,
)
def lookup_table_import(
    table_handle: Handle,
    keys: Value,
    values: Value,
    *,
    Tin: DType,
    Tout: DType,
    context: KernelContext,
) -> None:
    """Fill the table, just as `initialize_table` does."""
    _opened(table_handle, Tin, Tout).fill(keys, values, context)


def _find_shape(table_handle: TensorSpec, keys: TensorSpec, default_value: TensorSpec) -> Shape:
    with_rank(default_value, 0, "default_value")
    return keys.shape


@_table_op(
    "LookupTableFind",
    "keys: Tin, default_value: Tout -> values: Tout",
    Tin=_KEY,
    Tout=DATA,
    shape=_find_shape,
    cost=15,
)
def lookup_table_find(
    table_handle: Handle, keys: Value, default_value: Value, *, Tin: DType, Tout: DType
) -> Value:
    """The value of each key, or `default_value` for one that the table lacks."""
    entries = _opened(table_handle, Tin, Tout).entries
    if entries is None:
        raise FailedPreconditionError("looks in a table that has not been filled")
    found = map(entries.get, keys.ravel().tolist(), itertools.repeat(default_value.item()))
    return unwrapped(np.fromiter(found, Tout.dtype, keys.size).reshape(keys.shape))


@_table_op("LookupTableSize", "-> size: int64", shape=scalar, cost=0)
def lookup_table_size(table_handle: Handle) -> Value:
    """The number of keys, which is 0 until the table is filled."""
    return np.int64(len(_opened(table_handle).entries or ()))
