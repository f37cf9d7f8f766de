"""Savers of one prefix take turns, whether they are threads or processes. Readers never wait."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from asyncgraph.errors import CancelledError

_POLL_SECONDS = 0.01
_ATTEMPTS = 5


@contextlib.contextmanager
def locked(index: Path, is_stopped: Callable[[], bool]) -> Iterator[None]:
    """Also makes the folder. The system frees the lock of a process that is killed."""
    import filelock

    path = index.with_name(f".{index.stem}.lock")
    lock = filelock.FileLock(path, mode=0o666)  # The next saver may be another user.
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            index.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire(poll_interval=_POLL_SECONDS, cancel_check=is_stopped)
            break
        except filelock.Timeout:
            raise CancelledError(f"was stopped while another save had {index}") from None
        except (FileNotFoundError, FileExistsError):  # A merge may have removed the empty folder.
            if attempt == _ATTEMPTS:
                raise
    try:
        yield
    finally:
        # This is safe while it is held, as `filelock` tries again if it gets a removed file.
        # Windows refuses, and there `filelock` removes it.
        with contextlib.suppress(OSError):
            path.unlink()
        lock.release()
