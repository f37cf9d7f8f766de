"""Pass Python objects, and the large arrays in them, between two processes by shared memory.

The block has no name, so it cannot leak: the system frees it with the last process that has it
open. It is written and read as a file, not mapped, so a lack of room is an error rather than
SIGBUS, the copying releases the GIL, and what is received owns its memory.

A message is a header, a pickle, and the bytes of each large array preceded by their number.
"""

import errno
import os
import pickle
import struct
import tempfile
from typing import Any, Literal

import cloudpickle  # type: ignore[import-untyped]
import numpy as np

from asyncgraph.errors import GraphError, InvalidArgumentError, ResourceExhaustedError

LARGE = 1 << 16  # bytes from which an array is worth keeping out of the pickle

_HEADER = struct.Struct("QQ")  # where the arrays begin, and how many there are
_SIZE = struct.Struct("Q")
_NO_ROOM = (errno.ENOSPC, errno.ENOMEM, errno.EFBIG, errno.EDQUOT)


def create_block() -> int:
    """The file descriptor of a new, empty block."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("asyncgraph")  # The size of /dev/shm does not limit this.
    with tempfile.TemporaryFile() as file:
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
            _Pickler(file, protocol=5, buffer_callback=buffers.append).dump(value)
            header = _HEADER.pack(file.tell(), len(buffers))
            for buffer in buffers:
                data = buffer.raw()
                file.write(_SIZE.pack(data.nbytes))
                file.write(data)
            file.seek(0)
            file.write(header)
    except Exception as error:
        clear(block)
        raise _explain(error, what, "pickled") from error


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
        raise _explain(error, what, "unpickled") from error
    finally:
        clear(block)


def _explain(error: Exception, what: str, verb: str) -> GraphError:
    reason = f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno in _NO_ROOM):
        return ResourceExhaustedError(f"has no room to pass {what} between processes ({reason})")
    return InvalidArgumentError(f"has {what} that cannot be {verb} ({reason})")


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # Left to itself, NumPy copies strided arrays and dtypes such as bfloat16 into the pickle,
        # and holds the GIL while it does.
        if type(value) is np.ndarray and value.nbytes >= LARGE and not value.dtype.hasobject:
            order: Literal["C", "F"] = "F" if value.flags.f_contiguous else "C"
            data = pickle.PickleBuffer(value.ravel(order).view(np.uint8).data)
            return _rebuild_array, (data, value.dtype, value.shape, order)
        return super().reducer_override(value)


def _rebuild_array(
    data: Any, dtype: np.dtype[Any], shape: tuple[int, ...], order: Literal["C", "F"]
) -> np.ndarray:
    return np.ndarray(shape, dtype, data, order=order)
