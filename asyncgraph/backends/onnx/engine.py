"""All that touches the `onnxruntime` package."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from asyncgraph.formats.onnx import OnnxModel, serialize
from asyncgraph.ops._extras import from_extra

Provider: TypeAlias = str | tuple[str, Mapping[str, Any]]

CPU_PROVIDER = "CPUExecutionProvider"

_FATAL_ONLY = 4  # Its errors also come as exceptions, so it has nothing to add on stderr.


def library() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read on import.
    try:
        return from_extra("onnxruntime", "onnxruntime")
    except UnimplementedError as error:
        raise UnimplementedError(f"the backend 'onnxruntime' {error}") from error.__cause__


def require_providers(providers: Sequence[Provider]) -> None:
    """ONNX Runtime would only warn, and run on the CPU."""
    available = library().get_available_providers()
    for provider in providers:
        name = provider if isinstance(provider, str) else provider[0]
        if name not in available:
            choices = ", ".join(map(repr, available))
            raise InvalidArgumentError(f"there is no provider {name!r}; choose from {choices}")


def open_session(model: OnnxModel, providers: Sequence[Provider], threads: int) -> Any:
    """The arrays of large constants need to live only until this returns."""
    ort = library()
    content, external = serialize(model)
    options = ort.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = threads
    # Threads spin between the kernels of a run, which is quicker, and sleep once it has ended.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    values = [ort.OrtValue.ortvalue_from_numpy(array) for array in external.values()]
    if values:
        options.add_external_initializers(list(external), values)
    return ort.InferenceSession(content, options, list(providers), enable_fallback=False)


def run_options() -> Any:
    options = library().RunOptions()
    options.log_severity_level = _FATAL_ONLY
    return options
