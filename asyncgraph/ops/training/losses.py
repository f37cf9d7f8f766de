"""Losses. Those for classification also give their gradient with respect to the logits."""

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, dims_of
from asyncgraph.graph.signature import FLOAT, INDEX64
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, along_first_axis, follow, right_aligned
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import narrowed, widened
from asyncgraph.ops._rules import scalar, with_rank
from asyncgraph.ops.nn.activations import log_probabilities, softmax_cost
from asyncgraph.shapes import Shape, broadcast_shapes
from asyncgraph.values import Value


def _cost(features: TensorSpec, labels: TensorSpec, *, outputs: list[TensorSpec]) -> float:
    return 2 * softmax_cost(outputs[1])


def _dense_shapes(features: TensorSpec, labels: TensorSpec) -> list[Shape]:
    shapes = ((None, None) if each.shape is None else each.shape for each in (features, labels))
    shape = broadcast_shapes(*shapes)
    if shape is None or len(shape) != 2:
        raise InvalidArgumentError("needs 'features' and 'labels' that broadcast to a matrix")
    return [shape[:1], shape]


def _dense_batch(features: BatchFact, labels: BatchFact, *, outputs: Outputs) -> list[BatchFact]:
    """A vector is broadcast along the classes, not along the examples."""
    operands = right_aligned(features, 2), right_aligned(labels, 2)
    gradient = follow(outputs[1].shape, *operands, mixed={1}, broadcasts=True)
    return [BatchFact(dims_of(gradient)[:1], gradient.outer), gradient]


@op(
    "SoftmaxCrossEntropyWithLogits",
    "features: T, labels: T -> loss: T, backprop: T",
    T=FLOAT,
    shape=_dense_shapes,
    cost=_cost,
    batch=_dense_batch,
)
def softmax_cross_entropy_with_logits(features: Value, labels: Value) -> tuple[Value, Value]:
    """Each row's loss against the probabilities in `labels`, and its gradient."""
    if features.shape != labels.shape:
        features, labels = np.broadcast_arrays(features, labels)
    log_predicted, wanted = log_probabilities(features), widened(labels)
    loss = np.add.reduce(wanted * -log_predicted, 1)
    return narrowed(loss, features), narrowed(np.exp(log_predicted) - wanted, features)


def _sparse_shapes(features: TensorSpec, labels: TensorSpec) -> list[Shape]:
    rows, classes = with_rank(features, 2, "features")
    (label_count,) = with_rank(labels, 1, "labels")
    if rows is None:
        rows = label_count
    elif label_count not in (None, rows):
        raise InvalidArgumentError(f"has {rows} rows but {label_count} labels")
    if classes == 0:
        raise InvalidArgumentError("needs at least one class")
    return [(rows,), (rows, classes)]


@op(
    "SparseSoftmaxCrossEntropyWithLogits",
    "features: T, labels: Tlabels -> loss: T, backprop: T",
    T=FLOAT,
    Tlabels=INDEX64,
    shape=_sparse_shapes,
    cost=_cost,
    batch=along_first_axis(2),
)
def sparse_softmax_cross_entropy_with_logits(features: Value, labels: Value) -> tuple[Value, Value]:
    """Each row's loss against the class number in `labels`, and its gradient."""
    rows, classes = features.shape
    unknown = labels[(labels < 0) | (labels >= classes)]
    if unknown.size:
        raise InvalidArgumentError(f"needs labels from 0 to {classes - 1}, not {unknown[0]}")
    labelled = np.arange(rows), labels
    log_predicted = log_probabilities(features)
    gradient = np.exp(log_predicted)
    gradient[labelled] -= 1
    return narrowed(-log_predicted[labelled], features), narrowed(gradient, features)


@op("L2Loss", "t: T -> output: T", T=FLOAT, shape=scalar)
def l2_loss(t: Value) -> Value:
    """Half the sum of the squares."""
    return narrowed(np.square(widened(t)).sum() / 2, t)
