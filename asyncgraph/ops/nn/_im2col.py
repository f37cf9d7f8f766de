"""The arithmetic of convolution, with channels last and `[*taps, in, out]` filters.

A *patch* is what the filter covers at one position. With a row per patch, a convolution is a
matrix product. That matrix repeats each pixel once per tap, so it is built a block at a time.
Images may have any number of spatial axes, with a track for each.
"""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from asyncgraph.ops.nn._windows import Tracks, WindowAxis
from asyncgraph.values import Value

# Large enough for BLAS to reach its speed, and small enough to be still in the cache for it.
_BLOCK_ELEMENTS = 1 << 18
_MIN_BLOCK_ROWS = 512  # BLAS rearranges all the weights for each block.


def convolve(images: Value, filter: Value, tracks: Tracks) -> Value:
    """If the filter takes only a share of the channels, each such group has its own outputs."""
    shape = (len(images), *[track.positions for track in tracks], filter.shape[-1])
    if not (images.size and filter.size and all(shape)):
        return np.zeros(shape, images.dtype)
    groups = images.shape[-1] // filter.shape[-2]
    if groups == 1 and all(map(_keeps_every_cell, tracks)):  # The images are the matrix.
        matrix = images.reshape(-1, images.shape[-1])
        return (matrix @ filter.reshape(filter.shape[-2:])).reshape(shape)
    weights = _by_group(filter, groups)
    patches = _patches(_padded(images, tracks), tracks, groups)
    result = np.empty(shape, images.dtype)
    for block in _blocks(patches.shape):
        np.matmul(_as_matrices(patches[block]), weights, out=_by_group(result[block], groups))
    return result


def convolve_depthwise(images: Value, filter: Value, tracks: Tracks) -> Value:
    """In two dimensions. A group for each channel leaves BLAS nothing to reuse, hence `einsum`."""
    height, width, channels, multiplier = filter.shape
    shape = (len(images), *[track.positions for track in tracks], channels * multiplier)
    if not (images.size and filter.size and all(shape)):
        return np.zeros(shape, images.dtype)
    if multiplier > 1:
        images = images.repeat(multiplier, axis=3)
    patches = _patches(_padded(images, tracks), tracks, groups=1)
    result = np.empty(shape, images.dtype)
    for block in _blocks(patches.shape):
        # The inner loop of `einsum` is slow to start, so it runs along a whole row of the result.
        count, rows, columns, _ = result[block].shape
        taps = patches[block].transpose(0, 1, 3, 4, 5, 2, 6)
        weights = filter.reshape(height, width, 1, -1).repeat(columns, 2).reshape(height, width, -1)
        out = result[block].reshape(count, rows, -1)
        np.einsum("nyijk,ijk->nyk", taps.reshape(count, rows, height, width, -1), weights, out=out)
    return result


def convolve_transposed(outputs: Value, filter: Value, tracks: Tracks, channels: int) -> Value:
    """The transpose of `convolve`: each output is spread over the patch that it came from."""
    shape = (len(outputs), *[track.size for track in tracks], channels)
    if not (outputs.size and filter.size and all(shape)):
        return np.zeros(shape, outputs.dtype)
    groups = channels // filter.shape[-2]
    weights = _by_group(filter, groups).transpose(0, 2, 1)
    canvas, images = _canvas(shape, outputs.dtype, tracks)
    patches = _patches(canvas, tracks, groups)
    for block in _blocks(patches.shape):
        targets = patches[block]
        shares = _by_group(outputs[block], groups) @ weights
        shares = shares.transpose(1, 0, 2).reshape(targets.shape)
        # Patches overlap, but no two of them have the same tap on one pixel.
        for tap in itertools.product(*map(range, filter.shape[:-2])):
            cells = targets[..., *tap, :]
            cells += shares[..., *tap, :]
    return images


def filter_gradient(images: Value, outputs: Value, tracks: Tracks, filter_in: int) -> Value:
    """The gradient of `convolve` for its filter: the patches, weighted by their outputs."""
    result = np.zeros([*(t.taps for t in tracks), filter_in, outputs.shape[-1]], images.dtype)
    if images.size and outputs.size and result.size:
        groups = images.shape[-1] // filter_in
        weights = _by_group(result, groups)
        patches = _patches(_padded(images, tracks), tracks, groups)
        for block in _blocks(patches.shape):
            weights += _as_matrices(patches[block]).mT @ _by_group(outputs[block], groups)
    return result


def flat_patches(images: Value, tracks: Tracks) -> Value:
    """Images that have the whole patch at each position as their channels."""
    length = math.prod(track.taps for track in tracks) * images.shape[-1]
    shape = (len(images), *[track.positions for track in tracks], length)
    if not (images.size and all(shape)):
        return np.zeros(shape, images.dtype)
    # Without the copy, elements of the result could share memory.
    return _patches(_padded(images, tracks), tracks, groups=1).copy().reshape(shape)


def _keeps_every_cell(track: WindowAxis) -> bool:
    return track.taps == track.stride == 1 and track.positions == track.size


@functools.lru_cache(maxsize=1024)
def _padded_extent(tracks: Tracks) -> tuple[tuple[int, ...], tuple[slice, ...]]:
    """The spatial sizes with the padding, and the index of what is not padding."""
    sizes = tuple(track.before + track.size + track.after for track in tracks)
    return sizes, (slice(None), *(slice(t.before, t.before + t.size) for t in tracks))


def _canvas(
    shape: tuple[int, ...], dtype: np.dtype[np.generic], tracks: Tracks
) -> tuple[Value, Value]:
    """Zeros with room for the padding, and the part of them that is not padding."""
    sizes, middle = _padded_extent(tracks)
    canvas = np.zeros((shape[0], *sizes, shape[-1]), dtype)
    return canvas, canvas[middle]


def _padded(images: Value, tracks: Tracks) -> Value:
    """Contiguous, whether or not there is any padding."""
    sizes, _ = _padded_extent(tracks)
    if sizes == images.shape[1:-1]:
        return np.ascontiguousarray(images)
    canvas, middle = _canvas(images.shape, images.dtype, tracks)
    middle[...] = images
    return canvas


def _patches(padded: Value, tracks: Tracks, groups: int) -> Value:
    """A view of contiguous images as `[image, *position, group, *tap, channel]`."""
    sizes, steps = _patch_axes(padded.shape, padded.itemsize, tracks, groups)
    # Unlike `as_strided`, the constructor checks that the view stays inside the buffer.
    return np.ndarray(sizes, padded.dtype, padded, strides=steps)


@functools.lru_cache(maxsize=1024)
def _patch_axes(
    shape: tuple[int, ...], itemsize: int, tracks: Tracks, groups: int
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    image, *cells = (itemsize * math.prod(shape[axis:]) for axis in range(1, len(shape)))
    spatial = list(zip(tracks, cells, strict=True))
    axes = (
        (shape[0], image),
        *((track.positions, track.stride * cell) for track, cell in spatial),
        (groups, cells[-1] // groups),
        *((track.taps, track.dilation * cell) for track, cell in spatial),
        (shape[-1] // groups, itemsize),
    )
    # A step that is never taken can be too large for NumPy.
    return tuple(size for size, _ in axes), tuple(step if size > 1 else 0 for size, step in axes)


def _blocks(patches_shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Cut the positions into runs of whole images, or of whole rows, or else parts of a row."""
    if math.prod(patches_shape) <= _BLOCK_ELEMENTS:
        return iter([()])
    group_axis = len(patches_shape) // 2
    least = min(_MIN_BLOCK_ROWS * math.prod(patches_shape[group_axis:]), 8 * _BLOCK_ELEMENTS)
    cuts = []
    for axis, size in enumerate(patches_shape[:group_axis]):
        most = max(max(_BLOCK_ELEMENTS, least) // math.prod(patches_shape[axis + 1 :]), 1)
        step = math.ceil(size / math.ceil(size / most))  # so that the last is not a sliver
        cuts.append([slice(start, start + step) for start in range(0, size, step)])
    return itertools.product(*cuts)


def _as_matrices(patches: Value) -> Value:
    """For each group, a matrix with a row per patch."""
    shape, group_axis = patches.shape, patches.ndim // 2
    positions, patch = range(group_axis), range(group_axis + 1, patches.ndim)
    groups, length = shape[group_axis], math.prod(shape[group_axis + 1 :])
    width, columns, channels = shape[group_axis - 1], shape[-2], shape[-1]
    # NumPy pays for each run of neighbouring elements that it copies, and BLAS takes a matrix
    # either way round. With few channels, a tap's run across the image is longer than a patch's.
    if channels <= 3 and columns * channels < width:
        return patches.transpose(group_axis, *patch, *positions).reshape(groups, length, -1).mT
    return patches.transpose(group_axis, *positions, *patch).reshape(groups, -1, length)


def _by_group(array: Value, groups: int) -> Value:
    """For each group, a matrix of its share of the last axis. A view, if `array` is contiguous."""
    return array.reshape(-1, groups, array.shape[-1] // groups).transpose(1, 0, 2)
