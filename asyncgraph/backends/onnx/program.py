"""A region as an ONNX Runtime session, with the `python` backend's program behind it."""

import math
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from asyncgraph.analysis.static import NodeFacts
from asyncgraph.backends.onnx import engine
from asyncgraph.backends.onnx.checks import InputCheck, UnfitError
from asyncgraph.backends.onnx.fallback import Fallback
from asyncgraph.backends.onnx.translation import Translated
from asyncgraph.graph.backend import Program, Region
from asyncgraph.graph.context import BRIEF, RegionContext
from asyncgraph.values import Value

_MAX_REMEMBERED = 256
_UNFIT = 0.0  # as the cost of inputs that NumPy gets
_UNSEEN = math.inf  # so that they are checked on a thread


class OnnxProgram(Program):
    """NumPy gets the runs that are tiny, or wrong, or in a corner where the two differ.

    To time ONNX Runtime alone, call `session.run(None, feeds(inputs))`.
    """

    def __init__(
        self,
        region: Region,
        facts: Mapping[str, NodeFacts],
        translated: Translated,
        open_session: Callable[[], Any],
        least_cost: float,
    ) -> None:
        self._open_session = open_session
        self._opening = threading.Lock()
        self._session: Any = None
        self._refusal: str | None = None  # ONNX Runtime's, of the whole model
        self._region = region
        self._model = translated.model
        self._positions = dict(zip(self._model.inputs, translated.input_positions, strict=True))
        self._check = InputCheck(facts, region.inputs, translated.assumed_sizes)
        self._requiring = translated.requiring
        self._least_cost = least_cost
        self._costs: dict[Hashable, float] = {}  # by the check's key
        self._fallback: Fallback | None = None

    @property
    def source(self) -> str:
        model = self._model
        lines = [f"# ONNX, of {', '.join(f'{n}: {spec}' for n, spec in model.inputs.items())}"]
        for op, inputs, outputs, attrs in model.nodes:
            arguments = [name or "None" for name in inputs]
            arguments += [f"{key}={value!r}" for key, value in attrs.items()]
            lines.append(f"{', '.join(outputs)} = {op}({', '.join(arguments)})")
        return "\n".join([*lines, f"# gives {', '.join(model.outputs)}\n"])

    @property
    def session(self) -> Any:
        """Opened for the first run that is worth it, as each has threads and its own weights."""
        with self._opening:
            if self._session is None and self._refusal is None:
                try:
                    self._session = self._open_session()
                except Exception as error:  # Its errors have no closer base in common.
                    self._refusal = str(error)
        if self._refusal is not None:
            raise UnfitError(self._refusal)
        return self._session

    def feeds(self, inputs: Sequence[Value]) -> dict[str, np.ndarray]:
        return {name: np.asarray(inputs[position]) for name, position in self._positions.items()}

    async def run(self, inputs: list[Value], context: RegionContext) -> Sequence[Value]:
        key, reason = self._check.key(inputs), self._refusal or ""
        cost = self._costs.get(key, _UNSEEN)
        if self._refusal is None and cost != _UNFIT:
            options = engine.run_options()
            try:
                if cost <= BRIEF and self._session is not None and context.is_alone:
                    return self._call(inputs, options)
                return await context.offload(self._check_and_call, key, inputs, options)
            except UnfitError as error:
                reason = str(error)
            finally:
                options.terminate = True  # If this was cancelled, the call ends at its next kernel.
        if self._fallback is None:
            made = await context.offload(Fallback, self._region)
            self._fallback = self._fallback or made  # Another run may have been quicker.
        return await self._fallback.run_because(reason, inputs, context)

    def _check_and_call(self, key: Hashable, inputs: list[Value], options: Any) -> list[Value]:
        if self._costs.get(key, _UNFIT) == _UNFIT:
            self._check_anew(key, inputs)
        return self._call(inputs, options)

    def _call(self, inputs: list[Value], options: Any) -> list[Value]:
        try:
            results: list[Value] = self.session.run(None, self.feeds(inputs), options)
        except Exception as error:
            raise UnfitError(str(error)) from None
        count = len(self._region.outputs)
        for node, holds in zip(self._requiring, results[count:], strict=True):
            if not holds.all():
                raise UnfitError(f"{node.label} has values for which the two would disagree")
        return results[:count]

    def _check_anew(self, key: Hashable, inputs: list[Value]) -> None:
        if len(self._costs) >= _MAX_REMEMBERED:
            self._costs.clear()
        try:
            if (cost := self._check.cost(inputs)) < self._least_cost:
                raise UnfitError  # With no reason, as this is not worth a warning.
        except UnfitError:
            self._costs[key] = _UNFIT
            raise
        self._costs[key] = max(cost, 1)
