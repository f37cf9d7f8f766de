"""Builders of queue nodes, which work out the dtypes of an item from the queue's own node."""

from collections.abc import Sequence
from typing import Any

from asyncgraph.dtypes import DType, DTypeLike, as_dtype
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.builder import as_tensor, build
from asyncgraph.graph.node import Node
from asyncgraph.graph.tensor import Tensor, TensorLike
from asyncgraph.ops._define import exported
from asyncgraph.ops.state._fifo import ItemType
from asyncgraph.ops.state.queues import declared_item_type


@exported
def fifo_queue(
    dtypes: DTypeLike | Sequence[DTypeLike],
    shapes: Sequence[Any] | None = None,
    *,
    capacity: int | None = None,
    shared_name: str = "",
    pads: bool = False,
    name: str | None = None,
) -> Tensor:
    """A queue that lasts as long as the session, and holds up to `capacity` items.

    Give one dtype and one shape, or a list of each for items of several components. With no
    `shapes`, items may have any, but cannot be taken many at a time. With `pads`, sizes in
    `shapes` may be `None`, and items that are taken together get zeros to match the largest.
    """
    if not isinstance(dtypes, list | tuple):
        shapes = None if shapes is None else [shapes]
    attrs = {
        "component_types": _as_dtypes(dtypes),
        "shapes": () if shapes is None else shapes,
        "capacity": -1 if capacity is None else capacity,
        "shared_name": shared_name,
    }
    handle = build("PaddingFIFOQueueV2" if pads else "FIFOQueueV2", [], attrs, name)
    assert isinstance(handle, Tensor)
    return handle


@exported
def enqueue(queue: Tensor, values: Any, *, name: str | None = None) -> Node:
    """Add one item, waiting for room: a value, or a tuple if the queue has several components."""
    return _giving_node("QueueEnqueueV2", queue, _as_components(queue, values, batch_axes=0), name)


@exported
def enqueue_many(queue: Tensor, values: Any, *, name: str | None = None) -> Node:
    """Add an item for each row of `values`, as room appears."""
    rows = _as_components(queue, values, batch_axes=1)
    return _giving_node("QueueEnqueueManyV2", queue, rows, name)


@exported
def dequeue(
    queue: Tensor,
    *,
    dtypes: DTypeLike | Sequence[DTypeLike] | None = None,
    name: str | None = None,
) -> Any:
    """Wait for the oldest item: a tensor, or a tuple if the queue has several components.

    `dtypes` is needed only if `queue` cannot be traced to its `fifo_queue`, as when it is fed.
    """
    return _taken("QueueDequeueV2", [queue], dtypes, name)


@exported
def dequeue_many(
    queue: Tensor,
    n: TensorLike,
    *,
    dtypes: DTypeLike | Sequence[DTypeLike] | None = None,
    name: str | None = None,
) -> Any:
    """Wait for `n` items, take them all at once, and stack them along a new first axis."""
    return _taken("QueueDequeueManyV2", [queue, n], dtypes, name)


@exported
def dequeue_up_to(
    queue: Tensor,
    n: TensorLike,
    *,
    dtypes: DTypeLike | Sequence[DTypeLike] | None = None,
    name: str | None = None,
) -> Any:
    """Like `dequeue_many`, but a closed queue gives its last items even if they are too few."""
    return _taken("QueueDequeueUpToV2", [queue, n], dtypes, name)


def _as_dtypes(dtypes: Any) -> tuple[DType, ...]:
    return tuple(map(as_dtype, dtypes if isinstance(dtypes, list | tuple) else [dtypes]))


def _giving_node(op_name: str, queue: Tensor, components: list[Any], name: str | None) -> Node:
    node = build(op_name, [queue, components], {}, name)
    assert isinstance(node, Node)
    return node


def _taken(op_name: str, inputs: list[Any], dtypes: Any, name: str | None) -> Any:
    components = build(op_name, inputs, {"component_types": _dtypes_of(inputs[0], dtypes)}, name)
    assert isinstance(components, tuple)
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
    if node.op not in ("FIFOQueueV2", "PaddingFIFOQueueV2"):
        return None
    return declared_item_type(node.attrs["component_types"], node.attrs.get("shapes", ()))
