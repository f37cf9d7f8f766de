"""Weights that passes compute from others, of which all plans share one copy."""

import weakref
from collections.abc import Callable, Hashable

import numpy as np

_results: weakref.WeakValueDictionary[Hashable, np.ndarray] = weakref.WeakValueDictionary()


def derived(
    weights: np.ndarray, compute: Callable[[np.ndarray, np.ndarray], np.ndarray], small: np.ndarray
) -> np.ndarray:
    """`compute(weights, small)`, read-only. The weights must be the very same array each time."""
    key = (id(weights), compute, small.dtype, small.shape, small.tobytes())
    if (result := _results.get(key)) is None:
        result = compute(weights, small)
        result.setflags(write=False)
        _results[key] = result
        # Their id must not pass to another array while the result can be found by it.
        weakref.finalize(result, lambda _: None, weights)
    return result
