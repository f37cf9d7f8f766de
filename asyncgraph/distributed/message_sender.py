"""Sending messages to an actor: in order, in batches, and with no call left parked."""

import asyncio
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

from distributed.protocol import to_serialize

from asyncgraph.distributed.messages import Message, pack_messages


class ActorAddress(NamedTuple):
    worker: str
    key: str


async def call_actor(rpc: Any, key: str, method: str, *arguments: Any) -> Any:
    """What Dask's `Actor` does, less its retries, and in a form that can be cancelled."""
    # Dask's serialisers would take longer over a few bytes than sending them does.
    sent = [each if type(each) is bytes else to_serialize(each) for each in arguments]
    reply = await rpc.actor_execute(actor=key, function=method, args=sent)
    if reply["status"] != "OK":
        raise reply["exception"]
    return reply["result"]


class MessageSender:
    """One call is in flight at a time, as calls can overtake each other. The rest wait for it."""

    def __init__(
        self, rpc: Any, key: str, on_failure: Callable[[list[Message], Exception], None]
    ) -> None:
        self._rpc = rpc
        self._key = key
        self._on_failure = on_failure
        self._waiting: list[Message] = []
        self._is_closed = False
        self.sender: asyncio.Task[None] | None = None

    def post(self, message: Message) -> None:
        if not self._is_closed:
            self._waiting.append(message)
            self.sender = self.sender or asyncio.create_task(self._send())

    def close(self) -> None:
        self._is_closed = True
        self._waiting.clear()
        if self.sender is not None:
            self.sender.cancel()

    async def _send(self) -> None:
        try:
            while self._waiting:
                batch, self._waiting = self._waiting, []
                try:
                    # In pieces, which Dask sends as they are, where it would pickle the whole.
                    data, buffers = pack_messages(batch)
                    views = map(pickle.PickleBuffer.raw, buffers)
                    await call_actor(self._rpc, self._key, "deliver", data, *views)
                except Exception as error:
                    self._on_failure(batch, error)
        finally:
            self.sender = None
