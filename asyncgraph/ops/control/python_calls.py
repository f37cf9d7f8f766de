"""The user's own functions as nodes."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from asyncgraph.dtypes import DTypeLike
from asyncgraph.errors import AlreadyExistsError, InvalidArgumentError
from asyncgraph.graph.builder import build
from asyncgraph.graph.graph import checked_name
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import OPS, Role, register_op
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.tensor import TensorLike
from asyncgraph.ops._define import exported, op
from asyncgraph.ops.control._user_function import Pool, ShapeLike, UserFunction
from asyncgraph.shapes import Shape

CALL_OP = "PythonCall"

_KEYWORDS = "_keywords"
# Not `Tin` and `Tout`, which may mean something else to the op that a function stands in for.
_SIGNATURE = "input: *_Tin -> output: *_Tout"
_define = functools.partial(op, cost=0, stateful=True, role=Role.USER)


@exported
def call(
    fn: Callable[..., Any],
    *inputs: TensorLike,
    dtype: DTypeLike | Sequence[DTypeLike | None] | None = None,
    shape: ShapeLike | Sequence[ShapeLike] = None,
    pool: Pool | None = None,
    timeout: float | None = None,
    limit: int | None = None,
    name: str | None = None,
) -> Any:
    """A node that calls `fn` with the values of `inputs`, and gives a tensor of its result.

    An `async def` runs on the event loop, and a `def` on a thread or, with `pool="process"`, in
    another process. With no `dtype` the result may be any Python object; with a list of dtypes it
    is a tuple, and so is what this gives. `timeout` bounds each call, and `limit` how many run at
    once in a session. A graph with such a node cannot be saved; one that uses `ag.op` can.
    """
    function = UserFunction(fn, dtype, shape, pool, timeout, limit)
    return _add_node(CALL_OP, function, inputs, {"function": function}, name)


def user_op(
    name: str | None = None,
    *,
    dtype: DTypeLike | Sequence[DTypeLike | None] | None = None,
    shape: ShapeLike | Sequence[ShapeLike] = None,
    pool: Pool | None = None,
    timeout: float | None = None,
    limit: int | None = None,
    outputs: Sequence[str] = (),
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register a function as an op, by default under its own name, and give the op's builder.

    A saved graph refers to it by that name, and runs wherever the name is registered. The options
    are those of `ops.call`. The function's keyword-only parameters are the op's attributes, each
    a bool, int, float or str. Registering a name again replaces the function for later plans.

    It can stand in for an op that asyncgraph lacks. If that has several outputs, `outputs` gives
    TensorFlow's name for each.
    """
    if callable(name):
        raise InvalidArgumentError("write `@ag.op()` or `@ag.op(dtype=...)`, with the parentheses")

    def define(fn: Callable[..., Any]) -> Callable[..., Any]:
        op_name = checked_name(name or fn.__name__)
        function = UserFunction(fn, dtype, shape, pool, timeout, limit)
        parameters = inspect.signature(fn).parameters.values()
        attr_names = {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}
        if outputs and (isinstance(outputs, str) or len(outputs) != len(function.dtypes)):
            raise InvalidArgumentError("`outputs` needs one name for each of `dtype`")
        _register(op_name, function, attr_names, tuple(outputs))

        @functools.wraps(fn, assigned=("__name__", "__doc__"), updated=())
        def builder(*inputs: TensorLike, name: str | None = None, **attrs: Any) -> Any:
            for key, value in attrs.items():
                if key not in attr_names or type(value) not in (bool, int, float, str):
                    raise InvalidArgumentError(
                        f"{op_name} cannot take {key}={value!r}: its attributes are "
                        f"{sorted(attr_names)}, each a bool, int, float or str"
                    )
            return _add_node(op_name, function, inputs, attrs, name)

        return builder

    return define


def with_its_function(node: Node) -> Node:
    """A node that does the same in a process where its `ag.op` is not registered."""
    if node.op == CALL_OP or OPS[node.op].role is not Role.USER:
        return node
    call = OPS[node.op].kernel(node=node)
    function = call.func.__self__
    attrs = {"function": function, "_Tout": function.dtypes, _KEYWORDS: call.args[0]}
    return replace(node, op=CALL_OP, attrs=attrs)


def _register(
    name: str, function: UserFunction, attr_names: set[str], output_names: tuple[str, ...]
) -> None:
    def shapes(input: list[TensorSpec], *, _Tout: tuple[Any, ...]) -> list[Shape]:
        if _Tout != function.dtypes:
            raise InvalidArgumentError(
                f"was saved with results {_Tout}, but gives {function.dtypes}"
            )
        return list(function.shapes)

    def kernel(*, node: Node) -> Callable[..., Awaitable[Any]]:
        keywords = {key: node.attrs[key] for key in attr_names if key in node.attrs}
        return functools.partial(function.run, keywords, node)

    if name in OPS and (OPS[name].role is not Role.USER or name == CALL_OP):
        raise AlreadyExistsError(f"{name!r} is the name of a built-in op")
    OPS.pop(name, None)
    made = register_op(
        name, _SIGNATURE, kernel, shape=shapes, cost=0, stateful=True, role=Role.USER
    )
    # A node that TensorFlow wrote does not say what it gives.
    attrs = {"_Tout": made.attrs["_Tout"]._replace(default=function.dtypes)}
    OPS[name] = replace(made, attrs=attrs, output_names=output_names)


def _add_node(
    op_name: str,
    function: UserFunction,
    inputs: Sequence[TensorLike],
    attrs: dict[str, Any],
    name: str | None,
) -> Any:
    outputs = build(op_name, [list(inputs)], {**attrs, "_Tout": function.dtypes}, name)
    assert isinstance(outputs, tuple)
    return outputs if function.gives_tuple else outputs[0]


def _declared_shapes(input: list[TensorSpec], *, function: UserFunction) -> list[Shape]:
    return list(function.shapes)


@_define(CALL_OP, _SIGNATURE, shape=_declared_shapes)
def _call(*, function: UserFunction, node: Node) -> Callable[..., Awaitable[Any]]:
    return functools.partial(function.run, node.attrs.get(_KEYWORDS, {}), node)
