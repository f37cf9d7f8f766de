"""Whether a loaded model's signatures can run, judged without running them."""

import asyncio
import os
from collections.abc import Collection, Mapping

import numpy as np

from asyncgraph.errors import GraphError, NotFoundError, prefixed, reworded
from asyncgraph.formats.files import read_file
from asyncgraph.formats.serving.messages import read_warm_up
from asyncgraph.formats.signatures import Signature
from asyncgraph.formats.stored_model import DEFAULT_SIGNATURE, StoredModel
from asyncgraph.graph.file_access import Places
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import has_trait
from asyncgraph.graph.node import Port
from asyncgraph.graph.registry import Trait
from asyncgraph.graph.traversal import post_order
from asyncgraph.models import loading, state
from asyncgraph.models.calls import Call, flat_names
from asyncgraph.runtime.session_resources import SessionResources
from asyncgraph.session import Session
from asyncgraph.session.session import resources_of
from asyncgraph.session.variables import variable_of

WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"


async def require_servable(model: StoredModel, readable: Places, timeout: float | None) -> None:
    """Make those of a server's checks that need no server. Warm-up requests are only read."""
    signatures = model.signatures or {DEFAULT_SIGNATURE: loading.likely_signature(model)}
    async with loading.loaded(model, timeout, optimize=False, readable=readable) as session:
        broken = await planning_errors(session, signatures)
        require_main_signature(signatures, broken)
        for key, signature in signatures.items():
            if key not in broken:
                require_state(session, signature, model)
    if await asyncio.to_thread((path := model.path / WARM_UP_FILE).is_file):
        data = await asyncio.to_thread(read_file, path)
        with prefixed(f"{path}: "):
            list(read_warm_up(data))


async def planning_errors(
    session: Session, signatures: Mapping[str, Signature]
) -> dict[str, GraphError]:
    """For each signature that cannot be planned, as when it needs an unsupported op."""
    broken = {}
    for key, signature in signatures.items():
        try:
            call = Call(key, signature, session.graph)
            await session.prepare(call.fetches(None), call.fed)
        except GraphError as error:
            broken[key] = reworded(error, str(error))  # A traceback would keep the session alive.
    return broken


def require_main_signature(keys: Collection[str], broken: Mapping[str, GraphError]) -> None:
    """Beside one that works, a model often has signatures that nobody calls, as for training."""
    if DEFAULT_SIGNATURE in broken or all(key in broken for key in keys):
        key = DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in broken else next(iter(broken))
        raise cannot_run(key, broken[key])


def require_state(session: Session, signature: Signature, model: StoredModel | None) -> Graph:
    """Require each variable, table and asset that it reads. Gives all the nodes that it runs."""
    wanted = (name for info in signature.outputs.values() for name in info.tensors)
    run = state.nodes_of_run(session.graph, wanted, flat_names(signature.inputs).values())
    state.require_values(run, resources_of(session))
    if model is not None:
        _require_assets(model, run, resources_of(session))
    return run


def _require_assets(model: StoredModel, run: Graph, resources: SessionResources) -> None:
    """Of the assets that a signature's run reads. One that the init op reads has failed that."""
    missing = {name: path for name, path in model.asset_paths.items() if not os.path.exists(path)}
    readers = [node.name for node in run.nodes.values() if has_trait(node, Trait.READS_FILE)]
    if not (missing and readers):
        return
    sources = set(post_order(readers, lambda name: (it.node for it in run.nodes[name].inputs)))
    # In a TensorFlow 2 model, the init op puts each asset's path into a variable.
    variables = (run.nodes[name] for name in sources if has_trait(run.nodes[name], Trait.VARIABLE))
    cells = (variable_of(node, resources) for node in variables)
    values = (cell.read() for cell in cells if cell.is_initialized and cell.dtype.hasobject)
    held = [each for value in values for each in np.ravel(value)]
    for tensor, path in missing.items():
        if Port.parse(tensor).node in sources or path in held:
            raise NotFoundError(f"the asset {os.fsdecode(path)} is missing")


def cannot_run(key: str, error: GraphError, aside: str = "") -> GraphError:
    # Naming the node anew drops its op, with which a status would have only the node's complaint.
    return reworded(error, f"the signature {key!r}{aside} cannot run: {error}", error.node)
