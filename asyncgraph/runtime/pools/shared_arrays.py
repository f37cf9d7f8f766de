"""Pass Python objects, and the large arrays in them, between two processes by shared memory.

The block has no name, so it cannot leak: the system frees it with the last process that has it
open. It is written and read as a file, not mapped, so a lack of room is an error rather than
SIGBUS, the copying releases the GIL, and what is received owns its memory.

A message is a header, a pickle, and the bytes of each large array preceded by their number.
"""

import os
import pickle
import struct
import tempfile
from typing import Any

import numpy as np

from asyncgraph.runtime.pools.pickling import Pickler, explained

BLOCK_NAME = "asyncgraph-block"

_HEADER = struct.Struct("QQ")  # where the arrays begin, and how many there are
_SIZE = struct.Struct("Q")


def create_block() -> int:
    """The file descriptor of a new, empty block."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create(BLOCK_NAME)  # The size of /dev/shm does not limit this.
    with tempfile.NamedTemporaryFile(prefix=BLOCK_NAME) as file:
        return os.dup(file.fileno())


def clear(block: int) -> None:
    """Give the block's memory back to the system."""
    os.ftruncate(block, 0)


def put(block: int, value: Any, what: str) -> None:
    """Leave `value` in the block for the other process. Errors call it `what`."""
    buffers: list[pickle.PickleBuffer] = []
    try:
        with open(block, "wb", closefd=False) as file:
            file.seek(_HEADER.size)
            Pickler(file, protocol=5, buffer_callback=buffers.append).dump(value)
            header = _HEADER.pack(file.tell(), len(buffers))
            for buffer in buffers:
                data = buffer.raw()
                file.write(_SIZE.pack(data.nbytes))
                file.write(data)
            file.seek(0)
            file.write(header)
    except Exception as error:
        clear(block)
        raise explained(error, what, "pickled") from error


def take(block: int, what: str) -> Any:
    """Remove the value that the other process has left. Errors call it `what`."""
    try:
        with open(block, "rb", closefd=False) as file:
            file.seek(0)
            start, count = _HEADER.unpack(file.read(_HEADER.size))
            file.seek(start)
            buffers = []
            for _ in range(count):
                (size,) = _SIZE.unpack(file.read(_SIZE.size))
                buffers.append(np.empty(size, np.uint8))
                file.readinto(buffers[-1].data)
            file.seek(_HEADER.size)
            return pickle.load(file, buffers=buffers)
    except Exception as error:
        raise explained(error, what, "unpickled") from error
    finally:
        clear(block)
