"""Element types: TensorFlow's names and numbers, and the NumPy dtype that holds each."""

from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from asyncgraph.errors import InvalidArgumentError

Kind: TypeAlias = Literal["bool", "int", "float", "complex", "string", "quantized", "handle"]

_BY_NUMBER: dict[int, "DType"] = {}
_BY_NAME: dict[str, "DType"] = {}


class DType:
    """An element type. It equals its name and its NumPy dtype, and NumPy accepts it as a dtype.

    There is one object per type, so `is` compares them too.
    """

    def __init__(self, name: str, number: int, kind: Kind) -> None:
        self.name = name
        self.number = number
        self.kind = kind
        _BY_NUMBER[number] = _BY_NAME[name] = self

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of the values. Strings and handles are Python objects."""
        if self.kind == "quantized":  # a record of one integer, as TensorFlow has it in NumPy
            return np.dtype([(self.name, self.name.removeprefix("q"))])
        if self is bfloat16:
            import ml_dtypes  # It can take longer to import than all else together.

            scalar_type: type[np.generic] = ml_dtypes.bfloat16
            return np.dtype(scalar_type)
        return np.dtype(object if self.kind in ("string", "handle") else self.name)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, DType):
            return self is other
        try:
            return self is as_dtype(other)
        except InvalidArgumentError:
            return False

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)


DTypeLike: TypeAlias = DType | str | type | np.dtype[Any]

float32 = DType("float32", 1, "float")
float64 = DType("float64", 2, "float")
int32 = DType("int32", 3, "int")
uint8 = DType("uint8", 4, "int")
int16 = DType("int16", 5, "int")
int8 = DType("int8", 6, "int")
string = DType("string", 7, "string")
complex64 = DType("complex64", 8, "complex")
int64 = DType("int64", 9, "int")
bool_ = DType("bool", 10, "bool")
qint8 = DType("qint8", 11, "quantized")
quint8 = DType("quint8", 12, "quantized")
qint32 = DType("qint32", 13, "quantized")
bfloat16 = DType("bfloat16", 14, "float")
qint16 = DType("qint16", 15, "quantized")
quint16 = DType("quint16", 16, "quantized")
uint16 = DType("uint16", 17, "int")
complex128 = DType("complex128", 18, "complex")
float16 = DType("float16", 19, "float")
resource = DType("resource", 20, "handle")
variant = DType("variant", 21, "handle")
uint32 = DType("uint32", 22, "int")
uint64 = DType("uint64", 23, "int")

# TensorFlow's spellings, which differ from NumPy's meaning of "float" and "int".
_ALIASES: dict[object, DType] = {
    "float": float32,
    "double": float64,
    "half": float16,
    float: float32,
    int: int32,
}


def from_number(number: int) -> DType | None:
    """The dtype that has this number in files, if asyncgraph knows it."""
    return _BY_NUMBER.get(number)


def named(name: str) -> DType | None:
    """The dtype that has exactly this name."""
    return _BY_NAME.get(name)


def as_dtype(like: Any) -> DType:
    """The dtype that a name, a NumPy dtype or a Python type stands for."""
    if isinstance(like, DType):
        return like
    found = None
    if isinstance(like, str | type):
        found = _BY_NAME.get(like) or _ALIASES.get(like)  # type: ignore[arg-type]
    if found is None and isinstance(like, type | np.dtype):
        numpy_dtype = np.dtype(like)
        found = string if numpy_dtype.kind in "OSUT" else _BY_NAME.get(numpy_dtype.name)
        if numpy_dtype.names and (field := _BY_NAME.get(numpy_dtype.names[0])):
            found = field if field.kind == "quantized" and field.dtype == numpy_dtype else None
    if found is None:
        known = ", ".join(_BY_NAME)
        raise InvalidArgumentError(f"{like!r} is not a dtype; choose from {known}")
    return found
