"""The Open Inference Protocol's routes for a model."""

import re

from starlette.types import Receive, Scope, Send

from asyncgraph.errors import InvalidArgumentError, NotFoundError
from asyncgraph.formats.serving.inference_messages import model_spec
from asyncgraph.formats.serving.inference_tensors import decode_inputs
from asyncgraph.serving.conversion import converted, take_turns
from asyncgraph.serving.descriptions import describe_model
from asyncgraph.serving.request_scope import RequestScope
from asyncgraph.serving.rest import inference_bodies as bodies
from asyncgraph.serving.rest.asgi import Answer
from asyncgraph.serving.rest.http_request import HttpRequest, Watchdog
from asyncgraph.serving.rest.json_values import to_json
from asyncgraph.serving.service import Service

PREFIX = "/v2/models/"
TARGET = re.compile(
    r"(?P<name>[^/]+)(?:/versions/(?P<version>[^/]+))?(?:/(?P<action>infer|ready|config))?"
)

_JSON_LENGTH = b"inference-header-content-length"
_ROUTES = "a request is GET /v2/models/NAME[/versions/N][/ready|/config], or POST with /infer"


class InferenceRoutes:
    def __init__(self, service: Service, watchdog: Watchdog) -> None:
        self._service = service
        self._watchdog = watchdog

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> bytes | Answer:
        service = self._service
        if (target := TARGET.fullmatch(scope["path_params"]["target"])) is None:
            raise NotFoundError(_ROUTES)
        name, version, action = target.groups()
        if scope["method"] not in (("POST",) if action == "infer" else ("GET", "HEAD")):
            raise InvalidArgumentError(_ROUTES)
        spec = model_spec(name, version)
        if not service.is_started:
            await service.start_on_demand()
        if action == "ready":
            service.model(name).versions.servable(spec)
            return to_json({"name": name, "ready": True})
        if action != "infer":
            description = describe_model(service, spec)
            return bodies.encode_configuration(description) if action else to_json(description)
        with (
            RequestScope(service, spec, action, "rest", scope["headers"]) as request_scope,
            HttpRequest(scope, receive, self._watchdog, service, request_scope) as request,
        ):
            return await _infer(request)


async def _infer(request: HttpRequest) -> bytes | Answer:
    size = len(body := await request.admitted_body())
    json_length = request.headers.get(_JSON_LENGTH)
    asked, given = await converted(size, bodies.parse_request, body, json_length)
    endpoint = request.scope.endpoint(asked.signature)
    inputs = await converted(size, decode_inputs, given, endpoint.signature.inputs, take_turns)
    del body, given
    request.hold(inputs)
    is_binary = all(asked.outputs.values()) if asked.outputs else asked.is_binary
    outputs, size = await request.predict(endpoint, inputs, asked.outputs or None, is_binary)
    text, *binary = await converted(size, bodies.encode_response, endpoint.spec, asked, outputs)
    if not binary:
        return text
    headers = [(b"content-type", b"application/octet-stream"), (_JSON_LENGTH, b"%d" % len(text))]
    return Answer(b"".join([text, *binary]), headers)
