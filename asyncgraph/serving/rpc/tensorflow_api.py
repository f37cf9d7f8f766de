"""TensorFlow Serving's gRPC services."""

import functools

import grpc

from asyncgraph import errors
from asyncgraph.formats.serving import messages
from asyncgraph.formats.serving.config import decode_reload_request
from asyncgraph.serving.rpc.calls import Call, add_methods
from asyncgraph.serving.rpc.methods import METHODS, predict_inputs, predictions
from asyncgraph.serving.service import Service
from asyncgraph.serving.streaming import stream_values
from asyncgraph.serving.versions.servable import Arrays
from asyncgraph.serving.versions.sources import configured_sources

PREDICTION_SERVICE = "tensorflow.serving.PredictionService"
MODEL_SERVICE = "tensorflow.serving.ModelService"

_RELOADED = b"\n\0"  # a response with an empty status, which means OK


class TensorFlowApi:
    def __init__(self, service: Service, server: grpc.aio.Server) -> None:
        self._service = service
        add = functools.partial(add_methods, server, service)
        runs = {it.title().replace("_", ""): functools.partial(self._run, it) for it in METHODS}
        add(PREDICTION_SERVICE, {**runs, "GetModelMetadata": self._metadata})
        add(PREDICTION_SERVICE, {"PredictStreamed": self._stream}, are_streams=True)
        add(
            MODEL_SERVICE,
            {"GetModelStatus": self._status, "HandleReloadConfigRequest": self._reload},
        )

    async def _run(self, name: str, call: Call) -> bytes:
        method = METHODS[name]
        request = method.parse(await call.read())
        with call.admitted(request.spec, name, request.size) as request_scope:
            answer = await method.answer(request_scope, request, self._service.settings)
            return call.kept_until_read(answer)

    async def _stream(self, call: Call) -> None:
        request, settings = messages.PredictRequest(await call.read()), self._service.settings
        with call.admitted(request.spec, "stream", request.size) as request_scope:
            endpoint = request_scope.endpoint(request.spec.signature)

            async def send(arrays: Arrays) -> None:
                await call.write(await predictions(endpoint.spec, arrays, settings))

            inputs = await predict_inputs(endpoint, request, settings)
            wanted = request.outputs or None
            await send(await stream_values(request_scope, endpoint, inputs, wanted, send))

    async def _metadata(self, call: Call) -> bytes:
        spec, fields = messages.decode_model_request(await call.read())
        if set(fields) != {messages.SIGNATURES_FIELD}:
            raise errors.InvalidArgumentError(
                f"`metadata_field` must be {messages.SIGNATURES_FIELD!r}"
            )
        servable = self._service.model(spec.name).versions.servable(spec)
        return messages.encode_metadata(servable.spec, servable.metadata)

    async def _status(self, call: Call) -> bytes:
        spec, _ = messages.decode_model_request(await call.read())
        return messages.encode_status(self._service.model(spec.name).versions.statuses(spec))

    async def _reload(self, call: Call) -> bytes:
        if not self._service.settings.allows_reload_requests:
            raise errors.PermissionDeniedError(
                "clients may not change the model configuration (--allow-reload-requests)"
            )
        entries = decode_reload_request(await call.read())
        await self._service.reconfigure(configured_sources(entries))
        return _RELOADED
