"""Image files read through Pillow, with the pixels that TensorFlow's libraries would give.

Only Pillow's readers for the four formats are used, so a file cannot reach any of its others.
"""

import io
import struct
from typing import Any, NamedTuple

import numpy as np

from asyncgraph.errors import InvalidArgumentError, ResourceExhaustedError
from asyncgraph.ops._extras import from_extra
from asyncgraph.ops._memory_claims import claim_bytes
from asyncgraph.values import Value

MAX_PIXELS = 2**26  # of all frames together; a header of a few bytes can declare billions
_BYTES_PER_PIXEL = 12  # in Pillow's image, in the array made of it, and in a conversion

_SIGNATURES = {b"\xff\xd8\xff": "Jpeg", b"\x89PNG\r\n\x1a\n": "Png", b"GIF8": "Gif", b"BM": "Bmp"}
_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}  # by colour type
_PNG_PALETTE = 3


class JpegOptions(NamedTuple):
    ratio: int = 1
    fancy_upscaling: bool = True
    recovers: bool = False
    is_accurate: bool = False


def format_of(data: bytes) -> str:
    for signature, name in _SIGNATURES.items():
        if data.startswith(signature):
            return name
    raise InvalidArgumentError("needs a JPEG, PNG, GIF or BMP file")


def opened(data: bytes) -> Any:
    """Pillow's image, of which only the header has been read."""
    name = format_of(data)
    reader = getattr(from_extra(f"PIL.{name}ImagePlugin", "images"), f"{name}ImageFile")
    return reader(io.BytesIO(data))


def _opened_within_bounds(data: bytes) -> Any:
    image = opened(data)
    _check_pixels(image.width * image.height)
    return image


def _check_pixels(count: int) -> None:
    if count > MAX_PIXELS:
        raise ResourceExhaustedError(f"cannot decode {count} pixels, only up to {MAX_PIXELS}")
    claim_bytes(count * _BYTES_PER_PIXEL)


def _array(image: Any, mode: str | None = None) -> Value:
    if mode not in (None, image.mode):
        image = image.convert(mode)
    return np.array(image).reshape(image.height, image.width, -1)


def jpeg_pixels(data: bytes, channels: int, options: JpegOptions) -> Value:
    if channels == 4:
        raise InvalidArgumentError("cannot give a JPEG file 4 channels")
    image = _opened_within_bounds(data + b"\xff\xd9" if options.recovers else data)
    mode = "L" if (channels or image.layers) == 1 else "RGB"
    is_fast = not options.is_accurate
    is_smoothed = is_fast and options.fancy_upscaling and mode == "RGB"
    factors = _chroma_factors(image) if is_smoothed else None
    if factors and options.ratio > 1:
        # As it shrinks the luma, libjpeg need not enlarge chroma that is halved both ways.
        is_fast, factors = factors == (2, 2), None
    image.draft(
        "YCbCr" if factors else mode, (image.width / options.ratio, image.height / options.ratio)
    )
    # TensorFlow defaults to libjpeg's fast transform with smoothly enlarged chroma. Pillow has the
    # first only in a draft mode that turns the second off, so that is then done here.
    image.decoderconfig = (options.ratio, int(is_fast))
    return _smoothed_rgb(_array(image), *factors) if factors else _array(image, mode)


def _chroma_factors(image: Any) -> tuple[int, int] | None:
    """How many times libjpeg enlarges the chroma down and across, if it does so smoothly."""
    if image.mode != "RGB" or image.info.get("adobe_transform") == 0:
        return None
    luma, *chroma = ((down, across) for _, across, down, _ in image.layer)
    is_smooth = luma == (2, 1) or (luma in ((1, 2), (2, 2)) and image.width > 4)
    return luma if is_smooth and chroma == [(1, 1), (1, 1)] else None


def _doubled(rows: Value) -> Value:
    """Twice the rows, each three parts of the nearest old one and one of the next nearest."""
    result = (3 * rows).repeat(2, 0)
    result[0::2] += np.concatenate([rows[:1], rows[:-1]])
    result[1::2] += np.concatenate([rows[1:], rows[-1:]])
    return result


def _smoothed_rgb(ycc: Value, down: int, across: int) -> Value:
    height, width, _ = ycc.shape
    chroma = np.moveaxis(ycc[::down, ::across, 1:], 2, 1).astype(np.int32)  # [y, channel, x]
    if down == 2:
        chroma = _doubled(chroma)[:height]
    if across == 2:
        chroma = _doubled(chroma.T).T[:, :, :width]
    # Neighbours round in turn up and down, so that the image has no bias.
    if down == across:
        chroma = (chroma + 8 - np.arange(width, dtype=np.int32) % 2) >> 4
    else:
        turns = np.arange(width) if across == 2 else np.arange(height)[:, None, None]
        chroma = (chroma + 1 + turns % 2) >> 2
    blue, red = chroma[:, 0] - 128, chroma[:, 1] - 128
    # JFIF's matrix, in 16 binary places.
    offsets = 91881 * red, -22554 * blue - 46802 * red, 116130 * blue
    channels = [(ycc[..., 0] + ((offset + 32768) >> 16)).clip(0, 255) for offset in offsets]
    return np.stack(channels, 2).astype(np.uint8)


def png_pixels(data: bytes, channels: int) -> Value:
    """As uint16 if the file has 16 bits a sample, else as uint8."""
    chunk, width, height, depth, colour_type = struct.unpack_from(">4sIIBB", data, 12)
    if chunk != b"IHDR" or colour_type not in _PNG_CHANNELS:
        raise InvalidArgumentError("needs a PNG file that starts with its header")
    _check_pixels(width * height)  # Pillow allocates a frame even to open an animated file.
    image = _opened_within_bounds(data)
    stored, has_key = _PNG_CHANNELS[colour_type], "transparency" in image.info
    channels = channels or (4 if has_key and colour_type == _PNG_PALETTE else stored)
    if depth == 16:
        pixels = _deep_png_samples(data, stored)
        if has_key:
            is_opaque = (pixels != image.info["transparency"]).any(2, keepdims=True)
            pixels = np.concatenate([pixels, is_opaque * np.uint16(0xFFFF)], 2)
    else:
        pixels = _array(image, "RGBA" if has_key else ("L", "LA", "RGB", "RGBA")[stored - 1])
    colour_count = 1 if pixels.shape[2] < 3 else 3
    colour, alpha = pixels[..., :colour_count], pixels[..., colour_count:]
    if channels < 3 and colour_count == 3:
        weighted = colour @ np.array([9797, 19234, 3737], np.uint32)  # BT.601, in 15 binary places
        colour = ((weighted + (16384 if depth == 16 else 0)) >> 15).astype(pixels.dtype)[..., None]
    elif channels >= 3 and colour_count == 1:
        colour = colour.repeat(3, 2)
    if channels % 2:
        return colour
    if not alpha.size:
        alpha = np.full_like(colour[..., :1], np.iinfo(pixels.dtype).max)
    return np.concatenate([colour, alpha], 2)


def _deep_png_samples(data: bytes, channels: int) -> Value:
    """Pillow keeps a byte of each sample unless the file is plain grey, so it is told which."""

    def read_as(raw_mode: str) -> Value:
        image = opened(data)
        image.tile = [(*tile[:3], raw_mode) for tile in image.tile]
        return _array(image).astype(np.uint16)

    if channels == 1:
        return _array(opened(data)).astype(np.uint16)
    if channels == 2:
        both = read_as("RGBA")
        return both[..., ::2] << 8 | both[..., 1::2]
    mode = "RGBA"[:channels]
    return read_as(f"{mode};16B") << 8 | read_as(f"{mode};16L")


def gif_frames(data: bytes, channels: int, only_first: bool) -> Value:
    if channels not in (0, 3):
        raise InvalidArgumentError(f"cannot give a GIF file {channels} channels")
    image = _opened_within_bounds(data)
    size, count = image.size, 1 if only_first else image.n_frames
    _check_pixels(count * image.width * image.height)
    frames = np.zeros((count, image.height, image.width, 3), np.uint8)
    for index in range(count):
        image.seek(index)
        if image.size != size:
            raise InvalidArgumentError("has a GIF frame that is outside the image")
        pixels = _array(image, "RGBA")
        # What is transparent shows the frame before, which for the first is black.
        frames[index] = np.where(pixels[..., 3:], pixels[..., :3], frames[max(index - 1, 0)])
    return frames


def bmp_pixels(data: bytes, channels: int) -> Value:
    """Read as TensorFlow does: as plain rows, without regard to a palette or to colour masks."""
    start, width, height, bits = (
        int.from_bytes(data[at : at + length], "little", signed=True)
        for at, length in ((10, 4), (18, 4), (22, 4), (28, 2))
    )
    if bits not in (8, 24, 32) or width <= 0 or not height or start < 0:
        raise InvalidArgumentError("needs a BMP file with pixels of 8, 24 or 32 bits")
    _check_pixels(width * abs(height))
    stored = bits // 8
    row_bytes = (width * stored + 3) // 4 * 4
    if len(data) < start + row_bytes * abs(height):
        raise InvalidArgumentError("has a BMP file that is cut short")
    rows = np.frombuffer(data, np.uint8, row_bytes * abs(height), start).reshape(-1, row_bytes)
    pixels = rows[:: -1 if height > 0 else 1, : width * stored].reshape(-1, width, stored)
    channels = channels or stored
    if channels == 1 and stored > 1:
        raise InvalidArgumentError("cannot give a BMP file in colour 1 channel")
    result = np.full((abs(height), width, channels), 255, np.uint8)
    result[..., :3] = pixels[..., 2::-1]
    if channels == stored == 4:
        result[..., 3] = pixels[..., 3]
    return result
