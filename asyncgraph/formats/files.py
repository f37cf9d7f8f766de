"""Reading and replacing files, with errors that name the file and the cause."""

import codecs
import contextlib
import functools
import operator
import os
import secrets
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from asyncgraph import errors
from asyncgraph.errors import reworded

_LFS_POINTER = b"version https://git-lfs."


def read_file(path: Path) -> bytes:
    with explained_os_errors("read", path):
        return path.read_bytes()


def write_atomically(path: Path, data: bytes) -> None:
    """Write the file that `path` leads to, so that a failure leaves any old one whole."""
    with explained_os_errors("write", path):
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must stay what it is
            path.write_bytes(data)
        else:
            replace_file(path.resolve(), [data], common_mode([path]))


def replace_file(path: Path, chunks: Iterable[bytes], mode: int | None) -> None:
    """Write beside `path` and then rename. A link there is replaced, and not written through."""
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if mode is not None:
                draft.chmod(mode)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def common_mode(paths: Iterable[Path]) -> int | None:
    """The permissions that all these files give, if any of them exists."""
    modes = [stat.S_IMODE(path.stat().st_mode) for path in paths if path.is_file()]
    return functools.reduce(operator.and_, modes) if modes else None


@contextlib.contextmanager
def explained_os_errors(action: str, path: Path) -> Iterator[None]:
    if "\0" in str(path):
        raise errors.InvalidArgumentError(f"cannot {action} {str(path)!r}: it has a NUL in it")
    try:
        yield
    except OSError as error:
        kind: type[errors.GraphError] = errors.FailedPreconditionError
        if isinstance(error, FileNotFoundError):
            kind = errors.NotFoundError
        elif isinstance(error, PermissionError):
            kind = errors.PermissionDeniedError
        raise kind(f"cannot {action} {path}: {error.strerror or error}") from error


@contextlib.contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    try:
        yield
    except errors.GraphError as error:
        raise reworded(error, f"{path}: {error}") from error.__cause__


def require_real_content(start: bytes) -> None:
    if not start:
        raise errors.DataLossError("the file is empty")
    if start[:100].removeprefix(codecs.BOM_UTF8).startswith(_LFS_POINTER):
        raise errors.DataLossError("this is a Git LFS pointer, not the model; run `git lfs pull`")
