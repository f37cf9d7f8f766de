"""The public surface as text: names, signatures, flags and routes."""

import inspect
import operator
import re
from functools import cached_property
from typing import Any, NamedTuple
from unittest import mock

import grpc
import typer

import asyncgraph as ag
from asyncgraph import distributed, serving
from asyncgraph.cli import app
from asyncgraph.formats.signatures import Signature, TensorInfo
from asyncgraph.graph.measurements import CostNode, NodeStats, OutputInfo, Span
from asyncgraph.models.model import Model
from asyncgraph.serving.app import service_of
from asyncgraph.serving.rest import inference_routes, tensorflow_routes
from asyncgraph.serving.rpc.listening import add_services
from asyncgraph.session.session import RunInFlight

MODULES = (ag, ag.errors, ag.passes, ag.ops, serving, distributed)

# Users get these from asyncgraph, so their constructors are no promise.
NOT_CONSTRUCTED = (
    ag.DType,
    ag.GraphProperties,
    ag.Queue,
    ag.RegionContext,
    ag.Tensor,
    ag.Watch,
    serving.App,
)
# These parameters of constructors are asyncgraph's own.
PRIVATE_PARAMETERS = {
    ag.Graph: ("functions", "passthrough"),
    ag.Node: ("built_at", "passthrough"),
    ag.TensorSpec: ("is_ref", "partial", "content"),
    ag.WorkItem: ("model",),
}
# And this is for the planner alone.
PRIVATE_METHODS = ((ag.OnnxRuntime, "callee"),)
# What calls give, to be read by field.
RECORDS = (CostNode, NodeStats, OutputInfo, RunInFlight, Signature, Span, TensorInfo)
# The rest of a region's context serves generated code alone.
FOR_BACKENDS = ("is_alone", "offload", "stopped")


class Entry(NamedTuple):
    name: str  # within its module, such as `Session.run`
    value: Any

    @property
    def is_async(self):
        return inspect.iscoroutinefunction(self.value)

    @property
    def doc(self):
        """Not the one that Python makes up for a dataclass or a named tuple."""
        text = inspect.getdoc(self.value) or ""
        return "" if text.startswith(f"{self.name}(") else text

    @property
    def parameters(self):
        """Without annotations, whose spelling depends on the version of Python."""
        if not callable(self.value) or self.value in NOT_CONSTRUCTED:
            return ""
        given = inspect.signature(self.value).parameters.values()
        hidden = ("self", *PRIVATE_PARAMETERS.get(self.value, ()))
        bare = [each.replace(annotation=each.empty) for each in given if each.name not in hidden]
        text = str(inspect.Signature(bare)).replace(repr(ag.Limits()), "Limits()")
        return re.sub(r"<class '[\w.]*?(\w+)'>", r"\1", text)


def entries_of(module):
    """Each name that it exports, and after a class, its methods and properties."""
    for name in sorted(module.__all__):
        value = getattr(module, name)
        yield Entry(name, value)
        if value is ag.RegionContext:
            yield from (Entry(f"{name}.{key}", getattr(value, key)) for key in FOR_BACKENDS)
        elif inspect.isclass(value):
            inherited = vars(Model) if issubclass(value, Model) else {}
            for key, member in sorted({**inherited, **vars(value)}.items()):
                is_code = isinstance(
                    member, classmethod | staticmethod | property | cached_property
                )
                is_private = key.startswith("_") or (value, key) in PRIVATE_METHODS
                if not is_private and (is_code or inspect.isfunction(member)):
                    yield Entry(f"{name}.{key}", getattr(value, key))


def surface():
    names = [_line(module, entry) for module in MODULES for entry in entries_of(module)]
    return "\n".join([*names, *_attributes(), *_flags(), *_routes()]) + "\n"


def _line(module, entry):
    path = f"{module.__name__}.{entry.name}"
    if module is ag.errors:
        bases = ", ".join(each.__name__ for each in entry.value.__bases__)
        return f"{path}: {bases}; code {entry.value.code}"
    return f"{'async ' * entry.is_async}{path}{entry.parameters}"


def _attributes():
    with ag.Graph() as graph:
        tensor = ag.ops.constant(1)
    documented = {
        ag: "__version__",
        graph: "functions limits nodes",
        tensor: "graph",
        tensor.dtype: "name",
        ag.errors.GraphError(): "code node",
        ag.RunMetadata(): (
            "dropped_steps duration partition_graphs peak_memory started_at step_stats"
        ),
        ag.Session(graph): "devices graph",
    }
    for owner, names in documented.items():
        prefix = "asyncgraph" if owner is ag else type(owner).__name__
        yield from (f"{prefix}.{name}" for name in names.split() if hasattr(owner, name))
    operators = (name for name in vars(ag.Tensor) if re.sub("^__r", "__", name) in vars(operator))
    yield from (f"Tensor.{name}" for name in sorted(operators) if callable(vars(ag.Tensor)[name]))
    for record in RECORDS:
        yield f"{record.__name__}: {', '.join(record._fields)}"


def _flags():
    group = typer.main.get_command(app)
    yield from (f"asyncgraph {' '.join(each.opts)}" for each in group.params)
    for name, command in sorted(group.commands.items()):
        for each in command.params:
            spellings = " ".join([*each.opts, *each.secondary_opts])
            yield f"asyncgraph {name} {spellings} = {each.default}"


def _routes():
    served = serving.create_app({"model": "anywhere"})
    yield from (f"route {each.path}" for each in served._api.routes)
    yield from (f"target {each.TARGET.pattern}" for each in (tensorflow_routes, inference_routes))
    with mock.patch.object(grpc, "method_handlers_generic_handler") as add:
        add_services(mock.Mock(), service_of(served))
    for call in add.call_args_list:
        name, methods = call.args
        if name.startswith("grpc."):  # Its methods depend on the version of gRPC.
            yield f"gRPC {name}"
        else:
            yield from (f"gRPC {name}/{method}" for method in sorted(methods))
