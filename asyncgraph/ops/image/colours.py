"""Colour spaces and adjustments. Channels come last, and a hue is a fraction of a turn."""

import functools

import numpy as np

from asyncgraph.errors import FailedPreconditionError
from asyncgraph.graph.signature import FLOAT
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import over_last_axes
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import with_rank, with_rank_at_least, with_shape
from asyncgraph.shapes import Shape
from asyncgraph.values import Value


def _colours_shape(images: TensorSpec) -> Shape:
    shape = with_rank_at_least(images, 1, "images")
    if shape is not None and shape[-1] not in (None, 3):
        raise FailedPreconditionError(f"needs 3 channels, not {shape[-1]}")
    return None if shape is None else (*shape[:-1], 3)


def _contrast_shape(images: TensorSpec, amount: TensorSpec) -> Shape:
    with_rank(amount, 0, "amount")
    return with_rank_at_least(images, 3, "images")


def _adjusted_shape(images: TensorSpec, amount: TensorSpec) -> Shape:
    shape = _contrast_shape(images, amount)
    return None if shape is None else with_shape(images, (*shape[:-1], 3), "images")


def _hue_chroma_value(images: Value) -> tuple[Value, Value, Value]:
    """The value is the largest channel, and the chroma is how far the smallest is below it."""
    red, green, blue = np.moveaxis(widened(images), -1, 0)
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    unless_red = np.where(green == value, (blue - red) / chroma + 2, (red - green) / chroma + 4)
    sixths = np.where(red == value, (green - blue) / chroma, unless_red)
    hue = np.where(chroma > 0, sixths / 6, 0)
    return np.where(hue < 0, hue + 1, hue), chroma, value


def _saturation(chroma: Value, value: Value) -> Value:
    return np.where(value > 0, chroma / value, 0)


def _rgb(hue: Value, chroma: Value, value: Value) -> Value:
    sixths = hue * 6
    shares = abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)
    return np.stack([value - chroma * (1 - share.clip(0, 1)) for share in shares], -1)


_colour_op = functools.partial(op, T=FLOAT, batch=over_last_axes(1, keeps_shape=True))


@_colour_op("RGBToHSV", "images: T -> output: T", shape=_colours_shape, cost=8)
def rgb_to_hsv(images: Value) -> Value:
    """Red, green and blue as hue, saturation and value."""
    hue, chroma, value = _hue_chroma_value(images)
    return narrowed(np.stack([hue, _saturation(chroma, value), value], -1), images)


@_colour_op("HSVToRGB", "images: T -> output: T", shape=_colours_shape, cost=4)
def hsv_to_rgb(images: Value) -> Value:
    """Hue, saturation and value as red, green and blue."""
    hue, saturation, value = np.moveaxis(widened(images), -1, 0)
    return narrowed(_rgb(hue, saturation * value, value), images)


@_colour_op("AdjustHue", "images: T, delta: float32 -> output: T", shape=_adjusted_shape, cost=15)
def adjust_hue(images: Value, delta: Value) -> Value:
    """Turn the hue of RGB images by `delta`."""
    hue, chroma, value = _hue_chroma_value(images)
    return narrowed(_rgb((hue + delta) % 1, chroma, value), images)


@_colour_op(
    "AdjustSaturation", "images: T, scale: float32 -> output: T", shape=_adjusted_shape, cost=12
)
def adjust_saturation(images: Value, scale: Value) -> Value:
    """Multiply the saturation of RGB images by `scale`, keeping it between 0 and 1."""
    hue, chroma, value = _hue_chroma_value(images)
    saturation = (_saturation(chroma, value) * scale).clip(0, 1)
    return narrowed(_rgb(hue, saturation * value, value), images)


@op(
    "AdjustContrastv2",
    "images: T, contrast_factor: float32 -> output: T",
    T=FLOAT,
    shape=_contrast_shape,
    cost=4,
    batch=over_last_axes(3, keeps_shape=True),
)
def adjust_contrast(images: Value, contrast_factor: Value) -> Value:
    """Multiply each pixel's distance from the mean of its image and channel by the factor."""
    if not images.size:
        return images
    pixels = widened(images)
    means = pixels.mean((-3, -2), np.float64, keepdims=True).astype(pixels.dtype)
    return narrowed((pixels - means) * contrast_factor + means, images)
