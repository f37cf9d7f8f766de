"""Graphs to compare with the reference: seeded ones near a pattern, or of a given function."""

import random

import numpy as np

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.dtypes import as_dtype
from tests.support.onnx.runs import run_watched

FLOATS = ("float32",) * 5 + ("float64", "float16", "bfloat16")
NUMBERS = (*FLOATS, "int32", "int64")
# Of a result's largest element. The half types get 8 units in the last place, since the reference
# rounds to them after every op.
TOLERANCES = {"float64": 1e-13, "float32": 2e-5, "float16": 2**-7, "bfloat16": 2**-4}


class Subject:
    """A family of graphs builds one with this, and gives its result."""

    def __init__(self, family, seed):
        self.random = random.Random(f"{family.__name__} {seed}")
        self._values = np.random.default_rng(self.random.getrandbits(32))
        self._strays = self.pick(0, 0.1, 0.1, 0.3)  # the chance of each departure from the pattern
        self.hides = self.pick(0, 0, 0.3, 1)  # the chance that a size is unknown
        self.dtype = "float32"
        self.feeds, self.fetches = {}, []
        self.is_hit = True
        self.hides_a_broadcast = False
        with ag.Graph() as self.graph:
            self.fetches.append(family(self))

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def vary(self, usual, *others):
        """`usual` is what the pattern has."""
        if not self.chance(self._strays):
            return usual
        self.is_hit = False
        return self.pick(*others)

    def use_dtype(self, choices):
        self.dtype = self.pick(*choices)
        self.is_hit &= self.dtype in ("float32", "float16", "bfloat16")

    @property
    def is_half(self):
        return self.dtype in ("float16", "bfloat16")

    def either(self, op, a, b):
        return self.seen(op(*self.pick((a, b), (b, a))))

    def seen(self, tensor):
        """An intermediate result, which may also be fetched or have a second reader."""
        if use := self.vary(None, lambda: tensor, lambda: -tensor):
            self.fetches.append(use())
        return tensor

    def array(self, shape, scale=1.0):
        values = self._values.normal(size=shape) * scale
        return np.asarray(values * 9 if "int" in self.dtype else values).astype(self._numpy_dtype)

    def positive(self, shape):
        return np.asarray(self._values.uniform(1, 4, shape)).astype(self._numpy_dtype)

    def number(self, value):
        """A scalar, or a tensor of one element that may raise the rank of a result."""
        shape = (1,) * self.vary(0, 1, 2, 5)
        return ops.constant(np.full(shape, value).astype(self._numpy_dtype))

    def weights(self, value):
        return self.vary(ops.constant, self.fed)(value)

    def fed(self, value, known=()):
        """The sizes of the axes in `known` are never hidden."""
        shape = [
            None if axis not in known and self.chance(self.hides) else size
            for axis, size in zip(range(-value.ndim, 0), value.shape, strict=True)
        ]
        self.hides_a_broadcast |= (None, 1) in zip(shape, value.shape, strict=True)
        placeholder = ops.placeholder(as_dtype(value.dtype), shape)
        self.feeds[placeholder] = value
        return placeholder

    def input(self, shape, known=(), scales=(1,)):
        """Data, which may have NaN or an infinity in it."""
        value = self.array(shape, self.pick(*scales) if self.dtype in ("float32", "float64") else 1)
        if "float" in self.dtype and self.chance(0.15):
            # The half types often round a difference to 0, which makes NaN of an infinity.
            odd = np.nan if self.is_half else self.pick(np.nan, np.inf, -np.inf)
            value.flat[self.random.randrange(value.size)] = odd
        return self.fed(value, known)

    @property
    def _numpy_dtype(self):
        return as_dtype(self.dtype).dtype

    async def check(self):
        """Gives the backend, once its results have been found to be the reference's."""
        results, expected, backend = await _run_both(self.graph, self.fetches, self.feeds)
        for got, want in zip(results, expected, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            if as_dtype(want.dtype).kind == "float":
                _assert_close(np.float64(got), np.float64(want), TOLERANCES.get(self.dtype, 0))
            else:
                np.testing.assert_array_equal(got, want)
        return backend


async def run_both(function, *values):
    """What ONNX Runtime and the reference make of a function of these, and the backend."""
    with ag.Graph() as graph:
        feeds = {ops.placeholder(as_dtype(each.dtype), each.shape): each for each in values}
        result = function(*feeds)
    return await _run_both(graph, result, feeds)


async def _run_both(graph, fetches, feeds):
    async with ag.Session(graph, optimize=False) as session:
        expected = await session.run(fetches, feeds)
    results, backend = await run_watched(graph, fetches, feeds)
    return results, expected, backend


def _assert_close(got, want, tolerance):
    largest = np.max(abs(want), where=np.isfinite(want), initial=0)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * largest)
