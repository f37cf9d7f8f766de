"""The bodies of TensorFlow Serving's REST requests and answers."""

import reprlib
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError, reworded
from asyncgraph.formats.example import encode_example
from asyncgraph.formats.serving.messages import (
    SIGNATURES_FIELD,
    VersionStatus,
    signatures_as_json,
)
from asyncgraph.formats.signatures import listed
from asyncgraph.serving.conversion import take_turns
from asyncgraph.serving.examples import with_context
from asyncgraph.serving.rest.json_values import (
    decode_bytes,
    decode_tensor,
    encode_bytes,
    encode_tensor,
    is_b64,
    joined,
    to_json,
    valid_text,
)
from asyncgraph.serving.rest.large_json import LargeList, parse_json, parts_of
from asyncgraph.serving.statuses import STATUSES
from asyncgraph.serving.versions.servable import Arrays, Endpoint, Servable
from asyncgraph.shapes import format_shape

Request = dict[str, Any]


def parse_request(body: bytes) -> Request:
    request = parse_json(body.rstrip(b"\0"))  # as a C program may send its string
    if type(request) is not dict:
        raise InvalidArgumentError("the body must be a JSON object")
    if type(request.setdefault("signature_name", "")) is not str:
        raise InvalidArgumentError("'signature_name' must be a string")
    return request


def decode_inputs(request: Request, endpoint: Endpoint) -> Arrays:
    """From `instances`, which has a row at a time, or from `inputs`, which has whole tensors."""
    if ("instances" in request) == ("inputs" in request):
        raise InvalidArgumentError("the body must have either 'instances' or 'inputs'")
    if "inputs" in request:
        given, infos = request["inputs"], endpoint.signature.inputs
        if _has_keys(given) and not given.keys() <= infos.keys():
            known = {key: value for key, value in given.items() if key in infos}
            # The others are ignored, unless one may be a misspelling of what is missing.
            given = known if known.keys() >= set(endpoint.runner.call.required_keys) else given
        return _decoded(given, endpoint)
    if type(instances := request["instances"]) is not LargeList:
        return _decoded(_columns(instances), endpoint)
    parts: list[Arrays] = []
    count = 0
    for part in instances.parts():
        parts.append(_decoded(_columns(part, count), endpoint))
        _require_same_keys(parts[0].keys(), parts[-1].keys(), 0, count)
        count += len(part)
    return {key: _of_input(key, joined, [part[key] for part in parts]) for key in parts[0]}


def _decoded(given: Any, endpoint: Endpoint) -> Arrays:
    infos = endpoint.signature.inputs
    if not _has_keys(given):
        if len(infos) != 1:
            raise InvalidArgumentError(f"values need the keys of the inputs: {listed(infos)}")
        (key,) = infos
        return {key: _of_input(key, decode_tensor, given, infos[key].dtype)}
    endpoint.require_inputs(given)
    return {key: _of_input(key, decode_tensor, it, infos[key].dtype) for key, it in given.items()}


def _of_input(key: str, decode: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
    try:
        return decode(*arguments)
    except InvalidArgumentError as error:
        raise reworded(error, f"the input {key!r}: {error}") from None


def encode_outputs(outputs: Arrays, by_row: bool) -> bytes:
    """In the format of the request. One output alone goes without its key."""
    if len(outputs) == 1:
        ((key, value),) = outputs.items()
        if value.ndim or not by_row:
            return to_json({"predictions" if by_row else "outputs": _encoded(key, value)})
    if not by_row:
        return b'{"outputs":%s}' % encode_by_key(outputs)
    _require_rows(outputs)
    rows = (
        encode_by_key({key: value[i, ...] for key, value in outputs.items()})
        for i in range(min(map(len, outputs.values()), default=0))
    )
    return b'{"predictions":[%s]}' % b",".join(rows)


def encode_by_key(arrays: Arrays) -> bytes:
    return to_json({key: _encoded(key, value) for key, value in arrays.items()})


def decode_examples(request: Request, max_bytes: int) -> np.ndarray:
    examples = request.get("examples")
    if not isinstance(examples, list | LargeList):
        raise InvalidArgumentError("the body must have a list of 'examples'")
    context = _example(request["context"]) if "context" in request else b""
    records = [_example(each) for part in parts_of(examples) for each in part]
    return with_context(records, context, max_bytes)


def encode_classes(labels: np.ndarray, scores: np.ndarray) -> bytes:
    results = [
        [[encode_bytes(label), encode_tensor(np.asarray(score))] for label, score in row]
        for row in map(zip, labels, scores)
    ]
    return to_json({"results": results})


def encode_regressions(values: np.ndarray) -> bytes:
    return to_json({"results": encode_tensor(values)})


def encode_status(versions: Mapping[int, VersionStatus]) -> bytes:
    entries = [
        {
            "version": str(version),  # as is every int64 in the JSON form of a message
            "state": state.name,
            "status": {"error_code": STATUSES[code].name, "error_message": valid_text(message)},
        }
        for version, (state, code, message) in versions.items()
    ]
    return to_json({"model_version_status": entries})


def encode_metadata(servable: Servable) -> bytes:
    spec = {"name": servable.spec.name, "signature_name": "", "version": str(servable.spec.version)}
    metadata = {SIGNATURES_FIELD: signatures_as_json(servable.metadata)}
    return to_json({"model_spec": spec, "metadata": metadata})


def _has_keys(value: Any) -> bool:
    return type(value) is dict and not is_b64(value)


def _columns(instances: Any, offset: int = 0) -> Any:
    if type(instances) is not list or not instances:
        raise InvalidArgumentError("'instances' must be a list with something in it")
    first = instances[0]
    if not _has_keys(first):
        return instances
    for position, instance in enumerate(instances, offset):
        keys = instance.keys() if type(instance) is dict else None
        _require_same_keys(first.keys(), keys, offset, position)
    return {key: [instance[key] for instance in instances] for key in first}


def _require_same_keys(wanted: Set[str], keys: Set[str] | None, first: int, position: int) -> None:
    if keys != wanted:
        odd = reprlib.repr(sorted((keys or set()) ^ wanted))
        raise InvalidArgumentError(f"instances {first} and {position} differ in the inputs {odd}")


def _require_rows(outputs: Arrays) -> None:
    counts = {value.shape[:1] for value in outputs.values()}
    if len(counts) > 1 or () in counts:
        shapes = ", ".join(f"{key!r} {format_shape(it.shape)}" for key, it in outputs.items())
        raise InvalidArgumentError(
            f"the outputs have no first axis in common: {shapes}; send 'inputs', not 'instances'"
        )


def _encoded(key: str, value: np.ndarray) -> Any:
    return encode_tensor(value, as_b64=key.endswith("_bytes"))


def _example(features: Any) -> bytes:
    take_turns()
    if type(features) is not dict:
        raise InvalidArgumentError(f"an example is an object, not {reprlib.repr(features)}")
    return encode_example(_feature(key, value) for key, value in features.items())


def _feature(key: str, value: Any) -> tuple[bytes, DType | None, Sequence[Any]]:
    """Its JSON alone says what its dtype is: 1 is an integer, and 1.0 a float."""
    is_list = isinstance(value, list | LargeList)
    items = [item for part in parts_of(value) for item in part] if is_list else [value]
    kinds = set(map(type, items))
    try:
        if kinds & {list, LargeList}:
            raise InvalidArgumentError("it is a value or a list of them, not a list of lists")
        if not items:
            return decode_bytes(key), None, ()
        if float in kinds:
            dtype = dtypes.float32
        else:
            dtype = dtypes.int64 if kinds & {int, bool} else dtypes.string
        items = [int(item) if type(item) is bool else item for item in items]
        return decode_bytes(key), dtype, decode_tensor(items, dtype).tolist()
    except InvalidArgumentError as error:
        raise reworded(error, f"the feature {reprlib.repr(key)}: {error}") from None
