"""Let a process end while an abandoned kernel is inside BLAS.

OpenBLAS's destructor joins its threads and unmaps its buffers, so it would hang or crash. The only
way round it also skips the C exit handlers of every other library, in which some flush their files.
So that is the last resort, for a thread that is still computing after a wait.
"""

import ctypes
import functools
import operator
import sys
import threading
import time
from collections.abc import Callable, Sequence

_MAX_WAIT_SECONDS = 2.0
_SAMPLE_MICROSECONDS = 50_000
_LEAST_CPU_SECONDS = 0.001  # of a sample; a thread that waits for the interpreter takes far less


def leave_blas_or_skip_destructors(busy_threads: Callable[[], Sequence[threading.Thread]]) -> None:
    """For `atexit`. At worst the process ends as soon as Python has, with the same status."""
    if sys.platform != "linux":
        return
    deadline = time.monotonic() + _MAX_WAIT_SECONDS
    # Twice, as one sample may fall between two products.
    while _computes_natively(busy_threads()) or _computes_natively(busy_threads()):
        if time.monotonic() > deadline:
            libc = ctypes.CDLL(None)
            libc.fflush(None)
            if hasattr(libc, "on_exit"):  # It passes the status on to its handler.
                libc.on_exit(libc["_exit"], None)
            return


def _computes_natively(threads: Sequence[threading.Thread]) -> bool:
    """Whether one of them uses a core while we hold the interpreter's lock, as BLAS does.

    One that sleeps, waits for I/O or runs Python code does not.
    """
    if not threads:
        return False
    try:
        clocks = [time.pthread_getcpuclockid(thread.ident or 0) for thread in threads]
        readings = [functools.partial(time.clock_gettime, clock) for clock in clocks]
        sleep_holding_the_lock = functools.partial(ctypes.PyDLL(None).usleep, _SAMPLE_MICROSECONDS)
        # In one call, since the interpreter would hand its lock over between two.
        times = list(map(operator.call, [*readings, sleep_holding_the_lock, *readings]))
    except OSError:  # One has just ended.
        return True
    before, after = times[: len(clocks)], times[-len(clocks) :]
    return any(used > _LEAST_CPU_SECONDS for used in map(operator.sub, after, before))
