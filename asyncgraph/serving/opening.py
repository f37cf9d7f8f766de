"""Loading one version, and making sure that it is whole and works before it serves."""

import asyncio
import contextlib
import itertools
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from asyncgraph.analysis.interface import likely_inputs, likely_outputs
from asyncgraph.errors import GraphError, InvalidArgumentError, NotFoundError
from asyncgraph.formats.files import errors_naming, read_file
from asyncgraph.formats.graph_files import load_graph
from asyncgraph.formats.serving_messages import read_warm_up
from asyncgraph.formats.signatures import Signature, TensorInfo
from asyncgraph.formats.stored_model import (
    DEFAULT_SIGNATURE,
    StoredModel,
    is_stored_model,
    load_stored_model,
)
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Port
from asyncgraph.graph.tensor import Tensor
from asyncgraph.graph.traversal import topological_order
from asyncgraph.models import loading
from asyncgraph.serving.rpc import METHODS
from asyncgraph.serving.servable import Servable, info_of
from asyncgraph.serving.settings import Settings
from asyncgraph.serving.sources import GraphModel
from asyncgraph.serving.statuses import ModelError
from asyncgraph.session import Session
from asyncgraph.session.fetches import key_of
from asyncgraph.session.session import host_of
from asyncgraph.session.variables import VARIABLE_OPS, variable_of

WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"
_MAX_WARM_UP_REQUESTS = 1000
_PREDICT = "tensorflow/serving/predict"

_log = logging.getLogger("asyncgraph.serving")


async def open_version(
    name: str,
    version: int,
    place: Path | GraphModel,
    tags: Sequence[str] | None,
    settings: Settings,
    cleanup: contextlib.AsyncExitStack,
) -> Servable:
    """`cleanup` gets what must be closed, whether this succeeds or not."""
    model: StoredModel | GraphModel
    if isinstance(place, Path):
        model = await asyncio.to_thread(_read, place, tags, settings)
    else:
        model = place
    if isinstance(model, StoredModel):
        session = await asyncio.to_thread(loading.session_for, model, **settings.session_options)
        await cleanup.enter_async_context(session)
        await loading.set_up(session, model)
        signatures = await asyncio.to_thread(_signatures_of, model)
        await asyncio.to_thread(_require_whole, model, signatures.values(), session)
    else:
        if isinstance(model.graph, Session):
            session = model.graph
        else:
            session = Session(model.graph, **settings.session_options)
            await cleanup.enter_async_context(session)
        signature = await asyncio.to_thread(_signature, session.graph, model.inputs, model.outputs)
        signatures = {DEFAULT_SIGNATURE: signature}
        if isinstance(place, Path):  # A GraphDef has no values for its variables.
            await asyncio.to_thread(_require_values, [signature], session)
    servable = await asyncio.to_thread(Servable, name, version, session, signatures)
    await _plan(servable)
    if isinstance(place, Path):
        await _warm_up(servable, place / WARM_UP_FILE, settings)
    return servable


def _read(path: Path, tags: Sequence[str] | None, settings: Settings) -> StoredModel | GraphModel:
    if not is_stored_model(path):
        graph = load_graph(path, limits=settings.limits)
        return GraphModel(graph, _by_node(likely_inputs(graph)), _by_node(likely_outputs(graph)))
    model = load_stored_model(path, settings.limits, tags)
    loading.require_checkpoint(model)
    return model


def _by_node(ports: Iterable[Port]) -> dict[str, str]:
    return {port.node: str(port) for port in ports}


def _signatures_of(model: StoredModel) -> dict[str, Signature]:
    graph = model.meta.graph
    if not model.signatures:
        ends = _by_node(likely_inputs(graph)), _by_node(loading.likely_results(model))
        return {DEFAULT_SIGNATURE: _signature(graph, *ends)}
    return model.signatures


def _signature(
    graph: Graph, inputs: Mapping[str, Tensor | str], outputs: Mapping[str, Tensor | str]
) -> Signature:
    if not outputs:
        raise InvalidArgumentError("the model has no output to serve")
    return Signature(_infos(graph, inputs), _infos(graph, outputs), _PREDICT, {})


def _infos(graph: Graph, ends: Mapping[str, Tensor | str]) -> dict[str, TensorInfo]:
    return {key: info_of(graph.tensor(str(key_of(end, graph)))) for key, end in ends.items()}


def _require_whole(model: StoredModel, signatures: Iterable[Signature], session: Session) -> None:
    """A model can be loaded before its variables or its assets have been copied."""
    for path in model.asset_paths.values():
        if not os.path.exists(path):
            raise NotFoundError(f"the asset {os.fsdecode(path)} is missing")
    if model.checkpoint is None:
        with loading.noting_missing_checkpoint(model):
            _require_values(signatures, session)


def _require_values(signatures: Iterable[Signature], session: Session) -> None:
    """Of the variables that the outputs depend on, unless the same run assigns them."""
    infos = (info for each in signatures for info in each.outputs.values())
    ends = {Port.parse(name).node for info in infos for name in info.tensors}
    nodes = topological_order(session.graph.nodes, ends & session.graph.nodes.keys())
    assigned = {node.inputs[0].node for node in nodes if node.op in ("Assign", "AssignVariableOp")}
    for node in nodes:
        if node.op in VARIABLE_OPS and node.name not in assigned:
            variable_of(node, host_of(session)).read()


async def _plan(servable: Servable) -> None:
    """Beside one that works, a model often has signatures that nobody calls, as for training."""
    failures = {}
    for name, endpoint in servable.endpoints.items():
        try:
            await endpoint.runner.prepare()
        except GraphError as error:
            failures[name] = error
    if DEFAULT_SIGNATURE in failures or len(failures) == len(servable.endpoints):
        raise failures.get(DEFAULT_SIGNATURE) or failures.popitem()[1]
    for name, failure in failures.items():
        _log.warning(
            "the signature %r of %r cannot run: %s", name, servable.spec.name, str(failure)
        )


async def _warm_up(servable: Servable, path: Path, settings: Settings) -> None:
    if not await asyncio.to_thread(path.is_file):
        return
    data = await asyncio.to_thread(read_file, path)
    with errors_naming(path):
        for name, message in itertools.islice(read_warm_up(data), _MAX_WARM_UP_REQUESTS):
            if (method := METHODS.get(name)) is not None:
                request = method.parse(message)
                endpoint = servable.endpoint(request.spec.signature, name)
                try:
                    await method.answer(endpoint, request, settings.max_body_bytes)
                except ModelError as told:  # No client is there, and the log wants all of it.
                    raise told.whole from told.whole.__cause__
