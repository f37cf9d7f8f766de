"""The ops of a graph's own saver. They reach only the files that their session allows."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from asyncgraph.costs import HEAVY
from asyncgraph.dtypes import DType, as_dtype
from asyncgraph.errors import CancelledError, GraphError, InvalidArgumentError
from asyncgraph.formats.checkpoint.pieces import Piece, Slice, index_path
from asyncgraph.formats.checkpoint.reader import Checkpoint
from asyncgraph.formats.checkpoint.writer import remove_checkpoint, write_pieces
from asyncgraph.graph.context import KernelContext
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import Trait
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import DATA, unwrapped
from asyncgraph.ops._rules import require_scalars, with_rank, with_shape
from asyncgraph.ops.state._open_checkpoints import OpenCheckpoints
from asyncgraph.shapes import Shape, format_shape
from asyncgraph.values import Value


def _uses_files(*inputs: Any) -> float:
    return 2 * HEAVY


def _require_lists(prefix: TensorSpec, names: TensorSpec, slices: TensorSpec, count: int) -> None:
    with_rank(prefix, 0, "prefix")
    with_shape(names, (count,), "tensor_names")
    with_shape(slices, (count,), "shape_and_slices")


def _restored_shapes(
    prefix: TensorSpec, names: TensorSpec, slices: TensorSpec, *, dtypes: tuple[DType, ...]
) -> Shape:
    _require_lists(prefix, names, slices, len(dtypes))
    return None


def _sliced_shapes(
    prefix: TensorSpec, names: TensorSpec, slices: TensorSpec
) -> Shape | list[Shape]:
    if slices.value is None:
        return None
    return [part and part.shape for part in map(_slice_in, slices.value)]


_file_op = functools.partial(op, cost=_uses_files, stateful=True)


@_file_op(
    "RestoreV2",
    "prefix: string, tensor_names: string, shape_and_slices: string -> tensors: *dtypes",
    shape=_restored_shapes,
    refined=_sliced_shapes,
    sized_by_data=True,
    traits=Trait.READS_FILE,
)
def restore(
    prefix: Value,
    tensor_names: Value,
    shape_and_slices: Value,
    *,
    dtypes: tuple[DType, ...],
    node: Node,
    context: KernelContext,
) -> list[Value]:
    """Tensors from a checkpoint: whole where `shape_and_slices` has "", or as in `"4 5 0,2:-"`."""
    allow = context.files.for_reading
    checkpoint = OpenCheckpoints.of(context).get(_path_in(prefix.item()), node, allow)
    values = []
    for name, part, dtype in zip(tensor_names, shape_and_slices, dtypes, strict=True):
        if context.stopped:
            raise CancelledError("came too late: the run has stopped")
        value = checkpoint.read(name, _slice_in(part))
        if as_dtype(value.dtype) is not dtype:
            raise InvalidArgumentError(
                f"needs {name!r} as {dtype}, but {checkpoint.prefix} has {as_dtype(value.dtype)}"
            )
        values.append(unwrapped(value))
    return values


def _saved_shapes(
    prefix: TensorSpec, names: TensorSpec, slices: TensorSpec, tensors: list[TensorSpec]
) -> None:
    _require_lists(prefix, names, slices, len(tensors))


@_file_op(
    "SaveV2",
    "prefix: string, tensor_names: string, shape_and_slices: string, tensors: *dtypes ->",
    dtypes=DATA,
    shape=_saved_shapes,
)
def save(
    prefix: Value,
    tensor_names: Value,
    shape_and_slices: Value,
    tensors: list[Value],
    *,
    context: KernelContext,
) -> None:
    """Write a checkpoint, which replaces any other of that prefix only once it is whole."""

    def pieces() -> Iterator[Piece]:
        parts = map(_slice_in, shape_and_slices)
        for name, part, tensor in zip(tensor_names, parts, tensors, strict=True):
            if part is not None and part.shape != tensor.shape:
                raise InvalidArgumentError(
                    f"has {format_shape(tensor.shape)} for a slice of {format_shape(part.shape)}"
                )
            yield Piece(name, np.asarray(tensor), part)

    _write(prefix, pieces(), context)


def _merge_shapes(checkpoint_prefixes: TensorSpec, destination_prefix: TensorSpec) -> None:
    with_rank(checkpoint_prefixes, 1, "checkpoint_prefixes")
    with_rank(destination_prefix, 0, "destination_prefix")


@_file_op(
    "MergeV2Checkpoints",
    "checkpoint_prefixes: string, destination_prefix: string ->",
    shape=_merge_shapes,
)
def merge_checkpoints(
    checkpoint_prefixes: Value,
    destination_prefix: Value,
    *,
    delete_old_dirs: bool = True,
    allow_missing_files: bool = False,
    node: Node,
    context: KernelContext,
) -> None:
    """Move the tensors of several checkpoints into one."""
    allow, itself = context.files.for_writing, context.files.for_replacing
    opened = OpenCheckpoints.of(context)
    parts: dict[Path, Checkpoint] = {}

    def pieces() -> Iterator[Piece]:
        """The parts are opened in this saver's turn, as the destination may be one of them."""
        for prefix in dict.fromkeys(map(_path_in, checkpoint_prefixes)):
            if allow(index_path(prefix)).exists() or prefix in opened or not allow_missing_files:
                parts[prefix] = opened.get(prefix, node, allow)
                yield from parts[prefix].pieces()

    _write(destination_prefix, pieces(), context)
    destination = itself(index_path(_path_in(destination_prefix.item())))
    for prefix, part in parts.items():
        if (index := itself(index_path(prefix))) == destination:
            continue
        opened.forget(prefix)
        # The merged one is whole, whatever is left beside it.
        with contextlib.suppress(GraphError, OSError):
            remove_checkpoint(part, itself, lambda: context.stopped)
            if delete_old_dirs:
                index.parent.rmdir()


def _filename_shape(basename: TensorSpec, shard: TensorSpec, num_shards: TensorSpec) -> Shape:
    require_scalars(basename=basename, shard=shard, num_shards=num_shards)
    return ()


@op(
    "ShardedFilename",
    "basename: string, shard: int32, num_shards: int32 -> filename: string",
    shape=_filename_shape,
)
def sharded_filename(basename: Value, shard: Value, num_shards: Value) -> Value:
    """`basename-00002-of-00005`."""
    return b"%s-%05d-of-%05d" % (basename.item(), shard, num_shards)


def _write(prefix: Value, pieces: Iterator[Piece], context: KernelContext) -> None:
    def committed() -> Iterator[Piece]:
        yield from pieces
        context.commit(lambda: None)  # From here on, the checkpoint will be replaced.

    path, allow = _path_in(prefix.item()), context.files.for_replacing
    written = write_pieces(path, committed(), allow, lambda: context.stopped)
    OpenCheckpoints.of(context).keep(path, written)


def _path_in(text: bytes) -> Path:
    if b"\0" in text or not text or text.endswith(b"/"):
        raise InvalidArgumentError(f"cannot use {text[:200]!r} as the prefix of a checkpoint")
    return Path(os.fsdecode(text))


def _slice_in(text: bytes) -> Slice | None:
    return Slice.parse(text.decode(errors="replace")) if text else None
