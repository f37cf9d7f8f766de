"""The requests and answers of the Open Inference Protocol over gRPC."""

import functools
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from asyncgraph._protos import inference_pb2 as protos
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError, NotFoundError
from asyncgraph.formats.messages import parse_request
from asyncgraph.formats.serving import inference_tensors as tensors
from asyncgraph.formats.serving.messages import ModelSpec
from asyncgraph.shapes import MAX_RANK

_FINAL = "triton_final_response"
_VERSION = re.compile("[0-9]{1,18}")
_LISTS = {  # The 16-bit floats have none.
    "BOOL": "bools",
    **dict.fromkeys(["INT8", "INT16", "INT32"], "ints"),
    "INT64": "longs",
    **dict.fromkeys(["UINT8", "UINT16", "UINT32"], "unsigned_ints"),
    "UINT64": "unsigned_longs",
    "FP32": "floats",
    "FP64": "doubles",
    "BYTES": "strings",
}
_TYPE_NUMBERS = {
    name: i for i, name in enumerate([tensors.NO_DATATYPE, *tensors.DATATYPES.values()])
}


class InferRequest:
    """Its tensors are decoded only on demand, as the request may be refused first."""

    def __init__(self, data: bytes) -> None:
        self._proto = parse_request(protos.InferRequest, data)
        self.id = self._proto.id
        self.size = len(data)

    @property
    def spec(self) -> ModelSpec:
        proto = self._proto
        signature = proto.parameters.get(tensors.SIGNATURE_PARAMETER)
        if signature is not None and not signature.HasField("text"):
            raise InvalidArgumentError(f"{tensors.SIGNATURE_PARAMETER!r} must be a string")
        spec = model_spec(proto.model_name, proto.model_version)
        return spec if signature is None else spec._replace(signature=signature.text)

    def outputs(self) -> list[str]:
        for each in self._proto.outputs:
            tensors.require_supported(each.parameters, f"the output {tensors.brief(each.name)}")
        return [each.name for each in self._proto.outputs]

    def inputs(self) -> Iterator[tensors.GivenInput]:
        tensors.require_supported(self._proto.parameters, "the request")
        inputs, raw = self._proto.inputs, self._proto.raw_contents
        for position, each in enumerate(inputs):
            tensors.require_supported(each.parameters, f"the input {tensors.brief(each.name)}")
            elements = functools.partial(self._elements, position)
            yield tensors.GivenInput(each.name, each.datatype, each.shape[: MAX_RANK + 1], elements)
        if len(raw) > len(inputs):
            raise InvalidArgumentError(f"{len(inputs)} inputs have {len(raw)} raw contents")

    def _elements(self, position: int, dtype: DType) -> np.ndarray | Iterator[Any]:
        contents, raw = self._proto.inputs[position].contents, self._proto.raw_contents
        used = {field.name: values for field, values in contents.ListFields()}
        if raw:
            if used or position >= len(raw):
                raise InvalidArgumentError(
                    "if one input has raw contents, all must have only those"
                )
            return tensors.elements_of(raw[position], dtype)
        values: Iterable[Any] = used.pop(_LISTS.get(datatype := tensors.DATATYPES[dtype], ""), ())
        if used:
            raise InvalidArgumentError(f"its contents are in a list that is not for {datatype}")
        return iter(values)


def model_spec(name: str, version: str | None) -> ModelSpec:
    if version and not _VERSION.fullmatch(version):
        raise NotFoundError(f"there is no version {reprlib.repr(version)}; versions are numbers")
    return ModelSpec(name, int(version) if version else None)


def decode_question(data: bytes) -> ModelSpec:
    proto = parse_request(protos.ModelQuestion, data)
    return model_spec(proto.name, proto.version)


def encode_yes_or_no(value: bool) -> bytes:
    return protos.YesOrNo(value=value).SerializeToString()


def encode_server_description(fields: Mapping[str, Any]) -> bytes:
    """This and the next two take the JSON form."""
    return protos.ServerDescription(**fields).SerializeToString()


def encode_model_description(fields: Mapping[str, Any]) -> bytes:
    return protos.ModelDescription(**fields).SerializeToString()


def encode_model_configuration(description: Mapping[str, Any]) -> bytes:
    proto = protos.ModelConfiguration()
    config = proto.config
    config.name, config.platform = description["name"], description["platform"]
    for key, add in (("inputs", config.input.add), ("outputs", config.output.add)):
        for each in description[key]:
            add(name=each["name"], data_type=_TYPE_NUMBERS[each["datatype"]], dims=each["shape"])
    return proto.SerializeToString()


def encode_response(spec: ModelSpec, id: str, outputs: Mapping[str, np.ndarray]) -> bytes:
    proto = protos.InferResponse()
    _fill_response(proto, spec, id, outputs)
    return proto.SerializeToString()


def encode_streamed(
    spec: ModelSpec, id: str, outputs: Mapping[str, np.ndarray], is_final: bool
) -> bytes:
    proto = protos.StreamedInferResponse()
    _fill_response(proto.response, spec, id, outputs)
    proto.response.parameters[_FINAL].flag = is_final
    return proto.SerializeToString()


def encode_streamed_error(id: str, message: str) -> bytes:
    proto = protos.StreamedInferResponse(error_message=message, response={"id": id})
    proto.response.parameters[_FINAL].flag = True
    return proto.SerializeToString()


def _fill_response(
    proto: protos.InferResponse, spec: ModelSpec, id: str, outputs: Mapping[str, np.ndarray]
) -> None:
    proto.model_name, proto.model_version, proto.id = spec.name, str(spec.version), id
    for key, value in outputs.items():
        proto.outputs.add(name=key, datatype=tensors.datatype_of(key, value), shape=value.shape)
        proto.raw_contents.append(tensors.bytes_of(value))
