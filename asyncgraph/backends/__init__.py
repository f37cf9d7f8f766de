"""What runs a fused region. Importing this registers the built-in backends.

Read `python` first, which generates code that calls NumPy. `auto`, the default, has that code call
`onnx` for its heavy parts, and `process` runs it in worker processes.
"""

from asyncgraph.backends.auto import AutoBackend
from asyncgraph.backends.onnx import OnnxRuntime
from asyncgraph.backends.process import ProcessBackend
from asyncgraph.backends.python.backend import PythonBackend
from asyncgraph.graph.backend import register_backend

register_backend("auto", AutoBackend())
register_backend("python", PythonBackend())
register_backend("process", ProcessBackend())
register_backend("onnxruntime", OnnxRuntime())
