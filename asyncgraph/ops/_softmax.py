"""Softmax along the last axis, as the activations and the losses share it."""

import math

import numpy as np

from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._half_precision import widened
from asyncgraph.ops._rows import row_sums
from asyncgraph.ops._sums import summed
from asyncgraph.values import Value

_NS_PER_ELEMENT = 5
_NS_PER_ROW = 80  # NumPy starts its inner loop afresh for each row of a reduction
# Between these nothing has overflowed, and only probabilities below 1e-35 may have underflowed.
_SAFE_SUMS = (1e-3, 1e37)


def probabilities(logits: Value) -> Value:
    """A new array, in at least float32."""
    # Finding each row's largest element takes longer than `exp`, and most logits need no shift.
    result = np.exp(widened(logits))
    sums = row_sums(result)
    if not (sums.size and sums.min() > _SAFE_SUMS[0] and sums.max() < _SAFE_SUMS[1]):
        result = np.exp(_below_zero(logits))
        sums = row_sums(result)
    result /= sums[..., None]
    return result


def log_probabilities(logits: Value) -> Value:
    """A new array, in at least float32."""
    result = _below_zero(logits)
    result -= np.log(summed(np.exp(result), (-1,), keep_dims=True))
    return result


def softmax_cost(logits: TensorSpec) -> float:
    assert logits.shape is not None
    *rows, classes = (size or 0 for size in logits.shape)
    return math.prod(rows) * (_NS_PER_ROW + _NS_PER_ELEMENT * classes)


def _below_zero(logits: Value) -> Value:
    """Each row less its largest element, so that `exp` cannot overflow."""
    logits = widened(logits)
    return logits - np.maximum.reduce(logits, -1, keepdims=True, initial=-np.inf)
