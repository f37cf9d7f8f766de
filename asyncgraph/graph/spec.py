"""What is known of a tensor before it is computed."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.shapes import Shape, common_shape, compatible, format_shape, merge_shapes


class PartialValue(NamedTuple):
    """A few numbers of which only some are known, such as the sizes of a batch of images."""

    numbers: np.ndarray  # with 1 for each unknown one, which is safe even to divide by
    is_unknown: np.ndarray

    def tolist(self) -> Any:
        """Python numbers, with `None` for each unknown one."""
        entries = np.array(self.numbers, object)
        entries[self.is_unknown] = None
        return entries.tolist()


class Content(NamedTuple):
    """The shapes of what a handle holds: one for each component of an item."""

    declared: tuple[Shape, ...]
    written: tuple[Shape, ...] | None = None  # what all the items put in have in common, if any
    store: Hashable = None  # names a mutable resource, whose writers may be anywhere in the graph

    def shapes(self) -> tuple[Shape, ...]:
        if self.written is None or len(self.written) != len(self.declared):
            return self.declared
        return tuple(
            merge_shapes(declared, written) if compatible(declared, written) else declared
            for declared, written in zip(self.declared, self.written, strict=True)
        )

    def after_writing(self, shapes: tuple[Shape, ...] | None) -> "Content":
        if shapes is None or self.written is None:
            return self._replace(written=self.written or shapes)
        return self._replace(written=common_shapes(self.written, shapes))


@dataclass(slots=True, eq=False, repr=False)
class TensorSpec:
    """A tensor's dtype and shape, as far as they are known before it is computed.

    `dtype` is `None` for the output of an unsupported op. `value` is `None` unless it is constant.
    """

    dtype: DType | None
    shape: Shape = None
    value: np.ndarray | None = None
    is_ref: bool = False
    partial: PartialValue | None = None
    content: Content | None = None  # Only `infer_properties` fills this in. No run relies on it.

    def __repr__(self) -> str:
        return f"{self.dtype or 'unknown'}{format_shape(self.shape)}"


UNKNOWN = TensorSpec(None)


def common_shapes(a: tuple[Shape, ...], b: tuple[Shape, ...]) -> tuple[Shape, ...]:
    return tuple(map(common_shape, a, b)) if len(a) == len(b) else (None,) * max(len(a), len(b))


def common_spec(a: TensorSpec, b: TensorSpec) -> TensorSpec:
    """What is known of a tensor that is one or the other, leaving values aside."""
    first, second, content = a.content, b.content, None
    if first is not None and second is not None and first.store == second.store:
        declared = common_shapes(first.declared, second.declared)
        content = first._replace(declared=declared).after_writing(second.written)
    return TensorSpec(a.dtype or b.dtype, common_shape(a.shape, b.shape), content=content)
