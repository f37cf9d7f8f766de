"""Readers, which turn the work items of a string queue into records."""

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.context import KernelContext
from asyncgraph.ops._define import state_op
from asyncgraph.ops._handles import wrong_kind
from asyncgraph.ops._rules import scalar
from asyncgraph.ops.state._fifo import FifoQueue
from asyncgraph.values import Handle, Value


class IdentityReader(Handle):
    """Each work item is one record, so there is no position to remember between reads."""


@state_op("IdentityReaderV2", "-> reader_handle: resource", shape=scalar)
def identity_reader(*, container: str = "", shared_name: str = "") -> IdentityReader:
    """A reader that gives each work item as both the key and the value."""
    return IdentityReader()


@state_op(
    "ReaderReadV2",
    "reader_handle: resource, queue_handle: resource -> key: string, value: string",
    shape=scalar,
)
async def reader_read(
    reader_handle: Handle, queue_handle: Handle, *, context: KernelContext
) -> tuple[Value, Value]:
    """The key and the value of the next record, waiting for a work item from the queue."""
    if not isinstance(reader_handle, IdentityReader):
        raise wrong_kind(reader_handle, IdentityReader)
    if not isinstance(queue_handle, FifoQueue):
        raise wrong_kind(queue_handle, FifoQueue)
    queue_handle.item_type.require_dtypes((dtypes.string,))
    (batch,) = await queue_handle.take(1, context)
    (work,) = batch.first_item()
    if work.size != 1:
        raise InvalidArgumentError(f"needs work items of one string each, not {work.size}")
    record = work.reshape(())
    return record, record
