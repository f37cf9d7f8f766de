"""Decoding what a sequence model gives into labels, and comparing those with the truth."""

import itertools

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import FailedPreconditionError, InvalidArgumentError
from asyncgraph.graph.signature import only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import DATA
from asyncgraph.ops._indices import common_count, flat_positions
from asyncgraph.ops._rules import with_rank
from asyncgraph.ops.nn._beam_search import likeliest_prefixes
from asyncgraph.ops.sparse._sparse import (
    Sparse,
    checked_shapes,
    row_major_order,
    sizes_of,
    sparse_rows,
)
from asyncgraph.ops.text._strings import require_room
from asyncgraph.shapes import Shape
from asyncgraph.values import Value


def _decoded_shapes(
    inputs: TensorSpec, sequence_length: TensorSpec, *, blank_index: int
) -> list[Shape]:
    steps, batch, classes = with_rank(inputs, 3, "inputs")
    if steps == 0:
        raise InvalidArgumentError("needs at least one step")
    if classes is not None and not -classes <= blank_index < classes:
        raise InvalidArgumentError(f"has no blank {blank_index} among {classes} classes")
    (count,) = with_rank(sequence_length, 1, "sequence_length")
    if batch is not None and count not in (None, batch):
        raise FailedPreconditionError(f"has {batch} sequences but {count} lengths")
    return [(None, 2), (None,), (2,), (count if batch is None else batch, 1)]


@op(
    "CTCGreedyDecoder",
    "inputs: T, sequence_length: int32 -> decoded_indices: int64, decoded_values: int64,"
    " decoded_shape: int64, log_probability: T",
    T=only(dtypes.float32, dtypes.float64),
    shape=_decoded_shapes,
    sized_by_data=True,
)
def ctc_greedy_decoder(
    inputs: Value, sequence_length: Value, *, merge_repeated: bool = False, blank_index: int = -1
) -> list[Value]:
    """The best class at each step of `[time, batch, class]` logits, without the blanks.

    It gives the three parts of a sparse tensor, and minus the sum of each sequence's best logits.
    """
    steps, batch, classes = inputs.shape
    _require_steps(sequence_length, steps)
    best = inputs.argmax(2).T
    is_kept = np.arange(steps if batch else 1) < sequence_length[:, None]
    totals = np.where(is_kept, -inputs.max(2).T, 0).sum(1, keepdims=True)
    is_kept = is_kept & (best != blank_index % classes)
    if merge_repeated:
        is_kept[:, 1:] &= best[:, 1:] != best[:, :-1]
    return [*sparse_rows(best[is_kept], is_kept.sum(1)), totals]


def _require_steps(sequence_length: Value, steps: int) -> None:
    if (sequence_length > steps).any():
        raise FailedPreconditionError(f"has only {steps} steps, not {sequence_length.max()}")


def _paths_shapes(
    inputs: TensorSpec, sequence_length: TensorSpec, *, beam_width: int, top_paths: int
) -> list[Shape]:
    if not 1 <= top_paths <= beam_width:
        raise InvalidArgumentError(f"cannot give {top_paths} paths from a beam of {beam_width}")
    if 0 in with_rank(inputs, 3, "inputs"):
        raise InvalidArgumentError("needs at least one step, sequence and class")
    *parts, totals = _decoded_shapes(inputs, sequence_length, blank_index=-1)
    return [*(part for part in parts for _ in range(top_paths)), totals and (totals[0], top_paths)]


def _as_sparse(rows: list[list[int]]) -> Sparse:
    labels = np.fromiter(itertools.chain.from_iterable(rows), np.int64)
    return sparse_rows(labels, np.fromiter(map(len, rows), np.int64))


@op(
    "CTCBeamSearchDecoder",
    "inputs: T, sequence_length: int32 -> decoded_indices: top_paths * int64,"
    " decoded_values: top_paths * int64, decoded_shape: top_paths * int64, log_probability: T",
    T=only(dtypes.float32, dtypes.float64).defaulting_to(dtypes.float32),
    shape=_paths_shapes,
    sized_by_data=True,
)
def ctc_beam_search_decoder(
    inputs: Value,
    sequence_length: Value,
    *,
    beam_width: int,
    top_paths: int,
    merge_repeated: bool = True,
) -> list[Value]:
    """The likeliest label sequences of `[time, batch, class]` logits, whose last class is blank.

    It gives the indices of each path's sparse tensor, their values, their shapes, and the odds.
    """
    _require_steps(sequence_length, len(inputs))
    scores = inputs.astype(np.float64)
    scores -= np.logaddexp.reduce(scores, 2, keepdims=True)
    paths: list[list[list[int]]] = [[] for _ in range(top_paths)]
    totals = np.empty((len(sequence_length), top_paths), inputs.dtype)
    for row, length in enumerate(sequence_length.tolist()):
        found = likeliest_prefixes(scores[: max(length, 0), row], beam_width)
        if len(found) < top_paths:
            raise InvalidArgumentError(f"has only {len(found)} paths for the sequence {row}")
        totals[row] = [prefix.now.total for prefix in found[:top_paths]]
        for path, prefix in zip(paths, found, strict=False):
            labels = prefix.labels()
            if merge_repeated:
                labels = [label for label, _ in itertools.groupby(labels)]
            path.append(labels)
    indices, values, shapes = zip(*map(_as_sparse, paths), strict=True)
    return [*indices, *values, *shapes, totals]


def _distances_shape(*parts: TensorSpec) -> Shape:
    rank = common_count(
        hypothesis=checked_shapes(*parts[:3]).rank, truth=checked_shapes(*parts[3:]).rank
    )
    if rank in (0, 1):
        raise InvalidArgumentError(f"needs sparse tensors of rank 2 or more, not {rank}")
    return None if rank is None else (None,) * (rank - 1)


def _sequences(indices: Value, values: Value, sizes: list[int]) -> dict[int, Value]:
    """Those that have entries, by their flat position."""
    order = row_major_order(indices)
    places, starts = np.unique(flat_positions(indices[order, :-1], sizes), return_index=True)
    return dict(zip(places.tolist(), np.split(values[order], starts)[1:], strict=True))


def _levenshtein(a: Value, b: Value) -> int:
    shorter, longer = sorted((a, b), key=len)
    row = offsets = np.arange(len(longer) + 1)
    for index in range(len(shorter)):
        replaced = row[:-1] + (longer != shorter[index : index + 1])
        row = np.concatenate([[index + 1], np.minimum(replaced, row[1:] + 1)])
        row = np.minimum.accumulate(row - offsets) + offsets  # Each insertion costs 1 more.
    return int(row[-1])


@op(
    "EditDistance",
    "hypothesis_indices: int64, hypothesis_values: T, hypothesis_shape: int64,"
    " truth_indices: int64, truth_values: T, truth_shape: int64 -> output: float32",
    T=DATA,
    shape=_distances_shape,
    sized_by_data=True,
)
def edit_distance(
    hypothesis_indices: Value,
    hypothesis_values: Value,
    hypothesis_shape: Value,
    truth_indices: Value,
    truth_values: Value,
    truth_shape: Value,
    *,
    normalize: bool = True,
) -> Value:
    """The fewest edits between sequences along the last axis, over the truth's length or not."""
    sizes = list(map(max, sizes_of(hypothesis_shape), sizes_of(truth_shape)))[:-1]
    require_room(4 * np.prod(sizes, dtype=float))
    guesses = _sequences(hypothesis_indices, hypothesis_values, sizes)
    truths, nothing = _sequences(truth_indices, truth_values, sizes), truth_values[:0]
    result = np.zeros(sizes, np.float32)
    for place in guesses.keys() | truths.keys():
        truth = truths.get(place, nothing)
        edits = np.float32(_levenshtein(guesses.get(place, nothing), truth))
        result.flat[place] = edits / len(truth) if normalize else edits
    return result
