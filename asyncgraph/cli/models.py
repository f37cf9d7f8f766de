"""The model that a command is given, of whatever kind."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from asyncgraph.analysis.interface import likely_inputs, likely_outputs
from asyncgraph.cli.options import split_tags
from asyncgraph.errors import GraphError, InvalidArgumentError
from asyncgraph.formats.graph_files import load_graph
from asyncgraph.formats.signatures import Signature
from asyncgraph.formats.stored_model import (
    DEFAULT_SIGNATURE,
    StoredModel,
    is_stored_model,
    load_stored_model,
)
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Port
from asyncgraph.graph.node_errors import suggest
from asyncgraph.limits import Limits
from asyncgraph.models import loading
from asyncgraph.models.calls import flat_names, naming_input
from asyncgraph.models.table_initializers import table_initializers
from asyncgraph.session import Session


class Keys(NamedTuple):
    """The names of tensors, by the keys of a signature."""

    inputs: dict[str, str]
    outputs: dict[str, str]


@dataclass
class ModelFile:
    graph: Graph
    stored: StoredModel | None = None
    signature: str | None = None  # as it was asked for

    @classmethod
    def load(
        cls, path: Path, limits: Limits, tags: str | None, signature: str | None = None
    ) -> "ModelFile":
        if not is_stored_model(path):
            if tags is not None or signature is not None:
                raise InvalidArgumentError(f"{path} is a GraphDef, which has no tags or signatures")
            return cls(load_graph(path, limits=limits))
        stored = load_stored_model(path, limits, split_tags(tags))
        return cls(stored.meta.graph, stored, signature)

    def keys(self) -> Keys | None:
        """Those of the signature, if there is one."""
        signature = self._chosen_signature()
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
        ends = (
            likely_outputs(self.graph)
            if self.stored is None
            else loading.likely_results(self.stored)
        )
        if not ends:
            raise InvalidArgumentError("the model has no obvious output: name one with --fetch")
        return {str(port): str(port) for port in ends}

    @contextlib.asynccontextmanager
    async def session(self, timeout: float | None, **options: Any) -> AsyncIterator[Session]:
        """With its variables restored."""
        stored = self.stored
        if stored is not None:
            loading.require_checkpoint(stored)
        session = (
            loading.session_for(stored, **options) if stored else Session(self.graph, **options)
        )
        try:
            if stored is not None:
                await loading.set_up(session, stored, timeout)
            with loading.noting_missing_checkpoint(stored):
                yield session
        finally:
            await session.close(timeout=0)  # The process is ending; a busy kernel can end with it.

    def table_initializers(
        self, wanted: Iterable[str], fed: Iterable[str], init_ops: Iterable[str]
    ) -> list[str]:
        """For the tables of a GraphDef that `init_ops` leave empty. Other models list their own."""
        if self.stored is not None:
            return []
        return table_initializers(self.graph, wanted, fed, after=init_ops)

    def naming_input(self, error: GraphError, feeds: dict[str, Any]) -> GraphError:
        signature = self._chosen_signature()
        return error if signature is None else naming_input(error, signature, feeds)

    def _chosen_signature(self) -> Signature | None:
        if self.stored is None or not (self.stored.signatures or self.signature):
            return None
        only = next(iter(self.stored.signatures)) if len(self.stored.signatures) == 1 else None
        return self.stored.signature(self.signature or only or DEFAULT_SIGNATURE)

    def _parts_of_output(self, name: str) -> list[str]:
        signature = self._chosen_signature()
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
