"""The gRPC methods that run a model, from message to message. Warming up calls them too."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats import serving_messages as messages
from asyncgraph.formats.serving_messages import ExamplesRequest, PredictRequest
from asyncgraph.serving import examples
from asyncgraph.serving.conversion import converted, size_of
from asyncgraph.serving.versions.servable import Endpoint


class Method(NamedTuple):
    """`answer` also takes the most bytes that the request may expand to."""

    parse: Callable[[bytes], PredictRequest | ExamplesRequest]
    answer: Callable[[Endpoint, Any, int], Awaitable[bytes]]


async def _predict(endpoint: Endpoint, request: PredictRequest, max_bytes: int) -> bytes:
    endpoint.require_inputs(request.keys())
    if len(set(request.outputs)) < len(request.outputs):
        raise InvalidArgumentError("`output_filter` names an output twice")
    inputs = await converted(request.size, request.inputs, max_bytes)
    outputs = await endpoint.predict(inputs, request.outputs or None)
    size = size_of(outputs.values())
    return await converted(size, messages.encode_predictions, endpoint.spec, outputs)


async def _classify(endpoint: Endpoint, request: ExamplesRequest, max_bytes: int) -> bytes:
    results = await examples.classify(endpoint, await _examples(request, max_bytes))
    return await converted(size_of(results), messages.encode_classes, endpoint.spec, *results)


async def _regress(endpoint: Endpoint, request: ExamplesRequest, max_bytes: int) -> bytes:
    values = await examples.regress(endpoint, await _examples(request, max_bytes))
    return await converted(size_of([values]), messages.encode_regressions, endpoint.spec, values)


def _examples(request: ExamplesRequest, max_bytes: int) -> Awaitable[np.ndarray]:
    arguments = request.examples, request.context, max_bytes
    return converted(request.size, examples.with_context, *arguments)


METHODS = {
    "predict": Method(PredictRequest, _predict),
    "classify": Method(ExamplesRequest, _classify),
    "regress": Method(ExamplesRequest, _regress),
}
