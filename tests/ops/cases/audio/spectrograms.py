import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

POWER = sample((2, 3, 65), low=0, high=9)

CASES = [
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
