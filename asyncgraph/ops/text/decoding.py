"""Tensors from the bytes of strings and files, and back."""

import base64
import re

import numpy as np

from asyncgraph.costs import HEAVY
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats import files
from asyncgraph.formats.tensors import tensor_from_bytes, tensor_to_bytes
from asyncgraph.graph.context import KernelContext
from asyncgraph.graph.registry import Trait
from asyncgraph.graph.signature import BOOL, NUMBER, REAL
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import elementwise, over_last_axes
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import DATA, unwrapped
from asyncgraph.ops._rules import host_size, same_shape, scalar, with_rank
from asyncgraph.ops.text._strings import CALL_COST, listed, mapped, require_room, shown
from asyncgraph.shapes import Shape, element_count
from asyncgraph.values import Value

_EACH = "input: string -> output: string"
_BASE64 = re.compile(rb"[-\w]*+={0,2}")


@op("EncodeBase64", _EACH, shape=same_shape, cost=3 * CALL_COST, batch=elementwise)
def encode_base64(input: Value, *, pad: bool = False) -> Value:
    """Each string in the web-safe form of base64, which has `-` and `_` for `+` and `/`."""
    return mapped(lambda data: base64.urlsafe_b64encode(data).rstrip(b"" if pad else b"="), input)


def _from_base64(text: bytes) -> bytes:
    digits = text.rstrip(b"=")
    if not _BASE64.fullmatch(text) or len(digits) % 4 == 1 or (digits != text and len(text) % 4):
        raise InvalidArgumentError(f"needs web-safe base64, not {shown(text)}")
    return base64.urlsafe_b64decode(digits + b"==")


@op("DecodeBase64", _EACH, shape=same_shape, cost=5 * CALL_COST, batch=elementwise)
def decode_base64(input: Value) -> Value:
    """Undo `encode_base64`, with or without its padding."""
    return mapped(_from_base64, input)


def _count_in(size: int, dtype: DType) -> int:
    count, spare = divmod(size, dtype.dtype.itemsize)
    if spare:
        raise InvalidArgumentError(f"cannot cut {size} bytes into elements of {dtype}")
    return count


def _numbers(data: bytes, dtype: DType, little_endian: bool) -> Value:
    if dtype.kind == "bool":
        return np.frombuffer(data, np.uint8) != 0
    if little_endian:
        return np.frombuffer(data, dtype.dtype)
    part_size = dtype.dtype.itemsize // (2 if dtype.kind == "complex" else 1)
    return np.frombuffer(data, f"u{part_size}").byteswap().view(dtype.dtype)


def _raw_shape(strings: TensorSpec) -> Shape:
    return None if strings.shape is None else (*strings.shape, None)


@op(
    "DecodeRaw",
    "bytes: string -> output: out_type",
    out_type=NUMBER | BOOL,
    shape=_raw_shape,
    sized_by_data=True,
)
def decode_raw(strings: Value, *, out_type: DType, little_endian: bool = True) -> Value:
    """The bytes of each string as numbers, along a new last axis. All must have one length."""
    rows = listed(strings)
    sizes = sorted(set(map(len, rows))) or [0]
    if len(sizes) > 1:
        raise InvalidArgumentError(f"needs strings of one length, not {sizes[0]} and {sizes[-1]}")
    shape = (*strings.shape, _count_in(sizes[0], out_type))
    return _numbers(b"".join(rows), out_type, little_endian).reshape(shape)


def _padded_shape(input_bytes: TensorSpec, fixed_length: TensorSpec, *, out_type: DType) -> Shape:
    size, count = host_size(fixed_length, "fixed_length", least=1), None
    if size is not None:
        require_room(size * (element_count(input_bytes.shape) or 0))
        count = _count_in(size, out_type)
    return None if input_bytes.shape is None else (*input_bytes.shape, count)


@op(
    "DecodePaddedRaw",
    "input_bytes: string, host fixed_length: int32 -> output: out_type",
    out_type=REAL,
    shape=_padded_shape,
    cost=0.2,
    batch=over_last_axes(0),
)
def decode_padded_raw(
    input_bytes: Value, fixed_length: int, *, out_type: DType, little_endian: bool = True
) -> Value:
    """Like `decode_raw`, once each string is cut, or padded with zeros, to `fixed_length` bytes."""
    data = b"".join([row[:fixed_length].ljust(fixed_length, b"\0") for row in listed(input_bytes)])
    shape = (*input_bytes.shape, _count_in(fixed_length, out_type))
    return _numbers(data, out_type, little_endian).reshape(shape)


@op("SerializeTensor", "tensor: T -> serialized: string", T=DATA, shape=scalar, cost=0.2)
def serialize_tensor(tensor: Value) -> Value:
    """The tensor as the bytes of a TensorProto."""
    return tensor_to_bytes(np.asarray(tensor))


def _parsed_shape(serialized: TensorSpec) -> Shape:
    with_rank(serialized, 0, "serialized")
    return None


@op(
    "ParseTensor",
    "serialized: string -> output: out_type",
    out_type=DATA,
    shape=_parsed_shape,
    sized_by_data=True,
)
def parse_tensor(serialized: Value, *, out_type: DType) -> Value:
    """Undo `serialize_tensor`."""
    return unwrapped(tensor_from_bytes(serialized.item(), out_type))


def _read_shape(filename: TensorSpec) -> Shape:
    return with_rank(filename, 0, "filename")


@op(
    "ReadFile",
    "filename: string -> contents: string",
    shape=_read_shape,
    cost=HEAVY,
    stateful=True,
    traits=Trait.READS_FILE,
)
def read_file(filename: Value, *, context: KernelContext) -> Value:
    """All the bytes of a file, which the session must be allowed to read."""
    return unwrapped(files.read_file(context.files.for_reading(filename.item())))
