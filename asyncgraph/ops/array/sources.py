"""Where values enter and leave a graph: constants, placeholders, the time and results."""

import functools
import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType, DTypeLike, as_dtype
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph import builder
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.registry import Role, Trait
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.tensor import Tensor
from asyncgraph.ops._define import exported, op
from asyncgraph.ops._rules import scalar
from asyncgraph.shapes import Shape, merge_shapes
from asyncgraph.values import Value

_ANY_SHAPE = ShapeAttr(None)


@exported
def constant(value: Any, dtype: DTypeLike | None = None, *, name: str | None = None) -> Tensor:
    """A copy of `value`. With no `dtype`, Python numbers become float32 or int32."""
    return builder.constant(value, None if dtype is None else as_dtype(dtype), name)


@exported
def placeholder(
    dtype: DTypeLike, shape: Iterable[int | None] | None = None, *, name: str | None = None
) -> Tensor:
    """A tensor that must be fed. `None` leaves one size, or the whole shape, open."""
    tensor: Tensor = _placeholder(dtype=dtype, shape=shape, name=name)
    return tensor


def _const_spec(*, value: np.ndarray, dtype: DType) -> TensorSpec:
    if value.dtype != dtype.dtype:
        raise InvalidArgumentError(f"declares {dtype} but holds {as_dtype(value.dtype)}")
    return TensorSpec(dtype, value.shape, value)


@op("Const", "-> output: dtype", shape=_const_spec, cost=0, traits=Trait.NO_WORK)
def _const(*, value: np.ndarray, dtype: DType) -> Value:
    return value if value.ndim or dtype is dtypes.string else value[()]


def _declared_shape(*, shape: ShapeAttr) -> Shape:
    return shape.dims


_border_op = functools.partial(op, cost=0, role=Role.BORDER)


@_border_op("Placeholder", "-> output: dtype", shape=_declared_shape, traits=Trait.NO_WORK)
def _placeholder(*, shape: ShapeAttr = _ANY_SHAPE) -> Value:
    raise InvalidArgumentError("needs a value: it was not fed")


def _default_shape(input: TensorSpec, *, shape: ShapeAttr) -> Shape:
    merge_shapes(input.shape, shape.dims)
    return shape.dims


@_border_op("PlaceholderWithDefault", "input: dtype -> output: dtype", shape=_default_shape)
def placeholder_with_default(input: Value, *, shape: ShapeAttr) -> Value:
    """A tensor that may be fed, and is `input` when it is not."""
    return input


@op("Timestamp", "-> ts: float64", shape=scalar, cost=0, stateful=True)
def timestamp() -> Value:
    """The seconds since the Unix epoch, at the moment when the node runs."""
    return np.float64(time.time())


@_border_op("_Retval", "input: T ->", shape=None)
def _result(input: Value, *, index: int) -> None:
    """Marks its input as a result of the run. The executor collects it from the input's slot."""
