"""All that one session has on one worker: its state, its partitions and its runs."""

import asyncio
import contextlib
import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from distributed import Worker

from asyncgraph import errors
from asyncgraph.distributed.messages import (
    ActorAddress,
    Failure,
    Message,
    MessageKind,
    MessageSender,
)
from asyncgraph.distributed.partition_run import PartitionRun
from asyncgraph.distributed.partitions import RunnablePartition, make_runnable
from asyncgraph.distributed.placement import device_of, worker_name
from asyncgraph.graph.file_access import FileAccess
from asyncgraph.runtime.pools.pickling import Packed, unpack
from asyncgraph.runtime.session_resources import SessionResources

_MAX_POLL_SECONDS = 1.0  # A call keeps its actor alive, even if the session is gone.


class WorkerOptions(NamedTuple):
    backend: str | None  # `None` for partitions that are not optimised
    threads: int | None
    max_iterations: int | None
    readable: list[str]
    writable: list[str]


class WorkerSession:
    """It lives on the worker's event loop, which the executor shares as it would a server's."""

    def __init__(
        self, worker: Worker, task: int, actors: Sequence[ActorAddress], options: WorkerOptions
    ) -> None:
        threads = options.threads or worker.state.nthreads
        files = FileAccess(options.readable, options.writable)
        self.resources = SessionResources(
            threads, options.max_iterations, (device_of(task),), files
        )
        self._backend = options.backend
        self._names = [worker_name(number, each.worker) for number, each in enumerate(actors)]
        self._task = task
        self._senders = [
            MessageSender(
                worker.rpc(each.worker), each.key, functools.partial(self._on_failure, number)
            )
            for number, each in enumerate(actors)
        ]
        self.plans: dict[int, RunnablePartition] = {}
        self.runs: dict[int, PartitionRun] = {}
        self.run_tasks: set[asyncio.Task[None]] = set()
        # Runs start in the order of their numbers. So a value for a later one than the last is
        # early, and a value for any other that is not running is late.
        self._last_started = 0
        self.early: defaultdict[int, list[Message]] = defaultdict(list)
        self.outbox: list[Message] = []
        self._has_messages = asyncio.Event()

    async def load_plan(self, number: int, packed: Packed) -> None:
        def build() -> RunnablePartition:
            return make_runnable(unpack(packed, "a node"), self._backend, self.resources.programs)

        self.plans[number] = await self.resources.planners.call(build)

    def receive(self, message: Message) -> None:
        kind, number, detail, payload = message
        run = self.runs.get(number)
        if kind is MessageKind.VALUE and payload is not None:
            if run is not None:
                run.arrive(detail, payload)
            elif number > self._last_started and self.resources.refusal is None:
                self.early[number].append(message)
        elif kind is MessageKind.START:
            self._start(message)
        elif kind is MessageKind.ABORT and run is not None:
            run.fail(errors.CancelledError("the run was stopped"), put_back=detail)
        elif kind is MessageKind.RELEASE and run is not None:
            run.release_items()
        elif kind is MessageKind.DROP_PLAN:
            self.plans.pop(detail, None)
        elif kind is MessageKind.LOST:
            self._senders[detail].close()

    async def poll(self) -> list[Message]:
        """The messages for the session, which polls for them, as an actor cannot call a client."""
        if not self.outbox:
            self._has_messages.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_MAX_POLL_SECONDS):
                    await self._has_messages.wait()
        messages, self.outbox = self.outbox, []
        return messages

    def close(self) -> None:
        for run in self.runs.values():
            run.fail(errors.CancelledError("the session was closed"))
        for sender in self._senders:
            sender.close()
        self.plans.clear()
        self.early.clear()
        self.resources.close()
        self._has_messages.set()

    def _start(self, message: Message) -> None:
        _, number, start, feeds = message
        self._last_started, early = number, self.early.pop(number, ())
        try:
            run = PartitionRun(number, start, self.plans[start.plan], self.resources, self._post)
        except Exception as error:
            self._post(None, Message(MessageKind.FAILED, number, Failure.of(error)))
            return

        def forget(task: asyncio.Task[None]) -> None:
            del self.runs[number]
            self.run_tasks.remove(task)

        assert feeds is not None
        self.runs[number] = run
        task = asyncio.create_task(run.drive(feeds))
        self.run_tasks.add(task)
        task.add_done_callback(forget)
        for each in early:
            self.receive(each)

    def _post(self, task: int | None, message: Message) -> None:
        if task is not None:
            self._senders[task].post(message)
        else:
            self.outbox.append(message)
            self._has_messages.set()

    def _on_failure(self, peer: int, batch: list[Message], cause: Exception) -> None:
        """The runs whose values were lost would otherwise wait for them for ever."""
        error = errors.UnavailableError(
            f"{self._names[peer]} cannot be reached from {self._names[self._task]} ({cause})"
        )
        for number in {message.run for message in batch}:
            if number in self.runs and not self.runs[number].is_answered:
                self.runs[number].fail(error, put_back=True)
            else:
                failure = Failure.of(error, is_from_outside=True)
                self._post(None, Message(MessageKind.FAILED, number, failure))
