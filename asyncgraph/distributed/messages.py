"""What a session and its actors say to each other. Every message goes one way.

A run starts on each of its workers with START, and each answers once, with DONE or FAILED. VALUEs
pass between them meanwhile. If the run stops early, all get ABORT. If it does not, those that hold
items from queues get RELEASE.
"""

import enum
import pickle
from typing import Any, NamedTuple

from asyncgraph.errors import GraphError, InternalError
from asyncgraph.runtime.pools.pickling import Packed
from asyncgraph.runtime.pools.remote_errors import PackedError


class Kind(enum.IntEnum):
    """The comments say what a message's `detail` and `payload` are."""

    # From the session
    START = enum.auto()  # `Start`; the feeds
    ABORT = enum.auto()  # whether to put items back into their queues
    RELEASE = enum.auto()
    FORGET = enum.auto()  # the number of a plan
    LOST = enum.auto()  # the task number of a worker
    # From either
    VALUE = enum.auto()  # a rendezvous key; the tensor, or `None` if it is dead
    # From an actor
    WANT = enum.auto()  # a key of the caller's rendezvous
    DONE = enum.auto()  # whether it holds items; the results
    FAILED = enum.auto()  # `Failure`
    MEASURED = enum.auto()  # nothing; its `RunMetadata`


class Message(NamedTuple):
    kind: Kind
    run: int
    detail: Any = None
    payload: Packed | None = None


def pack_messages(messages: list[Message]) -> Packed:
    """As `pack` would, but sooner: all that is the user's is in the payloads, packed already."""
    buffers: list[pickle.PickleBuffer] = []
    return Packed(pickle.dumps(messages, protocol=5, buffer_callback=buffers.append), buffers)


def unpack_messages(packed: Packed) -> list[Message]:
    messages: list[Message] = pickle.loads(packed.data, buffers=packed.buffers)
    return messages


class Start(NamedTuple):
    plan: int
    timeout: float | None  # what is left of it
    measuring: dict[str, Any] | None  # the options of a `RunMetadata`


class Failure(NamedTuple):
    """A `GraphError` on its way. Its cause may be any exception of the user's."""

    error: PackedError
    cause: PackedError | None
    is_from_outside: bool  # rather than a node's, so that items go back into their queues

    @classmethod
    def of(cls, error: Exception, *, is_from_outside: bool = False) -> "Failure":
        if not isinstance(error, GraphError):
            unexpected, error = error, InternalError(f"a worker failed: {error!r}")
            error.__cause__ = unexpected
        cause = None if error.__cause__ is None else PackedError.describe(error.__cause__)
        return cls(PackedError.describe(error), cause, is_from_outside)

    def rebuild(self) -> GraphError:
        error = self.error.rebuild()
        assert isinstance(error, GraphError)
        error.__cause__ = None if self.cause is None else self.cause.rebuild()
        return error
