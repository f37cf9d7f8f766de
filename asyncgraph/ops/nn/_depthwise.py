"""The arithmetic of depthwise convolution, in two dimensions and with channels last.

Each channel is a group of its own, which leaves BLAS nothing to reuse. So this is `einsum`, which
pays dearly for each start of its inner loop. That loop runs along the channels, and goes on through
the pixels that the same tap meets at the next positions, which must follow in memory for that.
"""

import functools

import numpy as np

from asyncgraph.ops.nn._im2col import padded_images
from asyncgraph.ops.nn._scratch import Scratch
from asyncgraph.ops.nn._windows import Tracks
from asyncgraph.values import Value

_BEST_RUN = 1024  # elements in the inner loop: the weights for more would not stay in the cache
_BLOCK_ELEMENTS = 1 << 18

_BY_TAP = Scratch()


def convolve_depthwise(images: Value, filter: Value, tracks: Tracks) -> Value:
    height, width, channels, multiplier = filter.shape
    down, across = tracks
    shape = (len(images), down.positions, across.positions, channels * multiplier)
    if not (images.size and filter.size and all(shape)):
        return np.zeros(shape, images.dtype)
    if multiplier > 1:
        images = images.repeat(multiplier, axis=3)
    run = _pixels_per_run(across.positions, shape[3])
    weights = np.concatenate([filter.reshape(height, width, -1)] * run, axis=2)
    result = np.empty(shape, images.dtype)
    runs = result.reshape(*shape[:2], -1, weights.shape[2])
    step = max(_BLOCK_ELEMENTS // images[0].size, 1)
    for start in range(0, len(images), step):
        patches = _patches(images[start : start + step], tracks, run)
        np.einsum("nyxijc,ijc->nyxc", patches, weights, out=runs[start : start + step])
    return result


def _patches(images: Value, tracks: Tracks, run: int) -> Value:
    """As `[image, row, run of positions, vertical tap, horizontal tap, element of the run]`."""
    down, across = tracks
    pixel = images.shape[3] * images.itemsize
    if across.stride == 1:
        cells, tap_step = padded_images(images, tracks), across.dilation * pixel
    else:
        cells, tap_step = _columns_by_tap(images, tracks), across.positions * pixel
    line = cells[0, 0].nbytes
    axes = (
        (len(images), cells[0].nbytes),
        (down.positions, down.stride * line),
        (across.positions // run, run * pixel),
        (down.taps, down.dilation * line),
        (across.taps, tap_step),
        (run * images.shape[3], images.itemsize),
    )
    steps = [step if size > 1 else 0 for size, step in axes]  # One never taken may be too large.
    # Unlike `as_strided`, the constructor checks that the view stays inside the buffer.
    return np.ndarray([size for size, _ in axes], images.dtype, cells, strides=steps)


def _columns_by_tap(images: Value, tracks: Tracks) -> Value:
    """Padded, as `[image, row, horizontal tap, position, channel]`. Good until the next call."""
    down, across = tracks
    rows = down.before + down.size + down.after
    shape = (len(images), rows, across.taps, across.positions, images.shape[3])
    cells = _BY_TAP.take(shape, images.dtype)
    cells[:, : down.before] = cells[:, down.before + down.size :] = 0
    inside, filled = cells[:, down.before : down.before + down.size], set()
    for positions, columns in across.overlaps():
        tap = across.tap_at(positions.start, columns.start)
        inside[:, :, tap, positions] = images[:, :, columns]
        inside[:, :, tap, : positions.start] = inside[:, :, tap, positions.stop :] = 0
        filled.add(tap)
    if len(filled) < across.taps:
        inside[:, :, np.setdiff1d(np.arange(across.taps), list(filled))] = 0
    return cells


@functools.lru_cache(maxsize=1024)
def _pixels_per_run(positions: int, channels: int) -> int:
    """A divisor of `positions`."""

    def distance_from_best(count: int) -> float:
        return max(count * channels / _BEST_RUN, _BEST_RUN / (count * channels))

    counts = range(1, min(positions, 16 * _BEST_RUN // channels) + 1)
    return min((n for n in counts if positions % n == 0), key=distance_from_best, default=1)
