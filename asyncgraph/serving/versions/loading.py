"""Loading one version, and making sure that it is whole and works before it serves."""

import asyncio
import contextlib
import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from asyncgraph.batching import Batching
from asyncgraph.errors import FailedPreconditionError, GraphError, InvalidArgumentError
from asyncgraph.formats.serving.config import read_batching_parameters
from asyncgraph.formats.signatures import PREDICT_METHOD, Signature, TensorInfo, listed
from asyncgraph.formats.stored_model import DEFAULT_SIGNATURE, StoredModel
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.tensor import Tensor
from asyncgraph.models import loading, readiness, state
from asyncgraph.models.calls import flat_names
from asyncgraph.models.readers import read_model
from asyncgraph.models.table_initializers import table_initializers
from asyncgraph.runtime.session_resources import SessionResources
from asyncgraph.serving.settings import Settings
from asyncgraph.serving.versions import assets, warm_up
from asyncgraph.serving.versions.servable import Endpoint, Servable, info_of
from asyncgraph.serving.versions.sources import GraphModel, ModelPath
from asyncgraph.session import Session
from asyncgraph.session.fetches import key_of
from asyncgraph.session.session import resources_of

_BATCHING_FILE = "batching_params.pbtxt"

_log = logging.getLogger("asyncgraph.serving")


class UnsharedStateError(FailedPreconditionError):
    """A signature writes state, of which each worker would have its own."""


class Version(NamedTuple):
    servable: Servable
    assets: Mapping[str, assets.Asset]  # as they were when it was loaded


async def open_version(
    name: str,
    number: int,
    place: Path | GraphModel,
    source: ModelPath | GraphModel,
    settings: Settings,
    serving: Version | None,
    cleanup: contextlib.AsyncExitStack,
) -> Version:
    """`serving` is the one that it would replace.

    `cleanup` gets what must be closed, whether this succeeds or not.
    """
    stored: StoredModel | None = None
    own_assets: dict[str, assets.Asset] = {}
    if isinstance(place, Path):
        tags = source.tags if isinstance(source, ModelPath) else None
        tags = settings.tags if tags is None else tags
        stored = await asyncio.to_thread(read_model, place, settings.limits, tags)
        own_assets = await asyncio.to_thread(assets.read_assets, stored)
        if serving is not None:
            assets.refuse_cut_off(own_assets, serving.assets, serving.servable.spec.version)
        session = await asyncio.to_thread(loading.session_for, stored, **settings.session_options)
        await cleanup.enter_async_context(session)
        await loading.set_up(session, stored)
        signatures = stored.signatures or await _likely_signatures(stored, session)
    else:
        if isinstance(place.graph, Session):
            session = place.graph
        else:
            session = Session(place.graph, **settings.session_options)
            await cleanup.enter_async_context(session)
        signature = await asyncio.to_thread(_signature, session.graph, place.inputs, place.outputs)
        await _fill_tables(session, signature)
        signatures = {DEFAULT_SIGNATURE: signature}
    _bound_memory(resources_of(session), settings, cleanup)  # only now, as loading is no request

    servable = await asyncio.to_thread(
        Servable, name, number, session, signatures, stored, settings.checks_method_names
    )
    await servable.prepare()
    await _watch(servable, source, settings)
    _require_signatures(servable, serving and serving.servable)
    with loading.noting_missing_checkpoint(stored):
        if isinstance(place, Path):  # first, as its requests may be what gives variables values
            await warm_up.replay_requests(servable, place, settings)
        working = servable.working_endpoints()
        runs = {each: await asyncio.to_thread(_checked_run, each, stored) for each in working}
    if settings.workers is not None:
        await asyncio.to_thread(_refuse_writers, servable, runs)
    declared = session.graph if stored is None else stored.graph
    for endpoint, run in runs.items() if settings.warm_up_runs else ():
        if not await asyncio.to_thread(state.has_side_effects, run):
            await warm_up.try_out(endpoint, declared, settings.limits)
    return Version(servable, own_assets)


def batching_for(place: Path | GraphModel, settings: Settings) -> Batching | None:
    """A version's own file may set the size and the delay of its batches."""
    if not (settings.batching and settings.reads_batching_files and isinstance(place, Path)):
        return settings.batching
    if not (path := place / _BATCHING_FILE).is_file():
        return settings.batching
    size, micros, *_ = read_batching_parameters(path)
    return dataclasses.replace(settings.batching, max_size=size, max_delay=micros / 1e6)


async def _watch(servable: Servable, source: ModelPath | GraphModel, settings: Settings) -> None:
    given = source.watch
    tensors = dict(given) if isinstance(given, Mapping) else {DEFAULT_SIGNATURE: given}
    for entry, name in sorted(settings.watch.items()):
        model, _, key = entry.partition(":")
        if model in ("", servable.spec.name):
            tensors[key or DEFAULT_SIGNATURE] = name
    for key, tensor in tensors.items():
        if tensor is None or key in servable.broken:
            continue
        if key not in servable.endpoints:
            raise InvalidArgumentError(
                f"there is no signature {key!r} to watch, only {listed(servable.endpoints)}"
            )
        await servable.endpoints[key].watch(tensor)


def _refuse_writers(servable: Servable, runs: Mapping[Endpoint, Graph]) -> None:
    refusals = {}
    for endpoint, run in runs.items():
        if writer := state.state_writer(run):
            key = endpoint.spec.signature
            refusals[key] = (
                f"the signature {key!r} changes a variable, table or queue ({writer.op} "
                f"{writer.name!r}), of which each worker would have its own; it needs --workers 1"
            )
    if DEFAULT_SIGNATURE in refusals or (refusals and len(refusals) == len(runs)):
        raise UnsharedStateError(refusals.get(DEFAULT_SIGNATURE) or next(iter(refusals.values())))
    for key, refusal in refusals.items():
        _log.warning("version %d of %r: %s", servable.spec.version, servable.spec.name, refusal)
        servable.endpoints[key].refusal = refusal


def _bound_memory(
    resources: SessionResources, settings: Settings, cleanup: contextlib.AsyncExitStack
) -> None:
    """A session of the user's own keeps its `max_run_bytes`, and is left as it was found."""
    cleanup.callback(resources.bound_memory, resources.max_run_bytes, resources.memory_budget)
    max_run_bytes = resources.max_run_bytes or settings.session_options.get("max_run_bytes")
    resources.bound_memory(max_run_bytes, settings.memory_budget)


async def _likely_signatures(model: StoredModel, session: Session) -> dict[str, Signature]:
    likely = await asyncio.to_thread(loading.likely_signature, model)
    inputs, outputs = flat_names(likely.inputs), flat_names(likely.outputs)
    signature = await asyncio.to_thread(_signature, model.graph, inputs, outputs)
    if model.is_self_contained:
        await _fill_tables(session, signature)
    return {DEFAULT_SIGNATURE: signature}


async def _fill_tables(session: Session, signature: Signature) -> None:
    wanted, fed = flat_names(signature.outputs).values(), flat_names(signature.inputs).values()
    if names := await asyncio.to_thread(
        table_initializers, session.graph, wanted, fed, resources=resources_of(session)
    ):
        await session.run(names)


def _signature(
    graph: Graph, inputs: Mapping[str, Tensor | str], outputs: Mapping[str, Tensor | str]
) -> Signature:
    if not outputs:
        raise InvalidArgumentError("the model has no output to serve")
    return Signature(_infos(graph, inputs), _infos(graph, outputs), PREDICT_METHOD, {})


def _infos(graph: Graph, ends: Mapping[str, Tensor | str]) -> dict[str, TensorInfo]:
    return {key: info_of(graph.tensor(str(key_of(end, graph)))) for key, end in ends.items()}


def _require_signatures(servable: Servable, serving: Servable | None) -> None:
    broken = servable.broken
    working = serving.endpoints.keys() - serving.broken.keys() if serving else set()
    for key, error in broken.items():
        if serving is not None and key in working:
            aside = f", which works in version {serving.spec.version},"
            raise readiness.cannot_run(key, error, aside)
    readiness.require_main_signature(servable.endpoints, broken)
    name, number = servable.spec.name, servable.spec.version
    for key, error in broken.items():
        _log.warning("the signature %r of %r cannot run: %s", key, name, str(error))
    for key in sorted(working - servable.endpoints.keys()):
        _log.warning("version %d of %r no longer has the signature %r", number, name, key)


def _checked_run(endpoint: Endpoint, model: StoredModel | None) -> Graph:
    """All the nodes that it runs, once the state and the files that they read are there."""
    try:
        return readiness.require_state(endpoint.runner.session, endpoint.signature, model)
    except GraphError as error:
        raise readiness.cannot_run(endpoint.spec.signature, error) from None
