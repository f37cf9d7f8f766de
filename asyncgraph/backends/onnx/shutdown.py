"""Let the threads that are inside ONNX Runtime leave it before the interpreter shuts down.

Python ends a daemon thread that asks for its lock after that point. From within ONNX Runtime's C++
frames, that aborts the process.
"""

import atexit
import contextlib
import os
import time
from collections.abc import Callable, Iterator

_MAX_WAIT_SECONDS = 60.0  # A kernel cannot be interrupted, but it does end.

_inside: dict[object, Callable[[], None]] = {}  # with what interrupts each
_is_exiting = False


class ExitingError(Exception):
    """The process is ending, so ONNX Runtime takes no more work."""


def is_exiting() -> bool:
    return _is_exiting


@contextlib.contextmanager
def awaited_at_exit(interrupt: Callable[[], None] = lambda: None) -> Iterator[None]:
    key = object()
    _inside[key] = interrupt
    try:
        if _is_exiting:
            raise ExitingError("the process is exiting")
        yield
    finally:
        _inside.pop(key, None)


@atexit.register
def _wait_for_threads() -> None:
    global _is_exiting
    _is_exiting = True
    for interrupt in list(_inside.values()):
        interrupt()
    deadline = time.monotonic() + _MAX_WAIT_SECONDS
    while _inside and time.monotonic() < deadline:
        time.sleep(0.005)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_inside.clear)
