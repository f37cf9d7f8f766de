"""Non-max suppression: of boxes that overlap, only the one with the best score is kept.

A box is two opposite corners, `[y1, x1, y2, x2]`. Overlap is intersection over union.
"""

import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import host_size, host_value, require_scalars, with_rank, with_shape
from asyncgraph.ops.array.padding import bordered
from asyncgraph.shapes import Shape, element_count
from asyncgraph.values import Value

_SCORE = only(dtypes.float16, dtypes.float32)
_BOXES = "boxes: T, scores: T, host max_output_size: int32"
_THRESHOLDS = "iou_threshold: T_threshold, score_threshold: T_threshold"
_NS_PER_CHOICE = 20_000

# From the index of a box and the indices of others, its overlap with each of them.
_Overlaps: TypeAlias = Callable[[Value, Value], Value]


def _overlaps_among(boxes: Value) -> _Overlaps:
    corners = widened(boxes).T
    top, left = np.minimum(corners[:2], corners[2:])
    bottom, right = np.maximum(corners[:2], corners[2:])
    areas = (bottom - top) * (right - left)

    def overlaps(one: Value, others: Value) -> Value:
        height = np.minimum(bottom[others], bottom[one]) - np.maximum(top[others], top[one])
        width = np.minimum(right[others], right[one]) - np.maximum(left[others], left[one])
        shared = np.maximum(height, 0) * np.maximum(width, 0)
        return np.where(shared > 0, shared / (areas[others] + areas[one] - shared), 0)

    return overlaps


def _choose(
    overlaps: _Overlaps,
    scores: Value,
    limit: int,
    most_overlap: Value,
    least_score: Value,
    sigma: Value = 0,
) -> tuple[Value, Value]:
    """The chosen indices and their scores, best first. With `sigma`, overlap only lowers scores."""
    remaining = np.flatnonzero(scores > least_score)
    scores = widened(scores)[remaining]
    chosen: list[Value] = []
    chosen_scores = []
    while remaining.size and len(chosen) < limit:
        best = scores.argmax()
        chosen.append(remaining[best])
        chosen_scores.append(scores[best])
        overlap = overlaps(remaining[best], remaining)
        if sigma > 0:
            scores = scores * np.exp(-0.5 / sigma * overlap * overlap)
            stays = scores > least_score
        else:
            stays = ~(overlap > most_overlap)
        stays[best] = False
        remaining, scores = remaining[stays], scores[stays]
    return np.array(chosen, np.int32), np.array(chosen_scores, np.float32)


def _choose_boxes(
    boxes: Value,
    scores: Value,
    limit: int,
    iou_threshold: Value,
    least_score: Value = -np.inf,
    sigma: Value = 0,
) -> tuple[Value, Value]:
    _check_threshold(iou_threshold)
    return _choose(_overlaps_among(boxes), scores, limit, iou_threshold, least_score, sigma)


def _check_threshold(iou_threshold: Value) -> None:
    if not 0 <= iou_threshold <= 1:
        raise InvalidArgumentError(f"needs an 'iou_threshold' from 0 to 1, not {iou_threshold}")


def _check_settings(max_output_size: TensorSpec, *thresholds: TensorSpec) -> None:
    host_size(max_output_size, "max_output_size")
    for threshold in thresholds:
        with_rank(threshold, 0, "threshold")


def _shape(boxes: TensorSpec, scores: TensorSpec, *settings: TensorSpec) -> Shape:
    with_shape(scores, with_shape(boxes, (None, 4), "boxes")[:1], "scores")
    _check_settings(*settings)
    return (None,)


def _v4_shapes(*inputs: TensorSpec, pad_to_max_output_size: bool) -> list[Shape]:
    _shape(*inputs)
    return [(host_value(inputs[2]) if pad_to_max_output_size else None,), ()]


def _v5_shapes(*inputs: TensorSpec, pad_to_max_output_size: bool) -> list[Shape]:
    chosen, count = _v4_shapes(*inputs, pad_to_max_output_size=pad_to_max_output_size)
    return [chosen, chosen, count]


def _cost(boxes: TensorSpec, scores: TensorSpec, *settings: TensorSpec) -> float:
    """As if each box were chosen."""
    candidates = element_count(scores.shape) or 0
    return _NS_PER_CHOICE * candidates


def _padded(chosen: Value, length: int) -> Value:
    return bordered(chosen, [(0, length - len(chosen))])


@op(
    "NonMaxSuppression",
    "boxes: float32, scores: float32, host max_output_size: int32 -> selected_indices: int32",
    shape=_shape,
    sized_by_data=True,
)
def _non_max_suppression_v1(
    boxes: Value, scores: Value, max_output_size: int, *, iou_threshold: float = 0.5
) -> Value:
    return _choose_boxes(boxes, scores, max_output_size, np.float32(iou_threshold))[0]


_suppressing_op = functools.partial(
    op, T=_SCORE, T_threshold=_SCORE, shape=_shape, sized_by_data=True
)


@_suppressing_op(
    "NonMaxSuppressionV2", f"{_BOXES}, iou_threshold: T_threshold -> selected_indices: int32"
)
def _non_max_suppression_v2(
    boxes: Value, scores: Value, max_output_size: int, iou_threshold: Value
) -> Value:
    return _choose_boxes(boxes, scores, max_output_size, iou_threshold)[0]


@_suppressing_op("NonMaxSuppressionV3", f"{_BOXES}, {_THRESHOLDS} -> selected_indices: int32")
def non_max_suppression(
    boxes: Value, scores: Value, max_output_size: int, iou_threshold: Value, score_threshold: Value
) -> Value:
    """The indices of the best boxes, but for those that overlap a chosen one by too much."""
    return _choose_boxes(boxes, scores, max_output_size, iou_threshold, score_threshold)[0]


@_suppressing_op(
    "NonMaxSuppressionV4",
    f"{_BOXES}, {_THRESHOLDS} -> selected_indices: int32, valid_outputs: int32",
    shape=_v4_shapes,
    cost=_cost,
)
def _non_max_suppression_v4(
    boxes: Value,
    scores: Value,
    max_output_size: int,
    iou_threshold: Value,
    score_threshold: Value,
    *,
    pad_to_max_output_size: bool = False,
) -> list[Value]:
    chosen, _ = _choose_boxes(boxes, scores, max_output_size, iou_threshold, score_threshold)
    length = max_output_size if pad_to_max_output_size else len(chosen)
    return [_padded(chosen, length), np.int32(len(chosen))]


@op(
    "NonMaxSuppressionV5",
    f"{_BOXES}, iou_threshold: T, score_threshold: T, soft_nms_sigma: T"
    " -> selected_indices: int32, selected_scores: T, valid_outputs: int32",
    T=_SCORE,
    shape=_v5_shapes,
    cost=_cost,
    sized_by_data=True,
)
def soft_non_max_suppression(
    boxes: Value,
    scores: Value,
    max_output_size: int,
    iou_threshold: Value,
    score_threshold: Value,
    soft_nms_sigma: Value,
    *,
    pad_to_max_output_size: bool = False,
) -> list[Value]:
    """The chosen indices, their scores and their number.

    With a positive `soft_nms_sigma`, a chosen box lowers the scores of those that it overlaps.
    """
    if not soft_nms_sigma >= 0:
        raise InvalidArgumentError(f"needs a 'soft_nms_sigma' of 0 or more, not {soft_nms_sigma}")
    chosen, lowered = _choose_boxes(
        boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma
    )
    length = max_output_size if pad_to_max_output_size else len(chosen)
    lowered = narrowed(lowered, scores)
    return [_padded(chosen, length), _padded(lowered, length), np.int32(len(chosen))]


def _overlaps_shape(overlaps: TensorSpec, scores: TensorSpec, *settings: TensorSpec) -> Shape:
    count = with_shape(scores, with_rank(overlaps, 2, "overlaps")[:1], "scores")
    with_shape(overlaps, count * 2, "overlaps")
    _check_settings(*settings)
    return (None,)


@op(
    "NonMaxSuppressionWithOverlaps",
    "overlaps: float32, scores: float32, host max_output_size: int32, overlap_threshold: float32,"
    " score_threshold: float32 -> selected_indices: int32",
    shape=_overlaps_shape,
    sized_by_data=True,
)
def non_max_suppression_with_overlaps(
    overlaps: Value,
    scores: Value,
    max_output_size: int,
    overlap_threshold: Value,
    score_threshold: Value,
) -> Value:
    """`non_max_suppression` with a matrix of the overlap of each pair, in place of boxes."""
    limits = max_output_size, overlap_threshold, score_threshold
    return _choose(lambda one, others: overlaps[others, one], scores, *limits)[0]


def _combined_shapes(
    boxes: TensorSpec,
    scores: TensorSpec,
    max_output_size_per_class: TensorSpec,
    max_total_size: TensorSpec,
    iou_threshold: TensorSpec,
    score_threshold: TensorSpec,
    *,
    pad_per_class: bool,
) -> list[Shape]:
    batch, count, variants, _ = with_shape(boxes, (None, None, None, 4), "boxes")
    batch, _, classes = with_shape(scores, (batch, count, None), "scores")
    if classes is not None and variants not in (None, 1, classes):
        raise InvalidArgumentError(f"has scores for {classes} classes but boxes for {variants}")
    require_scalars(iou_threshold=iou_threshold, score_threshold=score_threshold)
    per_class = host_size(max_output_size_per_class, "max_output_size_per_class", least=1)
    length = host_size(max_total_size, "max_total_size", least=1)
    if pad_per_class:
        most = element_count((per_class, classes))
        length = None if length is None or most is None else min(length, most)
    return [(batch, length, 4), (batch, length), (batch, length), (batch,)]


@op(
    "CombinedNonMaxSuppression",
    "boxes: float32, scores: float32, host max_output_size_per_class: int32,"
    " host max_total_size: int32, iou_threshold: float32, score_threshold: float32"
    " -> nmsed_boxes: float32, nmsed_scores: float32, nmsed_classes: float32,"
    " valid_detections: int32",
    shape=_combined_shapes,
    cost=_cost,
)
def combined_non_max_suppression(
    boxes: Value,
    scores: Value,
    max_output_size_per_class: int,
    max_total_size: int,
    iou_threshold: Value,
    score_threshold: Value,
    *,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> list[Value]:
    """Suppress within each class of each image, and keep the image's best boxes of any class.

    It gives their corners, scores and classes, padded with zeros, and their number.
    """
    _check_threshold(iou_threshold)
    batch, _, classes = scores.shape
    length = max_total_size
    if pad_per_class:
        length = min(length, max_output_size_per_class * classes)
    best_boxes = np.zeros((batch, length, 4), np.float32)
    best_scores, best_classes = (np.zeros((batch, length), np.float32) for _ in range(2))
    counts = np.zeros(batch, np.int32)
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    # More than `length` of one class could never all be among the best.
    limits = min(max_output_size_per_class, length), iou_threshold, score_threshold
    for image in range(batch if scores.size else 0):
        is_chosen = np.zeros(scores.shape[1:], bool)
        is_candidate = scores[image] > score_threshold
        for label in np.flatnonzero(is_candidate.any(0)):
            rows = np.flatnonzero(is_candidate[:, label])
            chosen, _ = _choose_boxes(
                boxes[image, rows, label], scores[image, rows, label], *limits
            )
            is_chosen[rows[chosen], label] = True
        labels, rows = is_chosen.T.nonzero()
        order = np.argsort(-scores[image, rows, labels], stable=True)[:length]
        labels, rows, counts[image] = labels[order], rows[order], len(order)
        best_boxes[image, : len(order)] = boxes[image, rows, labels]
        best_scores[image, : len(order)] = scores[image, rows, labels]
        best_classes[image, : len(order)] = labels
    return [best_boxes.clip(0, 1) if clip_boxes else best_boxes, best_scores, best_classes, counts]
