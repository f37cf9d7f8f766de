"""The `auto` and `onnxruntime` backends, which run heavy regions in ONNX Runtime.

`backend` says what they take, and `program` chooses an engine for each size of input, once `checks`
has applied the shape rules. `translation` writes a region in ONNX, from `translations` of single
ops and `patterns` of several. `rewrites` optimise the result, and `engine` runs it.
"""

from asyncgraph.backends.onnx.backend import OnnxRuntime

__all__ = ["OnnxRuntime"]
