"""Numbers in seven bits a byte, lowest first, with the top bit set on all but the last."""

from asyncgraph.errors import DataLossError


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
