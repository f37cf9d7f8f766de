import io
import wave

import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.op_cases import case, sample


def wav(samples, width=2):
    samples, file = np.array(samples, f"<i{width}"), io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((samples.shape[1], width, 8000, 0, "NONE", ""))
        writer.writeframes(samples.tobytes())
    return file.getvalue()


STEREO = wav([[0, 16384], [-32768, 8192], [4096, -4096]])
JUNK = b"JUNK\2\0\0\0ab"
POWER = sample((2, 3, 65), low=0, high=9)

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
    case("AudioSpectrogram", [[1.0]] * 5, window_size=4, stride=1, expect=[[[2, 1, 0]] * 2]),
    case("AudioSpectrogram", sample((50, 2)), window_size=12, stride=5, magnitude_squared=True),
    case("AudioSpectrogram", sample((50, 1)), window_size=5, stride=9),
    case("AudioSpectrogram", sample((3, 1)), window_size=8, stride=2),
    case("AudioSpectrogram", sample((9, 1)), window_size=1, stride=1, expect=Invalid),
    case("AudioSpectrogram", sample((9,)), window_size=4, stride=1, expect=Invalid),
    case(
        "Mfcc",
        POWER[:1, :1],
        16000,
        dct_coefficient_count=3,
        expect=[[[-22.646774, -24.500412, -16.745293]]],
    ),
    case("Mfcc", POWER, 8000),
    case("Mfcc", POWER, 22050, lower_frequency_limit=0.0, upper_frequency_limit=7600.0),
    case("Mfcc", POWER, 8000, filterbank_channel_count=5, dct_coefficient_count=5),
    case("Mfcc", POWER[:, :0], 8000),
    case("Mfcc", POWER, 8000, filterbank_channel_count=5, expect=Invalid),
    case("Mfcc", POWER, 8000, lower_frequency_limit=5000.0, expect=Invalid),
    case("Mfcc", POWER, 0, expect=Invalid),
    case("Mfcc", POWER, 4000, expect=np.zeros((2, 3, 13), np.float32)),
    case("Mfcc", POWER[0], 8000, expect=Invalid),
]
