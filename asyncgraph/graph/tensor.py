"""Handles on the outputs of nodes, with Python's operators."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, Union

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.node import Node, Port
from asyncgraph.shapes import Shape

if TYPE_CHECKING:
    from asyncgraph.graph.graph import Graph

TensorLike: TypeAlias = Union[
    "Tensor", np.ndarray, np.generic, bool, int, float, complex, str, bytes, Sequence[Any]
]


def _build(op: str, *inputs: TensorLike, **attrs: Any) -> "Tensor":
    from asyncgraph.graph.builder import build  # The builder makes tensors.

    result = build(op, inputs, attrs)
    assert isinstance(result, Tensor)
    return result


def _operator(op: str) -> Callable[["Tensor", TensorLike], "Tensor"]:
    return lambda self, other: _build(op, self, other)


def _reflected(op: str) -> Callable[["Tensor", TensorLike], "Tensor"]:
    return lambda self, other: _build(op, other, self)


class Tensor:
    """One output of a node. Operators on it add nodes to its graph.

    `==` asks whether two handles are the same tensor, so that tensors can be the keys of feeds.
    To compare values, use `ops.equal`.
    """

    __slots__ = ("graph", "port")
    __array_ufunc__ = None  # so that `array + tensor` comes here rather than looping in NumPy

    def __init__(self, graph: "Graph", port: Port) -> None:
        self.graph = graph
        self.port = port

    @property
    def name(self) -> str:
        """Such as `head/y:0`."""
        return str(self.port)

    @property
    def node(self) -> Node:
        """The node that computes it."""
        return self.graph.nodes[self.port.node]

    @property
    def dtype(self) -> DType | None:
        """`None` only if it comes from an unsupported op."""
        return self.graph.spec(self.port).dtype

    @property
    def shape(self) -> Shape:
        """A tuple with `None` for each unknown size, or `None` if even the rank is unknown."""
        return self.graph.spec(self.port).shape

    def __repr__(self) -> str:
        return f"<Tensor {self.name!r} {self.graph.spec(self.port)}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tensor) and self.port == other.port and self.graph is other.graph

    def __hash__(self) -> int:
        return hash(self.port)

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self!r} has no value until a session runs it")

    def __iter__(self) -> NoReturn:
        raise TypeError(f"cannot iterate over {self!r}; use ops.unpack")

    __add__, __radd__ = _operator("AddV2"), _reflected("AddV2")
    __sub__, __rsub__ = _operator("Sub"), _reflected("Sub")
    __mul__, __rmul__ = _operator("Mul"), _reflected("Mul")
    __floordiv__, __rfloordiv__ = _operator("FloorDiv"), _reflected("FloorDiv")
    __mod__, __rmod__ = _operator("FloorMod"), _reflected("FloorMod")
    __pow__, __rpow__ = _operator("Pow"), _reflected("Pow")
    __and__, __rand__ = _operator("LogicalAnd"), _reflected("LogicalAnd")
    __or__, __ror__ = _operator("LogicalOr"), _reflected("LogicalOr")
    __lt__, __le__ = _operator("Less"), _operator("LessEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterEqual")

    def __neg__(self) -> "Tensor":
        return _build("Neg", self)

    def __abs__(self) -> "Tensor":
        return _build("Abs", self)

    def __invert__(self) -> "Tensor":
        return _build("LogicalNot", self)

    def __truediv__(self, other: TensorLike) -> "Tensor":
        return _build("RealDiv", _as_fraction(self), _as_fraction(other))

    def __rtruediv__(self, other: TensorLike) -> "Tensor":
        return _build("RealDiv", _as_fraction(other), _as_fraction(self))

    def __matmul__(self, other: TensorLike) -> "Tensor":
        return _matmul(self, other)

    def __rmatmul__(self, other: TensorLike) -> "Tensor":
        return _matmul(other, self)

    def __getitem__(self, key: Any) -> "Tensor":
        """Index with integers, slices, `...` and `None`, as in NumPy."""
        entries: list[tuple[Any, Any, Any]] = []
        kinds = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
        masks = dict.fromkeys(kinds, 0)
        for position, item in enumerate(key if isinstance(key, tuple) else (key,)):
            bit = 1 << position
            if item is None or item is Ellipsis:
                masks["new_axis_mask" if item is None else "ellipsis_mask"] |= bit
                entries.append((0, 0, 1))
            elif isinstance(item, slice):
                masks["begin_mask"] |= bit * (item.start is None)
                masks["end_mask"] |= bit * (item.stop is None)
                start, stop = (0 if each is None else each for each in (item.start, item.stop))
                entries.append((start, stop, 1 if item.step is None else item.step))
            else:
                masks["shrink_axis_mask"] |= bit
                entries.append((item, 0, 1))  # The op ignores the end of such an entry.
        if not entries:
            return self
        columns = [[_as_index(part) for part in column] for column in zip(*entries, strict=True)]
        return _build("StridedSlice", self, *columns, **masks)


def _as_index(index: object) -> TensorLike:
    """As int64, so that any two indices can share a vector."""
    if isinstance(index, Tensor) and index.dtype and index.dtype.kind == "int" and not index.shape:
        return index if index.dtype == "int64" else _build("Cast", index, DstT="int64")
    if isinstance(index, int | np.integer) and not isinstance(index, bool):
        return np.int64(max(-(2**62), min(int(index), 2**62)))
    raise InvalidArgumentError(
        f"cannot index with {index!r}: use integers, slices, ... and None, or ops.gather"
    )


def _as_fraction(operand: TensorLike) -> TensorLike:
    """`/` on integers gives floats, as in Python."""
    if isinstance(operand, Tensor) and operand.dtype and operand.dtype.kind == "int":
        narrow = operand.dtype.dtype.itemsize < 4
        return _build("Cast", operand, DstT="float32" if narrow else "float64")
    return operand


def _matmul(a: TensorLike, b: TensorLike) -> Tensor:
    shapes = [each.shape if isinstance(each, Tensor | np.ndarray) else None for each in (a, b)]
    matrices = all(shape is not None and len(shape) <= 2 for shape in shapes)
    return _build("MatMul" if matrices else "BatchMatMulV2", a, b)
