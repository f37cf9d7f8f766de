"""Whether a loaded model's signatures can run, judged without running them."""

import asyncio
from collections.abc import Collection, Mapping

from asyncgraph.errors import GraphError, reworded
from asyncgraph.formats.files import errors_naming, read_file
from asyncgraph.formats.serving_messages import read_warm_up
from asyncgraph.formats.signatures import Signature
from asyncgraph.formats.stored_model import DEFAULT_SIGNATURE, StoredModel
from asyncgraph.graph.file_access import Places
from asyncgraph.graph.graph import Graph
from asyncgraph.models import loading, state
from asyncgraph.models.calls import Call, flat_names
from asyncgraph.session import Session
from asyncgraph.session.session import resources_of

WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"


async def require_servable(model: StoredModel, readable: Places) -> None:
    """Make those of a server's checks that need no server. Warm-up requests are only read."""
    signatures = model.signatures or {DEFAULT_SIGNATURE: loading.likely_signature(model)}
    async with loading.loaded(model, optimize=False, readable=readable) as session:
        broken = await planning_errors(session, signatures)
        require_main_signature(signatures, broken)
        for key, signature in signatures.items():
            if key not in broken:
                require_state(session, signature)
    if await asyncio.to_thread((path := model.path / WARM_UP_FILE).is_file):
        data = await asyncio.to_thread(read_file, path)
        with errors_naming(path):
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
            broken[key] = error
    return broken


def require_main_signature(keys: Collection[str], broken: Mapping[str, GraphError]) -> None:
    """Beside one that works, a model often has signatures that nobody calls, as for training."""
    if DEFAULT_SIGNATURE in broken or all(key in broken for key in keys):
        key = DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in broken else next(iter(broken))
        raise cannot_run(key, broken[key])


def require_state(session: Session, signature: Signature) -> Graph:
    """Require a value in each variable and table that it reads, and give all that it runs."""
    wanted = (name for info in signature.outputs.values() for name in info.tensors)
    run = state.nodes_of_run(session.graph, wanted, flat_names(signature.inputs).values())
    state.require_values(run, resources_of(session))
    return run


def cannot_run(key: str, error: GraphError, aside: str = "") -> GraphError:
    # Naming the node anew drops its op, with which a status would have only the node's complaint.
    return reworded(error, f"the signature {key!r}{aside} cannot run: {error}", error.node)
