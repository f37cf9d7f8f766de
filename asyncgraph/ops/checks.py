"""Conditions that a graph checks as it runs."""

import dataclasses

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.batch_facts import BatchFact, require_shared
from asyncgraph.graph.signature import FLOAT
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, elementwise, follow, in_place
from asyncgraph.ops._batch.positions import as_numbers
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import passed_on, same_shape, with_rank
from asyncgraph.ops._summaries import summaries
from asyncgraph.shapes import Shape, compatible, format_shape, merge_shapes
from asyncgraph.values import Value

__all__ = ["assert_", "check_numerics", "ensure_shape"]


def _assert_shape(condition: TensorSpec, data: list[TensorSpec]) -> Shape:
    return with_rank(condition, 0, "condition")


def _assert_batch(condition: BatchFact, data: list[BatchFact]) -> list[BatchFact]:
    """`data` is shown only if it fails, and then each call is run again alone."""
    if not condition.is_conjunction:
        require_shared(condition)
    return []


@op(
    "Assert",
    "condition: bool, data: *T ->",
    shape=_assert_shape,
    cost=0,
    stateful=True,
    batch=_assert_batch,
)
def assert_(condition: Value, data: list[Value], *, summarize: int = 3) -> None:
    """Fail unless `condition` holds, showing `summarize` entries of each of `data` (-1 for all)."""
    if not condition:
        raise InvalidArgumentError(" ".join(["failed:", *summaries(data, summarize)]))


@op(
    "CheckNumerics",
    "tensor: T -> output: T",
    T=FLOAT,
    shape=same_shape,
    cost=0.3,
    stateful=True,
    aliases=("CheckNumericsV2",),
    batch=elementwise,
)
def check_numerics(tensor: Value, *, message: str) -> Value:
    """`tensor`, if it has no NaN and no infinity. Otherwise the run fails with `message`."""
    if np.isfinite(tensor).all():
        return tensor
    kinds = {"-Inf": tensor == -np.inf, "+Inf": tensor == np.inf, "NaN": np.isnan(tensor)}
    found = " and ".join(kind for kind, places in kinds.items() if places.any())
    raise InvalidArgumentError(f"found {found}: {message}")


def _ensured(input: TensorSpec, *, shape: ShapeAttr) -> TensorSpec:
    if not compatible(input.shape, shape.dims):
        raise InvalidArgumentError(f"needs the shape {shape}, not {format_shape(input.shape)}")
    return dataclasses.replace(passed_on(input), shape=merge_shapes(input.shape, shape.dims))


def _ensured_batch(input: BatchFact, *, outputs: Outputs) -> BatchFact:
    if input.axis is None and input.dims is not None:
        return input
    fact = follow(outputs[0].shape, in_place(as_numbers(input)))
    return dataclasses.replace(fact, positions=input.positions)


@op(
    "EnsureShape",
    "input: T -> output: T",
    shape=_ensured,
    cost=0,
    inline="{input}",
    batch=_ensured_batch,
)
def ensure_shape(input: Value, *, shape: ShapeAttr) -> Value:
    """`input`, if its shape fits `shape`, in which `None` stands for any size."""
    return input
