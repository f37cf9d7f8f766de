"""Carrying an exception, with its traceback, out of a worker."""

import contextlib
import pickle
import traceback
from typing import Any, NamedTuple

from asyncgraph.errors import UnknownError


class RemoteError(Exception):
    """The traceback, as text, of an exception in a worker. It is that exception's cause."""


class PackedError(NamedTuple):
    """An exception on its way out of a worker. The text arrives even if the object cannot."""

    summary: str
    traceback: str
    pickled: bytes

    @classmethod
    def describe(cls, error: BaseException) -> "PackedError":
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
