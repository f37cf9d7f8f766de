"""Sound decoded from the bytes of a WAV file of 16-bit samples, and encoded as them."""

import math
import struct
from typing import NamedTuple

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import with_rank
from asyncgraph.shapes import Dim, Shape
from asyncgraph.values import Value

_FILE_HEADER = struct.Struct("<4sI4s")
_CHUNK_HEADER = struct.Struct("<4sI")
_FORMAT = struct.Struct("<HHIIHH")
_SAMPLE = np.dtype("<i2")
_FULL_SCALE = 2**15
_PCM = 1
_AS_IN_FILE = -1


class _Format(NamedTuple):
    encoding: int
    channels: int
    sample_rate: int
    bytes_per_second: int
    bytes_per_frame: int
    bits_per_sample: int

    @classmethod
    def of(cls, channels: int, sample_rate: int) -> "_Format":
        frame = channels * _SAMPLE.itemsize
        return cls(_PCM, channels, sample_rate, frame * sample_rate % 2**32, frame, 16)


def _chunk(contents: bytes, wanted: bytes) -> memoryview:
    offset = _FILE_HEADER.size
    while offset + _CHUNK_HEADER.size <= len(contents):
        name, size = _CHUNK_HEADER.unpack_from(contents, offset)
        start = offset + _CHUNK_HEADER.size
        offset = start + size
        if offset > len(contents):
            raise InvalidArgumentError(f"has a WAV file that ends within its chunk {name!r}")
        if name == wanted:
            return memoryview(contents)[start:offset]
        # A chunk of odd size should be followed by a zero, but some writers leave that out.
        if size % 2 and contents[offset : offset + 1] == b"\0":
            offset += 1
    raise InvalidArgumentError(f"has a WAV file without the chunk {wanted!r}")


def _format_of(contents: bytes) -> _Format:
    if contents[:4] != b"RIFF" or contents[8:12] != b"WAVE":
        raise InvalidArgumentError(f"needs a WAV file, not one that starts with {contents[:12]!r}")
    chunk = _chunk(contents, b"fmt ")
    if len(chunk) < _FORMAT.size:
        raise InvalidArgumentError("has a WAV file whose format is cut short")
    found = _Format(*_FORMAT.unpack_from(chunk))
    if not found.channels or found != _Format.of(found.channels, found.sample_rate):
        fields = ", ".join(f"{key}={value}" for key, value in found._asdict().items())
        raise InvalidArgumentError(f"needs a WAV file of 16-bit PCM samples, not one with {fields}")
    return found


def _desired(size: int, name: str) -> Dim:
    if size < _AS_IN_FILE:
        raise InvalidArgumentError(f"needs {name!r} of -1 or more, not {size}")
    return None if size == _AS_IN_FILE else size


def _decoded_shapes(
    contents: TensorSpec, *, desired_channels: int, desired_samples: int
) -> list[Shape]:
    with_rank(contents, 0, "contents")
    samples = _desired(desired_samples, "desired_samples")
    return [(samples, _desired(desired_channels, "desired_channels")), ()]


def _decoding_cost(contents: TensorSpec) -> float:
    return math.inf  # No shape tells how long the file is.


@op(
    "DecodeWav",
    "contents: string -> audio: float32, sample_rate: int32",
    shape=_decoded_shapes,
    cost=_decoding_cost,
    sized_by_data=True,
)
def decode_wav(
    contents: Value, *, desired_channels: int = -1, desired_samples: int = -1
) -> tuple[Value, Value]:
    """The samples of a WAV file, from -1 to 1 with a column per channel, and their rate.

    Samples that the file lacks are zeros, and channels that it lacks repeat its last one.
    """
    found, data = _format_of(contents.item()), _chunk(contents.item(), b"data")
    length = len(data) // found.bytes_per_frame
    samples = np.frombuffer(data, _SAMPLE, length * found.channels).reshape(length, found.channels)
    rows = length if desired_samples == _AS_IN_FILE else desired_samples
    columns = found.channels if desired_channels == _AS_IN_FILE else desired_channels
    audio = np.zeros((rows, columns), np.float32)
    audio[:length, : found.channels] = samples[:rows, :columns] / np.float32(_FULL_SCALE)
    audio[:length, found.channels :] = samples[:rows, -1:] / np.float32(_FULL_SCALE)
    return audio, np.uint32(found.sample_rate).astype(np.int32)


def _encoded_shape(audio: TensorSpec, sample_rate: TensorSpec) -> Shape:
    length, channels = with_rank(audio, 2, "audio")
    if channels is not None and not 0 < channels < 2**15:
        raise InvalidArgumentError(f"cannot write {channels} channels")
    if (length or 0) * (channels or 0) * _SAMPLE.itemsize > 2**32 - 64:
        raise InvalidArgumentError("has more samples than a WAV file can hold")
    return with_rank(sample_rate, 0, "sample_rate")


@op(
    "EncodeWav",
    "audio: float32, sample_rate: int32 -> contents: string",
    shape=_encoded_shape,
)
def encode_wav(audio: Value, sample_rate: Value) -> Value:
    """A WAV file of `audio`, which has a column per channel and is clipped to [-1, 1]."""
    if sample_rate <= 0:
        raise InvalidArgumentError(f"needs a sample rate above 0, not {sample_rate}")
    scaled = audio * np.float64(_FULL_SCALE)
    rounded = np.trunc(scaled + np.copysign(0.5, scaled))
    data = rounded.clip(-_FULL_SCALE, _FULL_SCALE - 1).astype(_SAMPLE).tobytes()
    chunks = [
        _CHUNK_HEADER.pack(b"fmt ", _FORMAT.size),
        _FORMAT.pack(*_Format.of(audio.shape[1], int(sample_rate))),
        _CHUNK_HEADER.pack(b"data", len(data)),
        data,
    ]
    header = _FILE_HEADER.pack(b"RIFF", len(b"WAVE") + sum(map(len, chunks)), b"WAVE")
    return b"".join([header, *chunks])
