import struct
import zlib

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case, sample
from tests.ops.cases.encoded_images import saved

NOISE = sample((19, 21, 4), "uint8", 0, 256)
DEEP = sample((3, 4, 4), "uint16", 0, 65536)
GREY = np.full((2, 3, 1), 128, np.uint8)
RED_AND_BLUE = np.uint8([[[255, 0, 0], [0, 0, 255]]])


def uncompressed(data):
    """A zlib stream of one stored block. What `zlib` itself writes depends on its build."""
    header = b"\x18\x19\x01" + struct.pack("<HH", len(data), len(data) ^ 0xFFFF)
    return header + data + struct.pack(">I", zlib.adler32(data))


def png(width, height, depth, colour_type, rows, key=None):
    """A file that Pillow would not write."""
    header = struct.pack(">IIBBxxx", width, height, depth, colour_type)
    chunks = (
        b"IHDR" + header,
        *([b"tRNS" + key] if key else []),
        b"IDAT" + uncompressed(rows),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def deep_png(channels, key=None):
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in DEEP[..., :channels])
    return png(4, 3, 16, (0, 4, 2, 6)[channels - 1], rows, key)


JPEG, PNG, BMP = (saved(NOISE[..., :3], format) for format in ("JPEG", "PNG", "BMP"))
GIF = saved(NOISE[..., :3], "GIF")
ANIMATION = saved(NOISE[..., :3], "GIF", save_all=True, append_images=[NOISE[..., 1:]])
BLANK_ROW = png(300, 1, 8, 0, bytes(301))

CASES = [
    case("DecodeJpeg", saved(GREY, "JPEG"), expect=GREY),
    *(case("DecodeJpeg", saved(NOISE[..., :3], "JPEG", subsampling=each)) for each in (0, 1, 2)),
    case("DecodeJpeg", saved(NOISE[:16, :4, :3], "JPEG", progressive=True)),
    case("DecodeJpeg", saved(NOISE[:16, :18, :3], "JPEG", progressive=True)),
    case("DecodeJpeg", saved(NOISE[..., :1], "JPEG"), channels=3),
    *(
        case("DecodeJpeg", JPEG, **attrs)
        for attrs in (
            {"channels": 1},
            {"ratio": 2},
            {"ratio": 8},
            {"fancy_upscaling": False},
            {"dct_method": "INTEGER_ACCURATE"},
        )
    ),
    case("DecodeJpeg", PNG),
    case("DecodeJpeg", JPEG, ratio=3, expect=InvalidArgumentError),
    *(
        case("DecodeJpeg", bad, expect=InvalidArgumentError)
        for bad in (b"", JPEG[:-99], BMP, ANIMATION, [JPEG])
    ),
    case("DecodeAndCropJpeg", saved(GREY, "JPEG"), [1, 1, 1, 2], expect=GREY[1:, 1:]),
    case("DecodeAndCropJpeg", JPEG, [3, 5, 9, 16]),
    case("DecodeAndCropJpeg", saved(NOISE[..., :3], "JPEG", subsampling=0), [3, 9, 9, 7]),
    case("DecodeAndCropJpeg", JPEG, [3, 5, 19, 7], expect=InvalidArgumentError),
    case("ExtractJpegShape", JPEG, expect=[19, 21, 3]),
    case("ExtractJpegShape", saved(GREY, "JPEG"), output_type="int64"),
    case("ExtractJpegShape", PNG, expect=InvalidArgumentError),
    case("DecodePng", PNG, expect=NOISE[..., :3]),
    *(
        case("DecodePng", saved(NOISE[..., :stored], "PNG"), channels=channels)
        for stored, channels in ((1, 4), (2, 0), (2, 3), (3, 1), (3, 4), (4, 0), (4, 3))
    ),
    *(case("DecodePng", saved(NOISE[..., :3], "PNG", mode)) for mode in ("P", "1")),
    *(
        case("DecodePng", saved(NOISE[..., :3], "PNG", "P", transparency=100), channels=channels)
        for channels in (0, 1)
    ),
    *(
        case(
            "DecodePng",
            saved(NOISE[..., :1], "PNG", transparency=int(NOISE[0, 0, 0])),
            channels=channels,
        )
        for channels in (0, 4)
    ),
    *(case("DecodePng", deep_png(channels), dtype="uint16") for channels in (1, 2, 3, 4)),
    case("DecodePng", deep_png(3), channels=1, dtype="uint16"),
    case("DecodePng", deep_png(3)),
    case(
        "DecodePng",
        png(2, 1, 16, 0, b"\0\1\2\1\3", key=b"\1\2"),
        channels=4,
        dtype="uint16",
        expect=[[[258, 258, 258, 0], [259, 259, 259, 65535]]],
    ),
    *(
        case(
            "DecodePng",
            deep_png(stored, DEEP[1, 2, :stored].astype(">u2").tobytes()),
            channels=channels,
            dtype=dtype,
        )
        for stored in (1, 3)
        for channels, dtype in ((0, "uint16"), (3, "uint16"), (4, "uint16"), (4, "uint8"))
    ),
    case("DecodePng", PNG, dtype="uint16", channels=4),
    case("DecodePng", PNG[:200], expect=InvalidArgumentError),
    case("DecodePng", PNG, channels=5, expect=InvalidArgumentError),
    case("DecodeGif", saved(RED_AND_BLUE, "GIF"), expect=RED_AND_BLUE[None]),
    *(
        case("DecodeGif", each)
        for each in (ANIMATION, PNG, saved(NOISE[..., :3], "GIF", transparency=3))
    ),
    case("DecodeGif", GIF[:-99], expect=InvalidArgumentError),
    case("DecodeBmp", BMP, expect=NOISE[..., :3]),
    *(
        case("DecodeBmp", saved(NOISE[..., :stored], "BMP"), channels=channels)
        for stored, channels in ((1, 0), (1, 3), (3, 4), (4, 0), (4, 3))
    ),
    *(case("DecodeBmp", bad, expect=InvalidArgumentError) for bad in (BMP[:-9], PNG)),
    case(
        "DecodeImage", saved(RED_AND_BLUE, "PNG"), dtype="float32", expect=[[[1, 0, 0], [0, 0, 1]]]
    ),
    *(
        case("DecodeImage", each, dtype=t)
        for each in (JPEG, BMP, GIF)
        for t in ("uint16", "float32")
    ),
    case("DecodeImage", ANIMATION, expand_animations=False, channels=3),
    case("DecodeImage", saved(NOISE, "TIFF"), expect=InvalidArgumentError),
    # A file has many valid encodings. For a blank row, libpng makes the same choices.
    # Compressed bytes depend on the build of zlib, so only `tests/oracle` compares those.
    case("EncodePng", np.zeros((1, 300, 1), np.uint8), compression=0, expect=BLANK_ROW),
    case("EncodePng", np.zeros((2, 1, 50, 3), np.uint16), compression=0),
    case("EncodePng", np.zeros((1, 1, 5), np.uint8), expect=InvalidArgumentError),
    case(
        "EncodeJpeg",
        NOISE[..., :3],
        expect=saved(NOISE[..., :3], "JPEG", quality=95, dpi=(300, 300)),
    ),
    case(
        "EncodeJpeg",
        NOISE[..., :1],
        quality=40,
        density_unit="cm",
        x_density=7,
        xmp_metadata="<x/>",
    ),
    case(
        "EncodeJpeg",
        NOISE[..., :3],
        progressive=True,
        optimize_size=True,
        chroma_downsampling=False,
    ),
    case("EncodeJpeg", NOISE, expect=InvalidArgumentError),
]
