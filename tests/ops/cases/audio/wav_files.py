import io
import wave

import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample


def wav(samples, width=2):
    samples, file = np.array(samples, f"<i{width}"), io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((samples.shape[1], width, 8000, 0, "NONE", ""))
        writer.writeframes(samples.tobytes())
    return file.getvalue()


STEREO = wav([[0, 16384], [-32768, 8192], [4096, -4096]])
JUNK = b"JUNK\2\0\0\0ab"

CASES = [
    case("DecodeWav", STEREO, expect=([[0, 0.5], [-1, 0.25], [0.125, -0.125]], 8000)),
    case("DecodeWav", STEREO, desired_channels=1, desired_samples=5),
    case("DecodeWav", STEREO, desired_channels=3, desired_samples=2),
    case("DecodeWav", STEREO[:12] + JUNK + STEREO[12:36] + JUNK + STEREO[36:]),
    case("DecodeWav", wav(np.zeros((0, 1)))),
    case("DecodeWav", wav([[1]], width=4), expect=Invalid),
    *(case("DecodeWav", bad, expect=Invalid) for bad in (b"", b"OggS" * 20, STEREO[:36], [STEREO])),
    case("DecodeWav", STEREO[:-1], expect=Invalid),
    case("EncodeWav", [[0, 0.5], [-1, 0.25], [0.125, -0.125]], 8000, expect=STEREO),
    case("EncodeWav", np.float32([[0.5], [-2.5], [1e6], [-1e6]]) / 32768, 44100),
    case("EncodeWav", sample((0, 1)), 8000),
    case("EncodeWav", sample((2, 0)), 8000, expect=Invalid),
    case("EncodeWav", sample((2, 1)), 0, expect=Invalid),
    case("EncodeWav", sample((2,)), 8000, expect=Invalid),
]
