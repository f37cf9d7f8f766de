"""Serve models over TensorFlow Serving's protocols. It needs the extra `serve`."""

try:
    from asyncgraph.serving.app import App, create_app
    from asyncgraph.serving.server import Server
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"serving needs {error.name}; install it with: pip install 'asyncgraph[serve]'",
        name=error.name,
    ) from None
from asyncgraph.serving.settings import Batching
from asyncgraph.serving.versions.sources import GraphModel, ModelPath

__all__ = ["App", "Batching", "GraphModel", "ModelPath", "Server", "create_app"]
