"""What translations write ONNX nodes with.

They need not avoid work on constants, such as reordering a filter: ONNX Runtime does it once, and
so no second copy of a weight is made here.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from asyncgraph import dtypes
from asyncgraph.backends.onnx.table import UntranslatableError
from asyncgraph.dtypes import DType
from asyncgraph.formats.onnx import TYPE_NUMBERS, Attribute, OnnxModel, OnnxNode
from asyncgraph.graph.node import Port
from asyncgraph.shapes import Dims


@dataclass(frozen=True, eq=False)
class Operand:
    """A tensor of the region, with its name in the model."""

    name: str
    port: Port
    dtype: DType
    shape: Dims
    value: np.ndarray | None

    @property
    def rank(self) -> int:
        return len(self.shape)

    def number(self, value: Any) -> np.ndarray:
        """A constant of this tensor's dtype."""
        return np.array(value, self.dtype.dtype)

    def known(self, what: str) -> Any:
        """Its value as Python numbers, for what ONNX takes only as an attribute."""
        if self.value is None:
            raise UntranslatableError(f"needs constant {what}")
        return self.value.tolist()


Tensor: TypeAlias = Operand | str | np.ndarray  # A string is a name in the model.
Size: TypeAlias = int | str  # or the name of a vector that holds it


def integers(values: int | Iterable[int]) -> np.ndarray:
    return np.array(values if isinstance(values, int) else list(values), np.int64)


class Emitter:
    def __init__(self) -> None:
        self.model = OnnxModel()
        self.conditions: list[str] = []
        self.assumed_sizes: list[tuple[Port, int, int]] = []
        self._numbers = itertools.count()

    def __call__(self, op: str, *inputs: Tensor, **attrs: Attribute) -> str:
        """Add a node, and give its output."""
        return self.several(1, op, *inputs, **attrs)[0]

    def several(self, count: int, op: str, *inputs: Tensor, **attrs: Attribute) -> list[str]:
        names = tuple(map(self.name_of, inputs))
        outputs = [self.new_name() for _ in range(count)]
        self.model.nodes.append(OnnxNode(op, names, tuple(outputs), attrs))
        return outputs

    def new_name(self) -> str:
        return f"t{next(self._numbers)}"

    def name_of(self, tensor: Tensor) -> str:
        if isinstance(tensor, Operand):
            return tensor.name
        if isinstance(tensor, str):
            return tensor
        name = self.new_name()
        self.model.constants[name] = tensor
        return name

    def require(self, condition: Tensor) -> None:
        """Have a run done again on NumPy, unless every element of `condition` is true."""
        self.conditions.append(self.name_of(condition))

    def require_finite_images(self, channels_first: Tensor) -> None:
        # Unlike a reduction, this reads images in the blocked layout that convolutions give.
        means = self("GlobalAveragePool", channels_first)
        self.require(self("Less", self("Abs", means), np.array(np.inf, np.float32)))

    def assume_size(self, x: Operand, axis: int, size: int) -> None:
        """Leave to NumPy the runs in which that axis has another size."""
        self.assumed_sizes.append((x.port, axis, size))

    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        if isinstance(x, Operand) and x.dtype is dtype:
            return x
        return self("Cast", x, to=TYPE_NUMBERS[dtype])

    def indices(self, x: Operand) -> Tensor:
        """`x` as int64, which is how ONNX takes sizes and positions."""
        return self.cast(x, dtypes.int64) if x.value is None else x.value.astype(np.int64)

    def size(self, x: Operand | str, axis: int) -> Size:
        if isinstance(x, Operand) and (size := x.shape[axis]) is not None:
            return size
        return self("Shape", x, start=axis, end=axis + 1)

    def sizes(self, x: Operand) -> list[Size]:
        return [self.size(x, axis) for axis in range(x.rank)]

    def product(self, sizes: Iterable[Size]) -> Size:
        sizes = list(sizes)
        known = math.prod(size for size in sizes if isinstance(size, int))
        result: Size = known
        for size in sizes:
            if isinstance(size, str):
                result = size if result == 1 else self("Mul", self.vector([result]), size)
        return result

    def quotient(self, size: Size, divisor: int) -> Size:
        return size // divisor if isinstance(size, int) else self("Div", size, integers(divisor))

    def vector(self, sizes: Sequence[Size]) -> Tensor:
        if all(isinstance(size, int) for size in sizes):
            return np.array(sizes, np.int64)
        parts = [size if isinstance(size, str) else integers([size]) for size in sizes]
        return self("Concat", *parts, axis=0)

    def reshape(self, x: Tensor, sizes: Sequence[Size]) -> str:
        if sum(isinstance(size, str) for size in sizes) == 1:
            sizes = [-1 if isinstance(size, str) else size for size in sizes]
        return self("Reshape", x, self.vector(sizes))

    def transpose(self, x: Tensor, order: Iterable[int]) -> Tensor:
        order = list(order)
        return x if order == sorted(order) else self("Transpose", x, perm=order)

    def channels_first(self, images: Tensor, layout: str) -> Tensor:
        """ONNX knows no other layout. Its optimiser cancels these between one op and the next."""
        last = len(layout) - 1
        return self.transpose(images, [0, last, *range(1, last)]) if layout[-1] == "C" else images

    def in_layout(self, images: Tensor, layout: str) -> Tensor:
        """The inverse of `channels_first`."""
        rank = len(layout)
        return self.transpose(images, [0, *range(2, rank), 1]) if layout[-1] == "C" else images
