"""TensorFlow Serving's methods that run a model, from message to message. Warming up calls them."""

import reprlib
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from asyncgraph.formats.serving import messages
from asyncgraph.formats.serving.messages import (
    Classes,
    ExamplesRequest,
    ModelSpec,
    MultiInferenceRequest,
    PredictRequest,
)
from asyncgraph.formats.signatures import CLASSIFY_METHOD, REGRESS_METHOD
from asyncgraph.serving import examples
from asyncgraph.serving.conversion import converted, size_of
from asyncgraph.serving.settings import Settings
from asyncgraph.serving.versions.servable import Arrays, Endpoint, Servable

_VERBS = {CLASSIFY_METHOD: "classify", REGRESS_METHOD: "regress"}


class Target(Protocol):
    """The version that a request is for. A method calls one of these, once."""

    def servable(self) -> Servable: ...

    def endpoint(self, signature: str) -> Endpoint: ...


class Method(NamedTuple):
    parse: Callable[[bytes], PredictRequest | ExamplesRequest | MultiInferenceRequest]
    answer: Callable[[Target, Any, Settings], Awaitable[bytes]]


async def predict_inputs(endpoint: Endpoint, request: PredictRequest, settings: Settings) -> Arrays:
    endpoint.require_inputs(request.keys())
    if len(set(request.outputs)) < len(request.outputs):
        raise InvalidArgumentError("`output_filter` names an output twice")
    return await converted(request.size, request.inputs, settings.max_body_bytes)


async def predictions(spec: ModelSpec, outputs: Arrays, settings: Settings) -> bytes:
    size = size_of(outputs.values())
    return await converted(size, messages.encode_predictions, spec, outputs, settings.packs_tensors)


async def _predict(target: Target, request: PredictRequest, settings: Settings) -> bytes:
    endpoint = target.endpoint(request.spec.signature)
    inputs = await predict_inputs(endpoint, request, settings)
    outputs = await endpoint.predict(inputs, request.outputs or None)
    return await predictions(endpoint.spec, outputs, settings)


async def _classify(target: Target, request: ExamplesRequest, settings: Settings) -> bytes:
    endpoint = target.endpoint(request.spec.signature)
    classes = await examples.classify(endpoint, await _examples(request, settings))
    return await converted(size_of(classes), messages.encode_classes, endpoint.spec, classes)


async def _regress(target: Target, request: ExamplesRequest, settings: Settings) -> bytes:
    endpoint = target.endpoint(request.spec.signature)
    values = await examples.regress(endpoint, await _examples(request, settings))
    return await converted(size_of([values]), messages.encode_regressions, endpoint.spec, values)


async def _infer_each(target: Target, request: MultiInferenceRequest, settings: Settings) -> bytes:
    servable, tasks = target.servable(), []
    for signature, method in request.tasks.items():
        if method not in _VERBS:
            raise UnimplementedError(
                f"a task's method is {' or '.join(_VERBS)}, not {reprlib.repr(method)}"
            )
        tasks.append((servable.endpoint(signature, _VERBS[method]), _VERBS[method]))
    found = await examples.infer_together(tasks, await _examples(request, settings))
    results = {endpoint.spec: each for (endpoint, _), each in zip(tasks, found, strict=True)}
    size = sum(size_of(each if isinstance(each, Classes) else [each]) for each in found)
    return await converted(size, messages.encode_inferences, results)


def _examples(
    request: ExamplesRequest | MultiInferenceRequest, settings: Settings
) -> Awaitable[np.ndarray]:
    arguments = request.examples, request.context, settings.max_body_bytes
    return converted(request.size, examples.with_context, *arguments)


METHODS = {
    "predict": Method(PredictRequest, _predict),
    "classify": Method(ExamplesRequest, _classify),
    "regress": Method(ExamplesRequest, _regress),
    "multi_inference": Method(MultiInferenceRequest, _infer_each),
}
