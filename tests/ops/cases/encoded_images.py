"""Image files for the rows, as Pillow wrote them once.

Another version of Pillow writes other bytes, for which there would be no stored answer. So
`make answers` keeps each file in `encoded_images.json`, under a hash of how it was made.
"""

import base64
import io
import json
from pathlib import Path

from PIL import Image

from tests.ops.cases.answers import digest

PATH = Path(__file__).with_suffix(".json")
STORED = json.loads(PATH.read_text("ascii"))
USED = {}


def saved(pixels, format, mode=None, **options):
    """`options` are Pillow's, with arrays in place of images."""
    key = f"{format} {digest(pixels, mode, options)}"
    USED[key] = STORED.get(key) or base64.b64encode(_encode(pixels, format, mode, options)).decode()
    return base64.b64decode(USED[key])


def store():
    """Keeps the files that the imported tables use, and no others."""
    PATH.write_text(json.dumps(USED, indent=0, sort_keys=True) + "\n", "ascii", newline="\n")


def _encode(pixels, format, mode, options):
    if "append_images" in options:
        options = options | {"append_images": list(map(Image.fromarray, options["append_images"]))}
    image, file = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), io.BytesIO()
    (image.convert(mode) if mode else image).save(file, format, **options)
    return file.getvalue()
