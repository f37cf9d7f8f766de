"""Serve models as TensorFlow Serving and Triton do. It needs the extra `serve`.

`app` makes an ASGI app from `settings`, and `server` puts it on `sockets`, through `http/`, perhaps
as one of several `workers/`. Its `service` opens any of a user's `pipelines`, and owns a `catalog`
of models, which follows a `config_file`. Their loading is in `versions/`.

A request arrives in `rest/` or `rpc/`, which share `descriptions`, `examples` and `streaming`, and
lives in a `request_scope`. `admission` and `buffered_bytes` may refuse it, and `conversion` keeps a
large one off the event loop. `statuses`, `client_errors`, `access_log` and `telemetry` report how
it ended.
"""

from asyncgraph.batching import Batching
from asyncgraph.errors import missing_extra

try:
    from asyncgraph.serving.app import App, create_app
    from asyncgraph.serving.server import Server
except ModuleNotFoundError as error:
    message = f"serving {missing_extra(error.name, 'serve')}"
    raise ModuleNotFoundError(message, name=error.name) from None
from asyncgraph.serving.versions.sources import GraphModel, ModelPath

__all__ = ["App", "Batching", "GraphModel", "ModelPath", "Server", "create_app"]
