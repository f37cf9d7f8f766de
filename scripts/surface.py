"""The public surface as text: names, signatures, flags and routes."""

import inspect
import re
from functools import cached_property

import typer

import asyncgraph as ag
from asyncgraph import distributed, serving
from asyncgraph.cli import app
from asyncgraph.serving import rest, rpc
from asyncgraph.serving.app import service_of

MODULES = (ag, ag.errors, ag.passes, ag.ops, serving, distributed)

# Methods that other layers call, and that the manual does not offer.
INTERNAL = {
    *("Graph.add", "Graph.own", "Graph.retract", "Graph.unique_name", "Limits.passed"),
}


def surface():
    names = [line for module in MODULES for line in _exports(module)]
    return "\n".join([*names, *_flags(), *_routes()]) + "\n"


def _exports(module):
    for name in sorted(module.__all__):
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.isclass(value):
            yield from _members(value, path)
        else:
            yield path + (_parameters(value) if callable(value) else "")


def _members(kind, path):
    if issubclass(kind, Exception):
        yield f"{path}: {', '.join(each.__name__ for each in kind.__bases__)}; code {kind.code}"
        return
    yield path + _parameters(kind)
    for name, member in sorted(vars(kind).items()):
        if name.startswith("_") or f"{kind.__name__}.{name}" in INTERNAL:
            continue
        if inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            is_async = inspect.iscoroutinefunction(member)
            yield f"{'async ' * is_async}{path}.{name}{_parameters(getattr(kind, name))}"
        elif isinstance(member, property | cached_property):
            yield f"{path}.{name}"


def _parameters(function):
    """Without annotations, whose spelling depends on the version of Python."""
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return re.sub(r" at 0x[0-9a-f]+", "", text)


def _flags():
    for name, command in sorted(typer.main.get_command(app).commands.items()):
        for each in command.params:
            spellings = " ".join([*each.opts, *each.secondary_opts])
            yield f"asyncgraph {name} {spellings} = {each.default}"


def _routes():
    api = rest.RestApi(service_of(serving.create_app({"model": "anywhere"})))
    yield from (f"route {each.path}" for each in api.routes)
    yield f"target {rest._TARGET.pattern}"
    yield from (f"gRPC {name.title()}" for name in rpc.METHODS)
