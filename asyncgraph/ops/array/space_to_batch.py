"""Moving blocks of neighbouring positions into the batch or the channels, and back."""

import functools
import math

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, UnprovedError, dims_of, require_shared
from asyncgraph.graph.signature import INDEX32
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.symbolic_sizes import product, quotient
from asyncgraph.ops._batch.axes import (
    Outputs,
    along_first_axis,
    constant_of,
    follow,
    in_place,
    rank_of,
)
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import shape_from_sizes, with_rank, with_rank_at_least
from asyncgraph.ops.array.padding import border_widths, bordered
from asyncgraph.ops.nn.data_formats import DataFormat, in_layout_order, in_nhwc_order
from asyncgraph.shapes import Dim, Dims, Shape, element_count
from asyncgraph.values import Value

_SHUFFLE_COST = 2  # The copy is strided.


def _divided(size: Dim, divisor: Dim, what: str) -> Dim:
    if size is None or divisor is None:
        return None
    if size % divisor:
        raise InvalidArgumentError(f"needs {what} that is a multiple of {divisor}, not {size}")
    return size // divisor


def _blocks_and_borders(
    input: TensorSpec, block_shape: TensorSpec, borders: TensorSpec, name: str
) -> tuple[Dims, Dims] | None:
    """The block size and the total border of each spatial axis, if their number is known."""
    blocks, widths = shape_from_sizes(block_shape, "block_shape"), border_widths(borders, name)
    if blocks is None:
        if widths is None:
            return None
        blocks = (None,) * len(widths)
    if widths is None:
        widths = (None,) * len(blocks)
    if 0 in blocks:
        raise InvalidArgumentError(f"needs block sizes of 1 or more, not {list(blocks)}")
    if len(blocks) != len(widths):
        raise InvalidArgumentError(f"has {len(blocks)} block sizes but {len(widths)} {name}")
    with_rank_at_least(input, 1 + len(blocks), "input")
    return blocks, widths


def _space_to_batch_shape(
    input: TensorSpec, block_shape: TensorSpec, paddings: TensorSpec
) -> Shape:
    layout = _blocks_and_borders(input, block_shape, paddings, "paddings")
    if input.shape is None:
        return None
    if layout is None:
        return (None,) * len(input.shape)
    blocks, widths = layout
    dims = [element_count((input.shape[0], *blocks))]
    for size, block, width in zip(input.shape[1:], blocks, widths, strict=False):
        padded = None if size is None or width is None else size + width
        dims.append(_divided(padded, block, "a padded size"))
    return (*dims, *input.shape[len(dims) :])


def _space_to_batch_batch(
    input: BatchFact, block_shape: BatchFact, paddings: BatchFact, *, outputs: Outputs
) -> BatchFact:
    """The first axis is repeated for each place in a block."""
    require_shared(paddings)
    fact = follow(outputs[0].shape, in_place(input, range(1, rank_of(input))))
    if fact.axis is None:
        return BatchFact(outputs[0].shape)
    places = math.prod(constant_of(block_shape))
    first, *others = dims_of(fact)
    return BatchFact((product([first, places]), *others), product([fact.outer, places]))


_shuffling_op = functools.partial(op, cost=_SHUFFLE_COST)


@_shuffling_op(
    "SpaceToBatchND",
    "input: T, host block_shape: Tblock_shape, host paddings: Tpaddings -> output: T",
    Tblock_shape=INDEX32,
    Tpaddings=INDEX32,
    shape=_space_to_batch_shape,
    batch=_space_to_batch_batch,
)
def space_to_batch_nd(input: Value, block_shape: list[int], paddings: list[list[int]]) -> Value:
    """Pad the axes after the batch, then make a batch of its own from each place in a block."""
    return _blocks_to_batch(input, block_shape, paddings)


def _blocks_to_batch(input: Value, block_shape: list[int], paddings: list[list[int]]) -> Value:
    rank = len(block_shape)
    batch, rest = input.shape[0], input.shape[1 + rank :]
    padded = bordered(input, [(0, 0), *paddings, *[(0, 0)] * len(rest)])
    grid = [size // block for size, block in zip(padded.shape[1:], block_shape, strict=False)]
    # Axes: the batch, a (which block, place in the block) pair per spatial axis, all the rest.
    pairs = [size for pair in zip(grid, block_shape, strict=True) for size in pair]
    last = 2 * rank + 1
    moved = padded.reshape(batch, *pairs, math.prod(rest)).transpose(
        *range(2, last, 2), 0, *range(1, last, 2), last
    )
    return moved.reshape(math.prod(block_shape) * batch, *grid, *rest)


def _batch_to_space_shape(input: TensorSpec, block_shape: TensorSpec, crops: TensorSpec) -> Shape:
    layout = _blocks_and_borders(input, block_shape, crops, "crops")
    if input.shape is None:
        return None
    if layout is None:
        return (None,) * len(input.shape)
    blocks, widths = layout
    dims = [_divided(input.shape[0], element_count(blocks), "a batch size")]
    for size, block, width in zip(input.shape[1:], blocks, widths, strict=False):
        whole = element_count((size, block))
        if whole is None or width is None:
            dims.append(None)
        elif width > whole:
            raise InvalidArgumentError(f"cannot crop {width} from a size of {whole}")
        else:
            dims.append(whole - width)
    return (*dims, *input.shape[len(dims) :])


def _batch_to_space_batch(
    input: BatchFact, block_shape: BatchFact, crops: BatchFact, *, outputs: Outputs
) -> BatchFact:
    require_shared(crops)
    fact = follow(outputs[0].shape, in_place(input, range(1, rank_of(input))))
    places = math.prod(constant_of(block_shape))
    if fact.axis is None or (outer := quotient(fact.outer, places)) is None:
        raise UnprovedError("works across the rows")
    first, *others = dims_of(fact)
    return BatchFact((quotient(first, places), *others), outer)


@_shuffling_op(
    "BatchToSpaceND",
    "input: T, host block_shape: Tblock_shape, host crops: Tcrops -> output: T",
    Tblock_shape=INDEX32,
    Tcrops=INDEX32,
    shape=_batch_to_space_shape,
    batch=_batch_to_space_batch,
)
def batch_to_space_nd(input: Value, block_shape: list[int], crops: list[list[int]]) -> Value:
    """The inverse of `space_to_batch_nd`: weave the batches into blocks, then crop."""
    return _batch_to_blocks(input, block_shape, crops)


def _batch_to_blocks(input: Value, block_shape: list[int], crops: list[list[int]]) -> Value:
    rank = len(block_shape)
    batch = input.shape[0] // math.prod(block_shape)
    grid, rest = input.shape[1 : 1 + rank], input.shape[1 + rank :]
    # Axes: the places in a block, the batch, which block, all the rest.
    pairs = [axis for place in range(rank) for axis in (rank + 1 + place, place)]
    moved = input.reshape(*block_shape, batch, *grid, math.prod(rest)).transpose(
        rank, *pairs, 2 * rank + 1
    )
    sizes = [count * block for count, block in zip(grid, block_shape, strict=True)]
    kept = [slice(before, size - after) for size, (before, after) in zip(sizes, crops, strict=True)]
    return moved.reshape(batch, *sizes, *rest)[(slice(None), *kept)]


def _image_and_square(input: TensorSpec, block_size: int) -> tuple[TensorSpec, TensorSpec]:
    """The first two arguments of the general op, for an older one that takes only images."""
    image = TensorSpec(input.dtype, _image_sizes(input, block_size, "NHWC"))
    return image, TensorSpec(None, (2,), np.array([block_size] * 2))


def _image_to_batch_shape(input: TensorSpec, paddings: TensorSpec, *, block_size: int) -> Shape:
    return _space_to_batch_shape(*_image_and_square(input, block_size), paddings)


@_shuffling_op(
    "SpaceToBatch",
    "input: T, host paddings: Tpaddings -> output: T",
    Tpaddings=INDEX32,
    shape=_image_to_batch_shape,
)
def _image_to_batch(input: Value, paddings: list[list[int]], *, block_size: int) -> Value:
    return _blocks_to_batch(input, [block_size] * 2, paddings)


def _batch_to_image_shape(input: TensorSpec, crops: TensorSpec, *, block_size: int) -> Shape:
    return _batch_to_space_shape(*_image_and_square(input, block_size), crops)


@_shuffling_op(
    "BatchToSpace",
    "input: T, host crops: Tidx -> output: T",
    Tidx=INDEX32,
    shape=_batch_to_image_shape,
)
def _batch_to_image(input: Value, crops: list[list[int]], *, block_size: int) -> Value:
    return _batch_to_blocks(input, [block_size] * 2, crops)


def _image_sizes(input: TensorSpec, block_size: int, data_format: DataFormat) -> Dims:
    if block_size < 2:
        raise InvalidArgumentError(f"needs a block size of 2 or more, not {block_size}")
    return in_nhwc_order(with_rank(input, 4, "input"), data_format)


def _depth_to_space_shape(input: TensorSpec, *, block_size: int, data_format: DataFormat) -> Shape:
    batch, height, width, depth = _image_sizes(input, block_size, data_format)
    height, width = element_count((height, block_size)), element_count((width, block_size))
    depth = _divided(depth, block_size**2, "a depth")
    return in_layout_order((batch, height, width, depth), data_format)


@_shuffling_op(
    "DepthToSpace", "input: T -> output: T", shape=_depth_to_space_shape, batch=along_first_axis()
)
def depth_to_space(input: Value, *, block_size: int, data_format: DataFormat = "NHWC") -> Value:
    """Spread the channels of each pixel over a square of `block_size` pixels a side."""
    batch, height, width, depth = in_nhwc_order(input.shape, data_format)
    depth //= block_size**2
    if data_format == "NHWC":
        blocks = input.reshape(batch, height, width, block_size, block_size, depth)
        moved = blocks.transpose(0, 1, 3, 2, 4, 5)
    else:
        blocks = input.reshape(batch, block_size, block_size, depth, height, width)
        moved = blocks.transpose(0, 3, 4, 1, 5, 2)
    height, width = height * block_size, width * block_size
    return moved.reshape(in_layout_order((batch, height, width, depth), data_format))


def _space_to_depth_shape(input: TensorSpec, *, block_size: int, data_format: DataFormat) -> Shape:
    batch, height, width, depth = _image_sizes(input, block_size, data_format)
    height, width = _divided(height, block_size, "a height"), _divided(width, block_size, "a width")
    return in_layout_order(
        (batch, height, width, element_count((depth, block_size**2))), data_format
    )


@_shuffling_op(
    "SpaceToDepth", "input: T -> output: T", shape=_space_to_depth_shape, batch=along_first_axis()
)
def space_to_depth(input: Value, *, block_size: int, data_format: DataFormat = "NHWC") -> Value:
    """Fold each square of `block_size` pixels a side into the channels of one pixel."""
    batch, height, width, depth = in_nhwc_order(input.shape, data_format)
    height, width = height // block_size, width // block_size
    if data_format == "NHWC":
        blocks = input.reshape(batch, height, block_size, width, block_size, depth)
        moved = blocks.transpose(0, 1, 3, 2, 4, 5)
    else:
        blocks = input.reshape(batch, depth, height, block_size, width, block_size)
        moved = blocks.transpose(0, 3, 5, 1, 2, 4)
    return moved.reshape(
        in_layout_order((batch, height, width, depth * block_size**2), data_format)
    )
