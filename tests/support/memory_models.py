"""Graphs whose memory a small input decides."""

from asyncgraph import ops

MIB = 1 << 20


def ones(mebibytes):
    return ops.fill(ops.reshape(mebibytes * (MIB // 4), [1]), 1.0)


def total(x):
    return ops.reduce_sum(x, 0)


def growing(pause, first, then):
    """Holds `first` MiB as it calls `pause`, and then needs `then` more."""
    held = ones(first)
    zero = ops.cast(pause(total(held)) * 0, "int32")
    more = total(ones(then + zero))
    return total(ops.gather(held, ops.cast(ops.reshape(more * 0, [1]), "int32"), 0)) + more
