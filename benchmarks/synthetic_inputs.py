"""Random inputs for the models."""

import numpy as np

VOCABULARY = 5000


def normal(random, shape):
    return random.normal(size=shape).astype(np.float32)


def padded_tokens(random, shape):
    """The first row is full, and each of the others ends in more zeros than the one before."""
    rows, steps = shape
    lengths = np.linspace(steps, steps // 4, rows, dtype=int)
    return random.integers(1, VOCABULARY, shape, np.int32) * (np.arange(steps) < lengths[:, None])
