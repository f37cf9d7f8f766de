"""The life of a worker process, and the messages that it exchanges with its pool."""

import contextlib
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from typing import Any, NamedTuple

from asyncgraph.errors import (
    GraphError,
    UnknownError,
)

PING, RUN, DONE = b"p", b"r", b"d"
REQUEST, RESULT = "a function or argument", "a result"
_PR_SET_PDEATHSIG = 1
WORKER_PROGRAM = f"""
import sys
parent, channel, block = map(int, sys.argv[1:4])
sys.path[:] = sys.argv[4:]
del sys.argv[1:]
from {__name__} import _serve
_serve(parent, channel, block)
"""


class RemoteError(Exception):
    """The traceback, as text, of an exception in a worker. It is that exception's cause."""


class Raised(NamedTuple):
    """An exception on its way out of a worker. The text arrives even if the object cannot."""

    summary: str
    traceback: str
    pickled: bytes

    @classmethod
    def describe(cls, error: BaseException) -> "Raised":
        summary = "".join(traceback.format_exception_only(error)).strip()
        return cls(summary, "".join(traceback.format_exception(error)), _pickle_error(error))

    def rebuild(self) -> BaseException:
        error: BaseException
        try:
            error = pickle.loads(self.pickled)
        except Exception:
            error = UnknownError(f"raised an exception that cannot be pickled ({self.summary})")
        error.__cause__ = RemoteError(f"in the worker process\n{self.traceback.rstrip()}")
        return error


class _WithoutInit(NamedTuple):
    """Unpickles as a copy of `error` that was not made by calling its class with its `args`."""

    error: BaseException

    def __reduce__(self) -> tuple[Any, ...]:
        return _new_error, (type(self.error), self.error.args), vars(self.error)


def _new_error(kind: type[BaseException], arguments: tuple[Any, ...]) -> BaseException:
    error = kind.__new__(kind)
    error.args = arguments
    return error


def _pickle_error(error: BaseException) -> bytes:
    """A pickle of `error`, empty if there can be none."""
    import cloudpickle  # type: ignore[import-untyped]

    # The usual way fails, or garbles the message, for most classes with an `__init__` of their own.
    with contextlib.suppress(Exception):
        pickled: bytes = cloudpickle.dumps(error)
        if str(pickle.loads(pickled)) == str(error):
            return pickled
    with contextlib.suppress(Exception):
        return bytes(cloudpickle.dumps(_WithoutInit(error)))
    return b""


def _serve(parent: int, channel: int, block: int) -> None:
    """The life of a worker process."""
    from asyncgraph.runtime import shared_arrays

    def answer() -> None:
        try:
            function, arguments = shared_arrays.take(block, REQUEST)
            reply = function(*arguments)
        except BaseException as error:
            reply = Raised.describe(error)
        try:
            shared_arrays.put(block, reply, RESULT)
        except GraphError as error:
            shared_arrays.put(block, Raised.describe(error), RESULT)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _die_with(parent)
    _withhold_from_children(channel, block)
    with contextlib.suppress(ConnectionError):
        while request := os.read(channel, 1):
            if request == RUN:
                answer()
            os.write(channel, DONE)


def _withhold_from_children(*descriptors: int) -> None:
    """The parent learns of our death by the socket closing, which a child's copy would prevent."""
    to_close = list(descriptors)

    def close_all() -> None:
        while to_close:
            os.close(to_close.pop())

    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    os.register_at_fork(after_in_child=close_all)


def _die_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.killpg(0, signal.SIGKILL)

    if sys.platform == "linux":  # The kernel can do it even while a function holds the GIL.
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    threading.Thread(target=watch, name="parent-watch", daemon=True).start()
