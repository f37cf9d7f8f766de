"""TensorFlow Serving's routes, and `:stream`."""

import functools
import re

from starlette.types import Receive, Scope, Send

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats.serving.messages import ModelSpec
from asyncgraph.serving import examples
from asyncgraph.serving.conversion import converted, size_of
from asyncgraph.serving.request_scope import RequestScope
from asyncgraph.serving.rest import tensorflow_bodies as bodies
from asyncgraph.serving.rest.events import EventStream
from asyncgraph.serving.rest.http_request import HttpRequest, Watchdog
from asyncgraph.serving.service import Service
from asyncgraph.serving.streaming import stream_values
from asyncgraph.serving.versions.servable import Arrays, Endpoint

PREFIX = "/v1/models/"
TARGET = re.compile(
    r"(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>.+?))?"
    r"(?::(?P<method>predict|classify|regress|stream)|(?P<metadata>/metadata))?",
    re.IGNORECASE | re.ASCII,
)

_ROUTES = (
    "a request is GET /v1/models/NAME[/versions/N][/metadata], "
    "or POST with :predict, :classify, :regress or :stream"
)


class TensorFlowRoutes:
    def __init__(self, service: Service, watchdog: Watchdog) -> None:
        self._service = service
        self._watchdog = watchdog

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> bytes | None:
        service = self._service
        spec, method = _parse_target(scope["method"], scope["path_params"]["target"])
        if not service.is_started:
            await service.start_on_demand()
        if method == "status":
            return bodies.encode_status(service.model(spec.name).versions.statuses(spec))
        if method == "metadata":
            return bodies.encode_metadata(service.model(spec.name).versions.servable(spec))
        events = EventStream(send) if method == "stream" else None
        try:
            with (
                RequestScope(service, spec, method, "rest", scope["headers"]) as request_scope,
                HttpRequest(scope, receive, self._watchdog, service, request_scope) as request,
            ):
                if method == "predict":
                    endpoint, inputs, by_row = await _inputs(request)
                    outputs, size = await request.predict(endpoint, inputs)
                    return await converted(size, bodies.encode_outputs, outputs, by_row)
                if events is None:
                    return await self._run_on_examples(request, method)
                await _stream(request, events)
        except Exception as error:
            if events is None or not events.has_begun:
                raise
            await events.fail(error)
        return None

    async def _run_on_examples(self, request: HttpRequest, method: str) -> bytes:
        limit = self._service.settings.max_body_bytes
        size = len(body := await request.admitted_body())
        parsed = await converted(size, bodies.parse_request, body)
        endpoint = request.scope.endpoint(parsed["signature_name"])
        records = await converted(size, bodies.decode_examples, parsed, limit)
        del body, parsed
        if method == "classify":
            classes = await examples.classify(endpoint, records)
            return await converted(size_of(classes), bodies.encode_classes, *classes)
        values = await examples.regress(endpoint, records)
        return await converted(size_of([values]), bodies.encode_regressions, values)


async def _inputs(request: HttpRequest) -> tuple[Endpoint, Arrays, bool]:
    """And whether they came by row. The JSON, at eight times their size, is gone on return."""
    size = len(body := await request.admitted_body())
    parsed = await converted(size, bodies.parse_request, body)
    endpoint = request.scope.endpoint(parsed["signature_name"])
    inputs = await converted(size, bodies.decode_inputs, parsed, endpoint)
    request.hold(inputs)
    return endpoint, inputs, "instances" in parsed


async def _stream(request: HttpRequest, events: EventStream) -> None:
    async def send(value: Arrays) -> None:
        size = size_of(value.values())
        await events.send(request, await converted(size, bodies.encode_by_key, value))

    endpoint, inputs, by_row = await _inputs(request)
    outputs = await stream_values(request.scope, endpoint, inputs, None, send)
    result = await converted(size_of(outputs.values()), bodies.encode_outputs, outputs, by_row)
    await events.send(request, result, is_result=True)


@functools.lru_cache(256)
def _parse_target(verb: str, target: str) -> tuple[ModelSpec, str]:
    found = TARGET.fullmatch(target)
    if found is None or verb not in (("POST",) if found["method"] else ("GET", "HEAD")):
        raise InvalidArgumentError(_ROUTES)
    name, version, label, method, metadata = found.groups()
    spec = ModelSpec(name, int(version) if version else None, label)
    return spec, method.lower() if method else "metadata" if metadata else "status"
