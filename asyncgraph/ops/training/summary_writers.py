"""TensorBoard's writers, which a model opens as it loads even if no signature has a use for them.

A model writes no files, so the ops that write a summary are unsupported. A writer therefore stays
empty, and there is nothing to open, flush or close.
"""

from asyncgraph.ops._define import op, state_op
from asyncgraph.ops._handles import wrong_kind
from asyncgraph.ops._rules import scalar
from asyncgraph.values import Handle, Value


class SummaryWriter(Handle):
    """One that has been given no summary."""


@state_op("SummaryWriter", "-> writer: resource", shape=scalar)
def _summary_writer(*, shared_name: str = "", container: str = "") -> SummaryWriter:
    """A writer of summaries."""
    return SummaryWriter()


@state_op(
    "CreateSummaryFileWriter",
    "writer: resource, logdir: string, max_queue: int32, flush_millis: int32, "
    "filename_suffix: string ->",
    shape=None,
)
def _create(
    writer: Handle, logdir: Value, max_queue: Value, flush_millis: Value, filename_suffix: Value
) -> None:
    """Accept the settings of a writer. No file is made."""
    _flush(writer)


def _flush(writer: Handle) -> None:
    """Do nothing, as the writer is empty."""
    if not isinstance(writer, SummaryWriter):
        raise wrong_kind(writer, SummaryWriter)


for _name in ("FlushSummaryWriter", "CloseSummaryWriter"):
    op(_name, "writer: resource ->", shape=None, cost=0, stateful=True)(_flush)
