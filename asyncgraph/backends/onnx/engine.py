"""All that touches the `onnxruntime` package.

Its graph optimisers are all off. Several of them change answers, and each release adds more, so a
list of those to leave out could never be trusted. It runs the very kernels that we name, once
`rewrites.casts` has kept it from merging casts, which it does even then.
"""

import atexit
import contextlib
import ctypes
import functools
import importlib
import json
import logging
import os
import sys
import tempfile
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from asyncgraph.formats.onnx import OnnxModel, serialize

_MAX_WAIT_SECONDS = 60.0  # A kernel cannot be interrupted, but it does end.

_inside: dict[object, Callable[[], None]] = {}  # with what interrupts each
_is_exiting = False


class ExitingError(Exception):
    """The process is ending, so ONNX Runtime takes no more work."""


def is_exiting() -> bool:
    return _is_exiting


@contextlib.contextmanager
def awaited_at_exit(interrupt: Callable[[], None] = lambda: None) -> Iterator[None]:
    key = object()
    _inside[key] = interrupt
    try:
        if _is_exiting:
            raise ExitingError("the process is exiting")
        yield
    finally:
        _inside.pop(key, None)


@atexit.register
def _wait_for_threads() -> None:
    """Let the threads that are inside ONNX Runtime leave it before the interpreter shuts down.

    Python ends a daemon thread that asks for its lock after that point. From within ONNX Runtime's
    C++ frames, that aborts the process.
    """
    global _is_exiting
    _is_exiting = True
    for interrupt in list(_inside.values()):
        interrupt()
    deadline = time.monotonic() + _MAX_WAIT_SECONDS
    while _inside and time.monotonic() < deadline:
        time.sleep(0.005)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_inside.clear)


Provider: TypeAlias = str | tuple[str, Mapping[str, Any]]

NAME = "onnxruntime"
CPU_PROVIDER = "CPUExecutionProvider"
PROFILED_CALLS = 3  # The first finds its memory, and the second plans it.

_FATAL_ONLY = 4  # Its errors also come as exceptions, so it has nothing to add on stderr.
_KERNEL_TIME = "_kernel_time"

_log = logging.getLogger("asyncgraph")
_sessions: weakref.WeakSet[Any] = weakref.WeakSet()


@functools.cache
def library() -> Any:
    is_ours = NAME not in sys.modules  # If not, its settings are for whoever imported it.
    if is_ours:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read on import.
    try:
        with awaited_at_exit():
            ort = importlib.import_module(NAME)
        if is_ours:
            ort.set_default_logger_severity(_FATAL_ONLY)
    except Exception as error:  # A broken build can fail in any way.
        raise UnimplementedError(
            f"cannot import onnxruntime ({error}); install it with: pip install onnxruntime"
        ) from error
    return ort


@functools.cache
def can_be_imported() -> bool:
    try:
        library()
    except UnimplementedError as error:
        _log.warning("heavy regions run on NumPy, as asyncgraph %s", error)
        return False
    return True


def require_providers(providers: Sequence[Provider]) -> None:
    """ONNX Runtime would only warn, and run on the CPU."""
    available = library().get_available_providers()
    for name in map(name_of, providers):
        if name not in available:
            choices = ", ".join(map(repr, available))
            raise InvalidArgumentError(f"has no provider {name!r}; choose from {choices}")


def name_of(provider: Provider) -> str:
    return provider if isinstance(provider, str) else provider[0]


class Session:
    """It reads the model's constants where they are. If it `packs`, it copies those of products."""

    def __init__(
        self,
        model: OnnxModel,
        providers: Sequence[Provider] = (CPU_PROVIDER,),
        threads: int = 1,
        packs: bool = False,
        profile: Path | None = None,
    ) -> None:
        ort = library()
        content, self._constants = serialize(model)
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = threads
        # Threads spin for long enough to catch the next kernel. Spinning for longer would use up
        # their share of a busy core, which they then lose in the middle of real work.
        options.add_session_config_entry("session.intra_op.spin_duration_us", "10")
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry("session.disable_prepacking", str(int(not packs)))
        options.add_session_config_entry(
            "session.use_external_initializer_file_buffers_directly", "1"
        )
        if self._constants:
            buffers = [each.reshape(-1).view(np.uint8) for each in self._constants.values()]
            options.add_external_initializers_from_files_in_memory(
                list(self._constants), buffers, list(map(len, buffers))
            )
        if profile is not None:
            options.enable_profiling, options.profile_file_prefix = True, str(profile)
        # Its fallback prints, and swaps providers in the middle of a run.
        with awaited_at_exit():
            self.inner = ort.InferenceSession(
                content, options, list(providers), enable_fallback=False
            )
        for name in set(map(name_of, providers)).difference(self.inner.get_providers()):
            _log.warning("ONNX Runtime could not start the provider %r, and runs without it", name)
        self._inputs, self._outputs = model.inputs, list(model.outputs)
        _sessions.add(self.inner)

    def run(self, feeds: Mapping[str, np.ndarray], options: Any = None) -> list[np.ndarray]:
        """The results are in its working memory, all of which they keep alive."""
        options = options or run_options()
        with awaited_at_exit(interrupter(options)):
            results: list[np.ndarray] = self.inner.run(self._outputs, feeds, options)
        return results

    def free_working_memory(self) -> None:
        """It does that only at the end of a run, so this starts one that ends at once."""
        options = run_options()
        options.terminate = True
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        feeds = {
            name: np.empty([size or 0 for size in spec.shape or ()], spec.dtype)
            for name, spec in self._inputs.items()
        }
        with contextlib.suppress(Exception):
            self.run(feeds, options)


def run_options() -> Any:
    options = library().RunOptions()
    options.log_severity_level = _FATAL_ONLY
    return options


def interrupter(options: Any) -> Callable[[], None]:
    """What ends the run that has these options, at its next kernel."""
    return functools.partial(setattr, options, "terminate", True)


@contextlib.contextmanager
def profiling(open_session: Callable[..., Session]) -> Iterator[tuple[Session, dict[str, float]]]:
    """A session, and what will have the least seconds that each kernel took once the block ends."""
    seconds: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        session = open_session(Path(folder, "profile"))
        try:
            yield session, seconds
        finally:
            path = Path(session.inner.end_profiling())
        durations = defaultdict(list)
        for event in json.loads(path.read_bytes()):
            if event["name"].endswith(_KERNEL_TIME):
                durations[event["name"].removesuffix(_KERNEL_TIME)].append(event["dur"] / 1e6)
    seconds.update((name, min(each)) for name, each in durations.items())


def _never_free_sessions() -> None:
    """Freeing one, even at exit, would wait for ever for threads that a forked child lacks."""
    for session in _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_never_free_sessions)
