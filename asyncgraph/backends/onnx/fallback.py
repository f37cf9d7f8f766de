"""The `python` backend's program, in place of ONNX Runtime's."""

import logging
from collections.abc import Sequence

import numpy as np

from asyncgraph.backends.python import PythonProgram
from asyncgraph.graph.backend import Region
from asyncgraph.graph.context import RegionContext
from asyncgraph.values import Value

_log = logging.getLogger("asyncgraph")


class Fallback(PythonProgram):
    """Logs its reason with the first run that succeeds: an error speaks for itself."""

    def __init__(self, region: Region, reason: str = "") -> None:
        super().__init__(region)
        *_, self._last_node = region.graph.nodes
        self.declined = reason or "is too little work"
        self._reason = reason
        self._has_logged = False

    async def run(self, inputs: list[Value], context: RegionContext) -> Sequence[Value]:
        return await self.run_because(self._reason, inputs, context)

    async def run_because(
        self, reason: str, inputs: list[Value], context: RegionContext
    ) -> Sequence[Value]:
        with np.errstate(all="ignore"):  # A session sees to this only for the default backend.
            outputs = await super().run(list(inputs), context)
        if reason and not self._has_logged:
            self._has_logged = True
            message = "the region that ends in %r falls back from ONNX Runtime to NumPy: %s"
            _log.warning(message, self._last_node, reason)
        return outputs
