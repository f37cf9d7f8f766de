"""The runs that a version makes before it takes requests."""

import asyncio
import contextlib
import itertools
from pathlib import Path

from asyncgraph.cluster.made_up import made_up_feeds
from asyncgraph.errors import GraphError
from asyncgraph.formats.files import errors_naming, read_file
from asyncgraph.formats.serving_messages import read_warm_up
from asyncgraph.graph.graph import Graph
from asyncgraph.limits import Limits
from asyncgraph.models.calls import flat_names
from asyncgraph.serving.rpc import METHODS
from asyncgraph.serving.servable import Endpoint, Servable
from asyncgraph.serving.settings import Settings
from asyncgraph.serving.sources import WARM_UP_FILE
from asyncgraph.serving.statuses import ModelError

MAX_TRIAL_SECONDS = 2.0  # A loop may never end on such inputs.

_MAX_REQUESTS = 1000


async def replay_requests(servable: Servable, folder: Path, settings: Settings) -> None:
    """Those of the model's own warm-up file, if it has one."""
    path = folder / WARM_UP_FILE
    if not await asyncio.to_thread(path.is_file):
        return
    data = await asyncio.to_thread(read_file, path)
    with errors_naming(path):
        for name, message in itertools.islice(read_warm_up(data), _MAX_REQUESTS):
            if (method := METHODS.get(name)) is not None:
                request = method.parse(message)
                endpoint = servable.endpoint(request.spec.signature, name)
                try:
                    await method.answer(endpoint, request, settings.max_body_bytes)
                except ModelError as told:  # No client is there, and the log wants all of it.
                    raise told.whole from told.whole.__cause__


async def run_once(endpoint: Endpoint, declared: Graph, limits: Limits) -> None:
    """Run a signature that has no side effects on one generated row, of the `declared` shapes.

    That does what preparing cannot: it starts threads, has ONNX Runtime take its working memory,
    compiles the code for small inputs, and plans for optional inputs being left out.
    """
    session, call = endpoint.runner.session, endpoint.runner.call
    ends = [*flat_names(endpoint.signature.outputs).values(), *call.fed]
    with contextlib.suppress(GraphError):  # A good model may well refuse such inputs.
        feeds = await asyncio.to_thread(made_up_feeds, declared, ends, (), limits)
        if feeds.keys() <= call.fed:  # Otherwise no request would use this plan.
            await session.run(call.fetches(None), feeds, timeout=MAX_TRIAL_SECONDS)
