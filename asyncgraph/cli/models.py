"""The model that a command is given, and the names by which the user calls its tensors."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from asyncgraph.analysis.interface import likely_inputs
from asyncgraph.cli.options import split_tags
from asyncgraph.cli.terminal import show_note
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats.signatures import Signature
from asyncgraph.formats.stored_model import DEFAULT_SIGNATURE, StoredModel
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Port
from asyncgraph.graph.node_errors import suggest
from asyncgraph.limits import Limits
from asyncgraph.models.calls import flat_names
from asyncgraph.models.loading import likely_results
from asyncgraph.models.opening import open_model


class Keys(NamedTuple):
    """The names of tensors, by the keys of a signature."""

    inputs: dict[str, str]
    outputs: dict[str, str]


@dataclass
class ModelArgument:
    model: StoredModel
    signature_name: str | None  # as it was asked for

    @classmethod
    def open(
        cls,
        path: Path,
        limits: Limits,
        tags: str | None,
        signature: str | None,
        readable: list[Path] | None,
    ) -> "ModelArgument":
        wanted = split_tags(tags)
        model = open_model(
            path, limits, wanted, readable=readable or (), tell=lambda note: show_note(path, note)
        )
        if wanted and not model.meta.tags:
            raise InvalidArgumentError(f"{path} has no tags; leave out --tags")
        return cls(model, signature)

    @property
    def graph(self) -> Graph:
        return self.model.graph

    def signature(self) -> Signature | None:
        """The one that was asked for, else the only one or the default, if the model has any."""
        signatures = self.model.signatures
        if not (signatures or self.signature_name):
            return None
        only = next(iter(signatures)) if len(signatures) == 1 else None
        return self.model.signature(self.signature_name or only or DEFAULT_SIGNATURE)

    def keys(self) -> Keys | None:
        """Those of the signature, if there is one."""
        signature = self.signature()
        if signature is None:
            return None
        return Keys(flat_names(signature.inputs), flat_names(signature.outputs))

    def inputs(self) -> dict[str, str]:
        """Those that a value with no name could be for."""
        if (keys := self.keys()) is not None:
            return keys.inputs
        ports = likely_inputs(self.graph)
        required = [port for port in ports if self.graph.nodes[port.node].op == "Placeholder"]
        return {port.node: str(port) for port in required or ports}

    def all_inputs(self) -> list[str]:
        """With those that have a default."""
        keys = self.keys()
        return list(keys.inputs) if keys else [port.node for port in likely_inputs(self.graph)]

    def input_tensor(self, name: str) -> str:
        keys = self.keys()
        return self._tensor(name, keys.inputs if keys else None, "input")

    def outputs(self, fetches: list[str] | None) -> dict[str, str]:
        """The tensors to compute, by the names to show them under."""
        keys = self.keys()
        by_key = keys.outputs if keys else None
        if fetches:
            names = [part for name in fetches for part in self._parts_of_output(name)]
            tensors = {name: self._tensor(name, by_key, "output") for name in names}
            return {name if name in (by_key or ()) else it: it for name, it in tensors.items()}
        if by_key is not None:
            return by_key
        ends = likely_results(self.model)
        if not ends:
            raise InvalidArgumentError("the model has no obvious output: name one with --fetch")
        return {str(port): str(port) for port in ends}

    def _parts_of_output(self, name: str) -> list[str]:
        signature = self.signature()
        if signature is None or name not in signature.outputs:
            return [name]
        return list(flat_names({name: signature.outputs[name]}))

    def _tensor(self, name: str, by_key: dict[str, str] | None, kind: str) -> str:
        """`name` is a key of the signature, or else that of a tensor."""
        if by_key is not None and name in by_key:
            return by_key[name]
        port = Port.parse(name)
        if by_key is not None and port.node not in self.graph.nodes:
            hint, choices = suggest(name, by_key).rstrip("?"), ", ".join(map(repr, by_key))
            raise InvalidArgumentError(f"there is no {kind} {name!r}{hint}; choose from {choices}")
        return str(port)
