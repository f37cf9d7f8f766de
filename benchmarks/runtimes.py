"""The ways to run an export, each as an `async` function that gives its only output.

A runtime is imported only when it is opened, so that a process can be measured with just one.
"""

import asyncio
import contextlib
import importlib.util
from functools import partial

OURS = "asyncgraph"
OURS_IN_PYTHON = "asyncgraph, python"
OURS_FROZEN = "asyncgraph, frozen"
TF_SESSION = "Session"
TF_FUNCTION = "tf.function"
TF_SIGNATURE = "signature"
OPENVINO = "OpenVINO"


def tensorflow_ways(export):
    return [TF_SESSION, TF_FUNCTION] if export.frozen else [TF_SIGNATURE]


@contextlib.asynccontextmanager
async def opened(ways, export, inputs, callers=1):
    """A call for each way. With several callers a peer goes to threads, as in a server."""
    async with contextlib.AsyncExitStack() as stack:
        calls = {}
        for way in ways:
            if way in _OUR_OPENERS:
                calls[way] = await _OUR_OPENERS[way](stack, export, inputs)
            else:
                function = _PEER_OPENERS[way](stack, export, inputs)
                calls[way] = partial(asyncio.to_thread if callers > 1 else _call_inline, function)
        yield calls


async def _call_inline(function):
    return function()


async def _open_saved_model(stack, export, inputs, **options):
    import asyncgraph as ag

    model = await stack.enter_async_context(ag.SavedModel(export.saved_model, **options))

    async def call():
        (output,) = (await model.run(inputs)).values()
        return output

    return call


async def _open_frozen_graph(stack, export, inputs):
    import asyncgraph as ag

    session = await stack.enter_async_context(ag.Session(ag.load_graph(export.frozen)))
    return partial(session.run, export.fetch, {export.feed: inputs["x"]})


def _open_tf_session(stack, export, inputs):
    from benchmarks import peer

    session = stack.enter_context(contextlib.closing(peer.open_session(export.frozen, True)))
    return partial(session.run, export.fetch, {export.feed: inputs["x"]})


def _open_tf_function(stack, export, inputs):
    from benchmarks import peer

    return partial(peer.open_function(export.frozen, export.feed, export.fetch), inputs["x"])


def _open_tf_signature(stack, export, inputs):
    from benchmarks import peer

    return partial(peer.open_signature(export.saved_model), inputs)


def _open_openvino(stack, export, inputs):
    if importlib.util.find_spec("openvino_telemetry"):
        raise RuntimeError("uninstall openvino-telemetry, or importing OpenVINO sends an event")
    import openvino

    core, value = openvino.Core(), inputs["x"]
    model = core.read_model(export.frozen)
    model.reshape(list(value.shape))  # It is quickest with fixed shapes.
    options = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(model, "CPU", options).create_infer_request()
    return lambda: request.infer(value, share_inputs=True)[0]


_OUR_OPENERS = {
    OURS: _open_saved_model,
    OURS_IN_PYTHON: partial(_open_saved_model, backend="python"),
    OURS_FROZEN: _open_frozen_graph,
}
_PEER_OPENERS = {
    TF_SESSION: _open_tf_session,
    TF_FUNCTION: _open_tf_function,
    TF_SIGNATURE: _open_tf_signature,
    OPENVINO: _open_openvino,
}
