"""The life of a worker process, and the messages that it exchanges with its pool."""

import contextlib
import os
import signal
import sys
import threading
import time

from asyncgraph.errors import GraphError
from asyncgraph.runtime.pools.remote_errors import PackedError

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


def _serve(parent: int, channel: int, block: int) -> None:
    from asyncgraph.runtime.pools import shared_arrays

    def answer() -> None:
        try:
            function, arguments = shared_arrays.take(block, REQUEST)
            reply = function(*arguments)
        except BaseException as error:
            reply = PackedError.describe(error)
        try:
            shared_arrays.put(block, reply, RESULT)
        except GraphError as error:
            shared_arrays.put(block, PackedError.describe(error), RESULT)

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
