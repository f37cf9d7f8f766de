"""Values that may be absent. One branch of a cond gives them for what only the other computes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from asyncgraph.dtypes import DType, variant
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import Summable, checked_kind, unwrapped, zeros
from asyncgraph.ops._rules import scalar
from asyncgraph.shapes import Shape, merge_shapes
from asyncgraph.values import Handle, Value, is_same, read_only


class OptionalValue(Summable):
    """Never changed once made. It has no components if it has no value."""

    __slots__ = ("components", "dtypes")

    def __init__(self, components: Sequence[Value] = (), dtypes: tuple[DType, ...] = ()) -> None:
        self.components = list(map(read_only, components))
        self.dtypes = dtypes

    def has_content_of(self, other: Any) -> bool:
        is_alike = type(other) is OptionalValue and self.dtypes == other.dtypes
        return is_alike and all(map(is_same, self.components, other.components))

    def require_dtypes(self, dtypes: tuple[DType, ...]) -> None:
        if dtypes != self.dtypes:
            held = list(self.dtypes) or "no value"
            raise InvalidArgumentError(f"needs {list(dtypes)} from an optional that has {held}")

    def combined(self, combine: Callable[..., Value], *others: Handle) -> "OptionalValue":
        optionals = [checked_kind(each, OptionalValue) for each in (self, *others)]
        for each in optionals:
            each.require_dtypes(self.dtypes)
        components = map(combine, *(each.components for each in optionals))
        return OptionalValue(list(components), self.dtypes)


def _new_optional_shape(components: list[TensorSpec]) -> Shape:
    if not components:
        raise InvalidArgumentError("needs at least one component")
    return ()


@op(
    "OptionalFromValue",
    "components: *Toutput_types -> optional: variant",
    shape=_new_optional_shape,
    cost=0,
)
def _optional_from_value(
    components: list[Value], *, Toutput_types: tuple[DType, ...]
) -> OptionalValue:
    """An optional whose value is these tensors."""
    return OptionalValue(components, Toutput_types)


@op("OptionalNone", "-> optional: variant", shape=scalar, cost=0)
def _optional_none() -> OptionalValue:
    """An optional that has no value."""
    return OptionalValue()


@op("OptionalHasValue", "optional: variant -> has_value: bool", shape=scalar, cost=0)
def _optional_has_value(optional: Handle) -> Value:
    """Whether the optional has a value."""
    return np.bool_(bool(checked_kind(optional, OptionalValue).components))


def _declared_shapes(
    optional: TensorSpec, *, output_types: tuple[DType, ...], output_shapes: tuple[ShapeAttr, ...]
) -> list[Shape]:
    if len(output_types) != len(output_shapes):
        raise InvalidArgumentError(
            f"has {len(output_types)} dtypes but {len(output_shapes)} shapes"
        )
    return [shape.dims for shape in output_shapes]


@op(
    "OptionalGetValue",
    "optional: variant -> components: *output_types",
    shape=_declared_shapes,
    cost=0,
    sized_by_data=True,
)
def _optional_get_value(
    optional: Handle, *, output_types: tuple[DType, ...], output_shapes: tuple[ShapeAttr, ...]
) -> list[Value]:
    """The tensors in the optional, which must have a value of these dtypes and shapes."""
    source = checked_kind(optional, OptionalValue)
    source.require_dtypes(output_types)
    for component, shape in zip(source.components, output_shapes, strict=True):
        merge_shapes(component.shape, shape.dims)
    return list(source.components)


def _stand_in_shape(*, dtype: DType, shape: ShapeAttr) -> tuple[int, ...]:
    return () if dtype.kind == "handle" else tuple(size or 0 for size in shape.dims or ())


@op("FakeParam", "-> output: dtype", shape=_stand_in_shape, cost=0)
def _fake_param(*, dtype: DType, shape: ShapeAttr) -> Value:
    """A stand-in for a tensor that nothing will read. Each unknown size becomes 0."""
    if dtype.kind == "handle":
        return OptionalValue() if dtype is variant else Handle()
    sizes = _stand_in_shape(dtype=dtype, shape=shape)
    return unwrapped(np.broadcast_to(zeros((), dtype.dtype), sizes))
