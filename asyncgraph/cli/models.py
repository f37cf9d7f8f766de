"""The model that a command is given, and the names by which the user calls its tensors."""

import functools
from itertools import chain
from pathlib import Path

from asyncgraph.analysis.interface import likely_inputs
from asyncgraph.cli.options import parse_limits, split_tags
from asyncgraph.cli.terminal import show_note
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats.signatures import Signature
from asyncgraph.formats.stored_model import DEFAULT_SIGNATURE
from asyncgraph.graph.node import Port
from asyncgraph.graph.node_errors import suggest
from asyncgraph.models.calls import flat_names
from asyncgraph.models.loading import likely_results
from asyncgraph.models.opening import open_model


class ModelArgument:
    def __init__(
        self,
        path: Path,
        tags: str | None,
        signature: str | None,
        readable: list[Path] | None,
        limit_settings: list[str] | None,
        timeout: float | None = None,
    ) -> None:
        self.limits, self.readable = parse_limits(limit_settings), readable or []
        wanted, tell = split_tags(tags), functools.partial(show_note, path)
        self.model = open_model(
            path, self.limits, wanted, readable=self.readable, timeout=timeout, tell=tell
        )
        if wanted and not self.model.meta.tags:
            raise InvalidArgumentError(f"{path} has no tags; leave out --tags")
        self.graph = self.model.graph
        self._signature_name = signature

    @functools.cached_property
    def signature(self) -> Signature | None:
        """The one that was asked for, else the only one or the default, if the model has any."""
        signatures = self.model.signatures
        if not (signatures or self._signature_name):
            return None
        only = next(iter(signatures)) if len(signatures) == 1 else None
        return self.model.signature(self._signature_name or only or DEFAULT_SIGNATURE)

    def inputs(self) -> dict[str, str]:
        """Those that a value with no name could be for."""
        if self.signature:
            return flat_names(self.signature.inputs)
        ports = likely_inputs(self.graph)
        required = [port for port in ports if self.graph.nodes[port.node].op == "Placeholder"]
        return {port.node: str(port) for port in required or ports}

    def all_inputs(self) -> list[str]:
        """With those that have a default."""
        return [*self.inputs()] if self.signature else [p.node for p in likely_inputs(self.graph)]

    def input_tensor(self, name: str) -> str:
        return self._tensor(name, self.inputs() if self.signature else {}, "input")

    def outputs(self, fetches: list[str] | None) -> dict[str, str]:
        """The tensors to compute, by the names to show them under."""
        infos = self.signature.outputs if self.signature else {}
        by_key = flat_names(infos)
        if fetches:
            parts = (flat_names({it: infos[it]}) if it in infos else [it] for it in fetches)
            tensors = {name: self._tensor(name, by_key, "output") for name in chain(*parts)}
            return {name if name in by_key else it: it for name, it in tensors.items()}
        if self.signature:
            return by_key
        ends = likely_results(self.model)
        if not ends:
            raise InvalidArgumentError("the model has no obvious output: name one with --fetch")
        return {str(port): str(port) for port in ends}

    def _tensor(self, name: str, by_key: dict[str, str], kind: str) -> str:
        """`name` is a key of the signature, or else that of a tensor."""
        if name in by_key:
            return by_key[name]
        port = Port.parse(name)
        if self.signature and port.node not in self.graph.nodes:
            hint, choices = suggest(name, by_key).rstrip("?"), ", ".join(map(repr, by_key))
            raise InvalidArgumentError(f"there is no {kind} {name!r}{hint}; choose from {choices}")
        return str(port)
