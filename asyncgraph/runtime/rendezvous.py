"""A table of awaitable channels."""

import asyncio
import copy
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from asyncgraph.errors import AbortedError, DeadlineExceededError, GraphError, InvalidArgumentError
from asyncgraph.graph.keys import RendezvousKey
from asyncgraph.runtime.event_loop import Timer, call_soon_if_open, deadline_after
from asyncgraph.values import Value, snapshot, to_value


class Received(NamedTuple):
    value: Value  # read-only; `None` if it is dead
    is_dead: bool


class Rendezvous:
    """Passes values between graphs and your code, with one first-in, first-out channel per key.

    Any thread may send or abort, and any event loop may receive.
    """

    def __init__(self) -> None:
        self._table = ChannelTable()

    def send(self, key: RendezvousKey | str, value: Any = None, *, is_dead: bool = False) -> None:
        """Queue a copy of `value` under `key`. This never waits."""
        self._table.send(_text_of(key), None if is_dead else snapshot(to_value(value)))

    async def recv(self, key: RendezvousKey | str, *, timeout: float | None = None) -> Received:
        """Take the oldest value sent under `key`. A call cancelled or timed out takes nothing."""
        return await self._table.recv(_text_of(key), timeout)

    def abort(self, error: GraphError | None = None) -> None:
        """Drop all values, and fail every waiting and later call with the first error given."""
        if not isinstance(error, GraphError | None):
            raise TypeError(f"abort takes a GraphError, not {error!r}")
        self._table.abort(error or AbortedError("the rendezvous was aborted"))


def table_of(rendezvous: Rendezvous) -> "ChannelTable":
    if not isinstance(rendezvous, Rendezvous):
        raise InvalidArgumentError(f"`rendezvous` must be a Rendezvous, not {rendezvous!r}")
    return rendezvous._table


@dataclass(slots=True)
class _Channel:
    # A value stays here until its receiver is running again. It is never in flight inside a
    # future, where a cancellation could lose it.
    values: deque[Received] = field(default_factory=deque)
    receivers: deque[asyncio.Future[None]] = field(default_factory=deque)


class ChannelTable:
    """A rendezvous as the executor uses it, whose keys and values need no checking or copying."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._channels: defaultdict[str, _Channel] = defaultdict(_Channel)
        self._abort_error: GraphError | None = None

    def send(self, text: str, value: Value | None) -> None:
        """`None` is a dead value."""
        item = Received(value, value is None)
        with self._lock:
            self._raise_if_aborted()
            channel = self._channels[text]
            channel.values.append(item)
            self._settle(text, channel)

    async def recv(self, text: str, timeout: float | None = None) -> Received:
        deadline = None if timeout is None else deadline_after(timeout)
        with self._lock:
            self._raise_if_aborted()
            channel = self._channels[text]
            if channel.values and not channel.receivers:
                item = channel.values.popleft()
                self._settle(text, channel)
                return item
            turn = asyncio.get_running_loop().create_future()
            channel.receivers.append(turn)

        timer = None if deadline is None else Timer(deadline, lambda: _resolve(turn))
        try:
            await turn
            with self._lock:
                self._raise_if_aborted()
                if not (channel.values and channel.receivers[0] is turn):
                    raise DeadlineExceededError(f"nothing was sent to {text!r} within {timeout} s")
                return channel.values.popleft()
        finally:
            if timer is not None:
                timer.cancel()
            with self._lock:
                channel.receivers.remove(turn)
                self._settle(text, channel)

    def abort(self, error: GraphError) -> None:
        with self._lock:
            if self._abort_error is not None:
                return
            self._abort_error = error
            for channel in self._channels.values():
                channel.values.clear()
                for receiver in channel.receivers:
                    _wake(receiver)
            self._channels.clear()

    def starved_receivers(self) -> int:
        """How many calls of `recv` wait for a value that has not been sent."""
        with self._lock:
            channels = self._channels.values()
            return sum(max(len(each.receivers) - len(each.values), 0) for each in channels)

    def _settle(self, key: str, channel: _Channel) -> None:
        """Wake the receiver that is next, or forget a channel that has become idle."""
        if channel.values and channel.receivers:
            _wake(channel.receivers[0])
        elif not (channel.values or channel.receivers):
            self._channels.pop(key, None)

    def _raise_if_aborted(self) -> None:
        if self._abort_error is not None:
            # A copy, or one object would collect the tracebacks of all callers.
            raise copy.copy(self._abort_error) from self._abort_error.__cause__


def _text_of(key: RendezvousKey | str) -> str:
    if isinstance(key, RendezvousKey):
        return str(key)
    RendezvousKey.parse(key)
    return key


def _wake(receiver: asyncio.Future[None]) -> None:
    call_soon_if_open(receiver.get_loop(), _resolve, receiver)


def _resolve(receiver: asyncio.Future[None]) -> None:
    if not receiver.done():
        receiver.set_result(None)
