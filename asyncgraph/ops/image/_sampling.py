"""Reading images between their pixels.

Coordinates are float32 and are rounded step by step as TensorFlow's are, because the last bit can
decide which pixel is read.
"""

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._rules import shape_from_sizes, with_rank, with_shape
from asyncgraph.shapes import Dims
from asyncgraph.values import Value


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


def rounded_away(x: Value) -> Value:
    """The nearest whole number, with halves going away from zero as in C."""
    whole = np.trunc(x)
    return whole + np.trunc(2 * (x - whole))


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
