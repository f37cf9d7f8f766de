"""AttrValue, to and from the Python values described in `graph.attrs`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph._protos.node_pb2 import AttrValue, NameAttrList
from asyncgraph._protos.tensor_pb2 import TensorShapeProto
from asyncgraph.dtypes import DType
from asyncgraph.errors import GraphError, InvalidArgumentError, UnimplementedError, reworded
from asyncgraph.formats.tensors import TensorDecoder, decode_shape, encode_shape, encode_tensor
from asyncgraph.graph.attrs import AttrReference, FunctionAttr, Note, OpaqueAttr, ShapeAttr
from asyncgraph.graph.backend import Region

_CONTAINER_FIELDS = ("shape", "tensor", "func")
_PLAIN_TYPES = (int, float, str, tuple, DType, np.ndarray)
_STORED_TYPES = (*_PLAIN_TYPES, ShapeAttr, FunctionAttr, OpaqueAttr, Region)


class _UnusableError(Exception):
    """The value is well formed, but has no Python form here."""


def decode_attrs(protos: Mapping[str, AttrValue], tensors: TensorDecoder) -> dict[str, Any]:
    attrs = {}
    for key in sorted(protos):  # a protobuf map's own order changes from process to process
        try:
            attrs[key] = _decode(protos[key], tensors)
        except _UnusableError as unusable:
            attrs[key] = OpaqueAttr(str(unusable), protos[key].SerializeToString())
        except InvalidArgumentError as error:  # That is for a run that needs the node to raise.
            attrs[key] = OpaqueAttr(f"it {error}", protos[key].SerializeToString(), True)
        except GraphError as error:
            raise reworded(error, f"has an attribute {key!r} that {error}") from None
    return attrs


def encode_attrs(attrs: Mapping[str, Any], protos: Mapping[str, AttrValue]) -> None:
    """Fill in a protobuf map, which creates its entries as they are looked up."""
    for key, value in attrs.items():
        if isinstance(value, Note):
            continue
        proto = protos[key]
        if isinstance(value, OpaqueAttr):
            proto.ParseFromString(value.encoded)
        elif isinstance(value, tuple):
            proto.list.SetInParent()
            for field, item in map(_encode_item, value):
                getattr(proto.list, field).append(item)
        else:
            field, item = _encode_item(value)
            if field in _CONTAINER_FIELDS:
                getattr(proto, field).SetInParent()
                getattr(proto, field).CopyFrom(item)
            else:
                setattr(proto, field, item)


def has_file_form(value: Any) -> bool:
    return isinstance(value, _STORED_TYPES)


def _decode(proto: AttrValue, tensors: TensorDecoder) -> Any:
    field = proto.WhichOneof("value")
    if field is None:
        raise _UnusableError("an attribute with no value")
    if field == "placeholder":
        return AttrReference(proto.placeholder)
    if field != "list":
        return _decode_item(field, getattr(proto, field), tensors)
    filled = proto.list.ListFields()
    if len(filled) > 1:
        raise _UnusableError("a list of several kinds of value")
    return tuple(_decode_item(kind.name, item, tensors) for kind, items in filled for item in items)


def _decode_item(field: str, item: Any, tensors: TensorDecoder) -> Any:
    match field:
        case "s":
            return item.decode("utf-8", "surrogateescape")
        case "type":
            return _decode_dtype(item)
        case "shape":
            unusual = any(dim.name or dim.size < -1 for dim in item.dim)
            return ShapeAttr(decode_shape(item), item.SerializeToString() if unusual else None)
        case "tensor":
            dtype = _decode_dtype(item.dtype)
            if dtype.kind == "handle":
                raise _UnusableError(f"a tensor of dtype {dtype}")
            return tensors.decode_constant(item, dtype)
        case "func":
            return FunctionAttr(item.name, decode_attrs(item.attr, tensors))
    return item


def _decode_dtype(number: int) -> DType:
    dtype = dtypes.from_number(number)
    if dtype is None:
        raise _UnusableError(f"dtype number {number}")
    return dtype


def _encode_item(value: Any) -> tuple[str, Any]:
    match value:
        case bool():
            return "b", value
        case int():
            return "i", value
        case float():
            return "f", value
        case str():
            return "s", value.encode("utf-8", "surrogateescape")
        case DType():
            return "type", value.number
        case ShapeAttr(spelling=bytes() as spelling):
            return "shape", TensorShapeProto.FromString(spelling)
        case ShapeAttr():
            return "shape", encode_shape(value.dims)
        case np.ndarray():
            return "tensor", encode_tensor(value)
        case AttrReference():
            return "placeholder", value.name
        case FunctionAttr():
            function = NameAttrList(name=value.name)
            encode_attrs(value.attrs, function.attr)
            return "func", function
    raise UnimplementedError(
        f"holds a {type(value).__name__}, and no file holds code; register it with `ag.op`"
    )
