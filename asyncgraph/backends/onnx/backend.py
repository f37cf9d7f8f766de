"""The backend itself: which nodes it takes, and with which options."""

import functools
from collections.abc import Mapping, Sequence

from asyncgraph.backends.onnx import engine
from asyncgraph.backends.onnx.callee import OnnxCallee, Settings
from asyncgraph.backends.onnx.engine import CPU_PROVIDER, Provider
from asyncgraph.backends.onnx.table import UntranslatableError
from asyncgraph.backends.onnx.translation import try_node
from asyncgraph.backends.python.backend import PythonProgram
from asyncgraph.errors import InvalidArgumentError, prefixed
from asyncgraph.graph.backend import Callee, Delegate, Program, Region
from asyncgraph.graph.node import Node
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.passes.fusion.delegation import with_heavy_parts_delegated
from asyncgraph.shapes import Shape


class OnnxRuntime(Delegate):
    """Translates regions to ONNX, and runs them in ONNX Runtime.

    `providers` are its execution providers in order of preference, each a name or a pair of a name
    and its options. `threads` work on one call; by default, and at most, the session's `threads`.
    """

    name = engine.NAME
    call_seconds = 0.0001
    likely_size = 64
    is_required = True  # If it was asked for by name, its absence is an error.

    def __init__(
        self, providers: Sequence[Provider] = (CPU_PROVIDER,), threads: int | None = None
    ) -> None:
        is_list = isinstance(providers, list | tuple)
        if not (is_list and providers and all(map(_is_provider, providers))):
            raise InvalidArgumentError(
                f"providers must be a list of names, or of (name, options) pairs, not {providers!r}"
            )
        if threads is not None and (type(threads) is not int or threads < 1):
            raise InvalidArgumentError(f"threads must be a whole number above 0, not {threads!r}")
        self._providers: list[Provider] = [
            each if isinstance(each, str) else (each[0], dict(each[1])) for each in providers
        ]
        self._threads = threads
        self.delegate = self

    @functools.cached_property
    def is_enabled(self) -> bool:  # type: ignore[override]
        """Raises an error if ONNX Runtime or a provider is missing. Every plan checks this."""
        with prefixed("the ONNX Runtime backend "):
            engine.require_providers(self._providers)
        return True

    def accepts(self, node: Node, inputs: Sequence[TensorSpec]) -> bool:
        return self.refusal(node, inputs) is None

    def refusal(self, node: Node, inputs: Sequence[TensorSpec]) -> str | None:
        try:
            try_node(node, inputs)
        except UntranslatableError as error:
            return str(error)
        return None

    def setup(self, region: Region) -> Program:
        engine.require_providers(self._providers)
        return PythonProgram(with_heavy_parts_delegated(region, self))

    def callee(self, region: Region, shapes: Sequence[Shape], *, shares_weights: bool) -> Callee:
        least_work = self.call_seconds * 1e9
        settings = Settings(self._providers, self._threads, least_work, self.is_required)
        return OnnxCallee(region, shapes, settings, shares_weights)


def _is_provider(item: object) -> bool:
    match item:
        case str() | (str(), Mapping()):
            return True
    return False
