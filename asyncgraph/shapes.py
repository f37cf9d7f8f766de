"""Partly known shapes: a tuple with `None` for an unknown size, or `None` for an unknown rank."""

import math
from collections.abc import Iterable
from typing import TypeAlias

from asyncgraph.errors import InvalidArgumentError

Dim: TypeAlias = int | None
Dims: TypeAlias = tuple[Dim, ...]
Shape: TypeAlias = Dims | None

MAX_RANK = 64  # NumPy's own limit


def as_shape(like: Iterable[int | None] | None) -> Shape:
    """A shape from any sequence of sizes, where `None` or -1 stands for an unknown one."""
    if like is None:
        return None
    try:
        dims = tuple(None if size is None or size == -1 else size.__index__() for size in like)
    except (AttributeError, TypeError):
        raise InvalidArgumentError(f"{like!r} is not a shape") from None
    if any(size is not None and size < 0 for size in dims):
        raise InvalidArgumentError(f"{like!r} is not a shape: it has a negative size")
    return dims


def format_shape(shape: Shape) -> str:
    """`[2, ?]` for a partly known shape, and `[...]` for an unknown rank."""
    if shape is None:
        return "[...]"
    return "[" + ", ".join("?" if size is None else str(size) for size in shape) + "]"


def is_known(shape: Shape) -> bool:
    return shape is not None and None not in shape


def element_count(shape: Shape) -> Dim:
    if shape is None or None in shape:
        return None
    return math.prod(shape)  # type: ignore[arg-type]


def compatible(a: Shape, b: Shape) -> bool:
    """Whether one value could have both shapes."""
    if a is None or b is None:
        return True
    if len(a) != len(b):
        return False
    for axis, x in enumerate(a):
        if x != b[axis] and x is not None and b[axis] is not None:
            return False
    return True


def merge_shapes(a: Shape, b: Shape) -> Shape:
    """All that is known of a value that has both shapes."""
    if not compatible(a, b):
        raise InvalidArgumentError(
            f"needs equal shapes, not {format_shape(a)} and {format_shape(b)}"
        )
    if a is None or b is None:
        return b if a is None else a
    return tuple(y if x is None else x for x, y in zip(a, b, strict=True))


def common_shape(a: Shape, b: Shape) -> Shape:
    """What is known of a value that has one shape or the other."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))


def broadcast_shapes(a: Shape, b: Shape) -> Shape:
    if a is None or b is None:
        return None
    if a == b:
        return a
    rank = max(len(a), len(b))
    dims: list[Dim] = []
    for x, y in zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True):
        if x == 1 or (x is None and y != 1):
            dims.append(y)
        elif y in (1, None, x):
            dims.append(x)
        else:
            raise InvalidArgumentError(f"cannot broadcast {format_shape(a)} with {format_shape(b)}")
    return tuple(dims)
