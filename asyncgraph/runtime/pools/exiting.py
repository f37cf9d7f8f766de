"""Let a process end while an abandoned kernel is inside BLAS.

OpenBLAS's destructor joins its threads and unmaps its buffers, so it would hang or crash. The only
way round it also skips the C exit handlers of every other library, in which some flush their files.
So that is the last resort, for a thread that is still computing after a wait.

It is decided once the interpreter has begun to shut down. From then on no other thread can run
Python code, so one that uses a core is in native code, and one that does not cannot start to.
"""

import atexit
import ctypes
import os
import sys
import threading
import time
import types

_MAX_WAIT_SECONDS = 2.0
_SAMPLE_SECONDS = 0.05
_LEAST_CPU_SECONDS = 0.001  # of a sample; a thread that waits for the interpreter takes far less

BUSY_THREADS: dict[threading.Thread, int] = {}
"""The threads of all pools that are in a job, each with its `cpu_clock`."""


def cpu_clock() -> int:
    """That of the calling thread. Asking for another's can crash if it has just ended."""
    return time.pthread_getcpuclockid(threading.get_ident()) if sys.platform == "linux" else 0


class _ExitCheck:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)

    def __del__(self) -> None:
        deadline = time.monotonic() + _MAX_WAIT_SECONDS
        while BUSY_THREADS and _is_any_computing():
            if time.monotonic() > deadline:
                self._libc.fflush(None)
                if hasattr(self._libc, "on_exit"):  # It passes the status on to its handler.
                    self._libc.on_exit(self._libc["_exit"], None)
                return


def _is_any_computing() -> bool:
    before = {clock: _seconds_on(clock) for clock in BUSY_THREADS.values()}
    time.sleep(_SAMPLE_SECONDS)
    return any(_seconds_on(clock) - then > _LEAST_CPU_SECONDS for clock, then in before.items())


def _seconds_on(clock: int) -> float:
    try:
        return time.clock_gettime(clock)
    except OSError:  # Its thread has ended.
        return 0.0


def _check_when_threads_have_stopped() -> None:
    """Other `atexit` hooks may follow this one. `sys.modules` is emptied just after the last."""
    holder = sys.modules[f"{__name__}.exit_check"] = types.ModuleType("exit_check")
    vars(holder)["check"] = _ExitCheck()


if sys.platform == "linux":
    atexit.register(_check_when_threads_have_stopped)
    os.register_at_fork(after_in_child=BUSY_THREADS.clear)
