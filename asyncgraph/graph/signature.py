"""Op signatures, written as `"values: N * T, host axis: Tidx -> output: T"`.

An argument's type is a dtype (`bool`), a type attribute (`T`), a list of one type whose length
is an attribute (`N * T`), or a list whose types are an attribute (`*T`). One of three markers may
stand before its name:

- `ref`: the variable itself rather than its value.
- `host`: a few integers whose values decide the shapes, such as axes or sizes. The kernel gets
  them as Python numbers or lists.
- `optional`: an input list that may be empty, as it is if the node does not give its length.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from asyncgraph import dtypes
from asyncgraph.dtypes import DType

_ARG = re.compile(r"(?:(ref|host|optional) )?(\w+): (?:(\w+) \* |(\*))?(\w+)")


@dataclass(frozen=True, slots=True)
class Arg:
    name: str
    dtype: DType | None  # either this or `type_attr` is set
    type_attr: str | None
    count_attr: str | None
    is_mixed_list: bool
    is_ref: bool
    is_host: bool
    is_optional: bool

    @property
    def is_list(self) -> bool:
        return self.is_mixed_list or self.count_attr is not None


def parse_signature(text: str) -> tuple[tuple[Arg, ...], tuple[Arg, ...]]:
    """The inputs and the outputs."""
    inputs, outputs = (
        tuple(_parse_arg(arg.strip()) for arg in side.split(",") if arg.strip())
        for side in text.split("->")
    )
    return inputs, outputs


def _parse_arg(text: str) -> Arg:
    match = _ARG.fullmatch(text)
    if match is None:
        raise ValueError(f"cannot read the argument {text!r}")
    marker, name, count_attr, star, type_name = match.groups()
    dtype = dtypes.named(type_name)
    type_attr = None if dtype else type_name
    markers = marker == "ref", marker == "host", marker == "optional"
    return Arg(name, dtype, type_attr, count_attr, bool(star), *markers)


@dataclass(frozen=True)
class Types:
    """The dtypes that a type attribute allows (`None` for all), and its default."""

    allowed: tuple[DType, ...] | None = None
    default: DType | None = None

    def __or__(self, other: "Types") -> "Types":
        assert self.allowed is not None
        assert other.allowed is not None
        return Types(self.allowed + other.allowed)

    def allows(self, dtype: DType) -> bool:
        return self.allowed is None or dtype in self._allowed_set

    @cached_property
    def _allowed_set(self) -> frozenset[DType]:
        return frozenset(self.allowed or ())

    def defaulting_to(self, default: DType) -> "Types":
        return replace(self, default=default)


def only(*allowed: DType) -> Types:
    return Types(allowed)


ANY = Types()
BOOL = only(dtypes.bool_)
STRING = only(dtypes.string)
FLOAT = only(dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64)
COMPLEX = only(dtypes.complex64, dtypes.complex128)
SIGNED = only(dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64)
UNSIGNED = only(dtypes.uint8, dtypes.uint16, dtypes.uint32, dtypes.uint64)
INTEGER = SIGNED | UNSIGNED
REAL = FLOAT | INTEGER
NUMBER = REAL | COMPLEX
INDEX = only(dtypes.int32, dtypes.int64)
INDEX32 = INDEX.defaulting_to(dtypes.int32)
INDEX64 = INDEX.defaulting_to(dtypes.int64)
