"""The sorted table that a checkpoint's index is, in LevelDB's layout.

    data blocks | an empty block | a block with the place of each data block | footer

A block is entries, each of which leaves out what its key shares with the one before, then the
offsets of those that leave out nothing. Its compression and checksum follow it.
"""

import os
import struct
from collections.abc import Iterator, Mapping

from asyncgraph.errors import DataLossError
from asyncgraph.formats.binary import crc32c, masked, read_varint, varint

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_SIZE = 48
_TRAILER = struct.Struct("<BI")
_UINT32 = struct.Struct("<I")
_UNCOMPRESSED, _SNAPPY = 0, 1
_BLOCK_SIZE = 1 << 18
_RESTART_INTERVAL = 16
_MAX_GROWTH = 32  # of what Snappy or shared keys expand to, well beyond any real file


def decode_table(data: bytes) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_SIZE or not data.endswith(_MAGIC):
        raise DataLossError("it is truncated, or not the index of a checkpoint")
    footer = data[-_FOOTER_SIZE:]
    _, _, position = _read_place(footer, 0)
    offset, size, _ = _read_place(footer, position)
    table: dict[bytes, bytes] = {}
    end = 0
    for _, place in _entries_of(_read_block(data, offset, size)):
        offset, size, _ = _read_place(place, 0)
        if offset < end:  # or a small file could make one block be read for ever
            raise DataLossError("its blocks overlap")
        end = offset + size + _TRAILER.size
        table.update(_entries_of(_read_block(data, offset, size)))
    return table


def encode_table(table: Mapping[bytes, bytes]) -> bytes:
    data = bytearray()

    def add_block(entries: list[tuple[bytes, bytes]]) -> bytes:
        block = _encode_block(entries)
        place = varint(len(data)) + varint(len(block))
        checksum = masked(crc32c(bytes([_UNCOMPRESSED]), crc32c(block)))
        data.extend(block + _TRAILER.pack(_UNCOMPRESSED, checksum))
        return place

    index, entries, size = [], [], 0
    for position, (key, value) in enumerate(sorted(table.items()), 1):
        entries.append((key, value))
        size += len(key) + len(value)
        if size >= _BLOCK_SIZE or position == len(table):
            index.append((key, add_block(entries)))
            entries, size = [], 0
    places = add_block([]) + add_block(index)
    return bytes(data + places.ljust(_FOOTER_SIZE - len(_MAGIC), b"\0") + _MAGIC)


def _read_place(data: bytes, position: int) -> tuple[int, int, int]:
    offset, position = read_varint(data, position)
    return offset, *read_varint(data, position)


def _read_block(data: bytes, offset: int, size: int) -> bytes:
    if offset + size + _TRAILER.size > len(data):
        raise DataLossError("a block lies past its end")
    compression, checksum = _TRAILER.unpack_from(data, offset + size)
    if masked(crc32c(data[offset : offset + size + 1])) != checksum:
        raise DataLossError("a block has a wrong checksum")
    block = data[offset : offset + size]
    if compression == _UNCOMPRESSED:
        return block
    if compression != _SNAPPY or read_varint(block, 0)[0] > _MAX_GROWTH * size:
        raise DataLossError("a block is compressed in an unknown way")
    import cramjam

    try:
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError as error:
        raise DataLossError(f"a block cannot be decompressed: {error}") from None


def _entries_of(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    restarts = int.from_bytes(block[-_UINT32.size :], "little")
    end = len(block) - _UINT32.size * (restarts + 1)
    if end < 0:
        raise DataLossError("a block is cut short")
    key, position, room = b"", 0, _MAX_GROWTH * len(block)
    while position < end:
        shared, position = read_varint(block, position)
        own, position = read_varint(block, position)
        size, position = read_varint(block, position)
        room -= shared
        if shared > len(key) or position + own + size > end or room < 0:
            raise DataLossError("a block has a malformed entry")
        key = key[:shared] + block[position : position + own]
        position += own + size
        yield key, block[position - size : position]


def _encode_block(entries: list[tuple[bytes, bytes]]) -> bytes:
    block, restarts, previous = bytearray(), [0], b""
    for count, (key, value) in enumerate(entries):
        if count and not count % _RESTART_INTERVAL:
            restarts.append(len(block))
            previous = b""
        shared = len(os.path.commonprefix([previous, key]))  # noqa: RUF071 (they are not paths)
        block += b"".join(map(varint, (shared, len(key) - shared, len(value))))
        block += key[shared:] + value
        previous = key
    return bytes(block) + b"".join(map(_UINT32.pack, (*restarts, len(restarts))))
