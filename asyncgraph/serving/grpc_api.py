"""The gRPC services. gRPC cancels a handler when its client does, or when its deadline passes."""

import asyncio
import functools
import math
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from asyncgraph import errors
from asyncgraph.formats import serving_messages as messages
from asyncgraph.serving.admission import Deadline
from asyncgraph.serving.buffered_bytes import UNCOUNTED_BYTES, Reservation
from asyncgraph.serving.client_errors import message_for_client
from asyncgraph.serving.grpc_methods import METHODS
from asyncgraph.serving.request_scope import RequestScope
from asyncgraph.serving.service import Service
from asyncgraph.serving.statuses import RETRY_SECONDS, STATUSES, code_of, http_status_of

Context = grpc.aio.ServicerContext[bytes, bytes]

_PREDICTION = "tensorflow.serving.PredictionService"
_MODELS = "tensorflow.serving.ModelService"
_DEADLINE_SLACK = 0.02  # by which a client's clock for its deadline may run ahead of ours
_RETRY_AFTER = (
    ("retry-after", str(RETRY_SECONDS)),
    ("grpc-retry-pushback-ms", str(1000 * RETRY_SECONDS)),
)


class GrpcApi:
    def __init__(self, service: Service, server: grpc.aio.Server) -> None:
        self._service = service
        self._health = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        runs = {name.title(): functools.partial(self._run, name) for name in METHODS}
        self._add(server, _PREDICTION, GetModelMetadata=self._metadata, **runs)
        self._add(server, _MODELS, GetModelStatus=self._status)

    async def report_health(self) -> None:
        statuses = health_pb2.HealthCheckResponse
        status = statuses.SERVING if self._service.is_ready else statuses.NOT_SERVING
        for name in ("", _PREDICTION, _MODELS):
            await self._health.set(name, status)

    def _add(
        self,
        server: grpc.aio.Server,
        name: str,
        **methods: Callable[[bytes, Context], Awaitable[bytes]],
    ) -> None:
        """Messages pass as bytes, so that one that cannot be parsed gets a clear error too.

        On the wire a request is a stream of one message. Reading it as that lets us time it out.
        """
        handlers: dict[str, Any] = {
            key: grpc.stream_unary_rpc_method_handler(functools.partial(self._handle, answer))
            for key, answer in methods.items()
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])

    async def _handle(
        self, answer: Callable[[bytes, Context], Awaitable[bytes]], stream: object, context: Context
    ) -> bytes:
        try:
            if self._service.settings.token is not None:
                metadata = dict(tuple(context.invocation_metadata() or ()))
                self._service.authorize(metadata.get("authorization", ""))
            return await answer(await self._read(context), context)
        except Exception as error:
            context.set_code(grpc.StatusCode[STATUSES[code_of(error)].name])
            if http_status_of(error) == 429:
                context.set_trailing_metadata(_RETRY_AFTER)
            context.set_details(_as_trailer(message_for_client(error)))
            return b""

    async def _read(self, context: Context) -> bytes:
        try:
            async with asyncio.timeout(seconds := self._service.settings.timeout):
                data = await context.read()
        except TimeoutError:
            raise errors.DeadlineExceededError(f"no whole request within {seconds:g} s") from None
        if not isinstance(data, bytes):
            raise errors.InvalidArgumentError("the call has no request")
        return data

    async def _run(self, name: str, data: bytes, context: Context) -> bytes:
        service, method = self._service, METHODS[name]
        request = method.parse(data)
        headers = context.invocation_metadata() or ()
        with (
            RequestScope(service, request.spec, name, "grpc", headers) as request_scope,
            Reservation(service.buffered) as reservation,
        ):
            reservation.resize(len(data))
            left = context.time_remaining()
            request_scope.admit(Deadline(math.inf if left is None else left, is_callers=True))
            endpoint = request_scope.endpoint(request.spec.signature)
            try:
                answer = await method.answer(endpoint, request, service.settings.max_body_bytes)
            except asyncio.CancelledError:
                if (left := context.time_remaining()) is not None and left < _DEADLINE_SLACK:
                    request_scope.code = errors.DeadlineExceededError.code
                raise
            if len(answer) > UNCOUNTED_BYTES:
                reservation.release()
                unread = Reservation(service.buffered)
                unread.resize(len(answer))
                context.add_done_callback(lambda _: unread.release())  # type: ignore[arg-type]
            return answer

    async def _metadata(self, data: bytes, context: Context) -> bytes:
        spec, fields = messages.decode_model_request(data)
        if set(fields) != {messages.SIGNATURES_FIELD}:
            raise errors.InvalidArgumentError(
                f"`metadata_field` must be {messages.SIGNATURES_FIELD!r}"
            )
        servable = self._service.model(spec.name).servable(spec)
        return messages.encode_metadata(servable.spec, servable.signatures)

    async def _status(self, data: bytes, context: Context) -> bytes:
        spec, _ = messages.decode_model_request(data)
        return messages.encode_status(self._service.model(spec.name).statuses(spec))


def _as_trailer(message: str) -> str:
    """gRPC sends it percent-encoded in a trailer, for which clients have little room."""
    return " ".join(message.encode("ascii", "backslashreplace").decode().split())[:1000]
