"""The backend itself: which nodes it takes, and how it sets a region up."""

import functools
from collections.abc import Mapping, Sequence

from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.backends.onnx import engine
from asyncgraph.backends.onnx.engine import CPU_PROVIDER, Provider
from asyncgraph.backends.onnx.fallback import Fallback
from asyncgraph.backends.onnx.program import OnnxProgram
from asyncgraph.backends.onnx.table import UntranslatableError
from asyncgraph.backends.onnx.translation import translate, try_node
from asyncgraph.errors import GraphError, InvalidArgumentError, reworded
from asyncgraph.graph.backend import Backend, Program, Region
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import Elements
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.runtime.cpu import usable_cores

_FILLING = frozenset({"Fill", "ZerosLike", "OnesLike", "Range"})


class OnnxRuntime(Backend):
    """Translates regions to ONNX, and runs them in ONNX Runtime.

    `providers` are its execution providers in order of preference, each a name or a pair of a name
    and its options. `threads` work on one call; by default there is one for each usable core.
    """

    call_seconds = 0.0002
    likely_size = 64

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

    @functools.cached_property
    def is_enabled(self) -> bool:  # type: ignore[override]
        """Every plan asks this, so even one with nothing to hand over reports a missing part."""
        try:
            engine.require_providers(self._providers)
        except GraphError as error:
            raise reworded(error, f"the ONNX Runtime backend {error}") from error.__cause__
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
        facts, least_cost = analyze(region.graph), self.call_seconds * 1e9
        if not region.outputs or _highest_cost(facts) < least_cost:
            return Fallback(region)
        try:
            translated = translate(region)
        except UntranslatableError as error:
            return Fallback(region, str(error))
        threads = self._threads or usable_cores()
        opener = functools.partial(engine.open_session, translated.model, self._providers, threads)
        return OnnxProgram(region, facts, translated, opener, least_cost)


def _is_provider(item: object) -> bool:
    match item:
        case str() | (str(), Mapping()):
            return True
    return False


def _highest_cost(facts: Mapping[str, NodeFacts]) -> float:
    """Of the arithmetic: NumPy fills and moves elements as quickly, or just makes a view."""
    return sum(
        each.bound.cost(each.inputs, each.outputs)
        for each in facts.values()
        if each.bound.op.elements is not Elements.MOVED and each.node.op not in _FILLING
    )
