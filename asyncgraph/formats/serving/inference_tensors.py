"""Tensors in the Open Inference Protocol, over REST and gRPC alike: their datatypes and bytes.

The complaints about a tensor have no subject, as `decode_inputs` adds the input's name.
"""

import itertools
import math
import reprlib
import struct
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError, reworded
from asyncgraph.formats.signatures import TensorInfo, listed
from asyncgraph.shapes import MAX_RANK, format_shape

SIGNATURE_PARAMETER = "signature_name"  # The protocol itself has one signature for each model.

DATATYPES = {  # in the order of their numbers in a model's configuration, from 1
    dtypes.as_dtype("bool"): "BOOL",
    **{dtypes.as_dtype(f"uint{bits}"): f"UINT{bits}" for bits in (8, 16, 32, 64)},
    **{dtypes.as_dtype(f"int{bits}"): f"INT{bits}" for bits in (8, 16, 32, 64)},
    **{dtypes.as_dtype(f"float{bits}"): f"FP{bits}" for bits in (16, 32, 64)},
    dtypes.string: "BYTES",
    dtypes.bfloat16: "BF16",
}
NO_DATATYPE = "INVALID"

_LENGTH = struct.Struct("<I")  # before each string
_ELEMENTS_AT_ONCE = 1 << 14
# Ignoring one of these parameters would change the answer.
_UNSUPPORTED = ("shared_memory_region", "classification", "sequence_id")


class GivenInput(NamedTuple):
    """As the request has it, so that only its name is sure to be of the right type."""

    name: str
    datatype: Any
    shape: Any
    elements: Callable[[DType], np.ndarray | Iterator[Any]]  # An array may have the whole shape.


def decode_inputs(
    given: Iterable[GivenInput], infos: Mapping[str, TensorInfo], pause: Callable[[], None]
) -> dict[str, np.ndarray]:
    """`pause` is called between the parts of a long conversion."""
    arrays = {}
    for each in given:
        try:
            if each.name not in infos:
                raise InvalidArgumentError(f"the signature has only {listed(infos)}")
            if each.name in arrays:
                raise InvalidArgumentError("it is given twice")
            arrays[each.name] = _decode(each, infos[each.name].dtype, pause)
        except InvalidArgumentError as error:
            raise reworded(error, f"the input {brief(each.name)}: {error}") from None
    return arrays


def require_supported(parameters: Collection[str], subject: str) -> None:
    for key in _UNSUPPORTED:
        if key in parameters:
            raise InvalidArgumentError(f"the parameter {key!r} of {subject} is not supported")


def elements_of(data: bytes | memoryview, dtype: DType) -> np.ndarray | Iterator[bytes]:
    if dtype is dtypes.string:
        return _strings_in(data)
    if len(data) % dtype.dtype.itemsize:
        raise InvalidArgumentError(f"{len(data):,} bytes are no whole number of {DATATYPES[dtype]}")
    if dtype.kind == "bool":  # NumPy would misread any byte but 0 and 1.
        return np.frombuffer(data, np.uint8).astype(bool)
    return np.require(np.frombuffer(data, dtype.dtype), requirements="A")


def bytes_of(array: np.ndarray) -> bytes:
    if array.dtype.hasobject:
        return b"".join([_LENGTH.pack(len(each)) + each for each in array.ravel()])
    return array.tobytes()


def datatype_of(key: str, output: np.ndarray) -> str:
    if (dtype := dtypes.as_dtype(output.dtype)) not in DATATYPES:
        raise InvalidArgumentError(f"the output {key!r} is {dtype}, which this protocol lacks")
    return DATATYPES[dtype]


def _decode(given: GivenInput, dtype: DType | None, pause: Callable[[], None]) -> np.ndarray:
    if dtype is None or dtype not in DATATYPES:
        raise InvalidArgumentError(f"it is {dtype or 'of no dtype'}, which this protocol lacks")
    if given.datatype != DATATYPES[dtype]:
        raise InvalidArgumentError(
            f"its datatype is {DATATYPES[dtype]}, not {reprlib.repr(given.datatype)}"
        )
    shape = given.shape
    is_list = type(shape) is list and len(shape) <= MAX_RANK
    if not (is_list and all(type(size) is int and 0 <= size < 2**63 for size in shape)):
        raise InvalidArgumentError(f"{reprlib.repr(shape)} is not a shape")
    array, text = given.elements(dtype), format_shape(tuple(shape))
    if not isinstance(array, np.ndarray):
        # One more than fits is enough to refuse them.
        wanted = itertools.islice(array, min(math.prod(shape), 2**62) + 1)
        array = _gathered(wanted, dtype, pause)
        if array.size > math.prod(shape):
            raise InvalidArgumentError(f"its shape is {text}, but it has more elements")
    if array.ndim > 1 and list(array.shape) != shape[: array.ndim]:
        raise InvalidArgumentError(f"its shape is {text}, but its data {format_shape(array.shape)}")
    if array.size != math.prod(shape):
        raise InvalidArgumentError(f"its shape is {text}, but it has {array.size:,} elements")
    try:
        return array.reshape(shape)
    except ValueError:  # NumPy cannot count the strides of [0, 2**62].
        raise InvalidArgumentError(f"the shape {text} is too large") from None


def _gathered(elements: Iterator[Any], dtype: DType, pause: Callable[[], None]) -> np.ndarray:
    parts: list[np.ndarray] = []
    while not parts or len(parts[-1]) == _ELEMENTS_AT_ONCE:
        pause()
        try:
            parts.append(np.fromiter(itertools.islice(elements, _ELEMENTS_AT_ONCE), dtype.dtype))
        except OverflowError:
            raise InvalidArgumentError(f"a value does not fit in {DATATYPES[dtype]}") from None
    return np.concatenate(parts)


def _strings_in(data: bytes | memoryview) -> Iterator[bytes]:
    stop = 0
    while stop < len(data):
        start = stop + _LENGTH.size
        if start > len(data) or (stop := start + _LENGTH.unpack_from(data, stop)[0]) > len(data):
            raise InvalidArgumentError("the length of a string passes the end of its data")
        yield bytes(data[start:stop])


def brief(name: str) -> str:
    """`reprlib` would also cut a real name, such as `serving_default_attention_mask:0`."""
    return repr(name[:200])
