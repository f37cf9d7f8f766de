"""Moving blocks of neighbouring positions into the batch or the channels, and back."""

import math

from asyncgraph.backends.onnx.emitter import Emitter, Operand, Size, Tensor, integers
from asyncgraph.backends.onnx.table import FLOATS, MOVABLE, translates
from asyncgraph.backends.onnx.translations.filling import pads_of
from asyncgraph.graph.node import Node


def _to_batch(emit: Emitter, x: Operand, blocks: list[int], paddings: Operand) -> Tensor:
    rank = len(blocks)
    if not rank:
        return x
    padded = emit("Pad", x, pads_of(emit, paddings), "", integers(range(1, rank + 1)))
    batch, *sizes = emit.sizes(x)
    grid: list[Size] = []
    for axis, block in enumerate(blocks):
        size = sizes[axis]
        if paddings.value is not None and isinstance(size, int):
            grid.append((size + int(paddings.value[axis].sum())) // block)
        else:
            grid.append(emit.quotient(emit.size(padded, axis + 1), block))
    # Axes: the batch, a (which block, place in the block) pair per spatial axis, all the rest.
    pairs = [size for pair in zip(grid, blocks, strict=True) for size in pair]
    last, rest = 2 * rank + 1, sizes[rank:]
    split = emit.reshape(padded, [batch, *pairs, emit.product(rest)])
    moved = emit.transpose(split, [*range(2, last, 2), 0, *range(1, last, 2), last])
    return emit.reshape(moved, [emit.product([batch, *blocks]), *grid, *rest])


def _from_batch(emit: Emitter, x: Operand, blocks: list[int], crops: Operand) -> Tensor:
    rank = len(blocks)
    if not rank:
        return x
    rows, *sizes = emit.sizes(x)
    batch, grid, rest = emit.quotient(rows, math.prod(blocks)), sizes[:rank], sizes[rank:]
    # Axes: the places in a block, the batch, which block, all the rest.
    split = emit.reshape(x, [*blocks, batch, *grid, emit.product(rest)])
    pairs = [axis for place in range(rank) for axis in (rank + 1 + place, place)]
    moved = emit.transpose(split, [rank, *pairs, 2 * rank + 1])
    whole = [emit.product(pair) for pair in zip(grid, blocks, strict=True)]
    before, after = emit.several(2, "Split", pads_of(emit, crops), num_outputs=2)
    stops = emit("Sub", emit.vector(whole), after)
    woven = emit.reshape(moved, [batch, *whole, *rest])
    return emit("Slice", woven, before, stops, integers(range(1, rank + 1)))


@translates("SpaceToBatchND", "BatchToSpaceND", dtypes=MOVABLE)
def _move(x: Operand, blocks: Operand, borders: Operand, *, emit: Emitter, node: Node) -> Tensor:
    move = _to_batch if node.op == "SpaceToBatchND" else _from_batch
    return move(emit, x, blocks.known("block sizes"), borders)


@translates("SpaceToBatch", "BatchToSpace", dtypes=MOVABLE)
def _move_squares(
    x: Operand, borders: Operand, *, emit: Emitter, node: Node, block_size: int
) -> Tensor:
    move = _to_batch if node.op == "SpaceToBatch" else _from_batch
    return move(emit, x, [block_size] * 2, borders)


@translates("DepthToSpace", "SpaceToDepth", dtypes=FLOATS)
def _move_depth(
    x: Operand, *, emit: Emitter, node: Node, block_size: int, data_format: str
) -> Tensor:
    moved = emit(node.op, emit.channels_first(x, data_format), blocksize=block_size)
    return emit.in_layout(moved, data_format)
