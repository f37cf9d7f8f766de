"""Classifying and regressing: signatures that take serialised Examples, under fixed keys."""

from collections.abc import Sequence

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.serving.statuses import TooLargeError
from asyncgraph.serving.versions.servable import Arrays, Endpoint
from asyncgraph.shapes import format_shape


def with_context(examples: Sequence[bytes], context: bytes, max_bytes: int) -> np.ndarray:
    """Joined messages have the fields of both, and the later one's feature wins."""
    if not examples:
        raise InvalidArgumentError("the request has no examples")
    if len(examples) * len(context) > max_bytes:
        raise TooLargeError(f"the context, once for each example, passes {max_bytes:,} bytes")
    return np.fromiter((context + each for each in examples), object, len(examples))


async def classify(endpoint: Endpoint, examples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A label and a score for each example and class. A model may leave either blank."""
    results = await _run(endpoint, examples, "classify", {"classes", "scores"})
    labels, scores = results.get("classes"), results.get("scores")
    shape = next(iter(results.values())).shape
    shapes_agree = all(each.shape == shape for each in results.values())
    if not (shapes_agree and len(shape) == 2 and shape[0] == len(examples)):
        raise _unfit(endpoint, "classify", f"a matrix with {len(examples)} rows", results)
    if labels is None:
        labels = np.full(shape, b"", object)
    if scores is None:
        scores = np.zeros(shape, np.float32)
    if not labels.dtype.hasobject or dtypes.as_dtype(scores.dtype).kind != "float":
        raise _unfit(endpoint, "classify", "strings as classes and floats as scores", results)
    return labels, scores.astype(np.float32, copy=False)


async def regress(endpoint: Endpoint, examples: np.ndarray) -> np.ndarray:
    results = await _run(endpoint, examples, "regress", {"outputs"})
    values, count = results["outputs"], len(examples)
    if values.shape not in ((count,), (count, 1)) or dtypes.as_dtype(values.dtype).kind != "float":
        raise _unfit(endpoint, "regress", "one float for each example", results)
    return values.astype(np.float32, copy=False).ravel()


async def _run(endpoint: Endpoint, examples: np.ndarray, verb: str, keys: set[str]) -> Arrays:
    inputs, outputs = endpoint.signature.inputs, endpoint.signature.outputs
    if list(inputs) != ["inputs"] or inputs["inputs"].dtype is not dtypes.string:
        raise _unfit(endpoint, verb, "one input of strings, called 'inputs'")
    if not any(key in outputs and outputs[key].dtype for key in keys):
        raise _unfit(endpoint, verb, f"an output called {' or '.join(map(repr, sorted(keys)))}")
    results = await endpoint.predict({"inputs": examples})
    return {key: value for key, value in results.items() if key in keys}


def _unfit(endpoint: Endpoint, verb: str, needed: str, found: Arrays | None = None) -> Exception:
    message = f"to {verb}, the signature {endpoint.spec.signature!r} must have {needed}"
    for key, value in (found or {}).items():
        message += f"; {key!r} is {dtypes.as_dtype(value.dtype)}{format_shape(value.shape)}"
    return InvalidArgumentError(message)
