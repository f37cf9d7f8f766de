"""Timing one execution of one node.

A meter runs whenever its node computes: in a kernel, in a step of its coroutine, or in what it
hands to a thread or process. The rest of the time from its start to its end is waiting.
"""

import threading
import tracemalloc
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from asyncgraph.graph.measurements import EVENT_LOOP, WORKER_PROCESS, Span
from asyncgraph.graph.node import Node
from asyncgraph.values import Value

if TYPE_CHECKING:
    from asyncgraph.runtime.recorder import Recorder

T = TypeVar("T")


class Meter:
    __slots__ = ("_recorder", "_running", "node", "spans", "start", "temporary")

    def __init__(self, recorder: "Recorder", node: Node) -> None:
        self._recorder = recorder
        self.node = node
        self.start = recorder.now()
        self.spans: list[Span] = []
        self.temporary: int | None = None
        # By thread, as one can take the work up before the event loop has let go of it.
        self._running: dict[threading.Thread, tuple[float, int]] = {}

    def compute(self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> T:
        self.resume()
        try:
            return function(*arguments, **keywords)
        finally:
            self._pause()

    @types.coroutine
    def drive(self, coroutine: Coroutine[Any, Any, T]) -> Generator[Any, Any, T]:
        """Await `coroutine`, timing each of its steps."""
        advance: Callable[[Any], Any] = coroutine.send
        sent: Any = None
        while True:
            self._recorder.current = self
            try:
                waiting_for = self.compute(advance, sent)
            except StopIteration as returned:
                result: T = returned.value
                return result
            finally:
                self._recorder.current = sent = None
            try:
                advance, sent = coroutine.send, (yield waiting_for)
            except BaseException as error:
                advance, sent = coroutine.throw, error

    async def in_process(
        self, call: Callable[[Callable[[], None]], Awaitable[T]], on_start: Callable[[], None]
    ) -> T:
        """Await a call in a worker, which counts as computing from when it calls `on_start`."""
        starts = []

        def start() -> None:
            on_start()
            starts.append(self._recorder.now())

        try:
            return await call(start)
        finally:
            self.spans += (Span(each, self._recorder.now(), WORKER_PROCESS) for each in starts)

    def resume(self) -> float:
        thread, allocated = threading.current_thread(), 0
        if self._recorder.metadata.temporaries:
            tracemalloc.reset_peak()
            allocated = tracemalloc.get_traced_memory()[0]
        now = self._recorder.now()
        if thread is self._recorder.loop_thread and not self.spans:
            self.start = now  # It has not waited for anything.
        self._running[thread] = now, allocated
        return now

    def end(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        """Call this while the inputs are alive, so that the peak has them beside the outputs."""
        self._pause()
        self._recorder.record(self, self.spans[-1].end, inputs, outputs)

    def _pause(self) -> None:
        now, thread = self._recorder.now(), threading.current_thread()
        if thread not in self._running:
            return
        start, allocated = self._running.pop(thread)
        if self._recorder.metadata.temporaries:
            kept, peak = tracemalloc.get_traced_memory()
            self.temporary = max(self.temporary or 0, peak - max(kept, allocated))
        name = EVENT_LOOP if thread is self._recorder.loop_thread else thread.name
        self.spans.append(Span(start, now, name))
