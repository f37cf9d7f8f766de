"""Which files a graph's nodes may touch. A model is data, so by default that is none."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import TypeAlias

from asyncgraph.errors import InvalidArgumentError, PermissionDeniedError

PathLike: TypeAlias = str | os.PathLike[str]
Places: TypeAlias = PathLike | Iterable[PathLike]

_OPTIONS = {
    "read": "`readable=` in Python, or `--readable` to a command",
    "write": "`writable=` in Python",
}


class FileAccess:
    """Each place is a folder, with all that is under it, or one file. Links are followed first."""

    def __init__(self, readable: Places = (), writable: Places = ()) -> None:
        self._writable = _resolved(writable)
        self._readable = _resolved(readable) + self._writable

    def for_reading(self, name: bytes | PathLike) -> Path:
        path = _allowed(name, self._readable + _granted.get()._readable, "read")
        if path.exists() and not path.is_file():  # A pipe or a device could block for ever.
            raise InvalidArgumentError(f"cannot read {path}: it is not an ordinary file")
        return path

    def for_writing(self, name: bytes | PathLike) -> Path:
        return _allowed(name, self._writable + _granted.get()._writable, "write")

    def for_replacing(self, name: bytes | PathLike) -> Path:
        """For a file to rename over or to remove. If it is a link, that is the link itself."""
        places = self._writable + _granted.get()._writable
        return _allowed(name, places, "write", _with_real_folder)


@contextlib.contextmanager
def granted(access: FileAccess) -> Iterator[None]:
    """Allow more to the runs that are started in this block, but not to a session's others."""
    token = _granted.set(access)
    try:
        yield
    finally:
        _granted.reset(token)


def listed_places(places: Places) -> list[Path]:
    try:
        return [Path(places)] if isinstance(places, str | os.PathLike) else list(map(Path, places))
    except TypeError:
        raise InvalidArgumentError(f"{places!r} is not a path or a list of paths") from None


def _resolved(places: Places) -> list[Path]:
    return [Path(os.path.realpath(each)) for each in listed_places(places)]


def _with_real_folder(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))


def _allowed(
    name: bytes | PathLike,
    places: list[Path],
    verb: str,
    resolve: Callable[[str], str] = os.path.realpath,
) -> Path:
    text = os.fsdecode(name)
    if not text or "\0" in text or len(text) > 4096:
        raise InvalidArgumentError(f"cannot {verb} {text[:200]!r}: that is not the name of a file")
    path = Path(resolve(text))
    if not any(path.is_relative_to(place) for place in places):
        where = repr(text) if str(path) == os.path.abspath(text) else f"{text!r}, a link to {path}"
        raise PermissionDeniedError(f"may not {verb} {where}; to allow it, pass {_OPTIONS[verb]}")
    return path


_granted = ContextVar("asyncgraph_granted_files", default=FileAccess())  # noqa: B039 (immutable)
