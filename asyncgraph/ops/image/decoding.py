"""Images decoded from the bytes of a file.

As in TensorFlow, the ops for JPEG, PNG and GIF each read all three of those formats.
"""

import contextlib
from collections.abc import Iterator
from typing import Literal, TypeAlias

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import GraphError, InvalidArgumentError
from asyncgraph.graph.signature import INDEX32, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import host_entries, with_rank, with_shape
from asyncgraph.ops.image._codecs import (
    JpegOptions,
    bmp_pixels,
    format_of,
    gif_frames,
    jpeg_pixels,
    opened,
    png_pixels,
)
from asyncgraph.shapes import Dims, Shape
from asyncgraph.values import Value

_DECODE = "contents: string -> image: uint8"
_DECODE_AS = "contents: string -> image: dtype"
_SAMPLE = only(dtypes.uint8, dtypes.uint16)
_NS_PER_FILE = 5e6  # a guess, as the shape of a string does not tell its length

_DctMethod: TypeAlias = Literal["", "INTEGER_FAST", "INTEGER_ACCURATE"]


@contextlib.contextmanager
def _refusing_damage() -> Iterator[None]:
    """Pillow reports a damaged file with exceptions of many classes."""
    try:
        yield
    except (GraphError, MemoryError):
        raise
    except Exception as error:
        raise InvalidArgumentError(f"cannot decode the image: {error}") from error


def _frames(
    contents: Value, channels: int, options: JpegOptions, only_first: bool = False
) -> Value:
    """The file as `[frame, y, x, channel]`."""
    data = contents.item()
    with _refusing_damage():
        match format_of(data):
            case "Gif":
                return gif_frames(data, channels, only_first)
            case "Jpeg":
                return jpeg_pixels(data, channels, options)[None]
            case "Png":
                return png_pixels(data, channels)[None]
            case _:
                return bmp_pixels(data, channels)[None]


def _require_format(contents: Value, *names: str) -> None:
    found = format_of(contents.item())
    if found not in names:
        raise InvalidArgumentError(f"cannot read a {found.upper()} file; DecodeImage can")


def _still(contents: Value, channels: int, options: JpegOptions) -> Value:
    _require_format(contents, "Jpeg", "Png", "Gif")
    frames = _frames(contents, channels, options)
    if len(frames) != 1:
        raise InvalidArgumentError(f"has {len(frames)} frames, which only DecodeGif can give")
    return frames[0]


def _converted(pixels: Value, dtype: DType, contents: Value) -> Value:
    """Samples scaled to the range of `dtype`, which for floats is from 0 to 1."""
    if dtype == pixels.dtype:
        return pixels
    if dtype is dtypes.uint8:
        return (pixels >> 8).astype(np.uint8)
    if dtype is dtypes.uint16:  # Only libpng fills the low byte.
        return pixels * np.uint16(257 if format_of(contents.item()) == "Png" else 256)
    return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)


def _still_shape(contents: TensorSpec, *, channels: int) -> Dims:
    with_rank(contents, 0, "contents")
    if channels not in (0, 1, 3, 4):
        raise InvalidArgumentError(f"needs 0, 1, 3 or 4 as 'channels', not {channels}")
    return (None, None, channels or None)


def _jpeg_shape(contents: TensorSpec, *, channels: int, ratio: int) -> Dims:
    if ratio not in (1, 2, 4, 8):
        raise InvalidArgumentError(f"needs 1, 2, 4 or 8 as 'ratio', not {ratio}")
    return _still_shape(contents, channels=channels)


@op("DecodeJpeg", _DECODE, shape=_jpeg_shape, sized_by_data=True)
def decode_jpeg(
    contents: Value,
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1.0,
    dct_method: _DctMethod = "",
) -> Value:
    """The pixels of a JPEG file, made `ratio` times smaller. With 0 `channels`, it has its own."""
    recovers = try_recover_truncated and acceptable_fraction < 1
    options = JpegOptions(ratio, fancy_upscaling, recovers, dct_method == "INTEGER_ACCURATE")
    return _converted(_still(contents, channels, options), dtypes.uint8, contents)


def _cropped_shape(
    contents: TensorSpec, crop_window: TensorSpec, *, channels: int, ratio: int
) -> Shape:
    with_shape(crop_window, (4,), "crop_window")
    window = host_entries(crop_window) or [None] * 4
    bounds = zip(window, (0, 0, 1, 1), strict=True)
    if any(each is not None and each < least for each, least in bounds):
        raise InvalidArgumentError(f"cannot crop to the window {window}")
    return (*window[2:], _jpeg_shape(contents, channels=channels, ratio=ratio)[2])


@op(
    "DecodeAndCropJpeg",
    "contents: string, host crop_window: int32 -> image: uint8",
    shape=_cropped_shape,
    cost=lambda *inputs: _NS_PER_FILE,
    sized_by_data=True,
)
def decode_and_crop_jpeg(
    contents: Value,
    crop_window: list[int],
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1.0,
    dct_method: _DctMethod = "",
) -> Value:
    """The part `[y, x, height, width]` of what `decode_jpeg` gives."""
    _require_format(contents, "Jpeg")
    recovers = try_recover_truncated and acceptable_fraction < 1
    options = JpegOptions(ratio, fancy_upscaling, recovers, dct_method == "INTEGER_ACCURATE")
    pixels = _still(contents, channels, options)
    y, x, height, width = crop_window
    if y + height > pixels.shape[0] or x + width > pixels.shape[1]:
        raise InvalidArgumentError(f"cannot crop {list(pixels.shape)} to the window {crop_window}")
    return pixels[y : y + height, x : x + width]


@op(
    "DecodePng",
    _DECODE_AS,
    dtype=_SAMPLE.defaulting_to(dtypes.uint8),
    shape=_still_shape,
    sized_by_data=True,
)
def decode_png(contents: Value, *, channels: int = 0, dtype: DType = dtypes.uint8) -> Value:
    """The pixels of a PNG file. With 0 `channels`, it has its own."""
    return _converted(_still(contents, channels, JpegOptions()), dtype, contents)


@op("DecodeBmp", _DECODE, shape=_still_shape, sized_by_data=True)
def decode_bmp(contents: Value, *, channels: int = 0) -> Value:
    """The pixels of a BMP file. With 0 `channels`, it has its own."""
    _require_format(contents, "Bmp")
    return bmp_pixels(contents.item(), channels)


def _gif_shape(contents: TensorSpec) -> Shape:
    return (None, *_still_shape(contents, channels=3))


@op("DecodeGif", _DECODE, shape=_gif_shape, sized_by_data=True)
def decode_gif(contents: Value) -> Value:
    """The frames of a GIF file, in RGB."""
    _require_format(contents, "Jpeg", "Png", "Gif")
    return _converted(_frames(contents, 3, JpegOptions()), dtypes.uint8, contents)


def _image_shape(contents: TensorSpec, *, channels: int, expand_animations: bool) -> Shape:
    still = _still_shape(contents, channels=channels)
    return None if expand_animations else still


@op(
    "DecodeImage",
    _DECODE_AS,
    dtype=(_SAMPLE | only(dtypes.float32)).defaulting_to(dtypes.uint8),
    shape=_image_shape,
    sized_by_data=True,
)
def decode_image(
    contents: Value,
    *,
    channels: int = 0,
    dtype: DType = dtypes.uint8,
    expand_animations: bool = True,
) -> Value:
    """The pixels of a JPEG, PNG, GIF or BMP file. An expanded GIF has an axis of frames first."""
    frames = _frames(contents, channels, JpegOptions(), only_first=not expand_animations)
    has_frames = expand_animations and format_of(contents.item()) == "Gif"
    return _converted(frames if has_frames else frames[0], dtype, contents)


def _extracted_shape(contents: TensorSpec) -> Shape:
    with_rank(contents, 0, "contents")
    return (3,)


@op(
    "ExtractJpegShape",
    "contents: string -> image_shape: output_type",
    output_type=INDEX32,
    shape=_extracted_shape,
    cost=2000,
)
def extract_jpeg_shape(contents: Value, *, output_type: DType = dtypes.int32) -> Value:
    """The height, width and channels that the header of a JPEG file declares."""
    _require_format(contents, "Jpeg")
    with _refusing_damage():
        image = opened(contents.item())
    return np.array([image.height, image.width, image.layers], output_type.dtype)
