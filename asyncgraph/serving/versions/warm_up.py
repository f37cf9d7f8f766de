"""The runs that a version makes before it takes requests."""

import asyncio
import contextlib
import functools
import itertools
from pathlib import Path
from typing import NamedTuple

from asyncgraph.errors import GraphError, prefixed
from asyncgraph.formats.files import read_file
from asyncgraph.formats.serving.messages import read_warm_up
from asyncgraph.formats.signatures import Signature
from asyncgraph.graph.graph import Graph
from asyncgraph.limits import Limits
from asyncgraph.models.calls import flat_names
from asyncgraph.models.readiness import WARM_UP_FILE
from asyncgraph.profiling.synthetic_inputs import synthetic_feeds
from asyncgraph.serving.rpc.methods import METHODS
from asyncgraph.serving.settings import Settings
from asyncgraph.serving.statuses import ModelError
from asyncgraph.serving.versions.servable import Endpoint, Servable
from asyncgraph.session.session import resources_of
from asyncgraph.session.variants import RUNS_BEFORE_SPECIALIZING

MAX_TRIAL_SECONDS = 2.0  # A loop may never end on such inputs.

_MAX_REQUESTS = 1000


class _Target(NamedTuple):
    version: Servable
    method: str

    def servable(self) -> Servable:
        return self.version

    def endpoint(self, signature: str) -> Endpoint:
        return self.version.endpoint(signature, self.method)


async def replay_requests(servable: Servable, folder: Path, settings: Settings) -> None:
    """Those of the model's own warm-up file, if it has one."""
    path = folder / WARM_UP_FILE
    if not (settings.warm_up_runs and await asyncio.to_thread(path.is_file)):
        return
    data = await asyncio.to_thread(read_file, path)
    with prefixed(f"{path}: "):
        for name, message in itertools.islice(read_warm_up(data), _MAX_REQUESTS):
            request = METHODS[name].parse(message)
            try:
                for _ in range(settings.warm_up_runs):
                    await METHODS[name].answer(_Target(servable, name), request, settings)
            except ModelError as told:  # No client is there, and the log wants all of it.
                raise told.whole from told.whole.__cause__


async def try_out(endpoint: Endpoint, declared: Graph, limits: Limits) -> None:
    """Run a signature that has no side effects on one generated row, of the `declared` shapes.

    That does what preparing cannot: it starts threads, has ONNX Runtime take its working memory,
    compiles the code for small inputs, and plans for optional inputs being left out.
    """
    session, call = endpoint.runner.session, endpoint.runner.call
    ends = [*flat_names(endpoint.signature.outputs).values(), *call.fed]
    with contextlib.suppress(GraphError):  # A good model may well refuse such inputs.
        feeds = await asyncio.to_thread(synthetic_feeds, declared, ends, (), limits)
        if not feeds.keys() <= call.fed:  # No request would use this plan.
            return
        run = functools.partial(session.run, call.fetches(None), feeds, timeout=MAX_TRIAL_SECONDS)
        if _has_rows_of_one_shape(endpoint.signature):
            # Planning again for one row would otherwise slow the first requests down.
            for _ in range(RUNS_BEFORE_SPECIALIZING):
                await run()
            while not resources_of(session).planners.is_idle:  # noqa: ASYNC110 (A pool has no event.)
                await asyncio.sleep(0.002)
        await run()


def _has_rows_of_one_shape(signature: Signature) -> bool:
    """With any other open size, few requests would have the very shapes that were generated."""
    shapes = [info.shape for info in signature.inputs.values()]
    return all(shape is not None and None not in shape[1:] for shape in shapes)
