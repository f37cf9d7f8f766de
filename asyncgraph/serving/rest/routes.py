"""Which handler answers a request, and those that belong to no protocol: health and metrics."""

from collections.abc import Awaitable, Callable
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from asyncgraph import errors
from asyncgraph.serving.descriptions import describe_server
from asyncgraph.serving.rest import inference_routes, tensorflow_routes
from asyncgraph.serving.rest.asgi import Answer, Responder
from asyncgraph.serving.rest.cors import answer_preflight
from asyncgraph.serving.rest.http_request import Watchdog
from asyncgraph.serving.rest.json_values import to_json
from asyncgraph.serving.rest.openapi import describe_routes
from asyncgraph.serving.service import Service

_PREFIX_LENGTH = len(tensorflow_routes.PREFIX)  # and of the other protocol's
_HEALTHY = b'{"status":"ok"}'


class RestApi:
    def __init__(self, service: Service, lifespan: Callable[..., Any]) -> None:
        self._service = service
        watchdog = Watchdog(service.settings.timeout)
        service.after_drain.append(watchdog.cut_short)
        handlers = {
            tensorflow_routes.PREFIX: tensorflow_routes.TensorFlowRoutes(service, watchdog).answer,
            inference_routes.PREFIX: inference_routes.InferenceRoutes(service, watchdog).answer,
        }
        self._by_prefix = {prefix: Responder(it, service) for prefix, it in handlers.items()}
        self._preflight = Responder(answer_preflight, service, needs_token=False)

        def probe(check: Callable[[], Awaitable[None]] | None, answer: bytes) -> Responder:
            async def handle(scope: Scope, receive: Receive, send: Send) -> bytes:
                if check is not None:
                    await check()
                return answer

            return Responder(handle, service, needs_token=False)

        self.routes = [
            *(Route(prefix + "{target:path}", it) for prefix, it in self._by_prefix.items()),
            Route("/healthz", probe(None, _HEALTHY)),
            Route("/readyz", probe(self._require_ready, _HEALTHY)),
            Route("/v2/health/live", probe(None, b'{"live":true}')),
            Route("/v2/health/ready", probe(self._require_ready, b'{"ready":true}')),
            Route("/v2", Responder(self._server_metadata, service)),
            Route("/openapi.json", Responder(self._openapi, service)),
        ]
        for path in dict.fromkeys(service.settings.metrics_paths):
            if "{" in path or any(route.path_regex.match(path) for route in self.routes):
                raise errors.InvalidArgumentError(f"{path!r} cannot be the path of the metrics")
            self.routes.append(Route(path, Responder(self._metrics, service)))
        otherwise = Responder(self._no_route, service, needs_token=False)
        # A redirect would put the request's path into a header.
        self._router = Router(self.routes, False, otherwise, lifespan=lifespan)

    def route(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if scope["type"] != "http":
            return self._router(scope, receive, send)
        if scope["method"] == "OPTIONS":
            return self._preflight(scope, receive, send)
        # The router would add a twentieth to a small request. A mounted app has a `root_path`.
        path = scope["path"]
        responder = self._by_prefix.get(path[:_PREFIX_LENGTH])
        if responder is None or scope.get("root_path"):
            return self._router(scope, receive, send)
        scope["path_params"] = {"target": path[_PREFIX_LENGTH:]}
        return responder(scope, receive, send)

    async def _require_ready(self) -> None:
        service = self._service
        await service.start_on_demand()
        if service.is_draining:
            raise errors.UnavailableError("the server is shutting down")
        if not service.is_ready_here:
            raise errors.UnavailableError("the server has a model with no version")
        if not service.is_ready:
            raise errors.UnavailableError("one of the server's workers is not ready")

    async def _server_metadata(self, scope: Scope, receive: Receive, send: Send) -> bytes:
        return to_json(describe_server())

    async def _openapi(self, scope: Scope, receive: Receive, send: Send) -> bytes:
        await self._service.start_on_demand()
        return to_json(describe_routes(self._service, scope.get("root_path", "")))

    async def _metrics(self, scope: Scope, receive: Receive, send: Send) -> Answer:
        totals = self._service.metrics.totals
        text = generate_latest(self._service.metrics.registry if totals is None else await totals())
        return Answer(text, [(b"content-type", CONTENT_TYPE_LATEST.encode())])

    async def _no_route(self, scope: Scope, receive: Receive, send: Send) -> bytes:
        raise errors.NotFoundError("there is no such route; see GET /openapi.json")
