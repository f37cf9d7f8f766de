"""Reading numbers from text, in TensorFlow's syntax rather than Python's."""

import re
from collections.abc import Iterable

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.ops._strings import shown
from asyncgraph.values import Value

_INTEGER = re.compile(rb"\s*([+-]?)(?=\d)0*+(\d{0,20})\s*")
_HEXADECIMAL = re.compile(rb"\s*[+-]?0[xX]")


def parsed(texts: Iterable[bytes], dtype: DType) -> Value:
    """A vector of what each text spells: itself, if `dtype` is string."""
    if dtype.kind == "string":
        return np.fromiter(texts, object)
    if dtype.kind == "float":
        return np.fromiter(map(_float, texts), np.float64).astype(dtype.dtype)
    limits = np.iinfo(dtype.dtype)
    low, high = limits.min, limits.max

    def integer(text: bytes) -> int:
        if match := _INTEGER.fullmatch(text):
            number = int(match[1] + (match[2] or b"0"))
            if low <= number <= high and (low or match[1] != b"-"):
                return number
        raise InvalidArgumentError(f"cannot read {shown(text)} as {dtype}")

    return np.fromiter(map(integer, texts), dtype.dtype)


def _float(text: bytes) -> float:
    try:
        if _HEXADECIMAL.match(text):
            return float.fromhex(text.decode("ascii"))
        if b"_" not in text:
            return float(text)
    except OverflowError:
        return -np.inf if text.lstrip().startswith(b"-") else np.inf
    except ValueError:
        pass
    raise InvalidArgumentError(f"cannot read {shown(text)} as a number")
