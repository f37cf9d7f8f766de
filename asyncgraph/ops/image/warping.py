"""Images read at coordinates that the graph computes: in boxes, or through a projection."""

import itertools
from typing import Literal, TypeAlias

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError, OutOfRangeError
from asyncgraph.graph.signature import FLOAT, REAL
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._indices import combine_rows
from asyncgraph.ops._numerics import rounded_away
from asyncgraph.ops._rules import shape_from_sizes, with_rank, with_shape
from asyncgraph.ops.image.resizing import blend, counting, nearest_inside, resampled_shape
from asyncgraph.shapes import Dims, Shape, element_count
from asyncgraph.values import Value

_Interpolation: TypeAlias = Literal["NEAREST", "BILINEAR"]
_FillMode: TypeAlias = Literal["CONSTANT", "NEAREST", "REFLECT", "WRAP"]


def _pixels_at(images: Value, which: Value, y: Value, x: Value) -> Value:
    """The pixels at whole coordinates of contiguous images, or the nearest that there are."""
    _, height, width, channels = images.shape
    places = (which * height + nearest_inside(y, height)) * width + nearest_inside(x, width)
    return images.reshape(-1, channels).take(places, 0)


def _crops_shape(
    image: TensorSpec, boxes: TensorSpec, box_ind: TensorSpec, crop_size: TensorSpec
) -> Shape:
    shape = resampled_shape(image, crop_size, "crop_size")
    with_rank(boxes, 2, "boxes")
    if element_count(boxes.shape) == element_count(box_ind.shape) == 0:
        return (0, *shape[1:])
    count = with_shape(box_ind, with_shape(boxes, (None, 4), "boxes")[:1], "box_ind")
    return (*count, *shape[1:])


def _evenly_between(start: Value, stop: Value, size: int, count: int) -> Value:
    """For each box, `count` coordinates between two fractions of an axis of `size` pixels."""
    start, stop = start[:, None], stop[:, None]
    if count == 1:
        return 0.5 * (start + stop) * (size - 1)
    return start * (size - 1) + counting(count) * ((stop - start) * (size - 1) / (count - 1))


def _check_boxes(boxes: Value, box_ind: Value, batch: int) -> None:
    if not np.isfinite(boxes).all():
        raise InvalidArgumentError("needs boxes with finite corners")
    unknown = box_ind[(box_ind < 0) | (box_ind >= batch)]
    if unknown.size:
        raise OutOfRangeError(f"has no image {unknown[0]} in a batch of {batch}")


def _crop_points(
    boxes: Value, height: int, width: int, rows: int, columns: int
) -> tuple[Value, Value, Value]:
    """By `[box, row, column]`: the coordinates in the image, and whether they are inside it."""
    y = _evenly_between(boxes[:, 0], boxes[:, 2], height, rows)[:, :, None]
    x = _evenly_between(boxes[:, 1], boxes[:, 3], width, columns)[:, None, :]
    return y, x, (y >= 0) & (y <= height - 1) & (x >= 0) & (x <= width - 1)


@op(
    "CropAndResize",
    "image: T, boxes: float32, box_ind: int32, host crop_size: int32 -> crops: float32",
    T=REAL,
    shape=_crops_shape,
    cost=15,
)
def crop_and_resize(
    image: Value,
    boxes: Value,
    box_ind: Value,
    crop_size: list[int],
    *,
    method: Literal["bilinear", "nearest"] = "bilinear",
    extrapolation_value: float = 0.0,
) -> Value:
    """Scale each box `[y1, x1, y2, x2]`, in fractions of the image `box_ind`, to `crop_size`."""
    batch, height, width, channels = image.shape
    _check_boxes(boxes, box_ind, batch)
    if not (boxes.size and channels):
        return np.zeros((box_ind.size, *crop_size, channels), np.float32)
    y, x, is_inside = _crop_points(boxes, height, width, *crop_size)
    image, which = np.ascontiguousarray(image), box_ind.astype(np.intp)[:, None, None]
    if method == "nearest":
        crops = _pixels_at(image, which, rounded_away(y), rounded_away(x)).astype(np.float32)
    else:
        top, left, right = np.floor(y), np.floor(x), np.ceil(x)
        upper, lower = (
            blend(
                _pixels_at(image, which, row, left),
                _pixels_at(image, which, row, right),
                (x - left)[..., None],
            )
            for row in (top, np.ceil(y))
        )
        crops = blend(upper, lower, (y - top)[..., None])
    crops[~is_inside] = extrapolation_value
    return crops


def _check_gradient(grads: TensorSpec, boxes: TensorSpec, box_ind: TensorSpec, image: Dims) -> None:
    count, rows, columns, _ = with_shape(grads, (None, None, None, image[3]), "grads")
    with_shape(box_ind, with_shape(boxes, (count, 4), "boxes")[:1], "box_ind")
    if 0 in (rows, columns, *image[1:3]):
        raise InvalidArgumentError("needs images and crops of at least one pixel")


def _image_gradient_shape(
    grads: TensorSpec, boxes: TensorSpec, box_ind: TensorSpec, image_size: TensorSpec
) -> Shape:
    with_shape(image_size, (4,), "image_size")
    shape = shape_from_sizes(image_size, "image_size") or (None,) * 4
    _check_gradient(grads, boxes, box_ind, shape)
    return shape


def _shares(x: Value, method: str) -> list[tuple[Value, Value]]:
    """Along one axis, the pixels that each coordinate reads, and their weights."""
    if method == "nearest":
        return [(rounded_away(x), np.ones_like(x))]
    before = np.floor(x)
    return [(before, 1 - (x - before)), (np.ceil(x), x - before)]


@op(
    "CropAndResizeGradImage",
    "grads: float32, boxes: float32, box_ind: int32, host image_size: int32 -> output: T",
    T=FLOAT,
    shape=_image_gradient_shape,
    cost=30,
)
def _image_gradient(
    grads: Value,
    boxes: Value,
    box_ind: Value,
    image_size: list[int],
    *,
    T: DType,
    method: Literal["bilinear", "nearest"] = "bilinear",
) -> Value:
    batch, height, width, channels = image_size
    _check_boxes(boxes, box_ind, batch)
    y, x, is_inside = _crop_points(boxes, height, width, *grads.shape[1:3])
    which, grads = box_ind.astype(np.intp)[:, None, None], grads[is_inside]
    pixels = np.zeros((batch * height * width, channels), np.float32)
    for (row, down), (column, across) in itertools.product(_shares(y, method), _shares(x, method)):
        places = (which * height + nearest_inside(row, height)) * width
        places = places + nearest_inside(column, width)
        shares = grads * (down * across)[is_inside][:, None]
        pixels = combine_rows(np.add, pixels, places[is_inside], shares)
    return pixels.reshape(image_size).astype(T.dtype, copy=False)


def _boxes_gradient_shape(
    grads: TensorSpec, image: TensorSpec, boxes: TensorSpec, box_ind: TensorSpec
) -> Shape:
    _check_gradient(grads, boxes, box_ind, with_rank(image, 4, "image"))
    return with_shape(boxes, (None, 4), "boxes")


@op(
    "CropAndResizeGradBoxes",
    "grads: float32, image: T, boxes: float32, box_ind: int32 -> output: float32",
    T=REAL,
    shape=_boxes_gradient_shape,
    cost=20,
)
def _boxes_gradient(
    grads: Value,
    image: Value,
    boxes: Value,
    box_ind: Value,
    *,
    method: Literal["bilinear"] = "bilinear",
) -> Value:
    batch, height, width, _ = image.shape
    _check_boxes(boxes, box_ind, batch)
    if not grads.size:
        return np.zeros(boxes.shape, np.float32)
    y, x, is_inside = _crop_points(boxes, height, width, *grads.shape[1:3])
    image, which = np.ascontiguousarray(image, np.float32), box_ind.astype(np.intp)[:, None, None]
    (top, _), (bottom, down) = _shares(y, method)
    (left, _), (right, across) = _shares(x, method)
    top_left, top_right = (_pixels_at(image, which, top, each) for each in (left, right))
    low_left, low_right = (_pixels_at(image, which, bottom, each) for each in (left, right))
    slopes = (
        blend(low_left - top_left, low_right - top_right, across[..., None]),
        blend(top_right - top_left, low_right - low_left, down[..., None]),
    )
    result = np.empty(boxes.shape, np.float32)
    for axis, (slope, size) in enumerate(zip(slopes, (height, width), strict=True)):
        totals = np.where(is_inside, (grads * slope).sum(3), 0).sum(2 - axis) * (size - 1)
        count = totals.shape[1]
        towards_end = counting(count) / (count - 1) if count > 1 else np.full(1, 0.5)
        result[:, axis], result[:, axis + 2] = totals @ (1 - towards_end), totals @ towards_end
    return result


def _projected_shape(
    images: TensorSpec, transforms: TensorSpec, output_shape: TensorSpec, *fill_value: TensorSpec
) -> Shape:
    shape = resampled_shape(images, output_shape, "output_shape")
    count, _ = with_shape(transforms, (None, 8), "transforms")
    if shape[0] is not None and count not in (None, 1, shape[0]):
        raise InvalidArgumentError(f"has {shape[0]} images but {count} transforms")
    for each in fill_value:
        with_rank(each, 0, "fill_value")
    return shape


def _folded(x: Value, size: int, mode: _FillMode) -> Value:
    """Bring coordinates from beyond the edges into the image."""
    if mode == "CONSTANT":
        return x
    if mode == "REFLECT":
        within_period = np.fmod(x, 2 * size)
        x = np.where(within_period < 0, -within_period - 1, within_period)
        x = np.where(x > size - 1, np.maximum(2 * size - 1 - x, (x < size) * x), x)
    elif mode == "WRAP" and size > 1:
        # TensorFlow counts the turns in steps of one pixel less than it then takes off for each.
        turns = np.trunc(x / (size - 1))
        x = x - size * np.where(x < 0, turns - 1, np.where(x > size - 1, turns, 0))
    return x.clip(0, size - 1)


def _project(
    images: Value,
    transforms: Value,
    size: list[int],
    fill: Value,
    interpolation: _Interpolation,
    mode: _FillMode,
) -> Value:
    batch, height, width, channels = images.shape
    if not images.size:
        return np.zeros((batch, *size, channels), images.dtype)
    images, fill = np.ascontiguousarray(images), fill.astype(images.dtype)
    which = np.arange(batch)[:, None, None]
    a0, a1, a2, b0, b1, b2, c0, c1 = transforms.T[:, :, None, None]
    rows, columns = counting(size[0])[:, None], counting(size[1])
    depth = c0 * columns + c1 * rows + 1
    x = _folded((a0 * columns + a1 * rows + a2) / depth, width, mode)
    y = _folded((b0 * columns + b1 * rows + b2) / depth, height, mode)

    def read(y: Value, x: Value) -> Value:
        is_inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        return np.where(is_inside[..., None], _pixels_at(images, which, y, x), fill)

    def along_row(row: Value) -> Value:
        left = np.floor(x)
        first, second = (read(row, column).astype(np.float32) for column in (left, left + 1))
        return (left + 1 - x)[..., None] * first + (x - left)[..., None] * second

    if interpolation == "NEAREST":
        result = read(rounded_away(y), rounded_away(x))
    else:
        top = np.floor(y)
        upper, lower = along_row(top), along_row(top + 1)
        result = (top + 1 - y)[..., None] * upper + (y - top)[..., None] * lower
    return np.where((depth == 0)[..., None], fill, result.astype(images.dtype, copy=False))


@op(
    "ImageProjectiveTransformV3",
    "images: dtype, transforms: float32, host output_shape: int32, fill_value: float32"
    " -> transformed_images: dtype",
    dtype=REAL,
    shape=_projected_shape,
    cost=30,
)
def image_projective_transform(
    images: Value,
    transforms: Value,
    output_shape: list[int],
    fill_value: Value,
    *,
    interpolation: _Interpolation,
    fill_mode: _FillMode = "CONSTANT",
) -> Value:
    """Warp images, by one transform `[a0, a1, a2, b0, b1, b2, c0, c1]` for all or one for each.

    The pixel `(x, y)` comes from `(a0 x + a1 y + a2, b0 x + b1 y + b2) / (c0 x + c1 y + 1)`.
    """
    return _project(images, transforms, output_shape, fill_value, interpolation, fill_mode)


@op(
    "ImageProjectiveTransformV2",
    "images: dtype, transforms: float32, host output_shape: int32 -> transformed_images: dtype",
    dtype=REAL,
    shape=_projected_shape,
    cost=30,
)
def _image_projective_transform_v2(
    images: Value,
    transforms: Value,
    output_shape: list[int],
    *,
    interpolation: _Interpolation,
    fill_mode: _FillMode = "CONSTANT",
) -> Value:
    return _project(images, transforms, output_shape, np.float32(0), interpolation, fill_mode)
