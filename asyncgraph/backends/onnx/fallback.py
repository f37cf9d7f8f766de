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
    async def run(self, inputs: list[Value], context: RegionContext) -> Sequence[Value]:
        with np.errstate(all="ignore"):  # A session sees to this only for the default backend.
            return await super().run(inputs, context)


def log_fallback(region: Region, reason: object) -> None:
    *_, last = region.graph.nodes
    _log.warning(
        "the region that ends in %r falls back from ONNX Runtime to NumPy: %s", last, reason
    )
