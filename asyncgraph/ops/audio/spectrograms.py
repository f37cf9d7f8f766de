"""The features that speech models compute from sound."""

import math

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import over_last_axes
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import with_rank
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

_SMALLEST_ENERGY = 1e-12  # whose logarithm is taken


def _transform_length(window_size: int) -> int:
    return 1 << (window_size - 1).bit_length()


def _spectrogram_shape(input: TensorSpec, *, window_size: int, stride: int) -> Shape:
    length, channels = with_rank(input, 2, "input")
    if window_size < 2 or stride < 1:
        raise InvalidArgumentError(f"cannot move a window of {window_size} samples by {stride}")
    frames = None if length is None else max(0, (length - window_size) // stride + 1)
    return channels, frames, _transform_length(window_size) // 2 + 1


@op(
    "AudioSpectrogram",
    "input: float32 -> spectrogram: float32",
    shape=_spectrogram_shape,
    cost=15,
)
def audio_spectrogram(
    input: Value, *, window_size: int, stride: int, magnitude_squared: bool = False
) -> Value:
    """For each column of `input`, the magnitudes of the spectrum of each Hann window."""
    length = _transform_length(window_size)
    if len(input) < window_size:
        return np.empty((input.shape[1], 0, length // 2 + 1), np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(input.T, window_size, axis=1)[:, ::stride]
    window = 0.5 - 0.5 * np.cos(2 * np.pi / window_size * np.arange(window_size))
    spectrum = np.fft.rfft(frames * window, length)
    power = (spectrum.real**2 + spectrum.imag**2).astype(np.float32)
    return power if magnitude_squared else np.sqrt(power)


def _mel(hertz: Value) -> Value:
    return 1127 * np.log1p(hertz / 700)


def _mel_filters(frequencies: Value, low: float, high: float, count: int) -> Value:
    """A column of weights for each of `count` triangles, spread evenly on the mel scale."""
    spacing = (_mel(high) - _mel(low)) / (count + 1)
    places = (_mel(frequencies) - _mel(low)) / spacing
    return np.maximum(1 - abs(places[:, None] - np.arange(1, count + 1)), 0)


def _mfcc_shape(
    spectrogram: TensorSpec,
    sample_rate: TensorSpec,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Shape:
    channels, frames, bins = with_rank(spectrogram, 3, "spectrogram")
    with_rank(sample_rate, 0, "sample_rate")
    if bins is not None and bins < 2:
        raise InvalidArgumentError(f"needs 2 or more frequencies, not {bins}")
    if not 0 <= lower_frequency_limit < upper_frequency_limit < math.inf:
        raise InvalidArgumentError(
            f"cannot use the frequencies from {lower_frequency_limit} to {upper_frequency_limit}"
        )
    if not 0 < dct_coefficient_count <= filterbank_channel_count:
        raise InvalidArgumentError(
            f"cannot make {dct_coefficient_count} coefficients "
            f"from {filterbank_channel_count} filters"
        )
    return channels, frames, dct_coefficient_count


@op(
    "Mfcc",
    "spectrogram: float32, sample_rate: int32 -> output: float32",
    shape=_mfcc_shape,
    cost=15,
    batch=over_last_axes(1),
)
def mfcc(
    spectrogram: Value,
    sample_rate: Value,
    *,
    upper_frequency_limit: float = 4000.0,
    lower_frequency_limit: float = 20.0,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
) -> Value:
    """The mel-frequency cepstral coefficients of each frame of a spectrogram of squares.

    As in TensorFlow, all are 0 if `upper_frequency_limit` is beyond the spectrogram's frequencies.
    """
    if sample_rate <= 0:
        raise InvalidArgumentError(f"needs a sample rate above 0, not {sample_rate}")
    low, high, count = lower_frequency_limit, upper_frequency_limit, filterbank_channel_count
    *outer, bins = spectrogram.shape
    hertz_per_bin = 0.5 * int(sample_rate) / (bins - 1)
    start, stop = int(1.5 + low / hertz_per_bin), int(high / hertz_per_bin) + 1
    if stop > bins:
        return np.zeros((*outer, dct_coefficient_count), np.float32)
    filters = _mel_filters(hertz_per_bin * np.arange(start, stop), low, high, count)
    energies = np.sqrt(spectrogram[..., start:stop], dtype=np.float64) @ filters
    angles = np.outer(np.arange(count) + 0.5, np.arange(dct_coefficient_count)) * (np.pi / count)
    cosines = math.sqrt(2 / count) * np.cos(angles)
    return (np.log(np.maximum(energies, _SMALLEST_ENERGY)) @ cosines).astype(np.float32)
