"""The REST routes."""

import asyncio
import logging
import re

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.routing import Route
from starlette.types import Receive, Scope

from asyncgraph import errors
from asyncgraph.formats.serving_messages import ModelSpec
from asyncgraph.serving import examples
from asyncgraph.serving.buffered_bytes import UNCOUNTED_BYTES, Reservation
from asyncgraph.serving.conversion import converted, size_of
from asyncgraph.serving.request_scope import RequestScope
from asyncgraph.serving.rest import bodies
from asyncgraph.serving.rest.asgi import JsonEndpoint, header
from asyncgraph.serving.rest.http_request import HttpRequest, Watchdog
from asyncgraph.serving.service import Service

MODELS_PATH = "/v1/models/"

_TARGET = re.compile(
    r"(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?::(?P<method>predict|classify|regress)|(?P<metadata>/metadata))?",
    re.IGNORECASE | re.ASCII,
)
_ROUTES = "GET /v1/models/NAME[/versions/N][/metadata], or POST with :predict, :classify, :regress"
_HEALTHY = b'{"status":"ok"}'

_log = logging.getLogger("asyncgraph.serving")


class RestApi:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._watchdog = Watchdog(service.settings.timeout)
        service.after_drain.append(self._watchdog.cut_short)
        self.models = JsonEndpoint(self._model, service)
        self.routes = [
            Route(MODELS_PATH + "{target:path}", self.models),
            Route("/healthz", JsonEndpoint(self._health, service)),
            Route("/readyz", JsonEndpoint(self._readiness, service)),
            Route("/metrics", JsonEndpoint(self._metrics, service, CONTENT_TYPE_LATEST)),
        ]
        self.otherwise = JsonEndpoint(self._no_route, service)

    async def _model(self, scope: Scope, receive: Receive) -> bytes:
        service = self._service
        if service.settings.token is not None:
            service.authorize(header(scope, b"authorization"))
        target = _TARGET.fullmatch(scope["path_params"]["target"])
        verbs = ("POST",) if target and target["method"] else ("GET", "HEAD")
        if target is None or scope["method"] not in verbs:
            raise errors.InvalidArgumentError(f"a request is {_ROUTES}")
        if not service.is_started:
            await self._start()
        name, version, label, method, metadata = target.groups()
        spec = ModelSpec(name, int(version) if version else None, label)
        if metadata:
            return bodies.encode_metadata(service.model(name).servable(spec))
        if not method:
            return bodies.encode_status(service.model(name).statuses(spec))
        method = method.lower()
        with (
            RequestScope(service, spec, method, "rest", scope["headers"]) as request_scope,
            HttpRequest(scope, receive, self._watchdog) as http_request,
            Reservation(service.buffered) as reservation,
        ):
            return await self._run(method, request_scope, http_request, reservation)

    async def _run(
        self,
        method: str,
        request_scope: RequestScope,
        http_request: HttpRequest,
        reservation: Reservation,
    ) -> bytes:
        limit = self._service.settings.max_body_bytes
        body = await http_request.read_body(limit, reservation)
        request_scope.admit(http_request.deadline)
        size = len(body)
        request = await converted(size, bodies.parse_request, body)
        endpoint = request_scope.endpoint(request["signature_name"])
        # As Python objects, numbers take eight times the memory, so they go before the wait.
        if method == "predict":
            by_row = "instances" in request
            inputs = await converted(size, bodies.decode_inputs, request, endpoint)
            del body, request
            if size > UNCOUNTED_BYTES:
                reservation.resize(max(size, size_of(inputs.values())))
            # Requests that take each stage in turn find its code still in the processor's caches.
            takes_turns = endpoint.batcher is None  # A batch does that for them.
            if takes_turns and request_scope.overlaps_others:
                await asyncio.sleep(0)
            outputs = await endpoint.predict(inputs)
            if takes_turns and request_scope.overlaps_others:
                await asyncio.sleep(0)
            if (size := size_of(outputs.values())) > UNCOUNTED_BYTES:
                reservation.resize(size)
            return await converted(size, bodies.encode_outputs, outputs, by_row)
        records = await converted(size, bodies.decode_examples, request, limit)
        del body, request
        if method == "classify":
            results = await examples.classify(endpoint, records)
            return await converted(size_of(results), bodies.encode_classes, *results)
        values = await examples.regress(endpoint, records)
        return await converted(size_of([values]), bodies.encode_regressions, values)

    async def _start(self) -> None:
        if self._service.is_draining or not self._service.starts_on_demand:
            return
        try:
            await self._service.start()
        except errors.GraphError as error:
            _log.error("cannot load the models: %s", error)
            raise errors.UnavailableError("the models cannot be loaded; the log says why") from None

    async def _health(self, scope: Scope, receive: Receive) -> bytes:
        return _HEALTHY

    async def _readiness(self, scope: Scope, receive: Receive) -> bytes:
        if not self._service.is_started:
            await self._start()
        if self._service.is_draining:
            raise errors.UnavailableError("the server is shutting down")
        if not self._service.is_ready:
            raise errors.UnavailableError("the server has a model with no version")
        return _HEALTHY

    async def _metrics(self, scope: Scope, receive: Receive) -> bytes:
        self._service.authorize(header(scope, b"authorization"))
        return generate_latest(self._service.metrics.registry)

    async def _no_route(self, scope: Scope, receive: Receive) -> bytes:
        raise errors.NotFoundError(f"there is no such route; a request is {_ROUTES}")
