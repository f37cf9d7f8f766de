"""Graph files: binary or text, told apart by their content."""

import codecs
import contextlib
import functools
import operator
import os
import re
import secrets
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from google.protobuf import text_format
from google.protobuf.message import DecodeError, EncodeError, Message

from asyncgraph import errors
from asyncgraph._protos.graph_pb2 import GraphDef
from asyncgraph.errors import reworded
from asyncgraph.formats.foreign import refuse_foreign_format
from asyncgraph.formats.graph_def import decode_graph, encode_graph
from asyncgraph.graph.graph import Graph
from asyncgraph.limits import Limits, limit_error

M = TypeVar("M", bound=Message)

_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_TEXT_SUFFIXES = (".pbtxt", ".textproto", ".txt")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19\x1b-\x1f]")  # every binary node has 0x12
_LFS_POINTER = b"version https://git-lfs."


def load_graph(path: str | os.PathLike[str], *, limits: Limits | None = None) -> Graph:
    """Load a GraphDef file, binary or text.

    Ops that asyncgraph lacks are kept, and refused only by a run that needs them. This blocks
    while it reads; a server that is already answering should call it in a thread.
    """
    path = Path(path)
    with explained_os_errors("read", path):
        if saved_model_file(path) or path.suffix == ".meta":
            raise errors.InvalidArgumentError(
                f"{path} is not a GraphDef; load it as a `SavedModel`"
            )
    limits = limits or Limits()
    data = read_graph_file(path, limits)
    refuse_foreign_format(path, data)
    with errors_naming(path):
        proto = parse_message(data, GraphDef())
        if not (proto.node or proto.library.function or proto.HasField("versions")):
            raise errors.DataLossError("no nodes found: the file is corrupt, or not a GraphDef")
        return decode_graph(proto, limits)


def saved_model_file(path: Path) -> Path | None:
    """The file with a SavedModel's graphs, if `path` is that or its folder."""
    if path.name in _SAVED_MODEL_FILES and not path.is_dir():
        return path
    return next((path / name for name in _SAVED_MODEL_FILES if (path / name).is_file()), None)


def save_graph(graph: Graph, path: str | os.PathLike[str]) -> None:
    write_message(encode_graph(graph), Path(path))


def read_file(path: Path) -> bytes:
    with explained_os_errors("read", path):
        return path.read_bytes()


def read_graph_file(path: Path, limits: Limits) -> bytes:
    """A pipe or a device has no size to look at first, and may have no end."""
    with explained_os_errors("read", path), path.open("rb") as file:
        size, chunks = os.fstat(file.fileno()).st_size, []
        if 0 < size <= limits.max_file_bytes:
            return file.read(size)
        while size <= limits.max_file_bytes and (chunk := file.read(1 << 20)):
            chunks.append(chunk)
            size += len(chunk)
    if size > limits.max_file_bytes:
        raise limit_error(limits, "max_file_bytes", f"{path} is too large")
    return b"".join(chunks)


def write_message(proto: Message, path: Path) -> None:
    """As text if the name of the file asks for that."""
    if path.suffix.lower() in _TEXT_SUFFIXES:
        data = text_format.MessageToString(proto).encode()
    else:
        try:
            data = proto.SerializeToString(deterministic=True)
        except (EncodeError, ValueError) as error:
            raise errors.ResourceExhaustedError(
                f"cannot write {path}: a binary {proto.DESCRIPTOR.name} holds at most 2 GiB"
            ) from error
    write_atomically(path, data)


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


def is_text(data: bytes) -> bool:
    return data.startswith(codecs.BOM_UTF8) or not _CONTROL_BYTE.search(data)


def parse_message(data: bytes, proto: M, *, skip_unknown: bool = False) -> M:
    """Fill in `proto` from either form. Only the text form has to be told to skip a field."""
    require_real_content(data)
    kind = proto.DESCRIPTOR.name
    try:
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            text_format.Parse(data.decode("utf-16"), proto, allow_unknown_field=skip_unknown)
        elif is_text(data):
            text_format.Parse(data.decode("utf-8-sig"), proto, allow_unknown_field=skip_unknown)
        else:
            proto.ParseFromString(data)
    except DecodeError as error:
        raise errors.DataLossError(f"truncated or corrupt, or not a {kind}") from error
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise errors.DataLossError(
            f"truncated or corrupt, or not a text {kind}: {_brief(error)}"
        ) from error
    return proto


def _brief(error: Exception) -> str:
    """The parser quotes the whole line, which can hold megabytes of weights."""
    text = str(error)
    return text if len(text) <= 240 else f"{text[:100]} ... {text[-120:]}"
