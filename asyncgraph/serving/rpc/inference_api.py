"""The Open Inference Protocol's gRPC service."""

import functools

import grpc

from asyncgraph.errors import NotFoundError, UnavailableError
from asyncgraph.formats.serving import inference_messages as messages
from asyncgraph.formats.serving.inference_messages import InferRequest
from asyncgraph.formats.serving.inference_tensors import decode_inputs
from asyncgraph.serving.conversion import converted, size_of, take_turns
from asyncgraph.serving.descriptions import describe_model, describe_server
from asyncgraph.serving.rpc.calls import Call, add_methods, details_of
from asyncgraph.serving.service import Service
from asyncgraph.serving.statuses import ClientGoneError
from asyncgraph.serving.streaming import VALUE_KEY, stream_values
from asyncgraph.serving.versions.servable import Arrays, Endpoint

INFERENCE_SERVICE = "inference.GRPCInferenceService"


class InferenceApi:
    def __init__(self, service: Service, server: grpc.aio.Server) -> None:
        self._service = service
        add = functools.partial(add_methods, server, service, INFERENCE_SERVICE)
        add({"ServerLive": self._is_live, "ServerReady": self._is_ready}, need_token=False)
        add(
            {
                "ServerMetadata": self._server_metadata,
                "ModelReady": self._is_model_ready,
                "ModelMetadata": self._model_metadata,
                "ModelConfig": self._model_configuration,
                "ModelInfer": self._infer,
            }
        )
        add({"ModelStreamInfer": self._answer_each}, are_streams=True)

    async def _is_live(self, call: Call) -> bytes:
        return messages.encode_yes_or_no(True)

    async def _is_ready(self, call: Call) -> bytes:
        return messages.encode_yes_or_no(self._service.is_ready)

    async def _server_metadata(self, call: Call) -> bytes:
        return messages.encode_server_description(describe_server())

    async def _is_model_ready(self, call: Call) -> bytes:
        try:
            spec = messages.decode_question(await call.read())
            self._service.model(spec.name).versions.servable(spec)
        except (NotFoundError, UnavailableError):
            return messages.encode_yes_or_no(False)
        return messages.encode_yes_or_no(True)

    async def _model_metadata(self, call: Call) -> bytes:
        spec = messages.decode_question(await call.read())
        return messages.encode_model_description(describe_model(self._service, spec))

    async def _model_configuration(self, call: Call) -> bytes:
        spec = messages.decode_question(await call.read())
        return messages.encode_model_configuration(describe_model(self._service, spec))

    async def _infer(self, call: Call) -> bytes:
        request = InferRequest(await call.read())
        with call.admitted(spec := request.spec, "infer", request.size) as request_scope:
            endpoint = request_scope.endpoint(spec.signature)
            wanted = request.outputs() or None
            outputs = await endpoint.predict(await _inputs(request, endpoint), wanted)
            arguments = endpoint.spec, request.id, outputs
            size = size_of(outputs.values())
            return call.kept_until_read(await converted(size, messages.encode_response, *arguments))

    async def _answer_each(self, call: Call) -> None:
        """In order, and one at a time, so that a client which does not read is soon held back."""
        while await self._answer_next(call):
            pass

    async def _answer_next(self, call: Call) -> bool:
        id = ""
        try:
            if (data := await call.read_next()) is None:
                return False
            id = (request := InferRequest(data)).id
            await self._stream(call, request)
        except ClientGoneError:
            raise
        except Exception as error:
            if self._service.is_draining:  # The client should go to another server.
                raise
            await call.write(messages.encode_streamed_error(id, details_of(error)))
        return True

    async def _stream(self, call: Call, request: InferRequest) -> None:
        with call.admitted(spec := request.spec, "stream", request.size) as request_scope:
            endpoint = request_scope.endpoint(spec.signature)

            async def send(arrays: Arrays, is_final: bool = False) -> None:
                arguments = endpoint.spec, request.id, arrays, is_final
                size = size_of(arrays.values())
                await call.write(await converted(size, messages.encode_streamed, *arguments))

            wanted, inputs = request.outputs() or None, await _inputs(request, endpoint)
            if endpoint.watched is None:
                outputs = await endpoint.predict(inputs, wanted)
            else:
                if wanted and VALUE_KEY not in endpoint.signature.outputs:
                    wanted = [key for key in wanted if key != VALUE_KEY] or None
                outputs = await stream_values(request_scope, endpoint, inputs, wanted, send)
        await send(outputs, is_final=True)  # outside, as the client's pace is not the model's


async def _inputs(request: InferRequest, endpoint: Endpoint) -> Arrays:
    infos = endpoint.signature.inputs
    return await converted(request.size, decode_inputs, request.inputs(), infos, take_turns)
