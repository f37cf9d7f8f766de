"""`ops.model`: from a signature's keys to a node's inputs and outputs, and back."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from asyncgraph import dtypes
from asyncgraph.batching import Batching
from asyncgraph.errors import InvalidArgumentError, prefixed
from asyncgraph.formats.signatures import SparseValue, TensorInfo, listed
from asyncgraph.formats.stored_model import DEFAULT_SIGNATURE
from asyncgraph.graph.builder import as_tensor, build, graph_for
from asyncgraph.graph.graph import Graph, scope_of, unique_name
from asyncgraph.graph.kinds import has_trait
from asyncgraph.graph.model_call import MODEL_OP, ModelCall
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import Trait
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.tensor import Tensor
from asyncgraph.model_nodes.running import SignatureRunner
from asyncgraph.models.calls import Call, flat_names
from asyncgraph.models.model import Model, call_of, corrected_shapes
from asyncgraph.models.state import nodes_of_run, state_writer
from asyncgraph.passes.lower.inlining import inline_functions, inline_where_possible
from asyncgraph.passes.subgraph import extract_subgraph, needed_for
from asyncgraph.session.compiler import with_shapes
from asyncgraph.session.fetches import flatten
from asyncgraph.shapes import Shape, compatible

_COMMON_FOLDERS = ("saved_model", "versions")


def model(
    model: Model,
    inputs: Mapping[str, Any],
    *,
    signature: str = DEFAULT_SIGNATURE,
    outputs: Iterable[str] | None = None,
    batching: Batching | bool | None = None,
    name: str | None = None,
) -> dict[str, Any]:
    """A node that runs a loaded model. It gives a tensor for each output, or those in `outputs`.

    `inputs` has tensors or plain values by key, and a `SparseValue` of them for a sparse one. The
    node shares the model's weights, tables and variables, and fails once the model is closed.

    With `batching`, which is `True` or a `Batching`, concurrent calls are merged if their rows are
    proved to be independent, or if `assume_independent` lists the model: by the name of its file or
    folder, or by `name`. The graph cannot be saved; `freeze` and `import_graph` make one that can.
    """
    if not isinstance(model, Model):
        advice = "; for a graph, use `ag.import_graph`" if isinstance(model, Graph) else ""
        raise InvalidArgumentError(f"{model!r} is not a loaded model{advice}")
    limits = _checked_batching(batching, {_own_name(model), name}, signature)
    call, inner = call_of(model, signature), model.session.graph
    with prefixed(f"{model.path}: "):
        feeds, fetches = call.feeds(inputs), call.fetches(outputs)
        if not fetches:
            raise InvalidArgumentError("`outputs` must name at least one")
        graph = graph_for(list(feeds.values()))
        keys = _keys_by_tensor(call, inputs)
        declared = _specs_by_tensor(call.signature.inputs, inner)
        with graph:
            given = {t: _as_input(key, feeds[t], declared[t]) for t, key in keys.items()}
        fetched = list(map(str, flatten(fetches, inner, [])))
        specs = _output_specs(call, inner, fetched, corrected_shapes(model))
        if unusual := [t for t in given if not compatible(given[t].shape, declared[t].shape)]:
            first = unusual[0]
            subject = f"the input {keys[first]!r} is {graph.spec(given[first].port)}"
            with prefixed(f"{subject}, where {declared[first]} is declared: "):
                specs = _inferred_specs(inner, given, fetched, specs)

    infos = {key: call.signature.outputs[key] for key in fetches}
    runner = SignatureRunner(
        model,
        signature,
        call.signature._replace(outputs=infos),
        {key: tensor for tensor, key in keys.items()},
        {tensor: value for tensor, value in feeds.items() if tensor not in keys},
        dict(zip(fetched, specs, strict=True)),
        limits,
    )
    by_tensor = runner.outputs
    shapes = tuple(spec.shape for spec in by_tensor.values())
    writes_state = functools.partial(_writes_state, inner, list(feeds), fetched)
    attrs = {
        "call": ModelCall(model, runner, shapes, _dequeues(inner, feeds, fetched), writes_state),
        "Tout": tuple(spec.dtype for spec in by_tensor.values()),
    }
    with graph:
        results = build(MODEL_OP, [list(given.values())], attrs, name or _name_for(model, graph))
    assert isinstance(results, tuple)
    tensors = dict(zip(by_tensor, results, strict=True))
    return {key: _structured(fetch, tensors) for key, fetch in fetches.items()}


def _checked_batching(batching: object, names: set[str | None], signature: str) -> Batching | None:
    if batching is None or isinstance(batching, bool):
        return Batching() if batching else None
    if not isinstance(batching, Batching):
        raise InvalidArgumentError(f"`batching` is True or an `ag.Batching`, not {batching!r}")
    is_vouched_for = False
    for entry in batching.assume_independent:
        name, colon, key = str(entry).partition(":")
        if name not in names:
            raise InvalidArgumentError(
                f"`assume_independent` has {entry!r}, but this model is called "
                f"{listed(sorted(filter(None, names)))}; other models' names are for a server"
            )
        is_vouched_for |= not colon or key == signature
    # In one form, which hashes, so that nodes which vouch in different words share batches.
    return replace(batching, assume_independent=(signature,) if is_vouched_for else ())


def _keys_by_tensor(call: Call, given: Iterable[str]) -> dict[str, str]:
    """In an order that does not depend on the caller's, so that equal calls share batches."""
    names = flat_names({key: call.signature.inputs[key] for key in sorted(given)})
    return {tensor: key for key, tensor in names.items()}


def _as_input(key: str, value: Any, declared: TensorSpec) -> Tensor:
    with prefixed(f"the input {key!r} is {declared}: "):
        tensor = as_tensor(value, declared.dtype)
        if declared.dtype is not None and tensor.dtype is not declared.dtype:
            raise InvalidArgumentError(f"{tensor.name!r} is {tensor.dtype}")
    return tensor


def _specs_by_tensor(infos: Mapping[str, TensorInfo], graph: Graph) -> dict[str, TensorSpec]:
    specs: dict[str, TensorSpec] = {}
    for key, info in infos.items():
        specs.update(zip(flat_names({key: info}).values(), _specs_of(info, graph), strict=True))
    return specs


def _specs_of(info: TensorInfo, graph: Graph) -> Iterator[TensorSpec]:
    """What the signature leaves unsaid comes from the graph."""
    ports = list(map(Port.parse, info.tensors))
    if info.kind == "dense":
        yield TensorSpec(info.dtype or graph.tensor(str(ports[0])).dtype, info.shape)
    elif info.kind == "sparse":
        rank = None if info.shape is None else len(info.shape)
        yield TensorSpec(dtypes.int64, (None, rank))
        yield TensorSpec(info.dtype or graph.tensor(str(ports[1])).dtype, (None,))
        yield TensorSpec(dtypes.int64, (rank,))
    else:
        for tensor in map(graph.tensor, map(str, ports)):
            yield TensorSpec(tensor.dtype, tensor.shape)


def _output_specs(
    call: Call, graph: Graph, fetched: Sequence[str], corrected: Mapping[str, Shape]
) -> list[TensorSpec]:
    """A node that is only run, such as a training step, gives `True`."""
    infos = call.signature.outputs.items()
    wanted = {key: info for key, info in infos if str(Port.parse(info.tensors[0])) in fetched}
    specs = _specs_by_tensor(wanted, graph)
    for name in specs.keys() & corrected.keys():
        specs[name] = TensorSpec(specs[name].dtype, corrected[name])
    return [specs[name] if ":" in name else TensorSpec(dtypes.bool_, ()) for name in fetched]


def _inferred_specs(
    graph: Graph, given: Mapping[str, Tensor], fetched: Sequence[str], specs: list[TensorSpec]
) -> list[TensorSpec]:
    """A signature's shapes are only advice. For other inputs, the model's own nodes decide."""
    ports = [Port.parse(name) for name in fetched if ":" in name]
    placeholders = (Port(name) for name, node in graph.nodes.items() if node.op == "Placeholder")
    fed = list(dict.fromkeys([*map(Port.parse, given), *placeholders]))
    cut = extract_subgraph(graph, fed, ports, ())
    shapes = {position: tensor.shape for position, tensor in enumerate(given.values())}
    flat = inline_functions(with_shapes(cut.graph, cut.arguments, shapes), keep=cut.roots)
    found = (flat.spec(flat.nodes[name].inputs[0]).shape for name in cut.results)
    return [
        TensorSpec(spec.dtype, next(found)) if ":" in name else spec
        for name, spec in zip(fetched, specs, strict=True)
    ]


def _dequeues(graph: Graph, fed: Iterable[str], fetched: Sequence[str]) -> bool:
    def has_dequeue(nodes: Iterable[Node]) -> bool:
        return any(has_trait(node, Trait.DEQUEUES) for node in nodes)

    in_functions = (node for function in graph.functions.values() for node, _ in function.body)
    if not (has_dequeue(graph.nodes.values()) or has_dequeue(in_functions)):
        return False
    wanted = [Port.parse(name).node for name in fetched]
    needed = graph.with_nodes(needed_for(graph, wanted, set(map(Port.parse, fed))))
    return has_dequeue(inline_where_possible(needed)[0].nodes.values())


def _writes_state(graph: Graph, fed: Iterable[str], fetched: Sequence[str]) -> bool:
    return state_writer(nodes_of_run(graph, fetched, fed)) is not None


def _structured(fetch: Any, tensors: Mapping[str, Tensor]) -> Any:
    if isinstance(fetch, str):
        return tensors[fetch]
    parts = [tensors[name] for name in fetch]
    return SparseValue(*parts) if isinstance(fetch, SparseValue) else tuple(parts)


def _own_name(model: Model) -> str:
    """That of its file or folder, which for `ranker/1` and `ranker/1/model.onnx` is `ranker`."""
    path = Path(model.path)
    if path.suffix == ".onnx" and path.parent.name.isdigit():
        path = path.parent
    words = (part.split(".")[0] for part in reversed(path.parts))
    return next((each for each in words if not (each.isdigit() or each in _COMMON_FOLDERS)), "")


def _name_for(model: Model, graph: Graph) -> str:
    wanted = re.sub(r"[^A-Za-z0-9]+", "_", _own_name(model)).strip("_") or "model"
    prefix = scope_of(graph).prefix
    return unique_name(graph, prefix + wanted).removeprefix(prefix)
