"""Pickling for another process, with large arrays left out of the pickle and so not copied."""

import errno
import io
import pickle
from typing import Any, Literal, NamedTuple

import cloudpickle  # type: ignore[import-untyped]
import numpy as np

from asyncgraph.errors import GraphError, InvalidArgumentError, ResourceExhaustedError

LARGE = 1 << 16  # bytes from which an array is worth keeping out of the pickle

_NO_ROOM = (errno.ENOSPC, errno.ENOMEM, errno.EFBIG, errno.EDQUOT)


class Packed(NamedTuple):
    data: bytes
    buffers: list[Any]


def pack(value: Any, what: str) -> Packed:
    """Errors call it `what`. The buffers are views of its arrays."""
    if (
        isinstance(value, (np.ndarray, np.generic))
        and value.dtype.kind in "biufc"
        and value.nbytes < LARGE
    ):
        return Packed(pickle.dumps(value, protocol=5), [])  # which starts sooner
    file, buffers = io.BytesIO(), list[Any]()

    def is_in_band(buffer: pickle.PickleBuffer) -> bool:
        if memoryview(buffer).nbytes < LARGE:
            return True
        buffers.append(buffer)
        return False

    try:
        Pickler(file, protocol=5, buffer_callback=is_in_band).dump(value)
    except Exception as error:
        raise explained(error, what, "pickled") from error
    return Packed(file.getvalue(), buffers)


def unpack(packed: Packed, what: str) -> Any:
    try:
        return pickle.loads(packed.data, buffers=packed.buffers)
    except Exception as error:
        raise explained(error, what, "unpickled") from error


def explained(error: Exception, what: str, verb: str) -> GraphError:
    reason = f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno in _NO_ROOM):
        return ResourceExhaustedError(f"has no room to pass {what} between processes ({reason})")
    return InvalidArgumentError(f"has {what} that cannot be {verb} ({reason})")


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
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
    array = np.ndarray(shape, dtype, data, order=order)
    # One that lies at an odd place in a message would take NumPy's slow paths for good.
    return array if array.flags.aligned else array.copy(order)
