"""A thread pool that a stuck kernel cannot turn into a stuck process.

`concurrent.futures.ThreadPoolExecutor` joins its threads when the interpreter exits, so it would
wait for such a kernel for ever. These are daemon threads.
"""

import asyncio
import contextvars
import functools
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from asyncgraph.errors import FailedPreconditionError
from asyncgraph.runtime.event_loop import call_soon_if_open
from asyncgraph.runtime.pools.exiting import BUSY_THREADS, cpu_clock

T = TypeVar("T")


class _Job:
    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.future: Future[Any] = Future()
        # In a list, which a cancellation empties: the job may stay queued for long after it.
        call: list[Any] = [contextvars.copy_context(), function, *arguments]
        self.call = call
        self.future.add_done_callback(lambda _: call.clear())


class ThreadPool:
    """Up to `size` threads, started as they are needed."""

    def __init__(self, size: int, name: str) -> None:
        self.size = size
        self._name = name
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._lock = threading.RLock()  # `close` can be called by the garbage collector
        self._threads: dict[threading.Thread, Future[None]] = {}
        self._unfinished: dict[_Job, int] = {}  # with the ids of their owners
        self._closed = False

    @property
    def is_idle(self) -> bool:
        return not self._unfinished

    @property
    def busy_threads(self) -> list[threading.Thread]:
        return [thread for thread in self._threads.copy() if thread in BUSY_THREADS]

    @property
    def has_threads(self) -> bool:
        return bool(self._threads)

    def keeps_waiting(self, owner: object) -> bool:
        """Whether a job of `owner` has not begun because all the threads are taken."""
        has_waiting = any(not (job.running() or job.done()) for job in self.jobs_of(owner))
        return len(self._unfinished) > self.size and has_waiting

    def jobs_of(self, owner: object) -> list[Future[Any]]:
        """Those that are queued or running."""
        return [job.future for job, key in self._unfinished.copy().items() if key == id(owner)]

    def submit(
        self, function: Callable[..., T], *arguments: Any, owner: object = None
    ) -> Future[T]:
        """Call `function` with a copy of the caller's context variables.

        Cancelling the future withdraws a job that has not begun. One that has keeps its thread.
        """
        job = _Job(function, arguments)
        with self._lock:
            if self._closed:
                raise FailedPreconditionError("the session is closed")
            if len(self._threads) < min(len(self._unfinished) + 1, self.size):
                self._start_thread()
            self._unfinished[job] = id(owner)
            self._jobs.put(job)
        return job.future

    def call(
        self, function: Callable[..., T], *arguments: Any, owner: object = None
    ) -> asyncio.Future[T]:
        """`submit`, to be awaited. `asyncio.wrap_future` would swap some exceptions for copies."""
        job, loop = self.submit(function, *arguments, owner=owner), asyncio.get_running_loop()
        outcome: asyncio.Future[T] = loop.create_future()

        # It must not refer to `job`, which keeps it: its result would wait for the collector.
        def settle(ended: Future[T]) -> None:
            if outcome.done():
                return
            if (error := ended.exception()) is None:
                outcome.set_result(ended.result())
            else:
                outcome.set_exception(error)

        outcome.add_done_callback(lambda _: job.cancel())
        job.add_done_callback(functools.partial(call_soon_if_open, loop, settle))
        return outcome

    def close(self) -> dict[threading.Thread, Future[None]]:
        """Take no more jobs. Gives each thread, with a future that it resolves as its last act."""
        with self._lock:
            if not self._closed:
                self._closed = True
                for _ in self._threads:
                    self._jobs.put(None)
        return self._threads

    def _start_thread(self) -> None:
        ended = uncancellable_future()
        name = f"{self._name}-{len(self._threads)}"
        thread = threading.Thread(target=self._work, args=(ended,), name=name, daemon=True)
        thread.start()
        self._threads[thread] = ended

    def _work(self, ended: Future[None]) -> None:
        thread, clock = threading.current_thread(), cpu_clock()
        while (job := self._jobs.get()) is not None:
            self._perform(job, thread, clock)
            del job  # An idle thread must not keep the job's tensors alive.
        ended.set_result(None)

    def _perform(self, job: _Job, thread: threading.Thread, clock: int) -> None:
        try:
            try:
                if not job.future.set_running_or_notify_cancel():
                    return
                BUSY_THREADS[thread] = clock
                result = contextvars.Context.run(*job.call)
            finally:
                BUSY_THREADS.pop(thread, None)
                # Before the result, or the caller's next run would find the pool busy.
                del self._unfinished[job]
            job.future.set_result(result)
        except StopIteration as error:  # which an asyncio future refuses to carry
            replacement = RuntimeError("the function raised StopIteration")
            replacement.__cause__ = error
            job.future.set_exception(replacement)
        except BaseException as error:
            job.future.set_exception(error)
        finally:
            del job  # It has the error, whose traceback has this frame.


def uncancellable_future() -> Future[Any]:
    """A future that several callers can await, as none of them can cancel it for the others."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future
