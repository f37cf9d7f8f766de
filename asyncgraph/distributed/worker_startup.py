"""Choosing a cluster's workers, and starting an actor on each."""

import asyncio
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from distributed import Client, Future

import asyncgraph
from asyncgraph import errors
from asyncgraph.distributed.actor import GraphActor
from asyncgraph.distributed.messages import ActorAddress
from asyncgraph.distributed.placement import worker_name

START_SECONDS = 60


async def choose_workers(client: Client, wanted: Sequence[str | int] | None) -> list[str]:
    """Their addresses: in the order of `wanted`, or else of their names."""
    known: Mapping[str, Any] = (await client.scheduler.identity(n_workers=-1))["workers"]
    if wanted is None:
        chosen = sorted(known, key=lambda address: (_natural(known[address]["name"]), address))
    else:
        addresses = {str(info["name"]): address for address, info in known.items()}
        chosen = [addresses.get(str(each), str(each)) for each in wanted]
    for address in chosen:
        if address not in known:
            raise errors.NotFoundError(f"the cluster has no worker {address!r}")
    if len(set(chosen)) < len(chosen):
        raise errors.InvalidArgumentError("`workers` names a worker twice")
    if not chosen:
        raise errors.UnavailableError("there is no worker; see `client.wait_for_workers`")
    return chosen


async def start_actors(
    client: Client, workers: Sequence[str], futures: list[Future]
) -> list[ActorAddress]:
    """`futures` gets what keeps the actors alive, and must be released even if this fails."""
    prefix = f"asyncgraph-{uuid.uuid4().hex}"

    async def submitted(function: Callable[[], Any], worker: str, key: str, actor: bool) -> Any:
        future = client.submit(function, key=key, workers=[worker], actor=actor)
        futures.append(future)
        try:
            async with asyncio.timeout(START_SECONDS):
                return await future
        except TimeoutError:
            raise errors.UnavailableError(
                f"the worker at {worker} had no thread free for {START_SECONDS} s, or is gone"
            ) from None
        finally:
            if not actor:  # Only an actor's future must last.
                future.release()

    async def start(task: int, worker: str) -> ActorAddress:
        theirs = await submitted(_version_probe(), worker, f"{prefix}-version-{task}", actor=False)
        if theirs != asyncgraph.__version__:
            installed = f"asyncgraph {theirs}" if theirs else "no asyncgraph"
            raise errors.FailedPreconditionError(
                f"{worker_name(task, worker)} has {installed}, "
                f"but the client has {asyncgraph.__version__}"
            )
        await submitted(GraphActor, worker, f"{prefix}-{task}", actor=True)
        return ActorAddress(worker, f"{prefix}-{task}")

    try:
        async with asyncio.TaskGroup() as group:
            starts = [group.create_task(start(*each)) for each in enumerate(workers)]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [each.result() for each in starts]


def _natural(name: object) -> list[object]:
    """So that `worker-2` comes before `worker-10`."""
    parts = re.split(r"([0-9]+)", str(name))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _version_probe() -> Callable[[], str | None]:
    def installed_version() -> str | None:  # Local, so it is pickled whole and needs no import.
        try:
            import asyncgraph
        except ImportError:
            return None
        return getattr(asyncgraph, "__version__", None)

    return installed_version
