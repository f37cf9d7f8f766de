"""Calling a user's function as a kernel: where it runs, and what goes in and comes out."""

import asyncio
import functools
import inspect
import uuid
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from asyncgraph import dtypes, errors
from asyncgraph.costs import MAX_INLINE_WORK
from asyncgraph.dtypes import DTypeLike, as_dtype
from asyncgraph.errors import GraphError, InvalidArgumentError
from asyncgraph.graph.context import KernelContext
from asyncgraph.graph.node import Node
from asyncgraph.graph.node_errors import node_error
from asyncgraph.ops.control._limiter import Limiter, Place
from asyncgraph.shapes import Shape, as_shape, compatible, format_shape
from asyncgraph.values import Boxed, Value, conversion_work, read_only, snapshot, to_value

Pool: TypeAlias = Literal["thread", "process"]
ShapeLike: TypeAlias = Iterable[int | None] | None

_NUMERIC = ("bool", "int", "float", "complex")


class UserFunction:
    """A function with the options of `ops.call`. They are checked here, as the node is built."""

    def __init__(
        self,
        function: Callable[..., Any],
        dtype: DTypeLike | Sequence[DTypeLike | None] | None,
        shape: ShapeLike | Sequence[ShapeLike],
        pool: Pool | None,
        timeout: float | None,
        limit: int | None,
    ) -> None:
        if not callable(function):
            raise InvalidArgumentError(f"{function!r} is not a function")
        self.function = function
        self._is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        if pool not in (None, "thread", "process") or (pool and self._is_async):
            raise InvalidArgumentError(
                '`pool` is "thread" or "process" for a `def`; an `async def` runs on the event loop'
            )
        if (timeout is not None and not timeout > 0) or (limit is not None and limit < 1):
            raise InvalidArgumentError("`timeout` and `limit` must be positive")
        self._pool, self._timeout, self._limit = pool, timeout, limit
        self._key = uuid.uuid4()  # of its limiter, which copies that were pickled must share

        if dtype is None and shape is not None:
            raise InvalidArgumentError(
                "`shape` needs a `dtype`; without one the result is an object"
            )
        self.gives_tuple = isinstance(dtype, list | tuple)
        given: Sequence[Any] = dtype if isinstance(dtype, list | tuple) else [dtype]
        shapes: Any = shape if self.gives_tuple else [shape]
        if shapes is None:
            shapes = [None] * len(given)
        if not isinstance(shapes, list | tuple) or len(shapes) != len(given):
            raise InvalidArgumentError("`shape` needs one entry for each of `dtype`")
        self.dtypes = tuple(dtypes.variant if each is None else as_dtype(each) for each in given)
        self.shapes: list[Shape] = [
            () if each is dtypes.variant else as_shape(shape)
            for each, shape in zip(self.dtypes, shapes, strict=True)
        ]
        is_scalar = not self.gives_tuple and not self.shapes[0] and self.dtypes[0].kind in _NUMERIC
        self._scalar_type = self.dtypes[0].dtype.type if is_scalar else None

    async def run(
        self, keywords: Mapping[str, Any], node: Node, inputs: list[Value], context: KernelContext
    ) -> list[Value]:
        """The executor gives this a task of its own from the first line."""
        function = functools.partial(self.function, **keywords) if keywords else self.function
        arguments = list(map(_for_user, inputs))
        try:
            if self._timeout is None and self._limit is None and self._is_async:
                context.begin_effect()
                result = await function(*arguments)
            else:
                result = await self._call_in_time(function, arguments, context)
        except GraphError as error:
            if error.node is None:
                raise
            # It names a node of another run, which the function made itself.
            raise node_error(node, f"failed: {error}", kind=type(error)) from error
        except SystemExit as error:  # which would otherwise stop the event loop
            raise node_error(node, f"failed: {error!r}", kind=errors.UnknownError) from error

        if type(result) is self._scalar_type:  # It needs neither converting nor copying.
            return [result]
        results = result if self.gives_tuple else (result,)
        if not isinstance(results, (list, tuple)) or len(results) != len(self.dtypes):
            raise InvalidArgumentError(f"must return a tuple of {len(self.dtypes)} values")
        if sum(map(conversion_work, results, self.dtypes)) > MAX_INLINE_WORK:
            outputs = await context.offload(self._outputs, results)
            context.note_memory([*results, *outputs])
            return outputs
        return self._outputs(results)

    async def _call_in_time(
        self, function: Callable[..., Any], arguments: list[Any], context: KernelContext
    ) -> Any:
        try:
            async with asyncio.timeout(self._timeout) as scope:
                return await self._call_in_turn(function, arguments, context)
        except TimeoutError:
            if not scope.expired():
                raise  # the function's own
            raise errors.DeadlineExceededError(f"did not end within {self._timeout} s") from None

    async def _call_in_turn(
        self, function: Callable[..., Any], arguments: list[Any], context: KernelContext
    ) -> Any:
        release = None
        if (limit := self._limit) is not None:
            limiter = context.resource(self._key, lambda: Limiter(limit))
            context.report(f"waits for one of its {limit} concurrent calls to end")
            await limiter.acquire()
            context.report("is still running")
            release = limiter.release
        place = Place(release)

        def on_thread() -> Any:
            if not place.join():
                return None
            try:
                context.begin_effect()
                result = function(*arguments)
                return _Unstarted(result) if inspect.iscoroutine(result) else result
            finally:
                place.leave()

        try:
            if self._is_async:
                context.begin_effect()
                return await function(*arguments)
            if self._pool == "process":
                return await context.in_process(function, arguments)
            result = await context.call_blocking(on_thread)
            return await result.coroutine if type(result) is _Unstarted else result
        finally:
            place.leave()

    def _outputs(self, results: Sequence[Any]) -> list[Value]:
        outputs = []
        for result, dtype, shape in zip(results, self.dtypes, self.shapes, strict=True):
            if inspect.iscoroutine(result):
                result.close()
                raise InvalidArgumentError("returned a coroutine; is an `await` missing?")
            try:
                value = to_value(result, dtype)
                if value.shape != shape and not compatible(value.shape, shape):
                    raise InvalidArgumentError(f"it has shape {format_shape(value.shape)}")
            except GraphError as error:
                declared = f"{dtype}{format_shape(shape)}"
                raise InvalidArgumentError(f"returned what is not {declared}: {error}") from None
            outputs.append(snapshot(value))  # The function may use its array again.
        return outputs


class _Unstarted:
    """A coroutine that a lambda made on a thread. If its run has stopped, it is dropped quietly."""

    def __init__(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        self.coroutine = coroutine

    def __del__(self) -> None:
        if inspect.getcoroutinestate(self.coroutine) == inspect.CORO_CREATED:
            self.coroutine.close()


def _for_user(value: Value) -> Any:
    if type(value) is np.ndarray:
        return read_only(value) if value.ndim else value[()]
    return value.content if type(value) is Boxed else value
