"""Signatures: a model's inputs and outputs by key."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np

from asyncgraph import dtypes
from asyncgraph._protos import meta_graph_pb2 as protos
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats.tensors import TensorDecoder, decode_shape, encode_shape, encode_tensor
from asyncgraph.shapes import Shape, format_shape

PREDICT_METHOD = "tensorflow/serving/predict"
CLASSIFY_METHOD = "tensorflow/serving/classify"
REGRESS_METHOD = "tensorflow/serving/regress"

_REFERENCE_OFFSET = 100  # by which the number of a variable's dtype differs from its value's


class SparseValue(NamedTuple):
    """A sparse tensor: the positions of its elements, one row each, their values, and its shape."""

    indices: Any
    values: Any
    dense_shape: Any


class TensorInfo(NamedTuple):
    """`tensors` has one name, or those of the parts of a `SparseValue` or another composite.

    The shape is only advice: models are often fed others.
    """

    dtype: DType | None
    shape: Shape
    tensors: tuple[str, ...]
    kind: Literal["dense", "sparse", "composite"] = "dense"

    def __str__(self) -> str:
        text = f"{self.dtype or 'unknown'}{format_shape(self.shape)}"
        return text if self.kind == "dense" else f"{self.kind} {text}"


class Signature(NamedTuple):
    inputs: Mapping[str, TensorInfo]
    outputs: Mapping[str, TensorInfo]
    method: str
    defaults: Mapping[str, np.ndarray]  # for inputs that may be left out


def listed(keys: Iterable[object]) -> str:
    """For a message that says what there is to choose from."""
    return ", ".join(map(repr, keys)) or "none"


def decode_signature(proto: protos.SignatureDef, tensors: TensorDecoder) -> Signature:
    defaults = {}
    for key, tensor in proto.defaults.items():
        dtype = dtypes.from_number(tensor.dtype)
        if dtype is not None and dtype.kind != "handle":
            with suppress(InvalidArgumentError):  # A run then asks for the input.
                defaults[key] = tensors.decode_constant(tensor, dtype)
    return Signature(
        {key: _decode_info(proto.inputs[key]) for key in sorted(proto.inputs)},
        {key: _decode_info(proto.outputs[key]) for key in sorted(proto.outputs)},
        proto.method_name,
        defaults,
    )


def encode_signature(signature: Signature) -> protos.SignatureDef:
    """One whose inputs and outputs are all dense."""
    return protos.SignatureDef(
        inputs={key: _encode_info(info) for key, info in signature.inputs.items()},
        outputs={key: _encode_info(info) for key, info in signature.outputs.items()},
        method_name=signature.method,
        defaults={key: encode_tensor(value) for key, value in signature.defaults.items()},
    )


def _encode_info(info: TensorInfo) -> protos.TensorInfo:
    (name,) = info.tensors
    number: Any = info.dtype and info.dtype.number
    return protos.TensorInfo(name=name, dtype=number, tensor_shape=encode_shape(info.shape))


def _decode_info(proto: protos.TensorInfo) -> TensorInfo:
    dtype = dtypes.from_number(proto.dtype % _REFERENCE_OFFSET)
    shape = decode_shape(proto.tensor_shape) if proto.HasField("tensor_shape") else None
    if proto.HasField("coo_sparse"):
        sparse = proto.coo_sparse
        names = (
            sparse.indices_tensor_name,
            sparse.values_tensor_name,
            sparse.dense_shape_tensor_name,
        )
        return TensorInfo(dtype, shape, names, "sparse")
    if proto.HasField("composite_tensor"):
        parts = [_decode_info(each) for each in proto.composite_tensor.components]
        return TensorInfo(dtype, shape, tuple(n for p in parts for n in p.tensors), "composite")
    return TensorInfo(dtype, shape, (proto.name,))
