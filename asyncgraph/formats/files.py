"""Reading and replacing files, with errors that name the file and the cause."""

import codecs
import contextlib
import functools
import operator
import os
import re
import secrets
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import webencodings  # type: ignore[import-untyped]

from asyncgraph import errors
from asyncgraph.errors import DataLossError

T = TypeVar("T")

_LFS_POINTER = b"version https://git-lfs."
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+-]+):[/\\]")  # `Path` keeps only one of its slashes.
_ATTEMPTS_WHILE_IN_USE = 200 if os.name == "nt" else 0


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


def replace_file(path: Path, chunks: Iterable[bytes], mode: int | None, stem: str = "") -> None:
    """Write `STEM.RANDOM.tmp` beside `path`, and rename it. A link is not written through."""
    draft = path.with_name(f"{stem}.{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            if mode is not None:
                draft.chmod(mode)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        when_not_in_use(lambda: draft.replace(path))
    finally:
        draft.unlink(missing_ok=True)


def when_not_in_use(action: Callable[[], T]) -> T:
    """Windows refuses to replace a file that is being read, and to open one being replaced."""
    for _ in range(_ATTEMPTS_WHILE_IN_USE):
        with contextlib.suppress(PermissionError):
            return action()
        time.sleep(0.01)
    return action()


def common_mode(paths: Iterable[Path]) -> int | None:
    """The permissions that all these files give, if any of them exists."""
    modes = [stat.S_IMODE(path.stat().st_mode) for path in paths if path.is_file()]
    return functools.reduce(operator.and_, modes) if modes else None


def require_local(path: str | os.PathLike[str]) -> None:
    """Or `s3://bucket` would be looked for in a folder called `s3:`."""
    if url := _URL.match(text := os.fspath(path)):
        rest = text[url.end() :].lstrip("/")
        raise errors.UnimplementedError(
            f"{url[1]}://{rest} is a URL, and only local files are supported; "
            "copy or mount it, and give that path"
        )


@contextlib.contextmanager
def explained_os_errors(action: str, path: Path) -> Iterator[None]:
    require_local(path)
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


def require_real_content(start: bytes) -> None:
    if not start:
        raise errors.DataLossError("the file is empty")
    if start[:100].removeprefix(codecs.BOM_UTF8).startswith(_LFS_POINTER):
        raise errors.DataLossError("this is a Git LFS pointer, not the model; run `git lfs pull`")


def decode_text(data: bytes, errors: str = "surrogateescape") -> str:
    """As its byte-order mark says, or else as UTF-8.

    By default other bytes become lone surrogates. Those do no harm in a comment or a title, and no
    string of a graph takes them.
    """
    try:
        text: str = webencodings.decode(data, webencodings.UTF8, errors)[0]
    except UnicodeError as error:
        raise DataLossError(f"truncated or corrupt text: {error}") from None
    return text
