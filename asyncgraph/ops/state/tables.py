"""Making lookup tables. An anonymous one lasts as long as its handle, others as the session."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.context import KernelContext
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import OPS, Rule, Trait
from asyncgraph.graph.spec import Content, TensorSpec
from asyncgraph.ops._batch.axes import shared_only
from asyncgraph.ops._define import Builder, Decorator, op
from asyncgraph.ops._rules import scalar
from asyncgraph.ops.state._tables import (
    KEY,
    DenseHashTable,
    HashTable,
    ItemType,
    MutableHashTable,
    Table,
    opened,
)
from asyncgraph.ops.state.variables import ResourceName, giving_two_strings
from asyncgraph.shapes import Shape, is_known, merge_shapes
from asyncgraph.values import Value

T = TypeVar("T", bound=Table)

_SCALAR = ShapeAttr(())
_RESERVED_KEYS = "empty_key: key_dtype, deleted_key: key_dtype"
_INITIAL_BUCKETS = 2**17


def table_key(container: str, shared_name: str, by_node_name: bool, node: Node) -> Hashable:
    """That of the node's table among a session's resources."""
    is_shared = bool(shared_name) or by_node_name
    return "table" if is_shared else "private table", container, shared_name or node.name


def _in_session(
    new: T, container: str, shared_name: str, by_node_name: bool, node: Node, context: KernelContext
) -> T:
    """The table that the session has for this node, which is `new` the first time."""
    table = context.resource(table_key(container, shared_name, by_node_name, node), lambda: new)
    return opened(table, new.key.dtype, new.value.dtype, kind=type(new))


def _of_scalars() -> TensorSpec:
    return TensorSpec(dtypes.resource, (), content=Content(((), ())))


def _of_vectors(*, value_shape: ShapeAttr) -> TensorSpec:
    return TensorSpec(dtypes.resource, (), content=Content(((), value_shape.dims)))


def _of_buckets(key: TensorSpec, deleted_key: TensorSpec, *, value_shape: ShapeAttr) -> TensorSpec:
    return TensorSpec(dtypes.resource, (), content=Content((key.shape, value_shape.dims)))


def _vectors_shape(*, value_shape: ShapeAttr) -> Shape:
    if not is_known(value_shape.dims) or len(value_shape.dims or ()) != 1:
        raise InvalidArgumentError(f"needs vectors of a known size as values, not {value_shape}")
    return ()


def _buckets_shape(
    empty_key: TensorSpec,
    deleted_key: TensorSpec,
    *,
    value_shape: ShapeAttr,
    initial_num_buckets: int,
    max_load_factor: float,
) -> Shape:
    key_shape, count = merge_shapes(empty_key.shape, deleted_key.shape), initial_num_buckets
    rank = max(len(key_shape or ()), len(value_shape.dims or ()))
    if rank > 1 or not is_known(value_shape.dims):
        raise InvalidArgumentError("needs keys and values that are scalars or vectors")
    if count < 4 or count.bit_count() != 1:
        raise InvalidArgumentError(f"needs a power of 2, from 4 up, as its buckets, not {count}")
    if not 0 < max_load_factor < 1:
        raise InvalidArgumentError(f"needs a load factor between 0 and 1, not {max_load_factor}")
    return ()


def _maker(
    name: str, inputs: str = "", traits: Trait = Trait.READ_ONLY, **options: Any
) -> Decorator:
    return op(
        name,
        f"{inputs} -> table_handle: resource",
        cost=0,
        stateful=True,
        batch=shared_only,
        traits=traits,
        **options,
    )


def _by_name(kernel: Callable[..., Table], *inputs: Value, **attrs: Any) -> ResourceName:
    name = attrs["shared_name"] or attrs["node"].name
    return ResourceName(attrs["container"], name, kernel(*inputs, **attrs))


def _named(name: str, *, shape: Rule, refined: Rule, traits: Trait = Trait.TABLE) -> Decorator:
    """Define both versions of an op that has no inputs and gives one of the session's tables."""

    def define(kernel: Callable[..., Any]) -> Builder:
        first = functools.wraps(kernel)(functools.partial(_by_name, kernel))
        signature, two_strings = "-> ref table_handle: string", giving_two_strings(shape)
        op(name, signature, shape=two_strings, batch=shared_only, cost=0, traits=traits)(first)
        return _maker(f"{name}V2", shape=shape, refined=refined, traits=traits)(kernel)

    return define


@_maker("AnonymousHashTable", shape=scalar, refined=_of_scalars)
def _anonymous_hash_table(*, key_dtype: DType, value_dtype: DType) -> HashTable:
    """A new table, to be filled once."""
    return HashTable(ItemType(key_dtype), ItemType(value_dtype))


@_named("HashTable", shape=scalar, refined=_of_scalars, traits=Trait.TABLE | Trait.IMMUTABLE)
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
    new = HashTable(ItemType(key_dtype), ItemType(value_dtype))
    return _in_session(new, container, shared_name, use_node_name_sharing, node, context)


@_maker("AnonymousMutableHashTable", shape=scalar, refined=_of_scalars)
def _anonymous_mutable_hash_table(*, key_dtype: DType, value_dtype: DType) -> Table:
    """A new table whose entries can change."""
    return MutableHashTable(ItemType(key_dtype), ItemType(value_dtype))


@_named("MutableHashTable", shape=scalar, refined=_of_scalars)
def mutable_hash_table(
    *,
    key_dtype: DType,
    value_dtype: DType,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
    node: Node,
    context: KernelContext,
) -> Table:
    """Like `hash_table`, but it starts empty, and its entries can change."""
    new = MutableHashTable(ItemType(key_dtype), ItemType(value_dtype))
    return _in_session(new, container, shared_name, use_node_name_sharing, node, context)


def _item_type(dtype: DType, shape: ShapeAttr) -> ItemType:
    return ItemType(dtype, shape.dims)  # type: ignore[arg-type]


@_maker("AnonymousMutableHashTableOfTensors", shape=_vectors_shape, refined=_of_vectors)
def _anonymous_mutable_hash_table_of_tensors(
    *, key_dtype: DType, value_dtype: DType, value_shape: ShapeAttr = _SCALAR
) -> Table:
    """A new mutable table with a vector for each key."""
    return MutableHashTable(ItemType(key_dtype), _item_type(value_dtype, value_shape))


@_named("MutableHashTableOfTensors", shape=_vectors_shape, refined=_of_vectors)
def mutable_hash_table_of_tensors(
    *,
    key_dtype: DType,
    value_dtype: DType,
    value_shape: ShapeAttr = _SCALAR,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
    node: Node,
    context: KernelContext,
) -> Table:
    """Like `mutable_hash_table`, with a vector for each key."""
    new = MutableHashTable(ItemType(key_dtype), _item_type(value_dtype, value_shape))
    return _in_session(new, container, shared_name, use_node_name_sharing, node, context)


_dense_maker = functools.partial(
    _maker, inputs=_RESERVED_KEYS, key_dtype=KEY, shape=_buckets_shape, refined=_of_buckets
)


@_dense_maker("AnonymousMutableDenseHashTable")
def _anonymous_mutable_dense_hash_table(
    empty_key: Value,
    deleted_key: Value,
    *,
    value_dtype: DType,
    value_shape: ShapeAttr = _SCALAR,
    initial_num_buckets: int = _INITIAL_BUCKETS,
    max_load_factor: float = 0.8,
) -> Table:
    """A new table of the kind that `mutable_dense_hash_table` gives."""
    value = _item_type(value_dtype, value_shape)
    return DenseHashTable(empty_key, deleted_key, value, initial_num_buckets, max_load_factor)


@_dense_maker("MutableDenseHashTableV2", traits=Trait.TABLE)
def mutable_dense_hash_table(
    empty_key: Value,
    deleted_key: Value,
    *,
    value_dtype: DType,
    value_shape: ShapeAttr = _SCALAR,
    initial_num_buckets: int = _INITIAL_BUCKETS,
    max_load_factor: float = 0.8,
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
    node: Node,
    context: KernelContext,
) -> Table:
    """A mutable table that is exported as an array of buckets. Two keys mark the unused ones."""
    value = _item_type(value_dtype, value_shape)
    new = DenseHashTable(empty_key, deleted_key, value, initial_num_buckets, max_load_factor)
    return _in_session(new, container, shared_name, use_node_name_sharing, node, context)


_DENSE_KERNEL = OPS["MutableDenseHashTableV2"].kernel


@functools.wraps(_buckets_shape)
def _first_buckets_shape(empty_key: TensorSpec, **attrs: Any) -> Shape:
    _buckets_shape(empty_key, empty_key, **attrs)
    return (2,)


@op(
    "MutableDenseHashTable",
    "empty_key: key_dtype -> ref table_handle: string",
    key_dtype=KEY,
    shape=_first_buckets_shape,
    cost=0,
    traits=Trait.TABLE,
    export=False,
)
@functools.wraps(_DENSE_KERNEL)
def _dense_table_by_name(empty_key: Value, **attrs: Any) -> ResourceName:
    """The first version has no deleted key."""
    return _by_name(_DENSE_KERNEL, empty_key, None, **attrs)
