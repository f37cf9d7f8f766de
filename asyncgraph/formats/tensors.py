"""TensorProto and TensorShapeProto."""

import contextlib
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from asyncgraph import dtypes
from asyncgraph._protos.tensor_pb2 import TensorProto, TensorShapeProto
from asyncgraph.dtypes import DType
from asyncgraph.errors import DataLossError, InvalidArgumentError, ResourceExhaustedError
from asyncgraph.formats.binary import read_varints, varint
from asyncgraph.limits import Limits, limit_error
from asyncgraph.shapes import MAX_RANK, Shape, format_shape

_IMPOSSIBLE_SHAPE = "has a shape that no value can have"

# The field that lists a dtype's values, and the NumPy type whose bytes make up those values.
_LISTS: dict[DType, tuple[str, Any]] = {
    dtypes.bool_: ("bool_val", np.bool_),
    dtypes.int8: ("int_val", np.int8),
    dtypes.int16: ("int_val", np.int16),
    dtypes.int32: ("int_val", np.int32),
    dtypes.int64: ("int64_val", np.int64),
    dtypes.uint8: ("int_val", np.uint8),
    dtypes.uint16: ("int_val", np.uint16),
    dtypes.uint32: ("uint32_val", np.uint32),
    dtypes.uint64: ("uint64_val", np.uint64),
    dtypes.qint8: ("int_val", np.int8),
    dtypes.qint16: ("int_val", np.int16),
    dtypes.qint32: ("int_val", np.int32),
    dtypes.quint8: ("int_val", np.uint8),
    dtypes.quint16: ("int_val", np.uint16),
    dtypes.float16: ("half_val", np.uint16),
    dtypes.bfloat16: ("half_val", np.uint16),
    dtypes.float32: ("float_val", np.float32),
    dtypes.float64: ("double_val", np.float64),
    dtypes.complex64: ("scomplex_val", np.float32),
    dtypes.complex128: ("dcomplex_val", np.float64),
    dtypes.string: ("string_val", object),
}


def decode_shape(proto: TensorShapeProto) -> Shape:
    if proto.unknown_rank:
        return None
    return tuple(dim.size if dim.size >= 0 else None for dim in proto.dim)


def encode_shape(shape: Shape) -> TensorShapeProto:
    if shape is None:
        return TensorShapeProto(unknown_rank=True)
    sizes = (-1 if size is None else size for size in shape)
    return TensorShapeProto(dim=[TensorShapeProto.Dim(size=size) for size in sizes])


class TensorDecoder:
    """Decodes the tensors of one file into read-only arrays, within the limits."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._limit = limits.max_constant_bytes
        self._padded_bytes = 0

    def decode(self, proto: TensorProto, dtype: DType) -> np.ndarray:
        """A tensor that was sent as data, of which no value may be lost."""
        if proto.tensor_shape.unknown_rank:
            raise InvalidArgumentError(_IMPOSSIBLE_SHAPE)
        if len(proto.scomplex_val) % 2 or len(proto.dcomplex_val) % 2:
            raise InvalidArgumentError("has a complex number with no imaginary part")
        shape = _sizes_of(proto)
        values = self._values(proto, dtype, shape)
        if len(values) > math.prod(shape):
            raise InvalidArgumentError(
                f"has {len(values)} values, too many for the shape {format_shape(shape)}"
            )
        return self._padded(values, dtype, shape)

    def decode_constant(self, proto: TensorProto, dtype: DType) -> np.ndarray:
        """A tensor of a graph. TensorFlow writes values that do not fit, and then ignores them."""
        shape = _sizes_of(proto)
        if count := math.prod(shape):
            return self._padded(self._values(proto, dtype, shape)[:count], dtype, shape)
        try:
            return np.broadcast_to(np.empty(shape, dtype.dtype), shape)
        except ValueError:  # NumPy cannot count the strides of [0, 2**62].
            raise InvalidArgumentError(_IMPOSSIBLE_SHAPE) from None

    def _values(self, proto: TensorProto, dtype: DType, shape: tuple[int, ...]) -> np.ndarray:
        # Zeros are skipped, as one sum would turn [0, 2**40] into a tensor of that size.
        declared_bytes = math.prod(size for size in shape if size) * dtype.dtype.itemsize
        if declared_bytes > self._limit:
            raise self._too_large(
                f"declares {declared_bytes:,} bytes, {dtype}{format_shape(shape)}"
            )
        if content := proto.tensor_content:
            return _from_content(content, dtype, math.prod(shape))
        return _from_list(proto, dtype)

    def _padded(self, values: np.ndarray, dtype: DType, shape: tuple[int, ...]) -> np.ndarray:
        count = math.prod(shape)
        if len(values) == 0 and count:
            values = np.full(1, b"" if dtype is dtypes.string else 0, dtype.dtype)
        elif 1 < len(values) < count:
            self._padded_bytes += count * dtype.dtype.itemsize
            if self._padded_bytes > self._limit:
                raise self._too_large(f"brings padded constants to {self._padded_bytes:,} bytes")
            values = np.pad(values, (0, count - len(values)), mode="edge")
        values.setflags(write=False)
        # One value, however often repeated, takes no memory.
        return values.reshape(shape) if len(values) == count else np.broadcast_to(values, shape)

    def _too_large(self, complaint: str) -> ResourceExhaustedError:
        return limit_error(self.limits, "max_constant_bytes", complaint)


def encode_tensor(array: np.ndarray) -> TensorProto:
    dtype = dtypes.as_dtype(array.dtype)
    proto = _empty_proto(dtype, array.shape)
    field, part_type = _LISTS[dtype]
    is_one_value = array.size == 1 or (array.size > 1 and not any(array.strides))
    first = np.ravel(array[(slice(1),) * array.ndim + (...,)])  # The rest may be huge padding.
    if dtype is dtypes.string:
        proto.string_val.extend(first if is_one_value else array.ravel())
    elif is_one_value and not _has_odd_nan(first, dtype):
        getattr(proto, field).extend(first.view(part_type).tolist())
    else:
        proto.tensor_content = array.tobytes()
    return proto


def list_elements(array: np.ndarray, proto: TensorProto) -> None:
    """Fill in `proto` with every element in its dtype's list, where many clients look for them."""
    dtype = dtypes.as_dtype(array.dtype)
    proto.CopyFrom(_empty_proto(dtype, array.shape))
    field, part_type = _LISTS[dtype]
    if part_type in (np.float32, np.float64):  # On the wire, such a list is just its bytes.
        tag = TensorProto.DESCRIPTOR.fields_by_name[field].number << 3 | 2
        proto.MergeFromString(varint(tag) + varint(array.nbytes) + array.tobytes())
    elif dtype is dtypes.string:
        proto.string_val.extend(array.ravel().tolist())
    else:
        getattr(proto, field).extend(array.ravel().view(part_type).tolist())


def pack_elements(array: np.ndarray, proto: TensorProto) -> None:
    """Fill in `proto` with the array's bytes, which is quicker to read. Strings are listed."""
    if array.dtype.hasobject:
        list_elements(array, proto)
    else:
        proto.CopyFrom(_empty_proto(dtypes.as_dtype(array.dtype), array.shape))
        proto.tensor_content = array.tobytes()


def tensor_to_bytes(array: np.ndarray, *, packs_strings: bool = False) -> bytes:
    """A TensorProto with every element, byte for byte as TensorFlow serialises one."""
    dtype = dtypes.as_dtype(array.dtype)
    proto = _empty_proto(dtype, array.shape)
    if dtype is dtypes.string and packs_strings:
        proto.tensor_content = b"".join([*map(varint, map(len, array.ravel())), *array.ravel()])
    elif dtype is dtypes.string:
        proto.string_val.extend(array.ravel())
    else:
        proto.tensor_content = array.tobytes()
    return proto.SerializeToString()


def tensor_from_bytes(data: bytes, dtype: DType) -> np.ndarray:
    try:
        proto = TensorProto.FromString(data)
    except DecodeError:
        raise InvalidArgumentError("has a string that is not a serialised tensor") from None
    if proto.dtype != dtype.number:
        found = dtypes.from_number(proto.dtype) or "no known dtype"
        raise InvalidArgumentError(f"needs a serialised tensor of {dtype}, not one of {found}")
    return TensorDecoder(Limits()).decode(proto, dtype)


def cut_strings(data: bytes, start: int, lengths: Sequence[int]) -> np.ndarray:
    """A vector of the strings that lie end to end in `data`."""
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=start))
    return np.fromiter((data[begin:end] for begin, end in bounds), object, len(lengths))


def _sizes_of(proto: TensorProto) -> tuple[int, ...]:
    shape = tuple(dim.size for dim in proto.tensor_shape.dim)
    if min(shape, default=0) < 0 or len(shape) > MAX_RANK:
        raise InvalidArgumentError(_IMPOSSIBLE_SHAPE)
    return shape


def _empty_proto(dtype: DType, shape: Shape) -> TensorProto:
    return TensorProto(dtype=dtype.number, tensor_shape=encode_shape(shape))  # type: ignore[arg-type]


def _has_odd_nan(one: np.ndarray, dtype: DType) -> bool:
    """Whether it is a NaN with bits of its own, which a list in the text form would lose."""
    is_nan = dtype.kind in ("float", "complex") and bool(np.isnan(one).any())
    return is_nan and one.tobytes() != np.full(1, np.nan, one.dtype).tobytes()


def _from_list(proto: TensorProto, dtype: DType) -> np.ndarray:
    field, part_type = _LISTS[dtype]
    items = list(getattr(proto, field))
    if dtype is dtypes.string:
        return np.array(items, dtype=object)
    if dtype.kind == "complex" and len(items) % 2:
        items.pop()
    wide_type = np.int32 if field in ("int_val", "half_val") else part_type
    return np.array(items, wide_type).astype(part_type, copy=False).view(dtype.dtype).copy()


def _from_content(content: bytes, dtype: DType, count: int) -> np.ndarray:
    if dtype is dtypes.string:
        return _unpack_strings(content, count)
    needed = count * dtype.dtype.itemsize
    if len(content) != needed:
        raise InvalidArgumentError(f"has {len(content)} bytes where its shape needs {needed}")
    return np.frombuffer(content, dtype.dtype)


def _unpack_strings(content: bytes, count: int) -> np.ndarray:
    """All the lengths come first, as varints, and then all the bytes."""
    with contextlib.suppress(DataLossError):
        lengths, position = read_varints(content, count)
        if position + sum(lengths) == len(content):
            return cut_strings(content, position, lengths)
    raise InvalidArgumentError("has packed strings whose lengths do not add up")
