"""An `onnxruntime` backend that takes even tiny work, and tells where it was done."""

import contextlib
from unittest import mock

import asyncgraph as ag
from asyncgraph.backends.onnx.program import OnnxProgram
from asyncgraph.graph import backend as registry


class Watched(ag.OnnxRuntime):
    call_seconds = 0.0

    def __init__(self, **options):
        super().__init__(**{"threads": 1, **options})
        self.refusals = {}  # by op
        self.programs = []

    def refusal(self, node, inputs):
        reason = super().refusal(node, inputs)
        if reason is not None and node.op not in ("Const", "Placeholder"):
            self.refusals[node.op] = reason
        return reason

    def setup(self, region):
        self.programs.append(super().setup(region))
        return self.programs[-1]

    @property
    def used_numpy(self):
        """Whether any of its regions has fallen back, for good or for one run."""
        return not all(isinstance(p, OnnxProgram) and p._fallback is None for p in self.programs)

    @property
    def ran_all(self):
        return bool(self.programs) and not self.refusals and not self.used_numpy


@contextlib.contextmanager
def registered(backend):
    with mock.patch.dict(registry._BACKENDS, onnxruntime=backend):
        yield backend


async def run_watched(graph, fetches, feeds, **options):
    """The results, and the backend."""
    with registered(Watched(**options)) as backend:
        async with ag.Session(graph, backend="onnxruntime") as session:
            return await session.run(fetches, feeds), backend
