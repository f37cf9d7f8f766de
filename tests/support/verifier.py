"""Checks the graph after each of the planner's passes, so that a failure names the one at fault.

A pass is any function of `asyncgraph.passes` that takes a graph first and gives a graph, or a graph
for each device, and that `passes/pipeline.py` or a module of `session` refers to.
"""

import contextlib
import functools
import inspect
import sys
import weakref
from unittest import mock

from asyncgraph.analysis.frames import frames_of
from asyncgraph.analysis.static import analyze
from asyncgraph.errors import GraphError
from asyncgraph.graph.graph import Graph

_PLANNER = ("asyncgraph.passes.pipeline", "asyncgraph.session.")
_MAX_NODES = 5000  # Larger graphs are there to test depth, and checks would treble their time.

_verified = weakref.WeakKeyDictionary()  # One pass's result is the next one's input.


def verify(graph):
    """Gives the dtypes of each node's outputs, or raises a `GraphError`.

    The analysis refuses an edge from a node or an output that does not exist, a cycle other than
    through a back edge, and a node that does not bind to its op. `frames_of` refuses an edge
    between frames that is not through an Enter or an Exit.
    """
    if len(dtypes := _verified.get(graph, {})) != len(graph.nodes):  # A graph can grow.
        facts = analyze(graph)
        frames_of(facts)
        dtypes = {name: [spec.dtype for spec in each.outputs] for name, each in facts.items()}
        _verified[graph] = dtypes
    return dtypes


def checked(function, failures):
    """The pass, with checks. Each that fails is raised, and is added to `failures`."""

    @functools.wraps(function)
    def checked_pass(graph, *arguments, **options):
        before = _dtypes_if_valid(graph)
        if before is None:  # That is the test's doing, or an earlier pass has been blamed.
            return function(graph, *arguments, **options)
        contents = _contents(graph)
        result = function(graph, *arguments, **options)
        if _contents(graph)[: len(contents)] != contents:
            fault = "changed its input"
        elif isinstance(result, Graph) and result.nodes == graph.nodes:
            _verified[result], fault = before, None
        else:
            fault = _fault_in(result, before, options.get("keep", ()))
        if fault:
            failures.append(f"the pass {function.__name__} {fault}")
            raise AssertionError(failures[-1])
        return result

    return checked_pass


@contextlib.contextmanager
def checking(passes, modules):
    """Checks each of `passes` when it is called under a name that it has in `modules`.

    It gives the set of the passes that have run. A failure is raised again at the end, as planning
    in the background has no caller to raise it to.
    """
    ran, failures = set(), []

    def noted(function):
        @functools.wraps(function)
        def noted_pass(*arguments, **options):
            ran.add(function.__name__)
            return function(*arguments, **options)

        return noted_pass

    replacements = {each: checked(noted(each), failures) for each in passes}
    with contextlib.ExitStack() as patches:
        for module in modules:
            for name, item in list(vars(module).items()):
                if inspect.isfunction(item) and item in passes:
                    patches.enter_context(mock.patch.object(module, name, replacements[item]))
        yield ran
    assert not failures, failures[0]


def checking_passes(test_module):
    """Checks the planner's passes, whether the planner, another pass or the test calls them."""
    return checking(_find_passes(), [*_modules(*_PLANNER, "asyncgraph.passes"), test_module])


@functools.cache
def _find_passes():
    return {
        each for module in _modules(*_PLANNER) for each in vars(module).values() if _is_pass(each)
    }


def _is_pass(item):
    if not (inspect.isfunction(item) and item.__module__.startswith("asyncgraph.passes.")):
        return False
    signature = inspect.signature(item)
    takes = [each.annotation for each in signature.parameters.values()]
    return takes[:1] == [Graph] and signature.return_annotation in (Graph, dict[str, Graph])


def _modules(*prefixes):
    return [each for name, each in list(sys.modules.items()) if name.startswith(prefixes)]


def _dtypes_if_valid(graph):
    with contextlib.suppress(GraphError):
        return verify(graph) if len(graph.nodes) <= _MAX_NODES else None
    return None


def _contents(graph):
    """A node is frozen, but its attributes are in a plain dict."""
    return [
        (name, node, [(key, id(value)) for key, value in node.attrs.items()])
        for name, node in list(graph.nodes.items())
    ]


def _fault_in(result, before, keep):
    after = {}
    for graph in result.values() if isinstance(result, dict) else [result]:
        try:
            after |= verify(graph)
        except GraphError as error:
            return f"gave an invalid graph: {error}"
    for name in sorted(before.keys() & keep):
        if name not in after:
            return f"dropped {name!r}, which it had to keep"
        if after[name] != before[name]:
            return f"changed the dtypes of {name!r} from {before[name]} to {after[name]}"
    return None
