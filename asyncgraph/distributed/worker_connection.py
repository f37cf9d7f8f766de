"""The session's end of one actor: calls, messages, and noticing that the worker is lost."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Any

from asyncgraph import errors
from asyncgraph.distributed.messages import (
    ActorAddress,
    Message,
    MessageSender,
    call_actor,
    unpack_messages,
)
from asyncgraph.distributed.placement import worker_name
from asyncgraph.runtime.event_loop import BackgroundTasks

_TICKS_PER_HEARTBEAT = 10


class WorkerConnection:
    """A worker that is lost stays lost, even if it answers again."""

    def __init__(
        self,
        task: int,
        actor: ActorAddress,
        rpc: Any,
        on_message: Callable[["WorkerConnection", Message], None],
        on_loss: Callable[["WorkerConnection"], None],
    ) -> None:
        self.task = task
        self.actor = actor
        self.loss: str | None = None  # why it is lost
        self.clock_offset = 0.0  # by which its clock is ahead
        self._rpc = rpc
        self._on_message = on_message
        self._on_loss = on_loss
        self._sender = MessageSender(rpc, actor.key, lambda _, error: self._on_unreachable(error))
        self._tasks = BackgroundTasks()
        self.post = self._sender.post

    def __str__(self) -> str:
        return worker_name(self.task, self.actor.worker)

    def unavailable(self) -> errors.UnavailableError:
        return errors.UnavailableError(
            f"{self} {self.loss}. Its variables, queues and tables are lost to this session; "
            "open a new one and restore a checkpoint"
        )

    def start_heartbeat(self, heartbeat: float) -> None:
        self._tasks.spawn(self._ping_repeatedly(heartbeat))

    def start_polling(self) -> None:
        self._tasks.spawn(self._poll())

    async def call(self, method: str, *arguments: Any) -> Any:
        """It ends as soon as the worker is lost, where Dask would go on trying."""
        if self.loss is None:
            call = self._tasks.spawn(call_actor(self._rpc, self.actor.key, method, *arguments))
            try:
                await asyncio.wait([call])
                if not call.cancelled():
                    return call.result()
            except errors.GraphError:
                raise
            except Exception as error:
                self._on_unreachable(error)
            finally:
                call.cancel()
        raise self.unavailable()

    def disconnect(self, reason: str) -> list[asyncio.Task[Any]]:
        """Gives the tasks that have yet to end."""
        self.loss = self.loss or reason
        self._sender.close()
        sending = self._sender.task
        return self._tasks.cancel() + ([] if sending is None else [sending])

    async def _poll(self) -> None:
        """The one call that stays open, so it fails at once if the worker's process ends."""
        try:
            while True:
                messages = unpack_messages(await call_actor(self._rpc, self.actor.key, "poll"))
                while messages:  # Emptied, or their tensors would live through the next poll.
                    self._on_message(self, messages.pop(0))
        except Exception as error:
            self._on_unreachable(error)

    async def _ping_repeatedly(self, heartbeat: float) -> None:
        """It counts ticks and not seconds, so that a pause of our own process loses no worker."""
        tick, quickest = heartbeat / _TICKS_PER_HEARTBEAT, math.inf
        while True:
            sent_at = time.time()
            ping = self._tasks.spawn(call_actor(self._rpc, self.actor.key, "ping"))
            for _ in range(_TICKS_PER_HEARTBEAT - 2):
                await asyncio.wait([ping], timeout=tick)
            if not ping.done():
                return self._mark_lost(f"has been silent for {heartbeat:g} s (heartbeat)")
            if isinstance(error := ping.exception(), Exception):
                return self._on_unreachable(error)
            if (trip := time.time() - sent_at) < quickest:
                quickest, self.clock_offset = trip, ping.result() - sent_at - trip / 2
            await asyncio.sleep(tick)

    def _on_unreachable(self, error: Exception) -> None:
        self._mark_lost(f"cannot be reached ({type(error).__name__}: {error})")

    def _mark_lost(self, reason: str) -> None:
        if self.loss is None:
            self.disconnect(reason)
            self._on_loss(self)
