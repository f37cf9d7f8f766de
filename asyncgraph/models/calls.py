"""From a signature's keys to feeds and fetches, and back."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from asyncgraph.errors import GraphError, InvalidArgumentError, reworded
from asyncgraph.formats.signatures import Signature, SparseValue, TensorInfo, listed
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Port
from asyncgraph.graph.node_errors import suggest
from asyncgraph.shapes import compatible, format_shape


class Call:
    """One signature, ready to be run."""

    def __init__(self, name: str, signature: Signature, graph: Graph) -> None:
        self._name = name
        self.signature = signature
        self._inputs = {key: _tensors_of(info) for key, info in signature.inputs.items()}
        # Usually each input has one tensor, of its own, and then a full set needs no checks.
        dense_keys = (key for key, info in signature.inputs.items() if info.kind == "dense")
        dense = {key: self._inputs[key][0] for key in dense_keys}
        self._plain = dense if len(set(dense.values())) == len(self._inputs) else {}
        # Any other input has a value of its own in the graph.
        self._required = {
            tensor: key
            for key, tensors in self._inputs.items()
            for tensor in tensors
            if graph.node(Port.parse(tensor).node).op == "Placeholder"
        }
        self._defaults = {
            self._inputs[key][0]: value
            for key, value in signature.defaults.items()
            if len(self._inputs.get(key, ())) == 1
        }
        self.fed = {tensor for tensors in self._inputs.values() for tensor in tensors}
        self._fetches = {key: _fetch_for(info) for key, info in signature.outputs.items()}

    @property
    def required_keys(self) -> list[str]:
        needed = (key for name, key in self._required.items() if name not in self._defaults)
        return list(dict.fromkeys(needed))

    def feeds(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        plain = self._plain
        if type(inputs) is dict and plain and inputs.keys() == plain.keys():
            return {plain[key]: value for key, value in inputs.items()}
        if not isinstance(inputs, Mapping):
            raise self._error("takes a dict of inputs", self._inputs)
        feeds: dict[str, Any] = {}
        for key, value in inputs.items():
            tensors = self._inputs.get(key)
            if tensors is None:
                hint = suggest(str(key), self._inputs).rstrip("?")
                raise self._error(f"has no input {key!r}{hint}", self._inputs)
            for tensor, part in zip(tensors, self._parts(key, value), strict=True):
                first = feeds.setdefault(tensor, part)
                if first is not part and not np.array_equal(first, part):
                    raise InvalidArgumentError(
                        f"{key!r} and another input give {tensor!r} two values"
                    )
        if not feeds.keys() >= self._required.keys():
            feeds = self._defaults | feeds
            if missing := {key: None for name, key in self._required.items() if name not in feeds}:
                raise self._error(f"needs {listed(missing)}", self._inputs)
        return feeds

    def fetches(self, outputs: Iterable[str] | None) -> Mapping[str, Any]:
        if outputs is None:
            return self._fetches
        try:
            is_one = isinstance(outputs, str) or not isinstance(outputs, Iterable)
            keys: Iterable[Any] = [outputs] if is_one else outputs
            return {key: self._fetches[key] for key in keys}
        except KeyError as error:
            raise self._error(f"has no output {error}", self._fetches, "outputs") from None

    def _parts(self, key: str, value: Any) -> list[Any]:
        """One value for each of the input's tensors."""
        kind = self.signature.inputs[key].kind
        if kind == "dense":
            return [value]
        if hasattr(value, "dense_shape"):
            value = value.indices, value.values, value.dense_shape
        count = len(self._inputs[key])
        if not isinstance(value, list | tuple) or len(value) != count:
            wanted = "a SparseValue" if kind == "sparse" else f"a tuple of its {count} components"
            raise InvalidArgumentError(f"the input {key!r} must be {wanted}")
        return list(value)

    def _error(self, complaint: str, keys: Iterable[str], kind: str = "inputs") -> Exception:
        subject = f"the signature {self._name!r}"
        return InvalidArgumentError(f"{subject} {complaint}; its {kind} are {listed(keys)}")


def naming_input(
    error: GraphError, signature: Signature | None, feeds: Mapping[str, Any]
) -> GraphError:
    """A caller knows its inputs by their keys. `feeds` are those of the failed run, by tensor."""
    subject = None if signature is None else input_at_fault(error, signature, feeds)
    return error if subject is None else reworded(error, f"{subject}: {error}")


def input_at_fault(error: GraphError, signature: Signature, feeds: Mapping[str, Any]) -> str | None:
    dense = {key: info for key, info in signature.inputs.items() if info.kind == "dense"}
    for key, info in dense.items():
        if Port.parse(info.tensors[0]).node == error.node:
            return f"the input {key!r}, {info}"
    # A declared shape is only advice, until the run fails.
    for key, info in dense.items():
        (tensor,) = _tensors_of(info)
        with contextlib.suppress(KeyError, ValueError):  # It was left out, or is not rectangular.
            if not compatible(shape := np.shape(feeds[tensor]), info.shape):
                return (
                    f"the input {key!r} has shape {format_shape(shape)}, where {info} is declared"
                )
    return None


def signature_between(inputs: Mapping[str, str], outputs: Mapping[str, str]) -> Signature:
    """One that declares no dtypes or shapes, from the names of tensors by key."""

    def infos(tensors: Mapping[str, str]) -> dict[str, TensorInfo]:
        return {key: TensorInfo(None, None, (name,)) for key, name in tensors.items()}

    return Signature(infos(inputs), infos(outputs), "", {})


def flat_names(infos: Mapping[str, TensorInfo]) -> dict[str, str]:
    """A name for each tensor: its key, and `/indices`, `/0` or the like for a composite's parts."""
    names = {}
    for key, info in infos.items():
        parts = SparseValue._fields if info.kind == "sparse" else map(str, range(len(info.tensors)))
        for part, tensor in zip(parts, _tensors_of(info), strict=True):
            names[key if info.kind == "dense" else f"{key}/{part}"] = tensor
    return names


def _tensors_of(info: TensorInfo) -> list[str]:
    return [str(Port.parse(name)) for name in info.tensors]


def _fetch_for(info: TensorInfo) -> Any:
    """A run gives its results in the very nesting of its fetches."""
    if info.kind == "dense":
        is_node = info.dtype is None and ":" not in info.tensors[0]  # such as a training step
        return info.tensors[0] if is_node else _tensors_of(info)[0]
    return SparseValue(*_tensors_of(info)) if info.kind == "sparse" else tuple(_tensors_of(info))
