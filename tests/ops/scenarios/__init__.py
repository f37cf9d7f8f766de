"""Small graphs of the ops that have state, with their outcomes. Each module has `SCENARIOS`.

`tests/ops/test_handles.py` runs each fused and unfused, and `tests/oracle/test_handle_ops.py` has
TensorFlow run it.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import asyncgraph as ag
from asyncgraph.graph.builder import build as build_node
from tests.ops.cases import assert_same


@dataclass
class Scenario:
    name: str
    build: Callable[[], Any]  # gives a tensor, or a tuple of them
    expect: Any  # an error class, a value, or a tuple of them; Python numbers have 32 bits

    @property
    def fails(self):
        return isinstance(self.expect, type)

    def graph_and_fetches(self):
        with ag.Graph() as graph:
            outputs = self.build()
        return graph, [each.name for each in _as_tuple(outputs)]

    def check(self, values):
        for got, want in zip(values, _as_tuple(self.expect), strict=True):
            assert_same(got, want)

    def __str__(self):
        return self.name


def all_scenarios():
    paths = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    modules = (importlib.import_module(f"{__name__}.{path.stem}") for path in paths)
    return [each for module in modules for each in module.SCENARIOS]


def _as_tuple(item):
    return item if isinstance(item, tuple) else (item,)


def steps(make_handle, *actions):
    """Apply each action to one handle, after the one before it, and give what the last gives."""

    def build():
        result = handle = make_handle()
        for action in actions:
            with handle.graph.control_dependencies(_as_tuple(result)):
                result = action(handle)
        return result

    return build


def op(builder, *arguments, **attrs):
    """An action that passes the handle to `builder`, ahead of `arguments`."""
    return lambda handle: builder(handle, *arguments, **attrs)


def call(op_name, *arguments, **attrs):
    """Like `op`, for an op that need not have a builder."""
    return lambda handle: build_node(op_name, [handle, *arguments], attrs)


def made_by(op_name, *arguments, **attrs):
    return lambda: build_node(op_name, arguments, attrs)


def both(*actions):
    return lambda handle: tuple(action(handle) for action in actions)
