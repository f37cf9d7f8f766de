"""All that touches the `onnxruntime` package."""

import ctypes
import logging
import os
import sys
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats.onnx import OnnxModel, serialize
from asyncgraph.ops._extras import from_extra

Provider: TypeAlias = str | tuple[str, Mapping[str, Any]]

CPU_PROVIDER = "CPUExecutionProvider"

_FATAL_ONLY = 4  # Its errors also come as exceptions, so it has nothing to add on stderr.

_log = logging.getLogger("asyncgraph")
_sessions: weakref.WeakSet[Any] = weakref.WeakSet()


def library() -> Any:
    if "onnxruntime" in sys.modules:  # Its settings are then for whoever imported it.
        return from_extra("onnxruntime", "onnxruntime")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read on import.
    ort = from_extra("onnxruntime", "onnxruntime")
    ort.set_default_logger_severity(_FATAL_ONLY)
    return ort


def require_providers(providers: Sequence[Provider]) -> None:
    """ONNX Runtime would only warn, and run on the CPU."""
    available = library().get_available_providers()
    for name in map(_name_of, providers):
        if name not in available:
            choices = ", ".join(map(repr, available))
            raise InvalidArgumentError(f"has no provider {name!r}; choose from {choices}")


def _name_of(provider: Provider) -> str:
    return provider if isinstance(provider, str) else provider[0]


def open_session(model: OnnxModel, providers: Sequence[Provider], threads: int) -> Any:
    ort = library()
    content, external = serialize(model)
    options = ort.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = threads
    # Threads spin between the kernels of a run, which is quicker, and sleep once it has ended.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    values = [ort.OrtValue.ortvalue_from_numpy(array) for array in external.values()]
    if values:  # The session copies them.
        options.add_external_initializers(list(external), values)
    session = ort.InferenceSession(
        content,
        options,
        list(providers),
        enable_fallback=False,  # which prints, and swaps providers in the middle of a run
        # The first can lose the zeros before a MaxPool, and the second refuses float64.
        disabled_optimizers=["Pad_Fusion", "FuseReluClip"],
    )
    for name in set(map(_name_of, providers)).difference(session.get_providers()):
        _log.warning("ONNX Runtime could not start the provider %r, and runs without it", name)
    _sessions.add(session)
    return session


def run_options() -> Any:
    options = library().RunOptions()
    options.log_severity_level = _FATAL_ONLY
    return options


def _never_free_sessions() -> None:
    """Freeing one, even at exit, would wait for ever for threads that a forked child lacks."""
    for session in _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_never_free_sessions)
