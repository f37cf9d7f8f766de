"""Image files that no row of `ops/cases` can describe."""

import contextlib
import random
import struct

import numpy as np
import pytest

from asyncgraph.errors import InvalidArgumentError, ResourceExhaustedError
from tests.ops.cases import assert_same, case, run_case
from tests.ops.cases.image.files import ANIMATION, BMP, DEEP, GIF, JPEG, NOISE, PNG, deep_png, png

pytestmark = pytest.mark.one_loop


def patched(data, offset, replacement):
    return data[:offset] + replacement + data[offset + len(replacement) :]


VAST = {
    "png": png(60_000, 60_000, 8, 0, b""),
    "jpeg": patched(JPEG, JPEG.index(b"\xff\xc0") + 5, struct.pack(">HH", 60_000, 60_000)),
    "gif": patched(GIF, 6, struct.pack("<HH", 60_000, 60_000)),
    "gif frames together": patched(ANIMATION, 6, struct.pack("<HH", 8000, 8000)),
    "bmp": patched(BMP, 18, struct.pack("<ii", 60_000, 60_000)),
}


@pytest.mark.parametrize("name", VAST)
async def test_a_header_cannot_ask_for_any_number_of_pixels(name):
    with pytest.raises(ResourceExhaustedError, match="pixels"):
        await run_case(case("DecodeImage", VAST[name]))


@pytest.mark.parametrize(
    "data", [JPEG, PNG, deep_png(3), ANIMATION, BMP], ids=lambda data: data[:3].hex()
)
async def test_a_damaged_file_is_decoded_or_refused(data):
    choices = random.Random(0)
    for _ in range(40):
        damaged = patched(data, choices.randrange(min(len(data), 200)), choices.randbytes(1))
        with contextlib.suppress(InvalidArgumentError, ResourceExhaustedError):
            _, (pixels,) = await run_case(case("DecodeImage", damaged, channels=3))
            assert (pixels.dtype, pixels.shape[-1]) == (np.uint8, 3)


@pytest.mark.parametrize("image", [NOISE[..., :1], NOISE, DEEP[..., :2], DEEP[..., :3]])
async def test_an_encoded_png_decodes_to_the_same_pixels(image):
    _, (data,) = await run_case(case("EncodePng", image, compression=9))
    _, (pixels,) = await run_case(case("DecodePng", data, dtype=image.dtype.name))
    assert_same(pixels, image)


async def test_a_truncated_jpeg_can_be_recovered():
    row = case("DecodeJpeg", JPEG[:-30], try_recover_truncated=True, acceptable_fraction=0.5)
    _, (recovered,) = await run_case(row)
    _, (whole,) = await run_case(case("DecodeJpeg", JPEG))
    assert recovered.shape == whole.shape
    assert_same(recovered[:8], whole[:8])
