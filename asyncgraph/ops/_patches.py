"""The arithmetic of convolution, on NHWC images and `[height, width, in, out]` filters.

A *patch* is what the filter covers at one position. With a row per patch, a convolution is a
matrix product. That matrix repeats each pixel once per tap, so it is built a block at a time.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from asyncgraph.ops._windows import Track
from asyncgraph.values import Value

# Large enough for BLAS to reach its speed, and small enough to be still in the cache for it.
_BLOCK_ELEMENTS = 1 << 18


def convolve(images: Value, filter: Value, down: Track, across: Track) -> Value:
    """If the filter takes only a share of the channels, each such group has its own outputs."""
    shape = (len(images), down.positions, across.positions, filter.shape[3])
    if not (images.size and filter.size and all(shape)):
        return np.zeros(shape, images.dtype)
    groups = images.shape[3] // filter.shape[2]
    weights = _by_group(filter, groups)
    patches = _patches(_padded(images, down, across), down, across, groups)
    result = np.empty(shape, images.dtype)
    for block in _blocks(patches.shape):
        np.matmul(_as_matrices(patches[block]), weights, out=_by_group(result[block], groups))
    return result


def convolve_depthwise(images: Value, filter: Value, down: Track, across: Track) -> Value:
    """Each channel is a group of its own, which leaves BLAS too little to reuse."""
    height, width, channels, multiplier = filter.shape
    shape = (len(images), down.positions, across.positions, channels * multiplier)
    if not (images.size and filter.size and all(shape)):
        return np.zeros(shape, images.dtype)
    if multiplier > 1:
        images = images.repeat(multiplier, axis=3)
    patches = _patches(_padded(images, down, across), down, across, groups=1)[:, :, :, 0]
    return np.einsum("nyxijc,ijc->nyxc", patches, filter.reshape(height, width, -1))


def convolve_transposed(
    outputs: Value, filter: Value, down: Track, across: Track, channels: int
) -> Value:
    """The transpose of `convolve`: each output is spread over the patch that it came from."""
    shape = (len(outputs), down.size, across.size, channels)
    if not (outputs.size and filter.size and all(shape)):
        return np.zeros(shape, outputs.dtype)
    groups = channels // filter.shape[2]
    weights = _by_group(filter, groups).transpose(0, 2, 1)
    canvas, images = _canvas(shape, outputs.dtype, down, across)
    patches = _patches(canvas, down, across, groups)
    for block in _blocks(patches.shape):
        targets = patches[block]
        shares = _by_group(outputs[block], groups) @ weights
        shares = shares.transpose(1, 0, 2).reshape(targets.shape)
        # Patches overlap, but no two of them have the same tap on one pixel.
        for row, column in itertools.product(range(down.taps), range(across.taps)):
            tap = targets[..., row, column, :]
            tap += shares[..., row, column, :]
    return images


def _canvas(
    shape: tuple[int, ...], dtype: np.dtype[np.generic], down: Track, across: Track
) -> tuple[Value, Value]:
    """Zeros with room for the padding, and the part of them that is not padding."""
    height, width = (track.before + track.size + track.after for track in (down, across))
    canvas = np.zeros((shape[0], height, width, shape[3]), dtype)
    return canvas, canvas[:, down.before :, across.before :][:, : down.size, : across.size]


def _padded(images: Value, down: Track, across: Track) -> Value:
    if not (down.before or down.after or across.before or across.after):
        return np.ascontiguousarray(images)
    canvas, middle = _canvas(images.shape, images.dtype, down, across)
    middle[...] = images
    return canvas


def _patches(padded: Value, down: Track, across: Track, groups: int) -> Value:
    """A view of contiguous images as `[image, y, x, group, tap row, tap column, channel]`."""
    batch, height, width, channels = padded.shape
    channel = padded.itemsize
    pixel = channels * channel
    row = width * pixel
    axes = (
        (batch, height * row),
        (down.positions, down.stride * row),
        (across.positions, across.stride * pixel),
        (groups, pixel // groups),
        (down.taps, down.dilation * row),
        (across.taps, across.dilation * pixel),
        (channels // groups, channel),
    )
    # Unlike `as_strided`, the constructor checks that the view stays inside the buffer.
    # A step that is never taken can be too large for it.
    steps = [step if size > 1 else 0 for size, step in axes]
    return np.ndarray([size for size, _ in axes], padded.dtype, padded, strides=steps)


def _blocks(patches_shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Cut the positions into runs of whole images, or of whole rows, or else parts of a row."""
    batch, height, width, *patch = patches_shape
    room = max(_BLOCK_ELEMENTS // math.prod(patch), 1)
    cuts = []
    for size, positions_each in ((batch, height * width), (height, width), (width, 1)):
        step = max(room // positions_each, 1)
        cuts.append([slice(start, start + step) for start in range(0, size, step)])
    return itertools.product(*cuts)


def _as_matrices(patches: Value) -> Value:
    """For each group, a matrix with a row per patch."""
    _, _, width, groups, rows, columns, channels = patches.shape
    length = rows * columns * channels
    # NumPy pays for each run of neighbouring elements that it copies, and BLAS takes a matrix
    # either way round. With few channels, a tap's run across the image is longer than a patch's.
    if channels <= 3 and columns * channels < width:
        return patches.transpose(3, 4, 5, 6, 0, 1, 2).reshape(groups, length, -1).transpose(0, 2, 1)
    return patches.transpose(3, 0, 1, 2, 4, 5, 6).reshape(groups, -1, length)


def _by_group(array: Value, groups: int) -> Value:
    """For each group, a matrix of its share of the last axis. A view, if `array` is contiguous."""
    return array.reshape(-1, groups, array.shape[-1] // groups).transpose(1, 0, 2)
