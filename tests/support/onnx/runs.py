"""An `onnxruntime` backend that takes even tiny work, and tells where it was done."""

import contextlib
from unittest import mock

import asyncgraph as ag
from asyncgraph.graph import backend as registry


class Watched(ag.OnnxRuntime):
    call_seconds = 0.0

    def __init__(self, **options):
        super().__init__(**{"threads": 1, **options})
        self.refusals = {}  # by op
        self.callees = []
        self.loaded = []  # what each has loaded into ONNX Runtime, kept after its session closes

    def refusal(self, node, inputs):
        reason = super().refusal(node, inputs)
        if reason is not None and node.op not in ("Const", "Placeholder"):
            self.refusals[node.op] = reason
        return reason

    def callee(self, *arguments, **options):
        callee = super().callee(*arguments, **options)
        release = callee.release

        def note_and_release():
            self.loaded += callee._loaded.values()
            release()

        callee.release = note_and_release
        self.callees.append(callee)
        return callee

    @property
    def used_numpy(self):
        """Whether any of its regions has fallen back, for good or for one run."""
        return any(each._programs for each in self.callees)

    @property
    def ran_all(self):
        return bool(self.callees) and not self.refusals and not self.used_numpy

    @property
    def kernels(self):
        """The ops of the models as ONNX Runtime ran them, once the session has closed."""
        nodes = (node for each in self.loaded for node in each._model.nodes)
        return [node.op.rpartition(".")[2] for node in nodes]


@contextlib.contextmanager
def registered(backend):
    with mock.patch.dict(registry._BACKENDS, onnxruntime=backend):
        yield backend


async def run_watched(graph, fetches, feeds, **options):
    """The results, and the backend."""
    with registered(Watched(**options)) as backend:
        async with ag.Session(graph, backend="onnxruntime") as session:
            return await session.run(fetches, feeds), backend
