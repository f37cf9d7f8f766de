"""A pool of worker processes, any one of which can be killed without disturbing the others.

Each worker is a fresh interpreter, served by a daemon thread that does all that could block:
starting it, pickling, copying, waiting and reaping. The two share a block of memory for their
messages, and a socket over which single bytes say whose turn it is.

The workers are plain subprocesses because ready-made executors cannot be killed at any moment.
Those of loky and `concurrent.futures` wait for ever for the rest of a result whose sender has
died, hold up the interpreter's exit, and leave tracker processes running after they shut down.

`shared_arrays` is imported late, off the event loop, as it brings in cloudpickle.
"""

import asyncio
import contextlib
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from asyncgraph.errors import (
    CancelledError,
    FailedPreconditionError,
    UnavailableError,
    UnimplementedError,
)
from asyncgraph.runtime.pools.remote_errors import PackedError
from asyncgraph.runtime.pools.threads import uncancellable_future
from asyncgraph.runtime.pools.worker_process import DONE, PING, REQUEST, RESULT, RUN, WORKER_PROGRAM


class ProcessPool:
    """Up to `size` workers, started as they are needed. It belongs to no event loop."""

    def __init__(self, size: int) -> None:
        if size < 1:
            raise ValueError(f"a process pool needs at least one worker, not {size}")
        self.size = size
        self._owner = os.getpid()
        self._lock = threading.RLock()  # `close` can be called by the garbage collector
        self._waiting: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()
        self._unfinished: set[_Call] = set()
        self._slots: set[_Slot] = set()
        self._closed = False
        self._ended: Future[None] = uncancellable_future()
        self._threads: list[threading.Thread] = []

    async def call(
        self, function: Callable[..., Any], arguments: Sequence[Any], on_start: Callable[[], None]
    ) -> Any:
        """Give `function(*arguments)`, computed in a worker.

        `on_start` is called on the caller's event loop once a worker is ready, and prevents the
        call if it raises. Cancellation before then leaves the worker for the next call; after it,
        the worker is killed along with any processes that it started.
        """
        call = _Call(function, arguments)
        try:
            self._enqueue(call)
            await asyncio.wrap_future(call.ready)
            if not (call.stopped or call.outcome.done()):
                on_start()
                call.may_run.put(True)
            outcome = await asyncio.wrap_future(call.outcome)
        finally:
            call.stop()
        if outcome.error is not None:
            raise outcome.error
        return outcome.value

    def close(self) -> Future[None]:
        """Kill the workers, and fail unfinished calls with `errors.CancelledError`.

        This never waits. The future is resolved by the last of the threads, as its last act.
        """
        if os.getpid() != self._owner:  # The workers are still the parent's.
            nothing_left = uncancellable_future()
            nothing_left.set_result(None)
            return nothing_left
        with self._lock:
            if not self._closed:
                self._closed = True
                for call in list(self._unfinished):
                    call.stop()
                for slot in list(self._slots):
                    slot.close()
                    self._waiting.put(None)
                if not self._slots:
                    self._ended.set_result(None)
        return self._ended

    def join_if_ended(self) -> None:
        """Its threads outlive their last acts by a moment."""
        if self._ended.done():
            for thread in self._threads:
                thread.join()

    def _enqueue(self, call: "_Call") -> None:
        if os.name != "posix":
            raise UnimplementedError("needs a process pool, which works only on POSIX systems")
        if os.getpid() != self._owner:
            raise FailedPreconditionError("cannot use a process pool inherited over a fork")
        with self._lock:
            if self._closed:
                raise FailedPreconditionError("cannot use a process pool that is closed")
            if len(self._slots) < min(len(self._unfinished) + 1, self.size):
                slot = _Slot()
                name = f"asyncgraph-process-{len(self._slots)}"
                thread = threading.Thread(target=self._serve, args=(slot,), name=name, daemon=True)
                thread.start()
                self._threads.append(thread)
                self._slots.add(slot)
            self._unfinished.add(call)
            self._waiting.put(call)

    def _serve(self, slot: "_Slot") -> None:
        while (call := self._waiting.get()) is not None:
            outcome = slot.perform(call)
            with self._lock:  # First, so that the caller's next call counts this slot as free.
                self._unfinished.remove(call)
            call.finish(outcome)
            del call, outcome  # An idle thread must not keep the call's tensors alive.
        slot.retire_worker()
        with self._lock:
            self._slots.remove(slot)
            last = not self._slots
        if last:
            self._ended.set_result(None)


class _Outcome(NamedTuple):
    # An error travels as a value, since futures refuse StopIteration and report unread errors.
    value: Any = None
    error: BaseException | None = None


class _Call:
    """What a caller and the thread that serves it share."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self.request: Any = (function, tuple(arguments))
        self.ready: Future[None] = uncancellable_future()
        self.may_run: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self.outcome: Future[_Outcome] = uncancellable_future()
        self.stopped = False
        self._lock = threading.RLock()
        self._running_on: _Worker | None = None

    def run_on(self, worker: "_Worker") -> bool:
        """Have `worker` run the request that it holds. Says whether it lived to answer."""
        with self._lock:
            self._running_on = worker
        try:
            return not self.stopped and worker.ask(RUN)
        finally:
            with self._lock:  # From here on, a late `stop` cannot hit the worker's next call.
                self._running_on = None

    def stop(self) -> None:
        with self._lock:
            self.stopped = True
            self.request = None
            self.may_run.put(False)
            if self._running_on is not None:
                self._running_on.kill()

    def finish(self, outcome: _Outcome) -> None:
        self.outcome.set_result(outcome)
        if not self.ready.done():
            self.ready.set_result(None)


class _Slot:
    """A place for one worker at a time. Only `close` is for other threads than its own."""

    def __init__(self) -> None:
        self._worker: _Worker | None = None
        self._closed = False

    def perform(self, call: _Call) -> _Outcome:
        try:
            outcome = _Outcome() if call.stopped else self._run_call(call)
        except BaseException as error:
            outcome = _Outcome(error=error)
        if call.stopped:  # If its caller is still listening, the pool did this.
            return _Outcome(error=CancelledError("was stopped, as its process pool was closed"))
        return outcome

    def close(self) -> None:
        self._closed = True
        if (worker := self._worker) is not None:
            worker.kill()

    def retire_worker(self) -> None:
        if self._worker is not None:
            self._worker.reap()
            self._worker = None

    def _run_call(self, call: _Call) -> _Outcome:
        from asyncgraph.runtime.pools import shared_arrays

        worker = self._ready_worker()
        shared_arrays.put(worker.block, call.request, REQUEST)
        call.ready.set_result(None)
        if not call.may_run.get():
            shared_arrays.clear(worker.block)
            return _Outcome()
        if not call.run_on(worker):
            raise self._lost_error(worker)
        reply = shared_arrays.take(worker.block, RESULT)
        return (
            _Outcome(error=reply.rebuild()) if isinstance(reply, PackedError) else _Outcome(reply)
        )

    def _ready_worker(self) -> "_Worker":
        if self._worker is not None and self._worker.ask(PING):
            return self._worker
        self.retire_worker()
        try:
            worker = self._worker = _Worker()
        except OSError as error:
            raise UnavailableError(f"could not start a worker process ({error})") from error
        if self._closed or not worker.ask(PING):  # `close` may have come too early to see it.
            raise self._lost_error(worker)
        return worker

    def _lost_error(self, worker: "_Worker") -> UnavailableError:
        self.retire_worker()
        return UnavailableError(f"lost its worker process, which {worker.describe_end()}")


class _Worker:
    """The parent's side of a worker process. Only `kill` is for other threads than its slot's."""

    def __init__(self) -> None:
        from asyncgraph.runtime.pools import shared_arrays

        self._lock = threading.RLock()
        self._killed = False
        self._channel, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as resources:
            resources.enter_context(self._channel)
            self._channel.setblocking(True)  # whatever `socket.setdefaulttimeout` says
            theirs.setblocking(True)
            self.block = shared_arrays.create_block()
            resources.callback(os.close, self.block)
            resources.callback(shared_arrays.clear, self.block)  # A fork may have it open too.
            shared = (theirs.fileno(), self.block)
            arguments = map(str, (os.getpid(), *shared, *sys.path))
            self._process = subprocess.Popen(
                # Unbuffered, since a worker ends by being killed.
                [sys.executable, "-u", "-c", WORKER_PROGRAM, *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=shared,
                start_new_session=True,  # out of Ctrl-C's reach, and a group to kill as one
            )
            self._resources = resources.pop_all()

    def ask(self, request: bytes) -> bool:
        """Wait until the worker has done as asked, or has died. Says whether it answered."""
        try:
            self._channel.sendall(request)
            return self._channel.recv(1) == DONE
        except OSError:
            return False

    def kill(self) -> None:
        with self._lock:
            if self._killed:  # It may have been reaped, and its id given to another process.
                return
            self._killed = True
            # macOS refuses to signal a group that has only zombies.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            with contextlib.suppress(OSError):  # Wakes `ask`, whoever else holds the far end.
                self._channel.shutdown(socket.SHUT_RDWR)

    def reap(self) -> None:
        self.kill()
        self._process.wait()
        self._resources.close()

    def describe_end(self) -> str:
        status = self._process.returncode
        if status >= 0:
            return f"exited with status {status}"
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
