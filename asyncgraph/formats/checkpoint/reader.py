"""Reading a checkpoint. All bytes are checked against checksums, and all sizes against files."""

import contextlib
import io
import math
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from asyncgraph import dtypes
from asyncgraph._protos.checkpoint_pb2 import BundleEntryProto, BundleHeaderProto
from asyncgraph.dtypes import DType
from asyncgraph.errors import (
    DataLossError,
    GraphError,
    InvalidArgumentError,
    NotFoundError,
    UnimplementedError,
    prefixed,
)
from asyncgraph.formats.binary import crc32c, masked, read_varints
from asyncgraph.formats.checkpoint.pieces import (
    Piece,
    Slice,
    index_path,
    prefix_of,
    shard_path,
)
from asyncgraph.formats.checkpoint.table import decode_table
from asyncgraph.formats.files import (
    explained_os_errors,
    require_real_content,
    when_not_in_use,
)
from asyncgraph.formats.tensors import cut_strings
from asyncgraph.graph.file_access import PathLike
from asyncgraph.graph.node_errors import suggest
from asyncgraph.shapes import MAX_RANK, format_shape


class Shard:
    """Threads and forked processes may share it. It is closed when the last of them lets go."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        self._seeking = threading.Lock()

    @property
    def size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def read(self, offset: int, size: int) -> bytes:
        """Fewer bytes only if the file ends first."""
        if hasattr(os, "preadv"):
            # One system call gives at most 2 GiB. The buffered reader repeats it, with no copy.
            return io.BufferedReader(_Cursor(self._descriptor, offset)).read(size)
        with self._seeking, open(self._descriptor, "rb", closefd=False) as file:
            file.seek(offset)
            return file.read(size)


class _Cursor(io.RawIOBase):
    """A position of its own, as the descriptor's is shared with forked processes."""

    def __init__(self, descriptor: int, offset: int) -> None:
        self._descriptor, self._offset = descriptor, offset

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self._descriptor, [buffer[: 1 << 30]], self._offset)
        self._offset += count
        return count


_VERSION = 1
_MAX_OPEN_SHARDS = 128  # A process may have as few as 256 descriptors.


class Checkpoint(Mapping[str, np.ndarray]):
    """A checkpoint's tensors by name. Each is read, as a read-only array, when it is asked for.

    It keeps its shards open, so a save to its prefix does not change it.
    `allow` is given each file's path before it is opened, and gives the one to open.
    """

    def __init__(self, prefix: PathLike, allow: Callable[[Path], Path] = Path) -> None:
        self.prefix = prefix_of(prefix)
        self._allow = allow
        self._index = index_path(self.prefix)
        self._shards: dict[int, Shard] = {}
        with explained_os_errors("read", self._index):
            if not allow(self._index).exists():
                _refuse_other_than_prefix(self.prefix)
        self._open()
        while not self.is_current():  # A save came between the index and the shards.
            self._open()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a dict: descriptors cannot be copied, and the prefix may have a newer one."""
        return dict, (dict(self),)

    def is_current(self) -> bool:
        """Whether it is still the one at its prefix. A save spares the shards of that one."""
        return self._read_index() == self._stamped_index

    def release_files(self) -> None:
        """Close them now, rather than when this is dropped."""
        self._shards = {}

    def _read_index(self) -> tuple[bytes, int]:
        """With its time, as two saves of the same values make the same bytes."""
        path = self._allow(self._index)
        with explained_os_errors("read", path), when_not_in_use(lambda: path.open("rb")) as file:
            return file.read(), os.fstat(file.fileno()).st_mtime_ns

    def _open(self) -> None:
        data, _ = self._stamped_index = self._read_index()
        with prefixed(f"{self._index}: "):
            require_real_content(data)
            table = decode_table(data)
            try:
                header = BundleHeaderProto.FromString(table.pop(b""))
                self._entries = {k: BundleEntryProto.FromString(v) for k, v in table.items()}
            except (KeyError, DecodeError):
                raise DataLossError("its header or one of its entries is corrupt") from None
            if header.endianness or header.version.min_consumer > _VERSION:
                raise UnimplementedError("it is big-endian, or of a later version of the format")
        self._shard_count = header.num_shards
        self._names = {_text(key): key for key in self._entries if not key.startswith(b"\0")}
        self.release_files()
        for number in self._shard_numbers()[:_MAX_OPEN_SHARDS]:
            with contextlib.suppress(GraphError):  # It is an error only to read from that one.
                self._shards[number] = self._shard(number)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> np.ndarray:
        return self.read(self._names[name])

    def read(self, name: bytes, wanted: Slice | None = None) -> np.ndarray:
        """All of a tensor or a slice of it, however it was cut up when it was saved."""
        if _text(name) not in self._names:
            hint = suggest(_text(name), self._names)
            raise NotFoundError(f"{self._index} has no tensor {_text(name)!r}{hint}")
        dtype, shape = self._type_of(name)
        if wanted is not None and wanted.full_shape != shape:
            raise InvalidArgumentError(
                f"{self._index} has {_text(name)!r} with the shape {format_shape(shape)}, "
                f"not {format_shape(wanted.full_shape)}"
            )
        wanted, stored = wanted or Slice.whole(shape), self._slices_of(name)
        if len(stored) == 1 and stored[0][1].box == wanted.box:
            return self._read_entry(stored[0][0], name, dtype, wanted.shape)
        return self._assemble(name, dtype, wanted, stored)

    def pieces(self) -> Iterator[Piece]:
        """All that is stored, as it is stored."""
        for name in self._names.values():
            dtype, _ = self._type_of(name)
            for key, part in self._slices_of(name):
                value = self._read_entry(key, name, dtype, part.shape)
                yield Piece(name, value, None if key == name else part)

    def files(self) -> list[Path]:
        shards = (shard_path(self.prefix, n, self._shard_count) for n in self._shard_numbers())
        return [self._index, *shards]

    def _shard_numbers(self) -> list[int]:
        return sorted({entry.shard_id for entry in self._entries.values()} | {0})

    def _type_of(self, name: bytes) -> tuple[DType, tuple[int, ...]]:
        entry = self._entries[name]
        dtype, shape = dtypes.from_number(entry.dtype), tuple(dim.size for dim in entry.shape.dim)
        if dtype is None or dtype.kind == "handle":
            kind = dtype or f"number {entry.dtype}"
            raise UnimplementedError(f"{self._index} has {_text(name)!r} of dtype {kind}")
        is_possible = min(shape, default=0) >= 0 and math.prod(filter(None, shape)) < 2**58
        if len(shape) > MAX_RANK or not is_possible:
            raise self._corrupt(name, "has a shape that no value can have")
        return dtype, shape

    def _slices_of(self, name: bytes) -> list[tuple[bytes, Slice]]:
        """The parts that a tensor is stored in, with their keys."""
        _, shape = self._type_of(name)
        parts = []
        for stored in self._entries[name].slices:
            extents = ((e.start, e.length if e.HasField("length") else -1) for e in stored.extent)
            parts.append(Slice(shape, tuple(extents)))
        if not all(part.is_valid and part.key(name) in self._entries for part in parts):
            raise self._corrupt(name, "lists a slice that is not there")
        keyed = {part.key(name): part for part in parts}
        return list(keyed.items()) or [(name, Slice.whole(shape))]

    def _assemble(
        self, name: bytes, dtype: DType, wanted: Slice, stored: list[tuple[bytes, Slice]]
    ) -> np.ndarray:
        overlaps = []
        for key, part in stored:
            pairs = zip(part.box, wanted.box, strict=True)
            box = [range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs]
            if all(box):
                overlaps.append((key, part, box))
        if sum(math.prod(map(len, box)) for _, _, box in overlaps) != math.prod(wanted.shape):
            raise self._corrupt(name, "has slices that do not make up what is wanted")
        # Nothing is allocated until the shards are seen to be large enough to fill it.
        shards = {self._entries[key].shard_id for key, _, _ in overlaps}
        least = 1 if dtype is dtypes.string else dtype.dtype.itemsize
        needed = least * sum(math.prod(part.shape) for _, part, _ in overlaps)
        if needed > sum(self._shard(number).size for number in shards):
            raise self._corrupt(name, "is larger than its shards")

        result = np.full(wanted.shape, b"" if dtype is dtypes.string else 0, dtype.dtype)
        for key, part, box in overlaps:
            value = self._read_entry(key, name, dtype, part.shape)
            result[_within(box, wanted)] = value[_within(box, part)]
        result.setflags(write=False)
        return result

    def _shard(self, number: int) -> Shard:
        if (shard := self._shards.get(number)) is not None:
            return shard
        if not 0 <= number < self._shard_count:
            raise DataLossError(f"{self._index} refers to shard {number} of {self._shard_count}")
        path = self._allow(shard_path(self.prefix, number, self._shard_count))
        with explained_os_errors("read", path):
            return Shard(path)

    def _read_entry(
        self, key: bytes, name: bytes, dtype: DType, shape: tuple[int, ...]
    ) -> np.ndarray:
        entry, count = self._entries[key], math.prod(shape)
        is_text = dtype is dtypes.string
        fits = entry.size >= count if is_text else entry.size == count * dtype.dtype.itemsize
        if not fits:
            raise self._corrupt(name, f"has {entry.size} bytes, which do not fit its shape")
        shard = self._shard(entry.shard_id)
        with explained_os_errors("read", shard.path), prefixed(f"{shard.path}: "):
            require_real_content(shard.read(0, 100) or b"\0")
            if entry.offset < 0 or entry.offset + entry.size > shard.size:
                raise DataLossError(f"it is truncated: it ends before {_text(name)!r} does")
            data = shard.read(entry.offset, entry.size)
            value, crc = _unpack_strings(data, count) if is_text else (None, crc32c(data))
            if masked(crc) != entry.crc32c or len(data) != entry.size:
                raise DataLossError(f"it is corrupt: {_text(name)!r} has a wrong checksum")
        return (np.frombuffer(data, dtype.dtype) if value is None else value).reshape(shape)

    def _corrupt(self, name: bytes, complaint: str) -> DataLossError:
        return DataLossError(f"{self._index} is corrupt: {_text(name)!r} {complaint}")


def load_checkpoint(prefix: PathLike) -> Mapping[str, np.ndarray]:
    """The tensors in `PREFIX.index` and its shards, by name. Each is read when it is looked up."""
    return Checkpoint(prefix)


def _within(box: list[range], outer: Slice) -> tuple[slice, ...]:
    pairs = zip(box, outer.box, strict=True)
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in pairs)


def _unpack_strings(data: bytes, count: int) -> tuple[np.ndarray, int]:
    """The lengths come first, then a checksum of those, and then the bytes."""
    lengths, position = read_varints(data, count)
    if position + 4 + sum(lengths) != len(data) or max(lengths, default=0) >= 2**32:
        raise DataLossError("it is corrupt: the lengths of a tensor's strings do not add up")
    strings = cut_strings(data, position + 4, lengths)
    strings.setflags(write=False)
    # The checksum is of the lengths as fixed-size numbers, not as they are stored.
    return strings, crc32c(data[position:], crc32c(np.array(lengths, "<u4").tobytes()))


def _text(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def _refuse_other_than_prefix(path: Path) -> None:
    if path.is_file():
        raise UnimplementedError(
            f"{path} is one file, with no {index_path(path).name} beside it; only "
            "checkpoints in the format of TensorFlow 0.12 and later can be read"
        )
    if path.is_dir():
        inside = sorted([*path.glob("?*.index"), *path.glob("variables/variables.index")])
        hint = f"; did you mean {inside[-1].with_suffix('')}?" if inside else ""
        raise NotFoundError(f"{path} is a folder, not the prefix of a checkpoint{hint}")
