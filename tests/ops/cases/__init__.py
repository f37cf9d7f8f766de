"""Tables of op calls, one module per family, each with a list named `CASES`.

`tests/ops/test_cases.py` checks every row against TensorFlow's stored answer (see `answers.py`),
against its shape rule, and against `expect` if it has one. After any change, run `make answers`.
"""

import collections
import contextlib
import importlib
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import asyncgraph as ag
from asyncgraph.dtypes import as_dtype
from asyncgraph.graph.builder import build
from asyncgraph.graph.registry import OPS
from asyncgraph.values import to_value

TOLERANCES = {"float16": 1e-2, "bfloat16": 6e-2, "float32": 1e-5, "complex64": 1e-5}


@dataclass
class Case:
    op: str
    inputs: list  # one per argument; a list of values for a list argument
    attrs: dict
    expect: Any  # None, an error class, a value, or a tuple with a value per output
    has_answer: bool = True  # from TensorFlow

    @property
    def fails(self):
        return isinstance(self.expect, type)

    def __str__(self):
        def show(item):
            if isinstance(item, list):
                return "(" + ",".join(map(show, item)) + ")"
            return f"{as_dtype(item.dtype)}{list(item.shape)}"

        parts = [*map(show, self.inputs), *(f"{key}={value}" for key, value in self.attrs.items())]
        return f"{self.op}({','.join(parts)})".replace(" ", "")


def case(op, *inputs, expect=None, **attrs):
    """A row. Python numbers become float32 or int32. Attributes have TensorFlow's names."""
    values = [
        [to_value(item) for item in given] if arg.is_list else to_value(given)
        for arg, given in zip(OPS[op].inputs, inputs, strict=True)
    ]
    return Case(op, values, attrs, expect)


def without_answer(row):
    """A row that TensorFlow cannot judge, for a reason that a comment beside it gives."""
    assert row.expect is not None, f"nothing would check {row}"
    return replace(row, has_answer=False)


def sample(shape, dtype="float32", low=-3, high=3, seed=0):
    """Random values that depend only on the arguments, whatever the CPU or NumPy's version."""
    dtype = as_dtype(dtype)
    bits = np.random.PCG64(zlib.crc32(repr((shape, low, high, seed)).encode()))

    def uniform():
        # NumPy promises the same raw bits for ever, but not the same `Generator.uniform`.
        return low + (high - low) * ((bits.random_raw(shape) >> 11) / 2**53)

    values = uniform()
    if dtype.kind == "complex":
        values = values + 1j * uniform()
    elif dtype.kind == "bool":
        values = values > (low + high) / 2
    elif dtype.kind == "int":
        values = np.floor(np.abs(values) if dtype.name.startswith("u") else values)
    elif dtype.kind == "string":
        return to_value(np.char.mod("%.2f", values))
    return to_value(np.asarray(values).astype(dtype))


def all_cases():
    paths = sorted(Path(__file__).parent.glob("*/*.py"))
    modules = (importlib.import_module(f"{__name__}.{it.parent.name}.{it.stem}") for it in paths)
    return [each for module in modules for each in module.CASES]


def by_op(rows):
    groups = collections.defaultdict(list)
    for row in rows:
        groups[row.op].append(row)
    return dict(groups)


@contextlib.contextmanager
def naming(*subjects):
    """Says which row failed, in a test that goes through many."""
    try:
        yield
    except BaseException as error:
        error.add_note(f"with {', '.join(map(str, subjects))}")
        raise


def build_case(row, knowledge):
    """The row as a graph, its outputs and its feeds.

    `knowledge` is what the graph knows of the inputs: their "values", their "shapes", the shapes
    but for the "batch" size, their "ranks", or "nothing". Short of knowing nothing or only
    ranks, `host` arguments are constants, as they are in most real graphs.
    """
    feeds = {}

    def tensor_for(value, arg):
        if knowledge == "values" or (arg.is_host and knowledge in ("shapes", "batch")):
            return ag.ops.constant(value)
        shape = {
            "shapes": value.shape,
            "batch": (None, *value.shape[1:])[: value.ndim],
            "ranks": (None,) * value.ndim,
            "nothing": None,
        }[knowledge]
        tensor = ag.ops.placeholder(value.dtype, shape)
        feeds[tensor] = value
        return tensor

    with ag.Graph() as graph:
        inputs = [
            [tensor_for(item, arg) for item in given] if arg.is_list else tensor_for(given, arg)
            for arg, given in zip(OPS[row.op].inputs, row.inputs, strict=True)
        ]
        outputs = build(row.op, inputs, row.attrs)
    return graph, list(outputs) if isinstance(outputs, tuple) else [outputs], feeds


async def run_case(row, knowledge="shapes", optimize=True):
    """The output tensors and their values."""
    graph, outputs, feeds = build_case(row, knowledge)
    async with ag.Session(graph, optimize=optimize) as session:
        return outputs, await session.run(outputs, feeds)


def assert_same(got, want):
    """Equal dtypes and shapes; floats within the tolerance of their dtype, all else exactly."""
    got, want = to_value(got), to_value(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    dtype = as_dtype(want.dtype)
    if dtype.kind in ("float", "complex"):
        tolerance = TOLERANCES.get(dtype.name, 1e-11)
        wide = np.complex128 if dtype.kind == "complex" else np.float64
        np.testing.assert_allclose(got.astype(wide), want.astype(wide), tolerance, tolerance)
    else:
        assert got.tolist() == want.tolist()
