"""An OpenAPI 3.1 document of the routes, with schemas from the newest version's signatures."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias
from urllib.parse import quote

from asyncgraph.formats.serving.inference_tensors import DATATYPES, SIGNATURE_PARAMETER
from asyncgraph.formats.serving.messages import ModelSpec
from asyncgraph.formats.signatures import TensorInfo
from asyncgraph.formats.stored_model import DEFAULT_SIGNATURE
from asyncgraph.serving import examples
from asyncgraph.serving.descriptions import NAME, VERSION
from asyncgraph.serving.service import Service
from asyncgraph.serving.versions.servable import Endpoint

Schema: TypeAlias = dict[str, Any]

_STRING = {"type": "string"}
_BYTES = {"type": "object", "properties": {"b64": _STRING}, "required": ["b64"]}
_ERROR = {"type": "object", "properties": {"error": _STRING}, "required": ["error"]}
_ELEMENTS: dict[str, Schema] = {
    "bool": {"type": "boolean"},
    "int": {"type": "integer"},
    "quantized": {"type": "integer"},
    "float": {"type": "number"},
    "string": {"anyOf": [_STRING, _BYTES]},
}
_VERSIONS = "For another version than the newest, put `/versions/N` after a model's name."
_EVENTS = (
    'Events of `{"value": ...}`. The last is a `result`, as `:predict` gives it, or an `error`.'
)


def describe_routes(service: Service, root_path: str) -> Schema:
    paths = {
        "/healthz": _get("Whether the process responds", security=[]),
        "/readyz": _get("Whether every model has a version", security=[]),
        "/v2/health/live": _get("As /healthz", security=[]),
        "/v2/health/ready": _get("As /readyz", security=[]),
        "/v2": _get("The server's name, version and extensions"),
    }
    for path in service.settings.metrics_paths:
        text = {"description": "In Prometheus's format", "content": {"text/plain": {}}}
        paths[path] = {"get": {"summary": "The metrics", "responses": {"200": text}}}
    for name, model in service.models.items():
        if model.versions.is_ready:
            servable = model.versions.servable(ModelSpec(name))
            endpoints = [it for it in servable.working_endpoints() if it.refusal is None]
            paths.update(_model_routes(name, endpoints))
    document: Schema = {
        "openapi": "3.1.0",
        "info": {"title": NAME, "version": VERSION, "description": _VERSIONS},
        "servers": [{"url": quote(root_path) or "/"}],
        "paths": paths,
    }
    if service.settings.token is not None:
        document["components"] = {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}
        }
        document["security"] = [{"token": []}]
    return document


def _model_routes(name: str, endpoints: list[Endpoint]) -> Iterator[tuple[str, Schema]]:
    v1, v2 = (f"/{version}/models/{quote(name)}" for version in ("v1", "v2"))
    yield v1, _get("The state of each version")
    yield f"{v1}/metadata", _get("The signatures")
    yield v2, _get("The default signature")
    yield f"{v2}/config", _get("The same, as Triton has it")
    yield f"{v2}/ready", _get("Whether it has a version")
    answers = [_predict_answer(each) for each in endpoints]
    yield f"{v1}:predict", _post("Run it", list(map(_predict_request, endpoints)), answers)
    answers = [_object({"outputs": _tensor_list(it.signature.outputs)}) for it in endpoints]
    yield f"{v2}/infer", _post("Run it", list(map(_infer_request, endpoints)), answers)
    for verb in ("classify", "regress"):
        if able := [each for each in endpoints if examples.lack_of(each, verb) is None]:
            body = {"examples": {"type": "array", "items": {"type": "object"}}}
            requests = [_with_signature(each, _object(body)) for each in able]
            answer = _object({"results": {"type": "array"}})
            yield f"{v1}:{verb}", _post(f"{verb.title()} examples", requests, [answer])
    if watched := [each for each in endpoints if each.watched is not None]:
        route = _post("Run it, and stream a tensor", list(map(_predict_request, watched)), [])
        events = {"description": _EVENTS, "content": {"text/event-stream": {"schema": _STRING}}}
        route["post"]["responses"]["200"] = events
        yield f"{v1}:stream", route


def _get(summary: str, **more: Any) -> Schema:
    return {"get": {"summary": summary, "responses": _responses([{"type": "object"}]), **more}}


def _post(summary: str, requests: list[Schema], answers: list[Schema]) -> Schema:
    body = {"required": True, "content": _json(requests)}
    return {"post": {"summary": summary, "requestBody": body, "responses": _responses(answers)}}


def _responses(answers: list[Schema]) -> Schema:
    return {
        "200": {"description": "The answer", "content": _json(answers)},
        "default": {"description": "An error", "content": _json([_ERROR])},
    }


def _json(schemas: list[Schema]) -> Schema:
    return {"application/json": {"schema": _any_of(schemas)}}


def _predict_request(endpoint: Endpoint) -> Schema:
    infos, required = endpoint.signature.inputs, endpoint.runner.call.required_keys
    forms = []
    for key, first_axis in (("instances", 1), ("inputs", 0)):
        if not first_axis or _have_rows(infos):
            tensors = _by_key(infos, first_axis)
            alone = list(tensors.values()) if len(tensors) == 1 else []
            schema = _any_of([*alone, _object(tensors, required)])
            form = _object({key: _array(schema) if first_axis else schema})
            forms.append(_with_signature(endpoint, form))
    return _any_of(forms)


def _predict_answer(endpoint: Endpoint) -> Schema:
    infos = {key: info for key, info in endpoint.signature.outputs.items() if info.dtype}
    forms = []
    for key, first_axis in (("predictions", 1), ("outputs", 0)):
        if not first_axis or _have_rows(infos):
            tensors = _by_key(infos, first_axis)
            schema = next(iter(tensors.values())) if len(tensors) == 1 else _object(tensors)
            forms.append(_object({key: _array(schema) if first_axis else schema}))
    return _any_of(forms)


def _infer_request(endpoint: Endpoint) -> Schema:
    parameters = _with_signature(endpoint, _object({}), SIGNATURE_PARAMETER)
    members = {"inputs": _tensor_list(endpoint.signature.inputs), "parameters": parameters}
    required = ["inputs", "parameters"] if parameters["required"] else ["inputs"]
    return {"title": endpoint.spec.signature, **_object({"id": _STRING, **members}, required)}


def _with_signature(endpoint: Endpoint, schema: Schema, key: str = "signature_name") -> Schema:
    name = endpoint.spec.signature
    required = schema["required"] + [key] * (name != DEFAULT_SIGNATURE)
    return {"title": name, **_object({key: {"const": name}, **schema["properties"]}, required)}


def _tensor_list(infos: Mapping[str, TensorInfo]) -> Schema:
    tensors = [
        _object(
            {
                "name": {"const": key},
                "datatype": {"const": DATATYPES[info.dtype]},
                "shape": _array({"type": "integer"}, info.shape and len(info.shape)),
                "data": _array(_element(info)),
            }
        )
        for key, info in infos.items()
        if info.dtype in DATATYPES
    ]
    return _array(_any_of(tensors))


def _have_rows(infos: Mapping[str, TensorInfo]) -> bool:
    return bool(infos) and all(info.shape != () for info in infos.values())


def _by_key(infos: Mapping[str, TensorInfo], first_axis: int) -> dict[str, Schema]:
    return {key: _nested_lists(info, first_axis) for key, info in infos.items()}


def _nested_lists(info: TensorInfo, first_axis: int) -> Schema:
    schema = _element(info)
    if info.shape is None:
        schema = _any_of([schema, {"type": "array"}])
    for size in reversed((info.shape or ())[first_axis:]):
        schema = _array(schema, size)
    return {"description": str(info), **schema}


def _element(info: TensorInfo) -> Schema:
    return _ELEMENTS.get(info.dtype.kind, {}) if info.dtype else {}


def _array(items: Schema, size: Any = None) -> Schema:
    bounds = {"minItems": size, "maxItems": size} if type(size) is int else {}
    return {"type": "array", "items": items, **bounds}


def _object(members: Schema, required: list[str] | None = None) -> Schema:
    required = list(members) if required is None else required
    return {"type": "object", "properties": members, "required": required}


def _any_of(schemas: list[Schema]) -> Schema:
    return {"anyOf": schemas} if len(schemas) > 1 else schemas[0] if schemas else {}
