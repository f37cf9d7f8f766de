"""A region as an ONNX Runtime session, with the `python` backend's program behind it."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from asyncgraph.analysis.static import NodeFacts
from asyncgraph.backends.onnx import engine
from asyncgraph.backends.onnx.checks import InputCheck, UnfitError
from asyncgraph.backends.onnx.fallback import Fallback, log_fallback
from asyncgraph.backends.onnx.translation import Translated
from asyncgraph.graph.backend import Program, Region
from asyncgraph.graph.context import RegionContext
from asyncgraph.values import Value

_MAX_REMEMBERED = 256


class OnnxProgram(Program):
    """NumPy gets the runs that are tiny, or wrong, or in a corner where the two differ.

    To time ONNX Runtime alone, call `session.run(None, feeds(inputs))`.
    """

    def __init__(
        self,
        region: Region,
        facts: Mapping[str, NodeFacts],
        translated: Translated,
        session: Any,
        least_cost: float,
    ) -> None:
        self.session = session
        self._region = region
        self._model = translated.model
        self._positions = dict(zip(self._model.inputs, translated.input_positions, strict=True))
        self._check = InputCheck(facts, region.inputs, translated.assumed_sizes)
        self._least_cost = least_cost
        self._is_fit: dict[Hashable, bool] = {}  # for ONNX Runtime, by the check's key
        self._numpy: Fallback | None = None
        self._has_logged = False

    @property
    def source(self) -> str:
        model = self._model
        lines = [f"# ONNX, of {', '.join(f'{n}: {spec}' for n, spec in model.inputs.items())}"]
        for op, inputs, outputs, attrs in model.nodes:
            arguments = [*inputs, *(f"{key}={value!r}" for key, value in attrs.items())]
            lines.append(
                f"{', '.join(outputs)} = {op}({', '.join(each or 'None' for each in arguments)})"
            )
        return "\n".join([*lines, f"# gives {', '.join(model.outputs)}\n"])

    def feeds(self, inputs: Sequence[Value]) -> dict[str, np.ndarray]:
        return {name: np.asarray(inputs[position]) for name, position in self._positions.items()}

    async def run(self, inputs: list[Value], context: RegionContext) -> Sequence[Value]:
        key, failure = self._check.key(inputs), None
        if self._is_fit.get(key, True):
            options = engine.run_options()
            try:
                outputs = await context.offload(self._run_if_fit, key, inputs, options)
            except Exception as error:
                outputs, failure = None, str(error)
            finally:
                options.terminate = True  # If this was cancelled, the call ends at its next kernel.
            if outputs is not None:
                return outputs
        if self._numpy is None:
            self._numpy = await context.offload(Fallback, self._region)
        outputs = await self._numpy.run(inputs, context)  # If the inputs are wrong, it says how.
        if failure is not None:
            self._log_once(failure)
        return outputs

    def _run_if_fit(self, key: Hashable, inputs: list[Value], options: Any) -> list[Value] | None:
        is_fit = self._is_fit.get(key)
        if is_fit is None:
            is_fit = self._fits(inputs)
            if len(self._is_fit) >= _MAX_REMEMBERED:
                self._is_fit.clear()
            self._is_fit[key] = is_fit
        if not is_fit:
            return None
        results: list[Value] = self.session.run(None, self.feeds(inputs), options)
        count = len(self._region.outputs)
        return results[:count] if all(each.all() for each in results[count:]) else None

    def _fits(self, inputs: list[Value]) -> bool:
        try:
            return self._check.cost(inputs) >= self._least_cost
        except UnfitError as error:
            if error.args:
                self._log_once(error)
            return False

    def _log_once(self, reason: object) -> None:
        if not self._has_logged:
            self._has_logged = True
            log_fallback(self._region, reason)
