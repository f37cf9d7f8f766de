"""All that a kernel can reach of the run that it is part of."""

from collections.abc import Awaitable, Callable, Hashable
from typing import Any, Final, Protocol, TypeVar

from asyncgraph.graph.keys import RendezvousKey
from asyncgraph.values import Value

T = TypeVar("T")


class _Dead:
    def __repr__(self) -> str:
        return "DEAD"


DEAD: Final[Any] = _Dead()
"""Stands in for the value of a tensor on the branch that was not taken."""

HEAVY: Final = 300_000.0
"""The cost, in nanoseconds, above which work leaves the event loop: several thread hops' worth."""


class KernelContext(Protocol):
    """Given to a kernel that has a keyword parameter named `context`."""

    @property
    def stopped(self) -> bool:
        """Whether the run has failed or was cancelled. Work on a thread should then give up."""

    def resource(self, key: Hashable, create: Callable[[], T]) -> T:
        """State that outlives the run, created on the first request for `key`."""

    def commit(self, change: Callable[[], T]) -> T:
        """Apply a brief change to such state, unless the run has stopped."""

    def send(self, key: RendezvousKey, value: Value) -> None:
        """Put a value, or `DEAD`, into the rendezvous."""

    def receive(self, key: RendezvousKey) -> Awaitable[Value]:
        """Take a value, or `DEAD`, from the rendezvous."""

    def offload(self, function: Callable[..., T], *arguments: Any) -> Awaitable[T]:
        """Call `function` on a pool thread. If cancelled, a call that has begun is abandoned."""

    def should_yield(self) -> bool:
        """Whether graphs have had their share of the event loop for now."""

    def next_turn(self) -> Awaitable[None]:
        """Let the event loop do other work, then continue."""
