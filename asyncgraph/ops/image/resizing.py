"""Images scaled to another size, one axis at a time, and the gradients of that.

Coordinates, here and in `warping`, are float32 and are rounded step by step as TensorFlow's are,
because the last bit can decide which pixel is read.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import FLOAT, REAL
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import along_first_axis
from asyncgraph.ops._define import op
from asyncgraph.ops._indices import reduce_groups
from asyncgraph.ops._numerics import rounded_away
from asyncgraph.ops._rules import shape_from_sizes, with_rank, with_shape, with_size
from asyncgraph.shapes import Dims, Shape
from asyncgraph.values import Value

_RESIZE = "images: T, host size: int32 -> resized_images: float32"
_GRADIENT = "grads: float32, original_image: T -> output: T"
_CUBIC_STEPS = 1024  # TensorFlow looks its bicubic weights up in a table with this many a pixel
_LEAST_TOTAL_WEIGHT = 1000 * 2.0**-126


def resampled_shape(images: TensorSpec, size: TensorSpec, name: str) -> Dims:
    """The shape of `images` with the height and width that the `host` argument `name` gives."""
    batch, height, width, channels = with_rank(images, 4, "images")
    with_shape(size, (2,), name)
    sizes = shape_from_sizes(size, name) or (None, None)
    if 0 in sizes:
        raise InvalidArgumentError(f"needs a positive height and width as {name!r}")
    if 0 in (height, width):
        raise InvalidArgumentError("needs images of at least one pixel")
    return (batch, *sizes, channels)


def counting(count: int) -> Value:
    return np.arange(count, dtype=np.float32)


def nearest_inside(coordinates: Value, size: int) -> Value:
    """Whole coordinates as indices, moved to the edge if they are outside, even as NaN."""
    inside = np.fmin(np.fmax(coordinates, 0), size).astype(np.intp)
    return np.minimum(inside, size - 1)  # as an integer, which float32 may be too coarse for


def blend(first: Value, second: Value, share: Value) -> Value:
    """The float32 value that is `share` of the way from `first` to `second`."""
    first = first.astype(np.float32, copy=False)
    result = second.astype(np.float32, copy=False) - first
    result *= share
    result += first
    return result


class _Taps(NamedTuple):
    """Along one axis, what each new pixel is a weighted sum of. Both are `[tap, new pixel]`."""

    coordinates: Value
    weights: Value


def _weighted_sums(images: Value, size: list[int], taps_for: Callable[[int], _Taps]) -> Value:
    """`taps_for` is asked for axis 0, the height, and for axis 1, the width."""
    if not images.size:
        return np.zeros((len(images), *size, images.shape[3]), np.float32)
    images = images.astype(np.float32, copy=False)
    for axis in (1, 2):
        coordinates, weights = taps_for(axis - 1)
        indices = nearest_inside(coordinates, images.shape[axis])
        shape = with_size(images.shape, axis, size[axis - 1])
        total = np.zeros(shape, np.float32)
        for sources, shares in zip(indices, weights, strict=True):
            term = images.take(sources, axis)
            term *= shares.reshape(-1, *(1,) * (3 - axis))
            term[(slice(None),) * axis + (shares == 0,)] = 0  # or a NaN would spread too far
            total += term
        images = total
    return images


def _normalised(weights: Value) -> Value:
    total = weights.sum(0)
    return np.where(abs(total) >= _LEAST_TOTAL_WEIGHT, weights * (1 / total), 0)


def _step(old: int, new: int, align_corners: bool) -> Value:
    """The distance between new pixels, in old ones."""
    if align_corners and new > 1:
        old, new = old - 1, new - 1
    return np.float32(old) / np.float32(new)


def _sources(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Value:
    """The coordinate of each new pixel in the old image."""
    step = _step(old, new, align_corners)
    return (counting(new) + 0.5) * step - 0.5 if half_pixel_centers else counting(new) * step


def _area_shape(images: TensorSpec, size: TensorSpec) -> Shape:
    shape = resampled_shape(images, size, "size")
    if shape[3] == 0:
        raise InvalidArgumentError("needs images with at least one channel")
    return shape


def _shape(
    images: TensorSpec, size: TensorSpec, *, align_corners: bool, half_pixel_centers: bool
) -> Shape:
    if align_corners and half_pixel_centers:
        raise InvalidArgumentError("cannot have both 'align_corners' and 'half_pixel_centers'")
    return _area_shape(images, size)


_resizing_op = functools.partial(op, T=REAL, batch=along_first_axis())


@_resizing_op(
    "ResizeNearestNeighbor", _RESIZE.replace("float32", "T"), shape=_shape, cost=2, temporaries=0.5
)
def resize_nearest_neighbor(
    images: Value, size: list[int], *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    """Scale images to the height and width in `size`, by copying the nearest pixel."""
    if not images.size:
        return np.zeros((0, *size, images.shape[3]), images.dtype)
    for axis, new in ((2, size[1]), (1, size[0])):
        sources = _nearest(images.shape[axis], new, align_corners, half_pixel_centers)
        images = images.take(sources, axis)
    return images


def _nearest(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Value:
    sources = (counting(new) + 0.5 * half_pixel_centers) * _step(old, new, align_corners)
    return nearest_inside(rounded_away(sources) if align_corners else np.floor(sources), old)


def _neighbours(sources: Value, old: int) -> tuple[Value, Value, Value]:
    """The pixels before and after each coordinate, and how far it is towards the latter."""
    before = np.floor(sources)
    return nearest_inside(before, old), nearest_inside(np.ceil(sources), old), sources - before


@_resizing_op("ResizeBilinear", _RESIZE, shape=_shape, cost=6, temporaries=2.5)
def resize_bilinear(
    images: Value, size: list[int], *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    """Scale images to the height and width in `size`, by blending the four nearest pixels."""
    if not images.size:
        return np.zeros((0, *size, images.shape[3]), np.float32)
    if images.shape[1:3] == tuple(size):
        return images.astype(np.float32, copy=False)
    (above, below, down), (left, right, across) = (
        _neighbours(_sources(old, new, align_corners, half_pixel_centers), old)
        for old, new in zip(images.shape[1:3], size, strict=True)
    )
    if 2 * size[0] < images.shape[1]:  # Most rows are never read.
        images = images.take(np.concatenate([above, below]), 1)
        above, below = np.arange(2 * size[0]).reshape(2, -1)
    # Shares of the full width of a row let NumPy run along it, and not a pixel at a time.
    across = across[:, None].repeat(images.shape[3], 1)
    rows = blend(images.take(left, 2), images.take(right, 2), across)
    return blend(rows.take(above, 1), rows.take(below, 1), down[:, None, None])


def _keys_cubic(x: Value, a: float = -0.5) -> Value:
    """From Keys, "Cubic convolution interpolation for digital image processing" (1981)."""
    near = ((a + 2) * x - (a + 3)) * x * x + 1
    far = ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
    return np.where(x < 1, near, np.where(x < 2, far, 0))


@_resizing_op("ResizeBicubic", _RESIZE, shape=_shape, cost=15, temporaries=2.5)
def resize_bicubic(
    images: Value, size: list[int], *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    """Scale images to the height and width in `size`, by a cubic through 4 by 4 pixels."""

    def taps_for(axis: int) -> _Taps:
        return _cubic_taps(images.shape[axis + 1], size[axis], align_corners, half_pixel_centers)

    return _weighted_sums(images, size, taps_for)


def _cubic_taps(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> _Taps:
    sources = _sources(old, new, align_corners, half_pixel_centers)
    before, offsets = np.floor(sources), counting(4)[:, None] - 1
    fractions = np.rint((sources - before) * _CUBIC_STEPS) / _CUBIC_STEPS
    coordinates, distances = before + offsets, abs(offsets - fractions).astype(np.float64)
    weights = _keys_cubic(distances, -0.5 if half_pixel_centers else -0.75).astype(np.float32)
    if half_pixel_centers:  # Taps beyond the edge are dropped, where otherwise they repeat it.
        weights = _normalised(weights * ((coordinates >= 0) & (coordinates < old)))
    return _Taps(coordinates, weights)


@_resizing_op("ResizeArea", _RESIZE, shape=_area_shape, cost=10, temporaries=2.5)
def resize_area(images: Value, size: list[int], *, align_corners: bool = False) -> Value:
    """Scale images to the height and width in `size`, by averaging what each new pixel covers."""

    def taps_for(axis: int) -> _Taps:
        # With corners aligned, a single pixel has a step of 0. Any other step repeats it.
        step = _step(images.shape[axis + 1], size[axis], align_corners) or np.float32(1)
        edges = counting(size[axis] + 1) * step
        starts, stops = edges[:-1], edges[1:]
        cells = np.floor(starts) + counting(int(np.ceil(step)) + 1)[:, None]
        covered = np.minimum(cells + 1, stops) - np.maximum(cells, starts)
        return _Taps(cells, np.maximum(covered, 0) / step)

    return _weighted_sums(images, size, taps_for)


def _lanczos(radius: int, x: Value) -> Value:
    return np.where(x > radius, 0, np.where(x <= 1e-3, 1, np.sinc(x) * np.sinc(x / radius)))


def _mitchell_cubic(x: Value) -> Value:
    """From Mitchell and Netravali, "Reconstruction filters in computer graphics" (1988)."""
    near = (7 / 6 * x - 2) * x * x + 8 / 9
    far = ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9
    return np.where(x < 1, near, np.where(x < 2, far, 0))


# The radius of each, and its weight as a function of distance.
_KERNELS: dict[str, tuple[float, Callable[[Value], Value]]] = {
    **{f"lanczos{radius}": (radius, functools.partial(_lanczos, radius)) for radius in (1, 3, 5)},
    "gaussian": (1.5, lambda x: np.where(x < 1.5, np.exp(-2 * x * x), 0)),
    "box": (1, lambda x: (np.sign(0.5 - x) + 1) / 2),
    "triangle": (1, lambda x: np.maximum(1 - x, 0)),
    "keyscubic": (2, _keys_cubic),
    "mitchellcubic": (2, _mitchell_cubic),
}


def _scaled_shape(
    images: TensorSpec,
    size: TensorSpec,
    scale: TensorSpec,
    translation: TensorSpec,
    *,
    kernel_type: str,
) -> Shape:
    if kernel_type.lower() not in _KERNELS:
        raise InvalidArgumentError(f"has no kernel {kernel_type!r}, only {', '.join(_KERNELS)}")
    with_shape(scale, (2,), "scale")
    with_shape(translation, (2,), "translation")
    return _area_shape(images, size)


@_resizing_op(
    "ScaleAndTranslate",
    "images: T, host size: int32, scale: float32, translation: float32 -> resized_images: float32",
    shape=_scaled_shape,
    cost=30,
)
def scale_and_translate(
    images: Value,
    size: list[int],
    scale: Value,
    translation: Value,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Value:
    """Scale and then move images onto a black canvas of `size`. Each pair is down, then across.

    With `antialias`, the kernel widens as the images shrink.
    """
    if not (scale > 0).all():
        raise InvalidArgumentError(f"needs positive scales, not {scale.tolist()}")
    radius, weight_at = _KERNELS[kernel_type.lower()]

    def taps_for(axis: int) -> _Taps:
        old, step = images.shape[axis + 1], 1 / scale[axis]
        widening = max(step, np.float32(1)) if antialias else np.float32(1)
        reach = radius * widening
        centres = (counting(size[axis]) + 0.5) * step - step * translation[axis]
        first = np.ceil(centres - reach - 0.5).clip(0, old - 1)
        last = np.floor(centres + reach - 0.5).clip(0, old - 1)
        cells = first + counting(int(min(2 * np.ceil(reach) + 1, old)))[:, None]
        weights = weight_at(abs((cells + 0.5 - centres) * (1 / widening)))
        is_read = (cells <= last) & (centres >= 0) & (centres <= old)
        return _Taps(cells, _normalised(np.where(is_read, weights, 0)))

    return _weighted_sums(images, size, taps_for)


def _gradient_shape(
    grads: TensorSpec, original_image: TensorSpec, *, align_corners: bool, half_pixel_centers: bool
) -> Shape:
    if align_corners and half_pixel_centers:
        raise InvalidArgumentError("cannot have both 'align_corners' and 'half_pixel_centers'")
    batch, height, width, channels = with_rank(grads, 4, "grads")
    shape = with_shape(original_image, (batch, None, None, channels), "original_image")
    if 0 in (height, width, *shape[1:3]):
        raise InvalidArgumentError("needs images of at least one pixel")
    return shape


def _spread(grads: Value, original: Value, taps_for: Callable[..., _Taps], *options: bool) -> Value:
    """Share the gradient of each new pixel out among the old ones that it was made of."""
    for axis in (1, 2):
        old, rows = original.shape[axis], np.moveaxis(grads, axis, 0)
        coordinates, weights = taps_for(old, len(rows), *options)
        shares = (rows * weights[..., None, None, None]).reshape(weights.size, *rows.shape[1:])
        sums = reduce_groups(np.add, shares, nearest_inside(coordinates, old).ravel(), old)
        grads = np.moveaxis(sums, 0, axis)
    return grads.astype(original.dtype, order="C")


def _linear_taps(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> _Taps:
    before, after, share = _neighbours(_sources(old, new, align_corners, half_pixel_centers), old)
    return _Taps(np.stack([before, after]), np.stack([1 - share, share]))


@op("ResizeBilinearGrad", _GRADIENT, T=FLOAT, shape=_gradient_shape, cost=15)
def _bilinear_gradient(
    grads: Value,
    original_image: Value,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Value:
    return _spread(grads, original_image, _linear_taps, align_corners, half_pixel_centers)


@op("ResizeBicubicGrad", _GRADIENT, T=FLOAT, shape=_gradient_shape, cost=30)
def _bicubic_gradient(
    grads: Value,
    original_image: Value,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Value:
    return _spread(grads, original_image, _cubic_taps, align_corners, half_pixel_centers)


@op(
    "ResizeNearestNeighborGrad",
    "grads: T, host size: int32 -> output: T",
    T=REAL,
    shape=_shape,
    cost=8,
)
def _nearest_gradient(
    grads: Value, size: list[int], *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    for axis, old in enumerate(size, 1):
        rows = np.moveaxis(grads, axis, 0)
        sources = _nearest(old, len(rows), align_corners, half_pixel_centers)
        grads = np.moveaxis(reduce_groups(np.add, rows, sources, old), 0, axis)
    return grads
