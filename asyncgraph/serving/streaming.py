"""Sending a watched tensor's values to a client, whatever the protocol."""

from collections.abc import Awaitable, Callable, Iterable

from asyncgraph.errors import FailedPreconditionError
from asyncgraph.serving.request_scope import RequestScope
from asyncgraph.serving.versions.servable import Arrays, Endpoint, as_array

VALUE_KEY = "value"


async def stream_values(
    request_scope: RequestScope,
    endpoint: Endpoint,
    inputs: Arrays,
    outputs: Iterable[str] | None,
    send: Callable[[Arrays], Awaitable[None]],
) -> Arrays:
    """Gives the outputs. While `send` waits, so does the run; if it raises, the run is stopped."""
    if endpoint.watched is None:
        raise FailedPreconditionError(
            f"the signature {endpoint.spec.signature!r} has no tensor to stream (--watch)"
        )
    request_scope.begin_stream()
    async with endpoint.runner.watch(endpoint.watched, inputs, outputs) as values:
        async for value in values:
            await send({VALUE_KEY: as_array(VALUE_KEY, value)})
        return await values.result()
