"""Tensors as JSON. Beyond the standard, it has `NaN`, `Infinity` and `{"b64": ...}` for bytes."""

import base64
import itertools
import json
import reprlib
from array import array as packed
from operator import countOf
from typing import Any

import numpy as np
import orjson

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.serving.conversion import take_turns
from asyncgraph.serving.rest.large_json import LargeList
from asyncgraph.shapes import MAX_RANK
from asyncgraph.values import to_value

_ELEMENTS_AT_ONCE = 1 << 16
_ACCEPTED: dict[str, frozenset[type]] = {
    "bool": frozenset({bool}),
    "int": frozenset({int, float}),
    "quantized": frozenset({int, float}),
    "float": frozenset({int, float}),
    "complex": frozenset({int, float}),
    "string": frozenset({str, dict}),
}


def to_json(value: Any) -> bytes:
    """`value` may hold what `encode_tensor` gives."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def valid_text(text: str) -> str:
    """A request's JSON can hold half of a surrogate pair, which ours cannot."""
    return text.encode(errors="backslashreplace").decode()


def encode_error(message: str, **more: int) -> bytes:
    return to_json({"error": valid_text(message), **more})


def is_b64(value: Any) -> bool:
    return type(value) is dict and len(value) == 1 and type(value.get("b64")) is str


def decode_bytes(item: Any) -> bytes:
    try:
        if type(item) is str:
            return item.encode()
        if is_b64(item):  # in either alphabet, padded or not
            text = "".join(item["b64"].split()).rstrip("=")
            return base64.b64decode(text + "=" * (-len(text) % 4), "-_", validate=True)
    except ValueError:
        kind = "Unicode" if type(item) is str else "base64"
        raise InvalidArgumentError(f"{reprlib.repr(item)} is not valid {kind}") from None
    raise InvalidArgumentError(f"{reprlib.repr(item)} is not a string")


def decode_tensor(value: Any, dtype: DType | None) -> np.ndarray:
    """NumPy alone would take `true` for 1, and would make every string as long as the longest."""
    if dtype is dtypes.float32 and type(value) is list and len(value) == 1:
        row = value[0]  # One row of floats is the usual request, and cannot go wrong.
        if type(row) is list and countOf(map(type, row), float) == len(row):
            return np.ndarray((1, len(row)), np.float32, packed("f", row))
    if type(value) is LargeList:
        return joined([decode_tensor(part, dtype) for part in value.parts()])
    if type(value) is list and len(value) == 1 and type(value[0]) is LargeList:
        return _with_first_axis(decode_tensor(value[0], dtype))
    shape, items, kinds = _flattened(value)
    if dtype is None or dtype.kind not in _ACCEPTED:
        raise InvalidArgumentError("it has no dtype that JSON can give")
    if not kinds <= _ACCEPTED[dtype.kind]:
        wrong = next(item for item in items if type(item) not in _ACCEPTED[dtype.kind])
        raise InvalidArgumentError(f"{_brief(wrong)} is not of type {dtype}")
    if dtype is dtypes.string:
        return np.fromiter(map(decode_bytes, items), object, len(items)).reshape(shape)
    if dtype is dtypes.float32 and int not in kinds:  # which is usual, and cannot go wrong
        return np.ndarray(shape, np.float32, packed("f", items))
    if dtype.kind in ("int", "quantized") and float in kinds:
        # An integer that is too long for 64 bits is parsed as a float, and may round into range.
        for item in items:
            if type(item) is float and abs(item) >= 2**53:
                raise InvalidArgumentError(f"{item} is not exact, or does not fit in {dtype}")
    return np.reshape(to_value(items, dtype), shape)


def joined(parts: list[np.ndarray]) -> np.ndarray:
    """Those of one list."""
    if len({part.shape[1:] for part in parts}) > 1:
        raise InvalidArgumentError("its lists are ragged")
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def _with_first_axis(array: np.ndarray) -> np.ndarray:
    if array.ndim == MAX_RANK:
        raise InvalidArgumentError("its lists are nested too deeply")
    return array[np.newaxis]


def encode_tensor(array: np.ndarray, *, as_b64: bool = False) -> Any:
    """Each float gets the fewest digits that give it back."""
    take_turns()
    if array.size > _ELEMENTS_AT_ONCE:
        return orjson.Fragment(_text_in_parts(array, as_b64))
    if array.dtype.char not in "fd?bhilqBHILQ":
        dtype = dtypes.as_dtype(array.dtype)
        if dtype is dtypes.string:
            strings = np.fromiter(
                (encode_bytes(it, as_b64) for it in array.ravel()), object, array.size
            )
            return strings.reshape(array.shape).tolist()
        if dtype.kind == "complex":
            raise InvalidArgumentError("JSON has no complex numbers; ask for them by gRPC")
        array = array.astype(np.float32) if dtype.kind == "float" else array.view(array.dtype[0])
    if not array.size:
        return array.tolist()
    text = to_json(np.ascontiguousarray(array) if array.ndim else array[()])
    if b"n" in text:  # Each `null` stands for a float that is not finite.
        words = [json.dumps(each).encode() for each in array[~np.isfinite(array)].tolist()]
        text = b"".join(map(bytes.__add__, text.split(b"null"), [*words, b""]))
    return orjson.Fragment(text)


def _text_in_parts(array: np.ndarray, as_b64: bool) -> bytes:
    """One call for all of it would keep the interpreter's lock from the event loop."""
    rows = max(_ELEMENTS_AT_ONCE * len(array) // array.size, 1)
    if rows == 1:
        parts = [to_json(encode_tensor(row, as_b64=as_b64)) for row in array]
    else:
        runs = (array[start : start + rows] for start in range(0, len(array), rows))
        parts = [to_json(encode_tensor(each, as_b64=as_b64))[1:-1] for each in runs]
    parts[0] = b"[" + parts[0]
    parts[-1] += b"]"
    return b",".join(parts)


def encode_bytes(data: bytes, as_b64: bool = False) -> str | dict[str, str]:
    """What is not UTF-8 always goes as base64, since no JSON string could hold it."""
    if not as_b64:
        try:
            return data.decode()
        except UnicodeDecodeError:
            pass
    return {"b64": base64.b64encode(data).decode()}


def _flattened(value: Any) -> tuple[list[int], list[Any], set[type]]:
    """The shape of nested lists, their items, and the types of those."""
    shape: list[int] = []
    items = [value]
    while list in (kinds := set(map(type, items))):
        if len(kinds) > 1 or len(lengths := set(map(len, items))) > 1:
            raise InvalidArgumentError(f"its lists are ragged along axis {len(shape)}")
        if len(shape) == MAX_RANK:
            raise InvalidArgumentError("its lists are nested too deeply")
        shape += lengths
        items = items[0] if len(items) == 1 else list(itertools.chain.from_iterable(items))
    return shape, items, kinds


def _brief(item: Any) -> str:
    return json.dumps(item) if item is None or type(item) is bool else reprlib.repr(item)
