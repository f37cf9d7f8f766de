"""The `auto` backend: generated code, which calls ONNX Runtime for its heavy parts."""

from asyncgraph.backends.onnx import OnnxRuntime
from asyncgraph.backends.python.backend import PythonBackend, PythonProgram
from asyncgraph.graph.backend import Delegate, Program, Region
from asyncgraph.passes.fusion.delegation import with_heavy_parts_delegated


class _OptionalOnnxRuntime(OnnxRuntime):
    is_required = False


class AutoBackend(PythonBackend):
    delegate: Delegate

    def __init__(self) -> None:
        self.delegate = _OptionalOnnxRuntime()

    def setup(self, region: Region) -> Program:
        return PythonProgram(with_heavy_parts_delegated(region, self.delegate))
