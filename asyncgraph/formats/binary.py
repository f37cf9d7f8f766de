"""The encodings that TensorFlow's binary files share: checksums, varints and TFRecord framing."""

import struct
from collections.abc import Iterator

from asyncgraph.errors import DataLossError


def crc32c(data: bytes, crc: int = 0) -> int:
    import google_crc32c

    return int(google_crc32c.extend(crc, data))


def masked(crc: int) -> int:
    """Checksums are stored scrambled, as a CRC of data that holds CRCs is a weak one."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    """The number, and the position after it."""
    number = 0
    for count, byte in enumerate(data[position : position + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, position + count + 1
    raise DataLossError("a number is cut short")


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def read_varints(data: bytes, count: int) -> tuple[list[int], int]:
    """The first `count` numbers, and the position after them."""
    numbers, position = [], 0
    for _ in range(count):
        number, position = read_varint(data, position)
        numbers.append(number)
    return numbers, position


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
