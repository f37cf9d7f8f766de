"""Writing a checkpoint so that, whenever the process dies, either the old or the new one is whole.

Renaming the index into place is the one step that commits. Shards have fixed names, which include
their count, so the new checkpoint takes a count that the old one does not have: one shard, or else
two, of which the second is empty. On Windows, shards that a reader has open cannot be removed, and
their counts are passed over too.
"""

import contextlib
import functools
import itertools
import os
import re
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from asyncgraph._protos.checkpoint_pb2 import BundleEntryProto, BundleHeaderProto
from asyncgraph.dtypes import as_dtype
from asyncgraph.errors import CancelledError, GraphError, InvalidArgumentError
from asyncgraph.formats.binary import crc32c, masked, varint
from asyncgraph.formats.checkpoint.pieces import (
    WHOLE_AXIS,
    Piece,
    Slice,
    index_path,
    prefix_of,
    shard_path,
)
from asyncgraph.formats.checkpoint.reader import Checkpoint
from asyncgraph.formats.checkpoint.table import decode_table, encode_table
from asyncgraph.formats.files import common_mode, explained_os_errors, replace_file
from asyncgraph.formats.tensors import encode_shape
from asyncgraph.graph.file_access import PathLike
from asyncgraph.values import to_value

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


_CHUNK_BYTES = 1 << 24


def save_checkpoint(prefix: PathLike, tensors: Mapping[str, Any]) -> None:
    """Write `PREFIX.index` and its shard, replacing any checkpoint there once this is whole."""
    if not isinstance(tensors, Mapping):
        kind = type(tensors).__name__
        raise InvalidArgumentError(f"a checkpoint holds a dict of tensors by name, not a {kind}")
    write_pieces(prefix_of(prefix), pieces_of(tensors)).release_files()


async def write_on_thread(
    call: Callable[[Callable[[], Any]], Awaitable[Any]],
    prefix: PathLike,
    pieces: Iterable[Piece],
    is_closed: Callable[[], bool] = lambda: False,
) -> None:
    """If this is cancelled, the save gives up, rather than wait and then replace a newer one."""
    stopped = threading.Event()
    write = functools.partial(
        write_pieces, prefix_of(prefix), pieces, is_stopped=lambda: stopped.is_set() or is_closed()
    )
    try:
        await call(lambda: write().release_files())
    finally:
        stopped.set()


def pieces_of(tensors: Mapping[str, Any]) -> Iterator[Piece]:
    for name, value in tensors.items():
        if not isinstance(name, str):
            raise InvalidArgumentError(f"{name!r} is not the name of a tensor")
        yield Piece(name.encode(errors="surrogateescape"), np.asarray(to_value(value)))


def write_pieces(
    prefix: Path,
    pieces: Iterable[Piece],
    allow: Callable[[Path], Path] = Path,
    is_stopped: Callable[[], bool] = lambda: False,
) -> Checkpoint:
    """Gives what it wrote, opened before any other saver's turn.

    `allow` is given the path of each file before it is touched, and gives the one to use.
    Links are replaced, as what they lead to may belong to another checkpoint.
    """
    index = allow(index_path(prefix))
    entries: dict[bytes, BundleEntryProto] = {}
    with explained_os_errors("write", index), locked(index, is_stopped):
        mode = common_mode([index, *_shards_beside(index)])
        _remove_unused(index)
        taken = {_shard_count_in(index), *_shards_beside(index).values()}
        count = next(each for each in itertools.count(1) if each not in taken)
        shards = [allow(shard_path(prefix, number, count)) for number in range(count)]
        replace = functools.partial(replace_file, mode=mode, stem=f".{index.stem}")
        try:
            chunks = _encoded(_until(is_stopped, pieces), entries)
            for number, shard in enumerate(shards):
                replace(shard, [] if number else chunks)
            _sync_folder(index.parent)

            header = BundleHeaderProto(num_shards=count)
            header.version.producer = 1
            table = {key: entry.SerializeToString() for key, entry in entries.items()}
            replace(index, [encode_table({b"": header.SerializeToString(), **table})])
            _sync_folder(index.parent)
        finally:
            _remove_unused(index)
        return Checkpoint(index, allow)


def remove_checkpoint(
    checkpoint: Checkpoint, allow: Callable[[Path], Path], is_stopped: Callable[[], bool]
) -> None:
    """Unless another has been saved over it."""
    index = allow(index_path(checkpoint.prefix))
    checkpoint.release_files()
    with explained_os_errors("remove", index), locked(index, is_stopped):
        if index.exists() and checkpoint.is_current():
            for path in [index, *_shards_beside(index)]:
                path.unlink()


def _until(is_stopped: Callable[[], bool], pieces: Iterable[Piece]) -> Iterator[Piece]:
    for piece in itertools.chain(pieces, [None]):
        if is_stopped():
            raise CancelledError("came too late: the save was stopped")
        if piece is not None:
            yield piece


def _remove_unused(index: Path) -> None:
    """The shards of earlier checkpoints, and what a killed saver left. Call it with the lock."""
    unused = list(_files_beside(index, rf"\.{re.escape(index.stem)}\.[0-9a-f]{{12}}\.tmp"))
    if (in_use := _shard_count_in(index)) is not None:
        unused += [path for path, count in _shards_beside(index).items() if count != in_use]
    for path in unused:
        with contextlib.suppress(OSError):  # The next save tries again.
            path.unlink()


def _shards_beside(index: Path) -> dict[Path, int]:
    """Each with the count in its name."""
    paths = _files_beside(index, re.escape(index.stem) + r"\.data-\d{5}-of-\d{5}")
    return {path: int(path.name[-5:]) for path in paths}


def _files_beside(index: Path, pattern: str) -> Iterator[Path]:
    names = filter(re.compile(pattern).fullmatch, os.listdir(index.parent))
    return map(index.with_name, names)


def _shard_count_in(index: Path) -> int | None:
    if index.is_file():
        with contextlib.suppress(GraphError, KeyError, DecodeError):
            return BundleHeaderProto.FromString(decode_table(index.read_bytes())[b""]).num_shards
    return None


def _encoded(pieces: Iterable[Piece], entries: dict[bytes, BundleEntryProto]) -> Iterator[bytes]:
    """The bytes of the shard. `entries` is filled in as they are taken."""
    offset = 0
    for name, value, part in pieces:
        key = name if part is None or part.is_whole else part.key(name)
        if key in entries or not name or name.startswith(b"\0"):
            raise InvalidArgumentError(f"cannot save {name!r}: that name is taken or reserved")
        entry = entries[key] = _entry_for(value, value.shape)
        if part is not None and key != name:
            _list_slice(entries, name, value, part)

        crc, entry.offset = 0, offset
        for stored, checked in _chunks_of(value):
            crc, offset = crc32c(checked, crc), offset + len(stored)
            yield stored
        entry.size, entry.crc32c = offset - entry.offset, masked(crc)


def _list_slice(
    entries: dict[bytes, BundleEntryProto], name: bytes, value: np.ndarray, part: Slice
) -> None:
    """A tensor that is stored in slices has an entry with no data, which lists them."""
    expected = _entry_for(value, part.full_shape)
    whole = entries.setdefault(name, expected)
    if whole.size or (whole.dtype, whole.shape) != (expected.dtype, expected.shape):
        raise InvalidArgumentError(f"cannot save slices of {name!r} that disagree")
    extents = whole.slices.add().extent
    for start, length in part.extents:
        if (start, length) == WHOLE_AXIS:
            extents.add()
        else:
            extents.add(start=start, length=length)


def _entry_for(value: np.ndarray, shape: tuple[int, ...]) -> BundleEntryProto:
    return BundleEntryProto(dtype=as_dtype(value.dtype).number, shape=encode_shape(shape))  # type: ignore[arg-type]


def _chunks_of(value: np.ndarray) -> Iterator[tuple[bytes, bytes]]:
    """What is stored, each with what it counts as in the checksum."""
    flat = value.reshape(-1)
    if not flat.dtype.hasobject:
        step = _CHUNK_BYTES // flat.itemsize
        for start in range(0, len(flat), step):
            yield (chunk := flat[start : start + step].tobytes()), chunk
        return
    if not all(isinstance(item, bytes) for item in flat):
        raise InvalidArgumentError("cannot save a resource, a variant or a Python object")
    lengths = np.fromiter(map(len, flat), "<u4", len(flat))
    yield b"".join(map(varint, lengths.tolist())), lengths.tobytes()
    rest = masked(crc32c(lengths.tobytes())).to_bytes(4, "little") + b"".join(flat)
    yield rest, rest


def _sync_folder(folder: Path) -> None:
    """So that after a power cut, too, a rename is not there without the one before it."""
    with contextlib.suppress(OSError):  # Some systems cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
