"""Classifying and regressing: signatures that take serialised Examples, under fixed keys."""

from collections.abc import Sequence

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats.serving.messages import Classes
from asyncgraph.serving.statuses import TooLargeError
from asyncgraph.serving.versions.servable import Arrays, Endpoint
from asyncgraph.shapes import format_shape

_OUTPUTS = {"classify": ("classes", "scores"), "regress": ("outputs",)}


def with_context(examples: Sequence[bytes], context: bytes, max_bytes: int) -> np.ndarray:
    """Joined messages have the fields of both, and the later one's feature wins."""
    if not examples:
        raise InvalidArgumentError("the request has no examples")
    if len(examples) * len(context) > max_bytes:
        raise TooLargeError(f"the context, once for each example, passes {max_bytes:,} bytes")
    return np.fromiter((context + each for each in examples), object, len(examples))


async def classify(endpoint: Endpoint, examples: np.ndarray) -> Classes:
    _require_keys(endpoint, "classify")
    return _classes(endpoint, await endpoint.predict({"inputs": examples}), len(examples))


async def regress(endpoint: Endpoint, examples: np.ndarray) -> np.ndarray:
    _require_keys(endpoint, "regress")
    return _regressions(endpoint, await endpoint.predict({"inputs": examples}), len(examples))


async def infer_together(
    tasks: Sequence[tuple[Endpoint, str]], examples: np.ndarray
) -> list[Classes | np.ndarray]:
    """Each task has a verb. They make one run, so that what they share is computed once."""
    for endpoint, verb in tasks:
        _require_keys(endpoint, verb)
    first, *others = (endpoint.runner for endpoint, _ in tasks)
    outputs = await first.run_with(others, {"inputs": examples})
    return [
        (_classes if verb == "classify" else _regressions)(endpoint, results, len(examples))
        for (endpoint, verb), results in zip(tasks, outputs, strict=True)
    ]


def _classes(endpoint: Endpoint, outputs: Arrays, count: int) -> Classes:
    """A model may leave the labels or the scores blank."""
    results = {key: outputs[key] for key in _OUTPUTS["classify"] if key in outputs}
    labels, scores = results.get("classes"), results.get("scores")
    shape = next(iter(results.values())).shape
    shapes_agree = all(each.shape == shape for each in results.values())
    if not (shapes_agree and len(shape) == 2 and shape[0] == count):
        raise _unfit(endpoint, "classify", f"a matrix with {count} rows", results)
    if labels is None:
        labels = np.full(shape, b"", object)
    if scores is None:
        scores = np.zeros(shape, np.float32)
    if not labels.dtype.hasobject or dtypes.as_dtype(scores.dtype).kind != "float":
        raise _unfit(endpoint, "classify", "strings as classes and floats as scores", results)
    return Classes(labels, scores.astype(np.float32, copy=False))


def _regressions(endpoint: Endpoint, outputs: Arrays, count: int) -> np.ndarray:
    values = outputs["outputs"]
    if values.shape not in ((count,), (count, 1)) or dtypes.as_dtype(values.dtype).kind != "float":
        raise _unfit(endpoint, "regress", "one float for each example", {"outputs": values})
    return values.astype(np.float32, copy=False).ravel()


def lack_of(endpoint: Endpoint, verb: str) -> str | None:
    """What its signature would need, if anything, to classify or to regress."""
    inputs, outputs, keys = endpoint.signature.inputs, endpoint.signature.outputs, _OUTPUTS[verb]
    if list(inputs) != ["inputs"] or inputs["inputs"].dtype is not dtypes.string:
        return "one input of strings, called 'inputs'"
    if not any(key in outputs and outputs[key].dtype for key in keys):
        return f"an output called {' or '.join(map(repr, keys))}"
    return None


def _require_keys(endpoint: Endpoint, verb: str) -> None:
    if lack := lack_of(endpoint, verb):
        raise _unfit(endpoint, verb, lack)


def _unfit(endpoint: Endpoint, verb: str, needed: str, found: Arrays | None = None) -> Exception:
    message = f"to {verb}, the signature {endpoint.spec.signature!r} must have {needed}"
    for key, value in (found or {}).items():
        message += f"; {key!r} is {dtypes.as_dtype(value.dtype)}{format_shape(value.shape)}"
    return InvalidArgumentError(message)
