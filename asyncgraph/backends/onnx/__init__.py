"""The `onnxruntime` backend. Importing a family of ops adds its translations to the table."""

from asyncgraph.backends.onnx import (  # noqa: F401
    activations,
    arithmetic,
    blocks,
    comparison,
    convolution,
    filling,
    joining,
    normalization,
    pooling,
    products,
    reductions,
    reshaping,
    resizing,
    slicing,
    unary,
)
from asyncgraph.backends.onnx.backend import OnnxRuntime

__all__ = ["OnnxRuntime"]
