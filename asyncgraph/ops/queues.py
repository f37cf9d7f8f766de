"""Queues, which carry items from run to run. `docs/queues.md` says what a stopped run leaves."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from asyncgraph.dtypes import DType, DTypeLike, as_dtype, resource
from asyncgraph.errors import CancelledError, InvalidArgumentError
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.builder import as_tensor
from asyncgraph.graph.context import KernelContext
from asyncgraph.graph.node import Node
from asyncgraph.graph.spec import Content, TensorSpec
from asyncgraph.graph.tensor import Tensor, TensorLike
from asyncgraph.ops._define import op
from asyncgraph.ops._fifo import Batch, FifoQueue, ItemType, columns_of_item
from asyncgraph.ops._handles import DATA, scalar, wrong_kind
from asyncgraph.ops._rules import held_shapes, with_rank, with_rank_at_least
from asyncgraph.shapes import Shape, format_shape, is_known
from asyncgraph.values import MAX_INLINE_WORK, Handle, Value, conversion_work, snapshot

__all__ = [
    "dequeue",
    "dequeue_many",
    "dequeue_up_to",
    "enqueue",
    "enqueue_many",
    "fifo_queue",
    "queue_close",
    "queue_is_closed",
    "queue_size",
]

T = TypeVar("T")

_WORK_PER_JOINED_ARRAY = 200  # however small it is, in the units of `conversion_work`


def fifo_queue(
    dtypes: DTypeLike | Sequence[DTypeLike],
    shapes: Sequence[Any] | None = None,
    *,
    capacity: int | None = None,
    shared_name: str = "",
    name: str | None = None,
) -> Tensor:
    """A queue that lasts as long as the session, and holds up to `capacity` items.

    Give one dtype and one shape, or a list of each for items of several components. With no
    `shapes`, items may have any, but cannot be taken many at a time.
    """
    if not isinstance(dtypes, list | tuple):
        shapes = None if shapes is None else [shapes]
    handle: Tensor = _fifo_queue(
        component_types=_as_dtypes(dtypes),
        shapes=() if shapes is None else shapes,
        capacity=-1 if capacity is None else capacity,
        shared_name=shared_name,
        name=name,
    )
    return handle


def enqueue(queue: Tensor, values: Any, *, name: str | None = None) -> Node:
    """Add one item, waiting for room: a value, or a tuple if the queue has several components."""
    node: Node = _enqueue(queue, _as_components(queue, values, batch_axes=0), name=name)
    return node


def enqueue_many(queue: Tensor, values: Any, *, name: str | None = None) -> Node:
    """Add an item for each row of `values`, as room appears."""
    node: Node = _enqueue_many(queue, _as_components(queue, values, batch_axes=1), name=name)
    return node


def dequeue(
    queue: Tensor,
    *,
    dtypes: DTypeLike | Sequence[DTypeLike] | None = None,
    name: str | None = None,
) -> Any:
    """Wait for the oldest item: a tensor, or a tuple if the queue has several components.

    `dtypes` is needed only if `queue` cannot be traced to its `fifo_queue`, as when it is fed.
    """
    return _as_item(_dequeue(queue, component_types=_dtypes_of(queue, dtypes), name=name))


def dequeue_many(
    queue: Tensor,
    n: TensorLike,
    *,
    dtypes: DTypeLike | Sequence[DTypeLike] | None = None,
    name: str | None = None,
) -> Any:
    """Wait for `n` items, take them all at once, and stack them along a new first axis."""
    return _as_item(_dequeue_many(queue, n, component_types=_dtypes_of(queue, dtypes), name=name))


def dequeue_up_to(
    queue: Tensor,
    n: TensorLike,
    *,
    dtypes: DTypeLike | Sequence[DTypeLike] | None = None,
    name: str | None = None,
) -> Any:
    """Like `dequeue_many`, but a closed queue gives its last items even if they are too few."""
    return _as_item(_dequeue_up_to(queue, n, component_types=_dtypes_of(queue, dtypes), name=name))


def _as_dtypes(dtypes: Any) -> tuple[DType, ...]:
    return tuple(map(as_dtype, dtypes if isinstance(dtypes, list | tuple) else [dtypes]))


def _as_item(components: tuple[Tensor, ...]) -> Tensor | tuple[Tensor, ...]:
    return components[0] if len(components) == 1 else components


def _as_components(queue: Tensor, values: Any, batch_axes: int) -> list[Any]:
    declared = _traced_item_type(queue)
    if declared is None:
        return list(values) if isinstance(values, tuple) else [values]
    with queue.graph:
        tensors = list(map(as_tensor, declared.components_of(values), declared.dtypes))
    pairs = zip(tensors, declared.dtypes, strict=True)
    declared.require_dtypes(tuple(tensor.dtype or dtype for tensor, dtype in pairs))
    declared.require_shapes([tensor.shape and tensor.shape[batch_axes:] for tensor in tensors])
    return tensors


def _dtypes_of(queue: Tensor, given: Any) -> tuple[DType, ...]:
    if given is not None:
        return _as_dtypes(given)
    declared = _traced_item_type(queue)
    if declared is None:
        raise InvalidArgumentError(f"cannot tell which queue {queue.name!r} is; give `dtypes`")
    return declared.dtypes


def _traced_item_type(queue: Tensor) -> ItemType | None:
    """What the queue's own node declares, looking back through the borders of loops and conds."""
    if not isinstance(queue, Tensor):
        raise InvalidArgumentError(f"{queue!r} is not a tensor that `fifo_queue` gave")
    node = queue.node
    while node.op in ("Enter", "Identity", "Switch", "Merge"):
        source = queue.graph.node(node.inputs[0].node)
        if node.op == "Merge" and source.op != "Enter":  # A cond may choose between queues.
            return None
        node = source
    if node.op != "FIFOQueueV2":
        return None
    return _item_type(node.attrs["component_types"], node.attrs.get("shapes", ()))


def _item_type(dtypes: tuple[DType, ...], shapes: tuple[ShapeAttr, ...]) -> ItemType:
    return ItemType(dtypes, tuple(shape.dims for shape in shapes) or None)


def _opened(
    handle: Handle, dtypes: tuple[DType, ...] | None = None, timeout_ms: int = -1
) -> FifoQueue:
    if not isinstance(handle, FifoQueue):
        raise wrong_kind(handle, FifoQueue)
    if timeout_ms != -1:
        raise InvalidArgumentError("cannot use 'timeout_ms'; give the run a timeout instead")
    if dtypes is not None:
        handle.item_type.require_dtypes(dtypes)
    return handle


def _copying_work(values: Sequence[Value]) -> int:
    return sum(conversion_work(value, None) for value in values)


async def _compute(function: Callable[[], T], work: float, context: KernelContext) -> T:
    return await context.offload(function) if work > MAX_INLINE_WORK else function()


def _queue_shape(*, component_types: tuple[DType, ...], shapes: tuple[ShapeAttr, ...]) -> Shape:
    if not component_types:
        raise InvalidArgumentError("needs at least one component")
    if shapes and len(shapes) != len(component_types):
        raise InvalidArgumentError(f"has {len(component_types)} dtypes but {len(shapes)} shapes")
    for shape in shapes:
        if not is_known(shape.dims):
            raise InvalidArgumentError(f"needs fully known shapes, not {format_shape(shape.dims)}")
    return ()


def _declared_queue(
    *,
    component_types: tuple[DType, ...],
    shapes: tuple[ShapeAttr, ...],
    container: str,
    shared_name: str,
    node: Node,
) -> TensorSpec:
    if shapes:
        content = Content(tuple(shape.dims for shape in shapes))
    else:
        content = Content((None,) * len(component_types), store=_key(container, shared_name, node))
    return TensorSpec(resource, (), content=content)


def _key(container: str, shared_name: str, node: Node) -> tuple[str, str, str]:
    return ("queue" if shared_name else "private queue", container, shared_name or node.name)


@op(
    "FIFOQueueV2",
    "-> handle: resource",
    shape=_queue_shape,
    cost=0,
    stateful=True,
    refined=_declared_queue,
)
def _fifo_queue(
    *,
    component_types: tuple[DType, ...],
    shapes: tuple[ShapeAttr, ...] = (),
    capacity: int = -1,
    container: str = "",
    shared_name: str = "",
    node: Node,
    context: KernelContext,
) -> FifoQueue:
    name = shared_name or node.name
    item_type, limit = _item_type(component_types, shapes), None if capacity < 0 else capacity
    key = _key(container, shared_name, node)
    queue = context.resource(key, lambda: FifoQueue(name, item_type, limit))
    if (queue.item_type, queue.capacity) != (item_type, limit):
        raise InvalidArgumentError(
            f"declares ({item_type}) and capacity {limit}, but the shared queue {name!r} "
            f"has ({queue.item_type}) and capacity {queue.capacity}"
        )
    return queue


def _enqueued_item(handle: TensorSpec, components: list[TensorSpec]) -> list[Shape]:
    return [component.shape for component in components]


@op(
    "QueueEnqueueV2",
    "handle: resource, components: *Tcomponents ->",
    shape=scalar,
    cost=0,
    stateful=True,
    stores=_enqueued_item,
)
async def _enqueue(
    handle: Handle,
    components: list[Value],
    *,
    Tcomponents: tuple[DType, ...],
    timeout_ms: int = -1,
    context: KernelContext,
) -> None:
    queue = _opened(handle, Tcomponents, timeout_ms)
    queue.item_type.require_shapes([component.shape for component in components])
    columns = await _compute(
        lambda: columns_of_item(components), _copying_work(components), context
    )
    await queue.add(columns, context)


def _rows_shape(handle: TensorSpec, components: list[TensorSpec]) -> Shape:
    shapes = [with_rank_at_least(component, 1, "components") for component in components]
    counts = {shape[0] for shape in shapes if shape and shape[0] is not None}
    if len(counts) > 1:
        raise InvalidArgumentError(f"needs as many rows in each component, not {sorted(counts)}")
    return ()


def _enqueued_rows(handle: TensorSpec, components: list[TensorSpec]) -> list[Shape]:
    return [component.shape and component.shape[1:] for component in components]


@op(
    "QueueEnqueueManyV2",
    "handle: resource, components: *Tcomponents ->",
    Tcomponents=DATA,
    shape=_rows_shape,
    cost=0,
    stateful=True,
    stores=_enqueued_rows,
)
async def _enqueue_many(
    handle: Handle,
    components: list[Value],
    *,
    Tcomponents: tuple[DType, ...],
    timeout_ms: int = -1,
    context: KernelContext,
) -> None:
    queue = _opened(handle, Tcomponents, timeout_ms)
    queue.item_type.require_shapes([component.shape[1:] for component in components])
    if len(components[0]):
        work = _copying_work(components)
        columns = await _compute(lambda: list(map(snapshot, components)), work, context)
        await queue.add(columns, context)


def _item_shapes(handle: TensorSpec, *, component_types: tuple[DType, ...]) -> list[Shape]:
    return held_shapes(handle, len(component_types))


@op(
    "QueueDequeueV2",
    "handle: resource -> components: *component_types",
    shape=None,
    cost=0,
    stateful=True,
    refined=_item_shapes,
)
async def _dequeue(
    handle: Handle,
    *,
    component_types: tuple[DType, ...],
    timeout_ms: int = -1,
    context: KernelContext,
) -> list[Value]:
    (batch,) = await _opened(handle, component_types, timeout_ms).take(1, context)
    return batch.first_item()


def _batch_shape(handle: TensorSpec, n: TensorSpec) -> Shape:
    with_rank(n, 0, "n")
    return None


def _full_batch_shapes(
    handle: TensorSpec, n: TensorSpec, *, component_types: tuple[DType, ...]
) -> list[Shape]:
    count = None if n.value is None or n.value < 0 else int(n.value)
    items = held_shapes(handle, len(component_types))
    return [None if item is None else (count, *item) for item in items]


def _short_batch_shapes(
    handle: TensorSpec, n: TensorSpec, *, component_types: tuple[DType, ...]
) -> list[Shape]:
    return _full_batch_shapes(handle, TensorSpec(n.dtype, ()), component_types=component_types)


_batch_op = functools.partial(
    op,
    signature="handle: resource, n: int32 -> components: *component_types",
    component_types=DATA,
    shape=_batch_shape,
    cost=0,
    sized_by_data=True,
    stateful=True,
)


@_batch_op("QueueDequeueManyV2", refined=_full_batch_shapes)
async def _dequeue_many(
    handle: Handle,
    n: Value,
    *,
    component_types: tuple[DType, ...],
    timeout_ms: int = -1,
    context: KernelContext,
) -> list[Value]:
    queue = _opened(handle, component_types, timeout_ms)
    return await _take_stacked(queue, int(n), context, or_rest=False)


@_batch_op("QueueDequeueUpToV2", refined=_short_batch_shapes)
async def _dequeue_up_to(
    handle: Handle,
    n: Value,
    *,
    component_types: tuple[DType, ...],
    timeout_ms: int = -1,
    context: KernelContext,
) -> list[Value]:
    queue = _opened(handle, component_types, timeout_ms)
    return await _take_stacked(queue, int(n), context, or_rest=True)


async def _take_stacked(
    queue: FifoQueue, count: int, context: KernelContext, *, or_rest: bool
) -> list[Value]:
    dtypes, shapes = queue.item_type
    if shapes is None:
        raise InvalidArgumentError(f"needs the queue {queue.name!r} to declare its shapes")
    if count < 0:
        raise InvalidArgumentError(f"cannot take {count} items")
    if count == 0:
        pairs: Any = zip(dtypes, shapes, strict=True)
        return [np.empty((0, *shape), dtype.dtype) for dtype, shape in pairs]
    batches = await queue.take(count, context, or_rest=or_rest)
    if len(batches) == 1:
        return list(batches[0].columns)
    work_per_item = _copying_work(batches[0].columns) / batches[0].length
    work = count * work_per_item + len(batches) * len(dtypes) * _WORK_PER_JOINED_ARRAY
    # If the run is cancelled meanwhile, it puts the batches back.
    return await _compute(lambda: _joined(batches), work, context)


def _joined(batches: list[Batch]) -> list[Value]:
    return [np.concatenate(parts) for parts in zip(*(b.columns for b in batches), strict=True)]


@op("QueueCloseV2", "handle: resource ->", shape=scalar, cost=0, stateful=True)
def queue_close(
    handle: Handle, *, cancel_pending_enqueues: bool = False, context: KernelContext
) -> None:
    """Refuse new items. Once the rest are taken, a dequeue raises `OutOfRangeError`."""
    queue = _opened(handle)

    def close() -> None:
        if queue.is_closed and not cancel_pending_enqueues:
            raise CancelledError(f"cannot close the queue {queue.name!r} a second time")
        queue.close(cancel_pending_enqueues)

    context.commit(close)


@op("QueueSizeV2", "handle: resource -> size: int32", shape=scalar, cost=0, stateful=True)
def queue_size(handle: Handle) -> Value:
    """The number of items in the queue."""
    return np.int32(_opened(handle).length)


@op("QueueIsClosedV2", "handle: resource -> is_closed: bool", shape=scalar, cost=0, stateful=True)
def queue_is_closed(handle: Handle) -> Value:
    """Whether the queue has been closed. It may still hold items."""
    return np.bool_(_opened(handle).is_closed)
