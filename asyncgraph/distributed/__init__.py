"""Run one graph across the workers of a Dask cluster. It needs the extra `distributed`."""

try:
    from asyncgraph.distributed.session import DistributedSession
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"this needs {error.name}; install it with: pip install 'asyncgraph[distributed]'",
        name=error.name,
    ) from None
from asyncgraph.distributed.splitting import split_graph

__all__ = ["DistributedSession", "split_graph"]
