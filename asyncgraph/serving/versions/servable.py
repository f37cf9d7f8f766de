"""One loaded version of a model, and its signatures."""

import functools
import logging
import reprlib
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph.batching import Batcher, Batching, batcher_for
from asyncgraph.errors import (
    FailedPreconditionError,
    GraphError,
    InvalidArgumentError,
    UnimplementedError,
    reworded,
)
from asyncgraph.formats.serving.messages import ModelSpec
from asyncgraph.formats.signatures import (
    CLASSIFY_METHOD,
    PREDICT_METHOD,
    REGRESS_METHOD,
    Signature,
    TensorInfo,
    listed,
)
from asyncgraph.formats.stored_model import DEFAULT_SIGNATURE, INIT_SIGNATURE, StoredModel
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.tensor import Tensor
from asyncgraph.models.calls import Call, flat_names
from asyncgraph.models.merge_proofs import MergeProofs
from asyncgraph.models.readiness import planning_errors
from asyncgraph.serving.admission import RequestCounter
from asyncgraph.serving.client_errors import RunErrors
from asyncgraph.session import Session
from asyncgraph.session.watch import Watch, watched_key

_log = logging.getLogger("asyncgraph.batching")

Arrays = Mapping[str, np.ndarray]

_METHOD_NAMES = {"classify": {CLASSIFY_METHOD}, "regress": {REGRESS_METHOD}}
_ANY_METHOD_NAME = {PREDICT_METHOD, CLASSIFY_METHOD, REGRESS_METHOD}


class Runner:
    """Apart from its endpoint, or that would form a cycle with its batcher and be freed late."""

    def __init__(self, name: str, signature: Signature, session: Session) -> None:
        self.session = session
        self._errors = RunErrors(signature, session.graph)
        self.call = Call(name, signature, session.graph)

    def run(self, inputs: Arrays, outputs: Iterable[str] | None) -> Awaitable[Arrays]:
        return self._run(self.call.fetches(outputs), self.call.feeds(inputs))

    async def run_with(self, others: Sequence["Runner"], inputs: Arrays) -> Sequence[Arrays]:
        """Several signatures of one version in one run, each on these inputs."""
        calls = [each.call for each in (self, *others)]
        feeds = {name: value for call in calls for name, value in call.feeds(inputs).items()}
        fetches = {
            f"{position}/{key}": fetch
            for position, call in enumerate(calls)
            for key, fetch in call.fetches(None).items()
        }
        outputs: list[dict[str, np.ndarray]] = [{} for _ in calls]
        for name, value in (await self._run(fetches, feeds)).items():
            position, _, key = name.partition("/")
            outputs[int(position)][key] = value
        return outputs

    def watch(self, tensor: str, inputs: Arrays, outputs: Iterable[str] | None) -> Watch[Arrays]:
        run = functools.partial(self._run, self.call.fetches(outputs))
        return Watch(self.session.graph, tensor, self.call.feeds(inputs), run)

    async def _run(self, fetches: Mapping[str, Any], feeds: Mapping[Any, Any]) -> Arrays:
        try:
            results = await self.session.run(fetches, feeds)
        except GraphError as error:
            raise self._errors.for_client(error, feeds) from error
        arrays = {}
        for key, value in results.items():
            if value is not None:  # A node that is only run, such as a training step, has none.
                arrays[key] = value if type(value) is np.ndarray else as_array(key, value)
        return arrays


class Endpoint:
    """One signature. Its inputs and outputs are all dense."""

    def __init__(self, spec: ModelSpec, signature: Signature, session: Session) -> None:
        self.spec = spec
        self.signature = signature
        self.runner = Runner(spec.signature, signature, session)
        self.batcher: Batcher[Arrays] | None = None
        self.watched: str | None = None  # the tensor that clients can stream
        self.refusal: str | None = None  # why it may not run
        self._proofs: MergeProofs | None = None

    async def watch(self, tensor: Tensor | str) -> None:
        """From now on, let clients stream it. Planning that now also finds a wrong name."""
        session, call = self.runner.session, self.runner.call
        key = watched_key(session.graph, tensor)
        fed: list[Any] = [*call.fed, key]
        await session.prepare(call.fetches(None), fed)
        self.watched = key.name

    async def batch(
        self,
        declared: Signature,
        batching: Batching,
        count_rows: Callable[[int], None],
        all_signatures: Iterable[Signature] | None,
    ) -> None:
        """From now on, merge the calls that may be. `declared` has its sparse tensors whole."""
        runner, (model, name) = self.runner, (self.spec.name, self.spec.signature)
        subject = f"the signature {name!r} of version {self.spec.version} of {model!r}"
        proofs = MergeProofs.of_signature(
            runner.session.graph, name, declared, subject, all_signatures
        )
        names = {model, f"{model}:{name}"}
        if names.isdisjoint(batching.assume_independent) or proofs.signature_obstacle:
            if not await proofs.prepare():
                return
            self._proofs = proofs

        async def run_batch(inputs: Arrays) -> Arrays:
            count_rows(max((len(each) for each in inputs.values() if each.ndim), default=0))
            return await runner.run(inputs, None)

        self.batcher = batcher_for(run_batch, batching)

    def require_inputs(self, keys: Iterable[str]) -> None:
        for key in keys:
            if key not in self.signature.inputs:
                raise InvalidArgumentError(
                    f"the signature {self.spec.signature!r} has no input {reprlib.repr(key)}; "
                    f"its inputs are {listed(self.signature.inputs)}"
                )

    def predict(self, inputs: Arrays, outputs: Collection[str] | None = None) -> Awaitable[Arrays]:
        """It joins a batch only if all outputs are wanted."""
        if self.batcher is None or (outputs and set(outputs) != self.signature.outputs.keys()):
            return self.runner.run(inputs, outputs)
        return self._in_batch(self.batcher, inputs, outputs)

    async def _in_batch(
        self, batcher: Batcher[Arrays], inputs: Arrays, order: Collection[str] | None
    ) -> Arrays:
        if self._proofs is not None and not await self._proofs.allow(inputs):
            return await self.runner.run(inputs, order)
        results = await batcher.run(inputs)
        return results if order is None else {key: results[key] for key in order if key in results}


class Servable:
    def __init__(
        self,
        name: str,
        version: int,
        session: Session,
        signatures: Mapping[str, Signature],
        stored: StoredModel | None,
        checks_method_names: bool,
    ) -> None:
        self.session = session
        self._is_shared = stored is None  # Its state may be read other than through a signature.
        self._checks_method_names = checks_method_names
        self._declared = signatures
        self.spec = ModelSpec(name, version)
        self.requests = RequestCounter()
        self.endpoints: dict[str, Endpoint] = {}
        self.broken: dict[str, GraphError] = {}  # why each of these signatures cannot run
        for key, signature in signatures.items():
            spec = self.spec._replace(signature=key)
            try:
                self.endpoints[key] = Endpoint(spec, _flattened(signature, session.graph), session)
            except GraphError as error:
                self.broken[key] = reworded(error, str(error))  # A traceback would hold `self`.
        self.signatures = {key: each.signature for key, each in self.endpoints.items()}
        self.metadata = dict(self.signatures)  # as TensorFlow Serving has it, with the init op
        if stored is not None and (init := stored.meta.signatures.get(INIT_SIGNATURE)):
            outputs = {key: it for key, it in init.outputs.items() if it.kind == "dense"}
            self.metadata[INIT_SIGNATURE] = init._replace(inputs={}, outputs=outputs)

    async def prepare(self) -> None:
        """Plan each signature, so that the first request neither waits nor finds an op missing."""
        self.broken |= await planning_errors(self.session, self.signatures)

    def working_endpoints(self) -> list[Endpoint]:
        return [each for key, each in self.endpoints.items() if key not in self.broken]

    def endpoint(self, signature: str, method: str) -> Endpoint:
        found = self.endpoints.get(signature or DEFAULT_SIGNATURE)
        if found is None and signature in self.broken:
            raise UnimplementedError(
                f"the signature {signature!r} cannot run; the server's log has the cause"
            )
        if found is None:
            kind = InvalidArgumentError if method in _METHOD_NAMES else FailedPreconditionError
            raise kind(
                f"the model {self.spec.name!r} has no signature "
                f"{reprlib.repr(signature or DEFAULT_SIGNATURE)}; it has {listed(self.endpoints)}"
            )
        if found.refusal is not None:
            raise FailedPreconditionError(found.refusal)
        if self._checks_method_names:
            key, declared = found.spec.signature, found.signature.method
            if declared not in _METHOD_NAMES.get(method, _ANY_METHOD_NAME):
                raise InvalidArgumentError(
                    f"the signature {key!r} is for {declared!r}, not to {method}"
                )
        return found

    async def batch(self, batching: Batching, count_rows: Callable[[ModelSpec, int], None]) -> None:
        for entry in batching.assume_independent:
            model, colon, key = entry.partition(":")
            if model == self.spec.name and colon and key not in self._declared:
                _log.warning(
                    "%r is assumed independent, but version %d has only the signatures %s",
                    entry,
                    self.spec.version,
                    listed(self._declared),
                )
        all_signatures = None if self._is_shared else self._declared.values()
        for key, endpoint in self.endpoints.items():
            count = functools.partial(count_rows, endpoint.spec)
            await endpoint.batch(self._declared[key], batching, count, all_signatures)


def info_of(tensor: Tensor) -> TensorInfo:
    return TensorInfo(tensor.dtype, tensor.shape, (tensor.name,))


def _flattened(signature: Signature, graph: Graph) -> Signature:
    """The protocols have only dense tensors, so the parts of others get keys of their own."""

    def dense(infos: Mapping[str, TensorInfo]) -> dict[str, TensorInfo]:
        names = flat_names(infos).items()
        return {key: infos.get(key) or info_of(graph.tensor(name)) for key, name in names}

    return signature._replace(inputs=dense(signature.inputs), outputs=dense(signature.outputs))


def as_array(key: str, value: Any) -> np.ndarray:
    if isinstance(value, (np.ndarray, np.generic)):
        return np.asarray(value)
    if isinstance(value, bytes):
        return np.array(value, dtypes.string)
    raise InvalidArgumentError(f"the output {key!r} is not a tensor, so it cannot be sent")
