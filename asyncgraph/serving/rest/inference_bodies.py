"""The bodies of the Open Inference Protocol: JSON, and after it any tensors that are binary."""

import functools
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats.serving import inference_tensors as tensors
from asyncgraph.formats.serving.inference_tensors import GivenInput
from asyncgraph.formats.serving.messages import ModelSpec
from asyncgraph.serving.rest.json_values import decode_tensor, encode_tensor, to_json, valid_text
from asyncgraph.serving.rest.large_json import LargeList, parse_json, parts_of
from asyncgraph.serving.versions.servable import Arrays

T = TypeVar("T")

_SIZE = "binary_data_size"
_KINDS = {bool: "true or false", dict: "an object", str: "a string"}
_MAX_OUTPUTS = 100_000


class Asked(NamedTuple):
    """All of a request but its inputs."""

    id: str | None
    signature: str
    outputs: dict[str, bool]  # whether each is to be binary; with none listed, all are wanted
    is_binary: bool  # for those


def parse_request(body: bytes, json_length: bytes | None) -> tuple[Asked, Iterator[GivenInput]]:
    length = len(body)
    if json_length is not None:
        if not (json_length.isdigit() and len(json_length) < 19 and 0 < int(json_length) <= length):
            raise InvalidArgumentError(
                f"the header Inference-Header-Content-Length must be from 1 to {length:,}, "
                "the length of the body"
            )
        length = int(json_length)
    request = parse_json(body[:length])
    if type(request) is not dict or "inputs" not in request:
        raise InvalidArgumentError("the body must be a JSON object with 'inputs'")
    parameters: dict[str, Any] = _member(request, "parameters", {})
    tensors.require_supported(parameters, "the request")
    is_binary = _member(parameters, "binary_data_output", False)
    outputs: dict[str, bool] = {}
    for name, _, own in _tensors(request, "outputs"):
        outputs[name] = _member(own, "binary_data", is_binary)
        if len(outputs) > _MAX_OUTPUTS:
            raise InvalidArgumentError(f"the request lists over {_MAX_OUTPUTS:,} outputs")
    signature = _member(parameters, tensors.SIGNATURE_PARAMETER, "")
    asked = Asked(_member(request, "id", "") or None, signature, outputs, is_binary)
    return asked, _inputs(request, memoryview(body)[length:])


def encode_response(spec: ModelSpec, asked: Asked, outputs: Arrays) -> list[bytes]:
    """The JSON, and then each binary tensor."""
    entries, binary = [], []
    for key, value in outputs.items():
        entry: dict[str, Any] = {"name": key, "datatype": tensors.datatype_of(key, value)}
        entry["shape"] = value.shape
        if asked.outputs.get(key, asked.is_binary):
            binary.append(tensors.bytes_of(value))
            entry["parameters"] = {_SIZE: len(binary[-1])}
        else:
            entry["data"] = encode_tensor(value.ravel())
        entries.append(entry)
    answer = {"model_name": spec.name, "model_version": str(spec.version), "outputs": entries}
    if asked.id is not None:
        answer["id"] = valid_text(asked.id)
    return [to_json(answer), *binary]


def encode_configuration(description: Mapping[str, Any]) -> bytes:
    """With a `max_batch_size` of 0, the `dims` include any batch axis."""

    def entry(tensor: Mapping[str, Any]) -> dict[str, Any]:
        data_type = f"TYPE_{tensor['datatype']}".replace("BYTES", "STRING")
        return {"name": tensor["name"], "data_type": data_type, "dims": tensor["shape"]}

    configuration = {key: description[key] for key in ("name", "platform")}
    for key in ("input", "output"):
        configuration[key] = list(map(entry, description[f"{key}s"]))
    return to_json({**configuration, "max_batch_size": 0})


def _inputs(request: dict[str, Any], binary: memoryview) -> Iterator[GivenInput]:
    def take_binary(
        tensor: dict[str, Any], size: Any, dtype: DType
    ) -> np.ndarray | Iterator[bytes]:
        nonlocal binary
        if "data" in tensor:
            raise InvalidArgumentError(f"it has both 'data' and a {_SIZE!r}")
        if type(size) is not int or not 0 <= size <= len(binary):
            raise InvalidArgumentError(
                f"its {_SIZE!r} is {reprlib.repr(size)}, "
                f"but {len(binary):,} bytes of the body are left"
            )
        data, binary = binary[:size], binary[size:]
        return tensors.elements_of(data, dtype)

    name = None
    for name, tensor, parameters in _tensors(request, "inputs"):
        elements: Any = functools.partial(_json_elements, tensor)
        if _SIZE in parameters:
            elements = functools.partial(take_binary, tensor, parameters[_SIZE])
        yield GivenInput(name, tensor.get("datatype"), tensor.get("shape"), elements)
    if binary:
        after = "its JSON" if name is None else f"the input {name!r}"
        raise InvalidArgumentError(f"the body has {len(binary):,} more bytes after {after}")


def _json_elements(tensor: dict[str, Any], dtype: DType) -> np.ndarray:
    if "data" not in tensor:
        raise InvalidArgumentError(f"it has neither 'data' nor a {_SIZE!r}")
    return decode_tensor(tensor["data"], dtype)


def _tensors(
    request: dict[str, Any], key: str
) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    """The name of each, all of it, and its parameters."""
    listed = [] if request.get(key) is None else request[key]
    if not isinstance(listed, list | LargeList):
        raise InvalidArgumentError(f"{key!r} must be a list")
    for tensor in (each for part in parts_of(listed) for each in part):
        if type(tensor) is not dict or type(tensor.get("name")) is not str:
            raise InvalidArgumentError(f"each of the {key!r} must be an object with a 'name'")
        subject = f"the {key[:-1]} {tensors.brief(tensor['name'])}"
        parameters: dict[str, Any] = _member(tensor, "parameters", {}, f"{subject}: ")
        tensors.require_supported(parameters, subject)
        yield tensor["name"], tensor, parameters


def _member(owner: dict[str, Any], key: str, default: T, prefix: str = "") -> T:
    """Some clients write `null` for one that they leave out."""
    value: T | None = owner.get(key)
    if value is not None and type(value) is not type(default):
        raise InvalidArgumentError(f"{prefix}{key!r} must be {_KINDS[type(default)]}")
    return default if value is None else value
