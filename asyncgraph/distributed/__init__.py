"""Run one graph across the workers of a Dask cluster. It needs the extra `distributed`.

On the client, start with `session`. Its `plan` cuts the graph into `partitions`, as `placement`
decides, and `splitting` can choose the devices. It has a `worker_group` with a `worker_connection`
for each worker, and a `remote_run` for each run. The two sides exchange `messages`.

On each worker, an `actor` holds a `worker_session`, which has a `partition_run` for each run.
"""

from asyncgraph.errors import missing_extra

try:
    from asyncgraph.distributed.session import DistributedSession
except ModuleNotFoundError as error:
    message = f"this {missing_extra(error.name, 'distributed')}"
    raise ModuleNotFoundError(message, name=error.name) from None
from asyncgraph.distributed.splitting import split_graph

__all__ = ["DistributedSession", "split_graph"]
