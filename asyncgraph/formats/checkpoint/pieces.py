"""What reading and writing a checkpoint share: slices, their keys, and the names of its files."""

import math
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.file_access import PathLike

WHOLE_AXIS = (0, -1)
FILE_SUFFIX = re.compile(r"\.(index|data-\d{5}-of-\d{5})$")

_SPEC = re.compile(
    r"((?:\d{1,18} )+)((?:-|\d{1,18},\d{1,18})(?::(?:-|\d{1,18},\d{1,18}))*)", re.ASCII
)


class Slice(NamedTuple):
    """A box within a tensor: for each axis a start and a length, or `WHOLE_AXIS`."""

    full_shape: tuple[int, ...]
    extents: tuple[tuple[int, int], ...]

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> "Slice":
        return cls(shape, (WHOLE_AXIS,) * len(shape))

    @classmethod
    def parse(cls, text: str) -> "Slice":
        """Read the form that ops take: `4 5 0,2:-` is the first two of four rows of five."""
        if match := _SPEC.fullmatch(text):
            parts = (part.partition(",") for part in match[2].split(":"))
            extents = tuple((int(a), int(b)) if b else WHOLE_AXIS for a, _, b in parts)
            if (found := cls(tuple(map(int, match[1].split())), extents)).is_valid:
                return found
        raise InvalidArgumentError(f"cannot read {text[:200]!r} as a shape and a slice of it")

    @property
    def is_valid(self) -> bool:
        return len(self.extents) == len(self.full_shape) and all(
            0 <= box.start <= box.stop <= size
            for box, size in zip(self.box, self.full_shape, strict=True)
        )

    @property
    def box(self) -> tuple[range, ...]:
        return tuple(
            range(size) if extent == WHOLE_AXIS else range(extent[0], sum(extent))
            for extent, size in zip(self.extents, self.full_shape, strict=True)
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.box))

    @property
    def is_whole(self) -> bool:
        return math.prod(self.shape) == math.prod(self.full_shape)

    def key(self, name: bytes) -> bytes:
        """Its key in the index, in an encoding that sorts as the numbers do."""
        escaped = re.sub(rb"[\0\xff]", lambda byte: byte[0] + bytes([byte[0][0] ^ 0xFF]), name)
        rank = bytes([1, len(self.extents)]) if self.extents else b"\0"
        numbers = (_ordered(number) for extent in self.extents for number in extent)
        return b"".join([b"\0", escaped, b"\0\1", rank, *numbers])


class Piece(NamedTuple):
    """A tensor as it is stored: all of it, or one slice."""

    name: bytes
    value: np.ndarray
    slice: Slice | None = None


def prefix_of(path: PathLike) -> Path:
    """People often name one of the files rather than their common prefix."""
    prefix = FILE_SUFFIX.sub("", os.fspath(path)) if isinstance(path, str | os.PathLike) else ""
    if os.path.basename(prefix) in ("", ".", ".."):
        shown = os.fspath(path) if isinstance(path, os.PathLike) else path
        raise InvalidArgumentError(
            f"{shown!r} is not the prefix of a checkpoint, which ends in a name, as in 'out/step1'"
        )
    return Path(prefix)


def index_path(prefix: Path) -> Path:
    return Path(f"{prefix}.index")


def shard_path(prefix: Path, number: int, count: int) -> Path:
    return Path(f"{prefix}.data-{number:05d}-of-{count:05d}")


def _ordered(number: int) -> bytes:
    """Two's complement in as few bytes as leave room for one leading marker bit per byte."""
    length = (~number if number < 0 else number).bit_length() // 7 + 1
    marker = ((1 << length) - 1) << 7 * length
    return ((number % (1 << 8 * length)) ^ marker).to_bytes(length)
