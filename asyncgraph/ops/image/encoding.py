"""Images encoded as the bytes of a PNG or JPEG file."""

import io
import struct
import zlib
from typing import Literal

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._extras import from_extra
from asyncgraph.ops._rules import with_rank_at_least, with_shape
from asyncgraph.ops.text._strings import as_bytes
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

_MAX_JPEG_SIDE = 65500


def _encoded_png_shape(image: TensorSpec, *, compression: int) -> Shape:
    if not -1 <= compression <= 9:
        raise InvalidArgumentError(f"needs a compression from -1 to 9, not {compression}")
    shape = with_rank_at_least(image, 3, "image")
    if shape is not None and (0 in shape or (shape[-1] or 0) > 4):
        raise InvalidArgumentError("needs at least one pixel, of 1 to 4 channels")
    return None if shape is None else shape[:-3]


def _png_chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def _png_file(image: Value, compression: int) -> bytes:
    """Written here, as Pillow cannot write colours of 16 bits."""
    height, width, channels = image.shape
    colour_type = (0, 4, 2, 6)[channels - 1]
    header = struct.pack(">IIBBxxx", width, height, 8 * image.itemsize, colour_type)
    rows = image.astype(image.dtype.newbyteorder(">"), order="C").reshape(height, -1).view(np.uint8)
    # Each row starts with its filter: none for the first, then 2 for the change from the last.
    filtered = np.zeros((height, 1 + rows.shape[1]), np.uint8)
    filtered[1:, 0] = 2
    filtered[0, 1:], filtered[1:, 1:] = rows[0], rows[1:] - rows[:-1]
    window_bits = min(max((filtered.size - 1).bit_length(), 9), 15)  # spares a reader's memory
    body = zlib.compress(filtered.tobytes(), compression, window_bits)
    chunks = (b"IHDR", header), (b"IDAT", body), (b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(_png_chunk(*chunk) for chunk in chunks)


@op(
    "EncodePng",
    "image: T -> contents: string",
    T=only(dtypes.uint8, dtypes.uint16),
    shape=_encoded_png_shape,
    cost=3,
)
def encode_png(image: Value, *, compression: int = -1) -> Value:
    """A PNG file for each `[y, x, channel]` image, at zlib's level `compression`."""
    files = [_png_file(each, compression) for each in image.reshape(-1, *image.shape[-3:])]
    return np.array(files, object).reshape(image.shape[:-3])


def _encoded_jpeg_shape(image: TensorSpec, *, format: str, quality: int) -> Shape:
    wanted = {"grayscale": 1, "rgb": 3}.get(format)
    height, width, channels = with_shape(image, (None, None, wanted), "image")
    if channels not in (None, 1, 3):
        raise InvalidArgumentError(f"needs 1 or 3 channels, not {channels}")
    if any(side is not None and not 0 < side <= _MAX_JPEG_SIDE for side in (height, width)):
        raise InvalidArgumentError(f"needs a height and width from 1 to {_MAX_JPEG_SIDE}")
    if not 0 <= quality <= 100:
        raise InvalidArgumentError(f"needs a quality from 0 to 100, not {quality}")
    return ()


@op("EncodeJpeg", "image: uint8 -> contents: string", shape=_encoded_jpeg_shape)
def encode_jpeg(
    image: Value,
    *,
    format: Literal["", "grayscale", "rgb"] = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: Literal["in", "cm"] = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
) -> Value:
    """A JPEG file of a `[y, x, channel]` image in grey or RGB."""
    is_grey, file = image.shape[2] == 1, io.BytesIO()
    picture = from_extra("PIL.Image", "images").fromarray(image[..., 0] if is_grey else image)
    picture.save(
        file,
        "JPEG",
        quality=quality,
        progressive=progressive,
        optimize=optimize_size,
        subsampling="4:2:0" if chroma_downsampling and not is_grey else "4:4:4",
        xmp=as_bytes(xmp_metadata),
    )
    # Pillow knows only inches. The density has a fixed place in the JFIF header.
    unit = 1 if density_unit == "in" else 2
    density = struct.pack(">BHH", unit, x_density % 2**16, y_density % 2**16)
    data = file.getvalue()
    return np.array(data[:13] + density + data[18:], object)
