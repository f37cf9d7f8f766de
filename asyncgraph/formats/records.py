"""TFRecord files: each record is its length, a checksum of that, its data and a checksum."""

import struct
from collections.abc import Iterator

from asyncgraph.errors import DataLossError
from asyncgraph.formats.checksums import crc32c, masked

_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")


def read_records(data: bytes) -> Iterator[bytes]:
    position = 0
    while position < len(data):
        start = position + _HEADER.size
        try:
            length, of_length = _HEADER.unpack_from(data, position)
            (of_record,) = _FOOTER.unpack_from(data, start + length)
        except (struct.error, OverflowError):
            raise DataLossError(f"the record at byte {position:,} is cut short") from None
        checked = data[position : position + 8], data[start : start + length]
        if [masked(crc32c(each)) for each in checked] != [of_length, of_record]:
            raise DataLossError(f"the record at byte {position:,} has a wrong checksum")
        yield checked[1]
        position = start + length + _FOOTER.size
